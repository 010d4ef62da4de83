//! What a trace says about each launch: the registers that the command processor wrote for it.
//!
//! The fields of the `COMPUTE_PGM_RSRC` registers are those of the kernel descriptor, in LLVM's
//! "User Guide for AMDGPU Backend".

use crate::Pc;
use crate::bits::{field, flag};

/// The start of one dispatch on one shader engine. Its waves follow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    pub time: u64,
    /// The micro engine, numbered as the start of a wave numbers it.
    pub me: u8,
    pub pipe: u8,
    /// Where its waves begin.
    pub entry: Option<Pc>,
    /// In work-items. Zeros if the trace began after they were written.
    pub workgroup: [u32; 3],
    /// `COMPUTE_DISPATCH_INITIATOR`. From gfx10 on, a trace has only its lowest 24 bits.
    pub initiator: u32,
    /// `COMPUTE_PGM_RSRC1` to `COMPUTE_PGM_RSRC3`.
    pub rsrc1: u32,
    pub rsrc2: u32,
    pub rsrc3: u32,
    /// `COMPUTE_DISPATCH_PKT_ADDR`.
    pub packet: u64,
}

impl Launch {
    /// The vector registers of one wave, in the target's encoding granules.
    pub fn vgpr_granules(&self) -> u32 {
        field(self.rsrc1.into(), 0, 5) as u32 + 1
    }

    /// The scalar registers of one wave, in granules of 8. Only gfx9 states them.
    pub fn sgpr_granules(&self) -> u32 {
        field(self.rsrc1.into(), 6, 9) as u32 + 1
    }

    /// The LDS of one workgroup, static and dynamic together, in the target's LDS granules.
    pub fn lds_granules(&self) -> u32 {
        field(self.rsrc2.into(), 15, 23) as u32
    }

    /// How many scalar registers the command processor fills before a wave begins.
    pub fn user_sgprs(&self) -> u32 {
        field(self.rsrc2.into(), 1, 5) as u32
    }

    pub fn has_scratch(&self) -> bool {
        flag(self.rsrc2.into(), 0)
    }

    /// Whether its waves have 32 work-items, as they can from gfx10 on.
    pub fn is_wave32(&self) -> bool {
        flag(self.initiator.into(), 15)
    }
}

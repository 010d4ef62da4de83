//! `ds_gws_init` and `ds_gws_barrier`, with which gfx90a's cooperative kernels meet.
//!
//! The barriers belong to the whole GPU, so a wave only tells its caller what it asks of them.

use crate::instruction::Fields;
use crate::operand::Register;
use crate::{LANES, Wave, bits};

/// A request to one of the GPU's global wave sync (GWS) resources.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct GlobalSync {
    pub resource: u8,
    /// Whether the wave arrives at the barrier and waits, or only sets it up.
    pub is_arrival: bool,
    /// One less than the number of waves that meet next time.
    pub count: u16,
}

impl GlobalSync {
    pub const RESOURCES: usize = 64;
}

pub struct GlobalSyncInstruction {
    is_arrival: bool,
    offset: u32,
    count: Register,
}

impl GlobalSyncInstruction {
    pub fn decode(fields: &Fields) -> Option<Self> {
        let is_arrival = match fields.name {
            "ds_gws_init" => false,
            "ds_gws_barrier" => true,
            _ => return None,
        };
        let count = Register::new(fields.get(32, 8), fields.flag(25));
        Some(Self { is_arrival, offset: fields.get(0, 16), count })
    }

    pub fn request(&self, wave: &Wave) -> GlobalSync {
        let resource = (bits(wave.m0(), 16, 6) + self.offset) as usize % GlobalSync::RESOURCES;
        let first_lane = wave.exec().trailing_zeros() as usize % LANES;
        GlobalSync {
            resource: resource as u8,
            is_arrival: self.is_arrival,
            count: wave.row(self.count)[first_lane] as u16,
        }
    }
}

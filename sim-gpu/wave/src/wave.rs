//! A wave's registers.

use wavetap_codeobj::Descriptor;

use crate::mode::Mode;
use crate::{LANES, Row, bits, join, split};

/// Scalar registers with a name, by their operand codes.
pub(crate) const VCC: usize = 106;
pub(crate) const M0: usize = 124;
pub(crate) const EXEC: usize = 126;

/// A row that takes whole cache lines, so that no vector load or store is split between two.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub struct AlignedRow(pub Row);

/// 64 work-items that execute together. [`Launch`](crate::Launch) starts one.
#[derive(Debug, Clone)]
pub struct Wave {
    /// What `s_getreg_b32` reads from `HW_REG_HW_ID`. Whoever places the wave sets it.
    pub hw_id: u32,
    /// What `s_getreg_b32` reads from `HW_REG_XCC_ID`.
    pub xcc_id: u32,
    pub(crate) pc: u64,
    /// The first instruction of its kernel.
    pub(crate) entry: u64,
    /// Indexed by operand code, so VCC, M0 and EXEC are among them.
    pub(crate) sgprs: [u32; 128],
    pub(crate) scc: bool,
    pub(crate) mode: u32,
    /// Ordinary registers, then from `accum_offset` the accumulators.
    pub(crate) vgprs: Vec<AlignedRow>,
    pub(crate) accum_offset: usize,
    pub(crate) scratch: Vec<u8>,
}

impl Default for Wave {
    fn default() -> Self {
        Self {
            hw_id: 0,
            xcc_id: 0,
            pc: 0,
            entry: 0,
            sgprs: [0; 128],
            scc: false,
            mode: 0,
            vgprs: Vec::new(),
            accum_offset: 0,
            scratch: Vec::new(),
        }
    }
}

impl Wave {
    /// The address of the next instruction, or of the one that raised an [`Exception`](crate::Exception).
    #[inline]
    pub fn pc(&self) -> u64 {
        self.pc
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.sgpr_pair(EXEC)
    }

    pub fn vcc(&self) -> u64 {
        self.sgpr_pair(VCC)
    }

    pub fn scc(&self) -> bool {
        self.scc
    }

    pub fn m0(&self) -> u32 {
        self.sgprs[M0]
    }

    /// The MODE register.
    pub fn mode(&self) -> u32 {
        self.mode
    }

    /// s0 to s101.
    pub fn sgprs(&self) -> &[u32] {
        &self.sgprs[..102]
    }

    /// The ordinary vector registers.
    pub fn vgprs(&self) -> Vec<Row> {
        self.vgprs[..self.accum_offset].iter().map(|row| row.0).collect()
    }

    /// The accumulators.
    pub fn agprs(&self) -> Vec<Row> {
        self.vgprs[self.accum_offset..].iter().map(|row| row.0).collect()
    }

    pub(crate) fn reset(&mut self, descriptor: &Descriptor, vgprs: u32) {
        self.pc = descriptor.preload_entry().unwrap_or(descriptor.entry());
        self.entry = self.pc;
        self.scc = false;
        self.mode = Mode::initial_register(descriptor);
        self.vgprs.resize(vgprs as usize, AlignedRow([0; LANES]));
        clear_registers(self);
        self.accum_offset =
            ((bits(descriptor.compute_pgm_rsrc3, 0, 6) + 1) * 4).min(vgprs) as usize;
        self.scratch.clear();
    }

    #[inline]
    pub(crate) fn sgpr_pair(&self, first: usize) -> u64 {
        join(self.sgprs[first % 128], self.sgprs[(first + 1) % 128])
    }

    #[inline]
    pub(crate) fn set_sgpr_pair(&mut self, first: usize, value: u64) {
        [self.sgprs[first % 128], self.sgprs[(first + 1) % 128]] = split(value);
    }

    #[inline]
    pub(crate) fn set_exec(&mut self, mask: u64) {
        self.set_sgpr_pair(EXEC, mask);
    }
}

crate::vectorised! {
    /// For a short kernel, this is a good part of a wave's time.
    fn clear_registers(wave: &mut Wave) {
        wave.sgprs = [0; 128];
        for row in &mut wave.vgprs {
            row.0 = [0; LANES];
        }
    }
}

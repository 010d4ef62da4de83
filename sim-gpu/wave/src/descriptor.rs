//! The kernel descriptor, as LLVM's "User Guide for AMDGPU Backend" lays it out.

use crate::{Memory, MemoryFault, bits};

/// The 64 bytes that a dispatch packet's `kernel_object` points to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KernelDescriptor {
    /// The address of the kernel's symbol. Waves start at [`Self::start_pc`].
    pub entry: u64,
    pub group_segment_fixed_size: u32,
    pub private_segment_fixed_size: u32,
    pub kernarg_size: u32,
    pub compute_pgm_rsrc1: u32,
    pub compute_pgm_rsrc2: u32,
    pub compute_pgm_rsrc3: u32,
    pub kernel_code_properties: u16,
    pub kernarg_preload: u16,
}

/// Firmware that preloads arguments skips this much code, which is there for firmware that cannot.
const PRELOAD_HEADER_BYTES: u64 = 256;

impl KernelDescriptor {
    pub fn read(memory: &mut dyn Memory, address: u64) -> Result<Self, MemoryFault> {
        let mut bytes = [0; 64];
        memory.read(address, &mut bytes)?;
        let dword = |offset: usize| u32::from_le_bytes(bytes.as_chunks().0[offset / 4]);
        Ok(Self {
            entry: address.wrapping_add(crate::join(dword(16), dword(20))),
            group_segment_fixed_size: dword(0),
            private_segment_fixed_size: dword(4),
            kernarg_size: dword(8),
            compute_pgm_rsrc3: dword(44),
            compute_pgm_rsrc1: dword(48),
            compute_pgm_rsrc2: dword(52),
            kernel_code_properties: dword(56) as u16,
            kernarg_preload: (dword(56) >> 16) as u16,
        })
    }

    /// The first instruction that a wave executes.
    pub fn start_pc(&self) -> u64 {
        let skipped = if self.preloaded_dwords() == 0 { 0 } else { PRELOAD_HEADER_BYTES };
        self.entry.wrapping_add(skipped)
    }

    /// Vector registers for each lane, accumulators included.
    pub fn vgprs(&self) -> u32 {
        (bits(self.compute_pgm_rsrc1, 0, 6) + 1) * 8
    }

    /// Where the accumulators start among [`Self::vgprs`].
    pub fn accum_offset(&self) -> u32 {
        (bits(self.compute_pgm_rsrc3, 0, 6) + 1) * 4
    }

    /// Scalar registers for each wave, which gfx9 allocates 16 at a time.
    pub fn sgprs(&self) -> u32 {
        (bits(self.compute_pgm_rsrc1, 6, 4) / 2 + 1) * 16
    }

    pub(crate) fn preloaded_dwords(&self) -> usize {
        usize::from(self.kernarg_preload & 0x7f)
    }
}

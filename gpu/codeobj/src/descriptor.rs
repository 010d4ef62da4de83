//! The kernel descriptor, as laid out in LLVM's "User Guide for AMDGPU Backend".

/// The 64 bytes at a kernel's `.kd` symbol, from which the GPU sets up its waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// The ELF address of the descriptor itself.
    pub vaddr: u64,
    /// Static LDS for each workgroup, in bytes.
    pub group_segment_fixed_size: u32,
    /// Scratch for each work-item, in bytes.
    pub private_segment_fixed_size: u32,
    pub kernarg_size: u32,
    pub kernel_code_entry_byte_offset: i64,
    pub compute_pgm_rsrc1: u32,
    pub compute_pgm_rsrc2: u32,
    pub compute_pgm_rsrc3: u32,
    pub kernel_code_properties: u16,
    pub kernarg_preload: u16,
}

/// Firmware that preloads arguments skips the code that would otherwise load them.
const PRELOAD_PROLOGUE_BYTES: u64 = 256;

impl Descriptor {
    pub const SIZE: usize = 64;

    /// Reads the descriptor that lies at `vaddr`.
    pub fn new(vaddr: u64, bytes: &[u8; Self::SIZE]) -> Self {
        let words = bytes.as_chunks().0;
        let word = |offset: usize| u32::from_le_bytes(words[offset / 4]);
        Self {
            vaddr,
            group_segment_fixed_size: word(0),
            private_segment_fixed_size: word(4),
            kernarg_size: word(8),
            kernel_code_entry_byte_offset: i64::from(word(20)) << 32 | i64::from(word(16)),
            compute_pgm_rsrc3: word(44),
            compute_pgm_rsrc1: word(48),
            compute_pgm_rsrc2: word(52),
            kernel_code_properties: word(56) as u16,
            kernarg_preload: (word(56) >> 16) as u16,
        }
    }

    /// The ELF address of the kernel's first instruction.
    pub fn entry(&self) -> u64 {
        self.vaddr.wrapping_add_signed(self.kernel_code_entry_byte_offset)
    }

    /// Where waves start instead, if the kernel asks for preloaded arguments and gets them.
    pub fn preload_entry(&self) -> Option<u64> {
        (self.preloaded_dwords() != 0).then(|| self.entry().wrapping_add(PRELOAD_PROLOGUE_BYTES))
    }

    /// How many dwords of its arguments the kernel asks to have in scalar registers.
    pub fn preloaded_dwords(&self) -> usize {
        usize::from(self.kernarg_preload & 0x7f)
    }

    pub fn is_wave32(&self) -> bool {
        self.kernel_code_properties & 1 << 10 != 0
    }

    /// Whether the compiler could not bound its stack, as with recursion or calls through pointers.
    pub fn uses_dynamic_stack(&self) -> bool {
        self.kernel_code_properties & 1 << 11 != 0
    }

    /// The vector registers of one wave, in the target's encoding granules.
    pub fn vgpr_granules(&self) -> u32 {
        (self.compute_pgm_rsrc1 & 0x3f) + 1
    }
}

//! Processor names by `EF_AMDGPU_MACH`, from LLVM's "User Guide for AMDGPU Backend".

const MACH_MASK: u32 = 0xff;
/// Where a 64-bit ELF header has the low byte of `e_flags`.
const MACH_OFFSET: usize = 48;

const PROCESSORS: &[(u32, &str)] = &[
    (0x2c, "gfx900"),
    (0x2d, "gfx902"),
    (0x2e, "gfx904"),
    (0x2f, "gfx906"),
    (0x30, "gfx908"),
    (0x31, "gfx909"),
    (0x32, "gfx90c"),
    (0x33, "gfx1010"),
    (0x34, "gfx1011"),
    (0x35, "gfx1012"),
    (0x36, "gfx1030"),
    (0x37, "gfx1031"),
    (0x38, "gfx1032"),
    (0x39, "gfx1033"),
    (0x3d, "gfx1035"),
    (0x3e, "gfx1034"),
    (0x3f, "gfx90a"),
    (0x40, "gfx940"),
    (0x41, "gfx1100"),
    (0x42, "gfx1013"),
    (0x43, "gfx1150"),
    (0x44, "gfx1103"),
    (0x45, "gfx1036"),
    (0x46, "gfx1101"),
    (0x47, "gfx1102"),
    (0x48, "gfx1200"),
    (0x49, "gfx1250"),
    (0x4a, "gfx1151"),
    (0x4b, "gfx941"),
    (0x4c, "gfx942"),
    (0x4e, "gfx1201"),
    (0x4f, "gfx950"),
    (0x51, "gfx9-generic"),
    (0x52, "gfx10-1-generic"),
    (0x53, "gfx10-3-generic"),
    (0x54, "gfx11-generic"),
    (0x55, "gfx1152"),
    (0x58, "gfx1153"),
    (0x59, "gfx12-generic"),
    (0x5f, "gfx9-4-generic"),
];

/// The processor that an ELF header's `e_flags` name.
pub fn of_flags(flags: u32) -> Option<&'static str> {
    PROCESSORS.iter().find(|(mach, _)| *mach == flags & MACH_MASK).map(|(_, name)| *name)
}

/// Makes the header of `elf` name the processor `target`. An unknown name changes nothing.
pub fn set_target(elf: &mut [u8], target: &str) {
    let known = PROCESSORS.iter().find(|(_, name)| *name == target);
    if let (Some(&(mach, _)), Some(byte)) = (known, elf.get_mut(MACH_OFFSET)) {
        *byte = mach as u8;
    }
}

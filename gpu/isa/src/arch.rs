//! The instruction sets.

use crate::Instruction;

/// An instruction set and a wave size: all that decoding depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arch {
    processor: Processor,
    wave64: bool,
}

/// One processor for each distinct instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Processor {
    Gfx900,
    Gfx906,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx1010,
    Gfx1030,
    Gfx1100,
    Gfx1150,
    Gfx1200,
}

/// GPUs of one generation share their instruction encodings, the way in which their profiling
/// hardware is programmed, and the format of their traces. The value is the major version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx9 = 9,
    Gfx10 = 10,
    Gfx11 = 11,
    Gfx12 = 12,
}

/// Each processor with the targets that use its instruction set, its own name first.
const TARGETS: [(Processor, &str); 11] = [
    (Processor::Gfx900, "gfx900 gfx902 gfx909 gfx90c gfx9-generic"),
    (Processor::Gfx906, "gfx906 gfx904"),
    (Processor::Gfx908, "gfx908"),
    (Processor::Gfx90a, "gfx90a"),
    (Processor::Gfx942, "gfx942 gfx940 gfx941 gfx9-4-generic"),
    (Processor::Gfx950, "gfx950"),
    (Processor::Gfx1010, "gfx1012 gfx1010 gfx1011 gfx1013 gfx10-1-generic"),
    (Processor::Gfx1030, "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic"),
    (Processor::Gfx1100, "gfx1100 gfx1101 gfx1102 gfx1103 gfx11-generic"),
    (Processor::Gfx1150, "gfx1150 gfx1151 gfx1152 gfx1153"),
    (Processor::Gfx1200, "gfx1200 gfx1201 gfx12-generic"),
];

impl Arch {
    pub const GFX900: Self = Self::new(Processor::Gfx900);
    pub const GFX90A: Self = Self::new(Processor::Gfx90a);
    pub const GFX942: Self = Self::new(Processor::Gfx942);
    pub const GFX950: Self = Self::new(Processor::Gfx950);
    pub const GFX1030: Self = Self::new(Processor::Gfx1030);
    pub const GFX1100: Self = Self::new(Processor::Gfx1100);
    pub const GFX1200: Self = Self::new(Processor::Gfx1200);

    /// `processor` with its usual wave size: 64 on gfx9, 32 later.
    pub const fn new(processor: Processor) -> Self {
        Self { processor, wave64: (processor as u8) < Processor::Gfx1010 as u8 }
    }

    /// Takes `gfx942`, `gfx90a:xnack-` or `amdgcn-amd-amdhsa--gfx1100`.
    pub fn from_name(target: &str) -> Option<Self> {
        let name = target[target.find("gfx")?..].split(':').next()?;
        let known = TARGETS.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
        known.map(|&(processor, _)| Self::new(processor))
    }

    /// Every instruction set, in each of its wave sizes.
    pub fn all() -> impl Iterator<Item = Self> {
        TARGETS.iter().flat_map(|&(processor, _)| {
            let usual = Self::new(processor);
            [Some(usual), (!usual.wave64).then(|| usual.with_wave64())].into_iter().flatten()
        })
    }

    /// The same instruction set for a wave64 kernel. Only the text of instructions differs.
    pub const fn with_wave64(self) -> Self {
        Self { wave64: true, ..self }
    }

    pub const fn is_wave64(self) -> bool {
        self.wave64
    }

    pub const fn processor(self) -> Processor {
        self.processor
    }

    pub const fn generation(self) -> Generation {
        match self.processor {
            Processor::Gfx1010 | Processor::Gfx1030 => Generation::Gfx10,
            Processor::Gfx1100 | Processor::Gfx1150 => Generation::Gfx11,
            Processor::Gfx1200 => Generation::Gfx12,
            _ => Generation::Gfx9,
        }
    }

    /// This instruction set's bit in the opcode table.
    #[doc(hidden)]
    pub const fn bit(self) -> u32 {
        1 << (self.processor as u32 * 2 + self.wave64 as u32)
    }

    /// LLVM's name for a target that has this instruction set.
    pub fn name(self) -> &'static str {
        let names = TARGETS[self.processor as usize].1;
        names.split_once(' ').map_or(names, |(first, _)| first)
    }

    /// Decodes the instruction at the start of `code`, or `None` if under four bytes are left.
    ///
    /// An unknown or cut instruction is four bytes of [`Encoding::Data`](crate::Encoding::Data).
    pub fn decode(self, code: &[u8]) -> Option<Instruction> {
        Instruction::decode(self, code)
    }

    /// Each instruction of `code` with its address, `code` being at `address`.
    pub fn instructions(
        self,
        mut code: &[u8],
        mut address: u64,
    ) -> impl Iterator<Item = (u64, Instruction)> {
        std::iter::from_fn(move || {
            let instruction = self.decode(code)?;
            let start = address;
            code = &code[instruction.size()..];
            address = address.wrapping_add(instruction.size() as u64);
            Some((start, instruction))
        })
    }
}

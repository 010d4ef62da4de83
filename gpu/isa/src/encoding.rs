//! The instruction formats of each generation, as AMD's ISA manuals lay them out.

use crate::{Arch, Generation, Processor};

/// An instruction format, by its name in AMD's manuals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Encoding {
    /// Not an instruction that we know.
    Data,
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    /// Packed arithmetic and the matrix instructions.
    Vop3p,
    /// gfx950's scaled MFMA: two VOP3P words that issue as one.
    Vop3px2,
    /// Two operations that issue together. The mnemonic and opcode are those of the first.
    Vopd,
    /// The second operation of a VOPD, as [`Instruction::dual`](crate::Instruction::dual) gives it.
    VopdY,
    /// VINTRP, and VINTERP from gfx11.
    Vinterp,
    Ldsdir,
    Ds,
    Flat,
    Global,
    Scratch,
    /// MUBUF, and all of gfx12's VBUFFER.
    Mubuf,
    Mtbuf,
    /// MIMG, and gfx12's VIMAGE.
    Mimg,
    Vsample,
    Exp,
}

/// A word that follows a vector instruction and changes how it reads its sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Extension {
    None,
    Sdwa,
    Dpp,
    Dpp8,
}

/// The words of an instruction, padded with zeros. A gfx10 image access can fill all five.
pub type Words = [u32; 5];

/// A field of an instruction: its lowest bit, counted from the first word, and its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bits(pub u8, pub u8);

impl Bits {
    pub fn read(self, words: &Words) -> u32 {
        (words[usize::from(self.0 / 32)] >> (self.0 % 32)) & self.mask()
    }

    pub fn write(self, words: &mut Words, value: u32) {
        let word = &mut words[usize::from(self.0 / 32)];
        *word = *word & !(self.mask() << (self.0 % 32)) | (value & self.mask()) << (self.0 % 32);
    }

    fn mask(self) -> u32 {
        ((1_u64 << self.1) - 1) as u32
    }
}

/// How to recognise a format, and where it keeps its opcode.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub encoding: Encoding,
    /// The bits of the first word that identify the format, and their value.
    pub mask: u32,
    pub value: u32,
    /// The opcode's low part, and its high part where it is split.
    opcode: [Bits; 2],
    /// Its length without literal, extension or extra addresses.
    pub words: u8,
}

impl Layout {
    /// The formats of `arch`. The first that matches a word is the right one.
    pub fn all(arch: Arch) -> impl Iterator<Item = &'static Self> {
        COMMON.iter().chain(match arch.generation() {
            Generation::Gfx9 => GFX9,
            Generation::Gfx10 => GFX10,
            Generation::Gfx11 => GFX11,
            Generation::Gfx12 => GFX12,
        })
    }

    pub fn of(arch: Arch, words: &Words) -> Option<&'static Self> {
        if arch.processor() == Processor::Gfx950 && VOP3PX2.matches(words[0]) {
            // The scale load is also an instruction by itself, unless an MFMA asks for it by ABID.
            if matches!(words[2] >> 16, 0xd3ad | 0xd3ae) && words[2] & 0x7800 == 0x800 {
                return Some(&VOP3PX2);
            }
        }
        Self::all(arch).find(|layout| layout.matches(words[0]))
    }

    pub fn opcode(&self, words: &Words) -> u16 {
        let [low, high] = self.opcode;
        (low.read(words) | high.read(words) << low.1) as u16
    }

    pub fn opcode_count(&self) -> u16 {
        1 << (self.opcode[0].1 + self.opcode[1].1)
    }

    pub fn set_opcode(&self, words: &mut Words, opcode: u16) {
        let [low, high] = self.opcode;
        low.write(words, opcode.into());
        high.write(words, u32::from(opcode) >> low.1);
    }

    /// The first source, in the formats where special values of it announce an extension.
    pub fn extension_field(&self, arch: Arch) -> Option<Bits> {
        match self.encoding {
            Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc => Some(Bits(0, 9)),
            Encoding::Vop3 | Encoding::Vop3p if arch.generation() >= Generation::Gfx11 => {
                Some(Bits(32, 9))
            }
            _ => None,
        }
    }

    pub fn extension(&self, arch: Arch, words: &Words) -> Extension {
        match self.extension_field(arch).map(|field| field.read(words)) {
            Some(0xf9) if arch.generation() <= Generation::Gfx10 => Extension::Sdwa,
            Some(0xfa) => Extension::Dpp,
            Some(0xe9 | 0xea) if arch.generation() >= Generation::Gfx10 => Extension::Dpp8,
            _ => Extension::None,
        }
    }

    /// The length in words, but for a literal, which only the opcode's operands can tell.
    pub fn length(&self, arch: Arch, words: &Words) -> u8 {
        let extra = match (self.encoding, arch.generation()) {
            (Encoding::Mimg, Generation::Gfx10) => Bits(1, 2).read(words),
            (Encoding::Mimg, Generation::Gfx11) => Bits(0, 1).read(words),
            _ => u32::from(self.extension(arch, words) != Extension::None),
        };
        self.words + extra as u8
    }

    fn matches(&self, word: u32) -> bool {
        word & self.mask == self.value
    }

    /// A format whose first word starts with the `width` bits of `prefix`.
    const fn new(encoding: Encoding, prefix: u32, width: u32, opcode: Bits, words: u8) -> Self {
        let shift = 32 - width;
        let opcode = [opcode, Bits(0, 0)];
        Self { encoding, mask: u32::MAX << shift, value: prefix << shift, opcode, words }
    }

    const fn segment(mut self, lowest_bit: u32, segment: u32) -> Self {
        self.mask |= 3 << lowest_bit;
        self.value |= segment << lowest_bit;
        self
    }

    const fn high_opcode_bit(mut self, bit: u8) -> Self {
        self.opcode[1] = Bits(bit, 1);
        self
    }
}

pub const VOP3PX2: Layout = Layout::new(Encoding::Vop3px2, 0xd3ac, 16, Bits(80, 7), 4);
pub const VOPD_Y: Layout = Layout::new(Encoding::VopdY, 0x32, 6, Bits(17, 5), 2);

const COMMON: &[Layout] = &[
    Layout::new(Encoding::Vop1, 0x3f, 7, Bits(9, 8), 1),
    Layout::new(Encoding::Vopc, 0x3e, 7, Bits(17, 8), 1),
    Layout::new(Encoding::Vop2, 0, 1, Bits(25, 6), 1),
    Layout::new(Encoding::Sopp, 0x17f, 9, Bits(16, 7), 1),
    Layout::new(Encoding::Sopc, 0x17e, 9, Bits(16, 7), 1),
    Layout::new(Encoding::Sop1, 0x17d, 9, Bits(8, 8), 1),
    Layout::new(Encoding::Sopk, 0xb, 4, Bits(23, 5), 1),
    Layout::new(Encoding::Sop2, 2, 2, Bits(23, 7), 1),
];

const GFX9: &[Layout] = &[
    Layout::new(Encoding::Vop3p, 0x1a7, 9, Bits(16, 7), 2),
    Layout::new(Encoding::Vop3, 0x34, 6, Bits(16, 10), 2),
    Layout::new(Encoding::Smem, 0x30, 6, Bits(18, 8), 2),
    Layout::new(Encoding::Ds, 0x36, 6, Bits(17, 8), 2),
    Layout::new(Encoding::Flat, 0x37, 6, Bits(18, 7), 2).segment(14, 0),
    Layout::new(Encoding::Scratch, 0x37, 6, Bits(18, 7), 2).segment(14, 1),
    Layout::new(Encoding::Global, 0x37, 6, Bits(18, 7), 2).segment(14, 2),
    Layout::new(Encoding::Mubuf, 0x38, 6, Bits(18, 7), 2),
    Layout::new(Encoding::Mtbuf, 0x3a, 6, Bits(15, 4), 2),
    Layout::new(Encoding::Mimg, 0x3c, 6, Bits(18, 7), 2).high_opcode_bit(0),
    Layout::new(Encoding::Vinterp, 0x35, 6, Bits(16, 2), 1),
    Layout::new(Encoding::Exp, 0x31, 6, Bits(0, 0), 2),
];

const GFX10: &[Layout] = &[
    Layout::new(Encoding::Vop3, 0x35, 6, Bits(16, 10), 2),
    Layout::new(Encoding::Vop3p, 0x33, 6, Bits(16, 7), 2),
    Layout::new(Encoding::Smem, 0x3d, 6, Bits(18, 8), 2),
    Layout::new(Encoding::Ds, 0x36, 6, Bits(18, 8), 2),
    Layout::new(Encoding::Flat, 0x37, 6, Bits(18, 7), 2).segment(14, 0),
    Layout::new(Encoding::Scratch, 0x37, 6, Bits(18, 7), 2).segment(14, 1),
    Layout::new(Encoding::Global, 0x37, 6, Bits(18, 7), 2).segment(14, 2),
    Layout::new(Encoding::Mubuf, 0x38, 6, Bits(18, 8), 2),
    Layout::new(Encoding::Mtbuf, 0x3a, 6, Bits(16, 3), 2).high_opcode_bit(53),
    Layout::new(Encoding::Mimg, 0x3c, 6, Bits(18, 7), 2).high_opcode_bit(0),
    Layout::new(Encoding::Vinterp, 0x32, 6, Bits(16, 2), 1),
    Layout::new(Encoding::Exp, 0x3e, 6, Bits(0, 0), 2),
];

const GFX11: &[Layout] = &[
    Layout::new(Encoding::Vop3, 0x35, 6, Bits(16, 10), 2),
    Layout::new(Encoding::Vop3p, 0xcc, 8, Bits(16, 7), 2),
    Layout::new(Encoding::Vopd, 0x32, 6, Bits(22, 4), 2),
    Layout::new(Encoding::Smem, 0x3d, 6, Bits(18, 8), 2),
    Layout::new(Encoding::Ds, 0x36, 6, Bits(18, 8), 2),
    Layout::new(Encoding::Flat, 0x37, 6, Bits(18, 7), 2).segment(16, 0),
    Layout::new(Encoding::Scratch, 0x37, 6, Bits(18, 7), 2).segment(16, 1),
    Layout::new(Encoding::Global, 0x37, 6, Bits(18, 7), 2).segment(16, 2),
    Layout::new(Encoding::Mubuf, 0x38, 6, Bits(18, 8), 2),
    Layout::new(Encoding::Mtbuf, 0x3a, 6, Bits(15, 4), 2),
    Layout::new(Encoding::Mimg, 0x3c, 6, Bits(18, 8), 2),
    Layout::new(Encoding::Vinterp, 0xcd, 8, Bits(16, 7), 2),
    Layout::new(Encoding::Ldsdir, 0xce, 8, Bits(20, 2), 1),
    Layout::new(Encoding::Exp, 0x3e, 6, Bits(0, 0), 2),
];

const GFX12: &[Layout] = &[
    Layout::new(Encoding::Vop3, 0x35, 6, Bits(16, 10), 2),
    Layout::new(Encoding::Vop3p, 0xcc, 8, Bits(16, 7), 2),
    Layout::new(Encoding::Vopd, 0x32, 6, Bits(22, 4), 2),
    Layout::new(Encoding::Smem, 0x3d, 6, Bits(13, 6), 2),
    Layout::new(Encoding::Ds, 0x36, 6, Bits(18, 8), 2),
    Layout::new(Encoding::Flat, 0xec, 8, Bits(14, 8), 3),
    Layout::new(Encoding::Scratch, 0xed, 8, Bits(14, 8), 3),
    Layout::new(Encoding::Global, 0xee, 8, Bits(14, 8), 3),
    Layout::new(Encoding::Mubuf, 0x31, 6, Bits(14, 8), 3),
    Layout::new(Encoding::Mimg, 0x34, 6, Bits(14, 8), 3),
    Layout::new(Encoding::Vsample, 0x39, 6, Bits(14, 8), 3),
    Layout::new(Encoding::Vinterp, 0xcd, 8, Bits(16, 7), 2),
    Layout::new(Encoding::Ldsdir, 0xce, 8, Bits(20, 2), 1),
    Layout::new(Encoding::Exp, 0x3e, 6, Bits(0, 0), 2),
];

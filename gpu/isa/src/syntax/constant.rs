//! Inline constants and literals.

use std::fmt::{self, Write};

/// The type of a source, as far as it shows in how constants are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    B32,
    I64,
    /// A literal is the high half.
    F64,
    I16,
    F16,
    Bf16,
    PackedF16,
    PackedBf16,
    /// Two halves, to both of which an inline constant applies.
    SplatF16,
}

const FLOAT_NAMES: [&str; 9] =
    ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
const F32: [u32; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];
const F64_HIGH: [u32; 8] = [
    0x3fe0_0000,
    0xbfe0_0000,
    0x3ff0_0000,
    0xbff0_0000,
    0x4000_0000,
    0xc000_0000,
    0x4010_0000,
    0xc010_0000,
];
const F16: [u32; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const BF16: [u32; 9] = [0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22];

impl Type {
    /// Prints the `index`th of the nine floating-point inline constants.
    pub(super) fn print_inline_float(self, index: usize, text: &mut String) -> fmt::Result {
        match self {
            Self::I64 | Self::F64 if index == 8 => text.write_str("0.15915494309189532"),
            Self::I16 => write!(text, "{:#x}", F16[index]),
            _ => text.write_str(FLOAT_NAMES[index]),
        }
    }

    /// Prints a literal, as `lit(..)` if an inline constant could have stood for it.
    pub(super) fn print_literal(self, literal: u32, text: &mut String) -> fmt::Result {
        let float = F64_HIGH.iter().position(|&high| high == literal);
        match (self, float) {
            (Self::F64, Some(index)) => text.write_str(FLOAT_NAMES[index]),
            (Self::F64, _) if literal == 0 => text.write_char('0'),
            _ if self.is_needless(literal) => write!(text, "lit({literal:#x})"),
            (Self::I16 | Self::F16, _) => write!(text, "{:#x}", literal & 0xffff),
            _ => write!(text, "{literal:#x}"),
        }
    }

    pub(super) fn is_needless(self, literal: u32) -> bool {
        let (low, whole) = (literal & 0xffff, literal.cast_signed());
        let (value, integer, floats): (u32, i32, &[u32]) = match self {
            Self::I64 => return literal <= 64,
            Self::F64 => return false,
            Self::B32 | Self::I16 => (literal, whole, &F32),
            Self::F16 => (low, (low as i16).into(), &F16),
            Self::Bf16 => (low, (low as i16).into(), &BF16),
            Self::SplatF16 if literal >> 16 == low => (low, (low as i16).into(), &F16),
            Self::SplatF16 => (literal, whole, &[]),
            Self::PackedF16 => (literal, whole, &F16),
            Self::PackedBf16 => (literal, whole, &BF16),
        };
        (-16..=64).contains(&integer) || floats.contains(&value)
    }
}

/// Prints a word as the inline constant that equals it, if there is one.
pub(super) fn print_word(word: u32, text: &mut String) -> fmt::Result {
    match (word.cast_signed(), F32.iter().position(|&float| float == word)) {
        (integer @ -16..=64, _) => write!(text, "{integer}"),
        (_, Some(index)) => text.write_str(FLOAT_NAMES[index]),
        _ => write!(text, "{word:#x}"),
    }
}

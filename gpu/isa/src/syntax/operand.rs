//! Register and source operands.

use std::fmt::Write;

use super::{Bits, Fields, Style, Type, image, next_operand};
use crate::Generation;

/// A register or a constant, in a field that starts at bit `at`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub at: u8,
    pub file: File,
    pub width: Width,
    pub kind: Type,
    pub half: Half,
    pub modifiers: Modifiers,
    pub when: When,
}

/// What a field can name, and so how long it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum File {
    Vgpr,
    Agpr,
    /// An accumulation register if this bit is set.
    VgprOrAgpr(u8),
    /// VOPD's second destination, whose lowest bit is the opposite of the first's.
    DualVgpr,
    Sgpr,
    /// An even scalar register, without its lowest bit.
    SgprPair,
    /// A multiple of four, without its lowest two bits.
    SgprQuad,
    /// An SDWA comparison's destination: `vcc` unless the field's eighth bit is set.
    SgprOrVcc,
    /// A scalar register or a constant.
    Scalar,
    /// A scalar or vector register, or a constant.
    Any,
    AnyAgpr,
    /// As `Any`, with accumulation registers if this bit is set.
    AnyOrAgpr(u8),
    /// A vector register, or as `Scalar` if this bit is set.
    Sdwa(u8),
}

/// How many registers an operand covers. An operand of none is written `off`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    Fixed(u8),
    /// One bit for each lane.
    LaneMask,
    /// If the field has the value, the first count, otherwise the second.
    Either(Bits, u8, u8, u8),
    /// A count for each value of the field.
    Table(Bits, &'static [u8]),
    /// gfx10's scalar scratch address, which two values turn off.
    ScratchBase,
    /// One for each channel of an image, or all four of a gather, packed if 16 bits wide.
    ImageData {
        gather: bool,
    },
}

/// Where a 16-bit register operand says which half it means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    Whole,
    /// In the highest bit of the register's number.
    TopBit,
    Select(u8),
}

/// The bits that modify a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Modifiers {
    Plain,
    Neg(u8),
    NegAbs(u8, u8),
    Sext(u8),
}

/// When an operand is there at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum When {
    Always,
    Set(u8),
    Clear(u8),
}

const VCC: u32 = 106;
const LITERAL: u32 = 255;
const FIRST_VGPR: u32 = 256;

impl Operand {
    pub const fn new(at: u8, file: File, width: Width) -> Self {
        let (half, modifiers) = (Half::Whole, Modifiers::Plain);
        Self { at, file, width, kind: Type::B32, half, modifiers, when: When::Always }
    }

    pub(super) fn is_literal(&self, fields: &Fields) -> bool {
        self.code(fields) == LITERAL
    }

    pub(super) fn print(&self, fields: &Fields, text: &mut String) -> Option<()> {
        match self.when {
            When::Set(bit) if !fields.bit(bit) => return Some(()),
            When::Clear(bit) if fields.bit(bit) => return Some(()),
            _ => next_operand(text),
        };
        let code = self.code(fields);
        let is_constant = match code {
            LITERAL => !self.kind.is_needless(fields.literal()?),
            _ => matches!(code, 128..=208 | 240..=248),
        };
        let (before, after) =
            match self.modifiers {
                Modifiers::NegAbs(neg, abs) if fields.bit(abs) => {
                    (if fields.bit(neg) { "-|" } else { "|" }, "|")
                }
                Modifiers::Neg(neg) | Modifiers::NegAbs(neg, _) if fields.bit(neg) => {
                    if is_constant { ("neg(", ")") } else { ("-", "") }
                }
                Modifiers::Sext(sext) if fields.bit(sext) => ("sext(", ")"),
                _ => ("", ""),
            };
        text.push_str(before);
        match (self.count(fields)?, code) {
            (0, _) => text.push_str("off"),
            (_, 128..=192) => write!(text, "{}", code - 128).ok()?,
            (_, 193..=208) => write!(text, "-{}", code - 192).ok()?,
            (_, 240..=248) => self.kind.print_inline_float(code as usize - 240, text).ok()?,
            (_, LITERAL) => self.kind.print_literal(fields.literal()?, text).ok()?,
            (count, FIRST_VGPR..) => self.print_vector(fields, code - FIRST_VGPR, count, text)?,
            (count, _) => scalar(fields, code, count, text)?,
        }
        text.push_str(after);
        Some(())
    }

    /// The operand in the nine-bit numbering of sources.
    fn code(&self, fields: &Fields) -> u32 {
        let field = |width| fields.get(Bits(self.at, width));
        match self.file {
            File::Sdwa(scalar) if fields.bit(scalar) => field(8),
            File::Vgpr | File::Agpr | File::VgprOrAgpr(_) | File::Sdwa(_) => FIRST_VGPR + field(8),
            File::DualVgpr => FIRST_VGPR + (field(7) << 1 | u32::from(!fields.bit(56))),
            File::SgprOrVcc if field(8) < 128 => VCC,
            File::Sgpr | File::SgprOrVcc => field(7),
            File::SgprPair => field(6) << 1,
            File::SgprQuad => field(5) << 2,
            File::Scalar => field(8),
            File::Any | File::AnyAgpr | File::AnyOrAgpr(_) => field(9),
        }
    }

    fn count(&self, fields: &Fields) -> Option<u32> {
        Some(match self.width {
            Width::Fixed(count) => count.into(),
            Width::LaneMask => 1 + u32::from(fields.arch.is_wave64()),
            Width::Either(bits, value, count, _) if fields.get(bits) == value.into() => {
                count.into()
            }
            Width::Either(.., otherwise) => otherwise.into(),
            Width::Table(bits, counts) => (*counts.get(fields.get(bits) as usize)?).into(),
            Width::ScratchBase => u32::from(!matches!(self.code(fields), 125 | 127)),
            Width::ImageData { gather } => image::data_words(fields, gather),
        })
    }

    fn print_vector(
        &self,
        fields: &Fields,
        index: u32,
        count: u32,
        text: &mut String,
    ) -> Option<()> {
        let prefix = match self.file {
            File::Agpr | File::AnyAgpr => "a",
            File::VgprOrAgpr(bit) | File::AnyOrAgpr(bit) if fields.bit(bit) => "a",
            _ => "v",
        };
        let (index, is_high) = match self.half {
            Half::Whole => return range(prefix, index, count, text),
            Half::TopBit => (index & 127, index > 127),
            Half::Select(bit) => (index, fields.bit(bit)),
        };
        write!(text, "{prefix}{index}.{}", if is_high { 'h' } else { 'l' }).ok()
    }
}

/// Prints `count` registers from `first`.
pub(super) fn range(prefix: &str, first: u32, count: u32, text: &mut String) -> Option<()> {
    match count {
        1 => write!(text, "{prefix}{first}").ok(),
        _ => write!(text, "{prefix}[{first}:{}]", first + count - 1).ok(),
    }
}

fn scalar(fields: &Fields, code: u32, count: u32, text: &mut String) -> Option<()> {
    let is_gfx9 = fields.generation() == Generation::Gfx9;
    // The hardware ignores the low bits of a misaligned range.
    let aligned = |index: u32| index & !(count.next_power_of_two().min(4) - 1);
    let (name, is_pair) = match code {
        102 | 103 if is_gfx9 => ("flat_scratch", true),
        104 | 105 if is_gfx9 => ("xnack_mask", true),
        0..VCC => return range("s", aligned(code), count, text),
        106 | 107 => ("vcc", true),
        108..124 => return range("ttmp", aligned(code - 108), count, text),
        124 | 125 if code == null(fields) => ("null", false),
        124 | 125 => ("m0", false),
        126 | 127 => ("exec", true),
        230 => ("src_flat_scratch_base_lo", false),
        231 => ("src_flat_scratch_base_hi", false),
        235 => ("src_shared_base", false),
        236 => ("src_shared_limit", false),
        237 => ("src_private_base", false),
        238 => ("src_private_limit", false),
        239 => ("src_pops_exiting_wave_id", false),
        251 => ("src_vccz", false),
        252 => ("src_execz", false),
        253 => ("src_scc", false),
        254 => ("src_lds_direct", false),
        _ => return None,
    };
    let suffix = match (is_pair, count, code % 2) {
        (true, 1, 0) => "_lo",
        (true, 1, _) => "_hi",
        (true, _, 1) => return None,
        _ => "",
    };
    text.extend([name, suffix]);
    Some(())
}

fn null(fields: &Fields) -> u32 {
    if fields.generation() >= Generation::Gfx11 { 124 } else { 125 }
}

pub(super) fn scalar_offset(
    fields: &Fields,
    bits: Bits,
    style: Style,
    text: &mut String,
) -> Option<()> {
    let (register, offset) = (fields.get(Bits(57, 7)), fields.get(bits));
    let (register, offset) = match fields.generation() {
        // IMM and SOE say which of the two fields count.
        Generation::Gfx9 => match (fields.bit(17), fields.bit(14)) {
            (true, has_register) => (has_register.then_some(register), Some(offset)),
            (false, true) => (Some(register), None),
            (false, false) => (Some(offset & 127), None),
        },
        Generation::Gfx10 | Generation::Gfx11 if offset == 0 => (Some(register), None),
        _ => ((register != null(fields)).then_some(register), Some(offset)),
    };
    next_operand(text);
    if let Some(register) = register {
        scalar(fields, register, 1, text)?;
        text.push_str(if offset.is_some() { " offset:" } else { "" });
    }
    offset.map_or(Some(()), |offset| style.print(offset, bits.1, text))
}

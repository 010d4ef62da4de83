//! The parts from which an instruction's text is put together.
//!
//! The tables give each opcode a list of [`Piece`]s. This module is public only so that
//! `cargo xtask isa-tables` can try pieces against LLVM's text.

mod constant;
mod control;
mod image;
mod lanes;
mod operand;

use std::fmt::Write;

pub use constant::Type;
pub use image::{Gradients, ImageAddress};
pub use operand::{File, Half, Modifiers, Operand, When, Width};

pub use crate::encoding::{Bits, Layout, VOP3PX2, VOPD_Y, Words};
use crate::{Arch, Generation};

/// An operand or a modifier. A piece may print nothing, as a flag does when it is clear.
///
/// `Debug` prints the expression that stands in the generated table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    /// Printed as it is, separator included.
    Text(&'static str),
    /// A register or a constant.
    Value(Operand),
    /// The implicit carry or condition: `vcc`, or `vcc_lo` in wave32.
    Vcc,
    /// A number as an operand.
    Immediate(Bits, Style),
    /// The word after the instruction, which this opcode always has.
    Literal(Style),
    /// A modifier that is printed when the field has the value.
    Flag(&'static str, Bits, u8),
    /// `name:value`, left out when the value is the default.
    Number(&'static str, Bits, Style, Option<u8>),
    /// `name:[1,0,1]` from single bits, left out when all are the default.
    List(&'static str, &'static [Item], bool),
    /// The text for each value of the field, separator included, with `|` between them.
    Choice(Bits, &'static str),
    /// `hwreg(..)`, with the name of each register.
    HardwareRegister(&'static str),
    /// `sendmsg(..)`, with the name of each message.
    Message(Bits, &'static str),
    WaitCounts,
    DependencyCounts,
    DelayAlu,
    Version,
    GprIndexMode(Bits),
    /// The offset of a scalar memory access: a number, a register or both.
    ScalarOffset(Bits, Style),
    /// `attr0.x`, from the attribute and the channel.
    Attribute(Bits, Bits),
    Swizzle,
    /// `bitop3`, which is spread over the fields of three modifiers.
    TruthTable,
    /// The lane pattern of a DPP word, which starts at this bit.
    DppControl(u8),
    Dpp8(u8),
    ExportSources,
    Coordinates(ImageAddress),
}

/// How a number is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Style {
    Decimal,
    Signed,
    Hex,
    SignedHex,
    /// Decimal in the range of the inline constants, otherwise hexadecimal.
    Short,
    /// As the inline constant that equals it, otherwise hexadecimal.
    Constant,
}

/// One entry of a [`Piece::List`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Bit(u8),
    Stuck(bool),
}

/// The instruction that is being printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fields {
    pub arch: Arch,
    pub words: Words,
    /// The index of the word in which a literal would be.
    pub literal_at: u8,
}

impl Fields {
    fn get(&self, bits: Bits) -> u32 {
        bits.read(&self.words)
    }

    fn bit(&self, bit: u8) -> bool {
        self.get(Bits(bit, 1)) != 0
    }

    fn literal(&self) -> Option<u32> {
        self.words.get(usize::from(self.literal_at)).copied()
    }

    fn generation(&self) -> Generation {
        self.arch.generation()
    }
}

impl Piece {
    /// Whether this piece makes the instruction one word longer.
    pub fn has_literal(&self, fields: &Fields) -> bool {
        match self {
            Self::Value(operand) => operand.is_literal(fields),
            Self::Literal(_) => true,
            _ => false,
        }
    }

    /// Appends to `text`, which starts with the mnemonic. `None` if a field has no meaning.
    pub fn print(&self, fields: &Fields, text: &mut String) -> Option<()> {
        match *self {
            Self::Text(fixed) => text.push_str(fixed),
            Self::Value(operand) => operand.print(fields, text)?,
            Self::Vcc => {
                next_operand(text).push_str(if fields.arch.is_wave64() { "vcc" } else { "vcc_lo" });
            }
            Self::Immediate(bits, style) => {
                style.print(fields.get(bits), bits.1, next_operand(text))?;
            }
            Self::Literal(style) => style.print(fields.literal()?, 32, next_operand(text))?,
            Self::Flag(name, bits, value) if fields.get(bits) == value.into() => {
                text.extend([" ", name]);
            }
            Self::Number(name, bits, style, default)
                if Some(fields.get(bits)) != default.map(u32::from) =>
            {
                text.extend([" ", name, if name.is_empty() { "" } else { ":" }]);
                style.print(fields.get(bits), bits.1, text)?;
            }
            Self::Flag(..) | Self::Number(..) => {}
            Self::List(name, items, default) => {
                let values = items.iter().map(|item| item.read(&fields.words));
                if values.clone().any(|value| value != default) {
                    list(name, values.map(u32::from), text)?;
                }
            }
            Self::Choice(bits, choices) => text.push_str(choose(choices, fields.get(bits))?),
            Self::HardwareRegister(names) => control::hardware_register(fields, names, text)?,
            Self::Message(bits, names) => control::message(fields, bits, names, text)?,
            Self::WaitCounts => control::wait_counts(fields, text)?,
            Self::DependencyCounts => control::dependency_counts(fields, text)?,
            Self::Version => control::version(fields, text)?,
            Self::DelayAlu => control::delay_alu(fields, text)?,
            Self::GprIndexMode(bits) => control::gpr_index_mode(fields.get(bits), text)?,
            Self::ScalarOffset(bits, style) => operand::scalar_offset(fields, bits, style, text)?,
            Self::Attribute(attribute, channel) => {
                let channel = choose("x|y|z|w", fields.get(channel))?;
                write!(next_operand(text), "attr{}.{channel}", fields.get(attribute)).ok()?;
            }
            Self::TruthTable => {
                let [low, middle, high] =
                    [Bits(61, 3), Bits(8, 3), Bits(59, 2)].map(|bits| fields.get(bits));
                let table = high << 6 | middle << 3 | low;
                match table {
                    0 => {}
                    1..=10 => write!(text, " bitop3:{table}").ok()?,
                    _ => write!(text, " bitop3:{table:#x}").ok()?,
                }
            }
            Self::Swizzle => lanes::swizzle(fields.get(Bits(0, 16)), text)?,
            Self::DppControl(at) => lanes::dpp_control(fields, fields.get(Bits(at, 9)), text)?,
            Self::Dpp8(at) => {
                list("dpp8", (0..8).map(|lane| fields.get(Bits(at + lane * 3, 3))), text)?;
            }
            Self::ExportSources => image::export_sources(fields, text)?,
            Self::Coordinates(address) => address.print(fields, text)?,
        }
        Some(())
    }
}

impl Item {
    pub fn read(self, words: &Words) -> bool {
        match self {
            Self::Bit(bit) => Bits(bit, 1).read(words) != 0,
            Self::Stuck(value) => value,
        }
    }
}

impl Style {
    fn print(self, value: u32, width: u8, text: &mut String) -> Option<()> {
        let signed = (value << (32 - width)).cast_signed() >> (32 - width);
        match self {
            Self::Decimal => write!(text, "{value}"),
            Self::Signed => write!(text, "{signed}"),
            Self::SignedHex if signed < 0 => write!(text, "-{:#x}", signed.unsigned_abs()),
            Self::Short if value <= 64 => write!(text, "{value}"),
            Self::Hex | Self::SignedHex | Self::Short => write!(text, "{value:#x}"),
            Self::Constant => constant::print_word(value, text),
        }
        .ok()
    }
}

/// Appends the separator that comes before an operand.
fn next_operand(text: &mut String) -> &mut String {
    text.push_str(if text.contains(' ') { ", " } else { " " });
    text
}

/// The `index`th of `choices`. A `?` marks a value that has no meaning.
fn choose(choices: &'static str, index: u32) -> Option<&'static str> {
    choices.split('|').nth(index as usize).filter(|&choice| choice != "?")
}

fn list(name: &str, values: impl Iterator<Item = u32>, text: &mut String) -> Option<()> {
    text.extend([" ", name, ":"]);
    for (index, value) in values.enumerate() {
        write!(text, "{}{value}", if index == 0 { '[' } else { ',' }).ok()?;
    }
    text.push(']');
    Some(())
}

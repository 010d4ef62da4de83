//! The operands of image accesses and exports.

use std::fmt::Write;

use super::operand::range;
use super::{Bits, Fields, next_operand};
use crate::Generation;

/// What an image opcode's address holds, from gfx10, where the instruction gives the dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageAddress {
    /// Words of offset, bias and comparison value.
    pub extra: u8,
    pub gradients: Gradients,
    pub coordinates: bool,
    /// A level of detail or a clamp.
    pub level: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gradients {
    Absent,
    Full,
    Packed,
}

/// For each `dim`, its coordinates and its axes.
const DIMENSIONS: [(u32, u32); 8] =
    [(1, 1), (2, 2), (3, 3), (3, 2), (2, 1), (3, 2), (3, 2), (4, 2)];

/// Where a generation keeps the fields that decide the operands' widths.
struct ImageFields {
    dmask: Bits,
    dim: Bits,
    d16: u8,
    a16: u8,
    tfe: u8,
}

impl ImageFields {
    fn of(fields: &Fields) -> Self {
        match fields.generation() {
            Generation::Gfx9 | Generation::Gfx10 => {
                Self { dmask: Bits(8, 4), dim: Bits(3, 3), d16: 63, a16: 62, tfe: 16 }
            }
            Generation::Gfx11 => {
                Self { dmask: Bits(8, 4), dim: Bits(2, 3), d16: 17, a16: 16, tfe: 53 }
            }
            Generation::Gfx12 => {
                let tfe = if is_vsample(fields) { 3 } else { 55 };
                Self { dmask: Bits(22, 4), dim: Bits(0, 3), d16: 5, a16: 6, tfe }
            }
        }
    }
}

fn is_vsample(fields: &Fields) -> bool {
    fields.bit(29)
}

pub fn data_words(fields: &Fields, gather: bool) -> u32 {
    let at = ImageFields::of(fields);
    let channels = if gather { 4 } else { fields.get(at.dmask).count_ones().max(1) };
    // gfx90a gives TFE's bit to the choice of accumulation registers.
    let status = fields.bit(at.tfe) && fields.arch.processor() != crate::Processor::Gfx90a;
    channels.div_ceil(1 + u32::from(fields.bit(at.d16))) + u32::from(status)
}

impl ImageAddress {
    pub(super) fn print(self, fields: &Fields, text: &mut String) -> Option<()> {
        let count = self.words(fields);
        let later = |length| (0..length).map(|index| 64 + 8 * index);
        let starts: Vec<u8> = match fields.generation() {
            Generation::Gfx12 if is_vsample(fields) => later(4).collect(),
            Generation::Gfx12 => later(4).chain([56]).collect(),
            _ => [32].into_iter().chain(later((fields.literal_at - 2) * 4)).collect(),
        };
        let is_list = starts.len() > 1 && count > 1;
        let listed = starts.len().min(count as usize);
        next_operand(text).push_str(if is_list { "[" } else { "" });
        for (index, &start) in starts[..listed].iter().enumerate() {
            // The last register named starts a range that holds all that is left.
            let left = if index + 1 == listed { count - index as u32 } else { 1 };
            text.push_str(if index > 0 { ", " } else { "" });
            range("v", fields.get(Bits(start, 8)), if left > 12 { 16 } else { left }, text)?;
        }
        text.write_str(if is_list { "]" } else { "" }).ok()
    }

    fn words(self, fields: &Fields) -> u32 {
        let at = ImageFields::of(fields);
        let (coordinates, axes) = DIMENSIONS[fields.get(at.dim) as usize];
        let position = coordinates * u32::from(self.coordinates) + u32::from(self.level);
        let gradients = match self.gradients {
            Gradients::Absent => 0,
            Gradients::Full => axes * 2,
            Gradients::Packed => axes.div_ceil(2) * 2,
        };
        u32::from(self.extra) + gradients + position.div_ceil(1 + u32::from(fields.bit(at.a16)))
    }
}

pub fn export_sources(fields: &Fields, text: &mut String) -> Option<()> {
    let compressed = fields.generation() <= Generation::Gfx10 && fields.bit(10);
    for channel in 0..4 {
        text.push_str(if channel == 0 { " " } else { ", " });
        let source = Bits(32 + 8 * (channel >> u8::from(compressed)), 8);
        match fields.bit(channel) {
            true => range("v", fields.get(source), 1, text)?,
            false => text.push_str("off"),
        }
    }
    Some(())
}

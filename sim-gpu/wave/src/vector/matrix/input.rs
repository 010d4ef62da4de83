//! Reads the elements of a matrix, and their block scales, out of registers.

use half::f16;

use crate::float::Float;
use crate::instruction::Fields;
use crate::minifloat::{Minifloat, block_scale};
use crate::operand::Operand;
use crate::value::Kind;
use crate::{Arch, LANES, Row, Wave, each_lane, join, split};

#[derive(Clone, Copy)]
pub struct Input {
    pub operand: Operand,
    pub element: Element,
    pub negated: bool,
    /// Whether denormals count as zero.
    pub flushed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    F64,
    F32,
    /// Single precision, of which only 10 fraction bits count.
    Xf32,
    F16,
    Bf16,
    /// A float of 4, 6 or 8 bits.
    Small(Minifloat),
    I32,
    I8,
}

/// An exponent in each lane, for [`SCALE_BLOCK`] values of one row of A or one column of B.
#[derive(Clone, Copy)]
pub struct Scale {
    operand: Operand,
    first_bit: u32,
}

const SCALE_BLOCK: usize = 32;

impl Input {
    /// Puts element `item` of every lane into `values`.
    #[inline]
    pub fn read(&self, wave: &Wave, item: usize, values: &mut [f64; LANES]) {
        read(self, wave, item, values);
    }
}

crate::vectorised! {
    fn read(input: &Input, wave: &Wave, item: usize, values: &mut [f64; LANES]) {
        let width = input.element.width() as u32;
        let first_bit = item as u32 * width;
        let mut raw = input.operand.field(wave, first_bit, width.min(32));
        if input.flushed {
            raw = match input.element {
                Element::F32 => each_lane(&raw, |raw| f32::from_bits(raw).flush().to_bits()),
                Element::Bf16 => each_lane(&raw, |raw| f32::from_bits(raw << 16).flush().to_bits() >> 16),
                Element::F16 => each_lane(&raw, |raw| f16::from_bits(raw as u16).flush().to_bits().into()),
                _ => raw,
            };
        }
        match input.element {
            Element::F64 => {
                let high = match input.operand {
                    Operand::Uniform(uniform) => [split(uniform.read(wave))[1]; LANES],
                    vector => vector.field(wave, first_bit + 32, 32),
                };
                for lane in 0..LANES {
                    values[lane] = f64::from_bits(join(raw[lane], high[lane]));
                }
            }
            Element::F32 => convert(&raw, values, |raw| f32::from_bits(raw).into()),
            Element::Xf32 => convert(&raw, values, |raw| f32::from_bits(raw & !0x1fff).into()),
            Element::F16 => convert(&raw, values, |raw| f16::from_bits(raw as u16).widen()),
            Element::Bf16 => convert(&raw, values, |raw| f32::from_bits(raw << 16).into()),
            Element::Small(format) => {
                for lane in 0..LANES {
                    values[lane] = format.decode(raw[lane]);
                }
            }
            Element::I32 => convert(&raw, values, |raw| (raw as i32).into()),
            Element::I8 => convert(&raw, values, |raw| (raw as i8).into()),
        }
        if input.negated {
            for value in values {
                *value = -*value;
            }
        }
    }
}

#[inline(always)]
fn convert(raw: &Row, values: &mut [f64; LANES], value_of: impl Fn(u32) -> f64) {
    for lane in 0..LANES {
        values[lane] = value_of(raw[lane]);
    }
}

impl Element {
    pub fn named(name: &str, arch: Arch) -> Option<Self> {
        Some(match name {
            "f64" => Self::F64,
            "f32" => Self::F32,
            "xf32" => Self::Xf32,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "i32" => Self::I32,
            "i8" => Self::I8,
            _ => Self::Small(Minifloat::named(name, arch)?),
        })
    }

    #[inline(always)]
    pub fn width(self) -> usize {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 | Self::I32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::I8 => 8,
            Self::Small(format) => format.width() as usize,
        }
    }

    pub fn kind(self) -> Kind {
        if self == Self::F64 { Kind::F64 } else { Kind::F32 }
    }
}

impl Scale {
    /// The scale of A (`index` 0) or B (1), from the first half of the instruction.
    pub fn decode(fields: &Fields, index: u32) -> Option<Self> {
        let operand = Operand::decode(fields.get(32 + 9 * index, 9), Kind::F32, None)?;
        let byte = fields.get(11 + index, 1) | fields.get(59 + index, 1) << 1;
        // The hardware takes a scalar for a float, and uses its exponent.
        let first_bit = if matches!(operand, Operand::Vector(_)) { 8 * byte } else { 23 };
        Some(Self { operand, first_bit })
    }

    /// Scales `factors`, which are indexed by k and then by the row or column.
    #[inline(always)]
    pub fn apply<const SIZE: usize>(self, factors: &mut [[f64; SIZE]], wave: &Wave) {
        let scales = each_lane(&self.operand.field(wave, self.first_bit, 8), block_scale);
        for (block, scales) in factors.chunks_mut(SCALE_BLOCK).zip(scales.as_chunks::<SIZE>().0) {
            for row in block {
                for column in 0..SIZE {
                    row[column] *= scales[column];
                }
            }
        }
    }
}

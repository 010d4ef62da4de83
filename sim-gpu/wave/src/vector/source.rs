//! A source of a vector instruction, with its modifiers.

use half::f16;

use crate::float::{Float, half_to_single};
use crate::operand::{Operand, Register, Uniform};
use crate::value::{Kind, sign_extend};
use crate::wave::AlignedRow;
use crate::{LANES, Row, Wave, bits, join, mask, split};

#[derive(Clone, Copy)]
pub struct Source {
    pub origin: Origin,
    pub kind: Kind,
    pub select: Select,
    /// Sign bits of the last register to clear, for `abs`, and then to flip, for `neg`.
    pub clear: u32,
    pub flip: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Operand(Operand),
    LaneNumber,
}

/// The part of a register that the operation sees.
#[derive(Clone, Copy, PartialEq)]
pub enum Select {
    Whole,
    Field {
        low: u32,
        width: u32,
        signed: bool,
    },
    /// The half that starts at bit `low`, converted from half to single precision.
    Widened {
        low: u32,
    },
    /// Two halves, each given by the bit at which it starts.
    Halves([u32; 2]),
}

impl Source {
    pub const NONE: Self = Self::new(Operand::Uniform(Uniform::Constant(0)), Kind::None);

    pub const fn new(operand: Operand, kind: Kind) -> Self {
        Self { origin: Origin::Operand(operand), kind, select: Select::Whole, clear: 0, flip: 0 }
    }

    pub fn with_signs(self, abs: bool, neg: bool) -> Self {
        let sign = |wanted| if wanted { self.kind.sign_bit() } else { 0 };
        Self { clear: sign(abs), flip: sign(neg), ..self }
    }

    /// Reads the high half if `high`.
    pub fn with_half(self, high: bool) -> Self {
        let field = Select::Field { low: 16, width: 16, signed: false };
        Self { select: if high { field } else { Select::Whole }, ..self }
    }

    /// The vector register that it is, if nothing is selected or changed.
    #[inline(always)]
    pub fn untouched_register(&self) -> Option<Register> {
        let Origin::Operand(Operand::Vector(register)) = self.origin else { return None };
        (self.select == Select::Whole && self.clear | self.flip == 0).then_some(register)
    }

    /// Copies the unmodified operand into `rows`.
    #[inline(always)]
    pub fn fetch(&self, wave: &Wave, rows: &mut [AlignedRow; 2]) {
        match self.origin {
            Origin::Operand(Operand::Vector(register)) => {
                rows[0].0 = *wave.row(register);
                if self.kind.is_wide() {
                    rows[1].0 = *wave.row(register.plus(1));
                }
            }
            Origin::Operand(Operand::Uniform(uniform)) if self.kind == Kind::Mask => {
                mask::spread(uniform.read(wave), &mut rows[0].0);
            }
            Origin::Operand(Operand::Uniform(uniform)) => {
                let [low, high] = split(uniform.read(wave));
                rows[0].0.fill(low);
                if self.kind.is_wide() {
                    rows[1].0.fill(high);
                }
            }
            Origin::LaneNumber => rows[0].0 = std::array::from_fn(|lane| lane as u32),
        }
    }

    #[inline(always)]
    pub fn change_signs(&self, rows: &mut [AlignedRow; 2]) {
        if self.clear | self.flip != 0 {
            map(&mut rows[usize::from(self.kind.is_wide())].0, |x| x & !self.clear ^ self.flip);
        }
    }
}

impl Select {
    #[inline(always)]
    pub fn apply(self, row: &mut Row) {
        match self {
            Self::Whole => {}
            Self::Field { low, width, signed: false } => map(row, |x| bits(x, low, width)),
            Self::Field { low, width, .. } => map(row, |x| sign_extend(x >> low, width) as u32),
            Self::Widened { low } => {
                map(row, |x| half_to_single(f16::from_bits((x >> low) as u16)).to_bits());
            }
            Self::Halves([low, high]) => map(row, |x| bits(x, low, 16) | (x >> high) << 16),
        }
    }
}

#[inline(always)]
pub fn map(row: &mut Row, change: impl Fn(u32) -> u32) {
    row.iter_mut().for_each(|value| *value = change(*value));
}

/// A change to floating-point values that is written once for all widths.
#[derive(Clone, Copy)]
pub enum Adjustment {
    Flush,
    Saturate { clamps_nan: bool },
    Scale(f64),
}

impl Adjustment {
    /// Changes `rows` if `kind` is a floating-point type.
    #[inline(always)]
    pub fn apply(self, kind: Kind, rows: &mut [AlignedRow; 2]) {
        match kind {
            Kind::F16 => adjust::<f16>(self, rows),
            Kind::F32 => adjust::<f32>(self, rows),
            Kind::F64 => adjust::<f64>(self, rows),
            _ => {}
        }
    }
}

crate::vectorised! {
    fn adjust<F: Float>(adjustment: Adjustment, rows: &mut [AlignedRow; 2]) {
        let [low, high] = rows;
        for lane in 0..LANES {
            let value = F::from_raw(join(low.0[lane], high.0[lane]));
            let adjusted = match adjustment {
                Adjustment::Flush => value.flush(),
                Adjustment::Saturate { clamps_nan: false } if value.is_nan() => value,
                Adjustment::Saturate { .. } => value.saturate(),
                Adjustment::Scale(factor) => F::narrow(value.widen() * factor),
            };
            [low.0[lane], high.0[lane]] = split(adjusted.to_raw());
        }
    }
}

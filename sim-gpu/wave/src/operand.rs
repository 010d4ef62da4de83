//! Source operands, and the register files behind them.

use half::f16;

use crate::mode::GPR_IDX_EN;
use crate::value::{Kind, Value};
use crate::{LANES, PRIVATE_APERTURE, Row, SHARED_APERTURE, Wave, bits, each_lane, join, split};

pub static ZEROS: Row = [0; LANES];

/// A vector register: v0 to v255, then a0 to a255.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Register {
    number: u16,
    accumulator: bool,
}

impl Register {
    pub fn new(number: u32, accumulator: bool) -> Self {
        Self { number: number as u16, accumulator }
    }

    pub fn vgpr(number: u32) -> Self {
        Self::new(number, false)
    }

    /// Its row, if that is the same in every wave.
    pub fn fixed_row(self) -> Option<u16> {
        (!self.accumulator).then_some(self.number)
    }

    pub fn plus(self, offset: usize) -> Self {
        Self { number: self.number + offset as u16, ..self }
    }
}

/// A value that is the same in every lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Uniform {
    Sgpr(u8),
    Constant(u64),
    VccIsZero,
    ExecIsZero,
    Scc,
}

impl Uniform {
    /// Operand `code`, read as `kind`. `literal` is the dword after the instruction, if it has one.
    pub fn decode(code: u32, kind: Kind, literal: Option<u32>) -> Option<Self> {
        const FLOATS: [f64; 8] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0];
        // The hardware's 1/(2 pi) is one unit short of the nearest double.
        const INVERSE_TAU: f64 = f64::from_bits(0x3fc4_5f30_6dc9_c882);
        let float = |value: f64| match kind {
            Kind::F16 => f16::from_f64(value).to_raw(),
            _ if kind.is_wide() => value.to_raw(),
            _ => (value as f32).to_raw(),
        };
        Some(Self::Constant(match code {
            0..128 => return Some(Self::Sgpr(code as u8)),
            128..=192 => u64::from(code - 128),
            193..=208 => (192 - i64::from(code)) as u64,
            235 => SHARED_APERTURE,
            236 => SHARED_APERTURE | u64::from(u32::MAX),
            237 => PRIVATE_APERTURE,
            238 => PRIVATE_APERTURE | u64::from(u32::MAX),
            240..248 => float(FLOATS[code as usize - 240]),
            248 => float(INVERSE_TAU),
            251 => return Some(Self::VccIsZero),
            252 => return Some(Self::ExecIsZero),
            253 => return Some(Self::Scc),
            255 => match kind {
                Kind::F64 => join(0, literal?),
                Kind::I64 => i64::from(literal? as i32) as u64,
                _ => literal?.into(),
            },
            _ => return None,
        }))
    }

    /// The operand in the low bits. What lies above its width is arbitrary.
    #[inline(always)]
    pub fn read(self, wave: &Wave) -> u64 {
        match self {
            Self::Sgpr(first) => wave.sgpr_pair(first.into()),
            Self::Constant(value) => value,
            Self::VccIsZero => (wave.vcc() == 0).into(),
            Self::ExecIsZero => (wave.exec() == 0).into(),
            Self::Scc => wave.scc.into(),
        }
    }
}

/// A source of a vector instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Vector(Register),
    Uniform(Uniform),
}

impl Operand {
    /// The nine-bit operand `code`; see [`Uniform::decode`].
    pub fn decode(code: u32, kind: Kind, literal: Option<u32>) -> Option<Self> {
        match code.checked_sub(256) {
            Some(number) => Some(Self::Vector(Register::vgpr(number))),
            None => Uniform::decode(code, kind, literal).map(Self::Uniform),
        }
    }

    /// The same operand, among the accumulators if it is a vector register and `accumulator`.
    pub fn in_file(self, accumulator: bool) -> Self {
        match self {
            Self::Vector(register) => Self::Vector(Register { accumulator, ..register }),
            uniform => uniform,
        }
    }

    /// The operand `offset` registers further on, if it is a vector register.
    #[inline(always)]
    pub fn plus(self, offset: usize) -> Self {
        match self {
            Self::Vector(register) => Self::Vector(register.plus(offset)),
            uniform => uniform,
        }
    }

    #[inline(always)]
    pub fn row(self, wave: &Wave) -> Row {
        match self {
            Self::Vector(register) => *wave.row(register),
            Self::Uniform(uniform) => [uniform.read(wave) as u32; LANES],
        }
    }

    /// In each lane, the `width` bits from `first_bit` of an operand that may span many registers.
    /// A scalar operand has the same dword in place of each register.
    #[inline(always)]
    pub fn field(self, wave: &Wave, first_bit: u32, width: u32) -> Row {
        let (index, shift, mask) = (first_bit / 32, first_bit % 32, u32::MAX >> (32 - width));
        let mut low = self.plus(index as usize).row(wave);
        if shift + width <= 32 {
            return each_lane(&low, |low| low >> shift & mask);
        }
        let high = self.plus(index as usize + 1).row(wave);
        for lane in 0..LANES {
            low[lane] = (low[lane] >> shift | high[lane] << (32 - shift)) & mask;
        }
        low
    }
}

impl Wave {
    #[inline(always)]
    pub(crate) fn index_of(&self, register: Register) -> usize {
        usize::from(register.number) + if register.accumulator { self.accum_offset } else { 0 }
    }

    /// A register that the kernel did not ask for reads as zero.
    #[inline(always)]
    pub(crate) fn row(&self, register: Register) -> &Row {
        self.vgprs.get(self.index_of(register)).map_or(&ZEROS, |row| &row.0)
    }

    /// Writes the lanes in `mask`. A register that the kernel did not ask for ignores this.
    #[inline(always)]
    pub(crate) fn write_row(&mut self, register: Register, values: &Row, mask: u64) {
        let index = self.index_of(register);
        match self.vgprs.get_mut(index) {
            Some(row) if mask == u64::MAX => row.0 = *values,
            Some(row) => crate::mask::blend(&mut row.0, values, mask),
            None => {}
        }
    }

    /// The counterpart of [`Operand::field`], for the active lanes. It keeps all other bits.
    pub(crate) fn write_field(
        &mut self,
        first: Register,
        first_bit: u32,
        width: u32,
        values: &Row,
    ) {
        let shift = first_bit % 32;
        let field = u64::from(u32::MAX >> (32 - width)) << shift;
        for part in 0..(shift + width).div_ceil(32) as usize {
            let register = first.plus(first_bit as usize / 32 + part);
            let (mut row, mask) = (*self.row(register), split(field)[part]);
            for (old, value) in row.iter_mut().zip(values) {
                *old = *old & !mask | split(u64::from(*value) << shift)[part] & mask;
            }
            self.write_row(register, &row, self.exec());
        }
    }

    /// What `s_set_gpr_idx_on` adds to the number of source 0, 1 or 2, or with 3 the destination.
    /// M0 has the index, and a bit for each operand that takes it.
    pub(crate) fn register_index(&self, operand: u32) -> usize {
        let is_indexed = self.mode & GPR_IDX_EN != 0 && bits(self.m0(), 12 + operand, 1) == 1;
        if is_indexed { bits(self.m0(), 0, 8) as usize } else { 0 }
    }
}

//! Conversions to the narrow floating-point formats, and gfx950's scaled ones in both directions.
//!
//! Their names all follow `v_cvt_[scalef32_][sr_][pk_|pk32_|2xpk16_]TO_FROM`. They pack up to 32
//! values in a lane, which is more than a [`Kernel`](super::kernel::Kernel) can take.

use wavetap_isa::Encoding;

use crate::instruction::Fields;
use crate::minifloat::{Minifloat, Rounding, block_scale};
use crate::operand::{Operand, Register};
use crate::value::Kind;
use crate::vector::ops::next_random;
use crate::{LANES, Row, Wave, bits};

pub struct Conversion {
    from: Minifloat,
    to: Minifloat,
    values: Vec<Input>,
    /// For stochastic rounding, the random bits of the first value.
    random: Option<Operand>,
    /// A float of which only the exponent counts. Narrowing divides by it, and widening multiplies.
    scale: Option<Operand>,
    destination: Register,
    /// Where the results start in `destination`. The bits around them are kept.
    first_bit: u32,
    clamps: bool,
}

/// One value to convert.
struct Input {
    operand: Operand,
    first_bit: u32,
    abs: bool,
    neg: bool,
}

/// What a mnemonic says.
struct Name {
    from: Minifloat,
    to: Minifloat,
    count: u32,
    /// Over how many operands the values are spread, alternately.
    value_operands: u32,
    is_scaled: bool,
    is_stochastic: bool,
}

impl Name {
    fn parse(fields: &Fields) -> Option<Self> {
        let words: Vec<&str> = fields.name.strip_prefix("v_cvt_")?.split('_').collect();
        let [options @ .., to, from] = &words[..] else { return None };
        let (to, from) = (Minifloat::named(to, fields.arch)?, Minifloat::named(from, fields.arch)?);
        let has = |option| options.contains(&option);
        let (is_scaled, is_stochastic) = (has("scalef32"), has("sr"));
        if !is_scaled && !is_stochastic && to.width() > 8 {
            // These are ordinary vector instructions.
            return None;
        }
        let count = match options.last() {
            Some(&"pk32" | &"2xpk16") => 32,
            Some(&"pk") => 2,
            _ => 1,
        };
        let has_two = has("2xpk16") || has("pk") && from == Minifloat::F32 && !is_stochastic;
        let value_operands = if has_two { 2 } else { 1 };
        Some(Self { from, to, count, value_operands, is_scaled, is_stochastic })
    }
}

impl Conversion {
    pub fn decode(fields: &Fields) -> Option<Self> {
        if fields.encoding != Encoding::Vop3 {
            return None;
        }
        let Name { from, to, count, value_operands, is_scaled, is_stochastic } =
            Name::parse(fields)?;
        let operand = |index: u32, kind| Operand::decode(fields.get(32 + 9 * index, 9), kind, None);

        // OP_SEL chooses a byte or a half where the values or the results fill no more than that.
        let source_start = match count / value_operands * from.width() {
            8 => 8 * fields.get(11, 2),
            16 => 16 * fields.get(11, 1),
            _ => 0,
        };
        let first_bit = match count * to.width() {
            8 => 8 * fields.get(13, 2),
            16 => 16 * fields.get(14, 1),
            _ => 0,
        };

        let constant_kind = if from == Minifloat::F16 { Kind::F16 } else { Kind::F32 };
        let takes_signs = from.width() > 8;
        let mut values = Vec::new();
        for value in 0..count {
            let index = value % value_operands;
            values.push(Input {
                operand: operand(index, constant_kind)?,
                first_bit: source_start + value / value_operands * from.width(),
                abs: takes_signs && fields.flag(8 + index),
                neg: takes_signs && fields.flag(61 + index),
            });
        }
        let scale_index = value_operands + u32::from(is_stochastic);
        Some(Self {
            from,
            to,
            values,
            random: if is_stochastic { Some(operand(value_operands, Kind::B32)?) } else { None },
            scale: if is_scaled { Some(operand(scale_index, Kind::F32)?) } else { None },
            destination: Register::vgpr(fields.get(0, 8)),
            first_bit,
            clamps: fields.mode.clamps_overflow() && (to.width() == 8 || to == Minifloat::F16),
        })
    }

    pub fn execute(&self, wave: &mut Wave) {
        let factors = self.factors(wave);
        let mut random = self.random.map(|operand| operand.row(wave));

        // The destination may overlap the sources, so nothing is written until all are read.
        let mut results: Vec<Row> = Vec::with_capacity(self.values.len());
        for input in &self.values {
            let mut codes = input.operand.field(wave, input.first_bit, self.from.width());
            for (lane, code) in codes.iter_mut().enumerate() {
                let value = input.with_signs(self.from.decode(*code));
                let scaled = (value * factors[lane]).copysign(value);
                let rounding = match &random {
                    Some(random) => self.stochastic(random[lane]),
                    None => Rounding::Nearest,
                };
                *code = self.to.encode(scaled, rounding, self.clamps);
            }
            results.push(codes);
            random = random.map(|random| random.map(next_random));
        }

        let width = self.to.width();
        for (index, codes) in (0..).zip(&results) {
            wave.write_field(self.destination, self.first_bit + index * width, width, codes);
        }
    }

    fn factors(&self, wave: &Wave) -> [f64; LANES] {
        let Some(scale) = self.scale else { return [1.0; LANES] };
        let factors = scale.row(wave).map(|scale| block_scale(bits(scale, 23, 8)));
        let is_narrowing = self.to.width() < self.from.width();
        if is_narrowing { factors.map(f64::recip) } else { factors }
    }

    /// The top bits of `random` are added to the bits of the fraction that the conversion drops.
    fn stochastic(&self, random: u32) -> Rounding {
        let dropped_bits = self.from.fraction_bits() - self.to.fraction_bits();
        let noise = random >> (32 - dropped_bits);
        Rounding::Stochastic(f64::from(noise) / f64::from(1 << dropped_bits))
    }
}

impl Input {
    fn with_signs(&self, value: f64) -> f64 {
        let value = if self.abs { value.abs() } else { value };
        if self.neg { -value } else { value }
    }
}

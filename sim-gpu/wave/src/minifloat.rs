//! The 8-bit floating-point formats.

use crate::float::{frexp, power_of_two};
use crate::{Arch, bits};

const SIGN: u32 = 0x80;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Minifloat {
    fraction_bits: u32,
    bias: i32,
    specials: Specials,
}

/// Which codes are not finite numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Specials {
    /// The code of negative zero is the only NaN: gfx942's "FNUZ" formats.
    NegativeZero,
    /// The largest magnitude is a NaN.
    Largest,
    /// Infinities and NaNs, as in IEEE 754.
    Ieee,
}

impl Minifloat {
    const fn new(fraction_bits: u32, bias: i32, specials: Specials) -> Self {
        Self { fraction_bits, bias, specials }
    }

    /// The format that `name` means in a mnemonic. gfx950 follows the OCP standard.
    pub fn named(name: &str, arch: Arch) -> Option<Self> {
        Some(match (name, arch) {
            ("fp8", Arch::Gfx950) => Self::new(3, 7, Specials::Largest),
            ("bf8", Arch::Gfx950) => Self::new(2, 15, Specials::Ieee),
            ("fp8", _) => Self::new(3, 8, Specials::NegativeZero),
            ("bf8", _) => Self::new(2, 16, Specials::NegativeZero),
            _ => return None,
        })
    }

    pub fn fraction_bits(self) -> u32 {
        self.fraction_bits
    }

    /// The code of the largest finite number.
    fn largest(self) -> u32 {
        SIGN - 1
            - match self.specials {
                Specials::NegativeZero => 0,
                Specials::Largest => 1,
                Specials::Ieee => 1 << self.fraction_bits,
            }
    }

    /// The value of the code in the low bits of `code`.
    pub fn decode(self, code: u32) -> f32 {
        let (negative, magnitude) = (code & SIGN != 0, code & (SIGN - 1));
        let value = if self.specials == Specials::Ieee && magnitude == self.largest() + 1 {
            f32::INFINITY
        } else if magnitude > self.largest()
            || self.specials == Specials::NegativeZero && negative && magnitude == 0
        {
            f32::NAN
        } else {
            let exponent = magnitude >> self.fraction_bits;
            let leading = u32::from(exponent != 0) << self.fraction_bits;
            let scale = exponent.max(1) as i32 - self.bias - self.fraction_bits as i32;
            (f64::from(leading | bits(code, 0, self.fraction_bits)) * power_of_two(scale)) as f32
        };
        if negative { -value } else { value }
    }

    /// The code nearest to `value`. What is too large becomes infinity, or failing that a NaN.
    pub fn encode(self, value: f32) -> u32 {
        self.encode_with(value, f64::round_ties_even)
    }

    /// Like [`Self::encode`], where `round` makes a whole number of units in the last place.
    pub fn encode_with(self, value: f32, round: impl Fn(f64) -> f64) -> u32 {
        let sign = if value.is_sign_negative() { SIGN } else { 0 };
        let size = f64::from(value.abs());
        let exponent = if size == 0.0 { 1 } else { (frexp(size).1 - 1 + self.bias).max(1) };
        let units = round(size * power_of_two(self.bias - exponent + self.fraction_bits as i32));
        let magnitude =
            (((exponent - 1) as u32) << self.fraction_bits).saturating_add(units as u32);
        let finite = value.is_finite() && magnitude <= self.largest();
        match self.specials {
            Specials::NegativeZero if !finite => SIGN,
            Specials::NegativeZero if magnitude == 0 => 0,
            _ if finite => sign | magnitude,
            Specials::Ieee if !value.is_nan() => sign | (self.largest() + 1),
            _ => sign | (SIGN - 1),
        }
    }
}

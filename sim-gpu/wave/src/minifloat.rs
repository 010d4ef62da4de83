//! Floating-point formats of 4 to 32 bits, converted in software with any rounding.

use crate::float::{frexp, power_of_two};
use crate::{Arch, bits};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Minifloat {
    exponent_bits: u32,
    fraction_bits: u32,
    bias: i32,
    specials: Specials,
}

/// Which codes are not finite numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Specials {
    /// Every code is a number, as in the formats of 4 and 6 bits.
    None,
    /// The code of negative zero is the only NaN: gfx942's "FNUZ" formats.
    NegativeZero,
    /// The largest magnitude is a NaN.
    Largest,
    /// Infinities and NaNs, as in IEEE 754.
    Ieee,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    TowardZero,
    /// Adds this part of the last place to the magnitude, and then truncates.
    Stochastic(f64),
}

impl Minifloat {
    pub const F16: Self = Self::new(5, 10, 15, Specials::Ieee);
    pub const F32: Self = Self::new(8, 23, 127, Specials::Ieee);

    const fn new(exponent_bits: u32, fraction_bits: u32, bias: i32, specials: Specials) -> Self {
        Self { exponent_bits, fraction_bits, bias, specials }
    }

    /// The format that `name` means in a mnemonic. gfx950 follows the OCP standard.
    pub fn named(name: &str, arch: Arch) -> Option<Self> {
        Some(match (name, arch) {
            ("fp4", _) => Self::new(2, 1, 1, Specials::None),
            ("fp6", _) => Self::new(2, 3, 1, Specials::None),
            ("bf6", _) => Self::new(3, 2, 3, Specials::None),
            ("fp8", Arch::Gfx950) => Self::new(4, 3, 7, Specials::Largest),
            ("bf8", Arch::Gfx950) => Self::new(5, 2, 15, Specials::Ieee),
            ("fp8", _) => Self::new(4, 3, 8, Specials::NegativeZero),
            ("bf8", _) => Self::new(5, 2, 16, Specials::NegativeZero),
            ("f16", _) => Self::F16,
            ("bf16", _) => Self::new(8, 7, 127, Specials::Ieee),
            ("f32", _) => Self::F32,
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn width(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    pub fn fraction_bits(self) -> u32 {
        self.fraction_bits
    }

    /// The value of the code in the low bits of `code`.
    #[inline(always)]
    pub fn decode(self, code: u32) -> f64 {
        let (is_negative, magnitude) = (code & self.sign() != 0, code & (self.sign() - 1));
        let is_negative_zero = is_negative && magnitude == 0;
        let value = if self.specials == Specials::Ieee && magnitude == self.largest() + 1 {
            f64::INFINITY
        } else if magnitude > self.largest()
            || self.specials == Specials::NegativeZero && is_negative_zero
        {
            f64::NAN
        } else {
            let exponent = magnitude >> self.fraction_bits;
            let leading = u32::from(exponent != 0) << self.fraction_bits;
            let scale = exponent.max(1) as i32 - self.bias - self.fraction_bits as i32;
            f64::from(leading | bits(code, 0, self.fraction_bits)) * power_of_two(scale)
        };
        if is_negative { -value } else { value }
    }

    /// The code of `value`. One that is too large becomes infinity, or failing that a NaN, unless
    /// the conversion `clamps` it to the largest number.
    pub fn encode(self, value: f64, rounding: Rounding, clamps: bool) -> u32 {
        let is_negative = value.is_sign_negative();
        let magnitude = if value.is_nan() {
            None
        } else if value.is_infinite() {
            // Of the formats that have an infinity, only the 8-bit one clamps that too.
            Some(self.too_large(clamps && self.width() == 8))
        } else {
            let rounding = rounding.of_magnitude(is_negative);
            let rounded = self.round(value.abs(), rounding);
            if rounded <= self.largest().into() {
                Some(rounded as u32)
            } else {
                Some(self.too_large(clamps || rounding == Rounding::TowardZero))
            }
        };

        let sign = if is_negative { self.sign() } else { 0 };
        match (self.specials, magnitude) {
            (Specials::NegativeZero, Some(0)) => 0,
            (Specials::NegativeZero, None) => self.sign(),
            // In the FNUZ formats, the magnitude past the largest is the sign bit: their NaN.
            (_, Some(magnitude)) => sign | magnitude,
            (Specials::Ieee, None) => sign | (self.largest() + 1) | 1 << (self.fraction_bits - 1),
            (_, None) => sign | (self.sign() - 1),
        }
    }

    /// The code of a finite `size`, as if the exponent had no upper limit.
    fn round(self, size: f64, rounding: Rounding) -> u64 {
        let exponent = if size == 0.0 { 1 } else { (frexp(size).1 - 1 + self.bias).max(1) };
        let units = size * power_of_two(self.bias - exponent + self.fraction_bits as i32);
        let whole_units = match rounding {
            Rounding::Nearest => units.round_ties_even(),
            Rounding::Up => units.ceil(),
            Rounding::Down | Rounding::TowardZero => units.floor(),
            Rounding::Stochastic(noise) => (units + noise).floor(),
        };
        (((exponent - 1) as u64) << self.fraction_bits) + whole_units as u64
    }

    fn too_large(self, clamps: bool) -> u32 {
        self.largest() + u32::from(!clamps && self.specials != Specials::None)
    }

    #[inline(always)]
    fn sign(self) -> u32 {
        1 << (self.width() - 1)
    }

    /// The code of the largest finite number.
    #[inline(always)]
    fn largest(self) -> u32 {
        let special_codes = match self.specials {
            Specials::None | Specials::NegativeZero => 0,
            Specials::Largest => 1,
            Specials::Ieee => 1 << self.fraction_bits,
        };
        self.sign() - 1 - special_codes
    }
}

impl Rounding {
    /// What the rounding of a number does to its magnitude.
    fn of_magnitude(self, is_negative: bool) -> Self {
        match (self, is_negative) {
            (Self::Up, true) | (Self::Down, false) => Self::TowardZero,
            (Self::Down, true) => Self::Up,
            _ => self,
        }
    }
}

/// The factor that an 8-bit exponent stands for: the E8M0 format of block scales.
#[inline(always)]
pub fn block_scale(exponent: u32) -> f64 {
    if exponent == 0xff { f64::NAN } else { power_of_two(exponent as i32 - 127) }
}

//! Floating-point operations as gfx9 defines them, for all three widths.

use std::ops::{Add, Mul, Neg, Sub};

use half::f16;

use crate::value::Value;

pub trait Float:
    Value
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
{
    const FRACTION_BITS: u32;
    const EXPONENT_BITS: u32;
    const MAX_EXPONENT: i32 = (1 << Self::EXPONENT_BITS) - 1;
    const SIGN: u64 = 1 << (Self::FRACTION_BITS + Self::EXPONENT_BITS);
    const QUIET: u64 = 1 << (Self::FRACTION_BITS - 1);

    fn widen(self) -> f64;

    /// Rounds to nearest, once.
    fn narrow(value: f64) -> Self;

    fn fma(self, factor: Self, addend: Self) -> Self;

    /// The exponent field, with its bias.
    fn exponent(self) -> i32 {
        (self.to_raw() >> Self::FRACTION_BITS) as i32 & Self::MAX_EXPONENT
    }

    fn is_negative(self) -> bool {
        self.to_raw() & Self::SIGN != 0
    }

    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    fn is_signalling(self) -> bool {
        self.is_nan() && self.to_raw() & Self::QUIET == 0
    }

    fn is_denormal(self) -> bool {
        self.exponent() == 0 && self.to_raw() & !Self::SIGN != 0
    }

    fn quiet(self) -> Self {
        Self::from_raw(self.to_raw() | Self::QUIET)
    }

    /// Zero of the same sign in place of a denormal.
    fn flush(self) -> Self {
        if self.exponent() == 0 { Self::from_raw(self.to_raw() & Self::SIGN) } else { self }
    }

    /// Limits the value to 0 through 1, with 0 for a NaN.
    fn saturate(self) -> Self {
        Self::narrow(if self.widen() > 0.0 { self.widen().min(1.0) } else { 0.0 })
    }
}

impl Float for f16 {
    const FRACTION_BITS: u32 = 10;
    const EXPONENT_BITS: u32 = 5;

    #[inline(always)]
    fn widen(self) -> f64 {
        half_to_single(self).into()
    }

    fn narrow(value: f64) -> Self {
        // Rounding to odd on the way keeps the second rounding from seeing a false tie.
        let near = value as f32;
        let inexact = near.is_finite() && f64::from(near) != value;
        let overshot = inexact && f64::from(near).abs() > value.abs();
        Self::from_f32(f32::from_bits((near.to_bits() - u32::from(overshot)) | u32::from(inexact)))
    }

    fn fma(self, factor: Self, addend: Self) -> Self {
        Self::narrow(self.widen() * factor.widen() + addend.widen())
    }
}

/// Gives what `f16::to_f32` gives. It has no branches, so that a loop over lanes is vectorised.
#[inline(always)]
pub fn half_to_single(value: f16) -> f32 {
    let raw = u32::from(value.to_bits());
    let magnitude = raw & 0x7fff;
    let normal = (magnitude << 13) + ((127 - 15) << 23);
    let denormal = (magnitude as i32 as f32 / (1 << 24) as f32).to_bits();
    let not_finite = magnitude << 13 | 0x7f80_0000 | u32::from(magnitude > 0x7c00) << 22;
    let finite = if magnitude < 0x400 { denormal } else { normal };
    f32::from_bits((raw & 0x8000) << 16 | if magnitude < 0x7c00 { finite } else { not_finite })
}

macro_rules! native_float {
    ($type:ty, $exponent_bits:expr) => {
        impl Float for $type {
            const FRACTION_BITS: u32 = <$type>::MANTISSA_DIGITS - 1;
            const EXPONENT_BITS: u32 = $exponent_bits;

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    };
}

native_float!(f32, 8);
native_float!(f64, 11);

/// The lesser, with -0 below +0. A quiet NaN loses; a signalling one wins, as in IEEE mode.
#[inline]
pub fn min<F: Float>(a: F, b: F) -> F {
    choose(a, b, a < b || a == b && a.is_negative())
}

/// The counterpart of [`min`].
#[inline]
pub fn max<F: Float>(a: F, b: F) -> F {
    choose(a, b, a > b || a == b && b.is_negative())
}

#[inline]
fn choose<F: Float>(a: F, b: F, first: bool) -> F {
    if a.is_signalling() {
        a.quiet()
    } else if b.is_signalling() {
        b.quiet()
    } else if first || b.is_nan() {
        a
    } else {
        b
    }
}

pub fn median<F: Float>(a: F, b: F, c: F) -> F {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        return min(min(a, b), c);
    }
    max(min(a, b), min(max(a, b), c))
}

/// The bit that stands for the value's class in the mask of `v_cmp_class_*`.
pub fn class<F: Float>(value: F) -> u32 {
    if value.is_nan() {
        return if value.is_signalling() { 0 } else { 1 };
    }
    let magnitude = match value.exponent() {
        0 => u32::from(value.is_denormal()),
        exponent => 2 + u32::from(exponent == F::MAX_EXPONENT),
    };
    if value.is_negative() { 5 - magnitude } else { 6 + magnitude }
}

/// 2 to the power `exponent`, which lies in the range of normal doubles.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A mantissa of magnitude in [0.5, 1) and its exponent; 0 for zero, infinities and NaNs.
pub fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let lift = if value.is_denormal() { 64 } else { 0 };
    let normal = value * power_of_two(lift);
    let mantissa = f64::from_bits(normal.to_bits() & !(0x7ff << 52) | 1022 << 52);
    (mantissa, normal.exponent() - 1022 - lift)
}

pub fn ldexp<F: Float>(value: F, exponent: i32) -> F {
    let (mantissa, own) = frexp(value.widen());
    // The first product is exact, so there is one rounding.
    let total = exponent.saturating_add(own).clamp(-2000, 2000);
    F::narrow(mantissa * power_of_two(total / 2) * power_of_two(total - total / 2))
}

/// The part above the floor, which stays below 1 even where the difference rounds to it.
pub fn fract<F: Float>(value: F) -> F {
    let below_one = F::from_raw(F::narrow(1.0).to_raw() - 1);
    let part = F::narrow(value.widen() - value.widen().floor());
    if part > below_one { below_one } else { part }
}

/// The sine of `turns` whole circles, exactly zero at every half turn.
pub fn sine(turns: f64) -> f64 {
    let near = turns - turns.round_ties_even();
    let folded = if near.abs() > 0.25 { 0.5_f64.copysign(near) - near } else { near };
    if turns == 0.0 { turns } else { (folded * std::f64::consts::TAU).sin() }
}

pub fn cosine(turns: f64) -> f64 {
    sine(0.25 - (turns - turns.round_ties_even()).abs())
}

pub fn round_toward_zero(value: f32) -> f16 {
    let near = f16::from_f32(value);
    f16::from_bits(near.to_bits() - u16::from(near.to_f32().abs() > value.abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_widens_as_the_half_crate_has_it() {
        for value in (0..=u16::MAX).map(f16::from_bits) {
            assert_eq!(half_to_single(value).to_bits(), value.to_f32().to_bits());
        }
    }
}

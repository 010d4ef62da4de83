//! The three helpers around the Newton-Raphson steps of a correctly rounded division.
//!
//! `v_div_scale_*` moves the operands away from the ends of the exponent range, `v_div_fmas_*`
//! takes the last step and undoes that, and `v_div_fixup_*` handles zeros, infinities and NaNs.

use half::f16;

use crate::float::{Float, ldexp};
use crate::vector::kernel::{Kernel, quaternary, ternary, unary};

pub fn kernel(name: &str) -> Option<Kernel> {
    Some(match name {
        "scale_f32" => scale::<f32>(96, 64),
        "scale_f64" => scale::<f64>(768, 128),
        "fmas_f32" => last_step::<f32>(64),
        "fmas_f64" => last_step::<f64>(128),
        "fixup_f16" | "fixup_legacy_f16" => ternary(fix_up::<f16>),
        "fixup_f32" => ternary(fix_up::<f32>),
        "fixup_f64" => ternary(fix_up::<f64>),
        _ => return None,
    })
}

/// Scales `value`, which is one of the two operands. The flag says that only one of them is
/// scaled, so that the quotient is too.
fn scale<F: Float>(wide_gap: i32, by: i32) -> Kernel {
    let are_moderate = ternary(|_: F, b: F, c: F| ((), is_moderate(b) & is_moderate(c)));
    ternary(move |a: F, b, c| scale_lane(a, b, c, wide_gap, by))
        .with_shortcut(are_moderate, unary(|value: F| (value, false)))
}

/// Whether `value` is so far from both ends of the range that no division needs to scale it.
#[inline(always)]
fn is_moderate<F: Float>(value: F) -> bool {
    (value.exponent() - F::MAX_EXPONENT / 2).abs() < F::MAX_EXPONENT / 6
}

fn scale_lane<F: Float>(
    value: F,
    denominator: F,
    numerator: F,
    wide_gap: i32,
    by: i32,
) -> (F, bool) {
    let (top, bottom) = (numerator.widen(), denominator.widen());
    let is_tiny = |quotient: f64| quotient.abs() < F::from_raw(1 << F::FRACTION_BITS).widen();
    let only = |operand: F, by| (if value == operand { ldexp(value, by) } else { value }, true);
    if is_moderate(denominator) && is_moderate(numerator) {
        (value, false)
    } else if top == 0.0 || bottom == 0.0 {
        (F::narrow(f64::NAN), false)
    } else if numerator.exponent() - denominator.exponent() >= wide_gap {
        only(denominator, by)
    } else if denominator.is_denormal() {
        (ldexp(value, by), false)
    } else {
        match (is_tiny(bottom.recip()), is_tiny(top / bottom)) {
            (true, true) => only(denominator, -by),
            (true, false) => (ldexp(value, -by), false),
            (false, true) => only(numerator, by),
            _ if numerator.exponent() <= F::FRACTION_BITS as i32 + 1 => (ldexp(value, by), false),
            _ => (value, false),
        }
    }
}

/// Corrects `quotient`, and if it is `scaled` brings it back toward the end of the range.
fn last_step<F: Float>(by: i32) -> Kernel {
    let step = move |error: F, reciprocal, quotient, scaled| match scaled {
        true => scaled_step(error, reciprocal, quotient, by),
        false => error.fma(reciprocal, quotient),
    };
    let is_unscaled = quaternary(|(), (), (), scaled: bool| ((), !scaled));
    quaternary(step).with_shortcut(is_unscaled, ternary(F::fma))
}

#[cold]
fn scaled_step<F: Float>(error: F, reciprocal: F, quotient: F, by: i32) -> F {
    let sum = error.fma(reciprocal, quotient);
    if quotient.widen().abs() >= 1.0 {
        return ldexp(sum, by);
    }
    // The result is denormal and is rounded once. Where the sum looks like a tie, what its own
    // rounding dropped decides.
    let dropped = error.fma(reciprocal, quotient - sum);
    let half_unit = ldexp(F::from_raw(1), by - 1);
    let is_tie = (sum - ldexp(ldexp(sum, -by), by)).widen().abs() == half_unit.widen();
    let nudge = if dropped.is_negative() { -half_unit } else { half_unit };
    ldexp(if is_tie && dropped.widen() != 0.0 { sum + nudge } else { sum }, -by)
}

#[inline(always)]
fn fix_up<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let (top, bottom) = (numerator.widen().abs(), denominator.widen().abs());
    let underflow_gap = -(F::MAX_EXPONENT / 2 + F::FRACTION_BITS as i32);
    let magnitude = if numerator.is_nan() {
        return numerator.quiet();
    } else if denominator.is_nan() {
        return denominator.quiet();
    } else if top == bottom && (top == 0.0 || top.is_infinite()) {
        return -F::narrow(f64::INFINITY).quiet();
    } else if bottom == 0.0 || top.is_infinite() {
        f64::INFINITY
    } else if top == 0.0
        || bottom.is_infinite()
        || numerator.exponent() - denominator.exponent() < underflow_gap
    {
        0.0
    } else if quotient.is_nan() {
        // The steps overflowed.
        f64::INFINITY
    } else {
        quotient.widen().abs()
    };
    let negative = numerator.is_negative() != denominator.is_negative();
    F::narrow(if negative { -magnitude } else { magnitude })
}

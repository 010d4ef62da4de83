//! Arithmetic under a MODE that rounds other than to nearest, or clamps half-precision overflows.
//!
//! Few kernels ask for either, so these take the slow and general way: an exact result in double
//! precision, which [`Minifloat`] then rounds.

use half::f16;

use crate::float::Float;
use crate::minifloat::{Minifloat, Rounding};
use crate::mode::Mode;
use crate::value::{Kind, pack};
use crate::vector::kernel::{Kernel, binary, ternary, unary};

/// The operations that never round, by how their names begin.
const EXACT: [&str; 10] =
    ["min", "max", "med3", "trunc", "ceil", "floor", "rndne", "frexp", "cvt_f32_f16", "cvt_f64"];

/// What replaces the `usual` kernel of `name` in `mode`. `None` if the interpreter lacks that.
pub fn in_mode(name: &str, usual: Kernel, mode: Mode) -> Option<Kernel> {
    let clamps = mode.clamps_overflow();
    if name == "cvt_pk_f16_f32" && clamps {
        let rule = Rule { rounding: Rounding::Nearest, clamps };
        return Some(binary(move |a: f32, b: f32| {
            pack::<f16>(rule.round(a.into()), rule.round(b.into()))
        }));
    }
    let result = usual.result;
    let rule = Rule { rounding: mode.rounding(result), clamps: clamps && result == Kind::F16 };
    let is_directed = rule.rounding != Rounding::Nearest;
    if !is_directed && !rule.clamps || EXACT.iter().any(|start| name.starts_with(start)) {
        return Some(usual);
    }
    let own = match result {
        Kind::F16 => kernel::<f16>(name, rule),
        Kind::F32 => kernel::<f32>(name, rule),
        _ => None,
    };
    if is_directed { own } else { Some(own.unwrap_or(usual)) }
}

fn kernel<F: Float>(name: &str, rule: Rule) -> Option<Kernel> {
    Some(match name.rsplit_once('_')? {
        ("add", _) => binary(move |a: F, b: F| rule.sum::<F>(a.widen(), b.widen())),
        ("sub", _) => binary(move |a: F, b: F| rule.sum::<F>(a.widen(), -b.widen())),
        ("subrev", _) => binary(move |a: F, b: F| rule.sum::<F>(b.widen(), -a.widen())),
        ("mul", _) => binary(move |a: F, b: F| rule.round::<F>(a.widen() * b.widen())),
        ("fma" | "fmac" | "fmaak" | "fmamk", _) => {
            ternary(move |a: F, b: F, c: F| rule.sum::<F>(a.widen() * b.widen(), c.widen()))
        }
        ("fma_mix" | "fma_mixlo" | "fma_mixhi", _) => {
            ternary(move |a: f32, b: f32, c: f32| rule.sum::<F>(a.widen() * b.widen(), c.widen()))
        }
        ("cvt_f16", "f32") => unary(move |a: f32| rule.round::<F>(a.into())),
        ("cvt_f16", "u16") => unary(move |a: u16| rule.round::<F>(a.into())),
        ("cvt_f32", "f64") => unary(move |a: f64| rule.round::<F>(a)),
        ("cvt_f32", "i32") => unary(move |a: i32| rule.round::<F>(a.into())),
        ("cvt_f32", "u32") => unary(move |a: u32| rule.round::<F>(a.into())),
        _ => return None,
    })
}

#[derive(Clone, Copy)]
struct Rule {
    rounding: Rounding,
    clamps: bool,
}

impl Rule {
    fn round<F: Float>(self, value: f64) -> F {
        let format = if F::KIND == Kind::F16 { Minifloat::F16 } else { Minifloat::F32 };
        F::from_raw(format.encode(value, self.rounding, self.clamps).into())
    }

    fn sum<F: Float>(self, a: f64, b: f64) -> F {
        let sum = a + b;
        if sum == 0.0 && self.rounding == Rounding::Down {
            // IEEE 754 makes a sum that cancels negative in this mode alone.
            return self.round(-(-a - b));
        }
        // The sum in double precision may have dropped a little. A last bit of 1, on the side of
        // what was dropped, keeps it from looking like a number of the narrower format.
        let b_in_sum = sum - a;
        let dropped = (a - (sum - b_in_sum)) + (b - b_in_sum);
        if !sum.is_finite() || dropped == 0.0 || sum.to_bits() & 1 == 1 {
            return self.round(sum);
        }
        self.round(if dropped > 0.0 { sum.next_up() } else { sum.next_down() })
    }
}

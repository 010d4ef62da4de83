//! Floating-point arithmetic.

use half::f16;

use super::trig;
use crate::float::{self, Float, frexp, ldexp, max, min};
use crate::value::{Kind, pack};
use crate::vector::kernel::{Kernel, binary, ternary, unary};

pub fn kernel(name: &str) -> Option<Kernel> {
    Some(match name {
        "fma_mix_f32" => ternary(f32::mul_add),
        "fma_mixlo_f16" | "fma_mixhi_f16" => ternary(|a: f32, b, c| f16::from_f32(a.mul_add(b, c))),
        "mul_legacy_f32" => binary(legacy_product),
        "mad_legacy_f32" => ternary(|a: f32, b: f32, c: f32| {
            (legacy_product(a.flush(), b.flush()).flush() + c.flush()).flush()
        }),
        "ldexp_f16" => binary(|a: f16, n: i16| ldexp(a, n.into())),
        "ldexp_f32" => binary(ldexp::<f32>),
        "ldexp_f64" => binary(ldexp::<f64>),
        "frexp_exp_i16_f16" => unary(|a: f16| frexp(a.widen()).1 as i16),
        "frexp_exp_i32_f32" => unary(|a: f32| frexp(a.widen()).1),
        "frexp_exp_i32_f64" => unary(|a: f64| frexp(a).1),
        "pack_b32_f16" => binary(pack::<f16>),
        "trig_preop_f64" => binary(trig::two_over_pi_segment),
        "cubeid_f32" => ternary(|x, y, z| cube(x, y, z)[0]),
        "cubesc_f32" => ternary(|x, y, z| cube(x, y, z)[1]),
        "cubetc_f32" => ternary(|x, y, z| cube(x, y, z)[2]),
        "cubema_f32" => ternary(|x, y, z| cube(x, y, z)[3]),
        _ => match name.rsplit_once('_')? {
            (stem, "f16") => any_width::<f16>(stem)?,
            (stem, "f32") => any_width::<f32>(stem)?,
            (stem, "f64") => any_width::<f64>(stem)?,
            _ => return None,
        },
    })
}

fn any_width<F: Float>(stem: &str) -> Option<Kernel> {
    let unless_nan = |choose: fn(F, F) -> F| {
        ternary(move |a: F, b: F, c: F| {
            let nan = [a, b, c].into_iter().find(|value| value.is_nan());
            nan.map_or_else(|| choose(choose(a, b), c), F::quiet)
        })
    };
    Some(match stem {
        "add" => binary(|a: F, b: F| a + b),
        "sub" => binary(|a: F, b: F| a - b),
        "subrev" => binary(|a: F, b: F| b - a),
        "mul" => binary(|a: F, b: F| a * b),
        "fma" | "fmac" | "fmaak" | "fmamk" | "fma_legacy" => ternary(F::fma),
        // Unfused, and without denormals.
        "mad" | "mac" | "madak" | "madmk" | "mad_legacy" => {
            ternary(|a: F, b: F, c: F| ((a.flush() * b.flush()).flush() + c.flush()).flush())
        }
        "min" => binary(min::<F>),
        "max" => binary(max::<F>),
        "min3" => ternary(|a: F, b, c| min(min(a, b), c)),
        "max3" => ternary(|a: F, b, c| max(max(a, b), c)),
        "med3" => ternary(float::median::<F>),
        "minimum3" => unless_nan(min),
        "maximum3" => unless_nan(max),
        "trunc" => exact::<F>(f64::trunc),
        "ceil" => exact::<F>(f64::ceil),
        "floor" => exact::<F>(f64::floor),
        "rndne" => exact::<F>(f64::round_ties_even),
        "fract" => unary(float::fract::<F>),
        "frexp_mant" => exact::<F>(|a| frexp(a).0),
        "sin" => exact::<F>(float::sine),
        "cos" => exact::<F>(float::cosine),
        "rcp" | "rcp_iflag" => approximate::<F>(f64::recip),
        "sqrt" => approximate::<F>(f64::sqrt),
        "rsq" => approximate::<F>(|a| a.sqrt().recip()),
        "exp" | "exp_legacy" => approximate::<F>(f64::exp2),
        "log" | "log_legacy" => approximate::<F>(f64::log2),
        _ => return None,
    })
}

/// `function`, computed in double precision and rounded.
fn exact<F: Float>(function: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Kernel {
    unary(move |a: F| F::narrow(function(a.widen())))
}

/// Like [`exact`], for what the hardware approximates to within 1 ULP. In single precision these
/// have no denormals, whatever the mode.
fn approximate<F: Float>(function: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Kernel {
    let flush = |value: F| if F::KIND == Kind::F32 { value.flush() } else { value };
    unary(move |a: F| flush(F::narrow(function(flush(a).widen()))))
}

/// Zero times anything is zero, as in Direct3D 9.
fn legacy_product(a: f32, b: f32) -> f32 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

/// A direction's cube-map face, its coordinates on that face, and twice its major axis.
fn cube(x: f32, y: f32, z: f32) -> [f32; 4] {
    let flipped_by = |axis: f32, value: f32| if axis < 0.0 { -value } else { value };
    let (face, s, t, major) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
        (4.0, flipped_by(z, x), -y, z)
    } else if y.abs() >= x.abs() {
        (2.0, x, flipped_by(y, z), y)
    } else {
        (0.0, flipped_by(x, -z), -y, x)
    };
    [face + f32::from(major < 0.0), s, t, 2.0 * major]
}

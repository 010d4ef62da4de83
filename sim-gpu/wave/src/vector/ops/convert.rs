//! `v_cvt_*`. Like Rust's `as`, conversions to integers truncate, saturate and give 0 for a NaN.

use half::{bf16, f16};

use crate::float::{Float, half_to_single, round_toward_zero};
use crate::minifloat::Minifloat;
use crate::value::{pack, sign_extend};
use crate::vector::kernel::{Kernel, binary, ternary, unary};
use crate::{Arch, bits, join};

pub fn kernel(name: &str, arch: Arch) -> Option<Kernel> {
    let byte = |low| unary(move |a| bits(a, low, 8) as f32);
    Some(match name {
        "f16_f32" => unary(f16::from_f32),
        "f16_i16" => unary(|a: i16| f16::from_f32(a.into())),
        "f16_u16" => unary(|a: u16| f16::from_f32(a.into())),
        "f32_f16" => unary(half_to_single),
        "f32_bf16" => unary(|a: u16| bf16::from_bits(a).to_f32()),
        "f32_f64" => unary(|a: f64| a as f32),
        "f32_i32" => unary(|a: i32| a as f32),
        "f32_u32" => unary(|a: u32| a as f32),
        "f32_ubyte0" => byte(0),
        "f32_ubyte1" => byte(8),
        "f32_ubyte2" => byte(16),
        "f32_ubyte3" => byte(24),
        "off_f32_i4" => unary(|a| sign_extend(a, 4) as f32 / 16.0),
        "f64_f32" => unary(|a: f32| f64::from(a)),
        "f64_i32" => unary(|a: i32| f64::from(a)),
        "f64_u32" => unary(|a: u32| f64::from(a)),
        "i16_f16" => unary(|a: f16| a.to_f32() as i16),
        "u16_f16" => unary(|a: f16| a.to_f32() as u16),
        "i32_f32" => unary(|a: f32| a as i32),
        "u32_f32" => unary(|a: f32| a as u32),
        "i32_f64" => unary(|a: f64| a as i32),
        "u32_f64" => unary(|a: f64| a as u32),
        "flr_i32_f32" => unary(|a: f32| a.floor() as i32),
        "rpi_i32_f32" => unary(|a: f32| (a.widen() + 0.5).floor() as i32),
        "norm_i16_f16" => unary(signed_norm::<f16>),
        "norm_u16_f16" => unary(unsigned_norm::<f16>),

        "pknorm_i16_f16" => binary(|a: f16, b: f16| pack(signed_norm(a), signed_norm(b))),
        "pknorm_i16_f32" => binary(|a: f32, b: f32| pack(signed_norm(a), signed_norm(b))),
        "pknorm_u16_f16" => binary(|a: f16, b: f16| pack(unsigned_norm(a), unsigned_norm(b))),
        "pknorm_u16_f32" => binary(|a: f32, b: f32| pack(unsigned_norm(a), unsigned_norm(b))),
        "pkrtz_f16_f32" => binary(|a, b| pack(round_toward_zero(a), round_toward_zero(b))),
        "pk_f16_f32" => binary(|a, b| pack(f16::from_f32(a), f16::from_f32(b))),
        "pk_bf16_f32" => {
            binary(|a, b| pack(bf16::from_f32(a).to_bits(), bf16::from_f32(b).to_bits()))
        }
        "pk_u16_u32" => binary(|a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
        "pk_i16_i32" => binary(|a: i32, b: i32| {
            let [a, b] = [a, b].map(|value| value.clamp(i16::MIN.into(), i16::MAX.into()) as i16);
            pack(a, b)
        }),
        "pk_u8_f32" | "pkaccum_u8_f32" => ternary(|a: f32, place: u32, old: u32| {
            let low = place % 4 * 8;
            old & !(0xff << low) | u32::from(a.round_ties_even() as u8) << low
        }),
        _ => from_eight_bits(name, arch)?,
    })
}

fn from_eight_bits(name: &str, arch: Arch) -> Option<Kernel> {
    let (result, source) = name.rsplit_once('_')?;
    let format = Minifloat::named(source, arch).filter(|format| format.width() == 8)?;
    let widen = move |code| format.decode(code) as f32;
    match result {
        "f32" => Some(unary(widen)),
        "pk_f32" => Some(unary(move |a| join(widen(a).to_bits(), widen(a >> 8).to_bits()))),
        _ => None,
    }
}

fn signed_norm<F: Float>(value: F) -> i16 {
    (value.widen().clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16
}

fn unsigned_norm<F: Float>(value: F) -> u16 {
    (value.widen() * 65535.0).round_ties_even() as u16
}

//! Dot products of the elements packed in two registers.

use half::{bf16, f16};

use crate::bits;
use crate::float::Float;
use crate::value::{halves, sign_extend};
use crate::vector::kernel::{Kernel, ternary};

pub fn kernel(name: &str, clamp: bool) -> Option<Kernel> {
    Some(match name.split_once('_')?.1 {
        "f32_f16" => floats(|raw| f16::from_bits(raw).flush().to_f32()),
        "f32_bf16" => floats(|raw| bf16::from_bits(raw).to_f32().flush()),
        "i32_i16" => signed::<16>(clamp),
        "i32_i8" => signed::<8>(clamp),
        "i32_i4" => signed::<4>(clamp),
        "u32_u16" => unsigned::<16>(clamp),
        "u32_u8" => unsigned::<8>(clamp),
        "u32_u4" => unsigned::<4>(clamp),
        _ => return None,
    })
}

/// These have no denormals, whatever the mode.
fn floats(widen: impl Fn(u16) -> f32 + Send + Sync + 'static) -> Kernel {
    ternary(move |a, b, c: f32| {
        let [a, b] = [a, b].map(|packed| halves(packed).map(|raw| f64::from(widen(raw))));
        ((a[0] * b[0] + a[1] * b[1] + f64::from(c.flush())) as f32).flush()
    })
}

fn signed<const WIDTH: u32>(clamp: bool) -> Kernel {
    ternary(move |a: u32, b: u32, c: i32| {
        let element = |packed: u32, n| i64::from(sign_extend(packed >> (n * WIDTH), WIDTH));
        let sum = (0..32 / WIDTH).fold(i64::from(c), |sum, n| sum + element(a, n) * element(b, n));
        (if clamp { sum.clamp(i32::MIN.into(), i32::MAX.into()) } else { sum }) as i32
    })
}

fn unsigned<const WIDTH: u32>(clamp: bool) -> Kernel {
    ternary(move |a: u32, b: u32, c: u32| {
        let element = |packed, n| u64::from(bits(packed, n * WIDTH, WIDTH));
        let sum = (0..32 / WIDTH).fold(u64::from(c), |sum, n| sum + element(a, n) * element(b, n));
        (if clamp { sum.min(u32::MAX.into()) } else { sum }) as u32
    })
}

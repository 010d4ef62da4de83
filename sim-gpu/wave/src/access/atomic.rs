//! The read-modify-write operations of memory and LDS.

use half::{bf16, f16};

use crate::float::{self, Float};
use crate::value::{Value, halves, pack};

/// An atomic operation on a location of `bytes`.
#[derive(Clone, Copy)]
pub struct Atomic {
    pub bytes: usize,
    /// Makes the new value from the old one and the two data operands.
    pub combine: fn(u64, u64, u64) -> u64,
}

impl Atomic {
    /// From the end of a name such as `global_atomic_smin_x2` or `flat_atomic_add_f32`.
    pub fn of_memory(name: &str) -> Option<Self> {
        let (stem, width) = name.strip_suffix("_x2").map_or((name, 32), |stem| (stem, 64));
        Self::of_lds(&match stem {
            "smin" | "smax" => format!("{}_i{width}", &stem[1..]),
            "umin" | "umax" => format!("{}_u{width}", &stem[1..]),
            _ if stem.contains('_') => stem.to_owned(),
            _ => format!("{stem}_u{width}"),
        })
    }

    /// From a name such as `ds_min_rtn_i64`, without `ds_` and `_rtn`.
    pub fn of_lds(name: &str) -> Option<Self> {
        let (stem, kind) = name.rsplit_once('_')?;
        let combine: fn(u64, u64, u64) -> u64 = match (stem, kind) {
            ("pk_add", "f16") => |old, a, _| {
                let [old, a] = [old, a].map(|packed| halves::<f16>(packed as u32));
                pack(old[0] + a[0], old[1] + a[1]).into()
            },
            ("pk_add", "bf16") => |old, a, _| {
                let [old, a] = [old, a].map(|packed| halves(packed as u32).map(bf16::from_bits));
                pack((old[0] + a[0]).to_bits(), (old[1] + a[1]).to_bits()).into()
            },
            (_, "f32") => floating::<f32>(stem)?,
            (_, "f64") => floating::<f64>(stem)?,
            ("min", "i32") => |old, a, _| (old as i32).min(a as i32).to_raw(),
            ("max", "i32") => |old, a, _| (old as i32).max(a as i32).to_raw(),
            ("min", "i64") => |old, a, _| (old as i64).min(a as i64).to_raw(),
            ("max", "i64") => |old, a, _| (old as i64).max(a as i64).to_raw(),
            _ => unsigned(stem)?,
        };
        Some(Self { bytes: if kind.ends_with("64") { 8 } else { 4 }, combine })
    }
}

/// These serve both widths: operands arrive extended with zeros, and results are cut.
fn unsigned(stem: &str) -> Option<fn(u64, u64, u64) -> u64> {
    Some(match stem {
        "swap" | "wrxchg" => |_, a, _| a,
        "cmpswap" => |old, new, expected| if old == expected { new } else { old },
        "cmpst" => |old, expected, new| if old == expected { new } else { old },
        "add" => |old, a, _| old.wrapping_add(a),
        "sub" => |old, a, _| old.wrapping_sub(a),
        "rsub" => |old, a, _| a.wrapping_sub(old),
        "inc" => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        "dec" => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        "wrap" => |old, a, b| if old >= a { old - a } else { old.wrapping_add(b) },
        "min" => |old, a, _| old.min(a),
        "max" => |old, a, _| old.max(a),
        "and" => |old, a, _| old & a,
        "or" => |old, a, _| old | a,
        "xor" => |old, a, _| old ^ a,
        "mskor" => |old, mask, a| old & !mask | a,
        _ => return None,
    })
}

fn floating<F: Float>(stem: &str) -> Option<fn(u64, u64, u64) -> u64> {
    Some(match stem {
        "add" => |old, a, _| (F::from_raw(old) + F::from_raw(a)).to_raw(),
        "min" => |old, a, _| float::min(F::from_raw(old), F::from_raw(a)).to_raw(),
        "max" => |old, a, _| float::max(F::from_raw(old), F::from_raw(a)).to_raw(),
        "cmpst" => |old, a, new| if F::from_raw(old) == F::from_raw(a) { new } else { old },
        _ => return None,
    })
}

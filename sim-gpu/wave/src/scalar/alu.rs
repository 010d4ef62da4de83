//! Scalar arithmetic: every instruction that makes a register and SCC from two operands and SCC.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use wavetap_isa::Encoding;

use crate::instruction::Fields;
use crate::operand::Uniform;
use crate::value::{Kind, Value, position};
use crate::wave::EXEC;
use crate::{Wave, bits};

pub struct ScalarAlu {
    function: Function,
    sources: [Uniform; 2],
    destination: usize,
    exec: ExecUse,
}

/// How an instruction involves EXEC, which is then its second source and takes its result.
#[derive(Clone, Copy, PartialEq)]
enum ExecUse {
    None,
    /// `*_saveexec_b64`: the destination gets the old mask.
    Save,
    /// `*_wrexec_b64`: the destination gets the new one.
    Copy,
}

impl ScalarAlu {
    pub fn decode(fields: &Fields) -> Option<Self> {
        let name = fields.name.strip_prefix("s_")?;
        let destination = fields.get(16, 7) as usize;
        let old_value = Uniform::Sgpr(destination as u8);
        if fields.encoding == Encoding::Sopk {
            let raw = fields.get(0, 16);
            let signed = Uniform::Constant(i64::from(raw as i16) as u64);
            let immediate =
                if name.ends_with("u32") { Uniform::Constant(raw.into()) } else { signed };
            let function = function(&name.replacen("k_", "_", 1).replace("mov_i32", "mov_b32"))?;
            let sources =
                if name.contains("mov") { [immediate, old_value] } else { [old_value, immediate] };
            return Some(Self { function, sources, destination, exec: ExecUse::None });
        }

        let (function, exec) = if let Some(stem) = name.strip_suffix("_saveexec_b64") {
            (logic::<u64>(stem)?, ExecUse::Save)
        } else if let Some(stem) = name.strip_suffix("_wrexec_b64") {
            (logic::<u64>(stem)?, ExecUse::Copy)
        } else {
            (function(name)?, ExecUse::None)
        };
        let source = |low, kind| Uniform::decode(fields.get(low, 8), kind, fields.literal());
        let second = match fields.encoding {
            Encoding::Sop1 if exec == ExecUse::None => old_value,
            Encoding::Sop1 => Uniform::Sgpr(EXEC as u8),
            _ => source(8, function.sources[1])?,
        };
        let sources = [source(0, function.sources[0])?, second];
        Some(Self { function, sources, destination, exec })
    }

    #[inline(always)]
    pub fn execute(&self, wave: &mut Wave) {
        let (first, second) = (self.sources[0].read(wave), self.sources[1].read(wave));
        let result;
        (result, wave.scc) = (self.function.compute)(first, second, wave.scc);
        match self.function.result {
            Kind::None => {}
            Kind::U64 | Kind::I64 => {
                let kept = if self.exec == ExecUse::Save { second } else { result };
                wave.set_sgpr_pair(self.destination, kept);
                if self.exec != ExecUse::None {
                    wave.set_exec(result);
                }
            }
            _ => wave.sgprs[self.destination] = result as u32,
        }
    }
}

struct Function {
    sources: [Kind; 2],
    result: Kind,
    compute: Box<dyn Fn(u64, u64, bool) -> (u64, bool) + Send + Sync>,
}

/// A function that takes SCC and gives a new one.
fn with_scc<A: Value, B: Value, R: Value>(
    compute: impl Fn(A, B, bool) -> (R, bool) + Send + Sync + 'static,
) -> Function {
    let compute = Box::new(move |a, b, scc| {
        let (result, scc) = compute(A::from_raw(a), B::from_raw(b), scc);
        (result.to_raw(), scc)
    });
    Function { sources: [A::KIND, B::KIND], result: R::KIND, compute }
}

/// A function that leaves SCC alone.
fn plain<A: Value, B: Value, R: Value>(
    compute: impl Fn(A, B) -> R + Send + Sync + 'static,
) -> Function {
    with_scc(move |a, b, scc| (compute(a, b), scc))
}

/// A function that sets SCC if its result is not zero.
fn nonzero<A: Value, B: Value, R: Value>(
    compute: impl Fn(A, B) -> R + Send + Sync + 'static,
) -> Function {
    with_scc(move |a, b, _| {
        let result = compute(a, b);
        (result, result.to_raw() != 0)
    })
}

/// A function whose only result is SCC.
fn test<A: Value, B: Value>(holds: impl Fn(A, B) -> bool + Send + Sync + 'static) -> Function {
    with_scc(move |a, b, _| ((), holds(a, b)))
}

fn function(name: &str) -> Option<Function> {
    Some(match name {
        "add_u32" => with_scc(|a: u32, b, _| a.overflowing_add(b)),
        "sub_u32" => with_scc(|a: u32, b, _| a.overflowing_sub(b)),
        "add_i32" => with_scc(|a: i32, b, _| a.overflowing_add(b)),
        "sub_i32" => with_scc(|a: i32, b, _| a.overflowing_sub(b)),
        "addc_u32" => with_scc(u32::carrying_add),
        "subb_u32" => with_scc(u32::borrowing_sub),
        "min_i32" => with_scc(|a: i32, b, _| (a.min(b), a < b)),
        "min_u32" => with_scc(|a: u32, b, _| (a.min(b), a < b)),
        "max_i32" => with_scc(|a: i32, b, _| (a.max(b), a > b)),
        "max_u32" => with_scc(|a: u32, b, _| (a.max(b), a > b)),
        "mul_i32" => plain(u32::wrapping_mul),
        "mul_hi_u32" => plain(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => plain(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "abs_i32" => nonzero(|a: i32, ()| a.wrapping_abs()),
        "absdiff_i32" => nonzero(|a: i32, b| a.wrapping_sub(b).wrapping_abs()),
        "lshl1_add_u32" => shift_and_add(1),
        "lshl2_add_u32" => shift_and_add(2),
        "lshl3_add_u32" => shift_and_add(3),
        "lshl4_add_u32" => shift_and_add(4),
        "ashr_i32" => nonzero(i32::wrapping_shr),
        "ashr_i64" => nonzero(i64::wrapping_shr),
        "bfe_u32" => nonzero(|a: u32, field: u32| extract(a.into(), field, 32, false) as u32),
        "bfe_i32" => nonzero(|a: i32, field: u32| extract(a.into(), field, 32, true) as i32),
        "bfe_u64" => nonzero(|a: u64, field: u32| extract(a.into(), field, 64, false)),
        "bfe_i64" => nonzero(|a: i64, field: u32| extract(a.into(), field, 64, true) as i64),
        "sext_i32_i8" => plain(|a: u32, ()| i32::from(a as i8)),
        "sext_i32_i16" => plain(|a: u32, ()| i32::from(a as i16)),
        "flbit_i32" => plain(|a: i32, ()| position((a ^ a >> 31).leading_zeros(), 32)),
        "flbit_i32_i64" => plain(|a: i64, ()| position((a ^ a >> 63).leading_zeros(), 64)),
        "pack_ll_b32_b16" => plain(|a: u32, b: u32| a & 0xffff | b << 16),
        "pack_lh_b32_b16" => plain(|a: u32, b: u32| a & 0xffff | b & 0xffff_0000),
        "pack_hh_b32_b16" => plain(|a: u32, b: u32| a >> 16 | b & 0xffff_0000),
        "bitreplicate_b64_b32" => plain(|a: u32, ()| {
            (0..32).fold(0, |wide, bit| wide | u64::from(bits(a, bit, 1) * 3) << (2 * bit))
        }),
        _ => match name.rsplit_once('_')? {
            (stem, "b32") => bitwise::<u32>(stem)?,
            (stem, "b64") => bitwise::<u64>(stem)?,
            (stem, "i32") => comparison::<i32>(stem)?,
            (stem, "u32") => comparison::<u32>(stem)?,
            (stem, "u64") => comparison::<u64>(stem)?,
            _ => return None,
        },
    })
}

trait Bits:
    Value + Not<Output = Self> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    const WIDTH: u32 = if Self::KIND.is_wide() { 64 } else { 32 };

    fn bit(number: u32) -> Self {
        Self::from_raw(1 << (number % Self::WIDTH))
    }
}

impl Bits for u32 {}
impl Bits for u64 {}

fn bitwise<T: Bits>(stem: &str) -> Option<Function> {
    let width = T::WIDTH;
    let lowest = move |a: T| position(a.to_raw().trailing_zeros().min(width), width);
    let quads = |a: T| (0..16).filter(move |quad| a.to_raw() >> (4 * quad) & 15 != 0);
    Some(match stem {
        "mov" => plain(|a: T, ()| a),
        "cmov" | "cselect" => with_scc(|a: T, b: T, scc| (if scc { a } else { b }, scc)),
        "not" => nonzero(|a: T, ()| !a),
        "lshl" => nonzero(move |a: T, n: u32| T::from_raw(a.to_raw() << (n % width))),
        "lshr" => nonzero(move |a: T, n: u32| T::from_raw(a.to_raw() >> (n % width))),
        "bfm" => {
            plain(move |n: u32, at: u32| T::from_raw((T::bit(n).to_raw() - 1) << (at % width)))
        }
        "brev" => plain(move |a: T, ()| T::from_raw(a.to_raw().reverse_bits() >> (64 - width))),
        "bcnt0_i32" => nonzero(|a: T, ()| (!a).to_raw().count_ones()),
        "bcnt1_i32" => nonzero(|a: T, ()| a.to_raw().count_ones()),
        "ff0_i32" => plain(move |a: T, ()| lowest(!a)),
        "ff1_i32" => plain(move |a: T, ()| lowest(a)),
        "flbit_i32" => {
            plain(move |a: T, ()| position(a.to_raw().leading_zeros() + width - 64, width))
        }
        "bitset0" => plain(|n: u32, old: T| old & !T::bit(n)),
        "bitset1" => plain(|n: u32, old: T| old | T::bit(n)),
        "bitcmp0" => test(|a: T, n: u32| (a & T::bit(n)).to_raw() == 0),
        "bitcmp1" => test(|a: T, n: u32| (a & T::bit(n)).to_raw() != 0),
        "wqm" => nonzero(move |a: T, ()| T::from_raw(quads(a).map(|n| 15_u64 << (4 * n)).sum())),
        "quadmask" => nonzero(move |a: T, ()| T::from_raw(quads(a).map(|n| 1_u64 << n).sum())),
        _ => logic::<T>(stem)?,
    })
}

fn logic<T: Bits>(stem: &str) -> Option<Function> {
    Some(match stem {
        "and" => nonzero(|a: T, b: T| a & b),
        "or" => nonzero(|a: T, b: T| a | b),
        "xor" => nonzero(|a: T, b: T| a ^ b),
        "andn1" => nonzero(|a: T, b: T| !a & b),
        "andn2" => nonzero(|a: T, b: T| a & !b),
        "orn1" => nonzero(|a: T, b: T| !a | b),
        "orn2" => nonzero(|a: T, b: T| a | !b),
        "nand" => nonzero(|a: T, b: T| !(a & b)),
        "nor" => nonzero(|a: T, b: T| !(a | b)),
        "xnor" => nonzero(|a: T, b: T| !(a ^ b)),
        _ => return None,
    })
}

fn comparison<T: Value + Ord>(stem: &str) -> Option<Function> {
    Some(match stem {
        "cmp_eq" => test(|a: T, b: T| a == b),
        "cmp_lg" => test(|a: T, b: T| a != b),
        "cmp_gt" => test(|a: T, b: T| a > b),
        "cmp_ge" => test(|a: T, b: T| a >= b),
        "cmp_lt" => test(|a: T, b: T| a < b),
        "cmp_le" => test(|a: T, b: T| a <= b),
        _ => return None,
    })
}

fn shift_and_add(shift: u32) -> Function {
    with_scc(move |a: u32, b: u32, _| {
        let sum = (u64::from(a) << shift) + u64::from(b);
        (sum as u32, sum >> 32 != 0)
    })
}

/// `field` has the offset in its low bits and the width from bit 16.
fn extract(value: i128, field: u32, size: u32, signed: bool) -> u64 {
    let width = bits(field, 16, 7).min(size);
    let extracted = value >> (field % size) & ((1 << width) - 1);
    let sign = if signed { extracted & (1 << width) >> 1 } else { 0 };
    (extracted - 2 * sign) as u64
}

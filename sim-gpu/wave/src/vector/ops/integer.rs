//! Integer and bitwise arithmetic.

use crate::instruction::Fields;
use crate::value::{Value, halves, position, sign_extend};
use crate::vector::kernel::{Kernel, binary, ternary, unary};
use crate::{bits, join};

pub fn kernel(name: &str) -> Option<Kernel> {
    moves_and_logic(name).or_else(|| sums(name)).or_else(|| products(name)).or_else(|| {
        match name.rsplit_once('_')? {
            (stem, "u16") => order::<u16>(stem),
            (stem, "i16") => order::<i16>(stem),
            (stem, "u32") => order::<u32>(stem),
            (stem, "i32") => order::<i32>(stem),
            _ => None,
        }
    })
}

fn moves_and_logic(name: &str) -> Option<Kernel> {
    Some(match name {
        "mov_b32" | "accvgpr_mov_b32" => unary(|a: u32| a),
        "mov_b64" => unary(|a: u64| a),
        "cndmask_b32" => ternary(|a: u32, b: u32, second: bool| if second { b } else { a }),
        "not_b32" => unary(|a: u32| !a),
        "and_b32" => binary(|a: u32, b: u32| a & b),
        "or_b32" => binary(|a: u32, b: u32| a | b),
        "xor_b32" => binary(|a: u32, b: u32| a ^ b),
        "xnor_b32" => binary(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => ternary(|a: u32, b: u32, c: u32| a | b | c),
        "and_or_b32" => ternary(|a: u32, b: u32, c: u32| a & b | c),
        "bfi_b32" => ternary(|mask: u32, a: u32, b: u32| mask & a | !mask & b),

        "lshlrev_b16" => binary(|n: u16, a: u16| a.wrapping_shl(n.into())),
        "lshrrev_b16" => binary(|n: u16, a: u16| a.wrapping_shr(n.into())),
        "ashrrev_i16" => binary(|n: u16, a: i16| a.wrapping_shr(n.into())),
        "lshlrev_b32" => binary(|n, a: u32| a.wrapping_shl(n)),
        "lshrrev_b32" => binary(|n, a: u32| a.wrapping_shr(n)),
        "ashrrev_i32" => binary(|n, a: i32| a.wrapping_shr(n)),
        "lshlrev_b64" => binary(|n, a: u64| a.wrapping_shl(n)),
        "lshrrev_b64" => binary(|n, a: u64| a.wrapping_shr(n)),
        "ashrrev_i64" => binary(|n, a: i64| a.wrapping_shr(n)),
        "lshl_or_b32" => ternary(|a: u32, n, c: u32| a.wrapping_shl(n) | c),
        "alignbit_b32" => ternary(|high, low, n: u32| (join(low, high) >> (n % 32)) as u32),
        "alignbyte_b32" => ternary(|high, low, n: u32| (join(low, high) >> (n % 4 * 8)) as u32),
        "perm_b32" => ternary(permute_bytes),

        "bfm_b32" => binary(|width, at| low_bits(width).wrapping_shl(at)),
        "bfe_u32" => ternary(|a: u32, at, width| a.wrapping_shr(at) & low_bits(width)),
        "bfe_i32" => ternary(|a: i32, at, width: u32| match width % 32 {
            0 => 0,
            width => sign_extend(a.wrapping_shr(at) as u32, width),
        }),
        "bfrev_b32" => unary(u32::reverse_bits),
        "ffbh_u32" => unary(|a: u32| position(a.leading_zeros(), 32)),
        "ffbl_b32" => unary(|a: u32| position(a.trailing_zeros(), 32)),
        "ffbh_i32" => unary(|a: i32| position((a ^ a >> 31).leading_zeros(), 32)),
        "bcnt_u32_b32" => binary(|a: u32, b| a.count_ones().wrapping_add(b)),
        "mbcnt_lo_u32_b32" => ternary(|a, b, lane| count_below(join(a, 0), lane).wrapping_add(b)),
        "mbcnt_hi_u32_b32" => ternary(|a, b, lane| count_below(join(0, a), lane).wrapping_add(b)),
        "prng_b32" => unary(next_random),

        "sat_pk_u8_i16" => {
            unary(|a| u16::from_le_bytes(halves::<i16>(a).map(|half| half.clamp(0, 255) as u8)))
        }
        "ashr_pk_i8_i32" => shift_and_pack(-128, 127),
        "ashr_pk_u8_i32" => shift_and_pack(0, 255),
        _ => return None,
    })
}

fn sums(name: &str) -> Option<Kernel> {
    Some(match name {
        "add_u16" | "add_i16" => binary(u16::wrapping_add),
        "sub_u16" | "sub_i16" => binary(u16::wrapping_sub),
        "subrev_u16" => binary(|a, b: u16| b.wrapping_sub(a)),
        "add_u32" | "add_i32" => binary(u32::wrapping_add),
        "sub_u32" | "sub_i32" => binary(u32::wrapping_sub),
        "subrev_u32" => binary(|a, b: u32| b.wrapping_sub(a)),
        "add_co_u32" => binary(u32::overflowing_add),
        "sub_co_u32" => binary(u32::overflowing_sub),
        "subrev_co_u32" => binary(|a, b: u32| b.overflowing_sub(a)),
        "addc_co_u32" => ternary(u32::carrying_add),
        "subb_co_u32" => ternary(u32::borrowing_sub),
        "subbrev_co_u32" => ternary(|a, b: u32, borrow| b.borrowing_sub(a, borrow)),
        "add3_u32" => ternary(|a: u32, b, c| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => ternary(|a: u32, b: u32, c| (a ^ b).wrapping_add(c)),
        "lshl_add_u32" => ternary(|a: u32, n, c| a.wrapping_shl(n).wrapping_add(c)),
        "add_lshl_u32" => ternary(|a: u32, b, n| a.wrapping_add(b).wrapping_shl(n)),
        "lshl_add_u64" => ternary(|a: u64, n: u32, c| (a << (n % 8)).wrapping_add(c)),
        "lerp_u8" => ternary(|a, b, c| {
            let mean = |low| (bits(a, low, 8) + bits(b, low, 8) + bits(c, low, 1)) / 2;
            [0, 8, 16, 24].into_iter().map(|low| mean(low) << low).sum::<u32>()
        }),
        "qsad_pk_u16_u8" | "mqsad_pk_u16_u8" => {
            let difference = difference(if name.starts_with('m') { "msad_u8" } else { "sad_u8" })?;
            ternary(move |a: u64, b, c: u64| {
                let sum = |n: u32| {
                    difference((a >> (8 * n)) as u32, b) + ((c >> (16 * n)) as u32 & 0xffff)
                };
                (0..4).map(|n| u64::from(sum(n) as u16) << (16 * n)).sum::<u64>()
            })
        }
        _ => {
            let difference = difference(name)?;
            ternary(move |a, b, c| difference(a, b).wrapping_add(c))
        }
    })
}

fn products(name: &str) -> Option<Kernel> {
    Some(match name {
        "mul_lo_u16" => binary(u16::wrapping_mul),
        "mul_lo_u32" => binary(u32::wrapping_mul),
        "mul_hi_u32" => binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => binary(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => binary(|a, b| unsigned_24(a, b) as u32),
        "mul_i32_i24" => binary(|a, b| signed_24(a, b) as u32),
        "mul_hi_u32_u24" => binary(|a, b| (unsigned_24(a, b) >> 32) as u32),
        "mul_hi_i32_i24" => binary(|a, b| (signed_24(a, b) >> 32) as u32),
        "mad_u32_u24" => ternary(|a, b, c| (unsigned_24(a, b) as u32).wrapping_add(c)),
        "mad_i32_i24" => ternary(|a, b, c| (signed_24(a, b) as u32).wrapping_add(c)),
        "mad_u16" | "mad_i16" | "mad_legacy_u16" | "mad_legacy_i16" => {
            ternary(|a: u16, b, c| a.wrapping_mul(b).wrapping_add(c))
        }
        "mad_u32_u16" => ternary(|a: u16, b: u16, c| (u32::from(a) * u32::from(b)).wrapping_add(c)),
        "mad_i32_i16" => ternary(|a: i16, b: i16, c| (i32::from(a) * i32::from(b)).wrapping_add(c)),
        "mad_u64_u32" => {
            ternary(|a: u32, b: u32, c| (u64::from(a) * u64::from(b)).overflowing_add(c))
        }
        // The flag is bit 64 of the sum, which is its sign.
        "mad_i64_i32" => ternary(|a: i32, b: i32, c: i64| {
            let sum = i128::from(i64::from(a) * i64::from(b)) + i128::from(c);
            (sum as i64, sum < 0)
        }),
        _ => return None,
    })
}

/// The forms that the CLAMP bit selects.
pub fn saturating(name: &str) -> Option<Kernel> {
    let unsigned = |sum: i64| sum.clamp(0, u32::MAX.into()) as u32;
    let signed = |sum: i64| sum.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let carried = move |sum: i64| (unsigned(sum), sum >> 32 != 0);
    let wide = |a: u32| i64::from(a);
    Some(match name {
        "add_u16" => binary(u16::saturating_add),
        "add_i16" => binary(i16::saturating_add),
        "sub_u16" => binary(u16::saturating_sub),
        "sub_i16" => binary(i16::saturating_sub),
        "subrev_u16" => binary(|a, b: u16| b.saturating_sub(a)),
        "add_u32" => binary(u32::saturating_add),
        "add_i32" => binary(i32::saturating_add),
        "sub_u32" => binary(u32::saturating_sub),
        "sub_i32" => binary(i32::saturating_sub),
        "subrev_u32" => binary(|a, b: u32| b.saturating_sub(a)),
        "add_co_u32" => binary(move |a, b| carried(wide(a) + wide(b))),
        "sub_co_u32" => binary(move |a, b| carried(wide(a) - wide(b))),
        "subrev_co_u32" => binary(move |a, b| carried(wide(b) - wide(a))),
        "addc_co_u32" => ternary(move |a, b, c: bool| carried(wide(a) + wide(b) + i64::from(c))),
        "subb_co_u32" => ternary(move |a, b, c: bool| carried(wide(a) - wide(b) - i64::from(c))),
        "subbrev_co_u32" => ternary(move |a, b, c: bool| carried(wide(b) - wide(a) - i64::from(c))),
        "mul_u32_u24" => binary(move |a, b| unsigned(unsigned_24(a, b))),
        "mul_i32_i24" => binary(move |a, b| signed(signed_24(a, b))),
        "mad_u32_u24" => ternary(move |a, b, c| unsigned(unsigned_24(a, b) + wide(c))),
        "mad_i32_i24" => ternary(move |a, b, c: i32| signed(signed_24(a, b) + i64::from(c))),
        "mad_u16" | "mad_legacy_u16" => {
            ternary(|a: u16, b, c| a.saturating_mul(b).saturating_add(c))
        }
        "mad_i16" | "mad_legacy_i16" => ternary(|a: i16, b: i16, c: i16| {
            let sum = i32::from(a) * i32::from(b) + i32::from(c);
            sum.clamp(i16::MIN.into(), i16::MAX.into()) as i16
        }),
        "mad_u32_u16" => {
            ternary(|a: u16, b: u16, c| (u32::from(a) * u32::from(b)).saturating_add(c))
        }
        "mad_i32_i16" => {
            ternary(|a: i16, b: i16, c| (i32::from(a) * i32::from(b)).saturating_add(c))
        }
        _ => {
            let difference = difference(name)?;
            ternary(move |a, b, c| difference(a, b).saturating_add(c))
        }
    })
}

/// gfx950's `v_bitop3_*`: any function of three bits.
pub fn truth_table(width: &str, fields: &Fields) -> Option<Kernel> {
    let table = fields.get(61, 3) | fields.get(8, 3) << 3 | fields.get(59, 2) << 6;
    let apply = move |a: u32, b: u32, c: u32| {
        let is = |value: u32, set| if set == 0 { !value } else { value };
        let rows = (0..8).filter(|row| table >> row & 1 == 1);
        rows.fold(0, |result, row| result | is(a, row & 4) & is(b, row & 2) & is(c, row & 1))
    };
    match width {
        "b32" => Some(ternary(apply)),
        "b16" => {
            Some(ternary(move |a: u16, b: u16, c: u16| apply(a.into(), b.into(), c.into()) as u16))
        }
        _ => None,
    }
}

/// One step of the shift register behind `v_prng_b32` and stochastic rounding.
#[inline(always)]
pub fn next_random(state: u32) -> u32 {
    (state << 1) ^ ((state >> 31) * 197)
}

fn order<T: Value + Ord>(stem: &str) -> Option<Kernel> {
    Some(match stem {
        "min" => binary(T::min),
        "max" => binary(T::max),
        "min3" => ternary(|a: T, b, c| a.min(b).min(c)),
        "max3" => ternary(|a: T, b, c| a.max(b).max(c)),
        "med3" => ternary(|a: T, b, c| a.min(b).max(a.max(b).min(c))),
        _ => return None,
    })
}

/// The sums of absolute differences.
fn difference(name: &str) -> Option<fn(u32, u32) -> u32> {
    fn over(a: u32, b: u32, width: u32, skips_zeros: bool) -> u32 {
        let pairs = (0..32 / width).map(|n| (bits(a, n * width, width), bits(b, n * width, width)));
        pairs.filter(|&(_, b)| b != 0 || !skips_zeros).map(|(a, b)| a.abs_diff(b)).sum()
    }
    Some(match name {
        "sad_u8" => |a, b| over(a, b, 8, false),
        "sad_hi_u8" => |a, b| over(a, b, 8, false) << 16,
        "msad_u8" => |a, b| over(a, b, 8, true),
        "sad_u16" => |a, b| over(a, b, 16, false),
        "sad_u32" => u32::abs_diff,
        _ => return None,
    })
}

fn shift_and_pack(least: i32, most: i32) -> Kernel {
    ternary(move |a: i32, b: i32, n| {
        u16::from_le_bytes([a, b].map(|value| value.wrapping_shr(n).clamp(least, most) as u8))
    })
}

#[inline(always)]
fn unsigned_24(a: u32, b: u32) -> i64 {
    i64::from(bits(a, 0, 24)) * i64::from(bits(b, 0, 24))
}

#[inline(always)]
fn signed_24(a: u32, b: u32) -> i64 {
    i64::from(sign_extend(a, 24)) * i64::from(sign_extend(b, 24))
}

#[inline(always)]
fn low_bits(width: u32) -> u32 {
    1_u32.wrapping_shl(width) - 1
}

#[inline(always)]
fn count_below(mask: u64, lane: u32) -> u32 {
    (mask & (1_u64.wrapping_shl(lane) - 1)).count_ones()
}

#[inline(always)]
fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    let mut result = 0;
    for place in [0, 8, 16, 24] {
        result |= (select_byte(high, low, selectors >> place & 0xff) & 0xff) << place;
    }
    result
}

/// The result is the low byte. Selectors 8 to 11 give the sign of a 16-bit half, and larger ones
/// constants. Every case is computed in dwords, so that the loop over lanes is vectorised.
#[inline(always)]
fn select_byte(high: u32, low: u32, selector: u32) -> u32 {
    let byte = (if selector & 4 == 0 { low } else { high }) >> (selector % 4 * 8);
    let half = (if selector & 2 == 0 { low } else { high }) >> (selector % 2 * 16);
    let sign = (half >> 15 & 1).wrapping_neg();
    let constant = if selector == 12 { 0 } else { 0xff };
    let other = if selector < 12 { sign } else { constant };
    if selector < 8 { byte } else { other }
}

//! Patterns that move data between lanes.

use std::fmt::Write;

use super::{Fields, choose, list};
use crate::Generation;

pub fn dpp_control(fields: &Fields, control: u32, text: &mut String) -> Option<()> {
    let is_gfx9 = fields.generation() == Generation::Gfx9;
    let amount = control & 15;
    let (name, amount) = match control {
        0..=0xff => return list("quad_perm", (0..4).map(|lane| control >> (lane * 2) & 3), text),
        0x101..=0x10f => ("row_shl", amount),
        0x111..=0x11f => ("row_shr", amount),
        0x121..=0x12f => ("row_ror", amount),
        0x130..=0x13c if is_gfx9 && amount.is_multiple_of(4) => {
            (choose("wave_shl|wave_rol|wave_shr|wave_ror", amount / 4)?, 1)
        }
        0x140 => return text.write_str(" row_mirror").ok(),
        0x141 => return text.write_str(" row_half_mirror").ok(),
        0x142 if is_gfx9 => ("row_bcast", 15),
        0x143 if is_gfx9 => ("row_bcast", 31),
        0x150..=0x15f => (if is_gfx9 { "row_newbcast" } else { "row_share" }, amount),
        0x160..=0x16f if !is_gfx9 => ("row_xmask", amount),
        _ => return None,
    };
    write!(text, " {name}:{amount}").ok()
}

/// The offset of `ds_swizzle_b32`.
pub fn swizzle(offset: u32, text: &mut String) -> Option<()> {
    let [and, or, xor] = [0, 5, 10].map(|shift| offset >> shift & 31);
    let pattern = match offset {
        0 => return Some(()),
        0xe000.. => format!("FFT,{and}"),
        0xc000.. => format!("ROTATE,{},{or}", xor & 1),
        0x8100.. => return write!(text, " offset:{offset}").ok(),
        0x8000.. => {
            let [a, b, c, d] = [0, 2, 4, 6].map(|shift| offset >> shift & 3);
            format!("QUAD_PERM,{a},{b},{c},{d}")
        }
        _ if (and, or) == (31, 0) && xor.is_power_of_two() => format!("SWAP,{xor}"),
        _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => {
            format!("REVERSE,{}", xor + 1)
        }
        _ if and < 31 && (32 - and).is_power_of_two() && or < 32 - and && xor == 0 => {
            format!("BROADCAST,{},{or}", 32 - and)
        }
        _ => {
            // Each bit of the lane number is cleared, preserved, inverted or set.
            let (from_zero, from_one) = (or ^ xor, (and | or) ^ xor);
            let effect = |bit: u32| (from_zero >> bit & 1) << 1 | from_one >> bit & 1;
            let letters = (0..5).rev().map(|bit| ['0', 'p', 'i', '1'][effect(bit) as usize]);
            format!("BITMASK_PERM,\"{}\"", letters.collect::<String>())
        }
    };
    write!(text, " offset:swizzle({pattern})").ok()
}

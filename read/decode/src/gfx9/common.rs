//! Scans for the three tokens that make up most of a gfx9 stream: ISSUE, INST and filler.

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use super::tokens::{INST, ISSUE, MISC, QUAD};
use crate::bits::padded;
use crate::engine::Token;
use crate::scan::{self, Block, LANES, RUN, Stop};

/// A scan needs this many bytes, so that its last token can be read with one load.
pub const WINDOW: usize = 2 * RUN + 4;

/// Positions are in bytes and times in quad-cycles. `window` must begin with a token.
#[inline(always)]
pub fn scan<S: Simd>(simd: S, window: &[u8; WINDOW], clock: i64, batch: &mut [Token]) -> Stop {
    let mut carry = 0;
    scan::scan(
        simd,
        #[inline(always)]
        |number| block(simd, &window[2 * LANES * number..][..2 * LANES], &mut carry),
        #[inline(always)]
        |position, quads| Token {
            bits: u32::from_le_bytes(padded(window, position)).into(),
            time: clock + QUAD * quads,
        },
        batch,
    )
}

#[inline(always)]
fn block<S: Simd>(simd: S, bytes: &[u8], carry: &mut u64) -> Block<S> {
    let (first, second) = bytes.split_at(LANES);
    let (low, high) = u8x32::from_slice(simd, first).deinterleave(u8x32::from_slice(simd, second));
    let kind = low & 15;
    let issue = kind.simd_eq(ISSUE as u8);
    let bad_slot = (high & 1).simd_eq(1) & (low & 0xc0).simd_ne(0);
    let listed = issue | (kind.simd_eq(INST as u8) & !bad_slot);
    let misc = kind.simd_eq(MISC as u8);
    let passes_time = misc & (high & 0xe0).simd_eq(0);
    Block {
        starts: !second_words(issue.to_bitmask(), carry),
        listed: listed.to_bitmask() as u32,
        rare: !(listed | passes_time).to_bitmask() as u32,
        deltas: misc.select(low >> 4 | high << 4, low >> 4 & 1),
        positions: scan::lane_positions(simd),
    }
}

/// The words that are the second of an ISSUE token, given those that look like a first.
///
/// In a run of lookalikes every other one is real, counting from the run's start. Adding its lowest
/// bit to a run carries through it, which tells the runs that start on an odd word from the rest.
/// `carry` is 1 if the block begins with a second word.
#[inline(always)]
fn second_words(lookalikes: u64, carry: &mut u64) -> u32 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let lookalikes = lookalikes & !*carry;
    let odd_starts = lookalikes & !(lookalikes << 1) & !EVEN;
    let even_runs = lookalikes & (lookalikes + odd_starts);
    let firsts = even_runs & EVEN | lookalikes & !even_runs & !EVEN;
    let seconds = firsts << 1 | *carry;
    *carry = seconds >> LANES;
    seconds as u32
}

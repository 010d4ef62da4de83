//! Scans for the tokens whose first nibble tells their size, which make up most of a stream.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32};

use super::layout::{Kind, Layouts};
use crate::bits::padded;
use crate::engine::Token;
use crate::scan::{self, Block, LANES, RUN, Stop};

/// A scan needs this many bytes, so that its last token can be read with one load.
pub const WINDOW: usize = RUN + 4;

/// The automaton's states are the nibbles left of a token, from 0 to 5, and this one for the rest
/// of the scan after a rare token.
const STOPPED: u8 = 6;
const STARTS_LOW: u8 = 0x40;
const STARTS_HIGH: u8 = 0x80;

/// What a scan needs to know of a generation. The short arrays go by a token's first nibble.
pub struct Common {
    /// An automaton that finds where tokens start, a byte at a time. Byte `n` of an entry holds
    /// the flags for state `n` and eight times the next state, which is so the next shift.
    automaton: [u64; 256],
    /// 0 for a rare token.
    nibbles: [u8; 16],
    delta_masks: [u8; 16],
    delta_shifts: [u8; 16],
    delta_biases: [u8; 16],
}

impl Common {
    pub const fn new(layouts: &Layouts) -> Self {
        let mut common = Self {
            automaton: [0; 256],
            nibbles: [0; 16],
            delta_masks: [0; 16],
            delta_shifts: [0; 16],
            delta_biases: [0; 16],
        };
        let mut nibble = 0;
        while nibble < 16 {
            let layout = layouts[nibble];
            if matches!(layout.kind, Kind::Valu | Kind::Inst | Kind::ImmedOne | Kind::ImmedMask)
                || matches!(layout.kind, Kind::Ignored) && layout.nibbles <= 2
            {
                common.nibbles[nibble] = layout.nibbles;
                common.delta_masks[nibble] = layout.delta_mask as u8;
                common.delta_shifts[nibble] = layout.delta_shift;
                common.delta_biases[nibble] = layout.delta_bias;
            }
            nibble += 1;
        }
        let mut index = 0;
        while index < 256 * 8 {
            let (byte, state) = (index / 8, index as u8 % 8);
            let between = common.after(state, byte % 16);
            let flags = (state == 0) as u8 * STARTS_LOW + (between == 0) as u8 * STARTS_HIGH;
            let entry = flags + 8 * common.after(between, byte / 16);
            common.automaton[byte] |= (entry as u64) << (8 * state);
            index += 1;
        }
        common
    }

    const fn after(&self, state: u8, nibble: usize) -> u8 {
        match (state, self.nibbles[nibble]) {
            (STOPPED.., _) | (0, 0) => STOPPED,
            (0, left) | (left, _) => left - 1,
        }
    }

    /// Whether a scan would get anywhere. A NOP often comes between two rare tokens.
    #[inline]
    pub fn is_worth_scanning(&self, window: &[u8; WINDOW], half: usize) -> bool {
        let pair = u16::from_le_bytes([window[0], window[1]]) >> (4 * half);
        let first = if pair & 15 == 0 { pair >> 4 } else { pair };
        self.nibbles[usize::from(first & 15)] != 0
    }

    /// Positions are in nibbles. The first token begins `half` a byte into `window`.
    #[inline(always)]
    pub fn scan<S: Simd>(
        &self,
        simd: S,
        window: &[u8; WINDOW],
        half: usize,
        clock: i64,
        batch: &mut [Token],
    ) -> Stop {
        let flags = self.find_starts(window, half);
        scan::scan(
            simd,
            #[inline(always)]
            |number| self.block(simd, &window[LANES * number..], &flags[LANES * number..]),
            #[inline(always)]
            |position, cycles| Token {
                bits: (u32::from_le_bytes(padded(window, position / 2)) >> (position % 2 * 4))
                    .into(),
                time: clock + cycles,
            },
            batch,
        )
    }

    /// The automaton's entry for each byte, up to a little past the first rare token.
    #[inline(always)]
    fn find_starts(&self, window: &[u8; WINDOW], half: usize) -> [u8; RUN] {
        let (mut flags, mut state) = ([0; RUN], 8 * half as u64);
        for (flags, bytes) in
            flags.as_chunks_mut::<16>().0.iter_mut().zip(window.as_chunks::<16>().0)
        {
            for (flags, &byte) in flags.iter_mut().zip(bytes) {
                state = self.automaton[usize::from(byte)].wrapping_shr(state as u32);
                *flags = state as u8;
            }
            if state as u8 == 8 * STOPPED {
                break;
            }
        }
        flags
    }

    /// Two tokens begin in one byte only if the first is a NOP, so each lane needs room for one.
    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, bytes: &[u8], flags: &[u8]) -> Block<S> {
        let flags = u8x32::from_slice(simd, &flags[..LANES]);
        let late = flags.simd_ge(STARTS_HIGH);

        let here = u8x32::from_slice(simd, &bytes[..LANES]);
        let next = u8x32::from_slice(simd, &bytes[1..=LANES]);
        let first_byte = late.select(here >> 4 | next << 4, here);
        let nibbles = look_up(simd, &self.nibbles, first_byte);
        let deltas = first_byte >> look_up(simd, &self.delta_shifts, first_byte)
            & look_up(simd, &self.delta_masks, first_byte);
        let positions = scan::lane_positions(simd);
        Block {
            starts: flags.simd_ge(STARTS_LOW).to_bitmask() as u32,
            listed: nibbles.simd_gt(2).to_bitmask() as u32,
            rare: nibbles.simd_eq(0).to_bitmask() as u32,
            deltas: deltas + look_up(simd, &self.delta_biases, first_byte),
            positions: late.select(positions + 1, positions),
        }
    }
}

/// The entry of `table` for the low nibble of each lane.
#[inline(always)]
fn look_up<S: Simd>(simd: S, table: &[u8; 16], lanes: u8x32<S>) -> u8x32<S> {
    u8x32::block_splat(u8x16::from_slice(simd, table)).swizzle_dyn_within_blocks(lanes & 15)
}

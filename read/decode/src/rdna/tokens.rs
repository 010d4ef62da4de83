//! Splits a stream of nibbles into tokens and keeps its clock.

use fearless_simd::{Level, Simd, dispatch};

use super::common::WINDOW;
use super::layout::{Format, Kind, READY};
use crate::bits::{field, flag, padded};
use crate::engine::{CLOCK_LIMIT, Token, TokenSource};
use crate::header::BLOCK_BYTES;
use crate::scan::RUN;
use crate::{Damage, DamageKind, Generation};

const BATCH: usize = 512;

/// What a TIMESTAMP token says.
pub enum Timestamp {
    Delta { cycles: i64, packets_lost: bool },
    Realtime(u64),
    Nothing,
}

impl Timestamp {
    pub fn read(generation: Generation, bits: u64) -> Self {
        let (value, is_delta, is_realtime) = match generation {
            Generation::Gfx12 => (bits >> 12, !flag(bits, 7), !flag(bits, 8)),
            Generation::Gfx11 => (field(bits, 12, 47), !flag(bits, 9), !flag(bits, 8)),
            _ => (bits >> 16, field(bits, 14, 15) == 1, field(bits, 14, 15) == 2),
        };
        if is_delta {
            let packets_lost = generation != Generation::Gfx10 && flag(bits, 8);
            Self::Delta { cycles: value as i64, packets_lost }
        } else if is_realtime && value != 0 {
            Self::Realtime(value)
        } else {
            Self::Nothing
        }
    }
}

pub struct Tokens<'a> {
    bytes: &'a [u8],
    generation: Generation,
    format: &'static Format,
    /// `None` reads every token singly, which the tests hold the scan against.
    level: Option<Level>,
    nibble: usize,
    clock: i64,
    damage: Option<Damage>,
    batch: [Token; BATCH],
    /// The tokens at the end of the batch that were not handed out.
    held: std::ops::Range<usize>,
}

impl TokenSource for Tokens<'_> {
    fn next_batch(&mut self) -> &[Token] {
        self.batch.copy_within(self.held.clone(), 0);
        let count = dispatch!(self.level.unwrap_or(Level::baseline()), simd => self.fill(simd));
        self.held = count..count;
        if self.generation != Generation::Gfx12 {
            self.advance_ready(count);
        }
        &self.batch[..self.held.start]
    }

    fn position(&self) -> usize {
        self.nibble / 2
    }

    fn damage(&self) -> Option<Damage> {
        self.damage
    }
}

impl<'a> Tokens<'a> {
    pub fn new(bytes: &'a [u8], generation: Generation) -> Self {
        Self {
            bytes,
            generation,
            format: Format::of(generation),
            level: Some(Level::new()),
            nibble: 0,
            clock: 0,
            damage: None,
            batch: [Token::default(); BATCH],
            held: 0..0,
        }
    }

    fn is_done(&self) -> bool {
        self.nibble == 2 * self.bytes.len()
    }

    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S) -> usize {
        let (mut count, common) = (self.held.len(), &self.format.common);
        while count + RUN < BATCH && !self.is_done() {
            let half = self.nibble % 2;
            if let Some(window) = self.bytes[self.nibble / 2..].first_chunk::<WINDOW>()
                && self.level.is_some()
                && common.is_worth_scanning(window, half)
            {
                let stop = common.scan(simd, window, half, self.clock, &mut self.batch[count..]);
                count += stop.listed;
                self.nibble += stop.position - half;
                self.clock += stop.time;
            }
            self.read_one(&mut count);
        }
        count
    }

    /// Adds a token of any kind to the batch.
    #[inline(never)]
    fn read_one(&mut self, count: &mut usize) {
        let wide = u128::from_le_bytes(padded(self.bytes, self.nibble / 2));
        let bits = (wide >> (self.nibble % 2 * 4)) as u64;
        let layout = self.format.layouts[bits as u8 as usize];
        let end = self.nibble + usize::from(layout.nibbles);
        self.clock += (bits >> layout.delta_shift & u64::from(layout.delta_mask)) as i64
            + i64::from(layout.delta_bias);
        if layout.kind == Kind::Timestamp
            && let Timestamp::Delta { cycles, .. } = Timestamp::read(self.generation, bits)
        {
            self.clock += cycles;
        }
        if end > 2 * self.bytes.len() {
            self.stop(DamageKind::Cut);
            // The hardware stops at the end of a block, even in the middle of a token.
            self.damage.take_if(|_| self.bytes.len().is_multiple_of(BLOCK_BYTES));
        } else if layout.kind == Kind::Unknown {
            self.stop(DamageKind::Token);
        } else if self.clock > CLOCK_LIMIT {
            self.stop(DamageKind::Clock);
        } else {
            self.nibble = end;
            self.batch[*count] = Token { bits, time: self.clock };
            *count += usize::from(layout.kind != Kind::Ignored);
        }
    }

    /// Before gfx12, READY is stamped one cycle late, so it goes before the others of its cycle.
    fn advance_ready(&mut self, count: usize) {
        if !self.is_done() {
            let last = self.batch[count - 1].time;
            let earlier = self.batch[..count].iter().rposition(|token| token.time != last);
            self.held.start = earlier.map_or(count, |index| index + 1);
        }
        let tokens = &mut self.batch[..self.held.start];
        let mut next = 0;
        while let Some(gap) = tokens[next..].iter().position(|t| t.bits & 0x1f == READY.into()) {
            let mut index = next + gap;
            let ready = tokens[index];
            next = index + 1;
            while index > 0 && tokens[index - 1].time == ready.time {
                tokens[index] = tokens[index - 1];
                index -= 1;
            }
            tokens[index] = Token { time: (ready.time - 1).max(0), ..ready };
        }
    }

    fn stop(&mut self, kind: DamageKind) {
        self.damage = Some(Damage { offset: self.nibble as u64 / 2, kind });
        self.nibble = 2 * self.bytes.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::tests::{assert_levels_agree, traces};

    #[test]
    fn scans_find_the_tokens_that_single_reads_do() {
        for generation in [Generation::Gfx10, Generation::Gfx11, Generation::Gfx12] {
            for bytes in traces(generation as u8) {
                assert_levels_agree(|level, all| {
                    let mut tokens = Tokens { level, ..Tokens::new(&bytes, generation) };
                    while let batch @ [_, ..] = tokens.next_batch() {
                        let size = |token: &Token| {
                            Format::of(generation).layouts[token.bits as u8 as usize].nibbles
                        };
                        all.extend(batch.iter().map(|token| {
                            (token.bits << (64 - 4 * size(token).min(16)), token.time)
                        }));
                    }
                });
            }
        }
    }
}

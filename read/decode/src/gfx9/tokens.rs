//! Splits a gfx9 stream into tokens and keeps its clock.

use fearless_simd::{Level, Simd, dispatch};

use super::common::{self, WINDOW};
use crate::bits::{field, padded};
use crate::engine::{CLOCK_LIMIT, Token, TokenSource};
use crate::header::{BLOCK_BYTES, HEADER_BYTES};
use crate::scan::RUN;
use crate::{Damage, DamageKind};

pub const MISC: u64 = 0;
pub const TIME: u64 = 1;
pub const REG: u64 = 2;
pub const WAVE_START: u64 = 3;
pub const REG_CS: u64 = 5;
pub const WAVE_END: u64 = 6;
pub const INST: u64 = 10;
pub const INST_PC: u64 = 11;
pub const SHADERDATA: u64 = 12;
pub const ISSUE: u64 = 13;
pub const PERF: u64 = 14;
pub const REG_CS_PRIV: u64 = 15;

pub const MISC_TIME_RESET: u64 = 1;
pub const MISC_PACKETS_LOST: u64 = 2;
pub const MISC_TRACE_STALL: u64 = 4;
pub const MISC_CONTEXT_SAVE: u64 = 6;

const BYTES: [u8; 16] = [2, 8, 8, 4, 2, 6, 2, 2, 2, 2, 2, 8, 6, 4, 8, 6];

/// Cycles in one unit of a token's delta.
pub const QUAD: i64 = 4;

const BATCH: usize = 512;

pub struct Tokens<'a> {
    bytes: &'a [u8],
    /// `None` reads every token singly, which the tests hold the scan against.
    level: Option<Level>,
    offset: usize,
    clock: i64,
    /// The hardware's clock at our time 0.
    base: i64,
    /// The next TIME or time reset has been used up by the reset before it.
    claimed: bool,
    damage: Option<Damage>,
    batch: [Token; BATCH],
}

impl TokenSource for Tokens<'_> {
    fn next_batch(&mut self) -> &[Token] {
        let count = dispatch!(self.level.unwrap_or(Level::baseline()), simd => self.fill(simd));
        &self.batch[..count]
    }

    fn position(&self) -> usize {
        self.offset
    }

    fn damage(&self) -> Option<Damage> {
        self.damage
    }
}

impl<'a> Tokens<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            level: Some(Level::new()),
            offset: HEADER_BYTES,
            clock: 0,
            base: 0,
            claimed: false,
            damage: None,
            batch: [Token::default(); BATCH],
        }
    }

    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S) -> usize {
        let mut count = 0;
        while count + RUN < BATCH && self.offset < self.bytes.len() {
            if let Some(window) = self.bytes[self.offset..].first_chunk::<WINDOW>()
                && self.level.is_some()
                && matches!(u64::from(window[0] & 15), MISC | INST | ISSUE)
            {
                let stop = common::scan(simd, window, self.clock, &mut self.batch[count..]);
                count += stop.listed;
                self.offset += stop.position;
                self.clock += QUAD * stop.time;
            }
            self.read_one(&mut count);
        }
        count
    }

    /// Adds a token of any kind to the batch.
    #[inline(never)]
    fn read_one(&mut self, count: &mut usize) {
        let bits = self.load(self.offset);
        let end = self.offset + size(bits);
        if end > self.bytes.len() {
            self.stop(DamageKind::Cut);
            // The hardware stops at the end of a block, even in the middle of a token.
            self.damage.take_if(|_| self.bytes.len() % BLOCK_BYTES == HEADER_BYTES);
        } else if names_no_slot(bits) {
            self.stop(DamageKind::Slot);
        } else if sets_clock(bits) {
            self.offset = end;
            self.set_clock(bits);
        } else {
            self.offset = end;
            self.clock += delta(bits);
            self.batch[*count] = Token { bits, time: self.clock };
            *count += usize::from(bits & 0xe00f != MISC);
        }
    }

    fn load(&self, offset: usize) -> u64 {
        u64::from_le_bytes(padded(self.bytes, offset))
    }

    fn stop(&mut self, kind: DamageKind) {
        self.damage = Some(Damage { offset: self.offset as u64, kind });
        self.offset = self.bytes.len();
    }

    /// A time reset takes its value from a TIME token that the hardware sends a little later.
    fn set_clock(&mut self, bits: u64) {
        if std::mem::take(&mut self.claimed) {
            return;
        }
        self.clock += delta(bits);
        if bits & 15 == TIME {
            return;
        }
        let mut offset = self.offset;
        while offset < self.bytes.len() && !sets_clock(self.load(offset)) {
            offset += size(self.load(offset));
        }
        self.claimed = true;
        let found = self.load(offset);
        if found & 15 != TIME || offset + size(found) > self.bytes.len() {
            return;
        }
        let hardware = field(found, 16, 63) as i64;
        if self.base == 0 {
            self.base = hardware - self.clock + QUAD;
        }
        if hardware > self.base {
            self.clock = (hardware - self.base) & !(QUAD - 1);
        }
        if self.clock > CLOCK_LIMIT {
            self.stop(DamageKind::Clock);
        }
    }
}

#[inline(always)]
fn size(bits: u64) -> usize {
    BYTES[(bits & 15) as usize].into()
}

#[inline(always)]
fn delta(bits: u64) -> i64 {
    QUAD * (bits >> 4 & if bits & 15 == MISC { 0xff } else { 1 }) as i64
}

#[inline(always)]
fn sets_clock(bits: u64) -> bool {
    bits & 15 == TIME || bits & 0xe00f == MISC_TIME_RESET << 13
}

#[inline(always)]
fn names_no_slot(bits: u64) -> bool {
    match bits & 15 {
        WAVE_START | WAVE_END | SHADERDATA => field(bits, 10, 13) > 9,
        INST | INST_PC => field(bits, 5, 8) > 9,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::tests::{assert_levels_agree, traces};

    #[test]
    fn scans_find_the_tokens_that_single_reads_do() {
        for bytes in traces(9) {
            assert_levels_agree(|level, all| {
                let mut tokens = Tokens { level, ..Tokens::new(&bytes) };
                while let batch @ [_, ..] = tokens.next_batch() {
                    all.extend(
                        batch
                            .iter()
                            .map(|token| (token.bits << (64 - 8 * size(token.bits)), token.time)),
                    );
                }
            });
        }
    }
}

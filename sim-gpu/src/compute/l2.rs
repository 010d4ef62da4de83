//! The cache that the units of an XCC share.
//!
//! A read that misses fetches only the halves of a line that it asks for.
//!
//! It writes back. A write that misses takes a line without fetching it, so a line records which of
//! its halves are whole, and which of its quarters are dirty. A write to memory is counted when it
//! becomes certain, which is when its half gets dirty.

use wavetap_hw::chip::Chip;

use super::cache::{Cache, Touched};
use super::caches::{Level, Traffic};
use super::coalescer::{HALF_BYTES, Line};
use crate::counters::{EventCounts, Quantity};

/// The bits of a line's state.
const BOTH_HALVES: u32 = 0b11;
const DIRTY_SHIFT: u32 = 2;
const DIRTY: u32 = 0b1111 << DIRTY_SHIFT;

#[derive(Debug)]
pub(super) struct L2 {
    cache: Cache,
    /// The L2s of several XCCs are not coherent, so each dispatch starts with empty ones.
    outlives_dispatch: bool,
}

impl L2 {
    pub fn new(chip: &Chip, rates: &wavetap_hw::chip::Rates) -> Self {
        Self { cache: Cache::new(rates.l2), outlives_dispatch: chip.layout.xccs == 1 }
    }

    pub fn begin_dispatch(&mut self) {
        if self.outlives_dispatch {
            self.cache.clear_state(DIRTY);
        } else {
            self.cache.invalidate();
        }
    }

    /// One request for `halves` of line `number`. As in the hardware's counters, it hits if the line has
    /// any data, even if the other half must be fetched.
    #[inline(always)]
    pub fn read(
        &mut self,
        number: u64,
        halves: u32,
        traffic: &mut Traffic,
        event_counts: &mut EventCounts,
    ) {
        let way = self.cache.touch_with_state(number).way;
        let misses = u32::from(*way & BOTH_HALVES == 0);
        let fetched = fetch(way, halves);
        traffic.l2_read_bytes += count_halves(halves) * HALF_BYTES as u32;
        let outcome = Outcome { requests: 1, misses, fetched, ..NOTHING };
        outcome.report(number, Quantity::L2Reads, traffic, event_counts);
    }

    /// One request for each half that `line` touches.
    #[inline(always)]
    pub fn write(&mut self, line: &Line, traffic: &mut Traffic, event_counts: &mut EventCounts) {
        let Touched { was_present, way } = self.cache.touch_with_state(line.number);
        *way |= u32::from(line.bytes[0] == u64::MAX) | u32::from(line.bytes[1] == u64::MAX) << 1;
        let outcome = Outcome { misses: u32::from(!was_present), ..make_dirty(way, line) };
        traffic.l2_write_bytes += outcome.requests * HALF_BYTES as u32;
        outcome.report(line.number, Quantity::L2Writes, traffic, event_counts);
    }

    /// Like [`Self::write`], but an atomic needs the old data.
    pub fn update(&mut self, line: &Line, traffic: &mut Traffic, event_counts: &mut EventCounts) {
        let way = self.cache.touch_with_state(line.number).way;
        let fetched = fetch(way, line.halves());
        let outcome = Outcome { misses: u32::from(fetched > 0), fetched, ..make_dirty(way, line) };
        traffic.l2_write_bytes += outcome.requests * HALF_BYTES as u32;
        outcome.report(line.number, Quantity::L2Atomics, traffic, event_counts);
    }
}

/// What the requests of one instruction for one line came to.
#[derive(Clone, Copy)]
struct Outcome {
    requests: u32,
    misses: u32,
    /// The halves that were read from memory.
    fetched: u32,
    /// The dirty quarters before and after.
    was_dirty: u32,
    is_dirty: u32,
}

const NOTHING: Outcome = Outcome { requests: 0, misses: 0, fetched: 0, was_dirty: 0, is_dirty: 0 };

impl Outcome {
    #[inline(always)]
    fn report(
        self,
        number: u64,
        kind: Quantity,
        traffic: &mut Traffic,
        event_counts: &mut EventCounts,
    ) {
        traffic.l2_requests += self.requests;
        traffic.l2_misses += self.misses;
        traffic.memory_read_bytes += self.fetched * HALF_BYTES as u32;
        traffic.memory_write_bytes += count_quarters(self.is_dirty & !self.was_dirty) * 32;
        traffic.level = traffic.level.max(if self.fetched > 0 { Level::Memory } else { Level::L2 });
        if event_counts.is_running {
            self.count(number, kind, event_counts);
        }
    }

    #[inline(never)]
    fn count(self, number: u64, kind: Quantity, event_counts: &mut EventCounts) {
        let channel = number as usize % event_counts.channels;
        let mut add = |quantity, amount: u32| event_counts.add(channel, quantity, amount.into());
        add(Quantity::L2Requests, self.requests);
        add(kind, self.requests);
        add(Quantity::L2Hits, self.requests - self.misses);
        add(Quantity::L2Misses, self.misses);
        add(Quantity::LinesFetched, self.fetched.min(1));
        add(Quantity::WholeLinesFetched, u32::from(self.fetched == 2));
        add(Quantity::LoneHalvesFetched, u32::from(self.fetched == 1));
        add(Quantity::HalfLinesFetched, self.fetched);
        add(Quantity::LinesWritten, u32::from(self.was_dirty == 0 && self.is_dirty != 0));
        // A half goes to memory in one request: of 64 bytes if both its quarters are dirty, or of 32.
        for shift in [0, 2] {
            let (before, after) = (self.was_dirty >> shift & 0b11, self.is_dirty >> shift & 0b11);
            add(Quantity::MemoryWrites, u32::from(before == 0 && after != 0));
            add(Quantity::HalfLinesWritten, u32::from(before != 0b11 && after == 0b11));
        }
    }
}

/// Makes `halves` of a line whole, and returns how many halves had to come from memory.
#[inline(always)]
fn fetch(way: &mut u32, halves: u32) -> u32 {
    let missing = halves & !*way;
    *way |= missing;
    count_halves(missing)
}

#[inline(always)]
fn make_dirty(way: &mut u32, line: &Line) -> Outcome {
    let quarters_of = |bytes: u64| u32::from(bytes as u32 != 0) | u32::from(bytes >> 32 != 0) << 1;
    let was_dirty = (*way & DIRTY) >> DIRTY_SHIFT;
    let is_dirty = was_dirty | quarters_of(line.bytes[0]) | quarters_of(line.bytes[1]) << 2;
    *way |= is_dirty << DIRTY_SHIFT;
    Outcome { requests: count_halves(line.halves()), was_dirty, is_dirty, ..NOTHING }
}

/// Plain x86-64 has no instruction that counts bits.
#[inline(always)]
pub(super) fn count_halves(halves: u32) -> u32 {
    halves - halves / 2
}

#[inline(always)]
fn count_quarters(quarters: u32) -> u32 {
    count_halves(quarters & 0b11) + count_halves(quarters >> 2)
}

//! A wave's latest instructions, before they are tied to the code.

use std::ops::{Index, IndexMut, Range};

use crate::Category;

const CAPACITY: usize = 128;

/// How many records stay behind when the window is drained. Later tokens can still change these,
/// and the walk looks ahead into them.
pub(crate) const KEPT: usize = 32;

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(crate) struct Record {
    pub time: i64,
    pub end: i64,
    pub stall: i64,
    pub category: Category,
    /// The op of its gfx9 INST token.
    pub op: u8,
}

impl Record {
    #[inline(always)]
    pub fn new(category: Category, cycles: Range<i64>, stall: i64) -> Self {
        Self { time: cycles.start, end: cycles.end, stall, category, op: 0 }
    }
}

/// A window on a wave's records, indexed from the wave's first.
pub(crate) struct Records {
    /// The first record that has not been handed on.
    pub first: usize,
    pub len: usize,
    ring: [Record; CAPACITY],
}

impl Default for Records {
    fn default() -> Self {
        Self { first: 0, len: 0, ring: [Record::default(); CAPACITY] }
    }
}

impl Records {
    pub fn clear(&mut self) {
        (self.first, self.len) = (0, 0);
        self.ring[CAPACITY - 2..].fill(Record::default());
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        // Two entries stay spare for `before`.
        self.len - self.first == CAPACITY - 2
    }

    /// Adds `record` if it is `wanted`, without branching on that.
    #[inline(always)]
    pub fn push_if(&mut self, wanted: bool, record: Record) {
        debug_assert!(!self.is_full());
        self.ring[self.len % CAPACITY] = record;
        self.len += usize::from(wanted);
    }

    #[inline(always)]
    pub fn last(&self) -> Option<&Record> {
        self.len.checked_sub(1).map(|index| &self[index])
    }

    /// The record one or two before `index`. Those before the wave's first end at time 0.
    #[inline(always)]
    pub fn before(&mut self, index: usize, distance: usize) -> &mut Record {
        &mut self[index.wrapping_sub(distance)]
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&Record> {
        (index < self.len).then(|| &self[index])
    }

    #[inline]
    pub fn remove(&mut self, index: usize) {
        self.len -= 1;
        for index in index..self.len {
            self[index] = self[index + 1];
        }
    }

    /// The records from `first` up to `until`, or as many of them as lie side by side.
    #[inline(always)]
    pub fn run(&mut self, until: usize) -> &mut [Record] {
        let start = self.first % CAPACITY;
        &mut self.ring[start..CAPACITY.min(start + until.saturating_sub(self.first))]
    }

    pub fn swap_with_next(&mut self, index: usize) {
        self.ring.swap(index % CAPACITY, (index + 1) % CAPACITY);
    }
}

impl Index<usize> for Records {
    type Output = Record;

    #[inline(always)]
    fn index(&self, index: usize) -> &Record {
        &self.ring[index % CAPACITY]
    }
}

impl IndexMut<usize> for Records {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut Record {
        &mut self.ring[index % CAPACITY]
    }
}

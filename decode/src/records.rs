//! A wave's latest instructions, before they are tied to the code.

use std::ops::{Index, IndexMut};

use crate::Category;

const CAPACITY: usize = 256;

/// How many records stay behind when the window is drained. Later tokens can still change these,
/// and the walk looks ahead into them.
pub(crate) const KEPT: usize = 64;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Record {
    pub time: i64,
    pub end: i64,
    pub stall: i64,
    pub category: Category,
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
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len - self.first == CAPACITY
    }

    #[inline(always)]
    pub fn push(&mut self, record: Record) {
        debug_assert!(!self.is_full());
        self.ring[self.len % CAPACITY] = record;
        self.len += 1;
    }

    #[inline(always)]
    pub fn last(&self) -> Option<&Record> {
        self.len.checked_sub(1).map(|index| &self[index])
    }

    pub fn get(&self, index: usize) -> Option<&Record> {
        (index < self.len).then(|| &self[index])
    }

    pub fn remove(&mut self, index: usize) {
        self.len -= 1;
        for index in index..self.len {
            self[index] = self[index + 1];
        }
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

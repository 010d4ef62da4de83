//! The records of a wave whose address does not follow from the record before.

use std::collections::VecDeque;

use crate::Pc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Known(Pc),
    /// The wave has jumped, and a later token will say where to.
    Awaited,
    Lost,
}

/// Pairs of record index and target, by index, with no index twice.
#[derive(Default)]
pub(crate) struct Anchors(VecDeque<(usize, Target)>);

impl Anchors {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn add(&mut self, index: usize, target: Target) {
        match self.0.binary_search_by_key(&index, |anchor| anchor.0) {
            Ok(position) => self.0[position].1 = target,
            Err(position) => self.0.insert(position, (index, target)),
        }
    }

    /// Gives `pc` to the earliest of the latest jumps that await one, or else to record `next`.
    pub fn fill(&mut self, next: usize, pc: Pc) {
        let awaiting = self.0.iter_mut().rev().take_while(|anchor| anchor.1 == Target::Awaited);
        match awaiting.last() {
            Some(anchor) => anchor.1 = Target::Known(pc),
            None => self.add(next, Target::Known(pc)),
        }
    }

    /// Record `index` was removed, so those after it have moved down.
    pub fn record_removed(&mut self, index: usize) {
        let position = self.0.partition_point(|anchor| anchor.0 <= index);
        for (index, target) in self.0.split_off(position) {
            self.add(index - 1, target);
        }
    }

    /// The index of the next anchored record.
    #[inline]
    pub fn next_index(&self) -> usize {
        self.0.front().map_or(usize::MAX, |anchor| anchor.0)
    }

    pub fn pop(&mut self) -> Option<Target> {
        self.0.pop_front().map(|anchor| anchor.1)
    }
}

//! A table of counts by key, whose usual look-up reads one entry and takes no surprising branch.

type Key = (u64, u64);

const FIRST_SIZE: usize = 1 << 10;

/// Open addressing with linear probing. A count of 0 marks a free entry.
#[derive(Debug)]
pub(super) struct Tally {
    /// A power of two of them, at most a quarter in use.
    entries: Vec<(Key, u64)>,
    used: usize,
}

impl Default for Tally {
    fn default() -> Self {
        Self { entries: vec![((0, 0), 0); FIRST_SIZE], used: 0 }
    }
}

impl Tally {
    pub fn len(&self) -> usize {
        self.used
    }

    #[inline]
    pub fn count(&mut self, key: Key) {
        let home = self.home(key);
        match &mut self.entries[home] {
            (found, count @ 1..) if *found == key => *count += 1,
            _ => self.add(key, 1),
        }
    }

    /// Empties it, and keeps its room.
    pub fn drain(&mut self) -> impl Iterator<Item = (Key, u64)> {
        self.used = 0;
        self.entries.iter_mut().filter(|entry| entry.1 > 0).map(std::mem::take)
    }

    #[inline]
    fn home(&self, key: Key) -> usize {
        let product =
            u128::from(key.0 ^ 0x243f_6a88_85a3_08d3) * u128::from(key.1 ^ 0x9e37_79b9_7f4a_7c15);
        let mixed = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> 32) as usize & (self.entries.len() - 1)
    }

    #[inline(never)]
    fn add(&mut self, key: Key, count: u64) {
        let mut at = self.home(key);
        while self.entries[at].1 > 0 && self.entries[at].0 != key {
            at = (at + 1) & (self.entries.len() - 1);
        }
        self.used += usize::from(self.entries[at].1 == 0);
        self.entries[at] = (key, self.entries[at].1 + count);
        if 4 * self.used > self.entries.len() {
            let mut larger = Self { entries: vec![((0, 0), 0); 2 * self.entries.len()], used: 0 };
            self.drain().for_each(|(key, count)| larger.add(key, count));
            *self = larger;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_counts_as_a_map_does_while_it_grows_and_after_it_is_emptied() {
        let (mut tally, mut random) = (Tally::default(), fastrand::Rng::with_seed(1));
        for _ in 0..2 {
            let mut expected = BTreeMap::<Key, u64>::new();
            for key in (0..20_000).map(|_| (random.u64(..900), random.u64(..4))).chain([(0, 0)]) {
                tally.count(key);
                *expected.entry(key).or_default() += 1;
            }
            assert_eq!(tally.len(), expected.len());
            assert_eq!(tally.drain().collect::<BTreeMap<_, _>>(), expected);
        }
    }
}

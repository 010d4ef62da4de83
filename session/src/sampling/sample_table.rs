//! A table of counts by key, small enough to stay in the cache for a large kernel.

type Key = (u64, u64);

const FIRST_SIZE: usize = 1 << 10;
const FREE: u32 = u32::MAX;

/// Open addressing with linear probing. Only the small `places` are sparse; the entries lie
/// together in order of arrival, which puts the hot ones first.
#[derive(Debug)]
pub(super) struct SampleTable {
    /// Indices of `entries`. A power of two of them, at most a quarter in use.
    places: Vec<u32>,
    entries: Vec<(Key, u64)>,
}

impl Default for SampleTable {
    fn default() -> Self {
        Self { places: vec![FREE; FIRST_SIZE], entries: Vec::new() }
    }
}

impl SampleTable {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn count(&mut self, key: Key) {
        let index = self.places[self.home(key)] as usize;
        match self.entries.get_mut(index) {
            Some((found, count)) if *found == key => *count += 1,
            _ => self.count_slowly(key),
        }
    }

    /// Empties it, and keeps its room.
    pub fn drain(&mut self) -> impl Iterator<Item = (Key, u64)> {
        self.places.fill(FREE);
        self.entries.drain(..)
    }

    #[inline]
    fn home(&self, key: Key) -> usize {
        let product =
            u128::from(key.0 ^ 0x243f_6a88_85a3_08d3) * u128::from(key.1 ^ 0x9e37_79b9_7f4a_7c15);
        let mixed = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> 32) as usize & (self.places.len() - 1)
    }

    /// The place that has `key`, or else the free one where it belongs.
    fn place(&self, key: Key) -> usize {
        let mut at = self.home(key);
        while self.entries.get(self.places[at] as usize).is_some_and(|entry| entry.0 != key) {
            at = (at + 1) & (self.places.len() - 1);
        }
        at
    }

    #[inline(never)]
    fn count_slowly(&mut self, key: Key) {
        let at = self.place(key);
        if let Some((_, count)) = self.entries.get_mut(self.places[at] as usize) {
            *count += 1;
            return;
        }
        self.places[at] = self.entries.len() as u32;
        self.entries.push((key, 1));
        if 4 * self.entries.len() > self.places.len() {
            self.places = vec![FREE; 2 * self.places.len()];
            for index in 0..self.entries.len() {
                let at = self.place(self.entries[index].0);
                self.places[at] = index as u32;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_counts_as_a_map_does_while_it_grows_and_after_it_is_emptied() {
        let (mut table, mut random) = (SampleTable::default(), fastrand::Rng::with_seed(1));
        for _ in 0..2 {
            let mut expected = BTreeMap::<Key, u64>::new();
            for key in (0..20_000).map(|_| (random.u64(..900), random.u64(..4))).chain([(0, 0)]) {
                table.count(key);
                *expected.entry(key).or_default() += 1;
            }
            assert_eq!(table.len(), expected.len());
            assert_eq!(table.drain().collect::<BTreeMap<_, _>>(), expected);
        }
    }
}

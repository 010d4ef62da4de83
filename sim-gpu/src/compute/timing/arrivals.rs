//! A cache that knows when each of its entries arrived, for code and for address translations.

/// Direct-mapped. Whoever asks for an entry that is still on its way waits for it too.
#[derive(Debug, Default)]
pub(super) struct Arrivals {
    /// Allocated at the first use, since most GPUs of a test stay idle.
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    key: u64,
    arrival: u64,
}

impl Arrivals {
    /// When the entry of `key` is there. If it is missing, `fetch` says when it will be. `capacity`
    /// is a power of two, and always the same.
    #[inline(always)]
    pub fn get(&mut self, key: u64, capacity: u64, fetch: impl FnOnce() -> u64) -> u64 {
        if self.entries.is_empty() {
            self.allocate(capacity);
        }
        let entry = &mut self.entries[(key & (capacity - 1)) as usize];
        if entry.key != key {
            *entry = Entry { key, arrival: fetch() };
        }
        entry.arrival
    }

    #[cold]
    fn allocate(&mut self, capacity: u64) {
        self.entries = vec![Entry { key: u64::MAX, arrival: 0 }; capacity as usize];
    }
}

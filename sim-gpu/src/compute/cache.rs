//! Decides whether an access hits. Data always comes from memory.

use wavetap_sim_wave::AccessKind;

use crate::counters::{EventCounts, Quantity};

pub(super) const LINE_BYTES: u64 = 128;
pub(super) const SCALAR_BYTES: u64 = 16 << 10;
pub(super) const L1_BYTES: u64 = 32 << 10;
const L2_BYTES: u64 = 4 << 20;

/// A direct-mapped cache with a hashed index.
#[derive(Debug)]
pub(super) struct Cache {
    lines: u64,
    /// Allocated at the first access, since most GPUs of a test stay idle.
    tags: Vec<u32>,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        Self { lines: bytes / LINE_BYTES, tags: Vec::new() }
    }

    /// Says whether `line` was present, and makes it so.
    #[inline(always)]
    pub fn touch(&mut self, line: u64) -> bool {
        if self.tags.is_empty() {
            self.allocate();
        }
        let tag = (line >> self.lines.trailing_zeros()) as u32;
        // Without the hash, arrays a power of two apart would always evict each other.
        let index = (line ^ u64::from(tag.wrapping_mul(0x9e37_79b1) >> 16)) & (self.lines - 1);
        let tag = tag.wrapping_add(1);
        std::mem::replace(&mut self.tags[index as usize], tag) == tag
    }

    #[cold]
    fn allocate(&mut self) {
        self.tags = vec![0; self.lines as usize];
    }
}

/// The cache that the units of an XCC share. It writes back, at the latest when a kernel ends.
#[derive(Debug)]
pub(super) struct L2 {
    present: Cache,
    /// Kept only while counters run.
    dirty: Cache,
}

impl L2 {
    pub fn new() -> Self {
        Self { present: Cache::new(L2_BYTES), dirty: Cache::new(L2_BYTES) }
    }

    /// Says whether the access hits.
    #[inline(always)]
    pub fn access(&mut self, line: u64, kind: AccessKind, tally: &mut EventCounts) -> bool {
        let hits = self.present.touch(line);
        if tally.is_running {
            self.count(line, kind, hits, tally);
        }
        hits
    }

    fn count(&mut self, line: u64, kind: AccessKind, hits: bool, tally: &mut EventCounts) {
        let channel = line as usize % tally.channels;
        let mut add = |quantity, amount| tally.add(channel, quantity, amount);
        let request = match kind {
            AccessKind::Write => Quantity::L2Writes,
            AccessKind::Atomic => Quantity::L2Atomics,
            AccessKind::Read | AccessKind::Fetch => Quantity::L2Reads,
        };
        add(Quantity::L2Requests, 1);
        add(request, 1);
        add(if hits { Quantity::L2Hits } else { Quantity::L2Misses }, 1);
        if !hits && kind != AccessKind::Write {
            add(Quantity::LinesFetched, 1);
            add(Quantity::HalfLinesFetched, 2);
        }
        // A line's write to memory is counted when it becomes certain.
        if request != Quantity::L2Reads && !self.dirty.touch(line) {
            add(Quantity::HalfLinesWritten, 2);
        }
    }

    pub fn write_back(&mut self) {
        self.dirty.tags.clear();
    }
}

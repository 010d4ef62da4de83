//! When the lines arrive in the scalar cache and the instruction cache, which two units share.

use wavetap_hw::chip::pipeline::DUPLICATE_SCALAR_MISSES;

use super::arrivals::Arrivals;

#[derive(Debug, Default)]
pub(super) struct SharedCaches {
    pub code: Arrivals,
    /// The line that the scalar cache missed last.
    scalar_miss: Miss,
}

#[derive(Debug, Default)]
struct Miss {
    line: u64,
    arrival: u64,
    duplicates: u32,
}

/// What the hardware's counters call a request to one of these caches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::compute) enum Lookup {
    Hit,
    Miss,
    /// Its line was already on its way.
    Duplicate,
}

impl SharedCaches {
    pub fn note_scalar_miss(&mut self, line: u64, arrival: u64) {
        self.scalar_miss = Miss { line, arrival, duplicates: 0 };
    }

    /// For a line that the scalar cache has asked for before, when it is there.
    #[inline(always)]
    pub fn find_scalar_line(&mut self, line: u64, now: u64) -> (u64, Lookup) {
        let miss = &mut self.scalar_miss;
        if line != miss.line || miss.arrival <= now {
            return (now, Lookup::Hit);
        }
        if miss.duplicates == DUPLICATE_SCALAR_MISSES {
            return (miss.arrival, Lookup::Hit);
        }
        miss.duplicates += 1;
        (miss.arrival, Lookup::Duplicate)
    }
}

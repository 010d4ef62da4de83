//! When a wave's latest stalls began.

use std::hint::select_unpredictable;

const KEPT: usize = 16;

/// Earlier than any time.
const NONE: i64 = -1;

/// Noting a stall takes no branch, since whether an instruction stalls is a coin toss.
pub struct Stalls {
    pub latest: i64,
    /// Those before this time belong to earlier instructions.
    taken_before: i64,
    count: usize,
    times: [i64; KEPT],
}

impl Default for Stalls {
    fn default() -> Self {
        Self { latest: NONE, taken_before: 0, count: 0, times: [NONE; KEPT] }
    }
}

impl Stalls {
    #[inline(always)]
    pub fn note_if(&mut self, stalled: bool, time: i64) {
        self.latest = select_unpredictable(stalled, time, self.latest);
        self.times[self.count % KEPT] = time;
        self.count += usize::from(stalled);
    }

    /// When the stall began that held up the instruction issued at `issue`, and whether there was
    /// one. `latest` is what that field held then.
    #[inline(always)]
    pub fn take(&mut self, mut latest: i64, issue: i64) -> (i64, bool) {
        if latest >= issue {
            std::hint::cold_path();
            latest = self.kept().rfind(|&stall| stall < issue).unwrap_or(NONE);
        }
        (latest, latest >= std::mem::replace(&mut self.taken_before, issue))
    }

    pub fn first_from(&self, time: i64) -> Option<i64> {
        self.kept().find(|&stall| stall >= time.max(self.taken_before))
    }

    fn kept(&self) -> impl DoubleEndedIterator<Item = i64> {
        (self.count.saturating_sub(KEPT - 1)..self.count).map(|index| self.times[index % KEPT])
    }
}

//! For how long at least one of several waves was somewhere.

use std::ops::Range;

/// Above this many separate spans, the older half is reduced to its length.
const MAX_SPANS: usize = 4096;

/// The length of a union of time spans that arrive roughly in order.
#[derive(Default)]
pub(crate) struct Presence {
    spans: Vec<Range<u64>>,
    /// The length of the part before `horizon`.
    settled: u64,
    horizon: u64,
}

impl Presence {
    pub fn add(&mut self, span: Range<u64>) {
        self.spans.push(span);
        if self.spans.len() >= MAX_SPANS {
            self.settle(MAX_SPANS / 2);
        }
    }

    pub fn total(mut self) -> u64 {
        self.settle(self.spans.len());
        self.settled
    }

    fn settle(&mut self, count: usize) {
        self.spans.sort_unstable_by_key(|span| span.start);
        for span in self.spans.drain(..count) {
            self.settled += span.end.saturating_sub(span.start.max(self.horizon));
            self.horizon = self.horizon.max(span.end);
        }
    }
}

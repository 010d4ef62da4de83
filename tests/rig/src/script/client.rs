//! The client's contexts, and an account of its own of which dispatches they select.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use arbitrary::Arbitrary;
use wavetap_session::{ContextId, Options};

use crate::{dispatches, first_dispatch};

#[derive(Arbitrary, Clone, Copy, Debug)]
pub(super) struct Wanted {
    when: When,
    /// A third GPU never exists.
    only_gpu: Option<u8>,
    buffer: Buffer,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum When {
    Always,
    FirstDispatch,
    Dispatches { skipped: u8, more: u8 },
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Buffer {
    Default,
    Small,
}

pub(super) struct Context {
    pub id: ContextId,
    pub started: bool,
    wanted: Wanted,
    /// By load of the kernel, the dispatches that it met while started.
    seen: BTreeMap<u64, u64>,
}

/// Whether a dispatch is to have a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Due {
    No,
    /// If an earlier trace of its kernel needs a retry.
    Perhaps,
    Yes,
}

impl Wanted {
    pub fn options(self) -> Options {
        let mut options = match self.when {
            When::Always => Options::default(),
            When::FirstDispatch => first_dispatch(),
            When::Dispatches { skipped, more } => dispatches(numbers(skipped, more)),
        };
        options.gpus.extend(self.gpu());
        options.trace.buffer_size = match self.buffer {
            Buffer::Default => None,
            Buffer::Small => Some(512 << 10),
        };
        options
    }

    fn gpu(self) -> Option<u32> {
        self.only_gpu.map(|gpu| u32::from(gpu % 3))
    }
}

impl Context {
    pub fn new(id: ContextId, wanted: Wanted) -> Self {
        Self { id, started: false, wanted, seen: BTreeMap::new() }
    }

    /// Counts a dispatch.
    pub fn meet(&mut self, gpu: usize, kernel: u64) -> Due {
        if !self.started || self.wanted.gpu().is_some_and(|only| only as usize != gpu) {
            return Due::No;
        }
        let seen = self.seen.entry(kernel).or_default();
        *seen += 1;
        match self.wanted.when {
            When::FirstDispatch if *seen == 1 => Due::Yes,
            When::FirstDispatch => Due::Perhaps,
            When::Dispatches { skipped, more } if numbers(skipped, more).contains(seen) => Due::Yes,
            _ => Due::No,
        }
    }
}

fn numbers(skipped: u8, more: u8) -> RangeInclusive<u64> {
    let first = u64::from(skipped % 4) + 1;
    first..=first + u64::from(more % 8)
}

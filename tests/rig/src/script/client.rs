//! The client's contexts, and an account of its own of which dispatches they select.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use arbitrary::Arbitrary;
use wavetap_session::{
    ContextId, CounterOptions, Frames, Options, SampleOptions, Selection, What, When,
};

pub(super) const RANGE: &str = "step";

#[derive(Arbitrary, Clone, Copy, Debug)]
pub(super) struct Wanted {
    kind: Kind,
    /// A third GPU never exists.
    only_gpu: Option<u8>,
    small_buffer: bool,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Kind {
    DeviceTrace,
    FirstTrace,
    Traces(Numbers),
    CountedTraces(Numbers),
    TracesInRange,
    TracesOnTrigger,
    Frames { numbers: Numbers, retry: bool },
    FramesOnTrigger,
    DeviceCounters { at_intervals: bool },
    Counters(Numbers),
    DeviceSamples { stochastic: bool },
    Samples(Numbers),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
struct Numbers(u8);

pub(super) struct Context {
    pub id: ContextId,
    pub started: bool,
    wanted: Wanted,
    /// By load of the kernel, the dispatches that it met while started.
    seen: BTreeMap<u64, u64>,
}

/// The results that one dispatch is to have.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Owed {
    pub trace: Due,
    pub counts: Due,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Due {
    #[default]
    No,
    /// It depends on a retry, a range, a trigger or a frame, which this account does not follow.
    Perhaps,
    Yes,
}

impl Wanted {
    pub fn options(self) -> Options {
        let names = || vec!["SQ_WAVES".to_owned()];
        let counters = |interval| What::Counters(CounterOptions { names: names(), interval });
        let samples = |stochastic| What::Samples(SampleOptions { stochastic, interval: None });
        let selecting = |dispatches, range| {
            When::Dispatches(Selection { dispatches, range, ..Selection::default() })
        };
        let these = |numbers: Numbers| selecting(vec![numbers.range()], None);
        let frames = |numbers, retry| When::Frames(Frames { marker: None, numbers, retry });
        let (what, when) = match self.kind {
            Kind::DeviceTrace => (What::Trace, When::Always),
            Kind::FirstTrace | Kind::TracesOnTrigger => (What::Trace, selecting(vec![], None)),
            Kind::Traces(numbers) => (What::Trace, these(numbers)),
            Kind::CountedTraces(numbers) => (What::CountedTrace(names()), these(numbers)),
            Kind::TracesInRange => (What::Trace, selecting(vec![], Some(RANGE.to_owned()))),
            Kind::Frames { numbers, retry } => {
                let (first, last) = numbers.range().into_inner();
                (What::Trace, frames(vec![first - 1..=last - 1], retry))
            }
            Kind::FramesOnTrigger => (What::Trace, frames(vec![], true)),
            Kind::DeviceCounters { at_intervals } => {
                (counters(at_intervals.then_some(Duration::from_secs(1))), When::Always)
            }
            Kind::Counters(numbers) => (counters(None), these(numbers)),
            Kind::DeviceSamples { stochastic } => (samples(stochastic), When::Always),
            Kind::Samples(numbers) => (samples(false), these(numbers)),
        };
        let on_trigger = matches!(self.kind, Kind::TracesOnTrigger | Kind::FramesOnTrigger);
        let (gpus, trigger) =
            (Vec::from_iter(self.gpu()), on_trigger.then(|| "a signal".to_owned()));
        let mut options = Options { what, when, gpus, trigger, ..Options::default() };
        options.trace.buffer_size = self.small_buffer.then_some(512 << 10);
        options
    }

    fn gpu(self) -> Option<u32> {
        self.only_gpu.map(|gpu| u32::from(gpu % 3))
    }
}

impl Numbers {
    /// Up to eight numbers, from 1 to 4 on.
    fn range(self) -> RangeInclusive<u64> {
        let first = u64::from(self.0 % 4) + 1;
        first..=first + u64::from(self.0 / 4 % 8)
    }
}

impl Context {
    pub fn new(id: ContextId, wanted: Wanted) -> Self {
        Self { id, started: false, wanted, seen: BTreeMap::new() }
    }

    /// Counts a dispatch, and adds what it wants of it to `owed`.
    pub fn meet(&mut self, gpu: usize, kernel: u64, owed: &mut Owed) {
        if !self.started || self.wanted.gpu().is_some_and(|only| only as usize != gpu) {
            return;
        }
        let seen = self.seen.entry(kernel).or_default();
        *seen += 1;
        let among =
            |numbers: Numbers| if numbers.range().contains(seen) { Due::Yes } else { Due::No };
        match self.wanted.kind {
            Kind::FirstTrace if *seen == 1 => owed.trace = Due::Yes,
            Kind::Traces(numbers) | Kind::CountedTraces(numbers) => owed.trace = among(numbers),
            Kind::FirstTrace
            | Kind::TracesInRange
            | Kind::TracesOnTrigger
            | Kind::Frames { .. }
            | Kind::FramesOnTrigger => owed.trace = Due::Perhaps,
            Kind::Counters(numbers) => owed.counts = among(numbers),
            Kind::DeviceTrace
            | Kind::DeviceCounters { .. }
            | Kind::DeviceSamples { .. }
            | Kind::Samples(_) => {}
        }
    }
}

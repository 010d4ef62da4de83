//! Turns a few bytes of a script into a context's options, so that every option is played.

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::time::Duration;

use arbitrary::Arbitrary;
use wavetap_session::{
    CounterOptions, Frames, Options, SampleOptions, Selection, TraceOptions, What, When,
};
use wavetap_sim::Matmul;

pub(super) const RANGE: &str = "step";
pub(super) const MARK: &str = "flip";

#[derive(Arbitrary, Clone, Copy, Debug)]
pub(super) struct Wanted {
    kind: u8,
    numbers: u8,
    filter: u8,
    switches: u8,
    settings: u8,
    gpus: u8,
}

impl Wanted {
    pub fn options(self) -> Options {
        let names = vec!["SQ_WAVES".to_owned()];
        let counters = |interval| What::Counters(CounterOptions { names: names.clone(), interval });
        let samples = What::Samples(SampleOptions { stochastic: self.is_on(0), interval: None });
        let dispatches = || When::Dispatches(self.selection());
        let (what, when) = match self.kind % 12 {
            0 => (What::Trace, When::Always),
            1..=3 => (What::Trace, dispatches()),
            4 => {
                let consecutive = NonZero::new(u64::from(self.kind / 12 % 4) + 1);
                (What::Trace, When::Dispatches(Selection { consecutive, ..self.selection() }))
            }
            5 | 6 => (What::Trace, When::Frames(self.frames())),
            7 => (What::CountedTrace(names.clone()), dispatches()),
            8 => (counters(self.is_on(0).then_some(Duration::from_secs(1))), When::Always),
            9 => (counters(None), dispatches()),
            10 => (samples, When::Always),
            _ => (samples, dispatches()),
        };
        let trigger = (self.switches % 8 == 7).then(|| "a signal".to_owned());
        // A third GPU never exists.
        let gpus = Vec::from_iter((self.gpus % 8).checked_sub(5).map(u32::from));
        Options { what, when, gpus, trigger, trace: self.trace_options() }
    }

    fn is_on(self, switch: u8) -> bool {
        self.switches >> (3 + switch) & 1 == 1
    }

    fn selection(self) -> Selection {
        let name = |name: &str| Some(name.to_owned());
        let (kernel, exclude) = match self.filter % 8 {
            0 => (name(Matmul::KERNEL), None),
            1 => (name("absent"), None),
            2 => (None, name(Matmul::KERNEL)),
            3 => (None, name("absent")),
            _ => (None, None),
        };
        Selection {
            kernel,
            exclude,
            dispatches: Vec::from_iter(self.is_on(1).then(|| self.numbers_from(1))),
            range: (self.filter / 8).is_multiple_of(4).then(|| RANGE.to_owned()),
            serialize_all: self.is_on(2),
            ..Selection::default()
        }
    }

    fn frames(self) -> Frames {
        let marker = [None, Some(MARK), Some(RANGE), Some(Matmul::KERNEL)];
        Frames {
            marker: marker[usize::from(self.filter % 4)].map(str::to_owned),
            numbers: Vec::from_iter((self.filter < 224).then(|| self.numbers_from(0))),
            retry: self.is_on(2),
        }
    }

    /// Up to eight numbers, of which the first is one of the lowest four.
    fn numbers_from(self, lowest: u64) -> RangeInclusive<u64> {
        let first = lowest + u64::from(self.numbers % 4);
        first..=first + u64::from(self.numbers / 4 % 8)
    }

    fn trace_options(self) -> TraceOptions {
        let default = TraceOptions::default();
        match self.settings % 12 {
            0..=2 => TraceOptions { buffer_size: Some(512 << 10), ..default },
            3 => TraceOptions { first_slice: Some(256 << 10), ..default },
            // A small dispatch misses this unit or this engine, which can call for a retry.
            4 => TraceOptions { target_cu: Some(1), ..default },
            5 => TraceOptions { se_mask: Some(0b10), ..default },
            6 => TraceOptions { simd_mask: Some(0b0010), ..default },
            7 => TraceOptions { simd_select: Some(1), counter_period: Some(4), ..default },
            8 => TraceOptions { waves_only: true, count_target_only: true, ..default },
            _ => default,
        }
    }
}

//! Which service a context uses.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wavetap_core::Service;
use wavetap_hw::counters::{CounterSets, Refusal, Selection};
use wavetap_hw::{Target, trace};

use crate::{CounterOptions, SampleOptions, TraceOptions, When};

/// Reading device-wide counters takes a round trip to the GPU.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
/// How seldom counters go into a trace: on an MI300X, four of them every 640 cycles.
const PERIOD_IN_TRACE: u32 = 16;

/// What a context records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum What {
    #[default]
    Trace,
    /// A gfx9 trace that also holds these SQ counters. `NAME:0x3` counts on some SIMDs only.
    CountedTrace(Vec<String>),
    /// Of every dispatch that the selection's filters pass, unless it gives numbers.
    Samples(SampleOptions),
    /// Likewise; with [`When::Always`], of the whole GPU.
    Counters(CounterOptions),
    /// The start and end of each dispatch, with the program's ranges. With [`When::Always`] that is
    /// every dispatch, the runtime's own included. It runs beside a context of any other kind.
    Times,
}

/// A service, and a time for it, that do not go together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    #[error("only a plain trace can take frames or consecutive dispatches")]
    Frames,
    #[error("a trace of the whole GPU cannot hold counters")]
    CountedDeviceTrace,
    #[error("counters of single dispatches have no interval")]
    IntervalOfDispatches,
    #[error("counters can be read at most once in a millisecond")]
    ShortInterval,
    #[error(
        "the hottest kernels can only be traced, and one dispatch at a time of wavetap's choice"
    )]
    Hottest,
}

impl What {
    /// The sets of counters that it names, as `target` has them. Several can take turns only if
    /// single dispatches are counted.
    pub fn counters(&self, target: Target, when: &When) -> Result<Vec<Selection>, Refusal> {
        Ok(match (self, when) {
            (Self::Counters(options), When::Dispatches(_)) => {
                CounterSets::new(target, &options.names)?.sets
            }
            (Self::Counters(options), _) => vec![Selection::new(target, &options.names)?],
            _ => self.selection_in_trace(target)?.into_iter().collect(),
        })
    }

    fn selection_in_trace(&self, target: Target) -> Result<Option<Selection>, Refusal> {
        let Self::CountedTrace(names) = self else { return Ok(None) };
        let selection = Selection::new(target, names.iter().map(|name| split_simds(name).0))?;
        selection.trace_events()?;
        Ok(Some(selection))
    }

    /// The settings of the counters in its trace, and their names.
    pub(crate) fn counters_in_trace(
        &self,
        target: Target,
        options: TraceOptions,
    ) -> Result<(Option<trace::Counters>, Vec<String>), Refusal> {
        let Some(selection) = self.selection_in_trace(target)? else {
            return Ok((None, Vec::new()));
        };
        let mut events = selection.trace_events()?;
        let names = if let Self::CountedTrace(names) = self { &names[..] } else { &[] };
        for (counter, (_, simds)) in selection.counters.iter().zip(&mut events) {
            let given = names
                .iter()
                .map(|name| split_simds(name))
                .find(|(name, _)| name.eq_ignore_ascii_case(counter.name));
            *simds = given.and_then(|(_, mask)| mask).unwrap_or(*simds);
        }
        let rate = options.counter_period.unwrap_or(PERIOD_IN_TRACE).clamp(1, 32) - 1;
        let settings = trace::Counters { events, rate, cu_mask: u32::MAX };
        Ok((Some(settings), selection.counters.iter().map(|it| it.name.to_owned()).collect()))
    }

    pub(crate) fn service(&self) -> Service {
        match self {
            Self::Trace => Service::Trace,
            Self::CountedTrace(_) => Service::CountedTrace,
            Self::Samples(_) => Service::Sampling,
            Self::Counters(_) => Service::Counters,
            Self::Times => Service::Times,
        }
    }

    pub(crate) fn check(&self, when: &When) -> Result<(), Mismatch> {
        if let When::Dispatches(selection) = when
            && selection.hottest.is_some()
        {
            let has_numbers = !selection.dispatches.is_empty() || selection.consecutive.is_some();
            if has_numbers || !self.service().uses_trace_unit() {
                return Err(Mismatch::Hottest);
            }
        }
        match (self, when) {
            (Self::Trace, _) => Ok(()),
            (
                _,
                When::Frames(_) | When::Dispatches(crate::Selection { consecutive: Some(_), .. }),
            ) => Err(Mismatch::Frames),
            (Self::CountedTrace(_), When::Always) => Err(Mismatch::CountedDeviceTrace),
            (Self::Counters(CounterOptions { interval: Some(interval), .. }), when) => match when {
                When::Always if *interval < SHORTEST_INTERVAL => Err(Mismatch::ShortInterval),
                When::Always => Ok(()),
                _ => Err(Mismatch::IntervalOfDispatches),
            },
            _ => Ok(()),
        }
    }
}

/// `NAME:MASK`, with the mask in hexadecimal. Anything else is all name, and is refused as one.
fn split_simds(counter: &str) -> (&str, Option<u32>) {
    let split = counter.split_once(':').and_then(|(name, mask)| {
        let mask = u32::from_str_radix(mask.trim_start_matches("0x"), 16).ok()?;
        (1..=0xf).contains(&mask).then_some((name, Some(mask)))
    });
    split.unwrap_or((counter, None))
}

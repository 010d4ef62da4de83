//! Turns the services that a user asks for into the contexts that record them.

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use wavetap_handover::typed;
use wavetap_session::{
    CounterOptions, Options, SampleOptions, Selection, TraceOptions, What, When,
};

use crate::{Error, Machine};

/// The default intervals on a simulated GPU, where a kernel may last a few microseconds.
const SIMULATED_MICROSECONDS: u64 = 1;
const SIMULATED_CYCLES: u64 = 2048;

/// What to record. The default is a thread trace alone.
#[derive(Clone, Debug, Default)]
pub struct Services {
    /// A thread trace, even beside another service.
    pub trace: bool,
    pub trace_options: TraceOptions,
    /// The start and end of every dispatch.
    pub times: bool,
    /// Times, and a trace of each of this many kernels that cost most.
    pub hottest: Option<NonZero<u32>>,
    pub samples: Option<SampleMethod>,
    pub sample_interval: Option<SampleInterval>,
    /// Names of counters. One entry may hold several, with commas or spaces between.
    pub counters: Vec<String>,
    /// Reads the counters of the whole GPU this often, and not those of each dispatch.
    pub interval: Option<Duration>,
    /// Empty for all.
    pub gpus: Vec<RangeInclusive<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleMethod {
    HostTrap,
    Stochastic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleInterval {
    /// In the method's own unit.
    Number(u64),
    Cycles(u64),
    Time(Duration),
}

impl Services {
    /// Gives a context for each service. `options` says when they record.
    pub fn contexts(&self, mut options: Options, machine: &Machine) -> Result<Vec<Options>, Error> {
        // Each range is cut just past the limit, so that a vast one is refused and not spelt out.
        let gpus = self.gpus.iter().flat_map(|range| range.clone().take(65));
        options.gpus = gpus.map(|gpu| gpu.try_into().unwrap_or(u32::MAX)).collect();
        options.trace = self.trace_options;
        if self.interval.is_some() && matches!(options.when, When::Dispatches(_)) {
            options.when = When::Always;
        }

        let services = self.services_beside_times(machine)?;
        if services.is_empty() {
            return Ok(vec![only_times(options)?]);
        }
        let mut contexts = Vec::new();
        for what in services {
            let is_trace = matches!(what, What::Trace | What::CountedTrace(_));
            let mut context = Options { what, ..options.clone() };
            if is_trace && let When::Dispatches(selection) = &mut context.when {
                selection.hottest = self.hottest;
            }
            contexts.push(context);
        }
        // Beside another service, every dispatch is timed, whichever that service selects.
        if self.times {
            contexts.push(Options { what: What::Times, gpus: options.gpus, ..Options::default() });
        }
        Ok(contexts)
    }

    fn services_beside_times(&self, machine: &Machine) -> Result<Vec<What>, Error> {
        let words = self.counters.iter().flat_map(|list| list.split([',', ' ', '\t', '\n']));
        let names: Vec<_> = words.filter(|name| !name.is_empty()).map(str::to_owned).collect();
        let has_counters = !self.counters.is_empty();
        let has_other_service = self.times || self.samples.is_some() || has_counters;
        let has_trace = self.trace || self.hottest.is_some() || !has_other_service;
        if !has_trace && self.trace_options != TraceOptions::default() {
            return Err(Error::refused(
                "the trace's settings need `trace`",
                "add it beside `times`, `samples` or `counters`",
            ));
        }

        let mut services = Vec::new();
        if let Some(method) = self.samples {
            if has_counters {
                let remedy = format!(
                    "record once with `samples` and once with `counters={}`, then give `wavetap report` both captures",
                    names.join(",")
                );
                return Err(Error::refused(
                    "sampling together with counters can hang the GPU",
                    remedy,
                ));
            }
            services.push(What::Samples(self.sampling(method, machine)?));
        }
        match (has_trace, has_counters) {
            (true, true) => services.push(What::CountedTrace(names)),
            (true, false) => services.push(What::Trace),
            (false, true) => {
                services.push(What::Counters(CounterOptions { names, interval: self.interval }))
            }
            (false, false) => {}
        }
        Ok(services)
    }

    fn sampling(&self, method: SampleMethod, machine: &Machine) -> Result<SampleOptions, Error> {
        use SampleInterval::{Cycles, Number, Time};
        let stochastic = method == SampleMethod::Stochastic;
        let interval = match (self.sample_interval, stochastic) {
            (None, true) => machine.is_simulated().then_some(SIMULATED_CYCLES),
            (None, false) => machine.is_simulated().then_some(SIMULATED_MICROSECONDS),
            (Some(Number(number)), _) | (Some(Cycles(number)), true) => Some(number),
            (Some(Time(time)), false) if time.subsec_nanos().is_multiple_of(1000) => {
                Some(time.as_micros() as u64)
            }
            (Some(_), false) => {
                let remedy = "give `sample_interval` such as 100us";
                return Err(Error::refused("host-trap samples come at whole microseconds", remedy));
            }
            (Some(Time(_)), true) => {
                let remedy = "give `sample_interval` such as 65536cycles";
                return Err(Error::refused("stochastic samples count cycles", remedy));
            }
        };
        Ok(SampleOptions { stochastic, interval })
    }
}

/// With no other service, the options that say when to record choose which dispatches are timed.
fn only_times(mut options: Options) -> Result<Options, Error> {
    match &options.when {
        When::Frames(_) | When::Dispatches(Selection { consecutive: Some(_), .. }) => {
            let reason = "frames and `consecutive` choose what is traced";
            return Err(Error::refused(reason, "add `trace`, or leave them out"));
        }
        When::Dispatches(all) if *all == Selection::default() && options.trigger.is_none() => {
            options.when = When::Always;
        }
        _ => {}
    }
    Ok(Options { what: What::Times, ..options })
}

impl FromStr for SampleInterval {
    type Err = String;

    /// Reads `100us`, `65536cycles` or a number alone.
    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().strip_suffix("cycles") {
            Some(cycles) => typed::number(cycles).map(Self::Cycles),
            None => typed::number(text)
                .map(Self::Number)
                .or_else(|_| typed::duration(text).map(Self::Time)),
        }
    }
}

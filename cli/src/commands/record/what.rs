//! The options that say what to record.

use std::num::NonZero;
use std::time::Duration;

use anyhow::{bail, ensure};
use wavetap_api::{
    self as api, CounterOptions, Options, SampleOptions, Selection, TraceOptions, When,
};

use crate::typed::{self, List};

/// Intervals under --sim, where a kernel may last a few microseconds.
const SIMULATED_MICROSECONDS: u64 = 1;
const SIMULATED_CYCLES: u64 = 2048;

#[derive(clap::Args)]
#[command(next_help_heading = "What")]
pub struct What {
    /// Record a thread trace (the default)
    #[arg(long)]
    trace: bool,

    /// Take the GPU's start and end of every dispatch, with ROCTx ranges; nothing is serialised
    #[arg(long)]
    times: bool,

    /// Time every dispatch, and trace a warm one of each of the N kernels that cost most
    #[arg(long, value_name = "N", value_parser = kernel_count, conflicts_with_all = ["dispatch", "consecutive", "frame", "frame_marker", "from_start", "interval"])]
    hottest: Option<NonZero<u32>>,

    /// Sample where the waves of the whole GPU are; stochastic samples also say why a wave waits
    #[arg(long, value_name = "METHOD", num_args = 0..=1, require_equals = true, default_missing_value = "host-trap", ignore_case = true)]
    samples: Option<Method>,

    /// Such as 100us, or for stochastic samples 65536cycles [default: 512us, 1048576cycles; shorter with --sim]
    #[arg(long, value_name = "TIME", requires = "samples", value_parser = sample_interval)]
    sample_interval: Option<SampleInterval>,

    /// Count these for each dispatch, or with --trace inside the trace; `wavetap counters` lists them
    #[arg(long, value_name = "A,B")]
    counters: Vec<String>,

    /// Count for the whole GPU instead, and read this often, such as 10ms
    #[arg(long, value_name = "TIME", requires = "counters", value_parser = typed::duration, conflicts_with_all = ["trace", "kernel", "dispatch", "range", "trigger_file", "trigger_signal"])]
    interval: Option<Duration>,

    /// For all traced engines together [default: 32MiB each, and more on a retry]
    #[arg(long, value_name = "SIZE", value_parser = typed::size)]
    buffer_size: Option<u64>,

    /// The compute unit of each engine whose instructions are traced [default: 1, or one that works]
    #[arg(long, value_name = "N", value_parser = typed::number::<u32>)]
    target_cu: Option<u32>,

    /// The shader engines to trace [default: 0x55555555]
    #[arg(long, value_name = "MASK", value_parser = typed::number::<u64>)]
    se_mask: Option<u64>,

    /// The SIMDs to trace; from gfx10 on, just one [default: all]
    #[arg(long, value_name = "MASK", value_parser = typed::number::<u32>)]
    simd_mask: Option<u32>,

    /// The same as rocprofv3 has it: a mask on gfx9, and from gfx10 on one SIMD's number
    #[arg(long, value_name = "N", value_parser = typed::number::<u32>, conflicts_with = "simd_mask", hide_short_help = true)]
    simd_select: Option<u32>,

    /// How seldom counters go into the trace, from 1 to 32 [default: 16]
    #[arg(long, value_name = "N", requires_all = ["trace", "counters"], value_parser = clap::value_parser!(u32).range(1..=32), hide_short_help = true)]
    counter_period: Option<u32>,

    /// Put only the traced compute unit's counters into the trace
    #[arg(long, requires_all = ["trace", "counters"], hide_short_help = true)]
    count_target_only: bool,

    /// Trace only when waves start and end, so that a long run fits in the buffer
    #[arg(long)]
    waves_only: bool,

    /// Only these GPUs, counted from 0 among those that ROCR_VISIBLE_DEVICES leaves
    #[arg(long, value_name = "LIST", value_parser = typed::list)]
    gpu: Vec<List>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Method {
    #[value(alias = "host_trap")]
    HostTrap,
    Stochastic,
}

/// A number alone is in the method's own unit.
#[derive(Clone, Copy)]
enum SampleInterval {
    Number(u64),
    Cycles(u64),
    Time(Duration),
}

fn sample_interval(text: &str) -> Result<SampleInterval, String> {
    match text.trim().to_ascii_lowercase().strip_suffix("cycles") {
        Some(cycles) => typed::number(cycles).map(SampleInterval::Cycles),
        None => typed::number(text)
            .map(SampleInterval::Number)
            .or_else(|_| typed::duration(text).map(SampleInterval::Time)),
    }
}

fn kernel_count(text: &str) -> Result<NonZero<u32>, String> {
    NonZero::new(typed::number(text)?).ok_or_else(|| "give 1 or more".to_owned())
}

impl What {
    /// Gives a context for each service. `options` must have its `when` already.
    pub fn apply(mut self, mut options: Options, simulated: bool) -> anyhow::Result<Vec<Options>> {
        self.trace |= self.hottest.is_some();
        let service = self.service(simulated)?;
        let also_trace = (self.trace && self.samples.is_some()).then_some(api::What::Trace);
        if self.interval.is_some() && matches!(options.when, When::Dispatches(_)) {
            options.when = When::Always;
        }
        // Each range is cut just past the limit, so that a vast one is refused and not spelt out.
        let gpus = List::join(self.gpu).into_iter().flat_map(|range| range.take(65));
        options.gpus = gpus.map(|gpu| gpu.try_into().unwrap_or(u32::MAX)).collect();
        let Self {
            target_cu,
            se_mask,
            simd_mask,
            simd_select,
            buffer_size,
            counter_period,
            count_target_only,
            waves_only,
            ..
        } = self;
        options.trace = TraceOptions {
            waves_only,
            target_cu,
            se_mask,
            simd_mask,
            simd_select,
            buffer_size,
            counter_period,
            count_target_only,
            ..TraceOptions::default()
        };
        if service == api::What::Times {
            return Ok(vec![only_times(options)?]);
        }
        let mut contexts = Vec::new();
        for what in [service].into_iter().chain(also_trace) {
            let is_trace = matches!(what, api::What::Trace | api::What::CountedTrace(_));
            let mut context = Options { what, ..options.clone() };
            if is_trace && let When::Dispatches(selection) = &mut context.when {
                selection.hottest = self.hottest;
            }
            contexts.push(context);
        }
        // The options that say when to record are for the other service.
        if self.times {
            contexts.push(Options {
                what: api::What::Times,
                gpus: options.gpus,
                ..Options::default()
            });
        }
        Ok(contexts)
    }

    fn service(&self, simulated: bool) -> anyhow::Result<api::What> {
        let words = self.counters.iter().flat_map(|list| list.split([',', ' ', '\t', '\n']));
        let names: Vec<_> = words.filter(|name| !name.is_empty()).map(str::to_owned).collect();
        let sets_trace = self.waves_only
            || self.buffer_size.or(self.se_mask).is_some()
            || self.target_cu.or(self.simd_mask).or(self.simd_select).is_some();
        let only_others =
            !self.trace && (self.times || self.samples.is_some() || !self.counters.is_empty());
        ensure!(
            !(sets_trace && only_others),
            "the trace's settings need --trace, beside --times, --samples or --counters"
        );
        Ok(match (self.samples, self.counters.is_empty(), self.trace) {
            (Some(_), false, _) => bail!(
                "sampling together with counters can hang the GPU; record once with --samples and once with --counters {}, then give `wavetap report` both captures",
                names.join(",")
            ),

            (Some(method), ..) => api::What::Samples(self.sampling(method, simulated)?),
            (None, true, false) if self.times => api::What::Times,
            (None, true, _) => api::What::Trace,
            (None, false, true) => api::What::CountedTrace(names),
            (None, false, false) => {
                api::What::Counters(CounterOptions { names, interval: self.interval })
            }
        })
    }

    fn sampling(&self, method: Method, simulated: bool) -> anyhow::Result<SampleOptions> {
        use SampleInterval::{Cycles, Number, Time};
        let stochastic = method == Method::Stochastic;
        let interval = match (self.sample_interval, stochastic) {
            (None, true) => simulated.then_some(SIMULATED_CYCLES),
            (None, false) => simulated.then_some(SIMULATED_MICROSECONDS),
            (Some(Number(number)), _) | (Some(Cycles(number)), true) => Some(number),
            (Some(Time(time)), false) if time.subsec_nanos().is_multiple_of(1000) => {
                Some(time.as_micros() as u64)
            }
            (Some(_), false) => bail!(
                "host-trap samples come at whole microseconds; give --sample-interval such as 100us"
            ),
            (Some(Time(_)), true) => {
                bail!("stochastic samples count cycles; give --sample-interval such as 65536cycles")
            }
        };
        Ok(SampleOptions { stochastic, interval })
    }
}

/// With no other service, the options that say when to record choose which dispatches are timed.
fn only_times(mut options: Options) -> anyhow::Result<Options> {
    match &options.when {
        When::Frames(_) | When::Dispatches(Selection { consecutive: Some(_), .. }) => {
            bail!("frames and --consecutive choose what is traced; add --trace, or leave them out")
        }
        When::Dispatches(all) if *all == Selection::default() && options.trigger.is_none() => {
            options.when = When::Always;
        }
        _ => {}
    }
    Ok(Options { what: api::What::Times, ..options })
}

//! The options that say what to record.

use std::num::NonZero;
use std::time::Duration;

use wavetap_api::TraceOptions;
use wavetap_api::launch::{SampleInterval, SampleMethod, Services};

use crate::typed::{self, List};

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
    #[arg(long, value_name = "TIME", requires = "samples")]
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

fn kernel_count(text: &str) -> Result<NonZero<u32>, String> {
    NonZero::new(typed::number(text)?).ok_or_else(|| "give 1 or more".to_owned())
}

impl From<What> for Services {
    fn from(what: What) -> Self {
        Self {
            trace: what.trace,
            trace_options: TraceOptions {
                waves_only: what.waves_only,
                target_cu: what.target_cu,
                se_mask: what.se_mask,
                simd_mask: what.simd_mask,
                simd_select: what.simd_select,
                buffer_size: what.buffer_size,
                counter_period: what.counter_period,
                count_target_only: what.count_target_only,
                ..TraceOptions::default()
            },
            times: what.times,
            hottest: what.hottest,
            samples: what.samples.map(|method| match method {
                Method::HostTrap => SampleMethod::HostTrap,
                Method::Stochastic => SampleMethod::Stochastic,
            }),
            sample_interval: what.sample_interval,
            counters: what.counters,
            interval: what.interval,
            gpus: List::join(what.gpu),
        }
    }
}

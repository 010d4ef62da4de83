//! `wavetap check`: starts a trace before the runtime on simulated GPUs, many times over.

use std::fmt;
use std::io::{self, Write};
use std::num::NonZero;

use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use serde::Serialize;
use wavetap_api::analysis::{Grouped, Percent, plural};
use wavetap_api::check::{self, Ending, GPUS};

use crate::exit::Exit;

const EXAMPLES: &str = "\
Each run starts a trace on 8 simulated GPUs before the runtime is up, executes a kernel and decodes
its trace. The exit status is 1 if any run hangs or fails.

Examples:
  wavetap check --runs 10000
  wavetap check --order early     hangs in about one run in four";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// When the trace hardware is programmed
    #[arg(long, value_enum, default_value_t)]
    order: StartOrder,

    /// How many runs to make
    #[arg(long, value_name = "N", default_value = "1000")]
    runs: NonZero<u64>,

    /// The first run's seed. Each later run takes the next
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,

    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum StartOrder {
    /// After queues are interposed, as wavetap does
    #[default]
    Interposed,
    /// While resources are being built, past wavetap's core: the order that hung real GPUs
    Early,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Serialize)]
struct Report {
    order: StartOrder,
    simulated: bool,
    gpus: usize,
    seed: u64,
    runs: u64,
    #[serde(flatten)]
    outcomes: Outcomes,
}

#[derive(Default, Serialize)]
struct Outcomes {
    hangs: u64,
    traces_decoded: u64,
    /// Runs that neither hung nor gave a right product and a whole trace.
    failures: u64,
    /// The seed of the first run that hung.
    hang_seed: Option<u64>,
    first_failure: Option<Failure>,
}

#[derive(Serialize)]
struct Failure {
    seed: u64,
    reason: String,
}

pub fn run(Args { order, runs, seed, format }: Args) -> anyhow::Result<Exit> {
    let style = ProgressStyle::with_template("checking {wide_bar} {human_pos} of {human_len}")?;
    let bar = ProgressBar::new(runs.get()).with_style(style);
    let outcomes = (0..runs.get())
        .into_par_iter()
        .map(|number| seed.wrapping_add(number))
        .map(|seed| Outcomes::of(seed, check::run(order.into(), seed)))
        .inspect(|_| bar.inc(1))
        .reduce(Outcomes::default, Outcomes::followed_by);
    bar.finish_and_clear();

    let passed = outcomes.traces_decoded == runs.get();
    let report = Report { order, simulated: true, gpus: GPUS, seed, runs: runs.get(), outcomes };
    let text = match format {
        Format::Text => report.to_string(),
        Format::Json => serde_json::to_string_pretty(&report)? + "\n",
    };
    let written = io::stdout().write_all(text.as_bytes());
    // A failed check stays one when its reader has left.
    Ok(if passed { written.map(|()| Exit::DONE)? } else { Exit::CHECK_FAILED })
}

impl From<StartOrder> for check::StartOrder {
    fn from(order: StartOrder) -> Self {
        match order {
            StartOrder::Interposed => Self::Interposed,
            StartOrder::Early => Self::Early,
        }
    }
}

impl Outcomes {
    fn of(seed: u64, ending: Ending) -> Self {
        match ending {
            Ending::Decoded => Self { traces_decoded: 1, ..Self::default() },
            Ending::Hang => Self { hangs: 1, hang_seed: Some(seed), ..Self::default() },
            Ending::Failure(error) => {
                let first_failure = Some(Failure { seed, reason: error.to_string() });
                Self { failures: 1, first_failure, ..Self::default() }
            }
        }
    }

    fn followed_by(self, later: Self) -> Self {
        Self {
            hangs: self.hangs + later.hangs,
            traces_decoded: self.traces_decoded + later.traces_decoded,
            failures: self.failures + later.failures,
            hang_seed: self.hang_seed.or(later.hang_seed),
            first_failure: self.first_failure.or(later.first_failure),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { order, gpus, runs, outcomes, .. } = self;
        let (name, when) = match order {
            StartOrder::Interposed => ("interposed", "after"),
            StartOrder::Early => ("early", "before"),
        };
        let replay = |seed| format!("wavetap check --order {name} --runs 1 --seed {seed}");
        let share = Percent(outcomes.hangs as f64 / *runs as f64);
        let runs = plural(*runs, "run");
        writeln!(out, "{runs} on {gpus} simulated GPUs, programmed {when} queue interposition")?;
        writeln!(out, "  hangs           {} ({share})", Grouped(outcomes.hangs))?;
        writeln!(out, "  traces decoded  {}", Grouped(outcomes.traces_decoded))?;
        if let Some(Failure { seed, reason }) = &outcomes.first_failure {
            writeln!(out, "  other failures  {}", Grouped(outcomes.failures))?;
            writeln!(out, "The first failure: {reason}\nReplay it: {}", replay(seed))?;
        }
        if let Some(seed) = &outcomes.hang_seed {
            writeln!(out, "Replay the first hang: {}", replay(seed))?;
        }
        Ok(())
    }
}

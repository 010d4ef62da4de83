//! `wavetap record`: runs a program and traces its kernels.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use wavetap_analysis::plural;
use wavetap_capture::{Capture, Shortfall, Status};
use wavetap_session::{InvalidOptions, Options, Selection, TraceOptions, When};

use crate::exit::{Exit, say};
use crate::launch;
use crate::typed::{self, List};

const EXAMPLES: &str = "\
Examples:
  wavetap record -- ./program                  the first dispatch of each kernel
  wavetap record --kernel gemm --dispatch 100 -o gemm.wavetap -- python train.py
  wavetap record --sim -- ./program            with no GPU";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    what: What,
    #[command(flatten)]
    when: Timing,
    #[command(flatten, next_help_heading = "Run")]
    launch: launch::Args,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What")]
struct What {
    /// Record a thread trace (the default)
    #[arg(long)]
    trace: bool,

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

    /// Only these GPUs, counted from 0 among those that ROCR_VISIBLE_DEVICES leaves
    #[arg(long, value_name = "LIST", value_parser = typed::list)]
    gpu: Vec<List>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "When")]
struct Timing {
    /// Only kernels whose name matches
    #[arg(long, value_name = "REGEX")]
    kernel: Option<String>,

    /// These dispatches of each kernel, counted from 1 [default: the first]
    #[arg(long, value_name = "N[-M]", value_parser = typed::list)]
    dispatch: Vec<List>,

    /// Trace the whole GPU, from before the runtime starts until the program ends
    #[arg(long, conflicts_with_all = ["kernel", "dispatch"])]
    from_start: bool,

    /// Start nothing: the program starts and stops its own contexts through wavetap.h
    #[arg(long, conflicts_with_all = ["kernel", "dispatch", "from_start", "What"])]
    manual: bool,
}

pub fn run(Args { what, when, launch }: Args) -> anyhow::Result<Exit> {
    let manual = when.manual;
    let options = options(what, when)?;
    launch.machine.check(&options)?;
    let ended = launch::run(&launch, Some(options).filter(|_| !manual))?;

    let mut captures = ended.captures();
    if captures.is_empty() {
        captures.push(ended.write_empty_capture().context("cannot write the capture")?);
    }
    let status = sum_up(&captures);
    // Under a rank launcher, any failure would abort the other ranks.
    let incomplete = status != Status::Complete && ended.who.rank.is_none();
    Ok(if ended.exit == Exit::DONE && incomplete { Exit::INCOMPLETE } else { ended.exit })
}

fn options(what: What, when: Timing) -> anyhow::Result<Options> {
    let ranges = |lists: Vec<List>| lists.into_iter().flat_map(|List(ranges)| ranges);
    // Each range is cut just past the limit, so that a vast one is refused and not spelt out.
    let gpus = ranges(what.gpu)
        .flat_map(|range| range.take(65))
        .map(|gpu| gpu.try_into().unwrap_or(u32::MAX));
    let selection = Selection { kernel: when.kernel, dispatches: ranges(when.dispatch).collect() };
    let What { target_cu, se_mask, simd_mask, buffer_size, .. } = what;
    let options = Options {
        gpus: gpus.collect(),
        when: if when.from_start { When::Always } else { When::Dispatches(selection) },
        trace: TraceOptions { target_cu, se_mask, simd_mask, buffer_size },
    };
    options.validate().map_err(|error| {
        let option = match &error {
            InvalidOptions::Pattern(_) => "--kernel",
            InvalidOptions::Dispatches => "--dispatch",
            InvalidOptions::Gpu(_) => "--gpu",
            InvalidOptions::Trace(why) => why.option(),
        };
        anyhow!("{error}; change {option}")
    })?;
    Ok(options)
}

/// Names each capture and says what it lacks. Gives the status of the run.
fn sum_up(paths: &[PathBuf]) -> Status {
    let statuses: Vec<_> = paths.iter().map(|path| describe(path)).collect();
    // In a process tree, a helper that launched only other kernels is no failure.
    let any_data = statuses.iter().any(|&(status, _)| status < Status::Empty);
    let counted = statuses
        .into_iter()
        .filter(|&(status, traces)| !(any_data && status == Status::Empty && traces == 0));
    counted.map(|(status, _)| status).max().unwrap_or_default()
}

/// Gives its status, and how many results it has.
fn describe(path: &Path) -> (Status, usize) {
    let here = std::env::current_dir().unwrap_or_default();
    let name = path.strip_prefix(here).unwrap_or(path).display();
    let capture = match Capture::open(path) {
        Ok(capture) => capture,
        Err(error) => {
            Exit::of_shortfalls(&[Shortfall::Unreadable {
                name: name.to_string(),
                why: error.to_string(),
            }]);
            return (Status::Truncated, 0);
        }
    };
    let shortfalls = capture.recorded_shortfalls();
    let (status, traces) = (Status::of(&shortfalls), capture.current_traces().count());
    let with_data = capture.current_traces().filter(|trace| trace.status() < Status::Empty).count();
    say(format_args!("wrote {name}: {}, {status}", plural(with_data as u64, "trace")));
    let listed = capture.current_traces().filter(|trace| !trace.counts_toward_status);
    let small: Vec<_> = listed
        .filter_map(|trace| capture.dispatches.get(&trace.dispatch?))
        .map(|dispatch| wavetap_codeobj::short_name(&dispatch.kernel).to_string())
        .collect();
    if !small.is_empty() {
        let more =
            if small.len() > 5 { format!(" and {} more", small.len() - 5) } else { String::new() };
        say(format_args!(
            "too small to reach the traced compute unit: {}{more}",
            small[..small.len().min(5)].join(", ")
        ));
    }
    Exit::of_shortfalls(&shortfalls);
    (status, traces)
}

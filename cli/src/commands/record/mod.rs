//! `wavetap record`: runs a program and traces its kernels.

mod outcome;
pub mod rocprofv3;
mod what;
mod when;

use anyhow::{Context, anyhow};
use wavetap_capture::Status;
use wavetap_session::{InvalidOptions, Mismatch, Options, When};

use self::what::What;
use self::when::Timing;
use crate::exit::Exit;
use crate::launch::{self, Recording};

const EXAMPLES: &str = "\
Examples:
  wavetap record -- ./program                  the first dispatch of each kernel
  wavetap record --kernel gemm --dispatch 100 -o gemm.wavetap -- python train.py
  wavetap record --samples -- ./program        where all waves spend their time
  wavetap record --counters SQ_WAVES,L2CacheHit -- ./program
  wavetap record --sim -- ./program            with no GPU

rocprofv3's options for thread trace, sampling and counters work too.";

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

pub fn run(Args { what, when, launch }: Args) -> anyhow::Result<Exit> {
    let (mut options, manual) = (Options::default(), when.manual);
    let recording = when.apply(&mut options)?;
    let mut contexts = what.apply(options, launch.machine.is_simulated())?;
    for options in &contexts {
        validate(options)?;
        launch.machine.check(options)?;
    }
    contexts.retain(|_| !manual);
    let saves_at_signal = manual || contexts.iter().any(leaves_results_on_gpu);
    let ended = launch::run(&launch, Recording { contexts, saves_at_signal, ..recording })?;

    let mut captures = ended.captures();
    if captures.is_empty() && !ended.was_passed_over() {
        captures.push(ended.write_empty_capture().context("cannot write the capture")?);
    }
    let status = outcome::sum_up(&captures);
    if status != Status::Complete && ended.has_background_jobs() {
        crate::exit::say("the program has left background jobs, which go on recording");
    }
    // Under a rank launcher, any failure would abort the other ranks.
    let incomplete = status != Status::Complete && ended.who.rank.is_none();
    Ok(ended.finish(if incomplete { Exit::INCOMPLETE } else { Exit::DONE }))
}

/// Only the trace of a single dispatch is on disk as soon as the program sees the kernel end.
fn leaves_results_on_gpu(options: &Options) -> bool {
    use wavetap_session::What::{CountedTrace, Trace};
    let is_single = matches!(&options.when, When::Dispatches(it) if it.consecutive.is_none());
    !(is_single && matches!(options.what, Trace | CountedTrace(_)))
}

fn validate(options: &Options) -> anyhow::Result<()> {
    options.validate().map_err(|error| {
        let option = match &error {
            InvalidOptions::Pattern(_) => "--kernel or --exclude-kernel",
            InvalidOptions::Dispatches => "--dispatch",
            InvalidOptions::Gpu(_) => "--gpu",
            InvalidOptions::Mismatch(Mismatch::Frames) => "--frame",
            InvalidOptions::Mismatch(Mismatch::CountedDeviceTrace) => "--from-start",
            InvalidOptions::Mismatch(_) => "--interval",
            InvalidOptions::Trace(why) => why.option(),
        };
        anyhow!("{error}; change {option}")
    })
}

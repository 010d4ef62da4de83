//! `wavetap record`: runs a program and traces its kernels.

mod outcome;
pub mod rocprofv3;
mod rocprofv3_advice;
mod what;
mod when;

use wavetap_api::launch::Services;
use wavetap_api::{Options, Status};

use self::what::What;
use self::when::Timing;
use crate::exit::{Exit, say};
use crate::launch;

const EXAMPLES: &str = "\
Examples:
  wavetap record -- ./program                  the first dispatch of each kernel
  wavetap record --times -- ./program          which kernels take the time
  wavetap record --hottest 3 -- ./program      the same, and a trace of the three costliest
  wavetap record --kernel gemm --dispatch 100 -o gemm.wavetap -- python train.py
  wavetap record --samples -- ./program        where all waves spend their time
  wavetap record --counters SQ_WAVES,L2CacheHit -- ./program
  wavetap record --sim -- ./program            with no GPU

rocprofv3's options for kernel times, thread trace, sampling and counters work too.";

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
    let mut recording = when.apply(&mut options)?;
    if !manual {
        recording.contexts = Services::from(what).contexts(options, &launch.simulator.machine())?;
    }
    let ended = launch.run(Some(recording))?;

    for capture in &ended.captures {
        outcome::describe(capture);
    }
    if ended.status != Status::Complete && ended.has_background_jobs {
        say("the program has left background jobs, which go on recording");
    }
    // Under a rank launcher, any failure would abort the other ranks.
    let incomplete = ended.status != Status::Complete && ended.rank.is_none();
    Ok(launch::end_like(&ended, if incomplete { Exit::INCOMPLETE } else { Exit::DONE }))
}

//! `wavetap run`: runs a program, and explains it if its GPU crashes.

use wavetap_api::capture::RecordingError;

use crate::exit::{Exit, say};
use crate::launch;

const EXAMPLES: &str = "\
Examples:
  wavetap run -- ./program
  wavetap run --guard --analyze -- ./program   catch short overruns, and show registers";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    launch: launch::Args,
}

pub fn run(Args { launch }: Args) -> anyhow::Result<Exit> {
    let ended = launch.run(None)?;
    if !ended.was_watched {
        say(format_args!("{}, so no fault could have been seen", RecordingError::NeverLoaded));
    }
    Ok(launch::end_like(&ended, Exit::DONE))
}

//! `wavetap run`: runs a program, and explains it if its GPU crashes.

use crate::exit::Exit;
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
    launch.machine.gpus()?;
    let ended = launch::run(&launch, launch::Recording::default())?;
    if !ended.was_watched() {
        let mishap = wavetap_capture::RecordingError::NeverLoaded;
        crate::exit::say(format_args!("{mishap}, so no fault could have been seen"));
    }
    Ok(ended.finish(Exit::DONE))
}

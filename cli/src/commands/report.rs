//! `wavetap report`: shows what a capture holds.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use wavetap_capture::Capture;

use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// A wavetap capture
    input: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let capture = Capture::open(&args.input)
        .with_context(|| format!("cannot open {}", args.input.display()))?;
    writeln!(io::stdout(), "{} traces, {}", capture.current_traces().count(), capture.status())?;
    Ok(Exit::of_shortfalls(&capture.recorded_shortfalls()))
}

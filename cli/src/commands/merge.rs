//! `wavetap merge`: joins captures into one file.

use std::path::PathBuf;

use wavetap_api::analysis::plural;

use crate::exit::{Exit, say};
use crate::input::Selection;

const EXAMPLES: &str = "\
Examples:
  wavetap merge run.*.wavetap -o job.wavetap
  wavetap merge rocprofv3-output/ -o run.wavetap";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Captures, or folders that `rocprofv3 --att` left
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// The capture to write. An earlier file is kept as FILE.old
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(Args { inputs, output }: Args) -> anyhow::Result<Exit> {
    wavetap_api::remove_drafts_when_signalled();
    let merged = wavetap_api::merge(&Selection::default().reader(&inputs), &output)?;
    say(format_args!("wrote {} to {}", plural(merged.processes, "process"), output.display()));
    Ok(Exit::of_shortfalls(&merged.shortfalls))
}

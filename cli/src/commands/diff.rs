//! `wavetap diff`: shows what changed between two captures, and can fail on a regression.

use std::path::PathBuf;
use std::slice;

use wavetap_api::{Comparison, report};

use crate::exit::{Exit, is_closed_pipe, say};
use crate::input::Selection;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  wavetap diff before.wavetap after.wavetap
  wavetap diff main.wavetap branch.wavetap --kernel gemm --fail-above 2";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The earlier capture or folder
    before: PathBuf,

    /// The later one
    after: PathBuf,

    /// Exit with 1 if a loop's median pass, or without loops the median wave, slowed by more
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, allow_hyphen_values = true)]
    fail_above: Option<f64>,

    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// How many lines and instructions to show as text
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let before = args.selection.reader(slice::from_ref(&args.before));
    let after = args.selection.reader(slice::from_ref(&args.after));
    let comparison = Comparison::new(&before, &after, args.fail_above)?;

    let format = match args.format {
        Format::Text => report::Format::Text,
        Format::Json => report::Format::Json,
    };
    // A reader that leaves early must not turn a regression into a pass.
    if let Err(error) = output::print(format, args.top, |page| comparison.write(page))
        && !is_closed_pipe(&error)
    {
        return Err(error);
    }
    let exit = Exit::of_shortfalls(&comparison.shortfalls);
    let Some(regression) = &comparison.regression else { return Ok(exit) };
    say(regression);
    Ok(Exit::CHECK_FAILED)
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|n: &f64| n.is_finite() && *n >= 0.0)
        .ok_or("give a percentage from 0 up, such as 2.5")
}

//! `wavetap diff`: shows what changed between two captures, and can fail on a regression.

use std::path::PathBuf;
use std::slice;

use wavetap_api::{Comparison, export, report};

use super::export::{Sharing, list_source_files};
use crate::exit::{Exit, is_closed_pipe, say};
use crate::input::Selection;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  wavetap diff before.wavetap after.wavetap
  wavetap diff before.wavetap after.wavetap -o diff.html
  wavetap diff main.wavetap branch.wavetap --kernel gemm --fail-above 5";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The earlier capture or folder
    before: PathBuf,

    /// The later one
    after: PathBuf,

    /// Exit with 1 if a kernel's duration grew by more
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, allow_hyphen_values = true)]
    fail_above: Option<f64>,

    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// How many lines and instructions to show as text
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Also write one HTML page, with the two builds side by side
    #[arg(short, long, value_name = "FILE.html", value_parser = parse_page_path)]
    output: Option<PathBuf>,

    #[command(flatten)]
    sharing: Sharing,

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
    if let Some(path) = &args.output {
        wavetap_api::remove_drafts_when_signalled();
        let mut disclosure = args.sharing.disclosure();
        export::export_comparison(&comparison, &before, &after, path, &mut disclosure)?;
        list_source_files(&disclosure);
    }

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

/// Whoever names a `.json` or `.txt` file does not expect a page in it.
fn parse_page_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    if export::Format::of_path(&path) == Some(export::Format::Html) {
        Ok(path)
    } else {
        Err("name a file that ends in .html; text and JSON go to standard output")
    }
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|n: &f64| n.is_finite() && *n >= 0.0)
        .ok_or("give a percentage from 0 up, such as 2.5")
}

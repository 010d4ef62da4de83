//! `wavetap diff`: shows what changed between two captures, and can fail on a regression.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::slice;

use serde::Serialize;
use wavetap_analysis::diff::{Diff, Side};
use wavetap_analysis::{Overview, Summaries, Summary};
use wavetap_capture::{Shortfall, StatusBuilder};

use crate::exit::{Exit, say};
use crate::input::{Input, Selection};
use crate::views::{self, Page, Verdict};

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

#[derive(Serialize)]
struct Body<'a> {
    comparable: bool,
    /// Whether `--fail-above` was exceeded.
    regression: bool,
    #[serde(flatten)]
    diff: &'a Diff,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let sides =
        [summarize(&args.before, &args.selection)?, summarize(&args.after, &args.selection)?];
    let [before, after] =
        sides.each_ref().map(|(overview, summaries)| Side { overview, summaries });
    let diff = Diff::new(before, after);

    let shortfalls = shortfalls(&args, [before, after], &diff);
    let comparable = diff.obstacles.is_empty();
    let exceeded = diff.worst().zip(args.fail_above);
    let exceeded = exceeded.filter(|((_, gate), limit)| comparable && gate.change * 100.0 > *limit);
    let simulated = before.overview.simulated || after.overview.simulated;

    let mut out = BufWriter::new(io::stdout().lock());
    let mut page = Page { out: &mut out, format: views::Format::Text, top: args.top };
    let written = match args.format {
        Format::Text => {
            views::diff::text(&mut page, &diff, simulated).and_then(|()| page.footer(&shortfalls))
        }
        Format::Json => {
            let body = Body { comparable, regression: exceeded.is_some(), diff: &diff };
            page.json(Verdict::new(&shortfalls, simulated), body)
        }
    };
    // A reader that leaves early must not turn a regression into a pass.
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ => {}
    }
    let exit = Exit::of_shortfalls(&shortfalls);
    let Some(((kernel, gate), limit)) = exceeded else { return Ok(exit) };
    say(format_args!(
        "{} slowed by {:.2}%, which is above {limit}%",
        kernel.title,
        gate.change * 100.0
    ));
    Ok(Exit::CHECK_FAILED)
}

fn shortfalls(args: &Args, sides: [Side; 2], diff: &Diff) -> Vec<Shortfall> {
    let mut deciding = StatusBuilder::default();
    for (path, side) in [&args.before, &args.after].into_iter().zip(sides) {
        deciding.set_input(Some(&path.display().to_string()));
        deciding.add_result(true, &side.overview.shortfalls);
    }
    deciding.set_input(None);
    for why in &diff.obstacles {
        deciding.add(&Shortfall::NotComparable { why: why.clone() });
    }
    // A gate vouches for every selected kernel, so it cannot pass on one that it did not judge.
    if args.fail_above.is_some() {
        for kernel in &diff.not_compared {
            let (kernel, why) = (kernel.title.clone(), kernel.why.clone());
            deciding.add(&Shortfall::NotCompared { kernel, why });
        }
    }
    deciding.finish()
}

fn summarize(path: &PathBuf, selection: &Selection) -> anyhow::Result<(Overview, Vec<Summary>)> {
    let mut summaries = Summaries::default();
    let mut overview = Input::new(slice::from_ref(path), selection).measure(&mut summaries)?;
    overview.require_instructions();
    let summaries = summaries.finish(&overview);
    Ok((overview, summaries))
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|n: &f64| n.is_finite() && *n >= 0.0)
        .ok_or("give a percentage from 0 up, such as 2.5")
}

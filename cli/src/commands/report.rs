//! `wavetap report`: shows what captures hold.

use std::path::PathBuf;

use crate::exit::Exit;
use crate::input::{Input, Selection};
use crate::views::{self, Format};

const EXAMPLES: &str = "\
Examples:
  wavetap report run.wavetap
  wavetap report run.wavetap --view waits --kernel gemm
  wavetap report rocprofv3-output/ --view instructions --format csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Captures; rocprofv3's trace folders and CSV files; or Compute Viewer folders
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    #[arg(long, value_enum, default_value_t)]
    view: View,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// How many instructions the summary ranks, waits the waits view, or waves the fault view
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum View {
    /// Each kernel's largest costs
    #[default]
    Summary,
    /// Every instruction, in the order of the code
    Instructions,
    /// Every traced wave
    Waves,
    /// Passes, cycles per pass and matrix use of each loop
    Loops,
    /// What each wait and barrier waited for
    Waits,
    /// The flat profile of PC sampling
    Samples,
    /// Hardware counters, and figures derived from them
    Counters,
    /// Why a GPU crashed, with the registers of the waves at fault
    Fault,
    /// What the recorder's state machines did
    Transitions,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let view = match args.view {
        View::Summary => views::summary::show,
        View::Instructions => views::instructions::show,
        View::Waves => views::waves::show,
        View::Loops => views::loops::show,
        View::Waits => views::waits::show,
        View::Samples => views::samples::show,
        View::Counters => views::counters::show,
        View::Fault => views::fault::show,
        View::Transitions => views::transitions::show,
    };
    views::print(view, &Input::new(&args.inputs, &args.selection), args.format, args.top)
}

//! `wavetap report`: shows what captures hold.

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use wavetap_api::{View, report};

use crate::exit::Exit;
use crate::input::Selection;
use crate::output;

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

    #[arg(long, default_value = "summary", value_parser = view_parser())]
    view: View,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// How many rows a ranked list shows as text: kernels, instructions, lines, waits or waves
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Csv,
    Json,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let format = match args.format {
        Format::Text => report::Format::Text,
        Format::Csv => report::Format::Csv,
        Format::Json => report::Format::Json,
    };
    output::print_view(args.view, &args.selection.reader(&args.inputs), format, args.top)
}

fn view_parser() -> impl TypedValueParser<Value = View> {
    let names = View::all().map(|view| PossibleValue::new(view.name()).help(view.about()));
    PossibleValuesParser::new(names).try_map(|name| name.parse::<View>())
}

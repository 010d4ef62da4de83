//! `wavetap export`: writes a capture in another tool's format.

use std::path::PathBuf;

use anyhow::Context;
use wavetap_api::export::{self, Disclosure};

use crate::exit::{Exit, say};
use crate::input::Selection;

const EXAMPLES: &str = "\
Examples:
  wavetap export run.wavetap -o run.html
  wavetap export run.wavetap --to att -o traces/
  wavetap export run.wavetap --to csv --kernel gemm -o gemm.csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Captures; rocprofv3's trace folders and CSV files; Compute Viewer folders; or .rgp files
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// The format, unless PATH ends in .html, .csv, .rgp or .pftrace
    #[arg(long, value_enum, value_name = "FORMAT")]
    to: Option<Format>,

    /// The file, or the new folder, to write
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    #[command(flatten)]
    sharing: Sharing,

    #[command(flatten)]
    selection: Selection,
}

/// What an export may say about its sender.
#[derive(clap::Args)]
pub struct Sharing {
    /// Show the program's command line on the HTML page
    #[arg(long, requires = "output")]
    with_command: bool,

    /// Keep the folders of source files and inputs, and not only their names
    #[arg(long, requires = "output")]
    with_paths: bool,
}

impl Sharing {
    pub fn disclosure(&self) -> Disclosure {
        let mut disclosure = Disclosure::new(self.with_command, self.with_paths);
        disclosure.spell_settings = Some(crate::flags::with_flags);
        disclosure
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A folder of raw traces and code objects, as `rocprofv3 --att` leaves
    Att,
    /// A folder of rocprofv3's CSV files; or one table, summed over dispatches, if PATH ends in .csv
    Csv,
    /// A folder with each engine's raw trace, as bytes and as hexadecimal 16-bit words
    SqttDump,
    /// A folder for the ROCprof Compute Viewer
    Viewer,
    /// A file for Radeon GPU Profiler if PATH ends in .rgp, or else a folder with one for each trace
    Rgp,
    /// A file for ui.perfetto.dev, with a slice for each dispatch, range, wave and instruction
    Perfetto,
    /// One page that works offline, with every view, the source and a timeline of waves
    Html,
}

impl From<Format> for export::Format {
    fn from(format: Format) -> Self {
        match format {
            Format::Att => Self::Att,
            Format::Csv => Self::Csv,
            Format::SqttDump => Self::SqttDump,
            Format::Viewer => Self::Viewer,
            Format::Rgp => Self::Rgp,
            Format::Perfetto => Self::Perfetto,
            Format::Html => Self::Html,
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let Args { inputs, to, output, sharing, selection } = args;
    wavetap_api::remove_drafts_when_signalled();
    let format = to
        .map(export::Format::from)
        .or(export::Format::of_path(&output))
        .context("name a format with --to: att, csv, sqtt-dump, viewer, rgp, perfetto or html")?;
    let mut disclosure = sharing.disclosure();
    let shortfalls = export::export(&selection.reader(&inputs), format, &output, &mut disclosure)?;
    list_source_files(&disclosure);
    Ok(Exit::of_shortfalls(&shortfalls))
}

/// Tells the sender which of their files the export holds.
pub fn list_source_files(disclosure: &Disclosure) {
    for (path, state) in disclosure.source_files() {
        let action = if state.is_copied() { "copied" } else { "left out" };
        match state.remark() {
            Some(remark) => say(format_args!("{action} {path}: {remark}")),
            None => say(format_args!("{action} {path}")),
        }
    }
}

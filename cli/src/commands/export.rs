//! `wavetap export`: writes a capture in another tool's format.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use wavetap_analysis::{Analyzer, FlatProfile, Hotspots, Overview};
use wavetap_capture::Capture;
use wavetap_export::{
    Disclosure, Folder, NewFile, NewFolder, Stream, att, dump, html, perfetto, rgp, stats, tables,
    viewer,
};

use crate::exit::{Exit, say};
use crate::input::{Input, Selection};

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

    /// Show the program's command line on the HTML page
    #[arg(long)]
    with_command: bool,

    /// Keep the folders of source files and inputs, and not only their names
    #[arg(long)]
    with_paths: bool,

    #[command(flatten)]
    selection: Selection,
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
    /// A file for ui.perfetto.dev, with a slice for each wave and instruction
    Perfetto,
    /// One page that works offline, with source beside ISA and a timeline of waves
    Html,
}

const ENDINGS: [(&str, Format); 4] = [
    ("html", Format::Html),
    ("csv", Format::Csv),
    ("rgp", Format::Rgp),
    ("pftrace", Format::Perfetto),
];

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let Args { inputs, to, output, with_command, with_paths, selection } = args;
    crate::interrupt::remove_drafts_when_signalled();
    let ends_in = |ending| output.extension().is_some_and(|end| end.eq_ignore_ascii_case(ending));
    let implied = ENDINGS.into_iter().find_map(|(end, format)| ends_in(end).then_some(format));
    let to = to
        .or(implied)
        .context("name a format with --to: att, csv, sqtt-dump, viewer, rgp, perfetto or html")?;
    let is_output = |input: &PathBuf| {
        input.is_file() && input.canonicalize().ok() == output.canonicalize().ok()
    };
    ensure!(
        !inputs.iter().any(is_output),
        "{} is an input; give -o another name",
        output.display()
    );
    let mut input = Input::new(&inputs, &selection);
    if matches!(to, Format::Att | Format::SqttDump | Format::Rgp) {
        input = input.needing_raw_traces();
    }
    let disclosure = &mut Disclosure::new(with_command, with_paths);
    let mut overview = match to {
        Format::Att => to_folder(&input, &output, disclosure, att::write)?,
        Format::Csv if ends_in("csv") => one_table(&input, &output, disclosure)?,
        Format::Csv => to_folder(&input, &output, disclosure, stats::write)?,
        Format::SqttDump => to_folder(&input, &output, disclosure, dump::write)?,
        Format::Viewer => to_folder(&input, &output, disclosure, viewer::write)?,
        Format::Rgp if ends_in("rgp") => to_stream::<rgp::Writer<_>>(&input, &output, disclosure)?,
        Format::Rgp => to_folder(&input, &output, disclosure, rgp::write)?,
        Format::Html => to_stream::<html::Writer<_>>(&input, &output, disclosure)?,
        Format::Perfetto => to_stream::<perfetto::Writer<_>>(&input, &output, disclosure)?,
    };
    list_source_files(disclosure);
    if matches!(to, Format::Csv) {
        overview.require_instructions();
    }
    Ok(Exit::of_shortfalls(&overview.shortfalls))
}

/// Tells the sender which of their files the export holds.
fn list_source_files(disclosure: &Disclosure) {
    for (path, state) in disclosure.source_files() {
        let action = if state.is_copied() { "copied" } else { "left out" };
        match state.remark() {
            Some(remark) => say(format_args!("{action} {path}: {remark}")),
            None => say(format_args!("{action} {path}")),
        }
    }
}

/// The one kind of table that the input has.
fn one_table(input: &Input, path: &Path, disclosure: &mut Disclosure) -> anyhow::Result<Overview> {
    let (mut hotspots, mut samples, mut counters) = <(Hotspots, FlatProfile, Option<_>)>::default();
    let overview = input.analyze(|analyzer, capture, _| {
        let mut visit = analyzer.begin(capture);
        visit.add_samples(&mut samples).add_traces(&mut hotspots);
        let mut add_counts = || {
            if counters.is_none() && !capture.counts.is_empty() {
                counters = Some(tables::CounterTable::new(NewFile::create(path)?));
            }
            counters.as_mut().map_or(Ok(()), |table| table.add(&mut visit))
        };
        add_counts().with_context(|| cannot_write(path))
    })?;
    match (overview.trace_count > 0, samples.was_sampled, counters) {
        (_, false, None) => {
            to_file(path, |file| stats::write_table(file, &hotspots.finish(), disclosure))?
        }
        (false, true, None) => {
            to_file(path, |file| tables::write_samples(file, &samples, disclosure))?
        }
        (false, false, Some(table)) => {
            table.finish().and_then(NewFile::finish).with_context(|| cannot_write(path))?
        }
        _ => bail!("the input has more than one of traces, samples and counters; give -o a folder"),
    }
    Ok(overview)
}

/// Where the input has several processes, each gets a folder of its own inside `path`.
fn to_folder(
    input: &Input,
    path: &Path,
    disclosure: &mut Disclosure,
    write: impl Fn(&mut Analyzer, &Capture, &Folder, &mut Disclosure) -> io::Result<()>,
) -> anyhow::Result<Overview> {
    // It is made once an input has opened, so that a mistyped name leaves nothing behind.
    let mut root: Option<NewFolder> = None;
    let mut processes = 0;
    let overview = input.analyze(|analyzer, capture, several| {
        processes += 1;
        disclosure.begin_process(&capture.run);
        let mut export = || {
            let mut folder = match &root {
                Some(root) => root.folder(),
                None => root.insert(NewFolder::create(path)?).folder(),
            };
            if several {
                folder = folder.subfolder(&format!("process_{processes}"))?;
            }
            write(analyzer, capture, &folder, disclosure)
        };
        export().with_context(|| cannot_write(path))
    })?;
    if let Some(root) = root {
        root.finish(&overview, disclosure).with_context(|| cannot_write(path))?;
    }
    Ok(overview)
}

/// Writes all the processes of the input into one file, as they are decoded.
fn to_stream<S: Stream<NewFile>>(
    input: &Input,
    path: &Path,
    disclosure: &mut Disclosure,
) -> anyhow::Result<Overview> {
    let context = || cannot_write(path);
    let mut stream = NewFile::create(path).and_then(S::new).with_context(context)?;
    let overview = input.analyze(|analyzer, capture, _| {
        disclosure.begin_process(&capture.run);
        stream.add(analyzer, capture, disclosure).with_context(context)
    })?;
    let file = stream.finish(&overview, disclosure).with_context(context)?;
    file.map_or(Ok(()), NewFile::finish).with_context(context)?;
    Ok(overview)
}

fn to_file(path: &Path, write: impl FnOnce(&mut NewFile) -> io::Result<()>) -> anyhow::Result<()> {
    let export = || {
        let mut file = NewFile::create(path)?;
        write(&mut file)?;
        file.finish()
    };
    export().with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

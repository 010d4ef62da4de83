//! `wavetap export`: writes a capture in another tool's format.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use wavetap_analysis::{Analyzer, FlatProfile, Hotspots, Overview};
use wavetap_capture::Capture;
use wavetap_export::{
    Folder, NewFile, Stream, att, dump, html, perfetto, rgp, stats, tables, viewer,
};

use crate::exit::Exit;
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

pub fn run(Args { inputs, to, output, selection }: Args) -> anyhow::Result<Exit> {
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
    let mut overview = match to {
        Format::Att => to_folder(&input, &output, att::write)?,
        Format::Csv if ends_in("csv") => one_table(&input, &output)?,
        Format::Csv => to_folder(&input, &output, stats::write)?,
        Format::SqttDump => to_folder(&input, &output, dump::write)?,
        Format::Viewer => to_folder(&input, &output, viewer::write)?,
        Format::Rgp if ends_in("rgp") => to_stream::<rgp::Writer<_>>(&input, &output)?,
        Format::Rgp => to_folder(&input, &output, rgp::write)?,
        Format::Html => to_stream::<html::Writer<_>>(&input, &output)?,
        Format::Perfetto => to_stream::<perfetto::Writer<_>>(&input, &output)?,
    };
    if matches!(to, Format::Csv) {
        overview.require_instructions();
    }
    Ok(Exit::of_shortfalls(&overview.shortfalls))
}

/// The one kind of table that the input has.
fn one_table(input: &Input, path: &Path) -> anyhow::Result<Overview> {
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
        (_, false, None) => to_file(path, |file| stats::write_table(file, &hotspots.finish()))?,
        (false, true, None) => to_file(path, |file| tables::write_samples(file, &samples))?,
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
    write: impl Fn(&mut Analyzer, &Capture, &Folder) -> io::Result<()>,
) -> anyhow::Result<Overview> {
    // It is made once an input has opened, so that a mistyped name leaves nothing behind.
    let (mut root, mut processes) = (None, 0);
    input.analyze(|analyzer, capture, several| {
        processes += 1;
        let mut export = || {
            let root = match &root {
                Some(root) => root,
                None => root.insert(Folder::create(path)?),
            };
            match several {
                true => write(analyzer, capture, &root.subfolder(&format!("process_{processes}"))?),
                false => write(analyzer, capture, root),
            }
        };
        export().with_context(|| cannot_write(path))
    })
}

/// Writes all the processes of the input into one file, as they are decoded.
fn to_stream<S: Stream<NewFile>>(input: &Input, path: &Path) -> anyhow::Result<Overview> {
    let context = || cannot_write(path);
    let mut stream = NewFile::create(path).and_then(S::new).with_context(context)?;
    let overview = input
        .analyze(|analyzer, capture, _| stream.add(analyzer, capture).with_context(context))?;
    let file = stream.finish(&overview).with_context(context)?;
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

//! Writes recordings in other tools' formats.

use std::io;
use std::path::{Path, PathBuf};

use wavetap_analysis::{
    Analyzer, FlatProfile, Hotspots, KernelTimes, Overview, Prefer, ReadError, Reader,
};
use wavetap_capture::{Capture, Shortfall};
use wavetap_export::time_tables::KernelTrace;
pub use wavetap_export::{Disclosure, SourceState};
use wavetap_export::{
    Folder, NewFile, NewFolder, Stream, att, dump, perfetto, rgp, stats, tables, viewer,
};
use wavetap_report::Comparison;

/// A format to export to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A folder of raw traces and code objects, as rocprofv3 leaves.
    Att,
    /// A folder of rocprofv3's CSV files, or one table if the path ends in `.csv`.
    Csv,
    /// A folder with each engine's raw trace, as bytes and as hexadecimal words.
    SqttDump,
    /// A folder for the ROCprof Compute Viewer.
    Viewer,
    /// A file for Radeon GPU Profiler if the path ends in `.rgp`, or else a folder of them.
    Rgp,
    /// A file for Perfetto.
    Perfetto,
    /// One page that works offline.
    Html,
}

/// Why nothing was written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The inputs cannot be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The output cannot be written, or its format cannot hold the inputs.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The output.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The output would replace an input.
    #[error("{} is an input; give `output` another name", .0.display())]
    IsInput(PathBuf),
    /// One CSV file holds one kind of result.
    #[error(
        "the input has more than one of traces, samples, counters and times; give `output` a folder"
    )]
    SeveralTables,
    /// Only raw recordings can be merged.
    #[error(
        "a Compute Viewer folder or a CSV of samples has no code objects, and cannot be merged; \
         a report takes several inputs"
    )]
    NotRaw,
    /// Every input was left out.
    #[error("there is nothing to merge")]
    NothingToMerge,
}

impl Format {
    /// Each format with its name.
    pub const NAMED: [(&str, Self); 7] = [
        ("att", Self::Att),
        ("csv", Self::Csv),
        ("sqtt-dump", Self::SqttDump),
        ("viewer", Self::Viewer),
        ("rgp", Self::Rgp),
        ("perfetto", Self::Perfetto),
        ("html", Self::Html),
    ];

    /// The format that the ending of `path` stands for.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "html" => Some(Self::Html),
            "csv" => Some(Self::Csv),
            "rgp" => Some(Self::Rgp),
            "pftrace" => Some(Self::Perfetto),
            _ => None,
        }
    }
}

/// Writes what `reader` selects to `path`, which appears only once it is whole. Returns why the
/// export is not complete, if it is not. Afterwards `disclosure` lists the source files it holds.
pub fn export(
    reader: &Reader,
    format: Format,
    path: &Path,
    disclosure: &mut Disclosure,
) -> Result<Vec<Shortfall>, Error> {
    if reader.reads_file(path) {
        return Err(Error::IsInput(path.to_owned()));
    }
    disclosure.use_source_map(reader.source_map);
    let mut reader = reader.keeping_only_sums();
    // These formats copy the bytes of traces, which a viewer folder does not have.
    if matches!(format, Format::Att | Format::SqttDump | Format::Rgp) {
        reader.prefer = Prefer::Raw;
    }
    let is_one_file = Format::of_path(path) == Some(format);
    let adds_inputs_up = format == Format::Html || format == Format::Csv && is_one_file;
    reader.prefers_real = adds_inputs_up;
    let mut overview = match format {
        Format::Att => to_folder(&reader, path, disclosure, att::write)?,
        Format::Csv if is_one_file => one_table(&reader, path, disclosure)?,
        Format::Csv => to_folder(&reader, path, disclosure, stats::write)?,
        Format::SqttDump => to_folder(&reader, path, disclosure, dump::write)?,
        Format::Viewer => to_folder(&reader, path, disclosure, viewer::write)?,
        Format::Rgp if is_one_file => to_stream::<rgp::Writer<_>>(&reader, path, disclosure)?,
        Format::Rgp => to_folder(&reader, path, disclosure, rgp::write)?,
        Format::Html => {
            return to_page(path, |file| wavetap_page::write(file, &reader, disclosure));
        }
        Format::Perfetto => to_stream::<perfetto::Writer<_>>(&reader, path, disclosure)?,
    };
    if format == Format::Csv {
        overview.require_instructions();
    }
    Ok(overview.shortfalls)
}

/// Writes `comparison` as one HTML page, with all of the two recordings that it was made from.
pub fn export_comparison(
    comparison: &Comparison,
    before: &Reader,
    after: &Reader,
    path: &Path,
    disclosure: &mut Disclosure,
) -> Result<(), Error> {
    if before.reads_file(path) || after.reads_file(path) {
        return Err(Error::IsInput(path.to_owned()));
    }
    disclosure.use_source_map(after.source_map);
    to_page(path, |file| {
        wavetap_page::write_comparison(file, comparison, before, after, disclosure)
    })
}

/// The one kind of table that the input has. Times beside another kind of result are left out.
fn one_table(reader: &Reader, path: &Path, disclosure: &mut Disclosure) -> Result<Overview, Error> {
    let (mut hotspots, mut samples, mut counters) = <(Hotspots, FlatProfile, Option<_>)>::default();
    let mut times = None;
    let overview = reader.analyze(|analyzer, capture, _| {
        let mut visit = analyzer.begin(capture);
        visit.add_samples(&mut samples).add_traces(&mut hotspots);
        let has_others =
            !(capture.traces.is_empty() && capture.samples.is_empty() && capture.counts.is_empty());
        if !has_others && !capture.times.is_empty() {
            let table = match &mut times {
                Some(table) => table,
                None => times
                    .insert(KernelTrace::new(NewFile::create(path).map_err(Error::writing(path))?)),
            };
            table
                .add(&mut visit, capture, &mut KernelTimes::default())
                .map_err(Error::writing(path))?;
        }
        let mut add_counts = || {
            if counters.is_none() && !capture.counts.is_empty() {
                counters = Some(tables::CounterTable::new(NewFile::create(path)?));
            }
            counters.as_mut().map_or(Ok(()), |table| table.add(&mut visit))
        };
        add_counts().map_err(Error::writing(path))
    })?;
    match (overview.trace_count > 0, samples.was_sampled, counters, times) {
        (false, false, None, Some(table)) => {
            table.finish().and_then(NewFile::finish).map_err(Error::writing(path))?
        }
        (_, false, None, _) => {
            to_file(path, |file| stats::write_table(file, &hotspots.finish(), disclosure))?
        }
        (false, true, None, _) => {
            to_file(path, |file| tables::write_samples(file, &samples, disclosure))?
        }
        (false, false, Some(table), _) => {
            table.finish().and_then(NewFile::finish).map_err(Error::writing(path))?
        }
        _ => return Err(Error::SeveralTables),
    }
    Ok(overview)
}

/// Where the input has several processes, each gets a folder of its own inside `path`.
fn to_folder(
    reader: &Reader,
    path: &Path,
    disclosure: &mut Disclosure,
    write: impl Fn(&mut Analyzer, &Capture, &Folder, &mut Disclosure) -> io::Result<()>,
) -> Result<Overview, Error> {
    // It is made once an input has opened, so that a mistyped name leaves nothing behind.
    let mut root: Option<NewFolder> = None;
    let mut processes = 0;
    let overview = reader.analyze(|analyzer, capture, several| {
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
        export().map_err(Error::writing(path))
    })?;
    if let Some(root) = root {
        root.finish(&overview, disclosure).map_err(Error::writing(path))?;
    }
    Ok(overview)
}

/// Writes all the processes of the input into one file, as they are decoded.
fn to_stream<S: Stream<NewFile>>(
    reader: &Reader,
    path: &Path,
    disclosure: &mut Disclosure,
) -> Result<Overview, Error> {
    let mut stream = NewFile::create(path).and_then(S::new).map_err(Error::writing(path))?;
    let overview = reader.analyze(|analyzer, capture, _| {
        disclosure.begin_process(&capture.run);
        stream.add(analyzer, capture, disclosure).map_err(Error::writing(path))
    })?;
    let file = stream.finish(&overview, disclosure).map_err(Error::writing(path))?;
    file.map_or(Ok(()), NewFile::finish).map_err(Error::writing(path))?;
    Ok(overview)
}

fn to_page<T>(
    path: &Path,
    write: impl FnOnce(&mut NewFile) -> Result<T, wavetap_report::Error>,
) -> Result<T, Error> {
    let mut file = NewFile::create(path).map_err(Error::writing(path))?;
    let written = write(&mut file).map_err(|error| match error {
        wavetap_report::Error::Read(error) => Error::Read(error),
        wavetap_report::Error::Write(cause) => Error::writing(path)(cause),
        other => Error::writing(path)(io::Error::other(other)),
    })?;
    file.finish().map_err(Error::writing(path))?;
    Ok(written)
}

fn to_file(path: &Path, write: impl FnOnce(&mut NewFile) -> io::Result<()>) -> Result<(), Error> {
    let export = || {
        let mut file = NewFile::create(path)?;
        write(&mut file)?;
        file.finish()
    };
    export().map_err(Error::writing(path))
}

impl Error {
    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Write { path: path.to_owned(), cause }
    }
}

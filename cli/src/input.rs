//! The inputs of a command that reads captures: opening, selecting, and showing progress.

use std::io::{self, IsTerminal};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::anyhow;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wavetap_api::analysis::{Analyzer, KernelPattern, Measure, Options, Overview};
use wavetap_api::capture::{OpenError, Prefer};
use wavetap_api::{Capture, ReadError, Reader, Shortfall};

use crate::exit::say;

/// Less trace than this is decoded before anyone could read a progress bar.
const PROGRESS_BYTES: u64 = 16 << 20;

/// Which traces to look at.
#[derive(clap::Args, Clone, Default)]
pub struct Selection {
    /// Only kernels whose name matches
    #[arg(long, value_name = "REGEX")]
    pub kernel: Option<KernelPattern>,

    /// Only this dispatch, counted over all of the process's from 1
    #[arg(long, value_name = "ID")]
    pub dispatch_id: Option<u64>,

    /// A program, offload bundle or code object with code that the input lacks
    #[arg(long, value_name = "FILE")]
    pub code: Vec<PathBuf>,

    /// Decode on this many threads [default: one for each processor]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZero<usize>>,
}

/// A [`Reader`] that speaks to a person: it shows progress, and gives advice with its errors.
pub struct Input<'a> {
    reader: Reader<'a>,
    selection: &'a Selection,
}

impl<'a> Input<'a> {
    pub fn new(paths: &'a [PathBuf], selection: &'a Selection) -> Self {
        Self::of(Reader::new(paths), selection)
    }

    pub fn of_capture(capture: &'a Capture, selection: &'a Selection) -> Self {
        Self::of(Reader::of_capture(capture), selection)
    }

    /// For a command that copies the bytes of traces, which a viewer folder does not have.
    pub fn needing_raw_traces(mut self) -> Self {
        self.reader.prefer = Prefer::Raw;
        self
    }

    pub fn selection(&self) -> &Selection {
        self.selection
    }

    pub fn measure(&self, measure: &mut impl Measure) -> anyhow::Result<Overview> {
        self.analyze(|analyzer, capture, _| {
            analyzer.run(capture, measure);
            Ok(())
        })
    }

    pub fn analyze(
        &self,
        mut visit: impl FnMut(&mut Analyzer, &Capture, bool) -> anyhow::Result<()>,
    ) -> anyhow::Result<Overview> {
        let (bar, mut reader) = (progress_bar(), self.reader.clone());
        reader.options.progress = bar.clone().map(|bar| Arc::new(move |bytes| bar.inc(bytes)) as _);
        let overview = reader.analyze(|analyzer, capture, several| {
            if let Some(bar) = &bar {
                extend(bar, reader.options.bytes_to_decode(capture));
            }
            visit(analyzer, capture, several)
        });
        overview.map_err(advised)
    }

    pub fn for_each(
        &self,
        visit: impl FnMut(&Capture, bool) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<Shortfall>> {
        self.reader.for_each(visit).map_err(advised)
    }

    fn of(mut reader: Reader<'a>, selection: &'a Selection) -> Self {
        let Selection { kernel, dispatch_id: dispatch, code, threads } = selection;
        reader.options = Options {
            kernel: kernel.clone(),
            dispatch: *dispatch,
            threads: *threads,
            progress: None,
            sums_only: true,
        };
        reader.code = code;
        if !code.is_empty() {
            reader.prefer = Prefer::Raw;
        }
        reader.on_repeat =
            |path| say(format_args!("{} repeats an earlier input; it counts once", path.display()));
        Self { reader, selection }
    }
}

fn advised(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(ReadError::Input { cause, .. }) => anyhow!("{error}{}", advice(cause)),
        _ => error,
    }
}

fn advice(error: &OpenError) -> &'static str {
    match error {
        OpenError::Foreign | OpenError::NothingInFolder => {
            "; give a file of `wavetap record`, the folder that `rocprofv3 --att` left, or its CSV of samples or counters"
        }
        OpenError::NoHeader { .. } => "; copy or record it again",
        OpenError::Version { .. } => "; use the release of wavetap that wrote it, or a later one",
        OpenError::AttName => "; give it back the name that rocprofv3 gave it",
        OpenError::Rdf
        | OpenError::Io(_)
        | OpenError::Table(_)
        | OpenError::Merged { .. }
        | OpenError::InFile { .. } => "",
    }
}

/// A bar that stays hidden until there is enough to decode. `None` without a terminal.
fn progress_bar() -> Option<ProgressBar> {
    io::stderr().is_terminal().then(|| {
        let template = "decoding {wide_bar} {binary_bytes} of {binary_total_bytes}";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::hidden().with_style(style).with_finish(ProgressFinish::AndClear);
        bar.set_length(0);
        bar
    })
}

fn extend(bar: &ProgressBar, bytes: u64) {
    bar.inc_length(bytes);
    if bar.is_hidden() && bar.length() >= Some(PROGRESS_BYTES) {
        bar.set_draw_target(indicatif::ProgressDrawTarget::stderr());
        bar.tick();
    }
}

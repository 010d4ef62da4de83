//! The inputs of a command that reads captures: opening, selecting, and showing progress.

use std::io::{self, IsTerminal};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wavetap_api::analysis::{ImportError, KernelPattern, SourceMove};
use wavetap_api::capture::OpenError;
use wavetap_api::{ReadError, Reader, export, report};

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

    /// Read the source files that were built in OLD from NEW; may be given several times
    #[arg(long, value_name = "OLD=NEW")]
    pub source_map: Vec<SourceMove>,

    /// Decode on this many threads [default: one for each processor]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZero<usize>>,
}

impl Selection {
    /// A reader of `paths` that speaks to a person: it shows progress, and names repeated inputs.
    pub fn reader<'a>(&'a self, paths: &'a [PathBuf]) -> Reader<'a> {
        let mut reader = Reader::new(paths);
        reader.options.kernel = self.kernel.clone();
        reader.options.dispatch = self.dispatch_id;
        reader.options.threads = self.threads;
        reader.code = &self.code;
        reader.source_map = &self.source_map;
        reader.on_repeat =
            |path| say(format_args!("{} repeats an earlier input; it counts once", path.display()));
        if let Some(bar) = progress_bar() {
            let same_bar = bar.clone();
            reader.on_open = Some(Arc::new(move |bytes| extend(&same_bar, bytes)));
            reader.options.progress = Some(Arc::new(move |bytes| advance(&bar, bytes)));
        }
        reader
    }
}

/// What to add to `error`, if it is that an input cannot be opened.
pub fn advice(error: &anyhow::Error) -> &'static str {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(report::Error::Read(ReadError::Input { cause, .. })), _)
        | (_, Some(export::Error::Read(ReadError::Input { cause, .. }))) => advice_on_input(cause),
        _ => "",
    }
}

fn advice_on_input(error: &ImportError) -> &'static str {
    match error {
        ImportError::Foreign | ImportError::NothingInFolder => {
            "; give a file of `wavetap record`, or the folder, database, JSON or CSV that rocprofv3 left"
        }
        ImportError::Capture(OpenError::NoHeader { .. }) => "; copy or record it again",
        ImportError::Capture(OpenError::Version { .. }) => {
            "; use the release of wavetap that wrote it, or a later one"
        }
        ImportError::AttName => "; give it back the name that rocprofv3 gave it",
        _ => "",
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

/// The bar is taken away as soon as it is full, so that results are not printed across it.
fn advance(bar: &ProgressBar, bytes: u64) {
    bar.inc(bytes);
    if Some(bar.position()) >= bar.length() && !bar.is_hidden() {
        bar.finish_and_clear();
        bar.set_draw_target(indicatif::ProgressDrawTarget::hidden());
        let done = bar.position();
        bar.reset();
        bar.set_position(done);
    }
}

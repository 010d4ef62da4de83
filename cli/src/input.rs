//! The inputs of a command that reads captures: opening, selecting, and showing progress.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use regex::Regex;
use wavetap_analysis::{Analyzer, Measure, Options, Overview};
use wavetap_capture::{Bytes, Capture, OpenError, Shortfall, open_input};

use crate::exit::say;

/// Less trace than this is decoded before anyone could read a progress bar.
const PROGRESS_BYTES: u64 = 16 << 20;

/// Which traces to look at.
#[derive(clap::Args, Clone, Default)]
pub struct Selection {
    /// Only kernels whose name matches
    #[arg(long, value_name = "REGEX", value_parser = parse_pattern)]
    pub kernel: Option<Regex>,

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

/// Captures on disk or in memory, and what to select from them.
pub struct Input<'a> {
    source: Source<'a>,
    selection: &'a Selection,
}

enum Source<'a> {
    Paths(&'a [PathBuf]),
    Open(&'a Capture),
}

impl<'a> Input<'a> {
    pub fn new(paths: &'a [PathBuf], selection: &'a Selection) -> Self {
        Self { source: Source::Paths(paths), selection }
    }

    pub fn of_capture(capture: &'a Capture, selection: &'a Selection) -> Self {
        Self { source: Source::Open(capture), selection }
    }

    pub fn selection(&self) -> &Selection {
        self.selection
    }

    /// Sums every selected trace into `measure`.
    pub fn measure(&self, measure: &mut impl Measure) -> anyhow::Result<Overview> {
        self.analyze(|analyzer, capture, _| {
            analyzer.run(capture, measure);
            Ok(())
        })
    }

    /// Hands each capture in turn to `visit`, with whether there are others.
    pub fn analyze(
        &self,
        mut visit: impl FnMut(&mut Analyzer, &Capture, bool) -> anyhow::Result<()>,
    ) -> anyhow::Result<Overview> {
        let bar = progress_bar();
        let Selection { kernel, dispatch_id: dispatch, code, threads } = self.selection.clone();
        let progress = bar.clone().map(|bar| Arc::new(move |bytes| bar.inc(bytes)) as _);
        let options = Options { kernel, dispatch, threads, progress, sums_only: true };
        let mut analyzer = Analyzer::new(options.clone());
        for path in &code {
            let mut add = || anyhow::Ok(analyzer.add_code(&Bytes::map(path)?)?);
            add().with_context(|| format!("cannot use {} as code", path.display()))?;
        }
        let unreadable = self.for_each(|capture, several| {
            if let Some(bar) = &bar {
                extend(bar, options.bytes_to_decode(capture));
            }
            visit(&mut analyzer, capture, several)
        })?;
        unreadable.into_iter().for_each(|shortfall| analyzer.note(shortfall));
        Ok(analyzer.finish())
    }

    /// Opens one input at a time, and hands each capture to `visit`, with whether there are others.
    ///
    /// A capture that comes twice is used once. Inputs that cannot be opened are returned as
    /// shortfalls, unless none can.
    pub fn for_each(
        &self,
        mut visit: impl FnMut(&Capture, bool) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<Shortfall>> {
        let paths = match self.source {
            Source::Open(capture) => return visit(capture, false).map(|()| Vec::new()),
            Source::Paths(paths) => paths,
        };
        let (mut seen, mut failures) = (HashSet::new(), Vec::new());
        for path in paths {
            let captures = open_input(path).unwrap_or_else(|error| {
                failures.push((path, error));
                Vec::new()
            });
            let several = paths.len() > 1 || captures.len() > 1;
            for mut capture in captures {
                if paths.len() > 1 && !seen.insert(capture.fingerprint()) {
                    say(format_args!(
                        "{} repeats an earlier input; it counts once",
                        path.display()
                    ));
                    continue;
                }
                if paths.len() > 1 {
                    capture
                        .shortfalls
                        .iter_mut()
                        .for_each(|lack| *lack = lack.within(path.display()));
                }
                visit(&capture, several)?;
            }
        }
        if failures.len() == paths.len()
            && let Some((path, error)) = failures.first()
        {
            return Err(anyhow!("cannot open {}: {error}{}", path.display(), advice(error)));
        }
        let unreadable = |(path, error): (&PathBuf, OpenError)| Shortfall::Unreadable {
            name: path.display().to_string(),
            why: error.to_string(),
        };
        Ok(failures.into_iter().map(unreadable).collect())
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

/// A pattern, with the parser's diagram of an error reduced to its last line.
fn parse_pattern(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| {
        let text = error.to_string();
        let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("{cause}; to match a character such as ( or *, put a \\ before it")
    })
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

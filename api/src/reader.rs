//! Reading: captures on disk or in memory, one at a time, into any measure.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use wavetap_analysis::{self as analysis, Analyzer, Measure, Overview};
use wavetap_capture::{Bytes, Capture, OpenError, Shortfall, open_input};

/// What `wavetap report`, `diff`, `export` and `merge` read their inputs with.
///
/// Only one input is open at a time, so memory does not grow with their number.
///
/// ```no_run
/// use wavetap_api::{Reader, analysis::Hotspots};
///
/// let ranks = ["run.0.wavetap".into(), "run.1.wavetap".into()];
/// let mut hotspots = Hotspots::default();
/// let overview = Reader::new(&ranks).measure(&mut hotspots)?;
/// println!("{}: {} kernels", overview.status(), hotspots.finish().len());
/// # Ok::<(), wavetap_api::ReadError>(())
/// ```
#[derive(Clone)]
pub struct Reader<'a> {
    source: Source<'a>,
    /// Which traces to decode, and on how many threads.
    pub options: analysis::Options,
    /// Programs, offload bundles or code objects with code that the inputs lack.
    pub code: &'a [PathBuf],
    /// Hears of each input that repeats an earlier one, and so is left out.
    pub on_repeat: fn(&Path),
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Paths(&'a [PathBuf]),
    Open(&'a Capture),
}

/// Why nothing could be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// No input can be opened. This is the first.
    #[error("cannot open {}: {cause}", path.display())]
    Input {
        /// The input.
        path: PathBuf,
        /// What is wrong with it.
        cause: OpenError,
    },
    /// One of [`Reader::code`] cannot be used.
    #[error("cannot use {} as code: {cause}", path.display())]
    Code {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
}

impl<'a> Reader<'a> {
    /// Reads captures, rocprofv3's folders and tables, Compute Viewer folders and `.rgp` files.
    pub fn new(paths: &'a [PathBuf]) -> Self {
        Self::of(Source::Paths(paths))
    }

    /// Reads one that is open already, such as [`Profiler::capture`](crate::Profiler::capture).
    pub fn of_capture(capture: &'a Capture) -> Self {
        Self::of(Source::Open(capture))
    }

    /// Sums every selected trace into `measure`, and says how far the sums can be trusted.
    pub fn measure(&self, measure: &mut impl Measure) -> Result<Overview, ReadError> {
        self.analyze(|analyzer, capture, _| {
            analyzer.run(capture, measure);
            Ok(())
        })
    }

    /// Like [`Self::for_each`], with one analyzer for all, which joins equal code.
    pub fn analyze<E: From<ReadError>>(
        &self,
        mut visit: impl FnMut(&mut Analyzer, &Capture, bool) -> Result<(), E>,
    ) -> Result<Overview, E> {
        let mut analyzer = Analyzer::new(self.options.clone());
        for path in self.code {
            let mut add = || Ok(analyzer.add_code(&Bytes::map(path)?)?);
            add().map_err(|cause| ReadError::Code { path: path.clone(), cause })?;
        }
        let unreadable =
            self.for_each(|capture, several| visit(&mut analyzer, capture, several))?;
        unreadable.into_iter().for_each(|shortfall| analyzer.note(shortfall));
        Ok(analyzer.finish())
    }

    /// Hands each capture in turn to `visit`, with whether there are others.
    ///
    /// Inputs that cannot be opened are returned as shortfalls, unless none can.
    pub fn for_each<E: From<ReadError>>(
        &self,
        mut visit: impl FnMut(&Capture, bool) -> Result<(), E>,
    ) -> Result<Vec<Shortfall>, E> {
        let paths = match self.source {
            Source::Open(capture) => return visit(capture, false).map(|()| Vec::new()),
            Source::Paths(paths) => paths,
        };
        let (mut seen, mut failures) = (HashSet::new(), Vec::new());
        for path in paths {
            let captures = open_input(path).unwrap_or_else(|cause| {
                failures.push((path.clone(), cause));
                Vec::new()
            });
            let several = paths.len() > 1 || captures.len() > 1;
            for mut capture in captures {
                if paths.len() > 1 {
                    if !seen.insert(capture.fingerprint()) {
                        (self.on_repeat)(path);
                        continue;
                    }
                    capture
                        .shortfalls
                        .iter_mut()
                        .for_each(|lack| *lack = lack.within(path.display()));
                }
                visit(&capture, several)?;
            }
        }
        if !paths.is_empty() && failures.len() == paths.len() {
            let (path, cause) = failures.swap_remove(0);
            return Err(ReadError::Input { path, cause }.into());
        }
        let unreadable = |(path, cause): (PathBuf, OpenError)| Shortfall::Unreadable {
            name: path.display().to_string(),
            why: cause.to_string(),
        };
        Ok(failures.into_iter().map(unreadable).collect())
    }

    fn of(source: Source<'a>) -> Self {
        Self { source, options: analysis::Options::default(), code: &[], on_repeat: |_| {} }
    }
}

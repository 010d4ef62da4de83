//! Reading: captures on disk or in memory, one at a time, into any measure.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wavetap_capture::{
    Bytes, Capture, CutWatch, EarlierRuns, FileCut, RecordingError, Shortfall, first_run,
};
use wavetap_import::{ImportError, Input, Prefer, SeenRuns};

use crate::repeats::Repeats;
use crate::{Analyzer, Measure, Options, Overview, SourceMove};

/// The inputs of a report, a comparison, an export or a merge, and which of their traces count.
///
/// Only one input is open at a time, so memory does not grow with their number.
///
/// ```no_run
/// use wavetap_analysis::{Hotspots, Reader};
///
/// let ranks = ["run.0.wavetap".into(), "run.1.wavetap".into()];
/// let mut hotspots = Hotspots::default();
/// let overview = Reader::new(&ranks).measure(&mut hotspots)?;
/// println!("{}: {} kernels", overview.status(), hotspots.finish().len());
/// # Ok::<(), wavetap_analysis::ReadError>(())
/// ```
#[derive(Clone)]
pub struct Reader<'a> {
    source: Source<'a>,
    /// Which traces to decode, and on how many threads.
    pub options: Options,
    /// Programs, offload bundles or code objects with code that the inputs lack.
    pub code: &'a [PathBuf],
    /// Where source files are now, if they have moved since the build.
    pub source_map: &'a [SourceMove],
    /// Which to read where a folder has a dispatch both raw and as a viewer folder.
    pub prefer: Prefer,
    /// Whether simulated inputs give only their accesses if there are real ones too. It is true unless
    /// each input is written out by itself, since no sum may mix the two kinds of cycles.
    pub prefers_real: bool,
    /// Hears of each input that repeats an earlier one, and so is left out.
    pub on_repeat: fn(&Path),
    /// Hears how many bytes of each capture will be decoded, before [`Options::progress`] does.
    pub on_open: Option<Arc<dyn Fn(u64) + Send + Sync>>,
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
        cause: ImportError,
    },
    /// One of [`Reader::code`] cannot be used.
    #[error("cannot use {} as code: {cause}", path.display())]
    Code {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// Another program cut a file while it was being read, so no result can be trusted.
    #[error(transparent)]
    Cut(#[from] FileCut),
}

impl<'a> Reader<'a> {
    /// Reads captures, what rocprofv3 and rocprof-compute write, Compute Viewer folders, `.rgp`
    /// files, and folders of any of these.
    pub fn new(paths: &'a [PathBuf]) -> Self {
        Self::of(Source::Paths(paths))
    }

    /// Reads one that is open already, such as a profiler's capture so far.
    pub fn of_capture(capture: &'a Capture) -> Self {
        Self::of(Source::Open(capture))
    }

    /// The same inputs, read so that memory does not grow with the number of their traces.
    pub fn keeping_only_sums(&self) -> Self {
        let mut reader = self.clone();
        reader.options.sums_only = true;
        reader
    }

    /// The same inputs, read so that the overview has [their accesses](Overview::accesses).
    pub fn with_accesses(&self) -> Self {
        let mut reader = self.clone();
        reader.options.accesses = true;
        reader
    }

    /// What a message calls the inputs.
    pub fn name(&self) -> Option<String> {
        let Source::Paths(paths) = self.source else { return None };
        let names: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        Some(names.join(", "))
    }

    /// Whether writing to `path` would replace one of the inputs.
    pub fn reads_file(&self, path: &Path) -> bool {
        let (Source::Paths(inputs), Ok(path)) = (self.source, path.canonicalize()) else {
            return false;
        };
        let is_same = |input: &PathBuf| input.canonicalize().is_ok_and(|it| it == path);
        path.is_file()
            && (inputs.iter().any(is_same) || Input::all(inputs).iter().any(|it| is_same(&it.path)))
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
        let (mut analyzer, watch) = (Analyzer::new(self.options.clone()), CutWatch::begin());
        for path in self.code {
            let mut add = || Ok(analyzer.add_code(&Bytes::map(path)?)?);
            add().map_err(|cause| ReadError::Code { path: path.clone(), cause })?;
        }
        let mut analyze = |analyzer: &mut Analyzer, capture: &Capture, several| {
            if let Some(on_open) = &self.on_open {
                on_open(self.options.bytes_to_decode(capture));
            }
            visit(analyzer, capture, several)
        };

        // A simulated capture waits until it is known whether a real one follows.
        let may_have_real = self.may_have_real_input();
        let (mut has_real, mut waiting) = (false, Vec::new());
        let unreadable = self.for_each(|capture, several| {
            has_real |= !capture.run.simulated;
            if self.prefers_real && several && capture.run.simulated && (may_have_real || has_real)
            {
                waiting.push(capture.clone());
                return Ok(());
            }
            analyze(&mut analyzer, capture, several)
        })?;
        for capture in waiting {
            if has_real {
                analyzer.add_beside_real_inputs(&capture);
            } else {
                analyze(&mut analyzer, &capture, true)?;
            }
        }
        watch.check().map_err(ReadError::from)?;
        unreadable.into_iter().for_each(|shortfall| analyzer.note(shortfall));
        Ok(analyzer.finish())
    }

    /// Hands each capture in turn to `visit`, with whether there are others.
    ///
    /// Inputs that are left out are returned as shortfalls. If none can be opened, that is an error.
    pub fn for_each<E: From<ReadError>>(
        &self,
        visit: impl FnMut(&Capture, bool) -> Result<(), E>,
    ) -> Result<Vec<Shortfall>, E> {
        let watch = CutWatch::begin();
        let outcome = self.visit_all(visit);
        // A cut explains any other failure, so it is reported in its place.
        if let Source::Open(Capture { file: Some(file), .. }) = self.source {
            file.check_uncut().map_err(ReadError::from)?;
        }
        watch.check().map_err(ReadError::from)?;
        outcome
    }

    fn visit_all<E: From<ReadError>>(
        &self,
        mut visit: impl FnMut(&Capture, bool) -> Result<(), E>,
    ) -> Result<Vec<Shortfall>, E> {
        let paths = match self.source {
            Source::Open(capture) => return visit(capture, false).map(|()| Vec::new()),
            Source::Paths(paths) => paths,
        };
        // Code that was given apart can only be used to decode raw traces.
        let prefer = if self.code.is_empty() { self.prefer } else { Prefer::Raw };
        let (inputs, mut seen_runs) = (Input::all(paths), SeenRuns::default());
        let paths: Vec<_> = inputs.iter().map(|input| input.path.clone()).collect();
        let earlier_runs = EarlierRuns::among(&paths);
        let (mut repeats, mut shortfalls, mut failures) =
            (Repeats::default(), Vec::new(), Vec::new());
        for input in &inputs {
            let path = &input.path;
            let open = AssertUnwindSafe(|| input.open(prefer, &mut seen_runs));
            let captures = match catch_unwind(open) {
                Ok(Ok(captures)) if captures.is_empty() => {
                    (self.on_repeat)(path);
                    continue;
                }
                Ok(Ok(captures)) => captures,
                Ok(Err(cause)) => {
                    failures.push((path.clone(), cause));
                    continue;
                }
                Err(_) => {
                    shortfalls.push(Shortfall::from(RecordingError::Bug).within(path.display()));
                    continue;
                }
            };
            let has_several = captures.len() > 1;
            let several = paths.len() > 1 || has_several;
            for (position, mut capture) in captures.into_iter().enumerate() {
                if let Some(shortfall) = earlier_runs.shortfall(&capture.run) {
                    shortfalls.push(shortfall.within(path.display()));
                    continue;
                }
                if several {
                    capture.name = Some(name(path, &capture, has_several.then_some(position)));
                    if repeats.take_out(&mut capture) {
                        (self.on_repeat)(path);
                        // A copy of a folder may lack a file that its original has, or the reverse.
                        let lost = capture.shortfalls.iter().filter(|lack| lack.is_loss());
                        shortfalls.extend(lost.map(|lack| lack.within(path.display())));
                        continue;
                    }
                }
                visit(&capture, several)?;
            }
        }
        if !paths.is_empty() && failures.len() == paths.len() {
            let (path, cause) = failures.swap_remove(0);
            return Err(ReadError::Input { path, cause }.into());
        }
        for (path, cause) in failures {
            shortfalls.push(cause.into_shortfall(&path));
        }
        Ok(shortfalls)
    }

    /// False for many files that each begin with a simulated run, which are then read one at a time.
    fn may_have_real_input(&self) -> bool {
        let Source::Paths(paths @ [_, _, ..]) = self.source else { return true };
        !paths.iter().all(|path| first_run(path).is_some_and(|run| run.simulated))
    }

    fn of(source: Source<'a>) -> Self {
        let (options, prefer) = Default::default();
        Self {
            source,
            options,
            code: &[],
            source_map: &[],
            prefer,
            prefers_real: true,
            on_repeat: |_| {},
            on_open: None,
        }
    }
}

/// `position` is that of the capture within `path`, if that holds several.
fn name(path: &Path, capture: &Capture, position: Option<usize>) -> String {
    match position {
        Some(position) => format!("{}, {}", path.display(), capture.run.label(position)),
        None => path.display().to_string(),
    }
}

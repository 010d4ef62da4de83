//! Selects traces, and takes them through measures.

use std::borrow::Cow;
use std::convert::Infallible;
use std::num::NonZero;
use std::sync::Arc;

use regex::Regex;
use rustc_hash::FxHashMap;
use wavetap_capture::{Bytes, Capture, Dispatch, Shortfall, Status, Trace};
use wavetap_codeobj::{demangle, find_code_objects, short_name};

use super::Measure;
use super::batch::{Batch, Task};
use super::process::Process;
use crate::code::Library;
use crate::{CodeError, Counters, FlatProfile, Image, Overview, Reading, TraceReport};

/// Traces are taken this many at a time, so that memory does not grow with their number.
const TRACES_PER_BATCH: usize = 1024;

/// Which traces to look at, and how.
#[derive(Clone, Default)]
pub struct Options {
    /// Searched for in a kernel's demangled name, with and without parameters, and in its symbol.
    pub kernel: Option<Regex>,
    pub dispatch: Option<u64>,
    /// By default, one for each processor.
    pub threads: Option<NonZero<usize>>,
    /// Keep only sums, and no entry for each trace and reading, so that memory does not grow with
    /// their number. [`Visit::stream_traces`] and [`Visit::stream_counts`] still show each.
    pub sums_only: bool,
    /// Told the size of each engine's data once that is decoded.
    pub progress: Option<Arc<dyn Fn(u64) + Send + Sync>>,
}

/// Runs measures over captures, and keeps the [`Overview`] of all that it has seen.
#[derive(Default)]
pub struct Analyzer {
    options: Options,
    library: Arc<Library>,
    spare: Vec<Arc<Image>>,
    overview: Overview,
}

impl Options {
    pub fn selects_kernel(&self, symbol: &str) -> bool {
        self.kernel.as_ref().is_none_or(|pattern| {
            let matches = |name: &str| pattern.is_match(name);
            matches(symbol) || matches(&demangle(symbol)) || matches(&short_name(symbol))
        })
    }

    /// The traces that may hold what is selected. That of an unnamed kernel has to be decoded.
    pub fn traces<'a>(&self, capture: &'a Capture) -> impl Iterator<Item = Cow<'a, Trace>> {
        let is_wanted = |trace: &Trace| {
            let dispatch = self.kernel.as_ref().and_then(|_| capture.dispatch_of(trace));
            let name = dispatch.as_deref().and_then(Dispatch::symbol);
            name.is_none_or(|name| self.selects_kernel(name))
        };
        let traces = capture.current_traces();
        traces.filter(move |trace| self.selects_dispatch(trace.dispatch) && is_wanted(trace))
    }

    fn selects_dispatch(&self, id: Option<u64>) -> bool {
        self.dispatch.is_none() || id == self.dispatch
    }

    /// The sum of what [`Self::progress`] will be told for `capture`.
    pub fn bytes_to_decode(&self, capture: &Capture) -> u64 {
        let bytes = |trace: &Trace| trace.engines.iter().map(|it| it.data.len()).sum::<u64>();
        self.traces(capture).map(|trace| bytes(&trace)).sum()
    }
}

impl Analyzer {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// One that has seen no trace, and need not read again the code that this has read.
    pub fn afresh(&self) -> Self {
        let (options, library) = (self.options.clone(), self.library.clone());
        Self { options, library, spare: self.spare.clone(), overview: Overview::default() }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Offers the code in a code object, offload bundle or host executable to traces that lack it.
    pub fn add_code(&mut self, file: &Bytes) -> Result<Vec<Arc<Image>>, CodeError> {
        let (before, mut refusal) = (self.spare.len(), None);
        for found in find_code_objects(file)? {
            let elf = match found.elf {
                Cow::Owned(unpacked) => unpacked.into(),
                Cow::Borrowed(part) => {
                    let start = part.as_ptr().addr() - file.as_ptr().addr();
                    file.slice(start..start + part.len())
                }
            };
            match self.library.elf(elf, "") {
                Ok(image) => self.spare.push(image),
                Err(error) => refusal = Some(error),
            }
        }
        // A program may also hold code for GPUs that we do not know.
        refusal
            .filter(|_| self.spare.len() == before)
            .map_or(Ok(self.spare[before..].to_vec()), Err)
    }

    /// Takes `capture` as the next input. Its parts count once they are added.
    pub fn begin<'a>(&'a mut self, capture: &'a Capture) -> Visit<'a> {
        let Self { options, library, spare, overview } = self;
        let input = overview.begin_input(capture, options);
        Visit { input, process: Process::new(capture, library, spare), options, overview }
    }

    /// Adds the selected traces of `capture` to `measure` and to the overview.
    pub fn run<M: Measure>(&mut self, capture: &Capture, measure: &mut M) {
        self.begin(capture).add_traces(measure);
    }

    /// [`Visit::each_trace`], for a capture of which nothing else is wanted.
    pub fn run_each<M: Measure, E>(
        &mut self,
        capture: &Capture,
        measure: &mut M,
        visit: impl FnMut(&Trace, &[TraceReport], &mut M) -> Result<(), E>,
    ) -> Result<(), E> {
        self.begin(capture).each_trace(measure, visit)
    }

    /// Adds a shortfall that is no capture's own, such as an input that could not be opened.
    pub fn note(&mut self, shortfall: Shortfall) {
        self.overview.shortfalls.push(shortfall);
    }

    pub fn finish(self) -> Overview {
        self.overview.finish(&self.options)
    }
}

/// One capture, while its traces, samples and counts are being added.
pub struct Visit<'a> {
    input: usize,
    process: Process<'a>,
    options: &'a Options,
    overview: &'a mut Overview,
}

impl Visit<'_> {
    /// Samples are not kept by dispatch, so selecting one leaves them all out.
    pub fn add_samples(&mut self, profile: &mut FlatProfile) -> &mut Self {
        let (capture, before) = (self.process.capture, profile.valid);
        if self.options.dispatch.is_none() {
            let image = |id| self.process.image(id).cloned();
            let (unusable, passed_over) = profile.add(capture, self.options, image);
            self.overview.shortfalls.extend(unusable);
            passed_over.into_iter().for_each(|kernel| self.overview.offer(|| kernel.short_name()));
            self.overview.has_other_data |= profile.valid > before;
            profile.by_input.extend(
                (!capture.samples.is_empty()).then(|| (self.input, profile.valid - before)),
            );
            for batch in capture.samples.stream() {
                self.overview.add_other(!batch.only_listed, &batch.shortfalls);
            }
        }
        self
    }

    pub fn add_counts(&mut self, counters: &mut Counters) -> &mut Self {
        let Ok(()) = self.stream_counts(counters, |_| Ok::<_, Infallible>(()));
        self
    }

    /// Like [`Self::add_counts`], and calls `visit` after each reading. It stops at the first error.
    pub fn stream_counts<E>(
        &mut self,
        counters: &mut Counters,
        mut visit: impl FnMut(&mut Counters) -> Result<(), E>,
    ) -> Result<(), E> {
        let (capture, options) = (self.process.capture, self.options);
        // By symbol, the name of a kernel that is selected.
        let mut names = FxHashMap::<String, Option<String>>::default();
        for counts in capture.counts.stream().filter(|it| options.selects_dispatch(it.dispatch)) {
            let launch = counts.dispatch.and_then(|id| capture.dispatches.find(id));
            let kernel = launch.as_deref().and_then(Dispatch::symbol).and_then(|symbol| {
                let name = || options.selects_kernel(symbol).then(|| demangle(symbol));
                names.entry(symbol.to_owned()).or_insert_with(name).clone()
            });
            // Counts of the whole GPU belong to no kernel.
            if kernel.is_none() && options.kernel.is_some() {
                continue;
            }
            let status = Status::of(&counts.shortfalls);
            self.overview.has_other_data |= status < Status::Empty;
            self.overview.add_other(!counts.only_listed, &counts.shortfalls);
            // Its numbers are known to be wrong, and the overview says why.
            if status != Status::Invalid {
                let launch = launch.map(Cow::into_owned);
                let reading = Reading::new(self.input, capture, &counts, kernel, launch);
                counters.add(reading, options);
                visit(counters)?;
            }
        }
        Ok(())
    }

    pub fn add_traces<M: Measure>(&mut self, measure: &mut M) -> &mut Self {
        let Ok(()) = self.stream_traces(measure, |_, _, _| Ok::<_, Infallible>(()));
        self
    }

    /// Like [`Self::add_traces`], and shows each trace to `visit`, by when `measure` may also hold
    /// later ones. It stops at the first error.
    pub fn stream_traces<M: Measure, E>(
        &mut self,
        measure: &mut M,
        visit: impl FnMut(&Trace, &[TraceReport], &mut M) -> Result<(), E>,
    ) -> Result<(), E> {
        self.in_batches(measure, TRACES_PER_BATCH, visit)
    }

    /// Like [`Self::stream_traces`], but one trace at a time, so that `visit` can write out and drop
    /// what `measure` holds. It stops at the first error.
    pub fn each_trace<M: Measure, E>(
        &mut self,
        measure: &mut M,
        visit: impl FnMut(&Trace, &[TraceReport], &mut M) -> Result<(), E>,
    ) -> Result<(), E> {
        self.in_batches(measure, 1, visit)
    }

    fn in_batches<M: Measure, E>(
        &mut self,
        measure: &mut M,
        batch_size: usize,
        mut visit: impl FnMut(&Trace, &[TraceReport], &mut M) -> Result<(), E>,
    ) -> Result<(), E> {
        let Self { input, ref process, options, ref mut overview } = *self;
        let capture = process.capture;
        let mut traces = options.traces(capture).peekable();
        while traces.peek().is_some() {
            let batch: Vec<_> = traces.by_ref().take(batch_size).collect();
            let tasks: Vec<_> = batch.iter().map(|trace| Task::new(process, trace)).collect();
            Batch { input, process, options }.run(&tasks, measure);
            for task in tasks {
                let trace = task.trace;
                let reports = overview.add_trace(trace, task.finish(), options);
                if !reports.is_empty() {
                    measure.end_trace(capture, &reports, options);
                    visit(trace, &reports, measure)?;
                }
                overview.list(reports, options);
            }
        }
        Ok(())
    }
}

//! Selects traces, and takes them through measures.

use std::convert::Infallible;
use std::num::NonZero;
use std::sync::Arc;

use regex::Regex;
use wavetap_capture::{Bytes, Capture, Counts, Dispatch, Shortfall, Status, Trace};
use wavetap_codeobj::{demangle, find_code_objects, short_name};

use super::Measure;
use super::batch::{Batch, Task};
use super::process::Process;
use crate::code::Library;
use crate::{CodeError, Counters, FlatProfile, Image, Overview, TraceReport};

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
    /// Told the size of each engine's data once that is decoded.
    pub progress: Option<Arc<dyn Fn(u64) + Send + Sync>>,
}

/// Runs measures over captures, and keeps the [`Overview`] of all that it has seen.
#[derive(Default)]
pub struct Analyzer {
    options: Options,
    library: Library,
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
    pub fn traces<'a>(&self, capture: &'a Capture) -> impl Iterator<Item = &'a Trace> {
        capture.current_traces().filter(|trace| {
            let name = capture.dispatch_of(trace).and_then(Dispatch::symbol);
            self.dispatch.is_none_or(|id| trace.dispatch == Some(id))
                && name.is_none_or(|name| self.selects_kernel(name))
        })
    }

    /// The selected counts. Those of the whole GPU belong to no kernel.
    pub(crate) fn counts<'a>(&self, capture: &'a Capture) -> impl Iterator<Item = &'a Counts> {
        capture.counts.iter().filter(|counts| {
            let dispatch = counts.dispatch.and_then(|id| capture.dispatches.get(&id));
            let name = dispatch.and_then(Dispatch::symbol);
            self.dispatch.is_none_or(|id| counts.dispatch == Some(id))
                && name.map_or(self.kernel.is_none(), |name| self.selects_kernel(name))
        })
    }

    /// The sum of what [`Self::progress`] will be told for `capture`.
    pub fn bytes_to_decode(&self, capture: &Capture) -> u64 {
        self.traces(capture).flat_map(|trace| &trace.engines).map(|engine| engine.data.len()).sum()
    }
}

impl Analyzer {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Offers the code in a code object, offload bundle or host executable to traces that lack it.
    pub fn add_code(&mut self, file: &Bytes) -> Result<Vec<Arc<Image>>, CodeError> {
        let (before, mut refusal) = (self.spare.len(), None);
        for found in find_code_objects(file)? {
            let start = found.elf.as_ptr().addr() - file.as_ptr().addr();
            match self.library.elf(file.slice(start..start + found.elf.len()), "") {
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
            profile
                .by_input
                .extend(capture.samples.first().map(|_| (self.input, profile.valid - before)));
            for batch in &capture.samples {
                self.overview.add_other(!batch.only_listed, &batch.shortfalls);
            }
        }
        self
    }

    pub fn add_counts(&mut self, counters: &mut Counters) -> &mut Self {
        let capture = self.process.capture;
        counters.add(self.input, capture, self.options);
        for counts in self.options.counts(capture) {
            self.overview.has_other_data |= Status::of(&counts.shortfalls) < Status::Empty;
            self.overview.add_other(!counts.only_listed, &counts.shortfalls);
        }
        self
    }

    pub fn add_traces<M: Measure>(&mut self, measure: &mut M) -> &mut Self {
        let go_on = |_: &Trace, _: &[TraceReport], _: &mut M| Ok::<_, Infallible>(());
        let Ok(()) = self.in_batches(measure, TRACES_PER_BATCH, go_on);
        self
    }

    /// Like [`Self::add_traces`], but one trace at a time, so that `visit` can write out and drop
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
        for batch in options.traces(capture).collect::<Vec<_>>().chunks(batch_size) {
            let tasks: Vec<_> = batch.iter().map(|trace| Task::new(process, trace)).collect();
            Batch { input, process, options }.run(&tasks, measure);
            for task in tasks {
                let (trace, before) = (task.trace, overview.traces.len());
                let (testimonies, unplaced) = task.finish();
                overview.add_trace(capture, trace, testimonies, unplaced, options);
                if overview.traces.len() > before {
                    visit(trace, &overview.traces[before..], measure)?;
                }
            }
        }
        Ok(())
    }
}

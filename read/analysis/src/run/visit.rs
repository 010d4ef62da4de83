//! Adds one capture's traces, samples and counts to measures and to the overview.

use std::borrow::Cow;
use std::convert::Infallible;

use rustc_hash::FxHashMap;
use wavetap_capture::{Dispatch, Status, Trace};
use wavetap_codeobj::shorten;

use super::batch::{Batch, Task};
use super::process::{Launched, Process};
use super::{Measure, Options};
use crate::{Counters, FlatProfile, Overview, TraceReport};

/// Traces are taken this many at a time, so that memory does not grow with their number.
const TRACES_PER_BATCH: usize = 1024;

/// One capture, while its traces, samples and counts are being added.
pub struct Visit<'a> {
    pub(super) input: usize,
    pub(super) process: Process<'a>,
    pub(super) options: &'a Options,
    pub(super) overview: &'a mut Overview,
}

impl Visit<'_> {
    /// Samples are not kept by dispatch, so selecting one leaves them all out.
    pub fn add_samples(&mut self, profile: &mut FlatProfile) -> &mut Self {
        let (capture, before) = (self.process.capture, profile.valid);
        if self.options.dispatch.is_none() {
            let locate = |id, vaddr| self.process.location(id, vaddr);
            let (unusable, kernels) = profile.add(capture, self.options, locate);
            for shortfall in &unusable {
                self.overview.deciding.add(shortfall);
            }
            for (kernel, is_selected) in kernels {
                if is_selected {
                    self.overview.titles.add(&kernel.name(), &kernel, None);
                } else {
                    self.overview.offer(|| shorten(&kernel.short_name()));
                }
            }
            self.overview.has_other_data |= profile.valid > before;
            let added = profile.valid - before;
            match profile.by_input.last_mut() {
                Some((input, valid)) if *input == self.input => *valid += added,
                _ if capture.samples.is_empty() => {}
                _ => profile.by_input.push((self.input, added)),
            }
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
        let (mut launched, mut selected) = (Launched::default(), FxHashMap::default());
        for counts in capture.counts.stream().filter(|it| options.selects_dispatch(it.dispatch)) {
            let launch = counts.dispatch.and_then(|id| capture.dispatches.find(id));
            // Counts of the whole GPU belong to no kernel.
            let is_selected = match launch.as_deref().and_then(Dispatch::symbol) {
                _ if options.kernel.is_none() => true,
                Some(symbol) => *selected
                    .entry(symbol.to_owned())
                    .or_insert_with(|| options.selects_kernel(symbol)),
                None => false,
            };
            if !is_selected {
                continue;
            }
            let status = Status::of(&counts.shortfalls);
            self.overview.has_other_data |= status < Status::Empty;
            self.overview.add_other(!counts.only_listed, &counts.shortfalls);
            // Its numbers are known to be wrong, and the overview says why.
            if status != Status::Invalid {
                let mut reading = counters.read(self.input, capture, &counts);
                let mut code = None;
                if let Some(launch) = &launch
                    && let Some((kernel, name)) = launched.find(&self.process, launch)
                {
                    self.overview.titles.add_counted(name, kernel, launch);
                    (reading.id, reading.kernel) = (kernel.id, Some(name.clone()));
                    code = Some(kernel);
                }
                reading.launch = launch.map(Cow::into_owned);
                counters.add(reading, code, options);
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
        let mut launched = Launched::default();
        let mut traces = options.traces(capture).peekable();
        while traces.peek().is_some() {
            let batch: Vec<_> = traces.by_ref().take(batch_size).collect();
            let tasks: Vec<_> =
                batch.iter().map(|trace| Task::new(process, trace, &mut launched)).collect();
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

//! Selects traces, and takes them through measures.

use std::borrow::Cow;
use std::num::NonZero;
use std::sync::Arc;

use wavetap_capture::{Bytes, Capture, Dispatch, Shortfall, Trace};
use wavetap_codeobj::{KernelPattern, find_code_objects};

use super::process::Process;
use super::{Measure, Visit};
use crate::code::Library;
use crate::{CodeError, Image, Overview, TraceReport};

/// Which traces to look at, and how.
#[derive(Clone, Default)]
pub struct Options {
    pub kernel: Option<KernelPattern>,
    pub dispatch: Option<u64>,
    /// By default, one for each processor.
    pub threads: Option<NonZero<usize>>,
    /// Keep only sums, and no entry for each trace and reading, so that memory does not grow with
    /// their number. [`Visit::stream_traces`] and [`Visit::stream_counts`] still show each.
    pub sums_only: bool,
    /// Also fill [`Overview::accesses`].
    pub accesses: bool,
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
        self.kernel.as_ref().is_none_or(|pattern| pattern.matches(symbol))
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

    pub(super) fn selects_dispatch(&self, id: Option<u64>) -> bool {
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
        let process = Process::new(capture, library, spare);
        overview.add_accesses(&process, options);
        Visit { input, process, options, overview }
    }

    /// Takes only the accesses of a simulated capture, so that its cycles stay out of real ones.
    pub(crate) fn add_beside_real_inputs(&mut self, capture: &Capture) {
        let Self { options, library, spare, overview } = self;
        overview.deciding.set_input(capture.name.as_deref());
        overview.deciding.add(&Shortfall::OnlyAccesses);
        if options.accesses {
            for shortfall in capture.shortfalls.iter().filter(|lack| lack.is_loss()) {
                overview.deciding.add(shortfall);
            }
        }
        overview.add_accesses(&Process::new(capture, library, spare), options);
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
        self.overview.deciding.set_input(None);
        self.overview.deciding.add(&shortfall);
    }

    pub fn finish(self) -> Overview {
        self.overview.finish(&self.options)
    }
}

//! One process's recording, whichever tool made it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use crate::DecodedTrace;
use crate::{
    Blob, CodeObject, Counts, Dispatch, Dispatches, Gpu, Listing, Records, Run, Samples, Shortfall,
    Status, StatusBuilder, TimedKernel, Times, Trace, Transition,
};

/// One process's recording. Bytes and long lists stay on disk until they are read.
#[derive(Clone, Debug, Default)]
pub struct Capture {
    /// What its shortfalls call it, when it is read together with other captures.
    pub name: Option<String>,
    /// The capture file that its lists and bytes are read from, unless another tool made it.
    pub file: Option<crate::Bytes>,
    pub run: Run,
    pub gpus: BTreeMap<u32, Gpu>,
    pub code: BTreeMap<u64, Code>,
    /// By its path at the build, each source file of which another tool saved a copy.
    pub source_copies: BTreeMap<PathBuf, PathBuf>,
    pub dispatches: Dispatches,
    /// In the order in which they finished, retried ones included.
    pub traces: Records<Trace>,
    /// By trace id, the waves of traces that another tool decoded. Those have no raw engines.
    pub decoded: BTreeMap<u64, DecodedTrace>,
    pub samples: Records<Samples>,
    pub counts: Records<Counts>,
    /// By number, the kernels that `times` refers to.
    pub timed_kernels: BTreeMap<u64, TimedKernel>,
    pub times: Records<Times>,
    /// In the order in which the runtime reported them.
    pub faults: Vec<crate::SavedFault>,
    /// Those of the capture as a whole; each trace has its own.
    pub shortfalls: Vec<Shortfall>,
    pub transitions: Records<Transition>,
    /// How many entries the recorder's bounded log lost.
    pub transitions_overwritten: u64,
}

/// A loaded code object and its contents.
#[derive(Clone, Debug)]
pub struct Code {
    pub object: CodeObject,
    pub format: CodeFormat,
    pub contents: Blob,
    /// Whether it was unloaded before the recording ended.
    pub unloaded: bool,
}

/// The form in which a [`Code`] holds its instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CodeFormat {
    Elf,
    /// Only the disassembly is known. The code's `contents` are the file that it was read from.
    Listing(Arc<Listing>),
}

impl Capture {
    /// The traces that no retry replaced.
    pub fn current_traces(&self) -> impl Iterator<Item = Cow<'_, Trace>> {
        let superseded: HashSet<u64> = self.traces.stream().filter_map(|t| t.supersedes).collect();
        self.traces.stream().filter(move |trace| !superseded.contains(&trace.id))
    }

    /// The dispatch that `trace` surrounds.
    pub fn dispatch_of(&self, trace: &Trace) -> Option<Cow<'_, Dispatch>> {
        self.dispatches.find(trace.dispatch?)
    }

    /// The code objects that may have been loaded during `trace`, and then its dispatch's again.
    pub fn code_during<'a>(&'a self, trace: &Trace) -> impl Iterator<Item = &'a Code> {
        let unknown = trace.code_objects.is_empty().then(|| self.code.values());
        let own = self.dispatch_of(trace).and_then(|dispatch| dispatch.code_object);
        let listed = trace.code_objects.iter().copied().chain(own);
        unknown.into_iter().flatten().chain(listed.filter_map(|id| self.code.get(&id)))
    }

    /// Keeps only the results that `earlier`, a capture of the same running process, does not have.
    pub fn keep_only_since(&mut self, earlier: &Self) {
        self.traces.drop_those_of(&earlier.traces);
        self.samples.drop_those_of(&earlier.samples);
        self.counts.drop_those_of(&earlier.counts);
        self.times.drop_those_of(&earlier.times);
        self.transitions.drop_those_of(&earlier.transitions);
        self.faults.drain(..earlier.faults.len());
        self.shortfalls.drain(..earlier.shortfalls.len().min(self.shortfalls.len()));
    }

    /// The status as recorded, which takes no decoding.
    pub fn status(&self) -> Status {
        Status::of(&self.recorded_shortfalls())
    }

    /// The shortfalls that decide [`Self::status`], the worst first.
    pub fn recorded_shortfalls(&self) -> Vec<Shortfall> {
        let mut deciding = StatusBuilder::default();
        deciding.add_recorded(self);
        deciding.finish()
    }

    /// For each result of sampling, counting or timing, whether it counts and what it lacks.
    pub fn measured_results(&self) -> impl Iterator<Item = (bool, Vec<Shortfall>)> {
        let samples =
            self.samples.stream().filter(|it| !it.sites.is_empty() || !it.shortfalls.is_empty());
        let samples = samples.map(|it| (!it.only_listed, it.shortfalls.clone()));
        let counts = self.counts.stream().map(|it| (!it.only_listed, it.shortfalls.clone()));
        let times =
            self.times.stream().filter(|it| !it.dispatches.is_empty() || !it.shortfalls.is_empty());
        let totals = self.timed_kernels.values().filter(|kernel| !kernel.totals.is_empty());
        let times = times.map(|it| it.shortfalls.clone()).chain(totals.map(|_| Vec::new()));
        samples.chain(counts).chain(times.map(|shortfalls| (true, shortfalls)))
    }
}

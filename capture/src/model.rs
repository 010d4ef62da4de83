//! One process's recording, whichever tool made it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::viewer::DecodedTrace;
use crate::{
    Blob, CodeObject, Counts, Dispatch, Gpu, Listing, Run, Samples, Shortfall, Status, Trace,
    Transition,
};

/// One process's recording. Trace and code bytes stay on disk until they are read.
#[derive(Clone, Debug, Default)]
pub struct Capture {
    pub run: Run,
    pub gpus: BTreeMap<u32, Gpu>,
    pub code: BTreeMap<u64, Code>,
    pub dispatches: BTreeMap<u64, Dispatch>,
    /// In the order in which they finished, retried ones included.
    pub traces: Vec<Trace>,
    /// By trace id, the waves of traces that another tool decoded. Those have no raw engines.
    pub decoded: BTreeMap<u64, DecodedTrace>,
    pub samples: Vec<Samples>,
    pub counts: Vec<Counts>,
    /// In the order in which the runtime reported them.
    pub faults: Vec<crate::SavedFault>,
    /// Those of the capture as a whole; each trace has its own.
    pub shortfalls: Vec<Shortfall>,
    pub transitions: Vec<Transition>,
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
    pub fn current_traces(&self) -> impl Iterator<Item = &Trace> {
        let superseded: HashSet<u64> = self.traces.iter().filter_map(|t| t.supersedes).collect();
        self.traces.iter().filter(move |trace| !superseded.contains(&trace.id))
    }

    /// The dispatch that `trace` surrounds.
    pub fn dispatch_of(&self, trace: &Trace) -> Option<&Dispatch> {
        self.dispatches.get(&trace.dispatch?)
    }

    /// The code objects that may have been loaded during `trace`, and then its dispatch's again.
    pub fn code_during<'a>(&'a self, trace: &Trace) -> impl Iterator<Item = &'a Code> {
        let unknown = trace.code_objects.is_empty().then(|| self.code.values());
        let own = self.dispatch_of(trace).and_then(|dispatch| dispatch.code_object);
        let listed = trace.code_objects.iter().copied().chain(own);
        unknown.into_iter().flatten().chain(listed.filter_map(|id| self.code.get(&id)))
    }

    /// The status as recorded, which takes no decoding.
    pub fn status(&self) -> Status {
        Status::of(&self.recorded_shortfalls())
    }

    /// The shortfalls that decide [`Self::status`], the worst first.
    pub fn recorded_shortfalls(&self) -> Vec<Shortfall> {
        let results = self.current_traces().map(|t| (t.counts_toward_status, &t.shortfalls[..]));
        Shortfall::deciding(&self.shortfalls, results.chain(self.measured_results()))
    }

    /// The samples and counts, as results for [`Shortfall::deciding`].
    pub fn measured_results(&self) -> impl Iterator<Item = (bool, &[Shortfall])> {
        let samples =
            self.samples.iter().filter(|it| !it.sites.is_empty() || !it.shortfalls.is_empty());
        let samples = samples.map(|it| (!it.only_listed, &it.shortfalls[..]));
        samples.chain(self.counts.iter().map(|it| (!it.only_listed, &it.shortfalls[..])))
    }
}

impl Shortfall {
    /// The shortfalls that decide a capture's status, the worst first, given its own and, for each
    /// result, whether that counts and what it lacks.
    ///
    /// Results that are only listed count after all when no other holds data, since they say why.
    pub fn deciding<'a>(
        own: &[Self],
        results: impl IntoIterator<Item = (bool, &'a [Self])>,
    ) -> Vec<Self> {
        let (mut deciding, mut listed, mut has_data) = (own.to_vec(), Vec::new(), false);
        for (counts, shortfalls) in results {
            has_data |= Status::of(shortfalls) < Status::Empty;
            if counts { &mut deciding } else { &mut listed }.extend_from_slice(shortfalls);
        }
        if !has_data && Status::of(&deciding) < Status::Empty {
            deciding.append(&mut listed);
            if Status::of(&deciding) < Status::Empty && !own.iter().any(Self::is_file_damage) {
                deciding.push(Self::NoData);
            }
        }
        let mut seen = HashSet::new();
        deciding.retain(|shortfall| seen.insert(shortfall.to_string()));
        deciding.sort_by_key(|shortfall| std::cmp::Reverse(shortfall.status()));
        deciding
    }

    /// Whether data may have been recorded and then lost, so that `empty` would be a guess.
    fn is_file_damage(&self) -> bool {
        matches!(self, Self::Unfinished | Self::Damaged { .. })
    }
}

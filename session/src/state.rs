//! What the session's threads share. Its lock is held briefly, and never across a call outside.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use wavetap_capture::{Dispatch, RecordingError};
use wavetap_core::{ContextId, Event as CoreEvent, GpuId, GpuSet, Refusal, Service};
use wavetap_schedule::{Event, Patience, Scheduler, Untraced, WindowId};

use crate::client::Context;
use crate::code::{Code, CodeId, CodeMap, KernelKey};
use crate::counting::QueueSwitch;
use crate::filter::{Filter, UNLIMITED};
use crate::pending_result::PendingResult;
use crate::sampling::Collector;
use crate::timing::Timing;
use crate::{Backend, GpuInfo, QueueId};

const CONTEXTS: usize = 16;
const LOG_ENTRIES: usize = if cfg!(loom) { 64 } else { 2048 };
const GPUS: usize = if cfg!(loom) { 2 } else { GpuSet::CAPACITY };

/// A trace of a frame or of the whole GPU lists this many of its dispatches. It traces all of them.
pub(crate) const MOST_DISPATCHES_LISTED: usize = 4096;

pub(crate) struct State {
    pub scheduler: Scheduler<GPUS, CONTEXTS, LOG_ENTRIES>,
    pub filter: Arc<Filter>,
    pub runtime: Option<Arc<Runtime>>,
    /// Why the last set-up failed.
    pub setup_failure: String,
    pub contexts: BTreeMap<ContextId, Context>,
    /// What each window without an answer is to record, and its dispatches.
    pub windows: BTreeMap<WindowId, (PendingResult, Vec<Dispatch>)>,
    pub code: CodeMap,
    pub gpus: Vec<Gpu>,
    /// The CU mask of each queue that the program has given one.
    pub cu_masks: BTreeMap<QueueId, Arc<[u32]>>,
    pub last_queue: u64,
    pub has_launched: bool,
    pub notes: VecDeque<Note>,
    pub timing: Timing,
    /// The worker thread has something to look at.
    pub has_work: bool,
}

/// One life of the runtime.
pub(crate) struct Runtime {
    pub backend: Arc<dyn Backend>,
    pub gpus: Vec<GpuInfo>,
}

#[derive(Default)]
pub(crate) struct Gpu {
    /// While a device-wide trace runs, what has been launched.
    pub dispatches: Option<Vec<Dispatch>>,
    /// It has been said that this GPU cannot be programmed.
    pub is_excused: bool,
    /// Made when a dispatch may first be counted.
    pub switch: Option<QueueSwitch>,
    /// While it is being sampled.
    pub collector: Option<Arc<Collector>>,
}

/// Something for the driver, which alone may call the runtime at length or write the capture.
pub(crate) enum Note {
    RuntimeReady(Arc<Runtime>),
    FirstLaunch,
    Loaded(Arc<Code>),
    Unloaded(Arc<Code>),
    RecordingError(RecordingError),
    HotKernelNotTraced(Untraced),
}

impl State {
    pub fn new(filter: Arc<Filter>, patience: Patience) -> Self {
        Self {
            scheduler: Scheduler::new(patience),
            filter,
            runtime: None,
            setup_failure: String::new(),
            contexts: BTreeMap::new(),
            windows: BTreeMap::new(),
            code: CodeMap::default(),
            gpus: Vec::new(),
            cu_masks: BTreeMap::new(),
            last_queue: 0,
            has_launched: false,
            notes: VecDeque::new(),
            timing: Timing::default(),
            has_work: false,
        }
    }

    pub fn backend(&self) -> Option<Arc<dyn Backend>> {
        self.runtime.as_ref().map(|runtime| runtime.backend.clone())
    }

    pub fn tell(&mut self, event: Event) {
        // Only the core refuses anything.
        let _ = self.scheduler.handle(event);
        self.update_watch();
    }

    /// The core may well refuse an event, as when a fault has overtaken it.
    pub fn tell_core(&mut self, event: CoreEvent) -> Result<(), Refusal> {
        self.scheduler.handle(Event::Core(event))?;
        self.update_watch();
        Ok(())
    }

    /// What a device-wide context is owed on `gpu`, unless it has been destroyed.
    pub fn device_result(&self, gpu: GpuId, context: ContextId) -> Option<PendingResult> {
        let options = self.contexts.get(&context)?.options.clone();
        Some(PendingResult { gpu, context, options, selected: None })
    }

    /// The context has a result, or a reason for having none.
    pub fn note_answered(&mut self, id: ContextId) {
        if let Some(context) = self.contexts.get_mut(&id) {
            context.is_answered = true;
        }
    }

    /// Corrects the scheduler's counts for a grant that was not used up.
    pub fn refund(&mut self, (key, left): (KernelKey, u64)) {
        if let Some(kernel) = self.code.find(key).filter(|_| left != UNLIMITED) {
            self.tell(Event::PassesUnused(kernel.serial, left));
        }
    }

    /// Call this before anything changes which dispatches count.
    pub fn revoke_grants(&mut self) {
        for grant in self.filter.clone().revoke_all() {
            self.refund(grant);
        }
    }

    /// Has the filter show every dispatch of a GPU, if and only if that is needed.
    pub fn update_watch(&self) {
        let mut watched: Vec<_> = self.scheduler.watched_gpus().iter().collect();
        for (id, gpu) in (0..).map(GpuId).zip(&self.gpus) {
            let listed = gpu.dispatches.as_ref().map(Vec::len);
            if gpu.collector.is_some() || listed.is_some_and(|it| it < MOST_DISPATCHES_LISTED) {
                watched.push(id);
            }
        }
        self.filter.watch(&watched);
    }

    pub fn unload(&mut self, id: CodeId) {
        self.revoke_grants();
        let Some((code, kernels)) = self.code.unload(id) else { return };
        for kernel in kernels {
            // This is not `tell`, since a library has thousands of kernels.
            let _ = self.scheduler.handle(Event::KernelUnloaded(kernel.serial));
        }
        self.code_changed(GpuId(code.record.gpu as u8));
        self.notes.push_back(Note::Unloaded(code));
    }

    /// Has the services that tie addresses to code brought up to date.
    pub fn code_changed(&mut self, gpu: GpuId) {
        for service in [Service::Trace, Service::CountedTrace, Service::Sampling] {
            // The core refuses this for a service that is not running.
            let _ = self.tell_core(CoreEvent::UpdateWanted(gpu, service));
        }
    }

    /// Has the context say why it selected nothing, if that is so.
    pub fn explain_emptiness(&mut self, id: ContextId) {
        self.explain_missing_times(id);
        if let Some((context, selector)) =
            self.contexts.get_mut(&id).zip(self.scheduler.selector(id))
        {
            self.notes.extend(context.explain_emptiness(selector).map(Note::RecordingError));
        }
    }
}

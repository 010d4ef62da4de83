//! What the session's threads share. Its lock is held briefly, and never across a call outside.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavetap_capture::{Dispatch, Mishap};
use wavetap_core::machines::context;
use wavetap_core::{ContextId, Core, Event, GpuId, GpuSet, Scope, Service};

use crate::bracket::{Bracket, Follower, Subject};
use crate::client::Client;
use crate::code::{Code, CodeId, CodeMap, KernelKey};
use crate::counting::QueueSwitch;
use crate::filter::{Filter, UNLIMITED};
use crate::sampling::Collector;
use crate::{Backend, GpuInfo, Signal, What};

const CONTEXTS: usize = 16;
const LOG_ENTRIES: usize = if cfg!(loom) { 64 } else { 2048 };
const GPUS: usize = if cfg!(loom) { 2 } else { GpuSet::CAPACITY };

/// Names one of the program's queues. Unlike the runtime's handle, it is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId(u64);

impl QueueId {
    pub(crate) fn new(serial: u64, gpu: GpuId) -> Self {
        Self(serial << 8 | u64::from(gpu.0))
    }

    #[inline]
    pub fn gpu(self) -> GpuId {
        GpuId(self.0 as u8 % GpuSet::CAPACITY as u8)
    }

    /// The number by which the capture names the queue.
    pub fn serial(self) -> u64 {
        self.0 >> 8
    }
}

pub(crate) struct State {
    pub core: Core<GPUS, CONTEXTS, LOG_ENTRIES>,
    pub runtime: Option<Arc<Runtime>>,
    /// Why the last set-up failed.
    pub setup_failure: String,
    /// By context slot. A destroyed context stays until its slot is used again.
    pub clients: [Option<Client>; CONTEXTS],
    pub code: CodeMap,
    pub gpus: Vec<Gpu>,
    pub queues: FxHashMap<QueueId, Queue>,
    pub last_queue: u64,
    pub spare_signals: Vec<Signal>,
    pub launched: bool,
    pub notes: VecDeque<Note>,
    /// The worker thread has something to look at.
    pub work: bool,
}

/// One life of the runtime.
pub(crate) struct Runtime {
    pub backend: Arc<dyn Backend>,
    pub gpus: Vec<GpuInfo>,
}

#[derive(Default)]
pub(crate) struct Gpu {
    pub open_brackets: usize,
    /// Set while a dispatch has the GPU to itself.
    pub hold: Option<Signal>,
    /// While a device-wide trace runs, what has been launched.
    pub dispatches: Option<Vec<Dispatch>>,
    /// It has been said that this GPU cannot be programmed.
    pub excused: bool,
    /// Made when a dispatch is first counted.
    pub switch: Option<QueueSwitch>,
    /// While it is being sampled.
    pub collector: Option<Arc<Collector>>,
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    pub cu_mask: Option<Arc<[u32]>>,
    pub open_brackets: usize,
    pub follower: Option<Follower>,
    /// How many dispatches its follower has been given to count.
    pub followed: i64,
    /// It has launched a dispatch that need not wait for the one before.
    pub overlaps: bool,
}

/// Something for the driver, which alone may call the runtime at length or write the capture.
pub(crate) enum Note {
    RuntimeReady(Arc<Runtime>),
    FirstLaunch,
    Bracket(Bracket),
    Follower(QueueId, Follower),
    QueueGone(QueueId),
    Loaded(Arc<Code>),
    Unloaded(Arc<Code>),
    Mishap(Mishap),
}

impl State {
    pub fn new() -> Self {
        Self {
            core: Core::new(),
            runtime: None,
            setup_failure: String::new(),
            clients: Default::default(),
            code: CodeMap::default(),
            gpus: Vec::new(),
            queues: FxHashMap::default(),
            last_queue: 0,
            spare_signals: Vec::new(),
            launched: false,
            notes: VecDeque::new(),
            work: false,
        }
    }

    pub fn client(&mut self, id: ContextId) -> Option<&mut Client> {
        self.clients.get_mut(id.slot())?.as_mut().filter(|client| client.id == id)
    }

    /// The contexts that a dispatch concerns. Take back all grants before this set changes.
    pub fn listeners(&mut self) -> impl Iterator<Item = &mut Client> {
        let active = |id| self.core.context(id) == Some(context::State::Active);
        self.clients.iter_mut().flatten().filter(move |client| client.started && active(client.id))
    }

    /// The service of a context that is under way, and that may not run beside context `id`.
    pub fn excluding(&self, id: ContextId) -> Option<Service> {
        let own = self.clients.get(id.slot())?.as_ref().filter(|client| client.id == id)?;
        let mut others = self
            .clients
            .iter()
            .flatten()
            .filter(|other| other.id != id && (other.started || other.open_brackets > 0));
        // The core refuses all other pairs itself.
        let is_hidden = |client: &Client| matches!(client.options.what, What::CountedTrace(_));
        // A dispatch has one bracket, so it could serve only one of two contexts.
        let takes_turns = |client: &Client| client.options.request().scope == Scope::Dispatch;
        let other = others.find(|other| {
            let hidden_clash = (is_hidden(own) || is_hidden(other))
                && own.options.what.excludes(&other.options.what);
            (hidden_clash || (takes_turns(own) && takes_turns(other)))
                && !own.gpus.intersection(other.gpus).is_empty()
        })?;
        Some(if other.options.what.uses_counters() {
            Service::Counters
        } else {
            other.options.what.service()
        })
    }

    /// Gives the core an event that it may well refuse, as when a fault has overtaken it.
    pub fn tell(&mut self, event: Event) -> bool {
        self.core.handle(event).is_ok()
    }

    /// Corrects the counts for a grant that was not used up.
    pub fn refund(&mut self, (key, left): (KernelKey, u64)) {
        if let Some(kernel) = self.code.find(key).cloned().filter(|_| left != UNLIMITED) {
            self.listeners().for_each(|client| client.count(&kernel, -(left as i64)));
        }
    }

    pub fn revoke_grants(&mut self, filter: &Filter) {
        filter.revoke_all().for_each(|grant| self.refund(grant));
    }

    /// Has the filter show every dispatch of the GPU, if and only if that is needed.
    pub fn update_watch(&self, filter: &Filter, id: GpuId) {
        let listing = |list: &Vec<Dispatch>| list.len() < crate::route::MOST_DISPATCHES_LISTED;
        let needed = |gpu: &Gpu| {
            gpu.open_brackets > 0
                || gpu.collector.is_some()
                || gpu.dispatches.as_ref().is_some_and(listing)
        };
        filter.watch(id, self.gpus.get(id.index()).is_some_and(needed));
    }

    pub fn unload(&mut self, filter: &Filter, id: CodeId) {
        self.revoke_grants(filter);
        let Some((code, kernels)) = self.code.unload(id) else { return };
        for client in self.clients.iter_mut().flatten() {
            kernels.iter().for_each(|kernel| client.forget(kernel));
        }
        self.code_changed(GpuId(code.record.gpu as u8));
        self.notes.push_back(Note::Unloaded(code));
    }

    /// Has the services that tie addresses to code brought up to date.
    pub fn code_changed(&mut self, gpu: GpuId) {
        for service in [Service::Trace, Service::Sampling] {
            self.tell(Event::UpdateWanted(gpu, service));
        }
    }

    /// The subject has its result, or needs none.
    pub fn close_bracket(&mut self, filter: &Filter, subject: &Subject) {
        let gpu = subject.queue.gpu();
        self.gpus[gpu.index()].open_brackets -= 1;
        self.update_watch(filter, gpu);
        if let Some(queue) = self.queues.get_mut(&subject.queue) {
            queue.open_brackets -= 1;
        }
        let Some(client) = self.client(subject.context) else { return };
        client.close_bracket(&subject.kernel);
        let idle = client.open_brackets == 0;
        if let Some(event) = client.deferred.take_if(|_| idle) {
            self.tell(event);
        }
    }

    /// Ends the bursts of one GPU, or of all, with the dispatches that they have.
    pub fn close_bursts(&mut self, gpu: Option<GpuId>) {
        for bursts in self.clients.iter_mut().flatten().flat_map(|client| &mut client.bursts) {
            match gpu {
                Some(gpu) => bursts.close(gpu),
                None => bursts.close_all(),
            }
        }
    }

    /// Has every context that selected nothing say why.
    pub fn explain_emptiness(&mut self) {
        let reasons = self.clients.iter_mut().flatten().filter_map(Client::explain_emptiness);
        self.notes.extend(reasons.map(Note::Mishap));
    }
}

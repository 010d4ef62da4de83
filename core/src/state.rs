//! What the core remembers, and the logged steps by which it changes.

use crate::ids::Serial;
use crate::log::Log;
use crate::machines::{context, intent, registration, unit, window};
use crate::{
    ContextId, Entry, Generation, GpuId, GpuSet, Refusal, Request, Scope, Service, Step, Transition,
};

/// Decides what may be done to each GPU's profiling hardware, and when.
///
/// Feed it with [`Self::create_context`] and [`Self::handle`]. After each call, drain
/// [`Self::poll_effect`] until it gives `None`, and answer every permit with [`Event::Finished`].
/// An effect is worked out from the state at the moment it is polled, so a start that is
/// withdrawn before then is never emitted.
///
/// [`Event::Finished`]: crate::Event::Finished
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Core<const GPUS: usize, const CONTEXTS: usize, const LOG: usize> {
    pub(crate) registration: registration::State,
    pub(crate) generation: Generation,
    /// The process is ending, so `Down` leads straight on to `Finalized`.
    pub(crate) exiting: bool,
    pub(crate) present: GpuSet,
    pub(crate) contexts: [Context; CONTEXTS],
    pub(crate) gpus: [Gpu; GPUS],
    pub(crate) serials: Serial,
    log: Log<LOG>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Context {
    pub intent: intent::State,
    pub state: context::State,
    pub serial: Serial,
    pub request: Request,
    /// The GPUs on which an accepted start has yet to be carried out or reported as unserved.
    pub owed: GpuSet,
}

impl Context {
    pub const VACANT: Self = Self {
        intent: intent::INITIAL,
        state: context::INITIAL,
        serial: Serial::NONE,
        request: Request { service: Service::Trace, scope: Scope::Device, gpus: GpuSet::NONE },
        owed: GpuSet::NONE,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Gpu {
    pub units: [Unit; Service::ALL.len()],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Unit {
    pub state: unit::State,
    pub run: Option<Measurement>,
}

impl Unit {
    pub fn runs_for_a_window(&self) -> bool {
        self.run.is_some_and(|run| run.scope == Scope::Dispatch)
    }
}

/// One use of a unit, from its start until its results are read or given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Measurement {
    /// A window's run may outlive this context.
    pub owner: ContextId,
    pub scope: Scope,
    /// Of the newest permit: the only one whose outcome counts.
    pub serial: Serial,
    pub due: Due,
}

/// What a run needs next, from least to most pressing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Due {
    Nothing,
    Update,
    /// Latched, so that a quick stop and start still end this run and begin another.
    End,
}

impl<const GPUS: usize, const CONTEXTS: usize, const LOG: usize> Core<GPUS, CONTEXTS, LOG> {
    pub const fn new() -> Self {
        const { assert!(GPUS <= GpuSet::CAPACITY && CONTEXTS <= u8::MAX as usize) };
        let gpu = Gpu { units: [Unit { state: unit::INITIAL, run: None }; Service::ALL.len()] };
        Self {
            registration: registration::INITIAL,
            generation: Generation(0),
            exiting: false,
            present: GpuSet::NONE,
            contexts: [Context::VACANT; CONTEXTS],
            gpus: [gpu; GPUS],
            serials: Serial::NONE,
            log: Log::new(),
        }
    }

    pub fn registration(&self) -> registration::State {
        self.registration
    }

    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// The context's state, or `None` once it has been destroyed and has let go of every GPU.
    pub fn context(&self, id: ContextId) -> Option<context::State> {
        self.find(id).ok().map(|context| context.state)
    }

    /// Whether the client has started the context, even if no runtime has carried that out yet.
    pub fn is_started(&self, id: ContextId) -> bool {
        self.find(id).is_ok_and(|context| context.intent == intent::State::Started)
    }

    pub fn unit(&self, gpu: GpuId, service: Service) -> unit::State {
        let unit = self.gpus.get(gpu.index()).and_then(|gpu| gpu.units.get(service as usize));
        unit.map_or(unit::INITIAL, |unit| unit.state)
    }

    /// The state of the unit that runs for a window on `gpu`, or `None` if none does.
    pub fn window_unit(&self, gpu: GpuId) -> Option<unit::State> {
        let units = &self.gpus.get(gpu.index())?.units;
        units.iter().find(|unit| unit.runs_for_a_window()).map(|unit| unit.state)
    }

    /// Whether hardware may be started: queues are interposed, and no shutdown has begun.
    pub fn is_interposed(&self) -> bool {
        use registration::State::{Active, QueuesInterposed};
        matches!(self.registration, QueuesInterposed | Active)
    }

    /// Puts a step of the scheduler's into the one log.
    pub fn log_window(&mut self, gpu: GpuId, step: Step<window::State, window::Event>) {
        self.log.write(Transition::Window { gpu, step });
    }

    /// The logged transitions from `sequence` on, as far as they have not been overwritten.
    pub fn transitions_since(&self, sequence: u64) -> impl Iterator<Item = Entry> + '_ {
        self.log.since(sequence)
    }

    pub(crate) fn find(&self, id: ContextId) -> Result<&Context, Refusal> {
        let context = self.contexts.get(id.slot());
        context.filter(|context| context.serial == id.serial).ok_or(Refusal::UnknownContext)
    }

    pub(crate) fn context_id(&self, slot: usize) -> ContextId {
        ContextId { slot: slot as u8, serial: self.contexts[slot].serial }
    }

    pub(crate) fn unit_mut(&mut self, gpu: GpuId, service: Service) -> &mut Unit {
        &mut self.gpus[gpu.index()].units[service as usize]
    }

    /// Every unit of the GPUs that the runtime has.
    pub(crate) fn unit_ids(
        &self,
    ) -> impl Iterator<Item = (GpuId, Service)> + use<GPUS, CONTEXTS, LOG> {
        self.present.iter().flat_map(|gpu| Service::ALL.map(|service| (gpu, service)))
    }

    pub(crate) fn step_registration(&mut self, event: registration::Event) -> Result<(), Refusal> {
        let step = Step::take(&mut self.registration, event, registration::next);
        self.log.write(Transition::Registration(step));
        step.to.map(drop).ok_or(Refusal::OutOfOrder)
    }

    pub(crate) fn step_intent(&mut self, slot: usize, event: intent::Event) -> bool {
        let step = Step::take(&mut self.contexts[slot].intent, event, intent::next);
        self.log.write(Transition::Intent { slot: slot as u8, step });
        step.to.is_some()
    }

    pub(crate) fn step_context(&mut self, slot: usize, event: context::Event) {
        let step = Step::take(&mut self.contexts[slot].state, event, context::next);
        self.log.write(Transition::Context { slot: slot as u8, step });
    }

    pub(crate) fn step_unit(&mut self, gpu: GpuId, service: Service, event: unit::Event) -> bool {
        let step = Step::take(&mut self.unit_mut(gpu, service).state, event, unit::next);
        self.log.write(Transition::Unit { gpu, service, step });
        step.to.is_some()
    }
}

impl<const GPUS: usize, const CONTEXTS: usize, const LOG: usize> Default
    for Core<GPUS, CONTEXTS, LOG>
{
    fn default() -> Self {
        Self::new()
    }
}

//! What the core is told, and how each event changes it.

use core::fmt;

use crate::machines::{context, intent, registration, unit};
use crate::state::{Context, Due, Measurement};
use crate::{ContextId, Core, GpuId, GpuSet, Request, Scope, Service, Step, Ticket};

/// Something that the client asked for, or that the runtime or a GPU did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Start(ContextId),
    Stop(ContextId),
    Destroy(ContextId),

    /// The runtime has loaded its tools: a new generation begins.
    RuntimeLoaded,
    /// The runtime has the GPUs in `present`, and those also in `usable` can be profiled.
    ResourcesBuilt {
        present: GpuSet,
        usable: GpuSet,
    },
    /// Every queue made from now on is ours to watch, and so is every code object.
    QueuesInterposed,
    SetupFailed,
    /// The runtime is about to go.
    Shutdown,
    /// The process is about to end.
    Exit,
    /// This is the child of a fork.
    Forked,

    /// How the action of a permit ended.
    Finished(Ticket, Outcome),
    /// A running service has something to be told.
    UpdateWanted(GpuId, Service),
    /// The runtime reported a fault or a hang.
    GpuFaulted(GpuId),
    /// The window for which [`Core::start_window`] started hardware is over.
    WindowEnded(GpuId),
}

/// How the action of a permit ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// It was given up before anything reached the hardware.
    Failed,
    /// The GPU did not answer by the deadline.
    TimedOut,
}

/// Why an event changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The event does not fit the state that it met.
    OutOfOrder,
    /// The ticket is from an earlier action, run or generation.
    Stale,
    UnknownContext,
    UnknownGpu,
    TooManyContexts,
    /// A started context runs this service on one of the same GPUs, and the two exclude each other.
    Busy(Service),
    /// The process is ending, or is the child of a fork.
    Closed,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::OutOfOrder => "the request does not fit the current state",
            Self::Stale => "the answer is to an earlier request",
            Self::UnknownContext => "the context does not exist, or was destroyed",
            Self::UnknownGpu => "the runtime has no such GPU",
            Self::TooManyContexts => "too many contexts exist; destroy one first",
            Self::Busy(Service::Trace | Service::CountedTrace) => {
                "another context is tracing that GPU; stop it first"
            }
            Self::Busy(Service::Counters) => {
                "another context is counting on that GPU; stop it first"
            }
            Self::Busy(Service::Times) => "another context is timing that GPU; stop it first",
            Self::Busy(Service::Sampling) => "another context is sampling that GPU; stop it first",
            Self::Closed => "the process is exiting, or was forked after the runtime started",
        })
    }
}

impl core::error::Error for Refusal {}

impl<const GPUS: usize, const CONTEXTS: usize, const LOG: usize> Core<GPUS, CONTEXTS, LOG> {
    /// Makes a stopped context.
    pub fn create_context(&mut self, request: Request) -> Result<ContextId, Refusal> {
        self.require_open()?;
        let vacant = self.contexts.iter().position(|context| context.intent == intent::INITIAL);
        let slot = vacant.ok_or(Refusal::TooManyContexts)?;
        self.contexts[slot] = Context { serial: self.serials.issue(), request, ..Context::VACANT };
        self.step_intent(slot, intent::Event::Create);
        self.align_contexts();
        Ok(self.context_id(slot))
    }

    /// Takes one event. Starting a started context, or stopping a stopped one, does nothing.
    pub fn handle(&mut self, event: Event) -> Result<(), Refusal> {
        if self.registration == registration::State::ForkedChild {
            return Err(Refusal::Closed);
        }
        match event {
            Event::Start(id) => self.start(id),
            Event::Stop(id) => self.withdraw(id, intent::Event::Stop),
            Event::Destroy(id) => self.withdraw(id, intent::Event::Destroy),
            Event::RuntimeLoaded => self.begin_generation(),
            Event::ResourcesBuilt { present, usable } => self.find_gpus(present, usable),
            Event::QueuesInterposed => self.step_registration(registration::Event::Interposed),
            Event::SetupFailed => self.fail_setup(),
            Event::Shutdown => self.step_registration(registration::Event::Shutdown),
            Event::Exit => self.exit(),
            Event::Forked => self.step_registration(registration::Event::Fork),
            Event::Finished(ticket, outcome) => self.finish(ticket, outcome),
            Event::UpdateWanted(gpu, service) => self.want_update(gpu, service),
            Event::GpuFaulted(gpu) => self.require_present(gpu).map(|()| self.fault(gpu)),
            Event::WindowEnded(gpu) => self.end_window(gpu),
        }?;
        self.align_contexts();
        Ok(())
    }

    fn start(&mut self, id: ContextId) -> Result<(), Refusal> {
        self.require_open()?;
        let context = *self.find_live(id)?;
        if context.intent == intent::State::Started {
            return Ok(());
        }
        let mut started =
            self.contexts.iter().filter(|other| other.intent == intent::State::Started);
        if let Some(other) = started.find(|other| other.request.conflicts_with(&context.request)) {
            return Err(Refusal::Busy(other.request.service));
        }
        self.step_intent(id.slot(), intent::Event::Start);
        self.contexts[id.slot()].owed = context.request.gpus;
        Ok(())
    }

    fn withdraw(&mut self, id: ContextId, event: intent::Event) -> Result<(), Refusal> {
        self.find_live(id)?;
        self.step_intent(id.slot(), event);
        self.contexts[id.slot()].owed = GpuSet::NONE;
        Ok(())
    }

    fn begin_generation(&mut self) -> Result<(), Refusal> {
        self.step_registration(registration::Event::RuntimeLoaded)?;
        self.generation.0 = self.generation.0.wrapping_add(1);
        for context in &mut self.contexts {
            if context.intent == intent::State::Started {
                context.owed = context.request.gpus;
            }
        }
        Ok(())
    }

    fn find_gpus(&mut self, present: GpuSet, usable: GpuSet) -> Result<(), Refusal> {
        self.step_registration(registration::Event::ResourcesBuilt)?;
        self.present = present.intersection(GpuSet::first(GPUS));
        for (gpu, service) in self.unit_ids() {
            // Not logged: three lines a GPU would crowd out what the log is read for.
            let event =
                if usable.contains(gpu) { unit::Event::Found } else { unit::Event::Unsupported };
            Step::take(&mut self.unit_mut(gpu, service).state, event, unit::next);
        }
        Ok(())
    }

    fn fail_setup(&mut self) -> Result<(), Refusal> {
        self.step_registration(registration::Event::SetupFailed)?;
        self.forget_gpus();
        Ok(())
    }

    pub(crate) fn forget_gpus(&mut self) {
        for (gpu, service) in self.unit_ids() {
            Step::take(&mut self.unit_mut(gpu, service).state, unit::Event::Gone, unit::next);
        }
        self.present = GpuSet::NONE;
    }

    fn exit(&mut self) -> Result<(), Refusal> {
        use registration::State::{Active, QueuesInterposed, ResourcesReady, ShuttingDown};
        self.require_open()?;
        self.exiting = true;
        match self.registration {
            ShuttingDown => Ok(()),
            ResourcesReady | QueuesInterposed | Active => {
                self.step_registration(registration::Event::Shutdown)
            }
            _ => self.step_registration(registration::Event::Exit),
        }
    }

    fn finish(&mut self, ticket: Ticket, outcome: Outcome) -> Result<(), Refusal> {
        let Ticket { gpu, service, .. } = ticket;
        let run = self.gpus.get(gpu.index()).and_then(|gpu| gpu.units[service as usize].run);
        let event = match outcome {
            Outcome::Done => unit::Event::Done,
            Outcome::Failed => unit::Event::Failed,
            Outcome::TimedOut => unit::Event::TimedOut,
        };
        let is_newest = run.is_some_and(|run| run.serial == ticket.serial);
        if !is_newest || !self.step_unit(gpu, service, event) {
            return Err(Refusal::Stale);
        }
        match self.unit(gpu, service) {
            unit::State::Idle => self.unit_mut(gpu, service).run = None,
            // One command processor serves all of a GPU's services.
            unit::State::Faulted => self.fault(gpu),
            _ => {}
        }
        Ok(())
    }

    fn want_update(&mut self, gpu: GpuId, service: Service) -> Result<(), Refusal> {
        self.require_present(gpu)?;
        if !Service::ALL.contains(&service) {
            return Err(Refusal::OutOfOrder);
        }
        let run = self.unit_mut(gpu, service).run.as_mut().ok_or(Refusal::OutOfOrder)?;
        run.due = run.due.max(Due::Update);
        Ok(())
    }

    fn fault(&mut self, gpu: GpuId) {
        for service in Service::ALL {
            if unit::next(self.unit(gpu, service), unit::Event::Fault).is_some() {
                self.step_unit(gpu, service, unit::Event::Fault);
            }
        }
    }

    fn end_window(&mut self, gpu: GpuId) -> Result<(), Refusal> {
        self.require_present(gpu)?;
        let unit = self.gpus[gpu.index()].units.iter_mut().find(|unit| unit.runs_for_a_window());
        let run = unit.and_then(|unit| unit.run.as_mut()).ok_or(Refusal::OutOfOrder)?;
        run.due = Due::End;
        Ok(())
    }

    /// Brings each context to the state that the runtime and its intent call for, and has every run
    /// that is no longer wanted come to an end.
    pub(crate) fn align_contexts(&mut self) {
        for slot in 0..CONTEXTS {
            while let Some(event) = self.next_alignment(&self.contexts[slot]) {
                self.step_context(slot, event);
            }
        }
        for (gpu, service) in self.unit_ids() {
            let Some(run) = self.unit_mut(gpu, service).run else { continue };
            let is_wanted = match run.scope {
                Scope::Device => self.context(run.owner) == Some(context::State::Active),
                // A dispatch that was selected is followed to its end, whatever its context does.
                Scope::Dispatch => self.is_interposed(),
            };
            if !is_wanted {
                self.unit_mut(gpu, service).run = Some(Measurement { due: Due::End, ..run });
            }
        }
    }

    fn next_alignment(&self, context: &Context) -> Option<context::Event> {
        use context::{Event, State};
        let interposed = self.is_interposed();
        let built = interposed || self.registration == registration::State::ResourcesReady;
        let started = context.intent == intent::State::Started;
        match context.state {
            _ if context.intent == intent::State::Vacant => None,
            State::Pending => built.then_some(Event::ResourcesBuilt),
            _ if !built => Some(Event::Reset),
            State::ResourcesReady => interposed.then_some(Event::Interposed),
            State::QueuesInterposed => started.then_some(Event::Activate),
            State::Active => (!started).then_some(Event::Deactivate),
        }
    }

    fn find_live(&self, id: ContextId) -> Result<&Context, Refusal> {
        let context = self.find(id)?;
        (context.intent != intent::State::Destroying)
            .then_some(context)
            .ok_or(Refusal::UnknownContext)
    }

    fn require_open(&self) -> Result<(), Refusal> {
        let closed = self.exiting || self.registration == registration::State::ForkedChild;
        if closed { Err(Refusal::Closed) } else { Ok(()) }
    }

    fn require_present(&self, gpu: GpuId) -> Result<(), Refusal> {
        self.present.contains(gpu).then_some(()).ok_or(Refusal::UnknownGpu)
    }
}

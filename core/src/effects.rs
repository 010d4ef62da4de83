//! What the core asks its driver to do. Every [`Permit`] is made in this file.

use crate::machines::{context, intent, registration, turn, unit};
use crate::state::{Context, Due, Run};
use crate::{Action, ContextId, Core, GpuId, GpuSet, Permit, Scope, Service, Ticket};

/// Something for the driver to do.
#[derive(Debug)]
pub enum Effect {
    /// Take the permit's action, and answer with [`Event::Finished`](crate::Event::Finished).
    Program { permit: Permit, context: ContextId },
    /// The GPU faulted under a run. Its results are lost, and its memory must never be freed.
    Abandoned { gpu: GpuId, service: Service, context: ContextId },
    /// An accepted start cannot be carried out: on `gpu`, or with `None`, anywhere.
    Unserved { context: ContextId, gpu: Option<GpuId>, cause: Cause },
    /// The hardware is running: let the dispatch whose turn it is go.
    Launch(GpuId),
    /// The turn is over: let go of its dispatch and of every other queue.
    Release(GpuId),
    /// Nothing runs any more. Free what this generation holds; the runtime is not called again.
    Teardown,
}

/// Why an accepted start could not be carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The process ended with no runtime to start on.
    NoRuntime,
    SetupFailed,
    /// The runtime has none of the GPUs that were asked for.
    NoSuchGpu,
    Unsupported,
    Faulted,
}

impl<const GPUS: usize, const CONTEXTS: usize, const LOG: usize> Core<GPUS, CONTEXTS, LOG> {
    /// The next thing to do, if there is any.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        if self.registration == registration::State::ForkedChild {
            return None;
        }
        self.unit_ids()
            .find_map(|(gpu, service)| self.continue_run(gpu, service))
            .or_else(|| self.present.iter().find_map(|gpu| self.continue_turn(gpu)))
            .or_else(|| (0..CONTEXTS).find_map(|slot| self.serve(slot)))
            .or_else(|| self.continue_registration())
    }

    fn continue_run(&mut self, gpu: GpuId, service: Service) -> Option<Effect> {
        let unit = self.unit_mut(gpu, service);
        let run = unit.run?;
        let action = match unit.state {
            unit::State::Faulted => {
                unit.run = None;
                return Some(Effect::Abandoned { gpu, service, context: run.owner });
            }
            unit::State::Running if run.due == Due::End => Action::Stop,
            unit::State::Running if run.due == Due::Update => Action::Update,
            unit::State::Stopped => Action::Read,
            _ => return None,
        };
        Some(self.program(gpu, service, action, run.owner))
    }

    fn continue_turn(&mut self, gpu: GpuId) -> Option<Effect> {
        let turn = self.gpus[gpu.index()].turn;
        let owner = turn.owner?;
        let service = self.contexts[owner.slot()].request.service;
        if turn.state == turn::State::Arming {
            match self.try_start(gpu, owner) {
                Ok(Some(start)) => return Some(start),
                Ok(None) if self.runs_on(gpu, owner) => {
                    return (self.unit(gpu, service) == unit::State::Running).then(|| {
                        self.step_turn(gpu, turn::Event::Launch);
                        Effect::Launch(gpu)
                    });
                }
                Ok(None) => return None,
                Err(_) => self.end_work_on(gpu, owner),
            }
        }
        (self.turn(gpu) == turn::State::Closing && !self.runs_on(gpu, owner)).then(|| {
            self.step_turn(gpu, turn::Event::Release);
            self.gpus[gpu.index()].turn.owner = None;
            Effect::Release(gpu)
        })
    }

    /// Carries out, or accounts for, what a context is still owed.
    fn serve(&mut self, slot: usize) -> Option<Effect> {
        let id = self.context_id(slot);
        let Context { intent, state, request, owed, .. } = self.contexts[slot];
        if intent == intent::State::Destroying && !self.holds_a_gpu(id) {
            self.step_intent(slot, intent::Event::Released);
            self.contexts[slot] = Context::VACANT;
        }
        if owed.is_empty() {
            return None;
        }
        let cause = match self.registration {
            registration::State::Finalized => Cause::NoRuntime,
            registration::State::InitFailed => Cause::SetupFailed,
            _ if state != context::State::Active => return None,
            _ if request.gpus.intersection(self.present).is_empty() => Cause::NoSuchGpu,
            _ => return self.serve_gpus(id),
        };
        self.contexts[slot].owed = GpuSet::NONE;
        Some(Effect::Unserved { context: id, gpu: None, cause })
    }

    fn serve_gpus(&mut self, id: ContextId) -> Option<Effect> {
        let Context { request, owed, .. } = self.contexts[id.slot()];
        self.contexts[id.slot()].owed = match request.scope {
            Scope::Device => owed.intersection(self.present),
            // Its turns start the hardware, as they come.
            Scope::Dispatch => GpuSet::NONE,
        };
        self.contexts[id.slot()].owed.iter().find_map(|gpu| {
            let unserved = |cause| Some(Effect::Unserved { context: id, gpu: Some(gpu), cause });
            let effect = self.try_start(gpu, id).unwrap_or_else(unserved)?;
            let owed = &mut self.contexts[id.slot()].owed;
            *owed = owed.without(gpu);
            Some(effect)
        })
    }

    /// The arbiter. Gives `None` while an earlier run that excludes this one is still ending.
    fn try_start(&mut self, gpu: GpuId, id: ContextId) -> Result<Option<Effect>, Cause> {
        let service = self.contexts[id.slot()].request.service;
        match self.unit(gpu, service) {
            unit::State::Unavailable => return Err(Cause::Unsupported),
            unit::State::Faulted => return Err(Cause::Faulted),
            _ => {}
        }
        let free = Service::ALL
            .into_iter()
            .all(|other| !service.excludes(other) || self.unit(gpu, other) == unit::State::Idle);
        Ok(free.then(|| self.program(gpu, service, Action::Start, id)))
    }

    fn program(
        &mut self,
        gpu: GpuId,
        service: Service,
        action: Action,
        owner: ContextId,
    ) -> Effect {
        let (event, due) = match action {
            Action::Start => (unit::Event::Start, Due::Nothing),
            Action::Update => (unit::Event::Update, Due::Nothing),
            Action::Stop => (unit::Event::Stop, Due::End),
            Action::Read => (unit::Event::Read, Due::End),
        };
        self.step_unit(gpu, service, event);
        let serial = self.serials.issue();
        self.unit_mut(gpu, service).run = Some(Run { owner, serial, due });
        let ticket = Ticket { gpu, service, action, generation: self.generation, serial };
        Effect::Program { permit: Permit::new(ticket), context: owner }
    }

    fn continue_registration(&mut self) -> Option<Effect> {
        let starting = |(gpu, service)| self.unit(gpu, service) == unit::State::Starting;
        let in_use = |slot| self.holds_a_gpu(self.context_id(slot));
        match self.registration {
            registration::State::QueuesInterposed if !self.unit_ids().any(starting) => {
                self.step_registration(registration::Event::Replayed).ok()?;
                None
            }
            registration::State::ShuttingDown if !(0..CONTEXTS).any(in_use) => {
                self.step_registration(registration::Event::Drained).ok()?;
                self.forget_gpus();
                if self.exiting {
                    self.step_registration(registration::Event::Exit).ok()?;
                }
                Some(Effect::Teardown)
            }
            _ => None,
        }
    }

    fn runs_on(&self, gpu: GpuId, id: ContextId) -> bool {
        self.gpus[gpu.index()].units.iter().any(|unit| unit.run.is_some_and(|run| run.owner == id))
    }

    fn holds_a_gpu(&self, id: ContextId) -> bool {
        let has_turn = |gpu: GpuId| self.gpus[gpu.index()].turn.owner == Some(id);
        self.present.iter().any(|gpu| self.runs_on(gpu, id) || has_turn(gpu))
    }
}

//! What the core asks its driver to do. Every [`Permit`] is made in this file.

use crate::machines::{context, intent, registration, unit};
use crate::state::{Context, Due, Measurement};
use crate::{Action, ContextId, Core, GpuId, GpuSet, Permit, Request, Scope, Service, Ticket};

/// Something for the driver to do.
#[derive(Debug)]
pub enum Effect {
    /// Take the permit's action, and answer with [`Event::Finished`](crate::Event::Finished).
    Program { permit: Permit, context: ContextId },
    /// The GPU faulted under a run. Its results are lost, and its memory must never be freed.
    Abandoned { gpu: GpuId, service: Service, context: ContextId },
    /// An accepted start cannot be carried out: on `gpu`, or with `None`, anywhere.
    Unserved { context: ContextId, gpu: Option<GpuId>, cause: Cause },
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
    /// A context that was started later has one of the units that a window needs.
    Busy,
}

impl<const GPUS: usize, const CONTEXTS: usize, const LOG: usize> Core<GPUS, CONTEXTS, LOG> {
    /// The next thing to do, if there is any.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        if self.registration == registration::State::ForkedChild {
            return None;
        }
        self.unit_ids()
            .find_map(|(gpu, service)| self.continue_run(gpu, service))
            .or_else(|| (0..CONTEXTS).find_map(|slot| self.serve(slot)))
            .or_else(|| self.continue_registration())
    }

    /// Permits the start of `service` for a window that `context` selected. The context may have
    /// been stopped or destroyed since. The run lasts until [`Event::WindowEnded`] or a shutdown.
    ///
    /// Gives `None` while an earlier run that excludes this one is still ending: ask again later.
    ///
    /// [`Event::WindowEnded`]: crate::Event::WindowEnded
    pub fn start_window(
        &mut self,
        gpu: GpuId,
        service: Service,
        context: ContextId,
    ) -> Result<Option<Permit>, Cause> {
        if !self.is_interposed() {
            return Err(Cause::NoRuntime);
        }
        if !self.present.contains(gpu) {
            return Err(Cause::NoSuchGpu);
        }
        let wanted = Request { service, scope: Scope::Dispatch, gpus: GpuSet::only(gpu) };
        for other in &self.contexts {
            let is_device_wide = other.request.scope == Scope::Device;
            let is_started = other.intent == intent::State::Started;
            if is_started && is_device_wide && other.request.conflicts_with(&wanted) {
                return Err(Cause::Busy);
            }
        }
        if self.window_unit(gpu).is_some() {
            return Ok(None);
        }
        self.try_start(gpu, wanted, context)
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
        let permit = self.permit(gpu, service, action, run.owner, run.scope);
        Some(Effect::Program { permit, context: run.owner })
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
            // Its windows start the hardware, as they come.
            Scope::Dispatch => GpuSet::NONE,
        };
        self.contexts[id.slot()].owed.iter().find_map(|gpu| {
            let effect = match self.try_start(gpu, request, id) {
                Ok(permit) => Effect::Program { permit: permit?, context: id },
                Err(cause) => Effect::Unserved { context: id, gpu: Some(gpu), cause },
            };
            let owed = &mut self.contexts[id.slot()].owed;
            *owed = owed.without(gpu);
            Some(effect)
        })
    }

    /// The arbiter. Gives `None` while an earlier run that excludes this one is still ending.
    fn try_start(
        &mut self,
        gpu: GpuId,
        Request { service, scope, .. }: Request,
        owner: ContextId,
    ) -> Result<Option<Permit>, Cause> {
        match self.unit(gpu, service) {
            unit::State::Unavailable => return Err(Cause::Unsupported),
            unit::State::Faulted => return Err(Cause::Faulted),
            _ => {}
        }
        let free = Service::ALL
            .into_iter()
            .all(|other| !service.excludes(other) || self.unit(gpu, other) == unit::State::Idle);
        Ok(free.then(|| self.permit(gpu, service, Action::Start, owner, scope)))
    }

    fn permit(
        &mut self,
        gpu: GpuId,
        service: Service,
        action: Action,
        owner: ContextId,
        scope: Scope,
    ) -> Permit {
        let (event, due) = match action {
            Action::Start => (unit::Event::Start, Due::Nothing),
            Action::Update => (unit::Event::Update, Due::Nothing),
            Action::Stop => (unit::Event::Stop, Due::End),
            Action::Read => (unit::Event::Read, Due::End),
        };
        self.step_unit(gpu, service, event);
        let serial = self.serials.issue();
        self.unit_mut(gpu, service).run = Some(Measurement { owner, scope, serial, due });
        Permit::new(Ticket { gpu, service, action, generation: self.generation, serial })
    }

    fn continue_registration(&mut self) -> Option<Effect> {
        let starting = |(gpu, service)| self.unit(gpu, service) == unit::State::Starting;
        match self.registration {
            registration::State::QueuesInterposed if !self.unit_ids().any(starting) => {
                self.step_registration(registration::Event::Replayed).ok()?;
                None
            }
            registration::State::ShuttingDown if self.runs().next().is_none() => {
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

    fn runs(&self) -> impl Iterator<Item = Measurement> {
        self.unit_ids()
            .filter_map(|(gpu, service)| self.gpus[gpu.index()].units[service as usize].run)
    }

    fn holds_a_gpu(&self, id: ContextId) -> bool {
        self.runs().any(|run| run.owner == id && run.scope == Scope::Device)
    }
}

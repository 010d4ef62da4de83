//! The rules that each of the core's effects must obey.

use wavetap_core::{Action, Cause, ContextId, Effect, GpuId, GpuSet, Scope, Service, Ticket};

use crate::books::{Run, Runtime, clash};
use crate::invariant::{Checked, Invariant, require};
use crate::{Move, Sabotage, World};

impl World {
    /// Takes one effect and checks it.
    pub(crate) fn poll(&mut self) -> Result<Move, Invariant> {
        let effect = self.core.poll_effect();
        self.books.forgive_absent_gpus(&self.requests);
        let Some(effect) = effect else {
            let at_rest = !self.books.forked && self.books.runs().all(|run| run.ticket.is_none());
            return if at_rest { self.check_settled() } else { Ok(()) }.map(|()| Move::Quiet);
        };
        require(!self.books.forked, Invariant::ForkedChildIsInert)?;
        match effect {
            Effect::Program { permit, context } => self.check_permit(permit.ticket(), context)?,
            Effect::Abandoned { gpu, service, context } => {
                let service = self.misname(service);
                let gpu = &mut self.books.gpus[gpu.index()];
                let run = gpu.runs[service as usize].take();
                require(
                    gpu.dead && run.is_some_and(|run| run.owner == context),
                    Invariant::Alternation,
                )?;
            }
            Effect::Unserved { .. } if self.sabotage == Some(Sabotage::DropUnserved) => {}
            Effect::Unserved { context, gpu, cause } => self.check_unserved(context, gpu, cause)?,
            Effect::Launch(gpu) => self.books.gpus[gpu.index()].check_launch()?,
            Effect::Release(_) if self.sabotage == Some(Sabotage::DropRelease) => {}
            Effect::Release(id) => {
                let usable = self.books.usable.contains(id);
                self.books.gpus[id.index()].check_release(usable)?;
            }
            Effect::Teardown => {
                let idle = self.books.runs().next().is_none();
                require(
                    self.books.runtime == Runtime::Leaving && idle,
                    Invariant::MemoryOutlivesUse,
                )?;
                require(
                    self.books.gpus.iter().all(|gpu| gpu.turn.is_none()),
                    Invariant::TurnsClose,
                )?;
                self.books.lose_runtime(Runtime::Absent);
            }
        }
        Ok(Move::Step)
    }

    fn check_permit(&mut self, mut ticket: Ticket, owner: ContextId) -> Checked {
        let number = self.books.number_of(owner);
        ticket.service = self.misname(ticket.service);
        let Ticket { gpu: id, service, action, generation, .. } = ticket;
        let books = &mut self.books;
        let allowed = match action {
            Action::Start | Action::Update => books.runtime == Runtime::Interposed,
            Action::Stop | Action::Read => {
                matches!(books.runtime, Runtime::Interposed | Runtime::Leaving)
            }
        };
        require(allowed, Invariant::Order)?;
        let reachable = books.present.intersection(books.usable).contains(id);
        require(generation == books.generation && reachable, Invariant::PermitIsCurrent)?;
        let gpu = &mut books.gpus[id.index()];
        require(!gpu.dead, Invariant::FaultedIsFinal)?;

        let earlier = gpu.runs[service as usize];
        let idle_after = |actions: &[Action]| {
            earlier.filter(|run| {
                run.owner == owner && run.ticket.is_none() && actions.contains(&run.last)
            })
        };
        let running = idle_after(&[Action::Start, Action::Update]);
        match action {
            Action::Start => {
                let number = number.ok_or(Invariant::LastRequestWins)?;
                let request = self.requests[number];
                require(request.service == service, Invariant::LastRequestWins)?;
                require(earlier.is_none(), Invariant::Alternation)?;
                let rivals =
                    |other: Service| clash(service, other) && gpu.runs[other as usize].is_some();
                require(!Service::ALL.into_iter().any(rivals), Invariant::Exclusion)?;
                let client = books.clients[number].as_mut().ok_or(Invariant::LastRequestWins)?;
                let wanted = match request.scope {
                    Scope::Device => client.owed.contains(id),
                    Scope::Dispatch => gpu
                        .turn
                        .is_some_and(|turn| turn.owner == owner && turn.cleared && !turn.must_end),
                };
                require(wanted, Invariant::LastRequestWins)?;
                client.owed = client.owed.without(id);
            }
            Action::Update => {
                let run = running.ok_or(Invariant::Alternation)?;
                require(run.update_wanted && !run.must_end, Invariant::LastRequestWins)?;
            }
            Action::Stop => require(
                running.ok_or(Invariant::Alternation)?.must_end,
                Invariant::LastRequestWins,
            )?,
            Action::Read => {
                require(idle_after(&[Action::Stop]).is_some(), Invariant::MemoryOutlivesUse)?
            }
        }
        let must_end = matches!(action, Action::Stop | Action::Read);
        gpu.runs[service as usize] =
            Some(Run { owner, last: action, ticket: Some(ticket), must_end, update_wanted: false });
        Ok(())
    }

    fn check_unserved(&mut self, id: ContextId, gpu: Option<GpuId>, cause: Cause) -> Checked {
        let books = &mut self.books;
        let number = books.number_of(id).ok_or(Invariant::StatesTellTheTruth)?;
        let true_cause = match (cause, gpu) {
            (Cause::NoRuntime, None) => books.exiting,
            (Cause::SetupFailed, None) => books.runtime == Runtime::Failed,
            (Cause::NoSuchGpu, None) => {
                books.runtime == Runtime::Interposed
                    && self.requests[number].gpus.intersection(books.present).is_empty()
            }
            (Cause::Unsupported, Some(gpu)) => {
                books.present.contains(gpu) && !books.usable.contains(gpu)
            }
            (Cause::Faulted, Some(gpu)) => books.gpus[gpu.index()].dead,
            _ => false,
        };
        let client = books.clients[number].as_mut().ok_or(Invariant::StatesTellTheTruth)?;
        require(client.started, Invariant::LastRequestWins)?;
        require(true_cause, Invariant::StatesTellTheTruth)?;
        client.owed = gpu.map_or(GpuSet::NONE, |gpu| client.owed.without(gpu));
        Ok(())
    }
}

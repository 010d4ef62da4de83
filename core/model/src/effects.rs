//! The rules that each of the core's effects must obey.

use wavetap_core::{
    Action, Cause, ContextId, Effect, GpuId, GpuSet, Request, Scope, Service, Ticket,
};

use crate::books::{Measurement, Runtime, clash};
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
            Effect::Program { permit, context } => {
                self.check_permit(permit.ticket(), context, false)?;
            }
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
            Effect::Teardown => {
                let idle = self.books.runs().next().is_none();
                require(
                    self.books.runtime == Runtime::Leaving && idle,
                    Invariant::MemoryOutlivesUse,
                )?;
                self.books.lose_runtime(Runtime::Absent);
            }
        }
        Ok(Move::Step)
    }

    /// Asks for a window's start, as a scheduler would, and checks the answer.
    pub(crate) fn start_window(&mut self, id: GpuId, number: usize) -> Result<Move, Invariant> {
        let Request { service, scope, .. } = self.requests[number];
        let owner = self.books.clients[number].map(|client| client.id).or(self.dead_context);
        let Some(owner) = owner.filter(|_| scope == Scope::Dispatch) else {
            return Ok(Move::Impossible);
        };
        let answer = self.core.start_window(id, self.misname(service), owner);
        let (books, gpu) = (&self.books, &self.books.gpus[id.index()]);
        let is_true = match answer {
            Ok(Some(permit)) => {
                require(!books.forked, Invariant::ForkedChildIsInert)?;
                require(gpu.window_run().is_none(), Invariant::Exclusion)?;
                require(!self.has_started_rival(id, number), Invariant::Exclusion)?;
                self.check_permit(permit.ticket(), owner, true)?;
                return Ok(Move::Accepted);
            }
            // It may be told to wait only for something that will end.
            Ok(None) => gpu.runs.iter().flatten().any(|run| run.must_end || run.is_for_window),
            Err(Cause::NoRuntime) => books.runtime != Runtime::Interposed || books.forked,
            Err(Cause::NoSuchGpu) => !books.present.contains(id),
            Err(Cause::Unsupported) => !books.usable.contains(id),
            Err(Cause::Faulted) => gpu.dead,
            Err(Cause::Busy) => self.has_started_rival(id, number),
            Err(Cause::SetupFailed) => false,
        };
        require(is_true || self.sabotage.is_some(), Invariant::StatesTellTheTruth)?;
        Ok(Move::Refused)
    }

    /// Whether the other context records all of the GPU, with units that this one's windows need.
    fn has_started_rival(&self, gpu: GpuId, number: usize) -> bool {
        let (own, other) = (self.requests[number], self.requests[1 - number]);
        self.books.clients[1 - number].is_some_and(|client| client.started)
            && (other.scope, other.gpus.contains(gpu)) == (Scope::Device, true)
            && clash(own.service, other.service)
    }

    fn check_permit(&mut self, mut ticket: Ticket, owner: ContextId, for_window: bool) -> Checked {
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
                require(earlier.is_none(), Invariant::Alternation)?;
                let rivals =
                    |other: Service| clash(service, other) && gpu.runs[other as usize].is_some();
                require(!Service::ALL.into_iter().any(rivals), Invariant::Exclusion)?;
                if !for_window {
                    let number = number.ok_or(Invariant::LastRequestWins)?;
                    let request = self.requests[number];
                    let client =
                        books.clients[number].as_mut().ok_or(Invariant::LastRequestWins)?;
                    let is_wanted = (request.service, request.scope) == (service, Scope::Device);
                    require(is_wanted && client.owed.contains(id), Invariant::LastRequestWins)?;
                    client.owed = client.owed.without(id);
                }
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
        gpu.runs[service as usize] = Some(Measurement {
            owner,
            is_for_window: for_window || earlier.is_some_and(|run| run.is_for_window),
            last: action,
            ticket: Some(ticket),
            must_end,
            update_wanted: false,
        });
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

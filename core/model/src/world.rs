//! Plays client, runtime and GPUs around the core, and checks its answers against the books.

use wavetap_core::machines::{context, registration};
use wavetap_core::{
    Action, ContextId, Core, Event, GpuId, GpuSet, Outcome, Refusal, Request, Scope, Service,
    Ticket,
};

use crate::books::{Books, Client, Measurement, Runtime, clash};
use crate::invariant::{Checked, Invariant, require};
use crate::{CONTEXTS, GPUS, Input, Sabotage, fingerprint};

/// The core, and the truth about everything around it.
#[derive(Clone, Debug)]
pub struct World {
    pub(crate) core: Core<GPUS, CONTEXTS, 1>,
    pub(crate) books: Books,
    pub(crate) requests: [Request; CONTEXTS],
    pub(crate) sabotage: Option<Sabotage>,
    // Dead names are all alike, so which ones are kept for replay is no part of the state.
    dead_tickets: [[Option<Ticket>; Service::ALL.len()]; GPUS],
    pub(crate) dead_context: Option<ContextId>,
}

/// What came of an [`Input`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// It could not be sent, as when it answers a permit that nobody holds.
    Impossible,
    Refused,
    Accepted,
    /// An effect, or a GPU's answer to one: progress that needs nothing of the client or runtime.
    Step,
    /// A poll that gave no effect.
    Quiet,
}

impl World {
    /// A world in which context `n` will ask for `requests[n]`.
    pub fn new(requests: [Request; CONTEXTS], sabotage: Option<Sabotage>) -> Self {
        Self {
            core: Core::new(),
            books: Books::default(),
            requests,
            sabotage,
            dead_tickets: Default::default(),
            dead_context: None,
        }
    }

    /// The same world after a first life of the runtime, which leaves a spent ticket for every unit
    /// and the name of a destroyed context. Every state after it can be sent a stale event.
    pub fn veteran(&self) -> Result<Self, Invariant> {
        let mut world = Self::new(self.requests, None);
        let all = GpuSet::first(GPUS);
        world.apply(Input::RuntimeLoaded)?;
        world.apply(Input::ResourcesBuilt { present: all, usable: all })?;
        world.apply(Input::QueuesInterposed)?;
        for service in Service::ALL {
            world.requests[0] = Request { service, scope: Scope::Device, gpus: all };
            for input in [Input::Create(0), Input::Start(0), Input::Destroy(0)] {
                world.apply(input)?;
                world.run_down(Outcome::Done)?;
            }
        }
        world.apply(Input::Shutdown)?;
        world.run_down(Outcome::Done)?;
        Ok(Self { requests: self.requests, sabotage: self.sabotage, ..world })
    }

    /// Equal for worlds with the same future, up to a 64-bit collision.
    pub fn fingerprint(&self) -> u64 {
        // A forked core reads nothing but its registration.
        if self.books.forked && self.core.registration() == registration::State::ForkedChild {
            return 0;
        }
        fingerprint::of((&self.core, &self.books))
    }

    /// Makes one move.
    pub fn apply(&mut self, input: Input) -> Result<Move, Invariant> {
        self.apply_from(&self.clone(), input)
    }

    /// Makes one move in a copy of `original`, which is still one if the move is refused.
    pub(crate) fn apply_from(&mut self, original: &Self, input: Input) -> Result<Move, Invariant> {
        let made = match input {
            Input::Poll => self.poll()?,
            Input::Create(number) => self.create(number)?,
            Input::StartWindow(gpu, number) => self.start_window(gpu, number)?,
            _ => match self.event_for(input) {
                Some(event) => self.send(input, event)?,
                None => return Ok(Move::Impossible),
            },
        };
        if made == Move::Refused {
            let unchanged = self.core == original.core;
            return require(unchanged, Invariant::RefusalsChangeNothing).map(|()| made);
        }
        if input == Input::Fork {
            self.poll()?;
        }
        self.books.tidy();
        self.check_states().map(|()| made)
    }

    /// Takes every effect, and answers every permit with `outcome`, until nothing is left.
    pub fn run_down(&mut self, outcome: Outcome) -> Result<(), Invariant> {
        const STEP_LIMIT: usize = 200;
        for _ in 0..STEP_LIMIT {
            if self.apply(Input::Poll)? == Move::Step {
                continue;
            }
            let waiting = self.books.runs().find_map(|run| run.ticket);
            let Some(ticket) = waiting.filter(|_| !self.books.forked) else { return Ok(()) };
            self.apply(Input::Finish(ticket.gpu, ticket.service, outcome))?;
        }
        Err(Invariant::WorkEnds)
    }

    /// With nothing to poll and nothing to answer, nothing may be left half done.
    pub(crate) fn check_settled(&self) -> Checked {
        let books = &self.books;
        let lingers =
            |run: &Measurement| run.must_end || run.update_wanted || run.last == Action::Stop;
        require(!books.runs().any(lingers), Invariant::LastRequestWins)?;
        require(books.runtime != Runtime::Leaving, Invariant::ExitIsReachable)?;
        let finalized = self.core.registration() == registration::State::Finalized;
        require(finalized == books.exiting, Invariant::ExitIsReachable)?;
        let active = self.core.registration() == registration::State::Active;
        let truthful = active == (books.runtime == Runtime::Interposed) || self.sabotage.is_some();
        require(truthful, Invariant::StatesTellTheTruth)?;
        let can_wait =
            !books.exiting && !matches!(books.runtime, Runtime::Interposed | Runtime::Failed);
        // A start waits for a window that was selected before it, for as long as that lasts.
        let is_free = |gpu: GpuId| books.gpus[gpu.index()].window_run().is_none();
        let mut clients = books.clients.iter().flatten();
        let owed = clients.any(|client| {
            let absent = |gpu: GpuId| !books.present.contains(gpu);
            client.owed.iter().any(|gpu| absent(gpu) || is_free(gpu))
        });
        require(can_wait || !owed, Invariant::NoStartIsForgotten)?;
        let released = self.dead_context.is_none_or(|id| self.core.context(id).is_none());
        require(released, Invariant::RequestsAreAnswered)
    }

    fn check_states(&self) -> Checked {
        use context::State;
        if self.books.forked || self.sabotage.is_some() {
            return Ok(());
        }
        for (gpu, books) in GpuSet::first(GPUS).iter().zip(&self.books.gpus) {
            let agrees = self.core.window_unit(gpu).is_some() == books.window_run().is_some();
            require(agrees, Invariant::StatesTellTheTruth)?;
        }
        self.books.clients.iter().flatten().try_for_each(|client| {
            let expected = match self.books.runtime {
                Runtime::Interposed if client.started => State::Active,
                Runtime::Interposed => State::QueuesInterposed,
                Runtime::Built => State::ResourcesReady,
                _ => State::Pending,
            };
            require(self.core.context(client.id) == Some(expected), Invariant::StatesTellTheTruth)
        })
    }

    fn create(&mut self, number: usize) -> Result<Move, Invariant> {
        if self.books.clients[number].is_some() {
            return Ok(Move::Impossible);
        }
        let asked = self.requests[number];
        let request = Request { service: self.misname(asked.service), ..asked };
        let created = self.core.create_context(request);
        let closed = self.books.exiting || self.books.forked;
        if self.sabotage.is_none() {
            require(closed == (created == Err(Refusal::Closed)), Invariant::RequestsAreAnswered)?;
        }
        self.books.clients[number] =
            created.ok().map(|id| Client { id, started: false, owed: GpuSet::NONE });
        Ok(if created.is_ok() { Move::Accepted } else { Move::Refused })
    }

    fn event_for(&self, input: Input) -> Option<Event> {
        let id = |number: usize| self.books.clients[number].map(|client| client.id);
        let waiting =
            |gpu: GpuId, service| self.books.gpus[gpu.index()].runs[service as usize]?.ticket;
        Some(match input {
            Input::Poll | Input::Create(_) | Input::StartWindow(..) => return None,
            Input::Start(number) => Event::Start(id(number)?),
            Input::Stop(number) => Event::Stop(id(number)?),
            Input::Destroy(number) => Event::Destroy(id(number)?),
            Input::StartDestroyed => Event::Start(self.dead_context?),
            Input::RuntimeLoaded => Event::RuntimeLoaded,
            Input::ResourcesBuilt { present, usable } => Event::ResourcesBuilt { present, usable },
            Input::QueuesInterposed => Event::QueuesInterposed,
            Input::SetupFailed => Event::SetupFailed,
            Input::Shutdown => Event::Shutdown,
            Input::Exit => Event::Exit,
            Input::Fork => Event::Forked,
            Input::Finish(gpu, service, outcome) => {
                Event::Finished(waiting(gpu, service)?, outcome)
            }
            Input::FinishLate(gpu, service) => {
                let dead = self.dead_tickets[gpu.index()][service as usize]?;
                let renewed =
                    waiting(gpu, service).filter(|_| self.sabotage == Some(Sabotage::RenewTickets));
                Event::Finished(renewed.unwrap_or(dead), Outcome::Done)
            }
            Input::UpdateWanted(gpu, service) => Event::UpdateWanted(gpu, service),
            Input::Fault(gpu) => Event::GpuFaulted(gpu),
            Input::WindowEnded(gpu) => Event::WindowEnded(gpu),
        })
    }

    fn send(&mut self, input: Input, event: Event) -> Result<Move, Invariant> {
        let answer = self.tell_core(event);
        if let Some(expected) = self.should_accept(input).filter(|_| self.sabotage.is_none()) {
            require(answer.is_ok() == expected, Invariant::RequestsAreAnswered)?;
        }
        if answer.is_err() {
            return Ok(Move::Refused);
        }
        let stale = matches!(input, Input::FinishLate(..) | Input::StartDestroyed);
        require(!stale, Invariant::StaleEventsDoNothing)?;
        self.record(input);
        let Input::Finish(gpu, service, _) = input else { return Ok(Move::Accepted) };
        if self.sabotage == Some(Sabotage::UpdateForever) {
            self.apply(Input::UpdateWanted(gpu, service))?;
        }
        Ok(Move::Step)
    }

    /// Whether the core must accept the input, where the books alone decide that.
    fn should_accept(&self, input: Input) -> Option<bool> {
        let books = &self.books;
        let started = |number: usize| books.clients[number].is_some_and(|client| client.started);
        let accept = match input {
            _ if books.forked => false,
            Input::Start(number) => {
                let (mine, other) = (self.requests[number], self.requests[1 - number]);
                let shared = !mine.gpus.intersection(other.gpus).is_empty();
                let both_select = mine.scope == Scope::Dispatch && other.scope == Scope::Dispatch;
                let are_rivals = shared && (both_select || clash(mine.service, other.service));
                !(books.exiting || started(1 - number) && are_rivals)
            }
            Input::Stop(_) | Input::Destroy(_) | Input::Finish(..) => true,
            Input::Exit => !books.exiting,
            Input::RuntimeLoaded => {
                !books.exiting
                    && matches!(books.runtime, Runtime::Absent | Runtime::Loaded | Runtime::Failed)
            }
            Input::QueuesInterposed => books.runtime == Runtime::Built,
            Input::Fault(gpu) => books.present.contains(gpu),
            Input::UpdateWanted(gpu, service) => {
                books.gpus[gpu.index()].runs[service as usize].is_some()
            }
            Input::WindowEnded(gpu) => books.gpus[gpu.index()].window_run().is_some(),
            _ => return None,
        };
        Some(accept)
    }

    /// Enters an accepted input in the books.
    fn record(&mut self, input: Input) {
        let books = &mut self.books;
        match input {
            Input::Start(number) => books.start(number, self.requests[number]),
            Input::Stop(number) => books.stop(number),
            Input::Destroy(number) => {
                books.stop(number);
                self.dead_context = books.clients[number].take().map(|client| client.id);
            }
            Input::RuntimeLoaded => {
                books.runtime = Runtime::Loaded;
                books.generation.0 += 1;
                for (client, request) in books.clients.iter_mut().zip(self.requests) {
                    if let Some(client) = client.as_mut().filter(|client| client.started) {
                        client.owed = request.gpus;
                    }
                }
            }
            Input::ResourcesBuilt { present, usable } => {
                (books.runtime, books.present, books.usable) = (Runtime::Built, present, usable);
            }
            Input::QueuesInterposed => books.runtime = Runtime::Interposed,
            Input::SetupFailed => books.lose_runtime(Runtime::Failed),
            Input::Shutdown => books.shut_down(),
            Input::Exit => {
                books.exiting = true;
                books.shut_down();
            }
            Input::Fork => books.forked = true,
            Input::Finish(gpu, service, outcome) => self.finish(gpu, service, outcome),
            Input::UpdateWanted(gpu, service) => {
                if let Some(run) = &mut books.gpus[gpu.index()].runs[service as usize] {
                    run.update_wanted = true;
                }
            }
            Input::Fault(gpu) => self.kill(gpu),
            Input::WindowEnded(gpu) => {
                for run in books.gpus[gpu.index()].runs.iter_mut().flatten() {
                    run.must_end |= run.is_for_window;
                }
            }
            _ => {}
        }
    }

    fn finish(&mut self, id: GpuId, service: Service, outcome: Outcome) {
        let gpu = &mut self.books.gpus[id.index()];
        let Some(run) = &mut gpu.runs[service as usize] else { return };
        self.dead_tickets[id.index()][service as usize] = run.ticket.take();
        match (run.last, outcome) {
            (_, Outcome::TimedOut) | (Action::Stop, Outcome::Failed) => self.kill(id),
            (Action::Read, _) | (Action::Start, Outcome::Failed) => {
                gpu.runs[service as usize] = None
            }
            _ => {}
        }
    }

    fn kill(&mut self, id: GpuId) {
        let gpu = &mut self.books.gpus[id.index()];
        gpu.dead = true;
        for (run, dead_ticket) in gpu.runs.iter_mut().zip(&mut self.dead_tickets[id.index()]) {
            if let Some(run) = run {
                *dead_ticket = run.ticket.take().or(*dead_ticket);
                run.must_end = true;
            }
        }
    }
}

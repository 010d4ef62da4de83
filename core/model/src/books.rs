//! The truth about client, runtime and GPUs, kept without looking inside the core.

use wavetap_core::{Action, ContextId, Generation, GpuSet, Request, Scope, Service, Ticket};

use crate::invariant::{Checked, Invariant, require};
use crate::{CONTEXTS, GPUS};

#[derive(Clone, Copy, Debug, Default, Hash)]
pub(crate) struct Books {
    pub runtime: Runtime,
    pub generation: Generation,
    pub exiting: bool,
    pub forked: bool,
    pub present: GpuSet,
    pub usable: GpuSet,
    pub clients: [Option<Client>; CONTEXTS],
    pub gpus: [Gpu; GPUS],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Runtime {
    #[default]
    Absent,
    Loaded,
    Built,
    Failed,
    Interposed,
    Leaving,
}

#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Client {
    pub id: ContextId,
    pub started: bool,
    /// Where its start has been neither carried out nor reported.
    pub owed: GpuSet,
}

#[derive(Clone, Copy, Debug, Default, Hash)]
pub(crate) struct Gpu {
    pub dead: bool,
    pub runs: [Option<Run>; 3],
    pub turn: Option<Turn>,
}

#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Run {
    pub owner: ContextId,
    /// The last action that was permitted, and its ticket until it is answered.
    pub last: Action,
    pub ticket: Option<Ticket>,
    pub must_end: bool,
    pub update_wanted: bool,
}

#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Turn {
    pub owner: ContextId,
    pub cleared: bool,
    pub launched: bool,
    pub must_end: bool,
}

pub(crate) fn clash(one: Service, other: Service) -> bool {
    one == other || ![one, other].contains(&Service::Trace)
}

impl Books {
    pub(crate) fn runs(&self) -> impl Iterator<Item = &Run> {
        self.gpus.iter().flat_map(|gpu| gpu.runs.iter().flatten())
    }

    pub(crate) fn number_of(&self, id: ContextId) -> Option<usize> {
        self.clients.iter().position(|client| client.is_some_and(|client| client.id == id))
    }

    pub(crate) fn start(&mut self, number: usize, request: Request) {
        if let Some(client) = self.clients[number].as_mut().filter(|client| !client.started) {
            (client.started, client.owed) = (true, request.gpus);
        }
    }

    pub(crate) fn stop(&mut self, number: usize) {
        let Some(client) = &mut self.clients[number] else { return };
        (client.started, client.owed) = (false, GpuSet::NONE);
        self.gpus.iter_mut().for_each(|gpu| gpu.end(client.id));
    }

    /// A start owes nothing to a GPU that the runtime lacks, nor any programming to a context
    /// whose turns do that. This is settled once nothing else is due.
    pub(crate) fn forgive_absent_gpus(&mut self, requests: &[Request]) {
        for (client, request) in self.clients.iter_mut().zip(requests) {
            let reachable = request.gpus.intersection(self.present);
            if let (Some(client), Runtime::Interposed, false) =
                (client, self.runtime, reachable.is_empty())
            {
                let due = if request.scope == Scope::Device { reachable } else { GpuSet::NONE };
                client.owed = client.owed.intersection(due);
            }
        }
    }

    pub(crate) fn shut_down(&mut self) {
        let live = matches!(self.runtime, Runtime::Built | Runtime::Interposed | Runtime::Leaving);
        self.runtime = if live { Runtime::Leaving } else { Runtime::Absent };
        for client in self.clients.iter().flatten() {
            self.gpus.iter_mut().for_each(|gpu| gpu.end(client.id));
        }
    }

    /// Blanks what no rule will read again, so that the search does not tell such books apart.
    pub(crate) fn tidy(&mut self) {
        for gpu in &mut self.gpus {
            for run in gpu.runs.iter_mut().flatten() {
                run.update_wanted &= !run.must_end;
                run.last = if gpu.dead { Action::Read } else { run.last };
                if run.last == Action::Update && run.ticket.is_none() {
                    run.last = Action::Start;
                }
            }
            if let Some(turn) = gpu.turn.as_mut().filter(|turn| turn.must_end) {
                (turn.cleared, turn.launched) = (true, true);
            }
        }
    }

    pub(crate) fn lose_runtime(&mut self, state: Runtime) {
        (self.runtime, self.present, self.usable) = (state, GpuSet::NONE, GpuSet::NONE);
        self.gpus = Default::default();
    }
}

impl Gpu {
    /// From here on, whatever `owner` has on this GPU must come to an end.
    pub(crate) fn end(&mut self, owner: ContextId) {
        self.runs.iter_mut().flatten().for_each(|run| run.must_end |= run.owner == owner);
        self.turn.iter_mut().for_each(|turn| turn.must_end |= turn.owner == owner);
    }

    pub(crate) fn check_launch(&mut self) -> Checked {
        let turn = self.turn.as_mut().ok_or(Invariant::TurnsClose)?;
        let running = |run: &Run| run.owner == turn.owner && run.ticket.is_none() && !run.must_end;
        require(!turn.launched && self.runs.iter().flatten().any(running), Invariant::TurnsClose)?;
        turn.launched = true;
        Ok(())
    }

    pub(crate) fn check_release(&mut self, usable: bool) -> Checked {
        let turn = self.turn.take().ok_or(Invariant::TurnsClose)?;
        let in_use = self.runs.iter().flatten().any(|run| run.owner == turn.owner);
        require(!in_use && (turn.must_end || self.dead || !usable), Invariant::TurnsClose)
    }
}

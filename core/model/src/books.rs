//! The truth about client, runtime and GPUs, kept without looking inside the core.

use wavetap_core::{Action, ContextId, Generation, GpuSet, Request, Scope, Service, Ticket};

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
    pub runs: [Option<Measurement>; Service::ALL.len()],
}

#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Measurement {
    pub owner: ContextId,
    pub is_for_window: bool,
    /// The last action that was permitted, and its ticket until it is answered.
    pub last: Action,
    pub ticket: Option<Ticket>,
    pub must_end: bool,
    pub update_wanted: bool,
}

/// The pairs that may run together are listed, so that this shares no logic with the core.
pub(crate) fn clash(one: Service, other: Service) -> bool {
    use Service::{Counters, Sampling, Trace};
    !matches!((one, other), (Trace, Counters | Sampling) | (Counters | Sampling, Trace))
}

impl Books {
    pub(crate) fn runs(&self) -> impl Iterator<Item = &Measurement> {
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
        for run in self.gpus.iter_mut().flat_map(|gpu| gpu.runs.iter_mut().flatten()) {
            run.must_end |= run.owner == client.id && !run.is_for_window;
        }
    }

    /// A start owes nothing to a GPU that the runtime lacks, nor any programming to a context
    /// whose windows do that. This is settled once nothing else is due.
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
        for run in self.gpus.iter_mut().flat_map(|gpu| gpu.runs.iter_mut().flatten()) {
            run.must_end = true;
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
        }
    }

    pub(crate) fn lose_runtime(&mut self, state: Runtime) {
        (self.runtime, self.present, self.usable) = (state, GpuSet::NONE, GpuSet::NONE);
        self.gpus = Default::default();
    }
}

impl Gpu {
    pub(crate) fn window_run(&self) -> Option<&Measurement> {
        self.runs.iter().flatten().find(|run| run.is_for_window)
    }
}

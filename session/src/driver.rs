//! Carries out the core's effects. One thread at a time does this, and none of it waits for the program.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use wavetap_capture::{Mishap, Run};
use wavetap_core::machines::unit;
use wavetap_core::{
    Action, Cause, ContextId, Effect, Event, GpuId, GpuSet, Outcome, Permit, Service, Ticket,
};

use crate::framing::Framing;
use crate::lane::{Closed, Lane};
use crate::recorder::Recorder;
use crate::service::{self, Reading};
use crate::state::{Note, Runtime};
use crate::trace::{self, Order};
use crate::{Backend, Output, Session};

pub(crate) struct Driver {
    pub recorder: Recorder,
    runtime: Option<Arc<Runtime>>,
    lanes: Vec<Lane>,
    /// By GPU and service.
    runs: BTreeMap<(GpuId, usize), Running>,
    /// What to say of a start that never met a runtime.
    pub no_runtime: Mishap,
}

struct Running {
    order: Order,
    run: Box<dyn service::Run>,
    /// The action that the GPU is working on, and since when.
    pending: Option<(Ticket, Duration)>,
    /// Why it has to be given up.
    doom: Option<Mishap>,
}

impl Driver {
    pub fn new(run: Run, output: Arc<dyn Output>) -> Self {
        Self {
            recorder: Recorder::new(run, output),
            runtime: None,
            lanes: Vec::new(),
            runs: BTreeMap::new(),
            no_runtime: Mishap::NoRuntime,
        }
    }

    pub fn backend(&self) -> Option<Arc<dyn Backend>> {
        self.runtime.as_ref().map(|runtime| runtime.backend.clone())
    }

    pub fn is_busy(&self) -> bool {
        self.runs.values().any(|running| running.pending.is_some())
            || self.lanes.iter().any(Lane::is_busy)
    }

    /// No GPU is working on a device-wide start, update or stop.
    pub fn is_settled(&self) -> bool {
        self.runs
            .values()
            .all(|running| running.pending.is_none() || running.order.subject.is_some())
    }

    /// How long the worker may sleep before a run wants something of its own accord.
    pub fn alarm(&self) -> Option<Duration> {
        // A run may change its mind meanwhile.
        const LONGEST_SLEEP: Duration = Duration::from_secs(1);
        let due = self.runs.values().filter_map(|running| running.run.due_at()).min()?;
        Some(due.saturating_sub(self.backend()?.now()).min(LONGEST_SLEEP))
    }

    /// Goes on until nothing moves, and says whether anything did.
    pub fn pump(&mut self, session: &Session) -> bool {
        let (mut moved, was_sealed) = (false, self.recorder.is_sealed());
        while self.take_next(session) || self.poll_gpus(session) {
            moved = true;
        }
        // A capture that was whole stays whole while there is no runtime to add to it.
        if was_sealed && self.runtime.is_none() {
            self.seal(session);
        } else if self.runtime.is_some() && !self.is_busy() {
            self.record_transitions(session);
        }
        moved
    }

    pub fn seal(&mut self, session: &Session) {
        self.record_transitions(session);
        self.recorder.seal();
    }

    /// Lets go of a runtime that has shut down.
    pub fn retire(&mut self, session: &Session) {
        let queues: Vec<_> = {
            let mut state = session.state();
            state.code.ids().into_iter().for_each(|id| state.unload(&session.filter, id));
            let clients = state.clients.iter_mut().flatten();
            clients.filter_map(|client| client.framing.as_mut()).for_each(Framing::leave_runtime);
            state.queues.drain().map(|(id, _)| id).collect()
        };
        self.pump(session);
        let Some(runtime) = self.runtime.take() else { return self.seal(session) };
        // A queue that outlives the runtime may still hold packets that name its signals.
        let named = |gpu: usize| queues.iter().any(|queue| queue.gpu().index() == gpu);
        let mut switches = Vec::new();
        let signals: Vec<_> = {
            let mut state = session.state();
            state.runtime = None;
            let gpus = std::mem::take(&mut state.gpus).into_iter().enumerate();
            let holds = gpus.filter(|&(index, _)| !named(index)).filter_map(|(_, gpu)| {
                switches.extend(gpu.switch);
                gpu.hold
            });
            holds.chain(state.spare_signals.drain(..)).collect()
        };
        signals.into_iter().for_each(|signal| runtime.backend.destroy_signal(signal));
        switches.into_iter().for_each(|switch| switch.memory.free());
        runtime.backend.close();
        self.lanes.clear();
        self.runs.clear();
        self.seal(session);
    }

    /// Handles one note, or else one effect. Notes come first: an effect may depend on them.
    fn take_next(&mut self, session: &Session) -> bool {
        let mut state = session.state();
        if let Some(note) = state.notes.pop_front() {
            drop(state);
            self.take_note(session, note);
        } else if let Some(effect) = state.core.poll_effect() {
            drop(state);
            self.carry_out(session, effect);
        } else {
            return false;
        }
        self.close_brackets(session);
        true
    }

    fn take_note(&mut self, session: &Session, note: Note) {
        match note {
            Note::RuntimeReady(runtime) => {
                self.recorder.gpus(&runtime.gpus);
                let gpus = GpuSet::first(runtime.gpus.len()).iter();
                self.lanes = gpus.map(|gpu| Lane::new(gpu, runtime.backend.clone())).collect();
                self.runtime = Some(runtime);
            }
            Note::FirstLaunch => self.recorder.claim(),
            Note::Bracket(bracket) => {
                self.lanes[bracket.subject.queue.gpu().index()].add_bracket(bracket)
            }
            Note::Follower(queue, follower) => {
                self.lanes[queue.gpu().index()].add_follower(queue, follower)
            }
            Note::QueueGone(queue) => self.lanes[queue.gpu().index()].forget_queue(session, queue),
            Note::Loaded(code) => self.recorder.load(&code),
            Note::Unloaded(code) => self.recorder.unload(&code),
            Note::Mishap(mishap) => self.recorder.mishap(mishap),
        }
    }

    fn carry_out(&mut self, session: &Session, effect: Effect) {
        match effect {
            Effect::Program { permit, context } => {
                let ticket = permit.ticket();
                // A permit that is never answered would keep the program's queue held for ever.
                let program = AssertUnwindSafe(|| self.program(session, &permit, context));
                let outcome = catch_unwind(program).unwrap_or_else(|_| {
                    session.state().notes.push_back(Note::Mishap(Mishap::Bug));
                    Some(Outcome::Failed)
                });
                if let Some(outcome) = outcome {
                    session.state().tell(Event::Finished(ticket, outcome));
                }
            }
            Effect::Abandoned { gpu, service, .. } => {
                if let Some(Running { order, run, doom, .. }) =
                    self.runs.remove(&(gpu, service as usize))
                    && let Some(backend) = self.backend()
                {
                    let mishap = doom.unwrap_or(Mishap::GpuFaulted { gpu: gpu.0.into() });
                    self.answer(session, &order, run.abandon(&*backend, mishap));
                }
            }
            Effect::Unserved { context, gpu, cause } => self.explain(session, context, gpu, cause),
            Effect::Launch(gpu) => self.lanes[gpu.index()].launch(),
            Effect::Release(gpu) => self.lanes[gpu.index()].release(session),
            Effect::Teardown => self.lanes.iter_mut().for_each(Lane::dismiss_all),
        }
    }

    /// Takes the permit's action. Gives its outcome, unless that is up to the GPU.
    fn program(
        &mut self,
        session: &Session,
        permit: &Permit,
        context: ContextId,
    ) -> Option<Outcome> {
        let (gpu, runtime) = (permit.gpu(), self.runtime.clone()?);
        let backend = &*runtime.backend;
        let key = (gpu, permit.service() as usize);
        let submitted = match permit.action() {
            Action::Start => {
                let turn = self.lanes[gpu.index()].turn.as_ref();
                let subject =
                    turn.map(|turn| turn.subject.clone()).filter(|s| s.context == context);
                let order = Order::new(session, gpu, context, subject);
                let hardware = runtime.gpus[gpu.index()].hardware?;
                match service::start(session, backend, permit, hardware, &order) {
                    Ok(run) => {
                        if run.due_at().is_some() {
                            session.wake_worker(&mut session.state());
                        }
                        self.runs.insert(key, Running { order, run, pending: None, doom: None })
                    }
                    Err(mishap) => {
                        self.answer(session, &order, Reading::Failed(mishap));
                        return Some(Outcome::Failed);
                    }
                };
                true
            }
            Action::Update => {
                let loaded = session.state().code.on(gpu);
                self.runs.get_mut(&key)?.run.update(backend, permit, loaded)
            }
            Action::Stop => {
                let running = self.runs.get_mut(&key)?;
                let refused = running.run.stop(backend, permit).err();
                running.doom = refused
                    .map(|error| Mishap::NotRead { gpu: gpu.0.into(), why: error.to_string() });
                running.doom.is_none()
            }
            Action::Read => {
                let Running { order, mut run, .. } = self.runs.remove(&key)?;
                let reading = match run.fetch(backend, permit, session.deadlines.packet) {
                    Ok(()) => run.read(backend, &order),
                    Err(error) => run.abandon(
                        backend,
                        Mishap::NotRead { gpu: gpu.0.into(), why: error.to_string() },
                    ),
                };
                self.answer(session, &order, reading);
                return Some(Outcome::Done);
            }
        };
        if !submitted {
            return Some(Outcome::Failed);
        }
        self.runs.get_mut(&key)?.pending = Some((permit.ticket(), backend.now()));
        None
    }

    fn poll_gpus(&mut self, session: &Session) -> bool {
        let Some(backend) = self.backend() else { return false };
        let mut moved = false;
        for running in self.runs.values_mut() {
            let Some((ticket, since)) = running.pending else {
                let Order { gpu, ref what, .. } = running.order;
                if running.run.due_at().is_some_and(|due| due <= backend.now()) {
                    moved |= session.state().tell(Event::UpdateWanted(gpu, what.service()));
                }
                continue;
            };
            // Read first: a process that was suspended must not take that for a hang.
            let waited = backend.now() - since;
            let outcome = if running.run.has_answered(&*backend) {
                Outcome::Done
            } else if waited >= session.deadlines.packet {
                let hang = trace::hung(ticket, session.deadlines.packet);
                self.recorder.warn(&hang);
                running.doom = Some(hang);
                Outcome::TimedOut
            } else {
                continue;
            };
            running.pending = None;
            let is_updated = ticket.action == Action::Update && outcome == Outcome::Done;
            if let Some(reading) = is_updated.then(|| running.run.interim()).flatten() {
                reading.record(session, &mut self.recorder, &running.order, None);
            }
            session.state().tell(Event::Finished(ticket, outcome));
            moved = true;
        }
        moved |= self.lanes.iter_mut().fold(false, |moved, lane| lane.advance(session) | moved);
        self.close_brackets(session);
        moved
    }

    fn answer(&mut self, session: &Session, order: &Order, reading: Reading) {
        self.record_transitions(session);
        let turn = self.lanes[order.gpu.index()].turn.as_mut().filter(|_| order.subject.is_some());
        reading.record(session, &mut self.recorder, order, turn);
    }

    /// Gives a result to each subject that was let go without one.
    fn close_brackets(&mut self, session: &Session) {
        let closed: Vec<_> = self.lanes.iter_mut().flat_map(|lane| lane.closed.drain(..)).collect();
        for Closed { subject, answered } in closed {
            let gpu = subject.queue.gpu();
            if !answered && !subject.standby {
                let faulted =
                    session.state().core.unit(gpu, Service::Trace) == unit::State::Faulted;
                let mishap = match faulted {
                    true => Mishap::GpuFaulted { gpu: gpu.0.into() },
                    false => Mishap::Interrupted { dispatch: subject.dispatch.id },
                };
                let order = Order::new(session, gpu, subject.context, Some(subject.clone()));
                Reading::Failed(mishap).record(session, &mut self.recorder, &order, None);
            }
            session.state().close_bracket(&session.filter, &subject);
        }
    }

    fn explain(&mut self, session: &Session, context: ContextId, gpu: Option<GpuId>, cause: Cause) {
        let gpus = self.runtime.as_ref().map_or(&[][..], |runtime| &runtime.gpus);
        let index = gpu.map_or(0, |gpu| gpu.0.into());
        let mishap = match cause {
            Cause::NoRuntime => self.no_runtime.clone(),
            Cause::SetupFailed => {
                Mishap::SetupFailed { why: session.state().setup_failure.clone() }
            }
            Cause::NoSuchGpu => Mishap::NoSuchGpu { present: gpus.len() as u32 },
            Cause::Unsupported => {
                Mishap::Unsupported { gpu: index, target: gpus[index as usize].target.clone() }
            }
            Cause::Faulted => Mishap::GpuFaulted { gpu: index },
        };
        session.state().client(context).into_iter().for_each(|client| client.note_answered());
        match gpu {
            Some(gpu) => {
                let order = Order::new(session, gpu, context, None);
                self.answer(session, &order, Reading::Failed(mishap));
            }
            None => self.recorder.mishap(mishap),
        }
    }

    fn record_transitions(&mut self, session: &Session) {
        let entries: Vec<_> =
            session.state().core.transitions_since(self.recorder.next_transition).collect();
        self.recorder.transitions(&entries);
    }
}

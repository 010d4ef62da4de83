//! Carries out the scheduler's effects. One thread at a time does this, and none of it waits for the
//! program.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use wavetap_capture::{Dispatch, RecordingError, Run};
use wavetap_core::{
    Action, Cause, Effect as CoreEffect, Event as CoreEvent, GpuId, Outcome, Permit, Service,
    Ticket,
};
use wavetap_schedule::{Command, Effect, Ending, Event, Observation, Verdict, WindowId};

use crate::backend::FRESH;
use crate::claims::Claims;
use crate::pending_result::PendingResult;
use crate::recorder::Recorder;
use crate::service::{self, Reading};
use crate::state::{Note, Runtime};
use crate::timing::TimedKernels;
use crate::trace::Lessons;
use crate::{Backend, Output, Session, counting};

/// Timed dispatches may end as fast as they are looked for. One pump then stops after this many
/// observations, so that its thread and the driver's lock are free again.
const MOST_OBSERVATIONS: u32 = 256;

pub(crate) struct Driver {
    pub recorder: Recorder,
    pub lessons: Lessons,
    pub timed_kernels: TimedKernels,
    turns: counting::Turns,
    runs: BTreeMap<(GpuId, Service), Running>,
    claims: Claims,
    /// What the hardware gave for each window that the scheduler has not yet asked to be answered.
    readings: BTreeMap<WindowId, Reading>,
    /// When the signals were last read, unless the scheduler has been idle since.
    observed_at: Option<Duration>,
    /// What to say of a start that never met a runtime.
    pub no_runtime: RecordingError,
}

struct Running {
    pending: PendingResult,
    run: Box<dyn service::Measurement>,
    backend: Arc<dyn Backend>,
    /// The action that the GPU is working on, and since when.
    action: Option<(Ticket, Duration)>,
    /// Why it has to be given up.
    failure: Option<RecordingError>,
}

impl Driver {
    pub fn new(run: Run, output: Arc<dyn Output>) -> Self {
        Self {
            recorder: Recorder::new(run, output),
            lessons: Lessons::default(),
            timed_kernels: TimedKernels::default(),
            turns: counting::Turns::default(),
            runs: BTreeMap::new(),
            claims: Claims::default(),
            readings: BTreeMap::new(),
            observed_at: None,
            no_runtime: RecordingError::NoRuntime,
        }
    }

    pub fn is_busy(&self, session: &Session) -> bool {
        self.awaits_a_gpu() || session.state().scheduler.is_busy()
    }

    fn awaits_a_gpu(&self) -> bool {
        self.runs.values().any(|running| running.action.is_some())
    }

    /// No GPU is working on a device-wide start, update or stop.
    pub fn is_settled(&self) -> bool {
        self.runs.values().all(|it| it.action.is_none() || it.pending.selected.is_some())
    }

    /// How long the worker may sleep before a run wants something of its own accord.
    pub fn alarm(&self) -> Option<Duration> {
        // A run may change its mind meanwhile.
        const LONGEST_SLEEP: Duration = Duration::from_secs(1);
        let time_left = |it: &Running| Some(it.run.due_at()?.saturating_sub(it.backend.now()));
        Some(self.runs.values().filter_map(time_left).min()?.min(LONGEST_SLEEP))
    }

    /// Goes on until nothing moves, and says whether anything did.
    pub fn pump(&mut self, session: &Session) -> bool {
        let (mut moved, was_sealed) = (false, self.recorder.is_sealed());
        let mut observations = 0;
        while self.take_next(session)
            || session.contain_panic(|| {
                self.poll_runs(session) || self.observe(session, &mut observations)
            }) == Some(true)
        {
            moved = true;
        }
        session.contain_panic(|| self.write_times_if_due(session));
        if self.awaits_a_gpu() {
            return moved;
        }
        let state = session.state();
        let (backend, is_busy) = (state.backend(), state.scheduler.is_busy());
        drop(state);
        match backend {
            // A capture that was whole stays whole while there is no runtime to add to it.
            None if was_sealed => self.seal(session),
            Some(backend) if !is_busy => {
                self.record_first_transitions(session);
                self.claims.release_unneeded(session, &*backend);
            }
            _ => {}
        }
        moved
    }

    pub fn seal(&mut self, session: &Session) {
        self.write_times(session);
        self.record_transitions(session);
        self.recorder.seal();
    }

    /// Lets go of a runtime that has shut down.
    pub fn retire(&mut self, session: &Session) {
        let mut state = session.state();
        for id in state.code.ids() {
            state.unload(id);
        }
        let open_queues: Vec<_> = state.scheduler.queues().collect();
        drop(state);
        self.pump(session);
        session.state().tell(Event::RuntimeGone);
        self.pump(session);

        let mut state = session.state();
        let runtime = state.runtime.take();
        state.cu_masks.clear();
        state.windows.clear();
        state.timing.abandon_all();
        let gpus = std::mem::take(&mut state.gpus);
        drop(state);
        for (id, gpu) in (0..).map(GpuId).zip(gpus) {
            // A queue that outlives the runtime may still hold a packet that names the switch.
            let is_named = open_queues.iter().any(|queue| queue.gpu() == id);
            if let Some(switch) = gpu.switch.filter(|_| !is_named) {
                switch.memory.free();
            }
        }
        if let Some(runtime) = runtime {
            runtime.backend.close();
        }
        self.runs.clear();
        self.seal(session);
    }

    /// Handles one note, or else one effect. Notes come first: an effect may depend on them.
    fn take_next(&mut self, session: &Session) -> bool {
        let mut state = session.state();
        if let Some(note) = state.notes.pop_front() {
            drop(state);
            session.contain_panic(|| self.take_note(note));
            return true;
        }
        let Some(effect) = state.scheduler.poll_effect() else { return false };
        let runtime = state.runtime.clone();
        drop(state);
        // An effect that is never answered would keep the program's queue held for ever.
        let last_resort = match &effect {
            Effect::Core(CoreEffect::Program { permit, .. })
            | Effect::StartWindow { permit, .. } => {
                Some(Event::Core(CoreEvent::Finished(permit.ticket(), Outcome::Failed)))
            }
            &Effect::Queued(Command::Answer { gpu, window, .. }) => {
                Some(Event::Answered { gpu, window, wants_retry: false })
            }
            _ => None,
        };
        let answer = session.contain_panic(|| self.carry_out(session, runtime.as_deref(), effect));
        if let Some(event) = answer.unwrap_or(last_resort) {
            session.state().tell(event);
        }
        true
    }

    fn take_note(&mut self, note: Note) {
        match note {
            Note::RuntimeReady(runtime) => self.recorder.gpus(&runtime.gpus),
            Note::FirstLaunch => self.recorder.claim(),
            Note::Loaded(code) => self.recorder.load(&code),
            Note::Unloaded(code) => self.recorder.unload(&code),
            Note::RecordingError(error) => self.recorder.note_error(error),
            Note::HotKernelNotTraced(untraced) => {
                if let Some(note) = self.timed_kernels.explain(untraced) {
                    self.recorder.note_error(note);
                }
            }
        }
    }

    /// Gives the event that answers the effect, unless it needs none or that is up to the GPU.
    fn carry_out(
        &mut self,
        session: &Session,
        runtime: Option<&Runtime>,
        effect: Effect,
    ) -> Option<Event> {
        let backend = runtime.map(|runtime| &*runtime.backend);
        let finished =
            |permit: &Permit, outcome| Event::Core(CoreEvent::Finished(permit.ticket(), outcome));
        match effect {
            Effect::Queued(command) => return self.obey(session, backend, command),
            Effect::StartWindow { permit, window } => {
                let pending = session.state().windows[&window].0.clone();
                return self
                    .start(session, runtime?, &permit, pending)
                    .map(|it| finished(&permit, it));
            }
            Effect::Core(CoreEffect::Program { permit, context }) => {
                let outcome = if permit.action() == Action::Start {
                    // A context that was destroyed a moment ago is owed nothing.
                    let pending = session.state().device_result(permit.gpu(), context);
                    match pending {
                        Some(pending) => self.start(session, runtime?, &permit, pending),
                        None => Some(Outcome::Failed),
                    }
                } else {
                    self.continue_run(session, backend?, &permit)
                };
                return outcome.map(|outcome| finished(&permit, outcome));
            }
            Effect::Core(CoreEffect::Abandoned { gpu, service, .. }) => {
                let Running { pending, run, failure, .. } = self.runs.remove(&(gpu, service))?;
                let error = failure.unwrap_or(RecordingError::GpuFaulted { gpu: gpu.0.into() });
                self.accept(session, &pending, run.abandon(&pending, error));
            }
            Effect::Core(CoreEffect::Unserved { context, gpu, cause }) => {
                let error = self.explain(session, gpu.unwrap_or(GpuId(0)), cause);
                session.state().note_answered(context);
                match gpu.and_then(|gpu| session.state().device_result(gpu, context)) {
                    Some(pending) => {
                        self.accept(session, &pending, Reading::failed(&pending, error))
                    }
                    None => self.recorder.note_error(error),
                }
            }
            Effect::Core(CoreEffect::Teardown) => self.claims.release_all(backend?),
        }
        None
    }

    fn obey(
        &mut self,
        session: &Session,
        backend: Option<&dyn Backend>,
        command: Command,
    ) -> Option<Event> {
        match command {
            Command::Open(signal) => backend?.set_signal(signal, 0),
            Command::Shut(signal) => backend?.set_signal(signal, 1),
            Command::Deliver { ours, programs } => backend?.forward_completion(ours, programs),
            Command::Answer { gpu, window, verdict } => {
                restore_cu_mask(session, backend, window);
                let wants_retry = self.answer(session, window, verdict);
                return Some(Event::Answered { gpu, window, wants_retry });
            }
            Command::Share(window) => restore_cu_mask(session, backend, window),
            Command::Skip(window) => _ = session.state().windows.remove(&window),
            Command::EmptyFrame { context, number } => {
                session.state().note_answered(context);
                self.recorder.note_error(RecordingError::EmptyFrame { frame: number });
            }
            Command::ReadTimes(ended) => return Some(self.read_times(session, backend?, &ended)),
            Command::AbandonTimes(stand_ins) => session.state().timing.abandon(&stand_ins),
            Command::Recycle(signals) => {
                for &signal in &signals {
                    backend?.set_signal(signal, FRESH);
                }
                return Some(Event::SignalsReady(signals));
            }
            Command::Destroy(signals) => {
                for signal in signals {
                    backend?.destroy_signal(signal);
                }
            }
        }
        None
    }

    /// Gives the start's outcome, unless that is up to the GPU.
    fn start(
        &mut self,
        session: &Session,
        runtime: &Runtime,
        permit: &Permit,
        pending: PendingResult,
    ) -> Option<Outcome> {
        let (backend, hardware) = (&*runtime.backend, runtime.gpus[pending.gpu.index()].hardware?);
        let advice = self.lessons.advice(&pending);
        let started = self
            .claims
            .take(backend, permit, hardware, &pending, &mut self.recorder)
            .and_then(|()| {
                service::start(
                    session,
                    backend,
                    permit,
                    hardware,
                    &pending,
                    advice,
                    &mut self.turns,
                )
            });
        match started {
            Ok(run) => {
                if run.due_at().is_some() {
                    session.wake_worker(&mut session.state());
                }
                let action = Some((permit.ticket(), backend.now()));
                let key = (pending.gpu, permit.service());
                let backend = runtime.backend.clone();
                self.runs.insert(key, Running { pending, run, backend, action, failure: None });
                None
            }
            Err(error) => {
                self.accept(session, &pending, Reading::failed(&pending, error));
                Some(Outcome::Failed)
            }
        }
    }

    /// Takes the action of a permit that is not for a start. Gives its outcome as `start` does.
    fn continue_run(
        &mut self,
        session: &Session,
        backend: &dyn Backend,
        permit: &Permit,
    ) -> Option<Outcome> {
        let key = (permit.gpu(), permit.service());
        let not_read = |why| RecordingError::NotRead { gpu: permit.gpu().0.into(), why };
        if permit.action() == Action::Read {
            let Running { pending, mut run, .. } = self.runs.remove(&key)?;
            let reading = match run.fetch(backend, permit, session.deadlines.packet) {
                Ok(()) => run.read(backend, &pending),
                Err(error) => run.abandon(&pending, not_read(error.to_string())),
            };
            self.accept(session, &pending, reading);
            return Some(Outcome::Done);
        }
        let running = self.runs.get_mut(&key)?;
        if permit.action() == Action::Update {
            let loaded = session.state().code.on(permit.gpu());
            if !running.run.update(backend, permit, loaded) {
                return Some(Outcome::Failed);
            }
        } else if let Err(error) = running.run.stop(backend, permit) {
            running.failure = Some(not_read(error.to_string()));
            return Some(Outcome::Failed);
        }
        running.action = Some((permit.ticket(), backend.now()));
        None
    }

    /// Tells the core of the first run that has answered, is overdue, or wants an update.
    fn poll_runs(&mut self, session: &Session) -> bool {
        for (&(gpu, service), running) in &mut self.runs {
            let backend = &*running.backend;
            let Some((ticket, since)) = running.action else {
                let is_due = running.run.due_at().is_some_and(|due| due <= backend.now());
                if is_due
                    && session.state().tell_core(CoreEvent::UpdateWanted(gpu, service)).is_ok()
                {
                    return true;
                }
                continue;
            };
            // Read first: a process that was suspended must not take that for a hang.
            let waited = backend.now() - since;
            let outcome = if running.run.has_answered(backend) {
                Outcome::Done
            } else if waited >= session.deadlines.packet {
                let hang = service::hung(ticket, session.deadlines.packet);
                self.recorder.warn(&hang);
                running.failure = Some(hang);
                Outcome::TimedOut
            } else {
                continue;
            };
            running.action = None;
            let is_updated = ticket.action == Action::Update && outcome == Outcome::Done;
            if is_updated && let Some(reading) = running.run.interim() {
                let pending = running.pending.clone();
                self.accept(session, &pending, reading);
            }
            session.state().tell(Event::Core(CoreEvent::Finished(ticket, outcome)));
            return true;
        }
        false
    }

    /// Reads the signals that the scheduler watches, and says whether that moved anything.
    /// `observations` counts those of this pump.
    fn observe(&mut self, session: &Session, observations: &mut u32) -> bool {
        let state = session.state();
        let allowed = if state.scheduler.is_busy() {
            MOST_OBSERVATIONS
        } else {
            self.observed_at = None;
            state.scheduler.awaits_times().into()
        };
        let is_due = *observations < allowed || state.scheduler.is_behind_with_times();
        let Some(backend) = state.backend().filter(|_| is_due) else { return false };
        *observations += 1;
        let signals = state.scheduler.watched_signals();
        drop(state);
        let now = backend.now();
        let elapsed = now - self.observed_at.replace(now).unwrap_or(now);
        let read = |signal| (signal, (FRESH - backend.signal_value(signal)) as u64);
        let completions = signals.into_iter().map(read).collect();
        let mut state = session.state();
        let moved = state.scheduler.observe(&Observation { elapsed, completions });
        state.update_watch();
        moved
    }

    /// Stores a device-wide reading. A window's waits for the scheduler's verdict.
    fn accept(&mut self, session: &Session, pending: &PendingResult, reading: Reading) {
        if let Some(selected) = &pending.selected {
            self.readings.insert(selected.membership.window, reading);
            return;
        }
        let mut dispatches = Vec::new();
        if pending.options.what.service() == Service::Trace {
            let mut state = session.state();
            dispatches = state.gpus[pending.gpu.index()].dispatches.take().unwrap_or_default();
            state.update_watch();
        }
        let verdict = Verdict { ending: Ending::Finished, is_shared: false };
        self.store(session, pending, &dispatches, reading, verdict);
    }

    /// Stores a window's answer, and says whether other settings may do better.
    fn answer(&mut self, session: &Session, window: WindowId, verdict: Verdict) -> bool {
        let Some((pending, dispatches)) = session.state().windows.remove(&window) else {
            return false;
        };
        let dispatch = dispatches[0].id;
        let error = match verdict.ending {
            // Its waves are in the trace of the window whose guest it is.
            Ending::Guest if pending.options.what.service().uses_trace_unit() => {
                for dispatch in &dispatches {
                    self.recorder.dispatch(dispatch);
                }
                return false;
            }
            Ending::Guest => RecordingError::CountsShared { dispatch },
            Ending::Refused(cause) if cause != Cause::NoRuntime => {
                self.explain(session, pending.gpu, cause)
            }
            _ => RecordingError::Interrupted { dispatch },
        };
        let reading =
            self.readings.remove(&window).unwrap_or_else(|| Reading::failed(&pending, error));
        self.store(session, &pending, &dispatches, reading, verdict)
    }

    fn store(
        &mut self,
        session: &Session,
        pending: &PendingResult,
        dispatches: &[Dispatch],
        reading: Reading,
        verdict: Verdict,
    ) -> bool {
        self.record_first_transitions(session);
        let recorder = &mut self.recorder;
        match reading {
            Reading::Trace(trace) => {
                return trace.record(recorder, &mut self.lessons, pending, dispatches, verdict);
            }
            Reading::Samples(cut) => cut.record(session, recorder, pending),
            Reading::Counts(counts) => {
                counting::record(
                    counts,
                    recorder,
                    pending,
                    verdict,
                    self.claims.missing_lock(pending.gpu),
                );
            }
        }
        false
    }

    fn explain(&self, session: &Session, gpu: GpuId, cause: Cause) -> RecordingError {
        let state = session.state();
        let gpus = state.runtime.as_ref().map_or(&[][..], |runtime| &runtime.gpus);
        let index = gpu.0.into();
        match cause {
            Cause::NoRuntime => self.no_runtime.clone(),
            Cause::SetupFailed => RecordingError::SetupFailed { why: state.setup_failure.clone() },
            Cause::NoSuchGpu => RecordingError::NoSuchGpu { present: gpus.len() as u32 },
            Cause::Unsupported => {
                RecordingError::Unsupported { gpu: index, target: gpus[gpu.index()].target.clone() }
            }
            Cause::Faulted => RecordingError::GpuFaulted { gpu: index },
            Cause::Busy => RecordingError::NotStarted {
                gpu: index,
                why: "a context that was started later has the hardware".to_owned(),
                remedy: "wait for the selected dispatches before starting that context".to_owned(),
            },
        }
    }

    /// A dispatch's transitions take ten times the room of its counts. So a long run's capture gets
    /// the first ones as they come, and the latest ones whenever it is sealed.
    fn record_first_transitions(&mut self, session: &Session) {
        const FIRST_TRANSITIONS: u64 = 10_000;
        if self.recorder.next_transition < FIRST_TRANSITIONS {
            self.record_transitions(session);
        }
    }

    fn record_transitions(&mut self, session: &Session) {
        let state = session.state();
        let entries: Vec<_> =
            state.scheduler.core().transitions_since(self.recorder.next_transition).collect();
        drop(state);
        self.recorder.transitions(&entries);
    }
}

fn restore_cu_mask(session: &Session, backend: Option<&dyn Backend>, window: WindowId) {
    let selected = session.state().windows.get(&window).and_then(|(it, _)| it.selected.clone());
    if let Some((backend, selected)) = backend.zip(selected) {
        backend.restore_cu_mask(selected.queue);
    }
}

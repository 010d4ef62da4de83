//! The session, its client's side, and the waiting that all callers share.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock, PoisonError};
use std::time::Duration;

use wavetap_capture::{RecordingError, Run, Transition};
use wavetap_core::machines::{context, registration};
use wavetap_core::{ContextId, Event, Refusal};
use wavetap_schedule::Patience;

use crate::client::Context;
use crate::driver::Driver;
use crate::filter::Filter;
use crate::state::{Note, State};
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use crate::sync::{Condvar, Mutex, MutexGuard, lock, thread_local};
use crate::timing::POLL_INTERVAL;
use crate::{Deadlines, HostClock, InvalidOptions, Options, Output, TriggerSource, transitions};

thread_local! {
    /// This thread holds a driver's lock, so a callback or a signal handler has led it back here.
    #[allow(clippy::missing_const_for_thread_local, reason = "loom's macro takes no const block")]
    static DRIVING: Cell<bool> = Cell::new(false);
}

/// Records one process. Every method may be called from any thread at any time.
///
/// Work that nobody waits for, such as tracing a dispatch, is done by [`Self::pump`]. A runtime
/// with threads gives one to [`Self::serve`]; one without calls `pump` whenever it waits.
pub struct Session {
    /// Taken after `driver`, if both are.
    state: Mutex<State>,
    driver: Mutex<Driver>,
    work_arrived: Condvar,
    pub(crate) filter: Arc<Filter>,
    pub(crate) deadlines: Deadlines,
    pub(crate) last_dispatch: AtomicU64,
    pub(crate) trigger: OnceLock<TriggerSource>,
    pub(crate) host_clock: OnceLock<Box<dyn HostClock>>,
    /// This is a forked child, in which the locks may be held by threads that it does not have.
    pub(crate) inert: AtomicBool,
}

/// Why a client's request changed nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Options(#[from] InvalidOptions),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl Session {
    pub fn new(run: Run, output: Arc<dyn Output>, deadlines: Deadlines) -> Self {
        let filter = Arc::new(Filter::new());
        let patience = Patience { clearing: deadlines.clearing, isolation: deadlines.isolation };
        Self {
            state: Mutex::new(State::new(filter.clone(), patience)),
            driver: Mutex::new(Driver::new(run, output)),
            work_arrived: Condvar::new(),
            filter,
            deadlines,
            last_dispatch: AtomicU64::new(0),
            trigger: OnceLock::new(),
            host_clock: OnceLock::new(),
            inert: AtomicBool::new(false),
        }
    }

    /// Makes a stopped context.
    pub fn create_context(&self, options: Options) -> Result<ContextId, Error> {
        options.validate()?;
        let context = Context::new(options)?;
        let mut state = self.live_state()?;
        let id = state.scheduler.create_context(context.options.request(), context.rule())?;
        state.contexts.insert(id, context);
        Ok(id)
    }

    /// Starts the context: now if queues are interposed, and otherwise as soon as they are.
    ///
    /// On an interposed runtime, a device-wide trace is running when this returns, or the capture
    /// says why not.
    pub fn start(&self, id: ContextId) -> Result<(), Error> {
        if self.live_state()?.scheduler.would_displace_a_window(id) {
            let is_free = |_: &_| !self.state().scheduler.would_displace_a_window(id);
            self.pump_until(self.deadlines.grace, is_free);
        }
        let mut state = self.live_state()?;
        state.revoke_grants();
        state.tell_core(Event::Start(id))?;
        state.contexts.entry(id).and_modify(|context| context.was_started = true);
        drop(state);
        self.settle();
        Ok(())
    }

    /// Stops the context. A device-wide trace is in the capture when this returns. A dispatch that
    /// was already selected is followed to its end, which this does not wait for.
    pub fn stop(&self, id: ContextId) -> Result<(), Error> {
        self.withdraw(id, Event::Stop(id))
    }

    /// Stops the context, and gives up its name.
    pub fn destroy(&self, id: ContextId) -> Result<(), Error> {
        self.withdraw(id, Event::Destroy(id))
    }

    /// How far the context has come, or `None` once it is gone.
    pub fn context_state(&self, id: ContextId) -> Option<context::State> {
        self.live_state().ok()?.scheduler.core().context(id)
    }

    /// Whether the context takes frames, and the last one that it wants has its final result.
    pub fn has_all_its_frames(&self, id: ContextId) -> bool {
        self.live_state().is_ok_and(|state| state.scheduler.has_all_its_frames(id))
    }

    pub fn registration(&self) -> registration::State {
        self.live_state()
            .map_or(registration::State::ForkedChild, |state| state.scheduler.core().registration())
    }

    /// The most recent transitions. The capture has the earlier ones too.
    pub fn transitions(&self) -> Vec<Transition> {
        let state =
            if self.inert.load(Relaxed) { self.state.try_lock().ok() } else { Some(self.state()) };
        let describe = |state: MutexGuard<State>| {
            state.scheduler.core().transitions_since(0).map(transitions::describe).collect()
        };
        state.map(describe).unwrap_or_default()
    }

    /// Does all that can be done without waiting, and says whether anything moved.
    pub fn pump(&self) -> bool {
        self.drive(|driver| driver.pump(self)).unwrap_or(false)
    }

    /// Whether the session is waiting for a GPU, or for a deadline.
    pub fn is_busy(&self) -> bool {
        self.drive(|driver| driver.is_busy(self)).unwrap_or(false)
    }

    /// Waits at most `patience` until every dispatch and frame that was selected has its result in
    /// the capture, and says whether they all have.
    pub fn wait_for_results(&self, patience: Duration) -> bool {
        let is_done =
            |driver: &Driver| !driver.is_busy(self) && !self.state().scheduler.awaits_times();
        self.pump_until(patience, is_done);
        let finish = |driver: &mut Driver| {
            driver.write_times(self);
            is_done(driver)
        };
        self.drive(finish).unwrap_or(true)
    }

    /// Waits at most `patience` for the dispatches and frames that are being traced or counted.
    pub(crate) fn finish_selected(&self, patience: Duration) {
        self.pump_until(patience, |driver| !driver.is_busy(self));
    }

    /// The worker thread's whole life. It sleeps unless a GPU is working on something of ours, or
    /// samples, counters or times are due to be fetched.
    pub fn serve(&self) -> ! {
        loop {
            let alarm = self.drive(|driver| driver.alarm()).flatten();
            let mut state = self.state();
            let poll = (!state.timing.is_idle()).then_some(POLL_INTERVAL);
            if !state.has_work {
                state = match alarm.into_iter().chain(poll).min() {
                    Some(sleep) => {
                        self.work_arrived
                            .wait_timeout(state, sleep)
                            .unwrap_or_else(PoisonError::into_inner)
                            .0
                    }
                    None => self.work_arrived.wait(state).unwrap_or_else(PoisonError::into_inner),
                };
            }
            state.has_work = false;
            drop(state);
            self.pump_until(Duration::MAX, |driver| !driver.is_busy(self));
        }
    }

    /// Runs `work`, and keeps its panic from the program. After one, the capture says that a result
    /// was lost, nothing more is selected, and every queue that is held is let go.
    pub fn contain_panic<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        if outcome.is_err() {
            self.give_up();
        }
        outcome.ok()
    }

    #[cfg(feature = "planted-faults")]
    pub fn plant(&self, fault: wavetap_schedule::PlantedFault) {
        self.state().scheduler.plant(fault);
    }

    #[cold]
    fn give_up(&self) {
        let Ok(mut state) = self.live_state() else { return };
        if !state.scheduler.has_given_up() {
            state.notes.push_back(Note::RecordingError(RecordingError::Bug));
            state.tell(wavetap_schedule::Event::GiveUp);
            self.wake_worker(&mut state);
        }
    }

    fn withdraw(&self, id: ContextId, event: Event) -> Result<(), Error> {
        // The last times may still change which kernels are the hottest.
        if self.live_state()?.scheduler.hottest(id).is_some() {
            self.pump();
        }
        let mut state = self.live_state()?;
        state.revoke_grants();
        let is_destroyed = event == Event::Destroy(id);
        // The scheduler itself reports a frame that this ends while it is empty.
        if is_destroyed && state.scheduler.selector(id).is_some_and(|it| it.empty_frame().is_none())
        {
            state.explain_emptiness(id);
        }
        state.tell_core(event)?;
        if is_destroyed {
            state.contexts.remove(&id);
        }
        drop(state);
        self.settle();
        Ok(())
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn try_state(&self) -> Option<MutexGuard<'_, State>> {
        self.state.try_lock().ok()
    }

    pub(crate) fn live_state(&self) -> Result<MutexGuard<'_, State>, Refusal> {
        if self.inert.load(Relaxed) { Err(Refusal::Closed) } else { Ok(self.state()) }
    }

    pub(crate) fn wake_worker(&self, state: &mut State) {
        state.has_work = true;
        self.work_arrived.notify_one();
    }

    pub(crate) fn wake_worker_if_needed(&self, state: &mut State) {
        if !state.has_work && (state.scheduler.is_busy() || !state.notes.is_empty()) {
            self.wake_worker(state);
        }
    }

    /// Runs `work` with the driver, unless this thread is already inside it.
    pub(crate) fn drive<T>(&self, work: impl FnOnce(&mut Driver) -> T) -> Option<T> {
        struct Driving;
        impl Drop for Driving {
            fn drop(&mut self) {
                DRIVING.with(|driving| driving.set(false));
            }
        }
        if self.inert.load(Relaxed) || DRIVING.with(|driving| driving.replace(true)) {
            return None;
        }
        let _driving = Driving;
        Some(work(&mut lock(&self.driver)))
    }

    /// Waits until every device-wide start, update and stop that is due has been carried out.
    pub(crate) fn settle(&self) {
        // A stop may have to wait for a start and an update, each with its own deadline.
        self.pump_until(self.deadlines.packet * 4, |driver| driver.is_settled());
    }

    pub(crate) fn pump_until(&self, patience: Duration, done: impl Fn(&Driver) -> bool) {
        let (mut began, mut idle_rounds) = (None, 0_u32);
        let round = |driver: &mut Driver| (driver.pump(self), done(driver));
        while let Some((moved, false)) = self.drive(round) {
            let state = self.state();
            let Some(backend) = state.backend() else { break };
            let is_awaited = state.scheduler.owes_timed_signals();
            drop(state);
            let now = backend.now();
            if now - *began.get_or_insert(now) >= patience {
                break;
            }
            idle_rounds = if moved { 0 } else { idle_rounds.saturating_add(1) };
            // The program loses the length of a pause whenever it waits for a timed signal.
            backend.pause(if is_awaited { idle_rounds / 32 } else { idle_rounds });
        }
        // What is still under way is left to the worker.
        if self.is_busy() {
            self.wake_worker(&mut self.state());
        }
    }
}

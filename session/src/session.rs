//! The session, its client's side, and the waiting that all callers share.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, PoisonError};
use std::time::Duration;

use wavetap_capture::{Run, Transition};
use wavetap_core::machines::{context, registration};
use wavetap_core::{ContextId, Event, Refusal};

use crate::client::Client;
use crate::driver::Driver;
use crate::filter::Filter;
use crate::state::{Note, State};
use crate::sync::{Condvar, Mutex, MutexGuard, lock, thread_local};
use crate::{Deadlines, InvalidOptions, Options, Output, TriggerSource, transitions};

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
    pub(crate) filter: Filter,
    pub(crate) deadlines: Deadlines,
    pub(crate) last_dispatch: AtomicU64,
    pub(crate) trigger: OnceLock<TriggerSource>,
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
        Self {
            state: Mutex::new(State::new()),
            driver: Mutex::new(Driver::new(run, output)),
            work_arrived: Condvar::new(),
            filter: Filter::new(),
            deadlines,
            last_dispatch: AtomicU64::new(0),
            trigger: OnceLock::new(),
            inert: AtomicBool::new(false),
        }
    }

    /// Makes a stopped context.
    pub fn create_context(&self, options: Options) -> Result<ContextId, Error> {
        options.validate()?;
        let mut state = self.live_state()?;
        let id = state.core.create_context(options.request())?;
        state.clients[id.slot()] = Some(Client::new(id, options)?);
        Ok(id)
    }

    /// Starts the context: now if queues are interposed, and otherwise as soon as they are.
    ///
    /// On an interposed runtime, a device-wide trace is running when this returns, or the capture
    /// says why not.
    pub fn start(&self, id: ContextId) -> Result<(), Error> {
        {
            let mut state = self.live_state()?;
            if state.client(id).is_some_and(|client| client.deferred == Some(Event::Destroy(id))) {
                return Err(Refusal::UnknownContext.into());
            }
            if let Some(service) = state.excluding(id) {
                return Err(Refusal::Busy(service).into());
            }
            state.revoke_grants(&self.filter);
            state.core.handle(Event::Start(id))?;
            state.client(id).into_iter().for_each(Client::start);
        }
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
        self.live_state().ok()?.core.context(id)
    }

    /// Whether the context takes frames, and the last one that it wants has its final result.
    pub fn has_all_its_frames(&self, id: ContextId) -> bool {
        self.live_state()
            .is_ok_and(|mut state| state.client(id).is_some_and(|it| it.has_all_its_frames()))
    }

    pub fn registration(&self) -> registration::State {
        self.live_state()
            .map_or(registration::State::ForkedChild, |state| state.core.registration())
    }

    /// The most recent transitions. The capture has the earlier ones too.
    pub fn transitions(&self) -> Vec<Transition> {
        let state =
            if self.inert.load(Relaxed) { self.state.try_lock().ok() } else { Some(self.state()) };
        let describe = |state: MutexGuard<State>| {
            state.core.transitions_since(0).map(transitions::describe).collect()
        };
        state.map(describe).unwrap_or_default()
    }

    /// Does all that can be done without waiting, and says whether anything moved.
    pub fn pump(&self) -> bool {
        self.drive(|driver| driver.pump(self)).unwrap_or(false)
    }

    /// Whether the session is waiting for a GPU, or for a deadline.
    pub fn is_busy(&self) -> bool {
        self.drive(|driver| driver.is_busy()).unwrap_or(false)
    }

    /// Waits at most `patience` until every dispatch and frame that was selected has its result,
    /// and says whether they all have.
    pub fn finish_selected(&self, patience: Duration) -> bool {
        self.pump_until(patience, |driver| !driver.is_busy());
        !self.is_busy()
    }

    /// The worker thread's whole life. It sleeps unless a GPU is working on something of ours, or
    /// samples or counters are due to be fetched.
    pub fn serve(&self) -> ! {
        loop {
            let alarm = self.drive(|driver| driver.alarm()).flatten();
            let mut state = self.state();
            if !state.work {
                state = match alarm {
                    Some(sleep) => {
                        self.work_arrived
                            .wait_timeout(state, sleep)
                            .unwrap_or_else(PoisonError::into_inner)
                            .0
                    }
                    None => self.work_arrived.wait(state).unwrap_or_else(PoisonError::into_inner),
                };
            }
            state.work = false;
            drop(state);
            self.pump_until(Duration::MAX, |driver| !driver.is_busy());
        }
    }

    fn withdraw(&self, id: ContextId, event: Event) -> Result<(), Error> {
        {
            let mut state = self.live_state()?;
            state.revoke_grants(&self.filter);
            let client = state.client(id).ok_or(Refusal::UnknownContext)?;
            if client.deferred == Some(Event::Destroy(id)) {
                return Err(Refusal::UnknownContext.into());
            }
            let emptied = client.stop();
            let emptiness = (event == Event::Destroy(id)).then(|| client.explain_emptiness());
            if client.open_brackets > 0 {
                client.deferred = Some(event);
            } else {
                state.core.handle(event)?;
            }
            state.notes.extend(emptied.or(emptiness.flatten()).map(Note::Mishap));
        }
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
        state.work = true;
        self.work_arrived.notify_one();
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
        let (mut since, mut idle_rounds) = (None, 0);
        let round = |driver: &mut Driver| {
            let moved = driver.pump(self);
            (moved, driver.is_busy(), driver.backend().filter(|_| !done(driver)))
        };
        while let Some((moved, busy, unfinished)) = self.drive(round) {
            let in_time = |now: Duration| now - *since.get_or_insert(now) < patience;
            let Some(backend) =
                unfinished.filter(|backend| Some(backend.now()).is_some_and(in_time))
            else {
                if busy {
                    self.wake_worker(&mut self.state());
                }
                return;
            };
            idle_rounds = if moved { 0 } else { u32::saturating_add(idle_rounds, 1) };
            backend.pause(idle_rounds);
        }
    }
}

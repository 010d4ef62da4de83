//! The session's other side: what a runtime tells it.

use std::sync::Arc;
use std::time::Duration;

use wavetap_capture::RecordingError;
use wavetap_core::machines::registration;
use wavetap_core::{Event as CoreEvent, GpuId, GpuSet};
use wavetap_schedule::Event;

use crate::state::{Note, Runtime};
use crate::sync::atomic::Ordering::Relaxed;
use crate::{Backend, BackendError, CodeId, CodeLoad, QueueId, Session};

impl Session {
    /// A runtime is initialising. Builds resources, interposes, and only then carries out the
    /// starts that were waiting. After a failure the program runs on, and the capture says why.
    pub fn runtime_loaded(&self, backend: Result<Arc<dyn Backend>, BackendError>) {
        if !self
            .live_state()
            .is_ok_and(|mut state| state.tell_core(CoreEvent::RuntimeLoaded).is_ok())
        {
            return;
        }
        if let Err(error) = backend.and_then(|backend| self.attach(backend)) {
            let mut state = self.state();
            state.setup_failure = error.to_string();
            state.tell(Event::Core(CoreEvent::SetupFailed));
        }
        self.settle();
    }

    fn attach(&self, backend: Arc<dyn Backend>) -> Result<(), BackendError> {
        let mut gpus = backend.build_resources()?;
        gpus.truncate(GpuSet::CAPACITY);
        let present = GpuSet::first(gpus.len());
        let usable = present.iter().filter(|gpu| gpus[gpu.index()].hardware.is_some()).collect();
        {
            let mut state = self.state();
            if state.tell_core(CoreEvent::ResourcesBuilt { present, usable }).is_err() {
                return Ok(());
            }
            let runtime = Arc::new(Runtime { backend: backend.clone(), gpus });
            state.gpus = present.iter().map(|_| Default::default()).collect();
            state.notes.push_back(Note::RuntimeReady(runtime.clone()));
            state.runtime = Some(runtime);
        }
        // Any thread may pump at this point. Only the core keeps that from programming hardware.
        self.pump();
        backend.interpose()?;
        self.state().tell(Event::Core(CoreEvent::QueuesInterposed));
        Ok(())
    }

    /// The runtime is about to go. Its backend is not called after this returns.
    pub fn runtime_unloading(&self) {
        self.wind_down(CoreEvent::Shutdown);
        // Dispatches that were let go unrecorded may still be owed their signals.
        self.finish_selected(self.deadlines.grace);
        self.drive(|driver| driver.retire(self));
    }

    /// The process is about to end. `unloaded_reason` explains a start that never met a runtime.
    pub fn exit(&self, unloaded_reason: RecordingError) {
        // A signal handler may have called `exit` on a thread that holds the lock.
        let reachable = |_| {
            self.try_state().map(drop).or_else(|| {
                std::thread::sleep(Duration::from_millis(1));
                None
            })
        };
        if self.inert.load(Relaxed) || (!cfg!(loom) && (0..2000).find_map(reachable).is_none()) {
            return;
        }
        self.drive(|driver| driver.no_runtime = unloaded_reason);
        let exited_at = self.stamp();
        self.state().end_ranges(exited_at);
        self.wind_down(CoreEvent::Exit);
        let mut state = self.state();
        state.timing.abandon_all();
        for id in Vec::from_iter(state.contexts.keys().copied()) {
            state.explain_emptiness(id);
        }
        drop(state);
        self.pump();
        self.seal();
    }

    /// Puts a shortfall that only the caller knows of into the capture.
    pub fn note(&self, error: RecordingError) {
        if let Ok(mut state) = self.live_state() {
            state.notes.push_back(Note::RecordingError(error));
        }
    }

    /// Makes the capture whole as it stands. It stays open for more.
    pub fn seal(&self) {
        self.sealed(|| ());
    }

    /// Seals the capture, and runs `read` before anything more is written to it.
    ///
    /// Gives `None` in a forked child, and on a thread that is already inside the session.
    pub fn sealed<T>(&self, read: impl FnOnce() -> T) -> Option<T> {
        self.drive(|driver| {
            // The caller may have seen dispatches end whose times nobody has looked for yet.
            if self.state().scheduler.awaits_times() {
                driver.pump(self);
            }
            driver.seal(self);
            read()
        })
    }

    fn wind_down(&self, event: CoreEvent) {
        let Ok(mut state) = self.live_state() else { return };
        state.tell(Event::Finishing);
        drop(state);
        self.finish_selected(self.deadlines.grace);
        let mut state = self.state();
        state.revoke_grants();
        state.tell(Event::Core(event));
        drop(state);
        let is_down = |_: &_| self.registration() != registration::State::ShuttingDown;
        self.pump_until(self.deadlines.packet * 4, is_down);
    }

    /// This is the child of a fork. From here on the session does nothing and waits for nothing.
    pub fn forked(&self) {
        self.inert.store(true, Relaxed);
        if let Some(mut state) = self.try_state() {
            state.tell(Event::Core(CoreEvent::Forked));
        }
    }

    /// The runtime reported a fault or a hang, and may abort as soon as this returns.
    pub fn gpu_faulted(&self, gpu: GpuId) {
        if self
            .live_state()
            .is_ok_and(|mut state| state.tell_core(CoreEvent::GpuFaulted(gpu)).is_ok())
        {
            self.pump();
        }
    }

    /// Call this before the queue can be rung. `None` means that its packets are of no interest.
    pub fn queue_created(&self, gpu: GpuId) -> Option<QueueId> {
        let mut state = self.live_state().ok().filter(|state| gpu.index() < state.gpus.len())?;
        state.last_queue += 1;
        let id = QueueId::new(state.last_queue, gpu);
        state.tell(Event::QueueCreated(id));
        Some(id)
    }

    /// The queue's waves may run only on the compute units whose bits are set.
    pub fn queue_masked(&self, id: QueueId, cu_mask: &[u32]) {
        let Ok(mut state) = self.live_state() else { return };
        if cu_mask.is_empty() {
            state.cu_masks.remove(&id);
        } else if state.scheduler.has_queue(id) {
            state.cu_masks.insert(id, cu_mask.into());
        }
    }

    /// Gives the queue's selected dispatches time to finish, and then has `destroy` called.
    pub fn destroy_queue<T>(&self, id: QueueId, destroy: impl FnOnce() -> T) -> T {
        let is_idle =
            || !self.live_state().is_ok_and(|state| state.scheduler.has_unfinished_on(id));
        if !is_idle() {
            self.pump_until(self.deadlines.grace, |_| is_idle());
        }
        let destroyed = destroy();
        if let Ok(mut state) = self.live_state() {
            state.cu_masks.remove(&id);
            state.tell(Event::QueueGone(id));
        }
        self.settle();
        destroyed
    }

    /// A running trace has been told of the code object when this returns.
    pub fn code_loaded(&self, load: CodeLoad) -> Option<CodeId> {
        let mut state = self.live_state().ok()?;
        let gpu = load.gpu;
        state.revoke_grants();
        let (id, code) = state.code.load(load);
        state.notes.push_back(Note::Loaded(code));
        state.code_changed(gpu);
        drop(state);
        self.settle();
        Some(id)
    }

    /// Call this before the code object's address can be used again.
    pub fn code_unloading(&self, id: CodeId) {
        if let Ok(mut state) = self.live_state() {
            state.unload(id);
        }
        self.settle();
    }
}

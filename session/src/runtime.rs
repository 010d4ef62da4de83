//! The session's other side: what a runtime tells it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use wavetap_capture::Mishap;
use wavetap_core::machines::registration;
use wavetap_core::{Event, GpuId, GpuSet};
use wavetap_hw::aql::Packet;

use crate::bracket::FRESH;
use crate::code::KernelKey;
use crate::counting::QueueSwitch;
use crate::route::{Launch, Shortage};
use crate::state::{Note, Queue, Runtime};
use crate::{Backend, BackendError, CodeId, CodeLoad, QueueId, Session};

impl Session {
    /// A runtime is initialising. Builds resources, interposes, and only then carries out the
    /// starts that were waiting. After a failure the program runs on, and the capture says why.
    pub fn runtime_loaded(&self, backend: Result<Arc<dyn Backend>, BackendError>) {
        if !self.live_state().is_ok_and(|mut state| state.tell(Event::RuntimeLoaded)) {
            return;
        }
        if let Err(error) = backend.and_then(|backend| self.attach(backend)) {
            let mut state = self.state();
            state.setup_failure = error.to_string();
            state.tell(Event::SetupFailed);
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
            if !state.tell(Event::ResourcesBuilt { present, usable }) {
                return Ok(());
            }
            let runtime = Arc::new(Runtime { backend: backend.clone(), gpus });
            state.gpus = present.iter().map(|_| Default::default()).collect();
            state.notes.push_back(Note::RuntimeReady(runtime.clone()));
            state.runtime = Some(runtime);
        }
        backend.interpose()?;
        self.state().tell(Event::QueuesInterposed);
        Ok(())
    }

    /// The runtime is about to go. Its backend is not called after this returns.
    pub fn runtime_unloading(&self) {
        self.wind_down(Event::Shutdown);
        self.drive(|driver| driver.retire(self));
    }

    /// The process is about to end. `unloaded_reason` explains a start that never met a runtime.
    pub fn exit(&self, unloaded_reason: Mishap) {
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
        self.wind_down(Event::Exit);
        self.state().explain_emptiness();
        self.pump();
        self.seal();
    }

    /// Puts a shortfall that only the caller knows of into the capture.
    pub fn note(&self, mishap: Mishap) {
        if let Ok(mut state) = self.live_state() {
            state.notes.push_back(Note::Mishap(mishap));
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
            driver.seal(self);
            read()
        })
    }

    fn wind_down(&self, event: Event) {
        self.live_state().into_iter().for_each(|mut state| state.close_bursts(None));
        self.finish_selected(self.deadlines.grace);
        let Ok(mut state) = self.live_state() else { return };
        state.revoke_grants(&self.filter);
        state.tell(event);
        drop(state);
        let down = |_: &_| self.registration() != registration::State::ShuttingDown;
        self.pump_until(self.deadlines.packet * 4, down);
    }

    /// This is the child of a fork. From here on the session does nothing and waits for nothing.
    pub fn forked(&self) {
        self.inert.store(true, Relaxed);
        if let Some(mut state) = self.try_state() {
            state.tell(Event::Forked);
        }
    }

    /// The runtime reported a fault or a hang, and may abort as soon as this returns.
    pub fn gpu_faulted(&self, gpu: GpuId) {
        if self.live_state().is_ok_and(|mut state| state.tell(Event::GpuFaulted(gpu))) {
            self.pump();
        }
    }

    /// Call this before the queue can be rung. `None` means that its packets are of no interest.
    pub fn queue_created(&self, gpu: GpuId) -> Option<QueueId> {
        let mut state = self.live_state().ok().filter(|state| gpu.index() < state.gpus.len())?;
        state.last_queue += 1;
        let id = QueueId::new(state.last_queue, gpu);
        state.queues.insert(id, Queue::default());
        Some(id)
    }

    /// The queue's waves may run only on the compute units whose bits are set.
    pub fn queue_masked(&self, id: QueueId, cu_mask: &[u32]) {
        if let Some(queue) = self.live_state().ok().as_mut().and_then(|s| s.queues.get_mut(&id)) {
            queue.cu_mask = Some(cu_mask.into()).filter(|_| !cu_mask.is_empty());
        }
    }

    /// Gives the queue's selected dispatches time to finish, and then has `destroy` called.
    pub fn destroy_queue<T>(&self, id: QueueId, destroy: impl FnOnce() -> T) -> T {
        let open = || {
            self.live_state().is_ok_and(|s| s.queues.get(&id).is_some_and(|q| q.open_brackets > 0))
        };
        if open() {
            self.state().close_bursts(Some(id.gpu()));
            self.pump_until(self.deadlines.grace, |_| !open());
        }
        let destroyed = destroy();
        if let Ok(mut state) = self.live_state()
            && state.queues.remove(&id).is_some()
        {
            state.notes.push_back(Note::QueueGone(id));
            drop(state);
            self.pump();
        }
        destroyed
    }

    /// A running trace has been told of the code object when this returns.
    pub fn code_loaded(&self, load: CodeLoad) -> Option<CodeId> {
        let mut state = self.live_state().ok()?;
        let gpu = load.gpu;
        state.revoke_grants(&self.filter);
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
            state.unload(&self.filter, id);
        }
        self.settle();
    }

    /// Passes the program's packets to `write`, once, with ours among them where needed.
    /// It never waits for a GPU or a disk.
    #[inline]
    pub fn intercept(&self, queue: QueueId, packets: &[Packet], write: impl FnOnce(&[Packet])) {
        self.intercept_and_tell(queue, packets, &|_, _| {}, write);
    }

    /// Like [`Self::intercept`], and gives `numbered` each dispatch with its id before it is written.
    #[inline]
    pub fn intercept_and_tell(
        &self,
        queue: QueueId,
        packets: &[Packet],
        numbered: &impl Fn(u64, &Packet),
        write: impl FnOnce(&[Packet]),
    ) {
        self.poll_trigger_before(packets);
        for (index, packet) in packets.iter().enumerate() {
            if let Some(id) = self.needs_routing(queue, packet, numbered) {
                return write(&self.rewrite(queue, packets, (index, id), numbered));
            }
        }
        write(packets);
    }

    /// Numbers a dispatch, and gives the number unless the filter lets it pass.
    #[inline]
    fn needs_routing(
        &self,
        queue: QueueId,
        packet: &Packet,
        numbered: &impl Fn(u64, &Packet),
    ) -> Option<u64> {
        let key = KernelKey::new(queue.gpu(), packet.kernel_object()?);
        let id = self.last_dispatch.fetch_add(1, Relaxed) + 1;
        let passes = self.filter.passes(queue.gpu(), key);
        numbered(id, packet);
        (!passes).then_some(id)
    }

    #[cold]
    fn rewrite(
        &self,
        queue: QueueId,
        packets: &[Packet],
        (first, first_id): (usize, u64),
        numbered: &impl Fn(u64, &Packet),
    ) -> Vec<Packet> {
        let mut out = packets[..first].to_vec();
        for (index, &packet) in packets.iter().enumerate().skip(first) {
            let id = if index == first {
                Some(first_id)
            } else {
                self.needs_routing(queue, &packet, numbered)
            };
            match id.zip(packet.as_dispatch()) {
                Some((id, fields)) => self.route(&Launch { id, queue, packet, fields }, &mut out),
                None => out.push(packet),
            }
        }
        out
    }

    fn route(&self, launch: &Launch, out: &mut Vec<Packet>) {
        let mut failure = None;
        while let Ok(mut state) = self.live_state() {
            let Err(shortage) = state.route(&self.filter, launch, failure.as_ref(), out) else {
                if !state.notes.is_empty() {
                    self.wake_worker(&mut state);
                }
                return;
            };
            let Some(runtime) = state.runtime.clone() else { break };
            drop(state);
            failure = self.create_signals(&*runtime.backend, launch.queue.gpu(), shortage).err();
        }
        out.push(launch.packet);
    }

    fn create_signals(
        &self,
        backend: &dyn Backend,
        gpu: GpuId,
        shortage: Shortage,
    ) -> Result<(), BackendError> {
        for _ in 0..shortage.spares {
            let signal = backend.create_signal(FRESH)?;
            self.state().spare_signals.push(signal);
        }
        let runtime = self.state().runtime.clone().filter(|_| shortage.switch);
        if let Some(hardware) = runtime.and_then(|runtime| runtime.gpus[gpu.index()].hardware) {
            let mut switch = Some(QueueSwitch::new(backend, gpu, &hardware.topology)?);
            if let Some(gpu) =
                self.state().gpus.get_mut(gpu.index()).filter(|it| it.switch.is_none())
            {
                gpu.switch = switch.take();
            }
            switch.into_iter().for_each(|spare| spare.memory.free());
        }
        if shortage.hold {
            let hold = backend.create_signal(0)?;
            let kept =
                self.state().gpus.get_mut(gpu.index()).map(|gpu| *gpu.hold.get_or_insert(hold));
            if kept != Some(hold) {
                backend.destroy_signal(hold);
            }
        }
        Ok(())
    }
}

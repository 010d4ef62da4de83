//! The way of a dispatch into its queue: past the filter, or through the scheduler.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use wavetap_capture::{Dispatch, RecordingError};
use wavetap_core::{ContextId, GpuId};
use wavetap_hw::aql::{self, BARRIER, Packet};
use wavetap_schedule::{self as schedule, Event, Membership, Need, Route, Routed};

use crate::backend::FRESH;
use crate::code::{Kernel, KernelKey};
use crate::counting::QueueSwitch;
use crate::pending_result::{PendingResult, SelectedDispatch};
use crate::state::{MOST_DISPATCHES_LISTED, Note, State};
use crate::timing::Stamp;
use crate::{BackendError, QueueId, Session, Signal};

/// One dispatch on its way to a queue.
#[derive(Clone, Copy)]
pub(crate) struct Launch {
    pub id: u64,
    pub queue: QueueId,
    pub packet: Packet,
    pub fields: aql::Dispatch,
    pub stamp: Stamp,
}

/// What the runtime must provide before a dispatch can be routed. It is not asked under the lock.
pub(crate) enum Shortage {
    Signals(usize),
    QueueSwitch,
}

impl Session {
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
        // This stays empty, and so allocates nothing, for as long as every packet passes the filter.
        let mut rewritten = Vec::new();
        for (index, packet) in packets.iter().enumerate() {
            if let Some(id) = self.needs_routing(queue, packet, numbered) {
                if rewritten.is_empty() {
                    rewritten.extend(&packets[..index]);
                }
                self.route(id, queue, *packet, &mut rewritten);
            } else if packet.kernel_object().is_none()
                && let Some(followed) = self.keep_in_order(queue, packet)
            {
                if rewritten.is_empty() {
                    rewritten.extend(&packets[..index]);
                }
                rewritten.push(followed);
            } else if !rewritten.is_empty() {
                rewritten.push(*packet);
            }
        }
        write(if rewritten.is_empty() { packets } else { &rewritten });
    }

    /// Gives the id of a dispatch that can go to its queue as it is. After `None` nothing has
    /// changed, and the packet must go through [`Self::intercept`].
    #[inline]
    pub fn let_pass(&self, queue: QueueId, packet: &Packet) -> Option<u64> {
        let key = KernelKey::new(queue.gpu(), packet.kernel_object()?);
        let passes = self.trigger.get().is_none() && self.filter.passes(queue.gpu(), key);
        passes.then(|| self.next_dispatch_id())
    }

    #[inline]
    fn next_dispatch_id(&self) -> u64 {
        self.last_dispatch.fetch_add(1, Relaxed) + 1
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
        let id = self.next_dispatch_id();
        let passes = self.filter.passes(queue.gpu(), key);
        numbered(id, packet);
        (!passes).then_some(id)
    }

    /// Appends the packets that stand for one dispatch. If that goes wrong, it stands for itself.
    #[cold]
    fn route(&self, id: u64, queue: QueueId, packet: Packet, out: &mut Vec<Packet>) {
        let fields = packet.as_dispatch().unwrap_or_default();
        let launch = Launch { id, queue, packet, fields, stamp: self.stamp() };
        let routed = self.contain_panic(|| {
            let mut failure = None;
            loop {
                let mut state = self.live_state().ok()?;
                let was_idle = state.timing.is_idle();
                match state.route(&launch, failure.as_ref()) {
                    Ok(packets) => {
                        if was_idle && !state.timing.is_idle() {
                            self.wake_worker(&mut state);
                        }
                        self.wake_worker_if_needed(&mut state);
                        return Some(packets);
                    }
                    Err(shortage) => {
                        drop(state);
                        failure = self.provide(shortage, queue.gpu()).err();
                    }
                }
            }
        });
        out.extend(routed.flatten().unwrap_or_else(|| vec![packet]));
    }

    pub(crate) fn provide(&self, shortage: Shortage, gpu: GpuId) -> Result<(), BackendError> {
        let runtime = self.state().runtime.clone();
        let runtime = runtime.ok_or_else(|| BackendError::new("record", "the runtime is gone"))?;
        match (shortage, runtime.gpus[gpu.index()].hardware) {
            (Shortage::Signals(count), _) => {
                for _ in 0..count {
                    let signal = runtime.backend.create_signal(FRESH)?;
                    self.state().tell(Event::SignalsReady(vec![signal]));
                }
            }
            (Shortage::QueueSwitch, Some(hardware)) => {
                let mut switch =
                    Some(QueueSwitch::new(&*runtime.backend, gpu, &hardware.topology)?);
                // Another thread may have been quicker.
                if let Some(gpu) = self.state().gpus.get_mut(gpu.index()) {
                    gpu.switch = gpu.switch.take().or_else(|| switch.take());
                }
                if let Some(spare) = switch {
                    spare.memory.free();
                }
            }
            (Shortage::QueueSwitch, None) => {}
        }
        Ok(())
    }
}

impl State {
    /// `failure` says why a shortage is here to stay.
    fn route(
        &mut self,
        launch: &Launch,
        failure: Option<&BackendError>,
    ) -> Result<Vec<Packet>, Shortage> {
        let (gpu, packet) = (launch.queue.gpu(), launch.packet);
        if !self.scheduler.has_queue(launch.queue) {
            return Ok(vec![packet]);
        }
        let key = KernelKey::new(gpu, launch.fields.kernel_object);
        if let Some(grant) = self.filter.revoke(key) {
            self.refund(grant);
        }
        let kernel = self.code.dispatched(key);
        let routed = self.ask_scheduler(launch, &kernel, failure)?;
        let Routed { route, is_sampled, stand_in, may_pass, .. } = routed;
        self.note_timed_launch(launch, &kernel, routed, failure);
        let packet = stand_in.map_or(packet, |it| packet.with_completion_signal(it.signal.0));

        let marker = self.sampling_marker(launch, &kernel, is_sampled);
        let mut packets = Vec::new();
        let mut dispatch = packet;
        let mut after = None;
        match route {
            Route::Pass => {}
            Route::Unsupported(context) => self.note_unsupported(context, gpu),
            Route::Unrecorded(context) => {
                self.note_answered(context);
                self.notes.extend(
                    failure.map(|why| Note::RecordingError(crate::trace::not_started(gpu, why))),
                );
            }
            Route::Bystander { hold, entered, finished } => {
                packets.push(ordered_like(packet, barrier(hold)).with_completion_signal(entered.0));
                if packet.completion_signal() == 0 {
                    dispatch = packet.with_completion_signal(finished.0);
                } else if stand_in.is_none() {
                    packets.push(Packet::barrier(0).with_completion_signal(finished.0));
                }
            }
            Route::Window(membership) => {
                self.list_in_window(launch, &kernel, membership);
                if let Some(entry) = membership.entry {
                    let arrival = ordered_like(packet, Packet::barrier(0));
                    packets.push(arrival.with_completion_signal(entry.reached.0));
                    let counts =
                        self.windows[&membership.window].0.options.what.service().uses_counters();
                    let switch = self.gpus[gpu.index()].switch.as_ref().filter(|_| counts);
                    packets.extend(switch.map(|switch| switch.packet));
                    packets.push(match membership.started {
                        Some(started) => Packet::barrier_on_either(entry.open.0, started.0),
                        None => barrier(entry.open),
                    });
                }
                dispatch = packet.with_completion_signal(membership.done.0);
                after = membership
                    .exit
                    .map(|exit| barrier(exit.open).with_completion_signal(exit.reached.0));
            }
        }
        packets.extend(marker.into_iter().chain([dispatch]).chain(after));

        if !std::mem::replace(&mut self.has_launched, true) {
            self.notes.push_back(Note::FirstLaunch);
        }
        let listed = self.gpus[gpu.index()].dispatches.as_mut();
        if let Some(listed) = listed.filter(|listed| listed.len() < MOST_DISPATCHES_LISTED) {
            listed.push(launch.record(&kernel));
        }
        if let Some(evicted) = self.filter.grant(key, may_pass, launch.id) {
            self.refund(evicted);
        }
        self.update_watch();
        Ok(packets)
    }

    fn ask_scheduler(
        &mut self,
        launch: &Launch,
        kernel: &Kernel,
        failure: Option<&BackendError>,
    ) -> Result<Routed, Shortage> {
        let gpu = launch.queue.gpu();
        let can_be_programmed =
            self.runtime.as_ref().is_some_and(|it| it.gpus[gpu.index()].hardware.is_some());
        let needs_switch = can_be_programmed && self.scheduler.counts_dispatches_on(gpu);
        if needs_switch && failure.is_none() && self.gpus[gpu.index()].switch.is_none() {
            return Err(Shortage::QueueSwitch);
        }
        let own_signal = launch.packet.completion_signal();
        let question = schedule::Launch {
            queue: launch.queue,
            kernel: kernel.serial,
            signal: (own_signal != 0).then_some(Signal(own_signal)),
            overlaps: launch.packet.header() & BARRIER == 0,
            lacks_signals: failure.is_some(),
        };
        loop {
            match self.scheduler.launch(question) {
                Ok(routed) => return Ok(routed),
                Err(Need::Signals(count)) => return Err(Shortage::Signals(count)),
                Err(Need::Match(id)) => {
                    let context = self.contexts.get_mut(&id);
                    let matches = context.is_some_and(|it| it.meet_kernel(gpu, &kernel.name));
                    self.tell(Event::KernelMatched(id, kernel.serial, matches));
                }
            }
        }
    }

    fn list_in_window(&mut self, launch: &Launch, kernel: &Arc<Kernel>, membership: Membership) {
        self.note_answered(membership.context);
        let new_order = || {
            let (queue, context) = (launch.queue, membership.context);
            let selected = SelectedDispatch {
                membership,
                queue,
                kernel: kernel.clone(),
                dispatch: launch.record(kernel),
                cu_mask: self.cu_masks.get(&queue).cloned(),
            };
            let options = self.contexts[&context].options.clone();
            let selected = Some(Arc::new(selected));
            (PendingResult { gpu: queue.gpu(), context, options, selected }, Vec::new())
        };
        let (_, dispatches) = self.windows.entry(membership.window).or_insert_with(new_order);
        if dispatches.len() < MOST_DISPATCHES_LISTED {
            dispatches.push(launch.record(kernel));
        }
    }

    /// This is said once for each GPU.
    fn note_unsupported(&mut self, context: ContextId, gpu: GpuId) {
        let Some(runtime) = self.runtime.clone() else { return };
        if !std::mem::replace(&mut self.gpus[gpu.index()].is_excused, true) {
            self.note_answered(context);
            let target = runtime.gpus[gpu.index()].target.clone();
            self.notes.push_back(Note::RecordingError(RecordingError::Unsupported {
                gpu: gpu.0.into(),
                target,
            }));
        }
    }
}

fn barrier(signal: Signal) -> Packet {
    Packet::barrier(signal.0)
}

/// `barrier` waits for earlier packets only if `dispatch` would have.
fn ordered_like(dispatch: Packet, barrier: Packet) -> Packet {
    barrier.with_header_bits(dispatch.header() & BARRIER)
}

impl Launch {
    pub fn record(&self, kernel: &Kernel) -> Dispatch {
        Dispatch {
            id: self.id,
            gpu: self.queue.gpu().0.into(),
            queue: self.queue.serial(),
            kernel: kernel.name.clone(),
            code_object: kernel.code.as_ref().map(|code| code.record.id),
            ..dispatch_shape(&self.fields)
        }
    }
}

/// What a packet says of its dispatch.
pub fn dispatch_shape(fields: &aql::Dispatch) -> Dispatch {
    Dispatch {
        grid: fields.grid,
        workgroup: fields.workgroup.map(u32::from),
        lds_bytes: fields.group_segment_size,
        scratch_bytes: fields.private_segment_size,
        ..Dispatch::default()
    }
}

//! What a recording claims of the kernel driver beyond one run: a stable power state, and the lock
//! on the counters. Taking either disturbs the whole GPU, so neither is taken for each dispatch.

use std::collections::{BTreeMap, BTreeSet};

use wavetap_capture::RecordingError;
use wavetap_core::machines::context::State::Active;
use wavetap_core::{GpuId, Permit, Service};
use wavetap_hw::Generation;

use crate::pending_result::PendingResult;
use crate::recorder::Recorder;
use crate::service::refusal;
use crate::{Backend, Hardware, Session};

#[derive(Default)]
pub(crate) struct Claims {
    stable_power: BTreeSet<GpuId>,
    /// Whether the lock was asked to count all queues, and why it is not held, if it is not.
    locks: BTreeMap<GpuId, (bool, Option<RecordingError>)>,
}

impl Claims {
    /// Takes what the result needs and is not held yet.
    pub fn take(
        &mut self,
        backend: &dyn Backend,
        permit: &Permit,
        hardware: Hardware,
        pending: &PendingResult,
        recorder: &mut Recorder,
    ) -> Result<(), RecordingError> {
        let (gpu, service) = (permit.gpu(), permit.service());
        // RDNA's automatic power state gates most counters, and can leave a trace empty.
        let is_gated =
            hardware.topology.target.generation != Generation::Gfx9 && service != Service::Sampling;
        if is_gated && !self.stable_power.contains(&gpu) {
            match backend.stabilize_power(permit) {
                Ok(has_changed) => {
                    self.stable_power.insert(gpu);
                    if has_changed {
                        recorder.note_error(RecordingError::PowerStateFixed { gpu: gpu.0.into() });
                    }
                }
                // A gated counter reads 0 and looks true, whereas an empty trace shows.
                Err(denial) if service == Service::Counters => {
                    return Err(refusal(gpu, denial.of_power_state()));
                }
                Err(_) => {}
            }
        }
        if service != Service::Counters {
            return Ok(());
        }

        // Only the lock makes SQ see every queue. A single dispatch's queue is told by a packet.
        let all_queues = pending.selected.is_none();
        if self.locks.get(&gpu).is_some_and(|&(held_for_all, _)| held_for_all == all_queues) {
            return Ok(());
        }
        self.unlock(backend, gpu);
        let missing = match backend.lock_counters(permit, all_queues) {
            Ok(()) => None,
            Err(denial) if all_queues || denial.is_contention() => {
                return Err(refusal(gpu, denial.of_lock()));
            }
            Err(denial) => {
                let (why, remedy) = denial.of_lock();
                Some(RecordingError::Unlocked { gpu: gpu.0.into(), why, remedy: remedy.to_owned() })
            }
        };
        self.locks.insert(gpu, (all_queues, missing));
        Ok(())
    }

    pub fn missing_lock(&self, gpu: GpuId) -> Option<RecordingError> {
        self.locks.get(&gpu)?.1.clone()
    }

    /// Call this while nothing is under way. The clocks are given back as soon as no context is
    /// started. The lock stays until no context could count again: on some GPUs, taking and dropping
    /// it in quick succession disables a limiter until the next boot.
    pub fn release_unneeded(&mut self, session: &Session, backend: &dyn Backend) {
        if self.stable_power.is_empty() && self.locks.is_empty() {
            return;
        }
        let state = session.state();
        let is_started = |id| state.scheduler.core().context(id) == Some(Active);
        let needs_power = state.contexts.keys().copied().any(is_started);
        let mut services = state.contexts.values().map(|context| context.options.what.service());
        let needs_locks = services.any(|service| service == Service::Counters);
        drop(state);
        self.release(backend, needs_power, needs_locks);
    }

    pub fn release_all(&mut self, backend: &dyn Backend) {
        self.release(backend, false, false);
    }

    fn release(&mut self, backend: &dyn Backend, keep_power: bool, keep_locks: bool) {
        while !keep_power && let Some(gpu) = self.stable_power.pop_first() {
            backend.restore_power(gpu);
        }
        while !keep_locks && let Some(&gpu) = self.locks.keys().next() {
            self.unlock(backend, gpu);
        }
    }

    fn unlock(&mut self, backend: &dyn Backend, gpu: GpuId) {
        if let Some((_, None)) = self.locks.remove(&gpu) {
            backend.unlock_counters(gpu);
        }
    }
}

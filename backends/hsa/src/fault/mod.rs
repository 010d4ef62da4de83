//! Hears of faults from the runtime, and gathers what the driver saved before the process dies.

pub mod allocations;
mod debugger;
mod gather;
mod watch;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::{env, process};

pub(crate) use watch::QueueWatch;
use wavetap_capture::{Fault, FaultCause};
use wavetap_session::{GpuId, lock};

use crate::abi::{self, Data, Queue, Status, SystemEvent};
use crate::kfd::Node;
use crate::tool::Tool;

const MEMORY_SWITCH: &str = "HSA_ENABLE_VM_FAULT_MESSAGE";
const QUEUE_SWITCH: &str = "HSA_ENABLE_QUEUE_FAULT_MESSAGE";

/// What is kept while all is well, so that a fault can be explained.
#[derive(Default)]
pub(crate) struct FaultRecorder {
    allocations: Mutex<allocations::Ledger>,
    /// Each live queue's address and watch.
    queues: Mutex<Vec<(usize, Arc<QueueWatch>)>>,
    /// By GPU, the last sampler that was started. While any exists, the driver keeps saved waves to itself.
    samplers: Mutex<BTreeMap<u32, (Node, u32)>>,
    /// Held while a fault is recorded, so that a second one does not abort the first one's record.
    recording: Mutex<()>,
}

impl FaultRecorder {
    pub fn sampler_started(&self, node: &Node, trace_id: u32) {
        lock(&self.samplers).insert(node.gpu_id, (node.clone(), trace_id));
    }

    /// # Safety
    ///
    /// `queue` is live.
    pub unsafe fn queue_created(&self, queue: *const Queue, watch: Arc<QueueWatch>) {
        // SAFETY: the caller vouches for the queue.
        watch.set_runtime_id(unsafe { (*queue).id });
        lock(&self.queues).push((queue as usize, watch));
    }

    /// The runtime may call the watch until the queue is gone, so keep it that long.
    #[must_use]
    pub fn queue_closing(&self, queue: *const Queue) -> Option<Arc<QueueWatch>> {
        let mut queues = lock(&self.queues);
        let index = queues.iter().position(|&(address, _)| address == queue as usize)?;
        Some(queues.remove(index).1)
    }
}

pub(crate) unsafe extern "C" fn system_event(event: *const SystemEvent, _: Data) -> Status {
    // SAFETY: the runtime passes a whole event.
    let SystemEvent { kind, agent, detail, reasons } = unsafe { event.read() };
    let heard = match kind {
        abi::HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
            // SAFETY: this kind of event has the field.
            let reasons = unsafe { reasons.assume_init() };
            Some((FaultCause::Memory { address: detail, reasons }, MEMORY_SWITCH))
        }
        abi::HSA_AMD_GPU_HW_EXCEPTION_EVENT => {
            let hung = (detail >> 32) as u32 & abi::HSA_AMD_HW_EXCEPTION_CAUSE_ECC == 0;
            Some((FaultCause::Reset { hung }, QUEUE_SWITCH))
        }
        _ => None,
    };
    if let Some((gpu, (cause, switch))) = Tool::get().backend.gpu_of(agent).zip(heard) {
        record(gpu, cause, switch);
    }
    // Success would claim the event, and the runtime would leave the program hanging, not abort it.
    abi::HSA_STATUS_ERROR
}

/// Stands in front of the error callback of each of the program's queues.
pub(crate) unsafe extern "C" fn queue_error(status: Status, queue: *mut Queue, watch: Data) {
    // SAFETY: `watch` was given with this callback, and outlives the queue. It is copied from,
    // since the program's callback may destroy the queue.
    let (id, callback, data) = unsafe { &*watch.cast::<QueueWatch>() }.error_handling();
    record(id.gpu(), FaultCause::Queue { queue: id.serial(), status }, QUEUE_SWITCH);
    match callback {
        // SAFETY: this is the call that the runtime would have made.
        Some(callback) => unsafe { callback(status, queue, data) },
        // The runtime's default: with its message switched off, it does not abort either.
        None if is_off(QUEUE_SWITCH) => {}
        None => {
            let text = Tool::get().backend.api.describe(status).unwrap_or_default();
            let _ = writeln!(
                io::stderr(),
                "Queue at {queue:p} inactivated due to async error:\n\t{text}"
            );
            process::abort();
        }
    }
}

fn record(gpu: GpuId, cause: FaultCause, switch: &str) {
    let tool = Tool::get();
    tool.observe(|| {
        let _one_at_a_time = lock(&tool.witness.recording);
        let mut fault =
            Fault { gpu: gpu.0.into(), cause, silenced: is_off(switch), ..Fault::default() };
        if let FaultCause::Memory { address, .. } = fault.cause {
            fault.allocations = lock(&tool.witness.allocations).around(address);
        }
        for (node, trace_id) in std::mem::take(&mut *lock(&tool.witness.samplers)).into_values() {
            node.abandon_sampler(trace_id);
        }
        let watches: Vec<_> =
            lock(&tool.witness.queues).iter().map(|(_, watch)| watch.clone()).collect();
        tool.session.record_fault(gather::evidence(fault, &tool.backend.gpus, &watches));
    });
}

fn is_off(switch: &str) -> bool {
    env::var_os(switch).is_some_and(|value| value == "0")
}

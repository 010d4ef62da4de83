//! Remembers which dispatches went into a queue.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use wavetap_hw::aql::{Dispatch, Packet};
use wavetap_session::QueueId;

use crate::abi::{Data, QueueErrorHandler};

/// As many as the ring of a HIP queue holds. Further back, only a dispatch's id is lost.
const MOST_REMEMBERED: u32 = 16_384;

/// What the runtime hands to a queue's interceptor and error callback.
pub(crate) struct QueueWatch {
    pub id: QueueId,
    /// `hsa_queue_t::id`, which the hardware queue behind an intercepted one shares.
    runtime_id: OnceLock<u64>,
    program_callback: QueueErrorHandler,
    program_data: usize,
    /// The id, kernel and arguments of the latest dispatches, in a ring.
    history: Box<[[AtomicU64; 3]]>,
    launched: AtomicUsize,
}

impl QueueWatch {
    pub fn new(id: QueueId, slots: u32, program_callback: QueueErrorHandler, data: Data) -> Self {
        let length = slots.clamp(64, MOST_REMEMBERED).next_power_of_two();
        Self {
            id,
            runtime_id: OnceLock::new(),
            program_callback,
            program_data: data as usize,
            history: (0..length).map(|_| Default::default()).collect(),
            launched: AtomicUsize::new(0),
        }
    }

    /// The runtime calls a queue's interceptor on one thread at a time.
    #[inline]
    pub fn launching(&self, id: u64, packet: &Packet) {
        let Some(kernel_object) = packet.kernel_object() else { return };
        let count = self.launched.load(Relaxed);
        let values = [id, kernel_object, packet.kernarg_address()];
        self.entry(count).iter().zip(values).for_each(|(word, value)| word.store(value, Relaxed));
        self.launched.store(count + 1, Release);
    }

    /// The latest dispatches, newest first: each one's id, and of its packet the two addresses.
    pub(super) fn recent(&self) -> impl Iterator<Item = (u64, Dispatch)> {
        (0..self.launched.load(Acquire)).rev().take(self.history.len()).map(|count| {
            let [id, kernel_object, kernarg_address] =
                self.entry(count).each_ref().map(|word| word.load(Relaxed));
            (id, Dispatch { kernel_object, kernarg_address, ..Dispatch::default() })
        })
    }

    pub(super) fn set_runtime_id(&self, id: u64) {
        self.runtime_id.get_or_init(|| id);
    }

    pub(super) fn has_runtime_id(&self, id: u64) -> bool {
        self.runtime_id.get() == Some(&id)
    }

    pub(super) fn error_handling(&self) -> (QueueId, QueueErrorHandler, Data) {
        (self.id, self.program_callback, self.program_data as Data)
    }

    #[inline]
    fn entry(&self, count: usize) -> &[AtomicU64; 3] {
        &self.history[count & (self.history.len() - 1)]
    }
}

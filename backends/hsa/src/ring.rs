//! The ring of a hardware queue, which the GPU reads.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use wavetap_hw::aql::Packet;

use crate::abi::{self, Queue};
use crate::api::Api;
use crate::publish::{Fences, Slot};

#[derive(Clone, Copy)]
pub(crate) struct Ring(*mut Queue);

// SAFETY: the runtime's queues may be used from any thread.
unsafe impl Send for Ring {}

impl Ring {
    /// # Safety
    ///
    /// `queue` is a hardware queue, not an intercepted one, and is live whenever the ring is used.
    pub unsafe fn new(queue: *mut Queue) -> Self {
        Self(queue)
    }

    pub fn queue(self) -> *mut Queue {
        self.0
    }

    pub fn slots(self) -> u64 {
        // SAFETY: the queue is live.
        unsafe { (*self.0).size.into() }
    }

    #[inline]
    pub fn write_index(self) -> u64 {
        self.index_at(abi::QUEUE_WRITE_INDEX).load(Relaxed)
    }

    pub fn read_index(self) -> u64 {
        self.index_at(abi::QUEUE_READ_INDEX).load(Acquire)
    }

    /// Hands `packets` to the GPU all at once, so that no pause of the host can fall between them.
    ///
    /// # Safety
    ///
    /// The ring has room for them, and the caller is its only writer.
    pub unsafe fn publish(self, api: &Api, fences: Fences, packets: &[Packet]) {
        let count = packets.len() as u64;
        // SAFETY: the queue is live. A slot between the write index and a ring's length past the
        // read index is not the GPU's until the header of every slot before it is valid.
        unsafe {
            let first = (api.core.hsa_queue_add_write_index_relaxed)(self.0, count);
            let slots = (*self.0).base_address.cast::<Slot>();
            let ring_doorbell = || {
                let last = (first + count - 1) as i64;
                (api.core.hsa_signal_store_screlease)((*self.0).doorbell_signal, last);
            };
            // The first packet is written last. The GPU stops at its header until then.
            for (offset, packet) in packets.iter().enumerate().rev() {
                let slot = &*slots.add(((first + offset as u64) % self.slots()) as usize);
                fences.publish(slot, &packet.0, || {
                    if offset == 0 {
                        ring_doorbell();
                    }
                });
            }
        }
    }

    #[inline]
    fn index_at(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: a live `hsa_queue_t` is the start of an `amd_queue_t`, which has both indices.
        unsafe { AtomicU64::from_ptr(self.0.byte_add(offset).cast()) }
    }
}

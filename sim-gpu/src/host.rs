//! What a GPU needs of the machine around it.

use crate::{Event, Memory, MemoryFault, Sample};

/// The machine around one GPU. Its [`Memory`] is what that GPU has mapped.
pub trait Host: Memory {
    /// Whether a tool has replaced the runtime's queue creation yet.
    fn queues_interposed(&self) -> bool;

    /// Wakes whoever waits for the driver event that a signal names.
    fn interrupt(&mut self, event_id: u32);

    /// Does the trap handler's work of storing a sample.
    fn deliver(&mut self, sample: Sample);

    /// Takes note of something that the GPU did or suffered.
    fn report(&mut self, event: Event);

    /// The same memory, for another thread to read.
    fn view(&self) -> Box<dyn MemoryView + '_>;
}

/// What a GPU has mapped, for a thread that changes none of it.
pub trait MemoryView: Send {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), MemoryFault>;

    /// Whether a store of `bytes` at `address` would succeed.
    fn is_writable(&mut self, address: u64, bytes: usize) -> bool;
}

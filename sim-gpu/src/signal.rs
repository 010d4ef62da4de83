//! `amd_signal_t`, as the GPU sees it. A signal's handle is its address.

use crate::{Host, Memory, MemoryFault};

/// The size of a signal.
pub const BYTES: u64 = 64;
/// The offset of the 64-bit value.
pub const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const EVENT_ID: u64 = 24;
/// The offsets of the real-time clock at the start and at the end of the signal's last packet.
pub const TIMES: [u64; 2] = [32, 40];

pub fn value(memory: &mut dyn Memory, signal: u64) -> Result<i64, MemoryFault> {
    load(memory, signal.wrapping_add(VALUE)).map(i64::from_le_bytes)
}

/// Changes the value atomically, and wakes the waiters.
pub fn update(
    host: &mut dyn Host,
    signal: u64,
    change: &dyn Fn(u64) -> u64,
) -> Result<(), MemoryFault> {
    // A waiter may destroy the signal as soon as the value changes, so these are read first.
    let mailbox = u64::from_le_bytes(load(host, signal.wrapping_add(MAILBOX))?);
    let event_id = u32::from_le_bytes(load(host, signal.wrapping_add(EVENT_ID))?);
    host.update(signal.wrapping_add(VALUE), 8, change)?;
    if mailbox != 0 {
        host.interrupt(event_id);
    }
    Ok(())
}

/// The `N` bytes at `address`.
pub fn load<const N: usize>(memory: &mut dyn Memory, address: u64) -> Result<[u8; N], MemoryFault> {
    let mut bytes = [0; N];
    memory.read(address, &mut bytes).map(|()| bytes)
}

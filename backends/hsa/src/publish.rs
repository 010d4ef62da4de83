//! Hands a packet to the GPU: body, then header, then doorbell.
//!
//! The command processor takes a packet as whole once its header is valid, so the order matters.
//! A ring may lie in write-combined memory, whose stores x86-64 reorders unless an `sfence`
//! stands between them; a release store alone compiles to a plain `mov`.

use std::sync::atomic::Ordering;
#[cfg(not(loom))]
use std::sync::atomic::{AtomicU32, fence};

#[cfg(loom)]
use loom::sync::atomic::{AtomicU32, fence};

// The GPU shares these words and takes no lock. Rust has an atomic type only where it is lock-free.
#[cfg(not(all(target_has_atomic = "32", target_has_atomic = "64")))]
compile_error!("packets, doorbells and signals need lock-free 32-bit and 64-bit atomics");

/// One 64-byte slot of a ring. The header is in the first word.
pub type Slot = [AtomicU32; 16];

/// How strongly stores that the GPU will read are ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fences {
    /// Stores are ordered against stores, which is all that publishing needs.
    Store,
    /// Every fence is a full one, to rule ordering out when hunting a fault on real hardware.
    Full,
}

impl Fences {
    /// Makes every earlier store visible to the GPU before any later one.
    pub fn order(self) {
        fence(if self == Self::Full { Ordering::SeqCst } else { Ordering::Release });
        #[cfg(all(target_arch = "x86_64", not(loom)))]
        // SAFETY: SSE and SSE2 are part of x86-64, and neither instruction touches memory.
        unsafe {
            match self {
                Self::Store => std::arch::x86_64::_mm_sfence(),
                Self::Full => std::arch::x86_64::_mm_mfence(),
            }
        }
    }

    /// Writes `packet` into `slot` and calls `ring_doorbell`.
    pub fn publish(self, slot: &Slot, packet: &[u8; 64], ring_doorbell: impl FnOnce()) {
        let (words, _) = packet.as_chunks::<4>();
        for (word, bytes) in slot.iter().zip(words).skip(1) {
            word.store(u32::from_le_bytes(*bytes), Ordering::Relaxed);
        }
        self.order();
        slot[0].store(u32::from_le_bytes(words[0]), Ordering::Relaxed);
        self.order();
        ring_doorbell();
    }
}

//! Lets a dispatch that nobody wants pass, with no lock and no allocation.
//!
//! The slow path grants a kernel a number of dispatches that may pass unseen, and takes back what
//! is left before anything changes. Only [`Filter::passes`] and [`Filter::is_watched`] may be called
//! without the state's lock.

#![cfg_attr(loom, allow(clippy::modulo_one, reason = "the models have one slot"))]

use wavetap_core::{GpuId, GpuSet};

use crate::code::KernelKey;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const WAYS: usize = if cfg!(loom) { 1 } else { 4 };
const SETS: usize = if cfg!(loom) { 1 } else { 1024 };

/// A grant that is never used up. It is also the mask of the count in [`Slot::grant`].
pub(crate) const UNLIMITED: u64 = (1 << 40) - 1;

pub(crate) struct Filter {
    /// A bit for each GPU whose dispatches must all be seen.
    watched: AtomicU64,
    sets: Box<[[Slot; WAYS]]>,
}

#[derive(Default)]
struct Slot {
    key: AtomicU64,
    /// The dispatches left, under a version that changes whenever `key` may.
    grant: AtomicU64,
}

impl Filter {
    pub fn new() -> Self {
        const { assert!(GpuSet::CAPACITY <= u64::BITS as usize) };
        Self { watched: AtomicU64::new(0), sets: (0..SETS).map(|_| Default::default()).collect() }
    }

    /// Whether this dispatch may pass. If so, it has been counted.
    #[inline]
    pub fn passes(&self, gpu: GpuId, key: KernelKey) -> bool {
        !self.is_watched(gpu) && self.set(key).iter().any(|slot| slot.take(key))
    }

    #[inline]
    pub fn is_watched(&self, gpu: GpuId) -> bool {
        self.watched.load(Acquire) >> gpu.0 & 1 == 1
    }

    pub fn watch(&self, gpus: &[GpuId]) {
        self.watched.store(gpus.iter().fold(0, |bits, gpu| bits | 1 << gpu.0), Release);
    }

    /// Gives `key`, which has no grant, one for `count` dispatches. Returns a grant that made room.
    pub fn grant(&self, key: KernelKey, count: u64, tiebreak: u64) -> Option<(KernelKey, u64)> {
        if count == 0 {
            return None;
        }
        let count = count.min(UNLIMITED);
        let set = self.set(key);
        let vacant = set.iter().find(|slot| slot.grant.load(Relaxed) & UNLIMITED == 0);
        let slot = vacant.unwrap_or(&set[tiebreak as usize % WAYS]);
        let evicted = slot.revoke();
        slot.key.store(key.0, Release);
        slot.grant.store(slot.grant.load(Relaxed).wrapping_add(UNLIMITED + 1) | count, Release);
        evicted
    }

    /// Takes back what is left of `key`'s grant.
    pub fn revoke(&self, key: KernelKey) -> Option<(KernelKey, u64)> {
        self.set(key).iter().filter(|slot| slot.key.load(Relaxed) == key.0).find_map(Slot::revoke)
    }

    pub fn revoke_all(&self) -> impl Iterator<Item = (KernelKey, u64)> {
        self.sets.as_flattened().iter().filter_map(Slot::revoke)
    }

    #[inline]
    fn set(&self, key: KernelKey) -> &[Slot; WAYS] {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        &self.sets[(key.0.wrapping_mul(GOLDEN_RATIO) >> 32) as usize % SETS]
    }
}

impl Slot {
    #[inline]
    fn take(&self, key: KernelKey) -> bool {
        let mut grant = self.grant.load(Acquire);
        while grant & UNLIMITED != 0 && self.key.load(Acquire) == key.0 {
            // Either way the version is checked again, in case `key` belongs to a newer grant.
            let now = if grant & UNLIMITED == UNLIMITED {
                self.grant.load(Acquire)
            } else {
                let exchanged = self.grant.compare_exchange(grant, grant - 1, AcqRel, Acquire);
                exchanged.unwrap_or_else(|now| now)
            };
            if now == grant {
                return true;
            }
            grant = now;
        }
        false
    }

    fn revoke(&self) -> Option<(KernelKey, u64)> {
        if self.grant.load(Relaxed) & UNLIMITED == 0 {
            return None;
        }
        let left = self.grant.fetch_and(!UNLIMITED, AcqRel) & UNLIMITED;
        Some((KernelKey(self.key.load(Relaxed)), left))
    }
}

//! Identities. All are our own counters, never the runtime's handles, which it reuses.

use core::hash::{Hash, Hasher};

/// A GPU's place in the runtime's list, after visible-device masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GpuId(pub u8);

impl GpuId {
    /// The place as an array index.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A set of GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GpuSet(u64);

impl GpuSet {
    /// How many GPUs a set can name: eight MI300X split into eight partitions each.
    pub const CAPACITY: usize = 64;
    /// No GPU.
    pub const NONE: Self = Self(0);
    /// Every GPU that the runtime turns out to have.
    pub const ALL: Self = Self(u64::MAX);

    /// GPUs 0 to `count - 1`.
    pub fn first(count: usize) -> Self {
        (0..=u8::MAX).take(count).map(GpuId).collect()
    }

    /// Just `gpu`, or nothing if it lies past [`Self::CAPACITY`].
    pub fn only(gpu: GpuId) -> Self {
        Self(1u64.checked_shl(gpu.0.into()).unwrap_or(0))
    }

    pub fn contains(self, gpu: GpuId) -> bool {
        !self.intersection(Self::only(gpu)).is_empty()
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn without(self, gpu: GpuId) -> Self {
        Self(self.0 & !Self::only(gpu).0)
    }

    /// The members, lowest first.
    pub fn iter(self) -> impl Iterator<Item = GpuId> {
        let end = u64::BITS - self.0.leading_zeros();
        (0..end as u8).map(GpuId).filter(move |&gpu| self.contains(gpu))
    }
}

impl FromIterator<GpuId> for GpuSet {
    fn from_iter<I: IntoIterator<Item = GpuId>>(gpus: I) -> Self {
        Self(gpus.into_iter().fold(0, |bits, gpu| bits | Self::only(gpu).0))
    }
}

/// Counts the runtime's lives: 1 for the first `hsa_init`, and one more after each shutdown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Generation(pub u32);

/// The core copies its generation into tickets and decides nothing by it. Hashing all alike lets a
/// finite search cover any number of them.
impl Hash for Generation {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// Names a context. After its destruction the name is refused, even if the slot is in use again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContextId {
    pub(crate) slot: u8,
    pub(crate) serial: Serial,
}

impl ContextId {
    /// The context's place in the table, which is how the transition log names it.
    pub const fn slot(self) -> usize {
        self.slot as usize
    }
}

/// A number that is issued once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Serial(u64);

impl Serial {
    /// Never issued.
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn issue(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

/// Serials are only ever compared for equality, so cores that differ in nothing else behave
/// alike. Hashing them alike is what makes the set of states finite for the search.
impl Hash for Serial {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

//! What the session needs of a runtime.

use std::time::Duration;

use wavetap_core::{GpuId, Permit};
use wavetap_hw::aql::Packet;
use wavetap_hw::sample::{Method, Offer};
use wavetap_hw::{Topology, Units};

use crate::{Denial, QueueId, Signal};

/// One life of a runtime, from its initialisation to its shutdown.
///
/// No method may wait without a deadline. After [`Self::close`], only [`Self::now`] and
/// [`Self::pause`] are called.
pub trait Backend: Send + Sync {
    /// Builds each GPU's resources. This must not program any hardware.
    fn build_resources(&self) -> Result<Vec<GpuInfo>, BackendError>;

    /// From here on, every queue and every code object is reported to the session.
    fn interpose(&self) -> Result<(), BackendError>;

    /// Sends packets to a queue of our own on the permit's GPU: all of them at once, or none.
    ///
    /// Counters have a queue to themselves, since theirs waits for a dispatch of the program's.
    fn submit(&self, permit: &Permit, packets: &[Packet]) -> Result<(), BackendError>;

    /// Page-aligned memory that `gpu` can reach.
    fn allocate(
        &self,
        gpu: GpuId,
        place: MemoryKind,
        bytes: u64,
    ) -> Result<Box<dyn Memory>, BackendError>;

    fn create_signal(&self, value: i64) -> Result<Signal, BackendError>;
    fn signal_value(&self, signal: Signal) -> i64;
    fn set_signal(&self, signal: Signal, value: i64);
    fn destroy_signal(&self, signal: Signal);

    /// Completes the program's signal as the GPU completed `ours`, time stamps included.
    fn forward_completion(&self, ours: Signal, programs: Signal);

    /// The start and end of the dispatch that completed `signal`, in nanoseconds on the session's
    /// [`HostClock`](crate::HostClock), or `None` if the GPU left no stamps that can be true.
    fn dispatch_time(&self, gpu: GpuId, signal: Signal) -> Option<[u64; 2]>;

    /// Lets `queue` start waves only on the units of `mask`, unless the program forbids some of them.
    fn narrow_cu_mask(&self, permit: &Permit, queue: QueueId, mask: &[u32]);

    /// Gives `queue` the program's own CU mask again. Does nothing unless the mask is narrowed.
    fn restore_cu_mask(&self, queue: QueueId);

    /// The ways in which `gpu` can be sampled. This programs nothing.
    fn sampling_offers(&self, _gpu: GpuId) -> Result<Vec<Offer>, Denial> {
        Err(Denial::UNSUPPORTED)
    }

    /// Samples the permit's GPU. `interval` is one that the method's offer allows.
    fn start_sampler(
        &self,
        _permit: &Permit,
        _method: Method,
        _interval: u64,
        _sink: SampleSink,
    ) -> Result<Box<dyn Sampler>, Denial> {
        Err(Denial::UNSUPPORTED)
    }

    /// A packet that has [`Session::dispatch_placed`](crate::Session::dispatch_placed) called for the
    /// dispatch after it. It is built under the session's lock, so this must not call the runtime.
    fn marker(&self, _gpu: GpuId, _token: u64) -> Option<Packet> {
        None
    }

    /// Keeps other profilers from the counters of the permit's GPU. With `all_queues`, SQ then counts
    /// the waves of every queue.
    fn lock_counters(&self, _permit: &Permit, _all_queues: bool) -> Result<(), Denial> {
        Err(Denial::UNSUPPORTED)
    }

    fn unlock_counters(&self, _gpu: GpuId) {}

    /// Keeps the permit's GPU in a stable power state. Says whether it was not in one already.
    fn stabilize_power(&self, _permit: &Permit) -> Result<bool, Denial> {
        Err(Denial::UNSUPPORTED)
    }

    fn restore_power(&self, _gpu: GpuId) {}

    /// Destroys our own queues.
    fn close(&self);

    /// Time since any fixed moment, on a clock that never goes back.
    fn now(&self) -> Duration;

    /// Lets the GPUs work. `idle_rounds` counts the pauses since anything last happened.
    fn pause(&self, idle_rounds: u32);
}

/// Takes whole records, and the number of samples lost since the last call. Any thread may call it.
pub type SampleSink = Box<dyn Fn(&[u8], u64) + Send + Sync>;

/// A running sampler. Its methods only begin their work. Dropping it leaks it.
pub trait Sampler: Send {
    /// Delivers all that has been sampled so far.
    fn flush(&mut self, permit: &Permit);

    /// Stops sampling, delivers the rest, and frees the sampler.
    fn stop(&mut self, permit: &Permit);

    /// How the last flush or stop ended, or `None` while it goes on.
    fn outcome(&self) -> Option<Result<(), BackendError>>;
}

/// Memory that a GPU may be using. Dropping it leaks it, which is the safe end after a hang.
pub trait Memory: Send {
    fn address(&self) -> u64;

    /// This and the next are for [`MemoryKind::Host`] only.
    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<(), BackendError>;

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), BackendError>;

    fn free(self: Box<Self>);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Host,
    Device,
}

/// Whether the CU mask `allowed` has every unit of `narrowed`, as [`Backend::narrow_cu_mask`] requires.
pub fn allows_all_units(allowed: &[u32], narrowed: &[u32]) -> bool {
    let allowed_words = allowed.iter().chain(std::iter::repeat(&0));
    narrowed.iter().zip(allowed_words).all(|(narrowed, allowed)| narrowed & !allowed == 0)
}

/// The value of every signal that is not in use.
pub(crate) const FRESH: i64 = 1;

/// One GPU that the program can see.
#[derive(Clone, Debug)]
pub struct GpuInfo {
    /// The processor name, such as `gfx942`.
    pub target: String,
    pub uuid: String,
    /// `None` for a GPU that cannot be programmed.
    pub hardware: Option<Hardware>,
}

#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    pub topology: Topology,
    pub units: Units,
}

/// A call to the runtime that failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct BackendError {
    pub action: String,
    pub cause: String,
}

impl BackendError {
    pub fn new(action: impl Into<String>, cause: impl ToString) -> Self {
        Self { action: action.into(), cause: cause.to_string() }
    }
}

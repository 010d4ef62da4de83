//! A backend that fails when told to, and counts what the session holds.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use arbitrary::Arbitrary;
use wavetap_core::Action;
use wavetap_hw::aql::Packet;
use wavetap_hw::sample::{Method, Offer};
use wavetap_session::{
    Backend, BackendError, Denial, GpuId, GpuInfo, Memory, MemoryKind, Permit, QueueId, SampleSink,
    Sampler, Signal,
};

/// Each call of a backend that can fail.
#[derive(Arbitrary, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    BuildResources,
    Interpose,
    Start,
    Update,
    Stop,
    Allocate,
    CreateSignal,
    Write,
    Read,
    StartSampler,
    LockCounters,
}

/// The failures to come and those that came, over all lives of the runtime.
#[derive(Default)]
pub struct Ledger(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// Each call that is to fail, and how many like it succeed first.
    planned: Vec<(Call, u8)>,
    failed: Vec<Call>,
    panics_at: Option<Call>,
    held: i64,
}

impl Ledger {
    /// Lets `successes` more such calls through, and fails the next.
    pub fn fail(&self, call: Call, successes: u8) {
        self.entries().planned.push((call, successes));
    }

    pub fn has_failed(&self, call: Call) -> bool {
        self.entries().failed.contains(&call)
    }

    pub fn has_failed_at_all(&self) -> bool {
        !self.entries().failed.is_empty()
    }

    /// Has the next such call panic, as a bug of ours might.
    pub fn panic_at(&self, call: Call) {
        self.entries().panics_at = Some(call);
    }

    /// The buffers and signals that the session has taken and not given back.
    pub fn held(&self) -> i64 {
        self.entries().held
    }

    fn attempt(&self, call: Call) -> Result<(), BackendError> {
        let mut entries = self.entries();
        if entries.panics_at.take_if(|planned| *planned == call).is_some() {
            drop(entries);
            panic!("a planted panic");
        }
        let mut due = false;
        entries.planned.retain_mut(|(planned, successes)| {
            let fails = *planned == call && *successes == 0;
            *successes -= u8::from(*planned == call && !fails);
            due |= fails;
            !fails
        });
        if due {
            entries.failed.push(call);
            return Err(BackendError::new(format!("{call:?}"), "a planted failure"));
        }
        Ok(())
    }

    fn count(&self, taken: i64) {
        self.entries().held += taken;
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

pub(crate) struct Flaky {
    pub inner: Arc<dyn Backend>,
    pub ledger: Arc<Ledger>,
}

impl Backend for Flaky {
    fn build_resources(&self) -> Result<Vec<GpuInfo>, BackendError> {
        self.ledger.attempt(Call::BuildResources)?;
        self.inner.build_resources()
    }

    fn interpose(&self) -> Result<(), BackendError> {
        self.ledger.attempt(Call::Interpose)?;
        self.inner.interpose()
    }

    fn submit(&self, permit: &Permit, packets: &[Packet]) -> Result<(), BackendError> {
        self.ledger.attempt(match permit.action() {
            Action::Start => Call::Start,
            Action::Update => Call::Update,
            Action::Stop => Call::Stop,
            Action::Read => Call::Read,
        })?;
        self.inner.submit(permit, packets)
    }

    fn allocate(
        &self,
        gpu: GpuId,
        place: MemoryKind,
        bytes: u64,
    ) -> Result<Box<dyn Memory>, BackendError> {
        self.ledger.attempt(Call::Allocate)?;
        let inner = self.inner.allocate(gpu, place, bytes)?;
        self.ledger.count(1);
        Ok(Box::new(FlakyMemory { inner, ledger: self.ledger.clone() }))
    }

    fn create_signal(&self, value: i64) -> Result<Signal, BackendError> {
        self.ledger.attempt(Call::CreateSignal)?;
        self.inner.create_signal(value).inspect(|_| self.ledger.count(1))
    }

    fn signal_value(&self, signal: Signal) -> i64 {
        self.inner.signal_value(signal)
    }

    fn set_signal(&self, signal: Signal, value: i64) {
        self.inner.set_signal(signal, value);
    }

    fn destroy_signal(&self, signal: Signal) {
        self.ledger.count(-1);
        self.inner.destroy_signal(signal);
    }

    fn forward_completion(&self, ours: Signal, programs: Signal) {
        self.inner.forward_completion(ours, programs);
    }

    fn dispatch_time(&self, gpu: GpuId, signal: Signal) -> Option<[u64; 2]> {
        self.inner.dispatch_time(gpu, signal)
    }

    fn sampling_offers(&self, gpu: GpuId) -> Result<Vec<Offer>, Denial> {
        self.inner.sampling_offers(gpu)
    }

    fn start_sampler(
        &self,
        permit: &Permit,
        method: Method,
        interval: u64,
        sink: SampleSink,
    ) -> Result<Box<dyn Sampler>, Denial> {
        self.ledger.attempt(Call::StartSampler).map_err(Denial::Failed)?;
        self.inner.start_sampler(permit, method, interval, sink)
    }

    fn marker(&self, gpu: GpuId, token: u64) -> Option<Packet> {
        self.inner.marker(gpu, token)
    }

    fn lock_counters(&self, permit: &Permit, all_queues: bool) -> Result<(), Denial> {
        self.ledger.attempt(Call::LockCounters).map_err(Denial::Failed)?;
        self.inner.lock_counters(permit, all_queues)
    }

    fn narrow_cu_mask(&self, permit: &Permit, queue: QueueId, mask: &[u32]) {
        self.inner.narrow_cu_mask(permit, queue, mask);
    }

    fn restore_cu_mask(&self, queue: QueueId) {
        self.inner.restore_cu_mask(queue);
    }

    fn unlock_counters(&self, gpu: GpuId) {
        self.inner.unlock_counters(gpu);
    }

    fn stabilize_power(&self, permit: &Permit) -> Result<bool, Denial> {
        self.inner.stabilize_power(permit)
    }

    fn restore_power(&self, gpu: GpuId) {
        self.inner.restore_power(gpu);
    }

    fn close(&self) {
        self.inner.close();
    }

    fn now(&self) -> Duration {
        self.inner.now()
    }

    fn pause(&self, idle_rounds: u32) {
        self.inner.pause(idle_rounds);
    }
}

struct FlakyMemory {
    inner: Box<dyn Memory>,
    ledger: Arc<Ledger>,
}

impl Memory for FlakyMemory {
    fn address(&self) -> u64 {
        self.inner.address()
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<(), BackendError> {
        self.ledger.attempt(Call::Write)?;
        self.inner.write(offset, bytes)
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), BackendError> {
        self.ledger.attempt(Call::Read)?;
        self.inner.read(offset, into)
    }

    fn free(self: Box<Self>) {
        self.ledger.count(-1);
        self.inner.free();
    }
}

//! The session's view of the simulated machine.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, Weak};
use std::time::Duration;

use wavetap_hw::Units;
use wavetap_hw::aql::Packet;
use wavetap_hw::sample::{Method, Offer};
use wavetap_session::{
    self as session, Backend, BackendError, Denial, GpuId, GpuInfo, Memory, MemoryKind, Permit,
    QueueId, SampleSink, Sampler, Service, Session, Signal, allows_all_units,
};
use wavetap_sim_gpu::{self as sim, Fault, Machine, signal};

use crate::Hardware;
use crate::sampler::{SimSampler, denial};

pub(crate) struct SimBackend {
    hardware: Hardware,
    session: Weak<Session>,
    /// Ours, by GPU and by whether it is the counters'. Locked only while the machine is.
    queues: Mutex<BTreeMap<(usize, bool), sim::Queue>>,
    /// The program's queues, each with the CU mask that the program gave it.
    /// No other lock is taken under this one.
    programs_queues: Mutex<BTreeMap<QueueId, (sim::Queue, Vec<u32>)>>,
    closed: AtomicBool,
}

impl SimBackend {
    pub fn new(hardware: Hardware, session: Weak<Session>) -> Self {
        Self {
            hardware,
            session,
            queues: Mutex::default(),
            programs_queues: Mutex::default(),
            closed: false.into(),
        }
    }

    /// Notes the CU mask that one of the program's queues has.
    pub fn note_cu_mask(&self, id: QueueId, queue: sim::Queue, mask: &[u32]) {
        self.programs_queues().insert(id, (queue, mask.to_vec()));
    }

    pub fn forget_queue(&self, id: QueueId) {
        self.programs_queues().remove(&id);
    }

    fn programs_queues(&self) -> MutexGuard<'_, BTreeMap<QueueId, (sim::Queue, Vec<u32>)>> {
        self.programs_queues.lock().expect("nothing panics under this lock")
    }

    /// Gives a queue the `narrowed` mask if its own allows all of those units, and otherwise its own.
    fn apply_cu_mask(&self, id: QueueId, narrowed: Option<&[u32]>) {
        self.must("set a CU mask", |machine| {
            let Some((queue, own)) = self.programs_queues().get(&id).cloned() else {
                return Ok(());
            };
            let narrowed = narrowed.filter(|mask| allows_all_units(&own, mask));
            machine.set_cu_mask(queue, narrowed.unwrap_or(&own))
        });
    }

    fn call<T>(
        &self,
        action: &str,
        work: impl FnOnce(&mut Machine) -> Result<T, sim::Error>,
    ) -> Result<T, BackendError> {
        assert!(!self.closed.load(Relaxed), "the runtime was asked to {action} after it shut down");
        self.hardware.with(work).map_err(|error| BackendError::new(action, error))
    }

    /// For calls that a real runtime answers with a crash if they are wrong.
    fn must<T>(&self, action: &str, work: impl FnOnce(&mut Machine) -> Result<T, sim::Error>) -> T {
        self.call(action, work).unwrap_or_else(|error| panic!("{error}"))
    }

    fn own_queues(&self) -> MutexGuard<'_, BTreeMap<(usize, bool), sim::Queue>> {
        self.queues.lock().expect("nothing panics under this lock")
    }
}

impl Backend for SimBackend {
    fn build_resources(&self) -> Result<Vec<GpuInfo>, BackendError> {
        let describe = |(index, gpu): (usize, &sim::Gpu)| {
            let (topology, uuid) = (gpu.shape().topology, format!("GPU-simulated-{index}"));
            if self.hardware.faults.on(index).any(|fault| fault == Fault::UnknownTarget) {
                return GpuInfo { target: "gfx803".to_owned(), uuid, hardware: None };
            }
            let units = Units::new(topology, Some(gpu.shape().cu_bitmap()));
            GpuInfo {
                target: topology.target.to_string(),
                uuid,
                hardware: Some(session::Hardware { topology, units }),
            }
        };
        self.call("list the GPUs", |machine| {
            // Stands for the runtime calls of a real set-up, so that a test can make it fail.
            machine.create_signal(0).and_then(|probe| machine.free(probe))?;
            Ok(machine.gpus().iter().enumerate().map(describe).collect())
        })
    }

    fn interpose(&self) -> Result<(), BackendError> {
        self.hardware.with(|machine| machine.set_queues_interposed(true));
        Ok(())
    }

    fn submit(&self, permit: &Permit, packets: &[Packet]) -> Result<(), BackendError> {
        self.call("send packets", |machine| {
            let queue = match self
                .own_queues()
                .entry((permit.gpu().index(), permit.service() == Service::Counters))
            {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(place) => *place.insert(machine.create_queue(permit.gpu().index())?),
            };
            packets.iter().try_for_each(|&packet| machine.submit(queue, packet).map(drop))
        })
    }

    fn allocate(
        &self,
        _: GpuId,
        _: MemoryKind,
        bytes: u64,
    ) -> Result<Box<dyn Memory>, BackendError> {
        let address = self.call("allocate memory", |machine| machine.allocate(bytes))?;
        Ok(Box::new(SimMemory { hardware: self.hardware.clone(), address }))
    }

    fn create_signal(&self, value: i64) -> Result<Signal, BackendError> {
        // A launch that races the shutdown gets here, and ROCr refuses it too.
        if self.closed.load(Relaxed) {
            return Err(BackendError::new("create a signal", "the runtime has shut down"));
        }
        self.call("create a signal", |machine| machine.create_signal(value)).map(Signal)
    }

    fn signal_value(&self, signal: Signal) -> i64 {
        self.must("read a signal", |machine| machine.signal(signal.0))
    }

    fn set_signal(&self, signal: Signal, value: i64) {
        self.must("set a signal", |machine| machine.set_signal(signal.0, value));
    }

    fn destroy_signal(&self, signal: Signal) {
        self.must("destroy a signal", |machine| machine.free(signal.0));
    }

    fn forward_completion(&self, ours: Signal, programs: Signal) {
        self.must("complete a signal", |machine| {
            for (offset, time) in signal::TIMES.into_iter().zip(machine.signal_times(ours.0)?) {
                machine.write(programs.0 + offset, &time.to_le_bytes())?;
            }
            machine.set_signal(programs.0, machine.signal(programs.0)? - 1)
        });
    }

    fn dispatch_time(&self, gpu: GpuId, signal: Signal) -> Option<[u64; 2]> {
        self.must("read a signal's times", |machine| {
            let hertz = u128::from(machine.gpus()[gpu.index()].shape().topology.timestamp_hz);
            let nanoseconds = |ticks| (u128::from(ticks) * 1_000_000_000 / hertz) as u64;
            Ok(Some(machine.signal_times(signal.0)?.map(nanoseconds)))
        })
    }

    fn narrow_cu_mask(&self, _: &Permit, queue: QueueId, mask: &[u32]) {
        self.apply_cu_mask(queue, Some(mask));
    }

    fn restore_cu_mask(&self, queue: QueueId) {
        self.apply_cu_mask(queue, None);
    }

    fn sampling_offers(&self, gpu: GpuId) -> Result<Vec<Offer>, Denial> {
        let target =
            self.hardware.with(|machine| machine.gpus()[gpu.index()].shape().topology.target);
        Ok(sim::sampling_offers(target).into())
    }

    fn start_sampler(
        &self,
        permit: &Permit,
        method: Method,
        interval: u64,
        sink: SampleSink,
    ) -> Result<Box<dyn Sampler>, Denial> {
        let session = self.session.clone();
        Ok(Box::new(SimSampler::start(&self.hardware, session, permit, method, interval, sink)?))
    }

    fn marker(&self, gpu: GpuId, token: u64) -> Option<Packet> {
        Some(Packet::intercept_marker(0, [gpu.0.into(), token]))
    }

    fn lock_counters(&self, permit: &Permit, all_queues: bool) -> Result<(), Denial> {
        self.hardware
            .with(|machine| machine.lock_counters(permit.gpu().index(), all_queues))
            .map_err(denial)
    }

    fn unlock_counters(&self, gpu: GpuId) {
        self.must("unlock the counters", |machine| machine.unlock_counters(gpu.index()));
    }

    fn stabilize_power(&self, permit: &Permit) -> Result<bool, Denial> {
        self.hardware
            .with(|machine| machine.set_stable_power(permit.gpu().index(), true))
            .map_err(denial)?;
        Ok(true)
    }

    fn restore_power(&self, gpu: GpuId) {
        self.must("restore the power state", |machine| {
            machine.set_stable_power(gpu.index(), false)
        });
    }

    fn close(&self) {
        self.must("destroy a queue", |machine| {
            std::mem::take(&mut *self.own_queues())
                .into_values()
                .try_for_each(|queue| machine.destroy_queue(queue))
        });
        self.closed.store(true, Relaxed);
    }

    fn now(&self) -> Duration {
        self.hardware.now()
    }

    fn pause(&self, _idle_rounds: u32) {
        self.hardware.step();
    }
}

struct SimMemory {
    hardware: Hardware,
    address: u64,
}

impl Memory for SimMemory {
    fn address(&self) -> u64 {
        self.address
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<(), BackendError> {
        let written = self.hardware.with(|machine| machine.write(self.address + offset, bytes));
        written.map_err(|error| BackendError::new("write memory", error))
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), BackendError> {
        let read = self.hardware.with(|machine| machine.read(self.address + offset, into));
        read.map_err(|error| BackendError::new("read memory", error))
    }

    fn free(self: Box<Self>) {
        self.hardware.with(|machine| machine.free(self.address)).expect("it was allocated");
    }
}

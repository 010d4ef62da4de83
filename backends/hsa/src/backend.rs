//! The session's view of ROCr.

use std::collections::BTreeSet;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, ptr, thread};

use wavetap_hw::aql::Packet;
use wavetap_hw::sample::{Method, Offer};
use wavetap_session::{
    Backend, BackendError, Denial, GpuId, GpuInfo, Memory, MemoryKind, Permit, QueueId, SampleSink,
    Sampler, Service, Signal, lock,
};

use crate::abi::{self, Table};
use crate::agents::{self, Gpu};
use crate::api::Api;
use crate::kfd::Node;
use crate::masks::Masks;
use crate::memory::Access;
use crate::power::StablePower;
use crate::publish::Fences;
use crate::ring::Ring;
use crate::{hooks, sampler, stamps};

const OWN_QUEUE_SLOTS: u32 = 64;

pub(crate) struct HsaBackend {
    pub api: Arc<Api>,
    pub gpus: Vec<Gpu>,
    /// By GPU.
    memory: Vec<Arc<Access>>,
    /// The live core and AMD tables, which [`Backend::interpose`] edits.
    tables: (Table, Table),
    /// By GPU, and by whether it is the counters' queue. Each is made on first use, so a GPU that is
    /// never recorded costs nothing.
    own_queues: Mutex<BTreeMap<(GpuId, bool), Ring>>,
    stable_power: Mutex<BTreeMap<GpuId, StablePower>>,
    /// The GPUs whose counters we have locked.
    locked: Mutex<BTreeSet<GpuId>>,
    pub fences: Fences,
    pub masks: Masks,

    began: Instant,
    /// `OnLoad` has not returned, so the program has not used the runtime yet.
    pub is_loading: AtomicBool,
}

impl HsaBackend {
    pub fn new(tables: (Table, Table), sampling: Option<Table>) -> Result<Self, BackendError> {
        let api = Arc::new(Api::copy(tables.0, tables.1, sampling)?);
        let full = env::var_os("WAVETAP_FULL_FENCES").is_some_and(|value| value == "1");
        let gpus = agents::find(&api);
        Ok(Self {
            memory: gpus.iter().map(|gpu| Arc::new(Access::new(api.clone(), gpu))).collect(),
            gpus,
            api,
            tables,
            own_queues: Mutex::default(),
            stable_power: Mutex::default(),
            locked: Mutex::default(),
            fences: if full { Fences::Full } else { Fences::Store },
            masks: Masks::default(),

            began: Instant::now(),
            is_loading: true.into(),
        })
    }

    pub fn gpu_of(&self, agent: abi::Agent) -> Option<GpuId> {
        let index = self.gpus.iter().position(|gpu| gpu.agent == agent)?;
        u8::try_from(index).ok().map(GpuId)
    }

    fn node(&self, gpu: GpuId) -> Result<&Node, Denial> {
        self.gpus[gpu.index()].node.as_ref().ok_or(Denial::Driver(libc::ENODEV))
    }

    fn create_own_queue(&self, gpu: GpuId) -> Result<Ring, BackendError> {
        // Without a handler, the runtime aborts the program if it finds fault with the queue.
        unsafe extern "C" fn leave_to_the_deadline(
            _: abi::Status,
            _: *mut abi::Queue,
            _: abi::Data,
        ) {
        }
        let (agent, kind) = (self.gpus[gpu.index()].agent, abi::HSA_QUEUE_TYPE_MULTI);
        let (handler, data, unknown) =
            (Some(leave_to_the_deadline as _), ptr::null_mut(), u32::MAX);
        let mut queue = ptr::null_mut();
        // SAFETY: the agent is the runtime's, and `queue` is a place for the result.
        let status = unsafe {
            (self.api.core.hsa_queue_create)(
                agent,
                OWN_QUEUE_SLOTS,
                kind,
                handler,
                data,
                unknown,
                unknown,
                &mut queue,
            )
        };
        self.api.check("create a queue", status)?;
        // SAFETY: the queue lives until `close` takes its ring from the map.
        Ok(unsafe { Ring::new(queue) })
    }
}

impl Backend for HsaBackend {
    fn build_resources(&self) -> Result<Vec<GpuInfo>, BackendError> {
        Ok(self.gpus.iter().map(|gpu| gpu.info.clone()).collect())
    }

    fn interpose(&self) -> Result<(), BackendError> {
        // SAFETY: the session calls this from `runtime_loaded`, which runs inside `OnLoad`.
        unsafe { hooks::install(&self.api, self.tables) }
    }

    fn submit(&self, permit: &Permit, packets: &[Packet]) -> Result<(), BackendError> {
        let mut queues = lock(&self.own_queues);
        let ring = match queues.entry((permit.gpu(), permit.service() == Service::Counters)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => *place.insert(self.create_own_queue(permit.gpu())?),
        };
        let used_slots = ring.write_index() - ring.read_index();
        if used_slots + packets.len() as u64 > ring.slots() {
            return Err(BackendError::new("send packets", "our queue is full"));
        }
        // SAFETY: there is room, and the lock makes this the queue's only writer.
        unsafe { ring.publish(&self.api, self.fences, packets) };
        Ok(())
    }

    fn allocate(
        &self,
        gpu: GpuId,
        place: MemoryKind,
        bytes: u64,
    ) -> Result<Box<dyn Memory>, BackendError> {
        let access = &self.memory[gpu.index()];
        Ok(Box::new(access.allocate(place, bytes)?))
    }

    fn create_signal(&self, value: i64) -> Result<Signal, BackendError> {
        self.api.create_signal(value).map(Signal)
    }

    fn signal_value(&self, signal: Signal) -> i64 {
        // SAFETY: the session names only signals that it created and has not destroyed.
        unsafe { (self.api.core.hsa_signal_load_scacquire)(signal.0) }
    }

    fn set_signal(&self, signal: Signal, value: i64) {
        self.fences.order();
        // SAFETY: as in `signal_value`.
        unsafe { (self.api.core.hsa_signal_store_screlease)(signal.0, value) };
    }

    fn destroy_signal(&self, signal: Signal) {
        // SAFETY: as in `signal_value`.
        unsafe { (self.api.core.hsa_signal_destroy)(signal.0) };
    }

    fn forward_completion(&self, ours: Signal, programs: Signal) {
        let times = |signal: Signal| (signal.0 as usize + abi::SIGNAL_TIMES) as *mut [u64; 2];
        // SAFETY: a handle is the address of an `amd_signal_t`. The program must keep its signal
        // until it completes, which is what happens here.
        unsafe {
            times(programs).write_volatile(times(ours).read_volatile());
            self.fences.order();
            (self.api.core.hsa_signal_subtract_screlease)(programs.0, 1);
        }
    }

    fn dispatch_time(&self, gpu: GpuId, signal: Signal) -> Option<[u64; 2]> {
        // SAFETY: as in `signal_value`, and the session asks only after the dispatch has ended.
        unsafe { stamps::dispatch_time(&self.api, self.gpus[gpu.index()].agent, signal.0) }
    }

    fn narrow_cu_mask(&self, _: &Permit, queue: QueueId, mask: &[u32]) {
        self.masks.narrow(&self.api, queue, mask);
    }

    fn restore_cu_mask(&self, queue: QueueId) {
        self.masks.restore(&self.api, queue);
    }

    fn sampling_offers(&self, gpu: GpuId) -> Result<Vec<Offer>, Denial> {
        self.node(gpu)?.sampling_offers()
    }

    fn start_sampler(
        &self,
        permit: &Permit,
        method: Method,
        interval: u64,
        sink: SampleSink,
    ) -> Result<Box<dyn Sampler>, Denial> {
        let gpu = (self.gpus[permit.gpu().index()].agent, self.node(permit.gpu())?);
        sampler::start(&self.api, gpu, (method, interval), self.is_loading.load(Relaxed), sink)
    }

    fn marker(&self, gpu: GpuId, token: u64) -> Option<Packet> {
        Some(sampler::marker(gpu, token))
    }

    fn lock_counters(&self, permit: &Permit, all_queues: bool) -> Result<(), Denial> {
        let node = self.node(permit.gpu())?;
        // The lock belongs to the physical GPU, so one partition's would shut out all the others.
        // Each has counters of its own, and a single dispatch can be counted without the lock.
        if all_queues || !node.is_partition() {
            node.lock_counters(true, all_queues)?;
            lock(&self.locked).insert(permit.gpu());
        }
        Ok(())
    }

    fn unlock_counters(&self, gpu: GpuId) {
        if lock(&self.locked).remove(&gpu) {
            // The driver drops the lock with the process in any case.
            let _ = self.node(gpu).and_then(|node| node.lock_counters(false, false));
        }
    }

    fn stabilize_power(&self, permit: &Permit) -> Result<bool, Denial> {
        let Some(held) = StablePower::take(self.node(permit.gpu())?)? else { return Ok(false) };
        lock(&self.stable_power).insert(permit.gpu(), held);
        Ok(true)
    }

    fn restore_power(&self, gpu: GpuId) {
        lock(&self.stable_power).remove(&gpu);
    }

    fn close(&self) {
        let queues = std::mem::take(&mut *lock(&self.own_queues));
        for ring in queues.into_values() {
            // SAFETY: the queue is ours, and has left the map.
            unsafe { (self.api.core.hsa_queue_destroy)(ring.queue()) };
        }
    }

    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    /// Sleeps for 20 µs at first, and for 2 ms once nothing has happened for a while.
    fn pause(&self, idle_rounds: u32) {
        // A GPU answers most of our packets sooner than the shortest sleep ends.
        const ROUNDS_WITHOUT_SLEEP: u32 = 64;
        match idle_rounds.checked_sub(ROUNDS_WITHOUT_SLEEP) {
            Some(rounds) => {
                thread::sleep(Duration::from_micros(20 * u64::from(rounds.clamp(1, 100))))
            }
            None => {
                let began = Instant::now();
                while began.elapsed() < Duration::from_micros(1) {
                    std::hint::spin_loop();
                }
            }
        }
    }
}

//! The control for the ordering tests: a tool that traces before it interposes queues.
//!
//! While the runtime loads it, it starts a trace on every GPU and waits for each start to
//! complete. Only then does it replace `hsa_queue_create`, and stop the traces. With
//! `EARLY_TOOL_ORDER=interposed` the replacement comes first, and nothing else differs.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, mem, ptr};

use wavetap_hw::aql::{self, Packet};
use wavetap_hw::trace::{Buffers, PAGE, Plan, Settings};
use wavetap_hw::{Target, Topology};

type Status = u32;
type Visitor = extern "C" fn(u64, &mut Vec<u64>) -> Status;
type QueueCreate =
    extern "C" fn(u64, u32, u32, usize, usize, u32, u32, &mut *const Queue) -> Status;

/// The start of `hsa_queue_t`.
#[repr(C)]
struct Queue {
    kind_and_features: [u32; 2],
    ring: *mut Packet,
    doorbell: u64,
}

// The program that loads this tool links the runtime.
#[expect(improper_ctypes, reason = "the runtime only hands the list back to the visitor")]
unsafe extern "C" {
    safe fn hsa_iterate_agents(visit: Visitor, found: &mut Vec<u64>) -> Status;
    safe fn hsa_amd_agent_iterate_memory_pools(
        agent: u64,
        visit: Visitor,
        found: &mut Vec<u64>,
    ) -> Status;
    safe fn hsa_amd_memory_pool_allocate(
        pool: u64,
        bytes: u64,
        flags: u32,
        address: &mut u64,
    ) -> Status;
    safe fn hsa_amd_agents_allow_access(
        count: u32,
        agent: &u64,
        flags: usize,
        address: u64,
    ) -> Status;
    safe fn hsa_signal_create(value: i64, count: u32, consumers: usize, signal: &mut u64)
    -> Status;
    safe fn hsa_signal_store_screlease(signal: u64, value: i64);
    safe fn hsa_signal_wait_scacquire(
        signal: u64,
        test: u32,
        value: i64,
        ticks: u64,
        state: u32,
    ) -> i64;
    safe fn hsa_queue_add_write_index_relaxed(queue: &Queue, count: u64) -> u64;
    fn hsa_agent_get_info(agent: u64, attribute: u32, value: *mut c_void) -> Status;
}

static ORIGINAL: OnceLock<QueueCreate> = OnceLock::new();

/// # Safety
///
/// `table` is the runtime's `HsaApiTable`.
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(table: *const *mut QueueCreate, _: u64, _: u64, _: usize) -> bool {
    // SAFETY: the core table is the root's third word, and `hsa_queue_create` is its tenth.
    let slot = unsafe { &mut *table.add(2).read().add(9) };
    ORIGINAL.get_or_init(|| *slot);
    if env::var_os("EARLY_TOOL_ORDER").is_some_and(|order| order == "interposed") {
        *slot = create_queue;
    }
    let mut agents = Vec::new();
    check(hsa_iterate_agents(collect, &mut agents));
    let mut pools = Vec::new();
    check(hsa_amd_agent_iterate_memory_pools(agents[0], collect, &mut pools));
    let tracers: Vec<Tracer> = agents[1..].iter().map(|&gpu| Tracer::new(gpu, pools[0])).collect();

    tracers.iter().for_each(|tracer| tracer.run(&tracer.plan.start(tracer.buffers)));
    *slot = create_queue;
    tracers.iter().for_each(|tracer| tracer.run(&tracer.plan.stop(tracer.buffers)));
    true
}

struct Tracer {
    plan: Plan,
    buffers: Buffers,
    commands: u64,
    queue: &'static Queue,
}

impl Tracer {
    fn new(gpu: u64, pool: u64) -> Self {
        let allocate = |bytes| {
            let mut address = 0;
            check(hsa_amd_memory_pool_allocate(pool, bytes, 0, &mut address));
            check(hsa_amd_agents_allow_access(1, &gpu, 0, address));
            address
        };
        let number = |attribute| {
            let mut value = 0u32;
            // SAFETY: each attribute that is asked for is a 32-bit number.
            check(unsafe { hsa_agent_get_info(gpu, attribute, (&raw mut value).cast()) });
            value
        };
        let topology = Topology {
            target: Target::GFX942,
            xcc_count: number(0xa111),
            se_count: number(0xa00c),
            sa_per_se: number(0xa00d),
            cu_count: number(0xa002),
            timestamp_hz: 100_000_000,
        };
        let buffer_size = 1 << 20;
        let plan = Plan::new(topology, Settings { buffer_size, ..Settings::default() }).unwrap();
        let buffers = Buffers { data: allocate(buffer_size), control: allocate(PAGE) };
        let mut queue = ptr::null();
        check(create_queue(gpu, 64, 0, 0, 0, u32::MAX, u32::MAX, &mut queue));
        // SAFETY: the queue was created, and is never destroyed.
        Self { plan, buffers, commands: allocate(PAGE), queue: unsafe { &*queue } }
    }

    /// Waits without a deadline, as the tool that hung in the field did.
    fn run(&self, stream: &[u32]) {
        assert!(mem::size_of_val(stream) as u64 <= PAGE);
        let mut done = 0;
        check(hsa_signal_create(1, 0, 0, &mut done));
        let packet = Packet::pm4(Target::GFX942.generation, self.commands, stream.len() as u32);
        let packet = packet.with_header_bits(aql::BARRIER).with_completion_signal(done);
        let index = hsa_queue_add_write_index_relaxed(self.queue, 1);
        // SAFETY: the stream fits in its page, and two packets never wrap the ring.
        unsafe {
            ptr::copy_nonoverlapping(stream.as_ptr(), self.commands as *mut u32, stream.len());
            let slot = self.queue.ring.add(index as usize).cast::<u8>();
            ptr::copy_nonoverlapping(packet.0[4..].as_ptr(), slot.add(4), 60);
            let header = u32::from_le_bytes(packet.get(0));
            AtomicU32::from_ptr(slot.cast()).store(header, Ordering::Release);
        }
        hsa_signal_store_screlease(self.queue.doorbell, index as i64);
        while hsa_signal_wait_scacquire(done, 0, 0, u64::MAX, 0) != 0 {}
    }
}

extern "C" fn create_queue(
    agent: u64,
    size: u32,
    kind: u32,
    callback: usize,
    data: usize,
    private_bytes: u32,
    group_bytes: u32,
    queue: &mut *const Queue,
) -> Status {
    ORIGINAL.wait()(agent, size, kind, callback, data, private_bytes, group_bytes, queue)
}

extern "C" fn collect(handle: u64, found: &mut Vec<u64>) -> Status {
    found.push(handle);
    0
}

#[track_caller]
fn check(status: Status) {
    assert_eq!(status, 0, "an HSA call failed");
}

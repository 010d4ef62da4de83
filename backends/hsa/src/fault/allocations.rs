//! The hooks that follow the program's memory, so that a bad address can be put beside a buffer.

use std::collections::{BTreeMap, VecDeque};

use wavetap_capture::Allocation;
use wavetap_session::lock;

use crate::abi::{Agent, Data, HSA_STATUS_SUCCESS, Pool, Status};
use crate::tool::Tool;

/// How many freed buffers are remembered.
const MOST_FREED: usize = 16_384;

#[derive(Default)]
pub(super) struct Ledger {
    /// By the address that a GPU uses, each buffer's size.
    live: BTreeMap<u64, u64>,
    /// For pinned host memory, the GPU's address by the host's.
    pinned: BTreeMap<u64, u64>,
    freed: VecDeque<Allocation>,
}

impl Ledger {
    /// The live buffers on either side of `address`, and the last freed one that held its page.
    pub fn around(&self, address: u64) -> Vec<Allocation> {
        let below = self.live.range(..=address).next_back();
        let above = self.live.range(address..).find(|&(&start, _)| start > address);
        let live = below.into_iter().chain(above);
        let live = live.map(|(&address, &bytes)| Allocation { address, bytes, freed: false });
        let page = |address| address / wavetap_hw::trace::PAGE;
        let held = |old: &&Allocation| {
            page(old.address) <= page(address) && address < old.address + old.bytes
        };
        live.chain(self.freed.iter().rev().find(held).copied()).collect()
    }

    fn remove(&mut self, address: u64) {
        let Some(bytes) = self.live.remove(&address) else { return };
        if self.freed.len() == MOST_FREED {
            self.freed.pop_front();
        }
        self.freed.push_back(Allocation { address, bytes, freed: true });
    }
}

fn with_ledger(change: impl FnOnce(&mut Ledger)) {
    let tool = Tool::get();
    tool.observe(|| change(&mut lock(&tool.witness.allocations)));
}

/// Notes the buffer that `place` points to, if the call that gave `status` made one.
unsafe fn allocated(status: Status, place: *mut Data, bytes: usize, host: Option<Data>) -> Status {
    if status == HSA_STATUS_SUCCESS {
        // SAFETY: the runtime has just written there.
        let address = unsafe { *place } as u64;
        with_ledger(|ledger| {
            ledger.live.insert(address, bytes as u64);
            ledger.pinned.extend(host.map(|host| (host as u64, address)));
        });
    }
    status
}

/// Comes before the runtime's own call, after which another thread may be given the address.
fn freeing(address: Data) {
    with_ledger(|ledger| ledger.remove(address as u64));
}

pub(crate) unsafe extern "C" fn pool_allocate(
    pool: Pool,
    bytes: usize,
    flags: u32,
    place: *mut Data,
) -> Status {
    let allocate = Tool::get().backend.api.amd.hsa_amd_memory_pool_allocate;
    // SAFETY: these are the program's own arguments.
    unsafe { allocated(allocate(pool, bytes, flags, place), place, bytes, None) }
}

pub(crate) unsafe extern "C" fn pool_free(address: Data) -> Status {
    freeing(address);
    // SAFETY: this is the program's own argument.
    unsafe { (Tool::get().backend.api.amd.hsa_amd_memory_pool_free)(address) }
}

pub(crate) unsafe extern "C" fn region_allocate(
    region: u64,
    bytes: usize,
    place: *mut Data,
) -> Status {
    let allocate = Tool::get().backend.api.core.hsa_memory_allocate;
    // SAFETY: these are the program's own arguments.
    unsafe { allocated(allocate(region, bytes, place), place, bytes, None) }
}

pub(crate) unsafe extern "C" fn region_free(address: Data) -> Status {
    freeing(address);
    // SAFETY: this is the program's own argument.
    unsafe { (Tool::get().backend.api.core.hsa_memory_free)(address) }
}

pub(crate) unsafe extern "C" fn pin(
    host: Data,
    bytes: usize,
    agents: *mut Agent,
    count: i32,
    place: *mut Data,
) -> Status {
    let pin = Tool::get().backend.api.amd.hsa_amd_memory_lock;
    // SAFETY: these are the program's own arguments.
    unsafe { allocated(pin(host, bytes, agents, count, place), place, bytes, Some(host)) }
}

pub(crate) unsafe extern "C" fn pin_to_pool(
    host: Data,
    bytes: usize,
    agents: *mut Agent,
    count: i32,
    pool: Pool,
    flags: u32,
    place: *mut Data,
) -> Status {
    let pin = Tool::get().backend.api.amd.hsa_amd_memory_lock_to_pool;
    // SAFETY: these are the program's own arguments.
    unsafe {
        allocated(pin(host, bytes, agents, count, pool, flags, place), place, bytes, Some(host))
    }
}

pub(crate) unsafe extern "C" fn unpin(host: Data) -> Status {
    with_ledger(|ledger| {
        if let Some(address) = ledger.pinned.remove(&(host as u64)) {
            ledger.remove(address);
        }
    });
    // SAFETY: this is the program's own argument.
    unsafe { (Tool::get().backend.api.amd.hsa_amd_memory_unlock)(host) }
}

pub(crate) unsafe extern "C" fn map(
    mut address: Data,
    bytes: usize,
    offset: usize,
    handle: u64,
    flags: u64,
) -> Status {
    let map = Tool::get().backend.api.amd.hsa_amd_vmem_map;
    // SAFETY: these are the program's own arguments.
    unsafe { allocated(map(address, bytes, offset, handle, flags), &mut address, bytes, None) }
}

pub(crate) unsafe extern "C" fn unmap(address: Data, bytes: usize) -> Status {
    freeing(address);
    // SAFETY: these are the program's own arguments.
    unsafe { (Tool::get().backend.api.amd.hsa_amd_vmem_unmap)(address, bytes) }
}

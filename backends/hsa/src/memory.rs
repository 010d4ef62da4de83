//! Buffers from the runtime's pools.

use std::ptr;
use std::sync::{Arc, Mutex};

use wavetap_hw::trace::PAGE;
use wavetap_session::{BackendError, Memory, MemoryKind, lock};

use crate::abi::{self, Agent, Data, Pool};
use crate::agents::Gpu;
use crate::api::Api;

/// Each recorded dispatch needs a few small host buffers, and the driver is slow to make one. So
/// this many of at most this size are kept for each GPU, until the runtime frees them with itself.
const MOST_SPARES: usize = 16;
const LARGEST_SPARE: u64 = 256 << 10;

pub(crate) struct Buffer {
    access: Arc<Access>,
    place: MemoryKind,
    /// As allocated. The usable part starts at the next page boundary.
    start: usize,
    bytes: u64,
}

/// All that it takes to allocate for one GPU.
pub(crate) struct Access {
    api: Arc<Api>,
    gpu: Agent,

    pools: [Option<Pool>; 2],
    /// The start and the size of each spare host buffer.
    spares: Mutex<Vec<(usize, u64)>>,
}

impl Access {
    pub fn new(api: Arc<Api>, gpu: &Gpu) -> Self {
        Self {
            api,
            gpu: gpu.agent,
            pools: [gpu.host_pool, gpu.device_pool],
            spares: Mutex::default(),
        }
    }

    pub fn allocate(
        self: &Arc<Self>,
        place: MemoryKind,
        bytes: u64,
    ) -> Result<Buffer, BackendError> {
        let size = allocated_size(place, bytes);
        if let Some(start) = may_be_kept(place, size).then(|| self.take_spare(size)).flatten() {
            return Ok(Buffer { access: self.clone(), place, start, bytes });
        }
        let (api, action) = (&self.api, format!("allocate {bytes} bytes"));
        let pool = self.pools[place as usize]
            .ok_or_else(|| BackendError::new(&action, "there is no pool"))?;

        let mut start: Data = ptr::null_mut();
        // SAFETY: the pool is the runtime's, and `start` is a place for the result.
        let mut allocate = |flags| unsafe {
            (api.amd.hsa_amd_memory_pool_allocate)(pool, size as usize, flags, &mut start)
        };
        // Runtimes that refuse the flag make all memory executable.
        let status = match allocate(abi::HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG) {
            abi::HSA_STATUS_ERROR_INVALID_ARGUMENT => allocate(0),
            status => status,
        };
        api.check(&action, status)?;
        let buffer = Buffer { access: self.clone(), place, start: start as usize, bytes };
        if place == MemoryKind::Host {
            // SAFETY: one agent is passed, with the pointer that was just allocated.
            let status =
                unsafe { (api.amd.hsa_amd_agents_allow_access)(1, &self.gpu, ptr::null(), start) };
            if let Err(error) = api.check("let the GPU reach host memory", status) {
                buffer.release();
                return Err(error);
            }
        }
        Ok(buffer)
    }

    fn take_spare(&self, size: u64) -> Option<usize> {
        let mut spares = lock(&self.spares);
        let index = spares.iter().position(|&(_, spare)| spare == size)?;
        Some(spares.remove(index).0)
    }
}

/// With room to reach a page boundary. Sizes that may be kept are rounded up, so that they recur.
fn allocated_size(place: MemoryKind, bytes: u64) -> u64 {
    let size = bytes.saturating_add(PAGE);
    if may_be_kept(place, size) { size.next_power_of_two() } else { size }
}

fn may_be_kept(place: MemoryKind, size: u64) -> bool {
    place == MemoryKind::Host && size <= LARGEST_SPARE
}

impl Buffer {
    fn at(&self, offset: u64, length: usize) -> *mut u8 {
        assert_eq!(self.place, MemoryKind::Host);
        assert!(offset.checked_add(length as u64).is_some_and(|end| end <= self.bytes));
        (self.address() + offset) as *mut u8
    }

    fn release(self) {
        // SAFETY: `start` is the runtime's allocation, and `self` was its only owner.
        unsafe { (self.access.api.amd.hsa_amd_memory_pool_free)(self.start as Data) };
    }
}

impl Memory for Buffer {
    fn address(&self) -> u64 {
        (self.start as u64).next_multiple_of(PAGE)
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<(), BackendError> {
        // SAFETY: `at` checks the range, and the host can write its own pool.
        unsafe {
            self.at(offset, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
        Ok(())
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), BackendError> {
        // SAFETY: `at` checks the range, and the GPU has confirmed that it is done with it.
        unsafe {
            self.at(offset, into.len()).copy_to_nonoverlapping(into.as_mut_ptr(), into.len())
        };
        Ok(())
    }

    fn free(self: Box<Self>) {
        let size = allocated_size(self.place, self.bytes);
        let mut spares = lock(&self.access.spares);
        if may_be_kept(self.place, size) && spares.len() < MOST_SPARES {
            return spares.push((self.start, size));
        }
        drop(spares);
        self.release();
    }
}

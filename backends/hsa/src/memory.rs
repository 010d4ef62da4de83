//! Buffers from the runtime's pools.

use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use wavetap_hw::trace::PAGE;
use wavetap_session::{BackendError, Memory, Place};

use crate::abi::{self, Agent, Data, Pool};
use crate::agents::Gpu;
use crate::api::Api;
use crate::backend::back_off;

/// Device memory reaches the host through a buffer of at most this size.
const STAGING_BYTES: usize = 16 << 20;

pub(crate) struct Buffer {
    access: Access,
    place: Place,
    /// As allocated. The usable part starts at the next page boundary.
    start: usize,
    bytes: u64,
}

/// All that it takes to allocate and copy for one GPU.
#[derive(Clone)]
pub(crate) struct Access {
    api: Arc<Api>,
    gpu: Agent,
    host: Agent,
    pools: [Option<Pool>; 2],
    copy_deadline: Duration,
}

impl Access {
    pub fn new(api: Arc<Api>, gpu: &Gpu, copy_deadline: Duration) -> Self {
        Self {
            api,
            gpu: gpu.agent,
            host: gpu.host,
            pools: [gpu.host_pool, gpu.device_pool],
            copy_deadline,
        }
    }

    pub fn allocate(&self, place: Place, bytes: u64) -> Result<Buffer, BackendError> {
        let (api, action) = (&self.api, format!("allocate {bytes} bytes"));
        let pool = self.pools[place as usize]
            .ok_or_else(|| BackendError::new(&action, "there is no pool"))?;
        let (size, flags) =
            (bytes.saturating_add(PAGE) as usize, abi::HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG);
        let mut start: Data = ptr::null_mut();
        // SAFETY: the pool is the runtime's, and `start` is a place for the result.
        api.check(&action, unsafe {
            (api.amd.hsa_amd_memory_pool_allocate)(pool, size, flags, &mut start)
        })?;
        let buffer = Buffer { access: self.clone(), place, start: start as usize, bytes };
        if place == Place::Host {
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

    /// Copies from the GPU's memory. After an error `to` may still be written, so keep it.
    fn copy(&self, from: Data, to: &Buffer, bytes: usize) -> Result<(), BackendError> {
        const ACTION: &str = "copy from the GPU";
        let (api, done, began) = (&self.api, self.api.create_signal(1)?, Instant::now());
        // SAFETY: both ranges are the runtime's allocations, and both are leaked unless it ends.
        api.check(ACTION, unsafe {
            (api.amd.hsa_amd_memory_async_copy)(
                to.address() as Data,
                self.host,
                from,
                self.gpu,
                bytes,
                0,
                ptr::null(),
                done,
            )
        })?;
        for round in 0.. {
            let overdue = began.elapsed() >= self.copy_deadline;
            // SAFETY: the signal is ours.
            match unsafe { (api.core.hsa_signal_load_scacquire)(done) } {
                0 => break,
                ..0 => return Err(BackendError::new(ACTION, "the copy failed")),
                _ if overdue => return Err(BackendError::new(ACTION, "the GPU did not answer")),
                _ => back_off(round),
            }
        }
        // SAFETY: the copy that named the signal is over.
        unsafe { (api.core.hsa_signal_destroy)(done) };
        Ok(())
    }
}

impl Buffer {
    fn at(&self, offset: u64, length: usize) -> *mut u8 {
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
        assert_eq!(self.place, Place::Host);
        // SAFETY: `at` checks the range, and the host can write its own pool.
        unsafe {
            self.at(offset, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
        Ok(())
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), BackendError> {
        if self.place == Place::Host || into.is_empty() {
            // SAFETY: `at` checks the range, and the GPU has confirmed that it is done with it.
            unsafe {
                self.at(offset, into.len()).copy_to_nonoverlapping(into.as_mut_ptr(), into.len())
            };
            return Ok(());
        }
        let staging = self.access.allocate(Place::Host, into.len().min(STAGING_BYTES) as u64)?;
        for (offset, part) in (offset..).step_by(STAGING_BYTES).zip(into.chunks_mut(STAGING_BYTES))
        {
            self.access.copy(self.at(offset, part.len()).cast(), &staging, part.len())?;
            staging.read(0, part)?;
        }
        staging.release();
        Ok(())
    }

    fn free(self: Box<Self>) {
        self.release();
    }
}

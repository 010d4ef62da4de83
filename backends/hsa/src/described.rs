//! The hook on `hsa_amd_queue_create`, by which runtimes from 2026 make queues from descriptors.
//!
//! No such queue can be intercepted. So the runtime makes them as asked, which also checks the
//! request, and each one that runs kernels is then swapped for an equal one that can.

use std::{ptr, slice};

use crate::abi::{self, Agent, Data, HSA_STATUS_SUCCESS, Queue, QueueErrorHandler, Status};
use crate::tool::Tool;
use crate::{masks, queues};

/// The offset of its slot in `AmdExtTable`. The headers that the tests have are too old to check
/// this and [`Descriptor`], which follow `hsa_ext_amd.h` of August 2026.
pub(crate) const SLOT: usize = 704;
const VERSION: u16 = 1;
const ENGINE_COMPUTE: u8 = 0;
const PACKET_BYTES: u32 = 64;

pub(crate) type Create = unsafe extern "C" fn(Agent, *mut Descriptor, u32) -> Status;

/// `hsa_amd_queue_create_desc_t`, with the compute arm of its union.
#[repr(C)]
pub(crate) struct Descriptor {
    version: u16,
    placement: u16,
    engine: u8,
    ring_bytes: u32,
    priority: u32,
    on_error: QueueErrorHandler,
    data: Data,
    queue: *mut Queue,
    cu_mask: *const u32,
    kind: u32,
    private_segment: u32,
    cu_mask_bits: u32,
    reserved: [u32; 9],
}

const _: () = assert!(size_of::<Descriptor>() == 96);

pub(crate) unsafe extern "C" fn create(agent: Agent, first: *mut Descriptor, count: u32) -> Status {
    let backend = &Tool::get().backend;
    let Some(create) = backend.api.create_described else { return abi::HSA_STATUS_ERROR };
    // SAFETY: these are the program's own arguments. Descriptors are read only if their version
    // says how long they are.
    unsafe {
        let is_known = !first.is_null() && count > 0 && (*first).version == VERSION;
        if !is_known || backend.gpu_of(agent).is_none() {
            return create(agent, first, count);
        }
        // A call that is refused as a whole may leave these as they were.
        let descriptors = || slice::from_raw_parts_mut(first, count as usize).iter_mut();
        descriptors().for_each(|descriptor| descriptor.queue = ptr::null_mut());
        let status = create(agent, first, count);
        descriptors().filter(|it| it.can_be_swapped()).for_each(|it| it.swap_queue(agent));
        status
    }
}

impl Descriptor {
    fn can_be_swapped(&self) -> bool {
        (self.version, self.engine) == (VERSION, ENGINE_COMPUTE) && !self.queue.is_null()
    }

    /// The new queue's ring is in host memory, whatever the placement. After a failure the program
    /// keeps the queue that it asked for.
    ///
    /// # Safety
    ///
    /// The runtime has just made `self.queue` from this descriptor.
    unsafe fn swap_queue(&mut self, agent: Agent) {
        let (api, mut twin) = (&Tool::get().backend.api, ptr::null_mut());
        let Self { kind, on_error, data, private_segment, cu_mask, cu_mask_bits, .. } = *self;
        let (slots, works) =
            (self.ring_bytes / PACKET_BYTES, |status| status == HSA_STATUS_SUCCESS);
        // SAFETY: the runtime has accepted these values, and the program has neither queue yet.
        unsafe {
            if !works(queues::create(
                agent,
                slots,
                kind,
                on_error,
                data,
                private_segment,
                u32::MAX,
                &mut twin,
            )) {
                return;
            }
            let is_equal = works((api.amd.hsa_amd_queue_set_priority)(twin, self.priority))
                && (cu_mask_bits == 0 || works(masks::set_mask(twin, cu_mask_bits, cu_mask)));
            queues::destroy(if is_equal { std::mem::replace(&mut self.queue, twin) } else { twin });
        }
    }
}

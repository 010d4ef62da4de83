//! The hooks on the program's queues.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{ffi::c_void, slice};

use wavetap_hw::aql::Packet;

use crate::abi::{
    self, Agent, Data, HSA_STATUS_SUCCESS, PacketWriter, Queue, QueueErrorHandler, Status,
};
use crate::fault::{self, QueueWatch};
use crate::same_library;
use crate::tool::Tool;

/// Room for a CU mask, in words.
const MASK_WORDS: usize = 32;

pub(crate) unsafe extern "C" fn create(
    agent: Agent,
    size: u32,
    kind: u32,
    on_error: QueueErrorHandler,
    data: Data,
    private_segment: u32,
    group_segment: u32,
    queue: *mut *mut Queue,
) -> Status {
    let tool = Tool::get();
    let api = &tool.backend.api;
    // SAFETY: these are the program's own arguments, for a function of the same signature.
    let make = |with: abi::QueueCreate, on_error, data| unsafe {
        with(agent, size, kind, on_error, data, private_segment, group_segment, queue)
    };
    // A cooperative queue is one that the whole process shares, and cannot be wrapped.
    let gpu = tool
        .backend
        .gpu_of(agent)
        .filter(|_| kind != abi::HSA_QUEUE_TYPE_COOPERATIVE && !queue.is_null());
    let Some(id) = gpu.and_then(|gpu| tool.observe(|| tool.session.queue_created(gpu)).flatten())
    else {
        return make(api.core.hsa_queue_create, on_error, data);
    };

    let watch = Arc::new(QueueWatch::new(id, size, on_error, data));
    let watched = Arc::as_ptr(&watch) as Data;

    // An earlier tool's hook may already give queues that can be intercepted.
    let earlier = api.core.hsa_queue_create;
    let hooked = !same_library(earlier as _, api.amd.hsa_amd_queue_intercept_create as _);
    for creator in
        hooked.then_some(earlier).into_iter().chain([api.amd.hsa_amd_queue_intercept_create])
    {
        if make(creator, Some(fault::queue_error), watched) != HSA_STATUS_SUCCESS {
            continue;
        }
        // SAFETY: the queue was just created, and the program does not have it yet.
        unsafe {
            if (api.amd.hsa_amd_queue_intercept_register)(*queue, intercept, watched)
                == HSA_STATUS_SUCCESS
            {
                wavetap_session::lock(&tool.queues).insert(*queue as usize, id);
                tool.witness.queue_created(*queue, watch);
                tool.observe(|| report_mask(tool, *queue));
                return HSA_STATUS_SUCCESS;
            }
            (api.core.hsa_queue_destroy)(*queue);
        }
    }
    // The program gets the answer that it would have had without us.
    tool.observe(|| tool.session.destroy_queue(id, || ()));
    make(earlier, on_error, data)
}

pub(crate) unsafe extern "C" fn destroy(queue: *mut Queue) -> Status {
    let tool = Tool::get();
    let _until_it_is_gone = tool.observe(|| tool.witness.queue_closing(queue));
    let status = Cell::new(None);
    // SAFETY: this is the program's own argument, and `status` sees that it is passed on once.
    let pass_on = || unsafe { (tool.backend.api.core.hsa_queue_destroy)(queue) };
    let destroy = || status.get().unwrap_or_else(pass_on);
    tool.observe(|| {
        let id = wavetap_session::lock(&tool.queues).remove(&(queue as usize));
        id.map(|id| tool.session.destroy_queue(id, || status.set(Some(destroy()))))
    });
    destroy()
}

pub(crate) unsafe extern "C" fn set_mask(
    queue: *const Queue,
    bits: u32,
    mask: *const u32,
) -> Status {
    let tool = Tool::get();
    // SAFETY: these are the program's own arguments.
    let status = unsafe { (tool.backend.api.amd.hsa_amd_queue_cu_set_mask)(queue, bits, mask) };
    tool.observe(|| report_mask(tool, queue));
    status
}

/// Asks the runtime, which also applies `HSA_CU_MASK`.
fn report_mask(tool: &Tool, queue: *const Queue) {
    let known = wavetap_session::lock(&tool.queues).get(&(queue as usize)).copied();
    let Some(id) = known else { return };
    let mut mask = [0; MASK_WORDS];
    // SAFETY: the queue is in the map, so it is live, and `mask` has the bits that are stated.
    let status = unsafe {
        (tool.backend.api.amd.hsa_amd_queue_cu_get_mask)(
            queue,
            MASK_WORDS as u32 * 32,
            mask.as_mut_ptr(),
        )
    };
    let allowed: u32 = mask.iter().map(|word| word.count_ones()).sum();
    let hardware = tool.backend.gpus[id.gpu().index()].info.hardware;
    let restricts = status == HSA_STATUS_SUCCESS
        && hardware.is_some_and(|h| (1..h.topology.cu_count).contains(&allowed));
    tool.session.queue_masked(id, if restricts { &mask } else { &[] });
}

/// Runs on the thread that rings the doorbell, under the queue's lock.
unsafe extern "C" fn intercept(
    packets: *const c_void,
    count: u64,
    _index: u64,
    data: Data,
    writer: PacketWriter,
) {
    // SAFETY: the runtime passes `count` packets, which stay put during the call.
    let packets = unsafe { slice::from_raw_parts(packets.cast::<Packet>(), count as usize) };
    // SAFETY: `data` was registered with this function, and outlives the queue.
    let watch = unsafe { &*data.cast::<QueueWatch>() };
    let written = Cell::new(false);
    let write = |packets: &[Packet]| {
        written.set(true);
        // SAFETY: the writer copies that many packets.
        unsafe { writer(packets.as_ptr().cast(), packets.len() as u64) };
    };
    let routed = catch_unwind(AssertUnwindSafe(|| {
        Tool::get().session.intercept_and_tell(
            watch.id,
            packets,
            &|id, packet| watch.launching(id, packet),
            write,
        )
    }));
    if routed.is_err() && !written.get() {
        write(packets);
    }
}

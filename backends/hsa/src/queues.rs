//! The hooks on the program's queues.

use std::cell::Cell;
use std::sync::Arc;
use std::{ffi::c_void, slice};

use wavetap_capture::RecordingError;
use wavetap_hw::aql::Packet;
use wavetap_session::{GpuId, lock};

use crate::abi::{
    self, Agent, Data, HSA_STATUS_SUCCESS, PacketWriter, Queue, QueueErrorHandler, Status,
};
use crate::backlog::Backlog;
use crate::cooperative::{self, CooperativeQueue};
use crate::fault::{self, QueueWatch};
use crate::same_library;
use crate::tool::Tool;

/// What the runtime hands to a queue's interceptor.
pub(crate) struct InterceptedQueue {
    watch: Arc<QueueWatch>,
    /// `None` if another tool's interceptor stands between ours and the hardware. It may add
    /// packets too, so only the runtime can know how much room there is.
    backlog: Option<Arc<Backlog>>,
}

impl InterceptedQueue {
    /// The queue is about to go.
    pub fn close(&self) {
        if let Some(backlog) = &self.backlog {
            backlog.close();
        }
    }
}

/// The program's arguments to `hsa_queue_create`.
#[derive(Clone, Copy)]
struct Request {
    agent: Agent,
    size: u32,
    kind: u32,
    on_error: QueueErrorHandler,
    data: Data,
    private_segment: u32,
    group_segment: u32,
    queue: *mut *mut Queue,
}

impl Request {
    fn pass_to(self, create: abi::QueueCreate) -> Status {
        let Self { agent, size, kind, on_error, data, private_segment, group_segment, queue } =
            self;
        // SAFETY: these are the program's own arguments, for a function of the same signature.
        unsafe { create(agent, size, kind, on_error, data, private_segment, group_segment, queue) }
    }
}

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
    let request =
        Request { agent, size, kind, on_error, data, private_segment, group_segment, queue };
    match tool.backend.gpu_of(agent) {
        Some(gpu) if !queue.is_null() && tool.is_in_own_process() => {
            if kind == abi::HSA_QUEUE_TYPE_COOPERATIVE {
                share_cooperative_queue(tool, gpu, request)
            } else {
                create_intercepted(tool, gpu, request)
            }
        }
        _ => request.pass_to(tool.backend.api.core.hsa_queue_create),
    }
}

fn share_cooperative_queue(tool: &Tool, gpu: GpuId, request: Request) -> Status {
    let mut queues = lock(&tool.cooperative_queues);
    if let Some(shared) = queues.get_mut(&gpu) {
        shared.users += 1;
        // SAFETY: the program gave this place for its queue.
        unsafe { request.queue.write(shared.address as *mut Queue) };
        return HSA_STATUS_SUCCESS;
    }
    let status = create_intercepted(tool, gpu, request);
    if status == HSA_STATUS_SUCCESS {
        // SAFETY: the runtime has filled that place.
        let address = unsafe { request.queue.read() } as usize;
        let Request { agent, size, .. } = request;
        queues.insert(gpu, CooperativeQueue { address, users: 1, agent, size });
    }
    status
}

fn create_intercepted(tool: &Tool, gpu: GpuId, request: Request) -> Status {
    let api = &tool.backend.api;
    let earlier_create = api.core.hsa_queue_create;
    let Some(id) = tool.observe(|| tool.session.queue_created(gpu)).flatten() else {
        return request.pass_to(earlier_create);
    };
    let watch = Arc::new(QueueWatch::new(id, request.size, request.on_error, request.data));

    // An earlier tool's hook may already give queues that can be intercepted.
    let intercept_create = api.amd.hsa_amd_queue_intercept_create;
    let has_earlier_tool = !same_library(earlier_create as _, intercept_create as _);
    if has_earlier_tool {
        let intercepted = InterceptedQueue { watch: watch.clone(), backlog: None };
        if try_to_intercept(tool, request, earlier_create, intercepted) == HSA_STATUS_SUCCESS {
            return HSA_STATUS_SUCCESS;
        }
    }
    let intercepted = InterceptedQueue { watch, backlog: Some(Arc::default()) };
    let failure = try_to_intercept(tool, request, intercept_create, intercepted);
    if failure == HSA_STATUS_SUCCESS {
        return HSA_STATUS_SUCCESS;
    }

    // The program gets the answer that it would have had without us.
    tool.observe(|| tool.session.destroy_queue(id, || ()));
    let status = request.pass_to(earlier_create);
    if status == HSA_STATUS_SUCCESS
        && let Err(error) = api.check("intercept it", failure)
    {
        tool.session
            .note(RecordingError::QueueNotIntercepted { gpu: gpu.0.into(), why: error.cause });
    }
    status
}

/// Has `create` make the queue, and puts our interceptor on it. A failure leaves no queue.
fn try_to_intercept(
    tool: &Tool,
    request: Request,
    create: abi::QueueCreate,
    intercepted: InterceptedQueue,
) -> Status {
    let api = &tool.backend.api;
    let watch = Arc::as_ptr(&intercepted.watch) as Data;
    let created =
        Request { on_error: Some(fault::queue_error), data: watch, ..request }.pass_to(create);
    if created != HSA_STATUS_SUCCESS {
        return created;
    }
    let intercepted = Arc::new(intercepted);
    // SAFETY: the queue was just created, and the program does not have it yet. The map keeps the
    // interceptor's data until the queue is gone.
    unsafe {
        let queue = request.queue.read();
        let data = Arc::as_ptr(&intercepted) as Data;
        let registered = (api.amd.hsa_amd_queue_intercept_register)(queue, intercept, data);
        if registered != HSA_STATUS_SUCCESS {
            (api.core.hsa_queue_destroy)(queue);
            return registered;
        }
        // A context that takes times may be made later. If this fails, its dispatches say so.
        (api.amd.hsa_amd_profiling_set_profiler_enabled)(queue, 1);
        tool.witness.queue_created(queue, intercepted.watch.clone());
        tool.observe(|| tool.backend.masks.queue_created(tool, queue, intercepted.watch.id));
        lock(&tool.queues).insert(queue as usize, intercepted);
    }
    HSA_STATUS_SUCCESS
}

pub(crate) unsafe extern "C" fn destroy(queue: *mut Queue) -> Status {
    let tool = Tool::get();
    // SAFETY: this is the program's own argument, and it is passed on once.
    let pass_on = || unsafe { (tool.backend.api.core.hsa_queue_destroy)(queue) };
    if !tool.is_in_own_process() {
        return pass_on();
    }
    let cooperative = cooperative::remove_user(tool, queue);
    if cooperative.is_some_and(|shared| shared.users > 0) {
        return HSA_STATUS_SUCCESS;
    }
    let Some(intercepted) = lock(&tool.queues).remove(&(queue as usize)) else { return pass_on() };
    tool.backend.masks.queue_closing(queue);
    let _until_it_is_gone = tool.witness.queue_closing(queue);
    let status = Cell::new(None);
    let close_and_destroy = || {
        intercepted.close();
        // A queue that has no backlog was made by an earlier tool, which also destroys it.
        match cooperative {
            Some(shared) if intercepted.backlog.is_some() => status.set(Some(shared.release(tool))),
            _ => status.set(Some(pass_on())),
        }
    };
    tool.session
        .contain_panic(|| tool.session.destroy_queue(intercepted.watch.id, close_and_destroy));
    if status.get().is_none() {
        close_and_destroy();
    }
    status.get().unwrap_or(abi::HSA_STATUS_ERROR)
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
    let queue = unsafe { &*data.cast::<InterceptedQueue>() };
    // Nearly every call is for one dispatch that nobody has selected. Nothing here can panic.
    if let [packet] = packets
        && queue.backlog.as_ref().is_none_or(|backlog| backlog.has_room_for(1))
        && let Some(id) = Tool::get().session.let_pass(queue.watch.id, packet)
    {
        queue.watch.launching(id, packet);
        // SAFETY: the writer copies the one packet.
        return unsafe { writer(packets.as_ptr().cast(), 1) };
    }
    route_and_send(queue, packets, writer);
}

#[inline(never)]
fn route_and_send(queue: &InterceptedQueue, packets: &[Packet], writer: PacketWriter) {
    let InterceptedQueue { watch, backlog } = queue;
    // SAFETY: the writer copies that many packets.
    let write = |out: &[Packet]| unsafe { writer(out.as_ptr().cast(), out.len() as u64) };
    let is_sent = Cell::new(false);
    let send = |out: &[Packet]| {
        is_sent.set(true);
        match backlog {
            Some(backlog) => backlog.send(out, packets.len(), &write),
            None => write(out),
        }
    };
    let tool = Tool::get();
    let number = |id, packet: &Packet| watch.launching(id, packet);
    tool.session
        .contain_panic(|| tool.session.intercept_and_tell(watch.id, packets, &number, send));
    if !is_sent.get() {
        send(packets);
    }
}

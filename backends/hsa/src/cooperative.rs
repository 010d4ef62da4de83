//! The queue for cooperative launches, which all users of a GPU share.
//!
//! The runtime has one such queue for each GPU. It gives that queue to everyone who asks, and frees
//! it when the last of them destroys it. We intercept it once, and count its users in the same way.

use std::ptr;

use wavetap_session::lock;

use crate::abi::{self, Agent, HSA_STATUS_SUCCESS, Queue, Status};
use crate::tool::Tool;

#[derive(Clone, Copy)]
pub(crate) struct CooperativeQueue {
    /// The address of the intercepted queue that the program has.
    pub address: usize,
    pub users: u32,
    pub agent: Agent,
    pub size: u32,
}

/// If `queue` is a cooperative queue, counts one user less and gives what remains.
pub(crate) fn remove_user(tool: &Tool, queue: *mut Queue) -> Option<CooperativeQueue> {
    let mut queues = lock(&tool.cooperative_queues);
    let (&gpu, shared) = queues.iter_mut().find(|(_, shared)| shared.address == queue as usize)?;
    shared.users -= 1;
    if shared.users == 0 {
        return queues.remove(&gpu);
    }
    Some(*shared)
}

impl CooperativeQueue {
    /// Gives back the reference that the intercepted queue holds to the runtime's shared queue.
    ///
    /// Destroying the intercepted queue would free the shared one behind the runtime's back, and
    /// the runtime would later free it again. Keeping the reference is no better: ROCr 7.2 crashes
    /// at its shutdown if the shared queue is still there. So the intercepted queue is leaked, and
    /// we ask for the shared queue once more, to learn its address, and destroy that twice.
    pub fn release(self, tool: &Tool) -> Status {
        let core = &tool.backend.api.core;
        let mut shared = ptr::null_mut();
        // SAFETY: the agent is the program's own, and each destruction stands for one creation.
        unsafe {
            let status = (core.hsa_queue_create)(
                self.agent,
                self.size,
                abi::HSA_QUEUE_TYPE_COOPERATIVE,
                None,
                ptr::null_mut(),
                u32::MAX,
                u32::MAX,
                &mut shared,
            );
            if status != HSA_STATUS_SUCCESS {
                return status;
            }
            (core.hsa_queue_destroy)(shared);
            (core.hsa_queue_destroy)(shared)
        }
    }
}

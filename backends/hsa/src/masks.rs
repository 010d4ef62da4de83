//! The CU masks of the program's queues: what the program asked for, and our narrowing of them.

use std::collections::HashMap;
use std::slice;
use std::sync::Mutex;

use wavetap_session::{QueueId, allows_all_units, lock};

use crate::abi::{HSA_STATUS_SUCCESS, Queue, Status};
use crate::api::Api;
use crate::tool::Tool;

/// Room for a CU mask, in words.
const MASK_WORDS: usize = 32;

/// The live queues, by address. The runtime is called under this lock, so that a queue cannot go,
/// and the program cannot change its mask, in the middle of a change of ours.
#[derive(Default)]
pub(crate) struct Masks(Mutex<HashMap<usize, QueueMask>>);

struct QueueMask {
    id: QueueId,
    /// What the program last set. It is empty if the program has set nothing, or has reset it.
    asked: Vec<u32>,
    /// What is left of that after `HSA_CU_MASK`.
    allowed: [u32; MASK_WORDS],
    is_narrowed: bool,
}

impl Masks {
    /// # Safety
    ///
    /// `queue` is live, and stays so until [`Self::queue_closing`].
    pub unsafe fn queue_created(&self, tool: &Tool, queue: *const Queue, id: QueueId) {
        // SAFETY: the caller says that the queue is live.
        let mask = unsafe { QueueMask::report(tool, queue, id, Vec::new()) };
        lock(&self.0).insert(queue as usize, mask);
    }

    pub fn queue_closing(&self, queue: *const Queue) {
        lock(&self.0).remove(&(queue as usize));
    }

    /// Does nothing if the program has meanwhile taken some of these units from the queue.
    pub fn narrow(&self, api: &Api, id: QueueId, narrowed: &[u32]) {
        let mut queues = lock(&self.0);
        let Some((&queue, mask)) = queues.iter_mut().find(|(_, mask)| mask.id == id) else {
            return;
        };
        if allows_all_units(&mask.allowed, narrowed) && !mask.allowed.starts_with(narrowed) {
            mask.is_narrowed = true;
            // SAFETY: the queue is in the map, whose lock we hold, so it is live.
            unsafe { set(api, queue as *const Queue, narrowed) };
        }
    }

    pub fn restore(&self, api: &Api, id: QueueId) {
        for (&queue, mask) in lock(&self.0).iter_mut() {
            if mask.id == id && mask.is_narrowed {
                mask.is_narrowed = false;
                // SAFETY: the queue is in the map, whose lock we hold, so it is live.
                unsafe { set(api, queue as *const Queue, &mask.asked) };
            }
        }
    }
}

impl QueueMask {
    /// Finds out which units the queue may use, and tells the session.
    ///
    /// # Safety
    ///
    /// `queue` is live.
    unsafe fn report(tool: &Tool, queue: *const Queue, id: QueueId, asked: Vec<u32>) -> Self {
        let mut allowed = [0; MASK_WORDS];
        let get = tool.backend.api.amd.hsa_amd_queue_cu_get_mask;
        // SAFETY: the caller says that the queue is live, and `allowed` has the bits that are stated.
        unsafe { get(queue, MASK_WORDS as u32 * 32, allowed.as_mut_ptr()) };
        // Some versions of the runtime go on answering with the mask that the queue began with.
        if !asked.is_empty() {
            for (index, word) in allowed.iter_mut().enumerate() {
                *word &= asked.get(index).copied().unwrap_or(0);
            }
        }
        let count: u32 = allowed.iter().map(|word| word.count_ones()).sum();
        let hardware = tool.backend.gpus[id.gpu().index()].info.hardware;
        let restricts = hardware.is_some_and(|it| (1..it.topology.cu_count).contains(&count));
        tool.session.queue_masked(id, if restricts { &allowed } else { &[] });
        Self { id, asked, allowed, is_narrowed: false }
    }
}

/// An empty `mask` gives the queue all units again. A failure leaves the mask as it was, which at
/// worst costs a trace its waves, and the trace then says so.
///
/// # Safety
///
/// `queue` is live.
unsafe fn set(api: &Api, queue: *const Queue, mask: &[u32]) {
    // SAFETY: the caller says that the queue is live, and `mask` has the bits that are stated.
    unsafe { (api.amd.hsa_amd_queue_cu_set_mask)(queue, mask.len() as u32 * 32, mask.as_ptr()) };
}

/// The hook on `hsa_amd_queue_cu_set_mask`.
pub(crate) unsafe extern "C" fn set_mask(
    queue: *const Queue,
    bits: u32,
    words: *const u32,
) -> Status {
    /// The mask was set, less the units that `HSA_CU_MASK` forbids.
    const HSA_STATUS_CU_MASK_REDUCED: Status = 44;

    let tool = Tool::get();
    // SAFETY: these are the program's own arguments.
    let pass_on =
        || unsafe { (tool.backend.api.amd.hsa_amd_queue_cu_set_mask)(queue, bits, words) };
    let status = tool.observe(|| {
        let mut queues = lock(&tool.backend.masks.0);
        let status = pass_on();
        if let Some(mask) = queues.get_mut(&(queue as usize))
            && (status == HSA_STATUS_SUCCESS || status == HSA_STATUS_CU_MASK_REDUCED)
        {
            let mut asked = Vec::new();
            if bits > 0 {
                // SAFETY: the runtime has just read this many words there.
                asked.extend(unsafe { slice::from_raw_parts(words, bits as usize / 32) });
            }
            // SAFETY: the queue is in the map, whose lock we hold, so it is live.
            *mask = unsafe { QueueMask::report(tool, queue, mask.id, asked) };
        }
        status
    });
    status.unwrap_or_else(pass_on)
}

/// The hook on `hsa_amd_queue_cu_get_mask`, which keeps our narrowing from the program.
pub(crate) unsafe extern "C" fn get_mask(
    queue: *const Queue,
    bits: u32,
    words: *mut u32,
) -> Status {
    let tool = Tool::get();
    // SAFETY: these are the program's own arguments.
    let pass_on =
        || unsafe { (tool.backend.api.amd.hsa_amd_queue_cu_get_mask)(queue, bits, words) };
    let status = tool.observe(|| {
        let queues = lock(&tool.backend.masks.0);
        let status = pass_on();
        if let Some(mask) = queues.get(&(queue as usize))
            && mask.is_narrowed
            && status == HSA_STATUS_SUCCESS
        {
            let count = MASK_WORDS.min(bits as usize / 32);
            // SAFETY: the runtime has just written at least this many words there.
            unsafe { words.copy_from_nonoverlapping(mask.allowed.as_ptr(), count) };
        }
        status
    });
    status.unwrap_or_else(pass_on)
}

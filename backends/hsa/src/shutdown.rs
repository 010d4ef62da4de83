//! The hooks on `hsa_init` and `hsa_shut_down`, by which we finish while the runtime still works.
//!
//! The runtime tells its tools of its end with `OnUnload`. But ROCr 7 refuses nearly every call by
//! then, so a running trace could no longer be read. We therefore count the references to the
//! runtime as it does, and finish before the last `hsa_shut_down` goes through.

use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use wavetap_capture::RecordingError;
use wavetap_session::lock;

use crate::abi::{HSA_STATUS_SUCCESS, Status};
use crate::tool::{self, Tool};

static REFERENCES: AtomicU32 = AtomicU32::new(0);

/// Keeps a new reference from being taken between our last count and the runtime's.
static ONE_CALL_AT_A_TIME: Mutex<()> = Mutex::new(());

/// The runtime loads its tools inside its first `hsa_init`, which no hook has seen.
pub(crate) fn count_first_reference() {
    REFERENCES.store(1, SeqCst);
}

pub(crate) unsafe extern "C" fn init() -> Status {
    let tool = Tool::get();
    let _turn = tool.is_in_own_process().then(|| lock(&ONE_CALL_AT_A_TIME));
    let was_up = REFERENCES.load(SeqCst) > 0;
    // SAFETY: this is the call that the program made.
    let status = unsafe { (tool.backend.api.core.hsa_init)() };
    if was_up && status == HSA_STATUS_SUCCESS {
        REFERENCES.fetch_add(1, SeqCst);
    }
    status
}

pub(crate) unsafe extern "C" fn shut_down() -> Status {
    let tool = Tool::get();
    let _turn = tool.is_in_own_process().then(|| lock(&ONE_CALL_AT_A_TIME));
    let is_last = REFERENCES.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)) == Ok(1);
    if is_last {
        tool.observe(|| tool.finish());
    }
    // SAFETY: this is the call that the program made.
    let status = unsafe { (tool.backend.api.core.hsa_shut_down)() };
    // A thread that entered `hsa_init` before the hooks were in place has a reference that we never
    // counted. The program then goes on unrecorded, which the capture must say.
    if is_last && tool::is_attached() && std::ptr::eq(tool, Tool::get()) {
        tool.observe(|| tool.session.note(RecordingError::EndedEarly));
    }
    status
}

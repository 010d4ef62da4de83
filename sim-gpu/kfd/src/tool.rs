//! Sees whether queues are interposed, which leaves no trace in driver traffic.
//!
//! The runtime gives each tool its live function table. The first tool sees the original
//! `hsa_queue_create`, and can tell later that another has replaced it.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};

/// Byte offsets of the core table in `HsaApiTable`, and of `hsa_queue_create_fn` in that.
const CORE_TABLE: usize = 16;
const QUEUE_CREATE: usize = 72;

static SLOT: AtomicPtr<AtomicUsize> = AtomicPtr::new(ptr::null_mut());
static ORIGINAL: AtomicUsize = AtomicUsize::new(0);

/// Without the table nothing can be judged, and no tool is blamed.
pub fn queues_interposed() -> bool {
    // SAFETY: the table is static data of the runtime, which stays loaded until `OnUnload`.
    let slot = unsafe { SLOT.load(SeqCst).as_ref() };
    slot.is_none_or(|slot| slot.load(SeqCst) != ORIGINAL.load(SeqCst))
}

/// # Safety
///
/// `table` is the runtime's `HsaApiTable`.
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(table: *const c_void, _: u64, _: u64, _: *const c_void) -> bool {
    // SAFETY: both offsets lie within the tables of every ROCr release.
    let slot = unsafe {
        let core = table.byte_add(CORE_TABLE).cast::<*mut AtomicUsize>().read();
        crate::waiting::replace_wait(core.cast());
        &*core.byte_add(QUEUE_CREATE)
    };
    ORIGINAL.store(slot.load(SeqCst), SeqCst);
    SLOT.store(ptr::from_ref(slot).cast_mut(), SeqCst);
    true
}

#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    SLOT.store(ptr::null_mut(), SeqCst);
}

//! Keeps a program that waits for a kernel from taking a core away from the simulator.
//!
//! HIP spins while it waits. Beside a real GPU that costs nothing, but here it slows the very kernel
//! that it waits for. HSA makes spinning only a hint, so a wait that lasts is turned into sleeps.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{mem, thread};

/// Byte offsets of `hsa_system_get_info_fn` and `hsa_signal_wait_scacquire_fn` in the core table.
const SYSTEM_GET_INFO: usize = 32;
const SIGNAL_WAIT: usize = 368;
const HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: u32 = 3;
const HSA_WAIT_STATE_ACTIVE: u32 = 1;

/// A sleep takes about this long at the least, so a shorter wait spins.
const SPIN: Duration = Duration::from_micros(60);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

type GetInfo = unsafe extern "C" fn(attribute: u32, value: *mut u64) -> u32;
type Wait = unsafe extern "C" fn(signal: u64, condition: u32, bound: i64, ticks: u64, u32) -> i64;

static ORIGINAL_GET_INFO: AtomicUsize = AtomicUsize::new(0);
static ORIGINAL_WAIT: AtomicUsize = AtomicUsize::new(0);

/// # Safety
///
/// `core` is the runtime's `CoreApiTable`.
pub unsafe fn replace_wait(core: *const c_void) {
    // SAFETY: both offsets lie within the table of every ROCr release.
    let [get_info, wait] = [SYSTEM_GET_INFO, SIGNAL_WAIT]
        .map(|offset| unsafe { &*core.byte_add(offset).cast::<AtomicUsize>() });
    let ours = wait_and_sleep as Wait as usize;
    if wait.load(SeqCst) != ours {
        ORIGINAL_GET_INFO.store(get_info.load(SeqCst), SeqCst);
        ORIGINAL_WAIT.store(wait.load(SeqCst), SeqCst);
        wait.store(ours, SeqCst);
    }
}

unsafe extern "C" fn wait_and_sleep(
    signal: u64,
    condition: u32,
    bound: i64,
    ticks: u64,
    hint: u32,
) -> i64 {
    // SAFETY: `replace_wait` stored the runtime's function before it published this one.
    let original = unsafe { mem::transmute::<usize, Wait>(ORIGINAL_WAIT.load(SeqCst)) };
    // SAFETY: the signal and the condition are the caller's.
    let wait = |ticks| unsafe { original(signal, condition, bound, ticks, hint) };
    if hint != HSA_WAIT_STATE_ACTIVE {
        return wait(ticks);
    }
    let (began, patience) = (Instant::now(), duration_of(ticks));
    loop {
        let value = wait(0);
        let waited = began.elapsed();
        if holds(condition, value, bound) || waited >= patience {
            return value;
        }
        if waited >= SPIN {
            thread::sleep((waited / 64).min(LONGEST_SLEEP));
        }
    }
}

/// `condition` is an `hsa_signal_condition_t`.
fn holds(condition: u32, value: i64, bound: i64) -> bool {
    match condition {
        0 => value == bound,
        1 => value != bound,
        2 => value < bound,
        3 => value >= bound,
        _ => true,
    }
}

fn duration_of(ticks: u64) -> Duration {
    let mut hertz = 0;
    // SAFETY: as for the original wait; and this attribute is one `u64`.
    unsafe {
        let get_info = mem::transmute::<usize, GetInfo>(ORIGINAL_GET_INFO.load(SeqCst));
        get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &mut hertz);
    }
    Duration::try_from_secs_f64(ticks as f64 / hertz as f64).unwrap_or(Duration::MAX)
}

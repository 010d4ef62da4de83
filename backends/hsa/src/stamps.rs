//! The time stamps of dispatches, and the host's clock to which ROCr translates them.

use std::cell::Cell;
use std::process;

use wavetap_session::{HostClock, lock};

use crate::abi::{self, Agent, Queue, Signal, Status};
use crate::api::Api;
use crate::tool::Tool;

/// `CLOCK_BOOTTIME`. The driver reads that clock beside each GPU's, in nanoseconds, and ROCr
/// translates stamps by those pairs.
pub struct BootClock {
    process: u32,
}

impl BootClock {
    pub fn of_this_process() -> Self {
        Self { process: process::id() }
    }
}

impl HostClock for BootClock {
    fn now_ns(&self) -> u64 {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `now` is a place for the result.
        unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut now) };
        now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
    }

    /// This is asked at every launch, so the system call is made once for each thread. The process
    /// is kept beside the answer, since a forked child inherits that.
    fn thread(&self) -> u32 {
        thread_local! {
            static KNOWN: Cell<[u32; 2]> = const { Cell::new([0; 2]) };
        }
        if KNOWN.get()[0] != self.process {
            // SAFETY: the call takes no argument.
            KNOWN.set([self.process, unsafe { libc::syscall(libc::SYS_gettid) } as u32]);
        }
        KNOWN.get()[1]
    }
}

/// The hook on `hsa_amd_profiling_set_profiler_enabled`. A queue without stamps would leave those
/// of an earlier dispatch in our signals, so the queues that we intercept keep them on.
pub(crate) unsafe extern "C" fn set_enabled(queue: *mut Queue, enable: i32) -> Status {
    let tool = Tool::get();
    let stays_on = enable != 0
        || (tool.is_in_own_process() && lock(&tool.queues).contains_key(&(queue as usize)));
    // SAFETY: this is the program's own queue, for the function that it called.
    unsafe { (tool.backend.api.amd.hsa_amd_profiling_set_profiler_enabled)(queue, stays_on.into()) }
}

/// # Safety
///
/// `signal` is live, and a packet on one of the queues of `agent` has completed it.
pub(crate) unsafe fn dispatch_time(api: &Api, agent: Agent, signal: Signal) -> Option<[u64; 2]> {
    let mut times = [0; 2];
    // SAFETY: a handle is the address of an `amd_signal_t`, and `times` is a place for the result.
    let status = unsafe {
        // The runtime translates whatever the signal holds, and reports no error.
        let [start, end] =
            ((signal as usize + abi::SIGNAL_TIMES) as *const [u64; 2]).read_volatile();
        if start == 0 || end < start {
            return None;
        }
        (api.amd.hsa_amd_profiling_get_dispatch_time)(agent, signal, &mut times)
    };
    (status == abi::HSA_STATUS_SUCCESS).then_some(times)
}

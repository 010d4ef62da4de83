//! The driver's debugging interface, used on our own process, which needs no `ptrace`.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};
use std::{io, process, slice, thread};

use wavetap_kfd_abi::Pointer;
use wavetap_kfd_abi::kfd::{self as abi, AMDKFD_IOC_DBG_TRAP, QueueSnapshotEntry};

use crate::kfd;

/// How long a reset of a GPU may keep the driver locked.
const RESET_DEADLINE: Duration = Duration::from_secs(10);
/// How long the runtime may be the debugger itself, as it is while it dumps a core.
const CORE_DUMP_DEADLINE: Duration = Duration::from_secs(2);

/// While it lives, the process is its own debugger. Dropping it lets suspended queues go on.
pub struct Debugger {
    driver: File,
    /// The runtime asked at its start that waves be told their place.
    pub has_ttmp_setup: bool,
}

impl Debugger {
    /// Fails under another debugger, and while a PC sampler exists.
    pub fn attach() -> io::Result<Self> {
        // After a queue's error, the runtime dumps a core on another thread than the one that tells
        // of a memory fault.
        retry_while(libc::EALREADY, CORE_DUMP_DEADLINE, Self::try_to_attach)
    }

    fn try_to_attach() -> io::Result<Self> {
        // The driver announces a reset as it begins, and refuses to be opened until it is over.
        let driver = retry_while(libc::EINVAL, RESET_DEADLINE, kfd::open)?;
        let mut runtime = abi::RuntimeInfo::default();
        let mut request = abi::DebugEnable {
            pid: process::id(),
            op: abi::KFD_IOC_DBG_TRAP_ENABLE,
            // We subscribe to no exception, so all of them still go to the runtime.
            exception_mask: 0,
            rinfo_ptr: Pointer::to(slice::from_mut(&mut runtime)),
            rinfo_size: size_of::<abi::RuntimeInfo>() as u32,
            // The driver wants a descriptor to announce exceptions on, even so.
            dbg_fd: driver.as_raw_fd() as u32,
        };
        // SAFETY: the request is this operation's, and `runtime` has the size that it states.
        unsafe { kfd::ioctl(&driver, AMDKFD_IOC_DBG_TRAP, &mut request) }?;
        Ok(Self { driver, has_ttmp_setup: runtime.ttmp_setup != 0 })
    }

    /// The queues that run kernels.
    pub fn queues(&self) -> io::Result<Vec<QueueSnapshotEntry>> {
        let mut queues = Vec::new();
        loop {
            let mut request = abi::QueueSnapshot {
                pid: process::id(),
                op: abi::KFD_IOC_DBG_TRAP_GET_QUEUE_SNAPSHOT,
                // The driver refuses to suspend a queue until a snapshot has cleared this.
                exception_mask: abi::exception_mask(abi::EC_QUEUE_NEW),
                snapshot_buf_ptr: Pointer::to(&mut queues),
                num_queues: queues.len() as u32,
                entry_size: size_of::<QueueSnapshotEntry>() as u32,
            };
            // SAFETY: the request is this operation's, and `queues` has room for its count.
            unsafe { kfd::ioctl(&self.driver, AMDKFD_IOC_DBG_TRAP, &mut request) }?;
            let count = request.num_queues as usize;
            if count <= queues.len() {
                queues.truncate(count);
                queues.retain(|queue| queue.queue_type == abi::KFD_IOC_QUEUE_TYPE_COMPUTE_AQL);
                return Ok(queues);
            }
            // Other threads may still be making queues, so the next try has room to spare.
            queues.resize(2 * count, QueueSnapshotEntry::default());
        }
    }

    /// Has the driver complete the queues' save areas. Says for each queue whether that worked.
    pub fn save_waves(&self, queues: &[QueueSnapshotEntry]) -> Vec<bool> {
        // The driver suspends queues only if the runtime has announced itself, which the runtime
        // does only if the firmware of every GPU in the machine supports a debugger. A queue that
        // the fault itself has stopped gives up its waves without that.
        let mut saved = self.suspend(queues).unwrap_or_else(|_| vec![false; queues.len()]);
        for (queue, saved) in queues.iter().zip(&mut saved) {
            if !*saved {
                *saved = self.save_stopped_queue(queue).is_ok();
            }
        }
        saved
    }

    fn save_stopped_queue(&self, queue: &QueueSnapshotEntry) -> io::Result<()> {
        let mut request = abi::QueueWaveState {
            ctl_stack_address: queue.ctx_save_restore_address,
            queue_id: queue.queue_id,
            ..abi::QueueWaveState::default()
        };
        // SAFETY: the driver writes the queue's own save area, as it does when it suspends it.
        unsafe { kfd::ioctl(&self.driver, abi::AMDKFD_IOC_GET_QUEUE_WAVE_STATE, &mut request) }
    }

    /// Says for each queue whether it was suspended.
    fn suspend(&self, queues: &[QueueSnapshotEntry]) -> io::Result<Vec<bool>> {
        const FAILED: u32 = abi::KFD_DBG_QUEUE_ERROR_MASK | abi::KFD_DBG_QUEUE_INVALID_MASK;
        let mut ids: Vec<u32> = queues.iter().map(|queue| queue.queue_id).collect();
        let mut request = abi::SuspendQueues {
            pid: process::id(),
            op: abi::KFD_IOC_DBG_TRAP_SUSPEND_QUEUES,
            exception_mask: 0,
            queue_array_ptr: Pointer::to(&mut ids),
            num_queues: ids.len() as u32,
            grace_period: 0,
        };
        // SAFETY: the request is this operation's, and `ids` has the length that it states.
        unsafe { kfd::ioctl(&self.driver, AMDKFD_IOC_DBG_TRAP, &mut request) }?;
        Ok(ids.iter().map(|id| id & FAILED == 0).collect())
    }
}

impl Drop for Debugger {
    fn drop(&mut self) {
        let mut request = abi::DebugTrap {
            pid: process::id(),
            op: abi::KFD_IOC_DBG_TRAP_DISABLE,
            ..abi::DebugTrap::default()
        };
        // SAFETY: the request is this operation's, and holds no pointer.
        let _ = unsafe { kfd::ioctl(&self.driver, AMDKFD_IOC_DBG_TRAP, &mut request) };
    }
}

/// Calls `attempt` again for as long as it fails with `errno`, but for no longer than `patience`.
fn retry_while<T>(
    errno: i32,
    patience: Duration,
    attempt: impl Fn() -> io::Result<T>,
) -> io::Result<T> {
    let deadline = Instant::now() + patience;
    loop {
        match attempt() {
            Err(error) if error.raw_os_error() == Some(errno) && Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
}

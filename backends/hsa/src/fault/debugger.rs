//! The driver's debugging interface, used on our own process, which needs no `ptrace`.
//!
//! Names and layouts are those of Linux's `include/uapi/linux/kfd_ioctl.h`.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::{io, process, ptr};

const AMDKFD_IOC_DBG_TRAP: libc::Ioctl = 0xc020_4b26;
const ENABLE: u32 = 0;
const DISABLE: u32 = 1;
const SUSPEND_QUEUES: u32 = 6;
const GET_QUEUE_SNAPSHOT: u32 = 13;
const QUEUE_TYPE_COMPUTE_AQL: u32 = 2;
/// Set in the id of a queue that could not be suspended, or does not exist.
const QUEUE_ERROR_OR_INVALID: u32 = 3 << 30;

/// `kfd_ioctl_dbg_trap_args`, as the operations above use it.
#[repr(C)]
struct Request {
    pid: u32,
    op: u32,
    exception_mask: u64,
    array: *mut (),
    /// The array's length, and then a descriptor, a grace period or the size of an entry.
    numbers: [u32; 2],
}

/// `kfd_queue_snapshot_entry`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct DriverQueue {
    exception_status: u64,
    pub ring_base_address: u64,
    pub write_pointer_address: u64,
    pub read_pointer_address: u64,
    pub ctx_save_restore_address: u64,
    pub queue_id: u32,
    pub gpu_id: u32,
    pub ring_size: u32,
    queue_type: u32,
    pub ctx_save_restore_area_size: u32,
    reserved: u32,
}

/// While it lives, the process is its own debugger. Dropping it lets suspended queues go on.
pub struct Debugger {
    driver: File,
    /// The runtime asked at its start that waves be told their place.
    pub has_ttmp_setup: bool,
}

impl Debugger {
    /// Fails under another debugger, and while a PC sampler exists.
    pub fn attach() -> io::Result<Self> {
        let driver = crate::kfd::open()?;
        // The driver wants somewhere to announce events, though we ask for none.
        let mut runtime_info = [0_u8; 16];
        call(&driver, ENABLE, &mut runtime_info, driver.as_raw_fd() as u32)?;
        // `kfd_runtime_info` ends with `ttmp_setup`.
        Ok(Self { driver, has_ttmp_setup: runtime_info[12..] != [0; 4] })
    }

    /// The queues that run kernels.
    pub fn queues(&self) -> io::Result<Vec<DriverQueue>> {
        let mut queues = Vec::new();
        loop {
            let count = call(
                &self.driver,
                GET_QUEUE_SNAPSHOT,
                &mut queues,
                size_of::<DriverQueue>() as u32,
            )?;
            let had_room = count <= queues.len();
            // Other threads may still be making queues.
            queues.resize(if had_room { count } else { 2 * count }, DriverQueue::default());
            if had_room {
                queues.retain(|queue| queue.queue_type == QUEUE_TYPE_COMPUTE_AQL);
                return Ok(queues);
            }
        }
    }

    /// Stops the queues, which completes their save areas. Says for each whether that worked.
    pub fn suspend(&self, queues: &[DriverQueue]) -> io::Result<Vec<bool>> {
        let mut ids: Vec<u32> = queues.iter().map(|queue| queue.queue_id).collect();
        call(&self.driver, SUSPEND_QUEUES, &mut ids, 0)?;
        Ok(ids.iter().map(|id| id & QUEUE_ERROR_OR_INVALID == 0).collect())
    }
}

impl Drop for Debugger {
    fn drop(&mut self) {
        let _ = call::<u8>(&self.driver, DISABLE, &mut [], 0);
    }
}

/// Gives the array's length as the driver left it.
fn call<T>(driver: &File, op: u32, array: &mut [T], second: u32) -> io::Result<usize> {
    let mut request = Request {
        pid: process::id(),
        op,
        exception_mask: 0,
        array: array.as_mut_ptr().cast(),
        numbers: [array.len() as u32, second],
    };
    // SAFETY: the driver writes only `request`, and as many plain entries of `array` as it states.
    match unsafe {
        libc::ioctl(driver.as_raw_fd(), AMDKFD_IOC_DBG_TRAP, ptr::from_mut(&mut request))
    } {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(request.numbers[0] as usize),
    }
}

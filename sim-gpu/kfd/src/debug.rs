//! The debugger's interface, and the two ways to a queue's saved waves: `GET_QUEUE_WAVE_STATE`, and
//! the debugger's `SUSPEND_QUEUES`.

use wavetap_kfd_abi::kfd;
use wavetap_sim_gpu::{SaveArea, SaveError};

use crate::Errno;
use crate::abi::{Call, Items};
use crate::device::{DOORBELLS, Devices};
use crate::topology::gpu_id;

/// The runtime announces itself with this before it makes a queue, and withdraws at its shutdown.
///
/// The driver offers no capability in return, so the runtime tries to dump a GPU core at a fault.
pub fn enable_runtime(devices: &mut Devices, request: &kfd::RuntimeEnable) -> Result<(), Errno> {
    if request.mode_mask & kfd::KFD_RUNTIME_ENABLE_MODE_ENABLE_MASK == 0 {
        devices.runtime = kfd::RuntimeInfo::default();
        devices.audit();
        return Ok(());
    }
    if devices.runtime_is_enabled() {
        return Err(libc::EBUSY);
    }
    if !devices.queue_ids().is_empty() {
        return Err(libc::EEXIST);
    }
    devices.runtime = kfd::RuntimeInfo {
        r_debug: request.r_debug,
        runtime_state: kfd::DEBUG_RUNTIME_STATE_ENABLED,
        ttmp_setup: (request.mode_mask & kfd::KFD_RUNTIME_ENABLE_MODE_TTMP_SAVE_MASK != 0).into(),
    };
    Ok(())
}

pub fn wave_state(devices: &mut Devices, request: &mut kfd::QueueWaveState) -> Result<(), Errno> {
    [request.ctl_stack_used_size, request.save_area_used_size] =
        save(devices, request.queue_id, Some(request.ctl_stack_address))?;
    Ok(())
}

/// Only a process that debugs itself is served. Returns what the ioctl returns.
pub fn trap(devices: &mut Devices, call: &mut Call) -> Result<i32, Errno> {
    let &mut kfd::DebugTrap { pid, op, .. } = call.arguments();
    if pid != std::process::id() {
        return Err(libc::ESRCH);
    }
    if op != kfd::KFD_IOC_DBG_TRAP_ENABLE && !devices.is_debugged {
        return Err(libc::EINVAL);
    }
    match op {
        kfd::KFD_IOC_DBG_TRAP_ENABLE => enable(devices, call.arguments())?,
        kfd::KFD_IOC_DBG_TRAP_DISABLE => disable(devices)?,
        kfd::KFD_IOC_DBG_TRAP_SUSPEND_QUEUES | kfd::KFD_IOC_DBG_TRAP_RESUME_QUEUES
            if !devices.runtime_is_enabled() =>
        {
            return Err(libc::EPERM);
        }
        kfd::KFD_IOC_DBG_TRAP_SUSPEND_QUEUES => {
            let request: &mut kfd::SuspendQueues = call.arguments();
            let queue_ids = request.queue_array_ptr.items(request.num_queues);
            return Ok(for_each_queue(queue_ids, |id| {
                suspend(devices, id, request.exception_mask)
            }));
        }
        kfd::KFD_IOC_DBG_TRAP_RESUME_QUEUES => {
            let request: &mut kfd::ResumeQueues = call.arguments();
            let queue_ids = request.queue_array_ptr.items(request.num_queues);
            let resume = |id| devices.change_queue(id, |queue| queue.is_suspended = false);
            return Ok(for_each_queue(queue_ids, resume));
        }
        kfd::KFD_IOC_DBG_TRAP_GET_QUEUE_SNAPSHOT => list_queues(devices, call.arguments())?,
        kfd::KFD_IOC_DBG_TRAP_GET_DEVICE_SNAPSHOT => list_devices(devices, call.arguments())?,
        _ => return Err(libc::EINVAL),
    }
    Ok(0)
}

fn enable(devices: &mut Devices, request: &mut kfd::DebugEnable) -> Result<(), Errno> {
    if devices.is_debugged {
        return Err(libc::EALREADY);
    }
    if devices.has_sampler() {
        return Err(libc::EBUSY);
    }
    // The driver announces exceptions on this descriptor, and wants one even if none is asked for.
    // SAFETY: this only reads the flags of a descriptor, or fails.
    if unsafe { libc::fcntl(request.dbg_fd as i32, libc::F_GETFD) } < 0 {
        return Err(libc::EBADF);
    }
    request.rinfo_ptr.write_cut(0, &devices.runtime, request.rinfo_size as usize);
    request.rinfo_size = size_of::<kfd::RuntimeInfo>() as u32;
    devices.is_debugged = true;
    Ok(())
}

fn disable(devices: &mut Devices) -> Result<(), Errno> {
    for queue_id in devices.queue_ids() {
        devices.change_queue(queue_id, |queue| {
            queue.is_suspended = false;
            queue.exceptions = 0;
        })?;
    }
    devices.is_debugged = false;
    Ok(())
}

/// Counts the queues for which `action` works, and marks the others as invalid.
fn for_each_queue(queue_ids: &mut [u32], mut action: impl FnMut(u32) -> Result<(), Errno>) -> i32 {
    let mut done = 0;
    for queue_id in queue_ids {
        match action(*queue_id) {
            Ok(()) => done += 1,
            Err(_) => *queue_id |= kfd::KFD_DBG_QUEUE_INVALID_MASK,
        }
    }
    done
}

/// A debugger has to acknowledge a new queue, in a snapshot, before it can suspend that queue.
fn suspend(devices: &mut Devices, queue_id: u32, exceptions_to_clear: u64) -> Result<(), Errno> {
    let (device, _, id) = devices.queue(queue_id)?;
    let queue = &device.queues[&id];
    if queue.exceptions & kfd::exception_mask(kfd::EC_QUEUE_NEW) != 0 {
        return Err(libc::EBUSY);
    }
    let has_waves = queue.is_aql();
    devices.change_queue(queue_id, |queue| {
        queue.is_suspended = true;
        queue.exceptions &= !exceptions_to_clear;
    })?;
    if has_waves {
        save(devices, queue_id, None)?;
    }
    Ok(())
}

fn save(devices: &mut Devices, queue_id: u32, address: Option<u64>) -> Result<[u32; 2], Errno> {
    let (device, mut bus, id) = devices.queue(queue_id)?;
    let queue = &device.queues[&id];
    if !queue.is_aql() {
        return Err(libc::EINVAL);
    }
    let area = SaveArea { address: address.unwrap_or(queue.save_area.address), ..queue.save_area };
    device.gpu.save_waves(&mut bus, id, area).map_err(|error| match error {
        SaveError::Running | SaveError::TooSmall => libc::EINVAL,
        SaveError::Memory(_) => libc::EFAULT,
    })
}

/// Lists as many queues as the caller has room for, and clears exceptions in those alone.
fn list_queues(devices: &mut Devices, request: &mut kfd::QueueSnapshot) -> Result<(), Errno> {
    let stride = request.entry_size as usize;
    if stride == 0 {
        return Err(libc::EINVAL);
    }
    let queue_ids = devices.queue_ids();
    for (index, &queue_id) in queue_ids.iter().enumerate().take(request.num_queues as usize) {
        devices.change_queue(queue_id, |queue| {
            let entry = kfd::QueueSnapshotEntry {
                exception_status: queue.exceptions,
                ring_base_address: queue.ring,
                write_pointer_address: queue.write_pointer,
                read_pointer_address: queue.read_pointer,
                ctx_save_restore_address: queue.save_area.address,
                queue_id,
                gpu_id: gpu_id((queue_id / DOORBELLS) as usize),
                ring_size: queue.ring_bytes,
                queue_type: queue.kind,
                ctx_save_restore_area_size: queue.save_area.bytes,
                reserved: 0,
            };
            request.snapshot_buf_ptr.write_cut(index * stride, &entry, stride);
            queue.exceptions &= !request.exception_mask;
        })?;
    }
    request.num_queues = queue_ids.len() as u32;
    request.entry_size = stride.min(size_of::<kfd::QueueSnapshotEntry>()) as u32;
    Ok(())
}

/// The runtime's core dump asks for this. Each entry holds only the GPU's id.
fn list_devices(devices: &Devices, request: &mut kfd::DeviceSnapshot) -> Result<(), Errno> {
    let stride = request.entry_size as usize;
    for gpu in 0..devices.gpu_count().min(request.num_devices as usize) {
        let entry = kfd::DeviceSnapshotEntry { gpu_id: gpu_id(gpu), ..Default::default() };
        request.snapshot_buf_ptr.write_cut(gpu * stride, &entry, stride);
    }
    request.num_devices = devices.gpu_count() as u32;
    request.entry_size = stride.min(size_of::<kfd::DeviceSnapshotEntry>()) as u32;
    Ok(())
}

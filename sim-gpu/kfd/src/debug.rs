//! The two ways to a queue's saved waves: `GET_QUEUE_WAVE_STATE`, and the debugger's `DBG_TRAP`.

use wavetap_sim_gpu::{SaveArea, SaveError};

use crate::Errno;
use crate::abi::{Array, Call, structures};
use crate::device::{DOORBELLS, Devices};
use crate::topology::gpu_id;

// `kfd_dbg_trap_operations`.
const ENABLE: u32 = 0;
const DISABLE: u32 = 1;
const SUSPEND_QUEUES: u32 = 6;
const RESUME_QUEUES: u32 = 7;
const GET_QUEUE_SNAPSHOT: u32 = 13;

/// Are set in the id of a queue that could not be stopped, and of one that does not exist.
const QUEUE_ERROR: u32 = 1 << 30;
const QUEUE_INVALID: u32 = 1 << 31;

structures! {
    WaveState { address: u64, used: [u32; 2], queue_id: u32 }
    Operation { pid: u32, op: u32 }
    Enable { head: Operation, exceptions: u64, runtime_info: Array<u8>, bytes: u32 }
    Suspend { head: Operation, exceptions: u64, queues: Array<u32>, count: u32 }
    Resume { head: Operation, queues: Array<u32>, count: u32 }
    Snapshot { head: Operation, exceptions: u64, entries: Array<u8>, count: u32, entry_bytes: u32 }
}

pub fn wave_state(devices: &mut Devices, request: &mut WaveState) -> Result<(), Errno> {
    request.used = save(devices, request.queue_id, Some(request.address))?;
    Ok(())
}

/// Only a process that debugs itself is served. Returns what the ioctl returns.
pub fn trap(devices: &mut Devices, call: &mut Call) -> Result<i32, Errno> {
    let &mut Operation { pid, op } = call.arguments()?;
    if pid != std::process::id() {
        return Err(libc::ESRCH);
    }
    match (op, devices.is_debugged) {
        (ENABLE, false) if devices.has_sampler() => return Err(libc::EBUSY),
        (ENABLE, false) => {
            // A `kfd_runtime_info` that says that the runtime is enabled.
            let info =
                [0, 1 | u64::from(devices.sets_up_ttmps) << 32].map(u64::to_le_bytes).concat();
            let request: &mut Enable = call.arguments()?;
            request
                .runtime_info
                .items(request.bytes)
                .iter_mut()
                .zip(&info)
                .for_each(|(to, from)| *to = *from);
            request.bytes = info.len() as u32;
            devices.is_debugged = true;
        }
        (DISABLE, true) => {
            for queue_id in devices.queue_ids() {
                resume(devices, queue_id)?;
            }
            devices.is_debugged = false;
        }
        (SUSPEND_QUEUES, true) => {
            let request: &mut Suspend = call.arguments()?;
            return Ok(each(request.queues.items(request.count), |id| suspend(devices, id)));
        }
        (RESUME_QUEUES, true) => {
            let request: &mut Resume = call.arguments()?;
            return Ok(each(request.queues.items(request.count), |id| resume(devices, id)));
        }
        (GET_QUEUE_SNAPSHOT, true) => snapshot(devices, call.arguments()?)?,
        _ => return Err(libc::EINVAL),
    }
    Ok(0)
}

/// Counts the queues for which `action` works, and marks the others.
fn each(queue_ids: &mut [u32], mut action: impl FnMut(u32) -> Result<(), Errno>) -> i32 {
    let mut done = 0;
    for queue_id in queue_ids {
        match action(*queue_id) {
            Ok(()) => done += 1,
            Err(libc::EIO) => *queue_id |= QUEUE_ERROR,
            Err(_) => *queue_id |= QUEUE_INVALID,
        }
    }
    done
}

fn suspend(devices: &mut Devices, queue_id: u32) -> Result<(), Errno> {
    let (device, _, id) = devices.queue(queue_id)?;
    if device.was_reset {
        return Err(libc::EIO);
    }
    device.gpu.suspend_queue(id, true);
    if device.queues[&id].is_aql() {
        save(devices, queue_id, None)?;
    }
    Ok(())
}

fn resume(devices: &mut Devices, queue_id: u32) -> Result<(), Errno> {
    let (device, _, id) = devices.queue(queue_id)?;
    device.gpu.suspend_queue(id, device.queues[&id].is_disabled);
    Ok(())
}

fn save(devices: &mut Devices, queue_id: u32, address: Option<u64>) -> Result<[u32; 2], Errno> {
    let (device, mut bus, id) = devices.queue(queue_id)?;
    let own =
        Some(&device.queues[&id]).filter(|queue| queue.is_aql()).ok_or(libc::EINVAL)?.save_area;
    let area = SaveArea { address: address.unwrap_or(own.address), ..own };
    device.gpu.save_waves(&mut bus, id, area).map_err(|error| match error {
        SaveError::Running | SaveError::TooSmall => libc::EINVAL,
        SaveError::Memory(_) => libc::EFAULT,
    })
}

/// Lists `kfd_queue_snapshot_entry`s, as many and as long as the caller has room for.
fn snapshot(devices: &mut Devices, request: &mut Snapshot) -> Result<(), Errno> {
    const ENTRY_BYTES: u32 = 64;
    if request.entry_bytes == 0 {
        return Err(libc::EINVAL);
    }
    let queue_ids = devices.queue_ids();
    let room = request.entries.items(u64::from(request.count) * u64::from(request.entry_bytes));
    for (entry, &queue_id) in room.chunks_mut(request.entry_bytes as usize).zip(&queue_ids) {
        let (device, _, id) = devices.queue(queue_id)?;
        let queue = &device.queues[&id];
        let gpu_id = gpu_id((queue_id / DOORBELLS) as usize);
        let SaveArea { address, bytes, .. } = queue.save_area;
        let wide = [queue.exceptions, queue.ring, queue.write_pointer, queue.read_pointer, address];
        let narrow = [queue_id, gpu_id, queue.ring_bytes, queue.kind, bytes, 0];
        let fields = wide
            .into_iter()
            .flat_map(u64::to_le_bytes)
            .chain(narrow.into_iter().flat_map(u32::to_le_bytes));
        entry.iter_mut().zip(fields).for_each(|(to, from)| *to = from);
    }
    request.count = queue_ids.len() as u32;
    request.entry_bytes = request.entry_bytes.min(ENTRY_BYTES);
    Ok(())
}

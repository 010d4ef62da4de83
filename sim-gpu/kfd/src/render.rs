//! Answers the ioctls of a render node.

use wavetap_kfd_abi::{Pointer, drm};
use wavetap_sim_gpu::REALTIME_HZ;

use crate::abi::{Call, Items};
use crate::driver::{Driver, Node};
use crate::topology::Card;
use crate::{Errno, memory};

/// A buffer has the same handle here as on `/dev/kfd`, which alone frees it.
pub fn answer(driver: &Driver, gpu: usize, call: &mut Call) -> Result<(), Errno> {
    match call.request_among(drm::REQUESTS).ok_or(libc::EINVAL)? {
        drm::DRM_IOCTL_VERSION => {
            let version: &mut drm::Version = call.arguments();
            (version.version_major, version.version_minor, version.version_patchlevel) = (3, 57, 0);
            give_text(version.name, &mut version.name_len, "amdgpu");
            give_text(version.date, &mut version.date_len, "0");
            give_text(version.desc, &mut version.desc_len, "simulated");
        }
        drm::DRM_IOCTL_GET_CLIENT => call.arguments::<drm::Client>().auth = 1,
        drm::DRM_IOCTL_AMDGPU_INFO => {
            let info: &mut drm::Info = call.arguments();
            let room = info.return_size as usize;
            info.return_pointer.items(info.return_size).fill(0);
            match info.query {
                drm::AMDGPU_INFO_ACCEL_WORKING => info.return_pointer.write_cut(0, &1, room),
                drm::AMDGPU_INFO_DEV_INFO => {
                    info.return_pointer.cast().write_cut(0, &device_info(&driver.cards, gpu), room);
                }
                _ => {}
            }
        }
        drm::DRM_IOCTL_PRIME_FD_TO_HANDLE => {
            let import: &mut drm::PrimeHandle = call.arguments();
            let Some(Node::Buffer(handle)) = driver.node(import.fd) else {
                return Err(libc::EBADF);
            };
            import.handle = handle as u32;
        }
        drm::DRM_IOCTL_AMDGPU_GEM_MMAP => {
            let request: &mut drm::GemMmap = call.arguments();
            let handle = request.handle_then_offset as u32;
            request.handle_then_offset = memory::mmap_offset(handle.into());
        }
        drm::DRM_IOCTL_AMDGPU_GEM_VA => place_buffer(driver, gpu, call.arguments())?,
        drm::DRM_IOCTL_AMDGPU_CTX => use_context(driver, gpu, call.arguments())?,
        drm::DRM_IOCTL_GEM_CLOSE => {}
        _ => return Err(libc::EINVAL),
    }
    Ok(())
}

/// Contexts serve only to hold the stable power state, which ends with the one that set it.
fn use_context(driver: &Driver, gpu: usize, request: &mut drm::Context) -> Result<(), Errno> {
    let mut devices = driver.devices();
    let refusal = devices.faults().power_errno(gpu);
    let (device, mut bus) = devices.device(gpu)?;
    // The answer is written over the operation.
    request.op = match request.op {
        drm::AMDGPU_CTX_OP_ALLOC_CTX => {
            device.last_context += 1;
            device.last_context
        }
        drm::AMDGPU_CTX_OP_FREE_CTX => {
            if device.power_context.take_if(|holder| *holder == request.ctx_id).is_some() {
                device.gpu.set_stable_power(&mut bus, false);
            }
            0
        }
        drm::AMDGPU_CTX_OP_GET_STABLE_PSTATE => device.gpu.has_stable_power().into(),
        drm::AMDGPU_CTX_OP_SET_STABLE_PSTATE => {
            let is_taken = device.power_context.is_some_and(|holder| holder != request.ctx_id);
            if let Some(errno) = refusal.or(is_taken.then_some(libc::EBUSY)) {
                return Err(errno);
            }
            let is_stable = request.flags != drm::AMDGPU_CTX_STABLE_PSTATE_NONE;
            device.power_context = is_stable.then_some(request.ctx_id);
            device.gpu.set_stable_power(&mut bus, is_stable);
            0
        }
        _ => return Err(libc::EINVAL),
    };
    Ok(())
}

fn place_buffer(driver: &Driver, gpu: usize, request: &drm::GemVa) -> Result<(), Errno> {
    let end = request.va_address.checked_add(request.map_size).ok_or(libc::EINVAL)?;
    let addresses = request.va_address..end;
    let is_writable = request.flags & drm::AMDGPU_VM_PAGE_WRITEABLE != 0;
    let buffers = &mut driver.devices().buffers;
    match request.operation {
        drm::AMDGPU_VA_OP_MAP => {
            buffers.place(
                request.handle.into(),
                gpu,
                request.offset_in_bo,
                addresses,
                is_writable,
            )?;
        }
        drm::AMDGPU_VA_OP_UNMAP => buffers.clear(gpu, addresses),
        _ => return Err(libc::EINVAL),
    }
    Ok(())
}

fn device_info(cards: &[Card], gpu: usize) -> drm::DeviceInfo {
    let Card { shape, model, is_partition, .. } = &cards[gpu];
    // The driver describes the whole package, and shows the units of the package's first XCC.
    let package = if *is_partition { cards } else { &cards[gpu..=gpu] };
    let topology = shape.topology;
    drm::DeviceInfo {
        device_id: model.device_id,
        family: model.family,
        num_shader_engines: topology.se_per_xcc(),
        num_shader_arrays_per_engine: topology.sa_per_se,
        gpu_counter_freq: (REALTIME_HZ / 1000) as u32,
        max_engine_clock: shape.chip().clock_mhz * 1000,
        max_memory_clock: 1_300_000,
        cu_active_number: package.iter().map(|card| card.shape.topology.cu_count).sum(),
        cu_bitmap: package[0].shape.cu_bitmap(),
        virtual_address_offset: 0x20_0000,
        virtual_address_max: 1 << 47,
        virtual_address_alignment: 4096,
        ..drm::DeviceInfo::default()
    }
}

/// Copies as much of `text` as there is room for, and gives its whole length.
fn give_text(mut place: Pointer<u8>, length: &mut u64, text: &str) {
    for (to, from) in place.items(*length).iter_mut().zip(text.bytes()) {
        *to = from;
    }
    *length = text.len() as u64;
}

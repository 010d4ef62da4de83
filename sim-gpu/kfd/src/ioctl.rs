//! Answers the ioctls of `/dev/kfd`.

use wavetap_kfd_abi::{kfd, packaged};
use wavetap_sim_gpu::{PRIVATE_APERTURE, SHARED_APERTURE};

use crate::abi::{Call, Items};
use crate::driver::{Driver, Node};
use crate::topology::{gpu_id, gpu_of};
use crate::{Errno, debug, device, sampling};

/// Returns what the ioctl returns.
pub fn answer(driver: &'static Driver, call: &mut Call) -> Result<i32, Errno> {
    let request = call.request_among(kfd::REQUESTS).or(call.request_among(packaged::REQUESTS));
    match request.ok_or(libc::ENOTTY)? {
        kfd::AMDKFD_IOC_GET_VERSION => {
            *call.arguments() = kfd::Version { major_version: 1, minor_version: 17 };
        }
        kfd::AMDKFD_IOC_GET_CLOCK_COUNTERS => read_clocks(call.arguments()),
        kfd::AMDKFD_IOC_GET_PROCESS_APERTURES_NEW => list_apertures(driver, call.arguments()),
        // Waves keep their own scratch.
        kfd::AMDKFD_IOC_ACQUIRE_VM
        | kfd::AMDKFD_IOC_SET_MEMORY_POLICY
        | kfd::AMDKFD_IOC_SET_SCRATCH_BACKING_VA => {}
        kfd::AMDKFD_IOC_GET_TILE_CONFIG => {
            // The runtime sets up its image library with this. The value is Vega 10's.
            call.arguments::<kfd::TileConfig>().gb_addr_config = 0x2a11_4042;
        }
        kfd::AMDKFD_IOC_SET_TRAP_HANDLER => {
            let request: &mut kfd::SetTrapHandler = call.arguments();
            let mut devices = driver.devices();
            let (device, _) = devices.device(gpu_of(request.gpu_id))?;
            device.trap_handler.memory = request.tma_addr;
        }
        kfd::AMDKFD_IOC_SET_XNACK_MODE => {
            let request: &mut kfd::XnackMode = call.arguments();
            if request.xnack_enabled > 0 {
                return Err(libc::EPERM);
            }
            request.xnack_enabled = 0;
        }
        kfd::AMDKFD_IOC_RUNTIME_ENABLE => {
            debug::enable_runtime(&mut driver.devices(), call.arguments())?;
        }

        kfd::AMDKFD_IOC_AVAILABLE_MEMORY => {
            let request: &mut kfd::AvailableMemory = call.arguments();
            request.available = driver.devices().buffers.vram_free(gpu_of(request.gpu_id));
        }
        kfd::AMDKFD_IOC_ALLOC_MEMORY_OF_GPU => driver.devices().allocate(call.arguments())?,
        kfd::AMDKFD_IOC_FREE_MEMORY_OF_GPU => {
            driver.devices().free(call.arguments::<kfd::FreeMemory>().handle)?;
        }
        kfd::AMDKFD_IOC_EXPORT_DMABUF => {
            let request: &mut kfd::ExportDmabuf = call.arguments();
            let descriptor = driver.open(Node::Buffer(request.handle)).map_err(|_| libc::EMFILE)?;
            request.dmabuf_fd = descriptor as u32;
        }
        kfd::AMDKFD_IOC_MAP_MEMORY_TO_GPU => {
            let mut devices = driver.devices();
            on_each_gpu(call.arguments(), |handle, gpu| devices.buffers.map(handle, gpu))?;
        }
        kfd::AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU => {
            let mut devices = driver.devices();
            on_each_gpu(call.arguments(), |handle, gpu| devices.unmap(handle, gpu))?;
        }
        kfd::AMDKFD_IOC_SVM => {
            let request: kfd::Svm = *call.arguments();
            let attributes = call.array_after::<kfd::Svm, _>(request.nattr)?;
            driver.devices().buffers.shared.answer(request, attributes, driver.cards.len())?;
        }

        kfd::AMDKFD_IOC_CREATE_QUEUE => {
            driver.start_thread()?;
            driver.devices().create_queue(call.arguments())?;
            driver.wake();
        }
        kfd::AMDKFD_IOC_DESTROY_QUEUE => {
            driver.devices().destroy_queue(call.arguments::<kfd::DestroyQueue>().queue_id)?;
        }
        kfd::AMDKFD_IOC_UPDATE_QUEUE => {
            let request: &mut kfd::UpdateQueue = call.arguments();
            let is_disabled = request.queue_percentage & 0xff == 0;
            driver
                .devices()
                .change_queue(request.queue_id, |queue| queue.is_disabled = is_disabled)?;
        }
        kfd::AMDKFD_IOC_ALLOC_QUEUE_GWS => driver.devices().allocate_gws(call.arguments())?,
        kfd::AMDKFD_IOC_SET_CU_MASK => {
            let request: &mut kfd::SetCuMask = call.arguments();
            let mut devices = driver.devices();
            let (device, _, queue) = devices.queue(request.queue_id)?;
            device.gpu.set_cu_mask(queue, request.cu_mask_ptr.items(request.num_cu_mask / 32));
        }

        kfd::AMDKFD_IOC_CREATE_EVENT => driver.events.create(call.arguments())?,
        kfd::AMDKFD_IOC_DESTROY_EVENT => driver.events.destroy(event_id(call))?,
        kfd::AMDKFD_IOC_SET_EVENT => driver.events.set(event_id(call))?,
        kfd::AMDKFD_IOC_RESET_EVENT => driver.events.reset(event_id(call))?,
        kfd::AMDKFD_IOC_WAIT_EVENTS => {
            driver.wake();
            driver.events.wait(call.arguments())?;
        }

        kfd::AMDKFD_IOC_GET_QUEUE_WAVE_STATE => {
            debug::wave_state(&mut driver.devices(), call.arguments())?;
        }
        kfd::AMDKFD_IOC_DBG_TRAP => return debug::trap(&mut driver.devices(), call),
        packaged::AMDKFD_IOC_PC_SAMPLE => {
            sampling::answer(&mut driver.devices(), call.arguments())?
        }
        packaged::AMDKFD_IOC_PROFILER => profiler(driver, call.arguments())?,
        _ => return Err(libc::ENOTTY),
    }
    Ok(0)
}

fn event_id(call: &mut Call) -> u32 {
    call.arguments::<kfd::EventId>().event_id
}

/// The runtime translates time stamps by the ratio of the GPU's counter to the system's. Both are
/// given as the host's time, in whole ticks, so that this ratio is exact and never changes.
fn read_clocks(request: &mut kfd::ClockCounters) {
    request.gpu_clock_counter = device::realtime(device::nanoseconds());
    let now = request.gpu_clock_counter * (1_000_000_000 / wavetap_sim_gpu::REALTIME_HZ);
    request.cpu_clock_counter = now;
    request.system_clock_counter = now;
    request.system_clock_freq = 1_000_000_000;
}

/// Calls `action` with the buffer's handle and the number of each GPU that the request lists.
fn on_each_gpu(
    request: &mut kfd::MapMemory,
    mut action: impl FnMut(u64, usize) -> Result<(), Errno>,
) -> Result<(), Errno> {
    for &gpu_id in request.device_ids_array_ptr.items(request.n_devices).iter() {
        action(request.handle, gpu_of(gpu_id))?;
    }
    request.n_success = request.n_devices;
    Ok(())
}

fn profiler(driver: &Driver, request: &mut packaged::Profiler) -> Result<(), Errno> {
    let mut devices = driver.devices();
    let packaged::PmcSettings { gpu_id, lock, perfcount_enable } = request.pmc;
    let gpu = gpu_of(gpu_id);
    match (request.op, devices.faults().lock_errno(gpu)) {
        (packaged::KFD_IOC_PROFILER_PMC, Some(errno)) if lock != 0 => return Err(errno),
        (packaged::KFD_IOC_PROFILER_PMC, _) => {
            // The lock is the package's, so its partitions share it.
            let is_partition = driver.cards.get(gpu).is_some_and(|card| card.is_partition);
            let package = if is_partition { 0..driver.cards.len() } else { gpu..gpu + 1 };
            for member in package {
                if lock != 0 && devices.device(member)?.0.gpu.is_locked() {
                    return Err(libc::EALREADY);
                }
            }
            let (device, mut bus) = devices.device(gpu)?;
            device.gpu.lock_counters(&mut bus, lock != 0, perfcount_enable != 0);
        }
        (packaged::KFD_IOC_PROFILER_VERSION, _) => request.pmc.gpu_id = 1,
        _ => return Err(libc::EINVAL),
    }
    Ok(())
}

fn list_apertures(driver: &Driver, request: &mut kfd::ProcessApertures) {
    const LAST_OF_4_GIB: u64 = u32::MAX as u64;
    let gpus: Vec<usize> =
        (0..driver.cards.len()).filter(|&gpu| !driver.cards[gpu].is_denied).collect();
    let room = request.kfd_process_device_apertures_ptr.items(request.num_of_nodes);
    for (apertures, &gpu) in room.iter_mut().zip(&gpus) {
        *apertures = kfd::DeviceApertures {
            lds_base: SHARED_APERTURE,
            lds_limit: SHARED_APERTURE + LAST_OF_4_GIB,
            scratch_base: PRIVATE_APERTURE,
            scratch_limit: PRIVATE_APERTURE + LAST_OF_4_GIB,
            gpuvm_base: 0x1_0000,
            gpuvm_limit: (1 << 47) - 1,
            gpu_id: gpu_id(gpu),
            pad: 0,
        };
    }
    request.num_of_nodes = gpus.len() as u32;
}

//! Answers the ioctls of `/dev/kfd`.

use wavetap_sim_gpu::{PRIVATE_APERTURE, SHARED_APERTURE};

use crate::abi::{self, Call};
use crate::device::Devices;
use crate::driver::{Driver, Node};
use crate::topology::{gpu_id, gpu_of};
use crate::{Errno, debug, device, sampling};

// `AMDKFD_IOC_`.
const GET_VERSION: u8 = 0x01;
const CREATE_QUEUE: u8 = 0x02;
const DESTROY_QUEUE: u8 = 0x03;
const SET_MEMORY_POLICY: u8 = 0x04;
const GET_CLOCK_COUNTERS: u8 = 0x05;
const UPDATE_QUEUE: u8 = 0x07;
const CREATE_EVENT: u8 = 0x08;
const DESTROY_EVENT: u8 = 0x09;
const SET_EVENT: u8 = 0x0a;
const RESET_EVENT: u8 = 0x0b;
const WAIT_EVENTS: u8 = 0x0c;
const SET_SCRATCH_BACKING_VA: u8 = 0x11;
const GET_TILE_CONFIG: u8 = 0x12;
const SET_TRAP_HANDLER: u8 = 0x13;
const GET_PROCESS_APERTURES_NEW: u8 = 0x14;
const ACQUIRE_VM: u8 = 0x15;
const ALLOC_MEMORY_OF_GPU: u8 = 0x16;
const FREE_MEMORY_OF_GPU: u8 = 0x17;
const MAP_MEMORY_TO_GPU: u8 = 0x18;
const UNMAP_MEMORY_FROM_GPU: u8 = 0x19;
const SET_CU_MASK: u8 = 0x1a;
const GET_QUEUE_WAVE_STATE: u8 = 0x1b;
const SET_XNACK_MODE: u8 = 0x21;
const AVAILABLE_MEMORY: u8 = 0x23;
const EXPORT_DMABUF: u8 = 0x24;
const RUNTIME_ENABLE: u8 = 0x25;
const DBG_TRAP: u8 = 0x26;
const PC_SAMPLE: u8 = 0x85;
const PROFILER: u8 = 0x86;

/// Returns what the ioctl returns.
pub fn answer(driver: &'static Driver, call: &mut Call) -> Result<i32, Errno> {
    match call.number() {
        GET_VERSION => *call.arguments()? = abi::Version { major: 1, minor: 17 },
        GET_CLOCK_COUNTERS => {
            let now = device::nanoseconds();
            let (gpu, system_hz) = (device::realtime(now), 1_000_000_000);
            *call.arguments()? = abi::ClockCounters { gpu, cpu: now, system: now, system_hz };
        }
        GET_PROCESS_APERTURES_NEW => list_apertures(driver.cards.len(), call.arguments()?),
        // Waves keep their own scratch.
        ACQUIRE_VM | SET_MEMORY_POLICY | SET_SCRATCH_BACKING_VA => {}
        GET_TILE_CONFIG => {
            // The runtime sets up its image library with this. The value is Vega 10's.
            let request: &mut abi::TileConfig = call.arguments()?;
            request.gb_addr_config = 0x2a11_4042;
        }
        SET_TRAP_HANDLER => {
            let request: &mut abi::SetTrapHandler = call.arguments()?;
            driver.devices().device(gpu_of(request.gpu_id))?.0.trap_handler.memory = request.memory;
        }
        SET_XNACK_MODE => match call.arguments::<u32>()? {
            mode if *mode as i32 <= 0 => *mode = 0,
            _ => return Err(libc::EPERM),
        },
        RUNTIME_ENABLE => {
            // Without this capability, the runtime dumps a GPU core at each fault.
            const NO_CORE_DUMP: u32 = 1 << 31;
            const TTMP_SAVE: u32 = 1 << 1;
            let request: &mut abi::RuntimeEnable = call.arguments()?;
            request.capabilities = NO_CORE_DUMP;
            driver.devices().sets_up_ttmps = request.mode & TTMP_SAVE != 0;
            if request.mode == 0 {
                driver.devices().audit();
            }
        }

        AVAILABLE_MEMORY => {
            let request: &mut abi::AvailableMemory = call.arguments()?;
            request.bytes = driver.devices().buffers.vram_free(gpu_of(request.gpu_id));
        }
        ALLOC_MEMORY_OF_GPU => driver.devices().allocate(call.arguments()?)?,
        FREE_MEMORY_OF_GPU => driver.devices().free(*call.arguments()?)?,
        EXPORT_DMABUF => {
            let request: &mut abi::Export = call.arguments()?;
            request.descriptor =
                driver.open(Node::Buffer(request.handle)).map_err(|_| libc::EMFILE)? as u32;
        }
        number @ (MAP_MEMORY_TO_GPU | UNMAP_MEMORY_FROM_GPU) => {
            let abi::Map { handle, gpu_ids, count, done } = call.arguments()?;
            let mut devices = driver.devices();
            for gpu in gpu_ids.items(*count).iter().map(|&id| gpu_of(id)) {
                match number {
                    MAP_MEMORY_TO_GPU => devices.buffers.map(*handle, gpu)?,
                    _ => devices.unmap(*handle, gpu)?,
                }
            }
            *done = *count;
        }

        CREATE_QUEUE => {
            driver.start_thread()?;
            driver.devices().create_queue(call.arguments()?)?;
            driver.wake();
        }
        DESTROY_QUEUE => driver.devices().destroy_queue(*call.arguments()?)?,
        UPDATE_QUEUE => {
            let request: &mut abi::UpdateQueue = call.arguments()?;
            let mut devices = driver.devices();
            let (device, _, queue) = devices.queue(request.queue_id)?;
            let is_disabled = request.percentage & 0xff == 0;
            device.queues.entry(queue).and_modify(|queue| queue.is_disabled = is_disabled);
            device.gpu.suspend_queue(queue, is_disabled);
        }
        SET_CU_MASK => {
            let request: &mut abi::SetCuMask = call.arguments()?;
            let mut devices = driver.devices();
            let (device, _, queue) = devices.queue(request.queue_id)?;
            device.gpu.set_cu_mask(queue, request.mask.items(request.bits / 32));
        }

        CREATE_EVENT => driver.events.create(call.arguments()?)?,
        DESTROY_EVENT => driver.events.destroy(*call.arguments()?)?,
        SET_EVENT => driver.events.set(*call.arguments()?)?,
        RESET_EVENT => driver.events.reset(*call.arguments()?)?,
        WAIT_EVENTS => {
            driver.wake();
            driver.events.wait(call.arguments()?)?;
        }

        GET_QUEUE_WAVE_STATE => debug::wave_state(&mut driver.devices(), call.arguments()?)?,
        DBG_TRAP => return debug::trap(&mut driver.devices(), call),
        PC_SAMPLE => sampling::answer(&mut driver.devices(), call.arguments()?)?,
        PROFILER => profiler(&mut driver.devices(), call.arguments()?)?,
        _ => return Err(libc::EINVAL),
    }
    Ok(0)
}

fn profiler(devices: &mut Devices, request: &mut abi::Profiler) -> Result<(), Errno> {
    const COUNTERS: u32 = 0;
    const VERSION: u32 = 2;
    let gpu = gpu_of(request.gpu_id);
    match (request.op, devices.faults().lock_errno(gpu)) {
        (COUNTERS, Some(errno)) if request.lock != 0 => return Err(errno),
        (COUNTERS, _) => devices
            .device(gpu)?
            .0
            .gpu
            .lock_counters(request.lock != 0, request.count_all_queues != 0),
        (VERSION, _) => request.gpu_id = 1,
        _ => return Err(libc::EINVAL),
    }
    Ok(())
}

fn list_apertures(gpus: usize, request: &mut abi::Apertures) {
    const LAST_OF_4_GIB: u64 = u32::MAX as u64;
    for (gpu, aperture) in request.list.items(request.count).iter_mut().enumerate().take(gpus) {
        *aperture = abi::Aperture {
            lds: [SHARED_APERTURE, SHARED_APERTURE + LAST_OF_4_GIB],
            scratch: [PRIVATE_APERTURE, PRIVATE_APERTURE + LAST_OF_4_GIB],
            gpuvm: [0x1_0000, (1 << 47) - 1],
            gpu_id: gpu_id(gpu),
            pad: 0,
        };
    }
    request.count = gpus as u32;
}

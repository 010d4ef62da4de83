//! The GPUs with their queues and doorbells, and the driver's answers to what they report.

use std::collections::BTreeMap;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use wavetap_kfd_abi::kfd;
use wavetap_sim_gpu::{
    CopyRing, Event, Faults, Gpu, Host, Memory, MemoryFault, Progress, QueueError, QueueId,
    REALTIME_HZ, Ring, SaveArea, signal,
};

use crate::bus::Bus;
use crate::events::Events;
use crate::mapping::Mapping;
use crate::memory::Buffers;
use crate::sampling::TrapHandler;
use crate::settings::Settings;
use crate::topology::{Card, gpu_id, gpu_of};
use crate::{Errno, say};

/// Doorbells of one GPU, and so its most queues.
pub const DOORBELLS: u32 = 1024;
/// How long a reset keeps the driver locked. A real one takes seconds.
const RESET_DURATION: Duration = Duration::from_millis(300);
const NOT_RUNG: u64 = u64::MAX;

/// All that the ioctls and the GPUs' thread share.
pub struct Devices {
    pub buffers: Buffers,
    /// The process has turned on the debugger's interface.
    pub is_debugged: bool,
    /// What the runtime has announced of itself.
    pub runtime: kfd::RuntimeInfo,
    devices: Vec<Device>,
    settings: Settings,
    allocations: u64,
    events: &'static Events,
}

pub struct Device {
    pub gpu: Gpu,
    pub queues: BTreeMap<QueueId, Queue>,
    pub trap_handler: TrapHandler,
    /// The id of the render node's latest context, and of the one that holds the power state.
    pub last_context: u32,
    pub power_context: Option<u32>,
    /// When it was reset. Since then its queues run no more.
    reset_at: Option<Instant>,
    /// A wave computes ahead of its time, so its fault can be reported steps after its access.
    refused_write: Option<u64>,
    /// How long it may work without a pause, and since when it has had none, in real-time ticks.
    patience: Option<u64>,
    busy_since: Option<u64>,
    /// When it was last found unable to advance, unless it has advanced since.
    waiting_since: Option<u64>,
    /// The address of its doorbell page, which is never freed, and that page's `mmap` offset.
    doorbells: usize,
    doorbell_offset: u64,
}

/// What the driver remembers of a queue. The pointers are the addresses of its indices.
pub struct Queue {
    pub kind: u32,
    pub ring: u64,
    pub ring_bytes: u32,
    pub write_pointer: u64,
    pub read_pointer: u64,
    pub save_area: SaveArea,
    /// The runtime has suspended it.
    pub is_disabled: bool,
    /// A debugger has suspended it.
    pub is_suspended: bool,
    /// It has the global wave sync, which makes it the queue for cooperative launches.
    pub has_gws: bool,
    /// A bit for each exception that a debugger has not cleared yet.
    pub exceptions: u64,
}

impl Queue {
    fn is_stopped(&self) -> bool {
        self.is_disabled || self.is_suspended
    }

    pub fn is_aql(&self) -> bool {
        self.kind == kfd::KFD_IOC_QUEUE_TYPE_COMPUTE_AQL
    }
}

/// `CLOCK_BOOTTIME`, at which the GPUs' real-time clocks start.
pub fn nanoseconds() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

pub fn realtime(nanoseconds: u64) -> u64 {
    nanoseconds / (1_000_000_000 / REALTIME_HZ)
}

impl Devices {
    pub fn new(settings: Settings, events: &'static Events) -> Result<Self, Errno> {
        let mut buffers = Buffers::new(settings.gpus);
        let mut devices = Vec::new();
        for index in 0..settings.gpus {
            let page = Mapping::new(DOORBELLS as usize * size_of::<u64>())?;
            devices.push(Device {
                gpu: Gpu::new(&Card::config(&settings.config, index), index),
                queues: BTreeMap::new(),
                trap_handler: TrapHandler::default(),
                reset_at: None,
                refused_write: None,
                patience: settings
                    .config
                    .faults
                    .reset_after_ms(index)
                    .map(|ms| realtime(ms.saturating_mul(1_000_000))),
                busy_since: None,
                waiting_since: None,
                last_context: 0,
                power_context: None,
                doorbells: page.address(),
                doorbell_offset: buffers.add_registers(page),
            });
        }
        Ok(Self {
            buffers,
            is_debugged: false,
            runtime: kfd::RuntimeInfo::default(),
            devices,
            settings,
            allocations: 0,
            events,
        })
    }

    pub fn faults(&self) -> &Faults {
        &self.settings.config.faults
    }

    pub fn gpu_count(&self) -> usize {
        self.devices.len()
    }

    pub fn runtime_is_enabled(&self) -> bool {
        self.runtime.runtime_state == kfd::DEBUG_RUNTIME_STATE_ENABLED
    }

    /// The driver announces a reset as it begins, and cannot be opened until the reset is over.
    pub fn is_resetting(&self) -> bool {
        let mut resets = self.devices.iter().filter_map(|device| device.reset_at);
        resets.any(|began| began.elapsed() < RESET_DURATION)
    }

    pub fn has_sampler(&self) -> bool {
        self.devices.iter().any(|device| device.trap_handler.is_configured())
    }

    pub fn queue_ids(&self) -> Vec<u32> {
        let devices = self.devices.iter().zip((0..).step_by(DOORBELLS as usize));
        devices
            .flat_map(|(device, first)| device.queues.keys().map(move |id| first + id.0))
            .collect()
    }

    pub fn has_queues(&self) -> bool {
        self.devices.iter().any(|device| !device.queues.is_empty())
    }

    /// Reads the doorbells, and advances every GPU by a step.
    pub fn step(&mut self) -> Progress {
        let now = realtime(nanoseconds());
        // Time passes for an idle GPU while another works, since the one may wait for the other.
        let latest = self.devices.iter().map(|device| device.gpu.realtime()).max().unwrap_or(0);
        for device in &mut self.devices {
            device.gpu.catch_up(latest);
        }
        let steps = (0..self.devices.len()).flat_map(|index| {
            self.device(index).map(|(device, mut bus)| device.step(&mut bus, now))
        });
        steps.max().unwrap_or(Progress::Idle)
    }

    pub fn audit(&mut self) {
        for index in 0..self.devices.len() {
            if let Ok((device, mut bus)) = self.device(index) {
                device.gpu.audit(&mut bus);
            }
        }
    }

    pub fn allocate(&mut self, request: &mut kfd::AllocateMemory) -> Result<(), Errno> {
        self.allocations += 1;
        if self.faults().refuses_allocation(self.allocations, request.size) {
            return Err(libc::ENOMEM);
        }
        self.buffers.allocate(request)
    }

    pub fn unmap(&mut self, handle: u64, gpu: usize) -> Result<(), Errno> {
        if let Some(range) = self.buffers.mapped_range(handle, gpu)? {
            let (device, mut bus) = self.device(gpu)?;
            device.gpu.release(&mut bus, &range);
        }
        self.buffers.unmap(handle, gpu)
    }

    pub fn free(&mut self, handle: u64) -> Result<(), Errno> {
        (0..self.devices.len()).try_for_each(|gpu| self.unmap(handle, gpu))?;
        self.buffers.free(handle)
    }

    pub fn create_queue(&mut self, request: &mut kfd::CreateQueue) -> Result<(), Errno> {
        let (index, lacks_ttmp_setup) = (gpu_of(request.gpu_id), self.runtime.ttmp_setup == 0);
        // The runtime cannot translate a time stamp from before it started. After this, the clocks
        // never follow the host's again: the time between two events would hold the host's delays.
        if !self.has_queues() {
            let now = realtime(nanoseconds());
            for device in &mut self.devices {
                device.gpu.catch_up(now + 1);
            }
        }
        let (device, mut bus) = self.device(index)?;
        if device.queues.len() == DOORBELLS as usize {
            return Err(libc::ENOMEM);
        }
        let (base, bytes) = (request.ring_base_address, u64::from(request.ring_size));
        let read_pointer = request.read_pointer_address;
        if bytes < 64 || !bytes.is_power_of_two() {
            return Err(libc::EINVAL);
        }
        let id = match request.queue_type {
            kfd::KFD_IOC_QUEUE_TYPE_COMPUTE_AQL => {
                let descriptor = read_pointer.wrapping_sub(Ring::READ_INDEX);
                device.gpu.create_queue(&mut bus, Ring { base, slots: bytes / 64, descriptor })
            }
            kfd::KFD_IOC_QUEUE_TYPE_SDMA
            | kfd::KFD_IOC_QUEUE_TYPE_SDMA_XGMI
            | kfd::KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID => {
                device.gpu.create_copy_queue(CopyRing { base, bytes, read_pointer })
            }
            _ => return Err(libc::EINVAL),
        };
        device.doorbell(id).store(NOT_RUNG, SeqCst);
        let queue = Queue {
            kind: request.queue_type,
            ring: base,
            ring_bytes: request.ring_size,
            write_pointer: request.write_pointer_address,
            read_pointer,
            save_area: SaveArea {
                address: request.ctx_save_restore_address,
                bytes: request.ctx_save_restore_size,
                control_stack_bytes: request.ctl_stack_size,
                lacks_ttmp_setup,
            },
            is_disabled: false,
            is_suspended: false,
            has_gws: false,
            exceptions: kfd::exception_mask(kfd::EC_QUEUE_NEW),
        };
        device.queues.insert(id, queue);
        request.queue_id = index as u32 * DOORBELLS + id.0;
        request.doorbell_offset = device.doorbell_offset + 8 * u64::from(id.0);
        Ok(())
    }

    pub fn destroy_queue(&mut self, queue_id: u32) -> Result<(), Errno> {
        let (device, mut bus, id) = self.queue(queue_id)?;
        device.queues.remove(&id);
        device.gpu.destroy_queue(&mut bus, id);
        Ok(())
    }

    /// Only one of a process's queues on a GPU can have the global wave sync.
    pub fn allocate_gws(&mut self, request: &mut kfd::AllocateQueueGws) -> Result<(), Errno> {
        let wants_gws = request.num_gws != 0;
        let (device, ..) = self.queue(request.queue_id)?;
        if wants_gws && device.queues.values().any(|queue| queue.has_gws) {
            return Err(libc::EBUSY);
        }
        request.first_gws = 0;
        self.change_queue(request.queue_id, |queue| queue.has_gws = wants_gws)
    }

    /// Changes what the driver knows of a queue, and stops or restarts the queue accordingly.
    pub fn change_queue(
        &mut self,
        queue_id: u32,
        change: impl FnOnce(&mut Queue),
    ) -> Result<(), Errno> {
        let (device, _, id) = self.queue(queue_id)?;
        let queue = device.queues.get_mut(&id).ok_or(libc::EINVAL)?;
        let was_stopped = queue.is_stopped();
        change(queue);
        if queue.is_stopped() != was_stopped {
            device.gpu.suspend_queue(id, queue.is_stopped());
        }
        Ok(())
    }

    /// Looks up the id that the runtime has for a queue.
    pub fn queue(&mut self, queue_id: u32) -> Result<(&mut Device, Bus<'_>, QueueId), Errno> {
        let (device, bus) = self.device((queue_id / DOORBELLS) as usize)?;
        let id = QueueId(queue_id % DOORBELLS);
        device.queues.contains_key(&id).then_some((device, bus, id)).ok_or(libc::EINVAL)
    }

    pub fn device(&mut self, index: usize) -> Result<(&mut Device, Bus<'_>), Errno> {
        let device = self.devices.get_mut(index).ok_or(libc::EINVAL)?;
        let (memory, journal) = (self.buffers.view(index), self.settings.journal.as_ref());
        let (alarms, samples) = Default::default();
        Ok((
            device,
            Bus {
                index,
                memory,
                events: self.events,
                journal,
                alarms,
                samples,
                refused_write: None,
            },
        ))
    }
}

impl Device {
    fn step(&mut self, bus: &mut Bus, now: u64) -> Progress {
        if self.reset_at.is_some() {
            return Progress::Idle;
        }
        // A real GPU's cycle counters do not stop while it waits for the host. The time that this
        // thread takes over a step, or loses to other threads between two, is not the GPU's.
        if let Some(since) = self.waiting_since {
            self.gpu.count_waiting_time(now - since);
        }
        for (&id, queue) in &self.queues {
            let doorbell = self.doorbell(id);
            if doorbell.load(SeqCst) != NOT_RUNG {
                let rung = doorbell.swap(NOT_RUNG, SeqCst);
                bus.memory.forget_host_pages();
                // Between two polls a slow producer can overwrite a higher index with its own.
                let written =
                    signal::load(bus, queue.write_pointer).ok().filter(|_| queue.is_aql());
                let last = written.map_or(0, u64::from_le_bytes).saturating_sub(1);
                self.gpu.ring_doorbell(bus, id, rung.max(last));
            }
        }
        let has_room = self.trap_handler.backlog.is_empty();
        let progress = if has_room { self.gpu.step(bus) } else { self.gpu.step_queues(bus) };
        self.trap_handler.backlog.extend(bus.samples.drain(..));
        self.trap_handler.store(bus);
        self.refused_write = bus.refused_write.or(self.refused_write);
        for alarm in std::mem::take(&mut bus.alarms) {
            match alarm {
                Event::MemoryFault { address, read_only } => {
                    let is_write = read_only || self.refused_write == Some(address);
                    bus.events.raise_memory_fault(gpu_id(bus.index), address, !read_only, is_write);
                }
                Event::QueueError { queue, error } => {
                    // A queue with no save area has nobody to tell.
                    let _ = self.raise_queue_error(bus, queue, &error);
                }
                _ => {}
            }
        }
        self.waiting_since = (progress != Progress::Advanced).then_some(now);
        self.busy_since = (progress == Progress::Advanced).then(|| self.busy_since.unwrap_or(now));
        if self
            .patience
            .zip(self.busy_since)
            .is_some_and(|(patience, since)| now - since > patience)
        {
            self.reset_at = Some(Instant::now());
            bus.events.raise_hang(gpu_id(bus.index));
        }
        progress
    }

    fn raise_queue_error(
        &mut self,
        bus: &mut Bus,
        queue: QueueId,
        error: &QueueError,
    ) -> Result<(), MemoryFault> {
        let code = match error {
            QueueError::Trap { id: 2 } => kfd::EC_QUEUE_WAVE_ABORT,
            QueueError::Trap { .. } => kfd::EC_QUEUE_WAVE_TRAP,
            QueueError::IllegalInstruction { .. } => kfd::EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION,
            QueueError::Unsupported { .. } => {
                say(error);
                kfd::EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION
            }
            QueueError::Aperture { .. } => kfd::EC_QUEUE_WAVE_APERTURE_VIOLATION,
            QueueError::LdsSize => kfd::EC_QUEUE_PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID,
            QueueError::NoKernel => kfd::EC_QUEUE_PACKET_DISPATCH_CODE_INVALID,
            QueueError::PacketType { .. } => kfd::EC_QUEUE_PACKET_UNSUPPORTED,
            QueueError::Dimensions => kfd::EC_QUEUE_PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID,
            QueueError::Registers => kfd::EC_QUEUE_PACKET_DISPATCH_REGISTER_INVALID,
            QueueError::VendorPacket => kfd::EC_QUEUE_PACKET_VENDOR_UNSUPPORTED,
        };
        let Some(queue) = self.queues.get(&queue) else { return Ok(()) };
        // The header of the save area says where the runtime wants to hear of errors.
        let field = |offset: usize| queue.save_area.address + offset as u64;
        let payload = signal::load(bus, field(offset_of!(kfd::SaveAreaHeader, err_payload_addr)))?;
        let event_id = signal::load(bus, field(offset_of!(kfd::SaveAreaHeader, err_event_id)))?;
        bus.update(u64::from_le_bytes(payload), 8, &|codes| codes | kfd::exception_mask(code))?;
        bus.interrupt(u32::from_le_bytes(event_id));
        Ok(())
    }

    fn doorbell(&self, queue: QueueId) -> &'static AtomicU64 {
        let slot = (queue.0 % DOORBELLS) as usize;
        // SAFETY: the page holds this many words, and is never freed.
        unsafe { AtomicU64::from_ptr((self.doorbells as *mut u64).add(slot)) }
    }
}

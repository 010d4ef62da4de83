//! The GPUs with their queues and doorbells, and the driver's answers to what they report.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use wavetap_sim_gpu::{
    CopyRing, Event, Faults, Gpu, Host, Memory, MemoryFault, Progress, QueueError, QueueId,
    REALTIME_HZ, Ring, SaveArea, signal,
};

use crate::abi::{Allocate, CreateQueue};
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
const NOT_RUNG: u64 = u64::MAX;

// `KFD_IOC_QUEUE_TYPE_`.
const SDMA: u32 = 1;
const AQL: u32 = 2;
const SDMA_BY_ENGINE: u32 = 4;

/// Offsets in the header of a queue's save area.
const ERROR_PAYLOAD: u64 = 24;
const ERROR_EVENT: u64 = 32;

/// All that the ioctls and the GPUs' thread share.
pub struct Devices {
    pub buffers: Buffers,
    /// The process has turned on the debugger's interface.
    pub is_debugged: bool,
    /// The runtime has asked that every wave be told its dispatch and workgroup.
    pub sets_up_ttmps: bool,
    devices: Vec<Device>,
    settings: Settings,
    allocations: u64,
    events: &'static Events,
}

pub struct Device {
    pub gpu: Gpu,
    pub queues: BTreeMap<QueueId, Queue>,
    pub trap_handler: TrapHandler,
    /// Its waves are gone, and its queues run no more.
    pub was_reset: bool,
    /// How long it may work without a pause, and since when it has had none, in real-time ticks.
    patience: Option<u64>,
    busy_since: Option<u64>,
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
    /// A bit for each exception code that it has raised.
    pub exceptions: u64,
}

impl Queue {
    pub fn is_aql(&self) -> bool {
        self.kind == AQL
    }
}

/// `CLOCK_BOOTTIME`, from which the GPUs' real-time clocks are set.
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
                was_reset: false,
                patience: settings
                    .config
                    .faults
                    .reset_after_ms(index)
                    .map(|ms| realtime(ms.saturating_mul(1_000_000))),
                busy_since: None,
                doorbells: page.address(),
                doorbell_offset: buffers.add_registers(page),
            });
        }
        Ok(Self {
            buffers,
            is_debugged: false,
            sets_up_ttmps: false,
            devices,
            settings,
            allocations: 0,
            events,
        })
    }

    pub fn faults(&self) -> &Faults {
        &self.settings.config.faults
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

    pub fn allocate(&mut self, request: &mut Allocate) -> Result<(), Errno> {
        self.allocations += 1;
        if self.faults().refuses_allocation(self.allocations, request.bytes) {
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

    pub fn create_queue(&mut self, request: &mut CreateQueue) -> Result<(), Errno> {
        let (index, lacks_ttmp_setup) = (gpu_of(request.gpu_id), !self.sets_up_ttmps);
        let (device, mut bus) = self.device(index)?;
        if device.queues.len() == DOORBELLS as usize {
            return Err(libc::ENOMEM);
        }
        let (base, bytes) = (request.ring, u64::from(request.ring_bytes));
        let id = match request.kind {
            _ if bytes < 64 => return Err(libc::EINVAL),
            AQL => {
                let descriptor = request.read_pointer.wrapping_sub(Ring::READ_INDEX);
                device.gpu.create_queue(&mut bus, Ring { base, slots: bytes / 64, descriptor })
            }
            SDMA..=SDMA_BY_ENGINE => {
                let read_pointer = request.read_pointer;
                device.gpu.create_copy_queue(CopyRing { base, bytes, read_pointer })
            }
            _ => return Err(libc::EINVAL),
        };
        device.doorbell(id).store(NOT_RUNG, SeqCst);
        let CreateQueue { kind, ring, ring_bytes, write_pointer, read_pointer, .. } = *request;
        let save_area = SaveArea {
            address: request.save_area,
            bytes: request.save_area_bytes,
            control_stack_bytes: request.control_stack_bytes,
            lacks_ttmp_setup,
        };
        let queue = Queue {
            kind,
            ring,
            ring_bytes,
            write_pointer,
            read_pointer,
            save_area,
            is_disabled: false,
            exceptions: 0,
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
        Ok((device, Bus { index, memory, events: self.events, journal, alarms, samples }))
    }
}

impl Device {
    fn step(&mut self, bus: &mut Bus, now: u64) -> Progress {
        if self.was_reset {
            return Progress::Idle;
        }
        for (&id, queue) in &self.queues {
            let doorbell = self.doorbell(id);
            if doorbell.load(SeqCst) != NOT_RUNG {
                let rung = doorbell.swap(NOT_RUNG, SeqCst);
                // Between two polls a slow producer can overwrite a higher index with its own.
                let written =
                    signal::load(bus, queue.write_pointer).ok().filter(|_| queue.is_aql());
                let last = written.map_or(0, u64::from_le_bytes).saturating_sub(1);
                self.gpu.ring_doorbell(bus, id, rung.max(last));
            }
        }
        self.gpu.catch_up(now);
        let has_room = self.trap_handler.backlog.is_empty();
        let progress = if has_room { self.gpu.step(bus) } else { self.gpu.step_queues(bus) };
        self.trap_handler.backlog.extend(bus.samples.drain(..));
        self.trap_handler.store(bus, false);
        for alarm in std::mem::take(&mut bus.alarms) {
            match alarm {
                Event::MemoryFault { address, read_only } => {
                    bus.events.raise_memory_fault(gpu_id(bus.index), address, read_only);
                }
                Event::QueueError { queue, error } => {
                    // A queue with no save area has nobody to tell.
                    let _ = self.raise_queue_error(bus, queue, &error);
                }
                _ => {}
            }
        }
        self.busy_since = (progress == Progress::Advanced).then(|| self.busy_since.unwrap_or(now));
        if self
            .patience
            .zip(self.busy_since)
            .is_some_and(|(patience, since)| now - since > patience)
        {
            self.was_reset = true;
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
        // `kfd_dbg_trap_exception_code`.
        let code = match error {
            QueueError::Trap { id: 2 } => 1,
            QueueError::Trap { .. } => 2,
            QueueError::IllegalInstruction { .. } => 4,
            QueueError::Unsupported { .. } => {
                say(error);
                4
            }
            QueueError::Aperture { .. } => 6,
            QueueError::LdsSize => 17,
            QueueError::NoKernel => 18,
            QueueError::PacketType { .. } => 20,
            QueueError::Dimensions => 21,
            QueueError::Registers => 22,
            QueueError::VendorPacket => 23,
        };
        let Some(queue) = self.queues.get_mut(&queue) else { return Ok(()) };
        queue.exceptions |= 1 << (code - 1);
        let header = queue.save_area.address;
        let payload = u64::from_le_bytes(signal::load(bus, header + ERROR_PAYLOAD)?);
        let event_id = u32::from_le_bytes(signal::load(bus, header + ERROR_EVENT)?);
        bus.update(payload, 8, &|codes| codes | queue.exceptions)?;
        bus.interrupt(event_id);
        Ok(())
    }

    fn doorbell(&self, queue: QueueId) -> &'static AtomicU64 {
        let slot = (queue.0 % DOORBELLS) as usize;
        // SAFETY: the page holds this many words, and is never freed.
        unsafe { AtomicU64::from_ptr((self.doorbells as *mut u64).add(slot)) }
    }
}

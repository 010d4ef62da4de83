//! GPUs, their memory and a minimal driver, all in one value and with no threads.

mod code;
mod memory;
mod samples;

use std::collections::{BTreeMap, VecDeque};

use wavetap_hw::aql::Packet;

pub use self::code::{Kernel, LoadedCode};
use self::memory::SparseMemory;
use self::samples::SampleBuffer;
pub use self::samples::{Marker, Samples};
use crate::{
    Config, Entry, Event, Faults, Gpu, Host, Journal, Memory, MemoryFault, Progress, QueueId, Ring,
    Sample, SaveArea, SaveError, signal,
};

const PACKET_BYTES: u64 = size_of::<Packet>() as u64;
/// Room for an `amd_queue_t`, which lies after the ring.
const DESCRIPTOR_BYTES: u64 = 256;

/// Several GPUs that share one address space. Nothing happens between calls to [`Self::step`].
#[derive(Debug)]
pub struct Machine {
    gpus: Vec<Gpu>,
    board: Board,
    queues: BTreeMap<Queue, Producer>,
    faults: Faults,
    allocations: u64,
}

/// A queue of a [`Machine`]. The id of a destroyed queue is used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Queue {
    pub gpu: usize,
    pub id: QueueId,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot allocate {0} bytes")]
    OutOfMemory(u64),
    #[error(transparent)]
    Memory(#[from] MemoryFault),
    #[error("there is no GPU {0}")]
    NoSuchGpu(usize),
    #[error("GPU {} has no queue {}", .0.gpu, .0.id.0)]
    NoSuchQueue(Queue),
    #[error("cannot load the code object: {0}")]
    CodeObject(String),
    #[error("the driver refused, with errno {errno}")]
    Refused { errno: i32 },
    #[error("cannot save the waves: {0}")]
    Save(#[from] SaveError),
}

/// A queue's save area, as the driver fills it on request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavedWaves {
    /// The copy of each XCC, up to the end of its wave state.
    pub areas: Vec<Vec<u8>>,
}

/// Everything but the GPUs.
#[derive(Debug, Default)]
struct Board {
    memory: SparseMemory,
    interposed: bool,
    journal: Journal,
    samples: BTreeMap<usize, SampleBuffer>,
    /// The GPU that is being served.
    gpu: usize,
}

/// The writing end of a queue.
#[derive(Debug)]
struct Producer {
    ring: Ring,
    /// Packets that have been submitted, and those of them that have entered the ring. An
    /// intercept marker is neither, since the GPU never sees it.
    submitted: u64,
    written: u64,
    /// Packets that wait for room in the ring.
    backlog: VecDeque<Packet>,
}

impl Machine {
    /// The packets that the ring of each queue holds.
    pub const RING_SLOTS: u64 = 64;

    pub fn new(config: &Config, gpus: usize) -> Self {
        Self {
            gpus: (0..gpus).map(|index| Gpu::new(config, index)).collect(),
            board: Board::default(),
            queues: BTreeMap::new(),
            faults: config.faults.clone(),
            allocations: 0,
        }
    }

    pub fn gpus(&self) -> &[Gpu] {
        &self.gpus
    }

    /// Stands for the edit to the runtime's function table that interposes queue creation.
    pub fn set_queues_interposed(&mut self, interposed: bool) {
        self.board.interposed = interposed;
    }

    /// Zeroed, page-aligned memory that every GPU can reach. Untouched pages cost nothing, and a
    /// freed address is used again at once.
    pub fn allocate(&mut self, bytes: u64) -> Result<u64, Error> {
        self.allocations += 1;
        let refused = self.faults.refuses_allocation(self.allocations, bytes);
        let address = if refused { None } else { self.board.memory.allocate(bytes) };
        address.ok_or(Error::OutOfMemory(bytes))
    }

    /// Frees memory, a signal, or a code object by its base.
    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        let range = self.board.memory.range_of(address)?;
        for (index, gpu) in self.gpus.iter_mut().enumerate() {
            gpu.release(self.board.serving(index), &range);
        }
        self.board.memory.free(address);
        Ok(())
    }

    /// How many allocations, signals, queues and code objects have not been freed.
    pub fn live_allocations(&self) -> usize {
        self.board.memory.count()
    }

    pub fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Error> {
        Ok(self.board.memory.read(address, into)?)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        Ok(self.board.memory.write(address, bytes)?)
    }

    /// Returns the handle that packets name.
    pub fn create_signal(&mut self, value: i64) -> Result<u64, Error> {
        let handle = self.allocate(signal::BYTES)?;
        self.set_signal(handle, value).map(|()| handle)
    }

    pub fn signal(&self, handle: u64) -> Result<i64, Error> {
        Ok(self.read_u64(handle.wrapping_add(signal::VALUE))? as i64)
    }

    pub fn set_signal(&mut self, handle: u64, value: i64) -> Result<(), Error> {
        self.write(handle.wrapping_add(signal::VALUE), &value.to_le_bytes())
    }

    /// When the last packet that completed the signal started and ended, in real-time ticks.
    pub fn signal_times(&self, handle: u64) -> Result<[u64; 2], Error> {
        let [start, end] = signal::TIMES.map(|offset| self.read_u64(handle.wrapping_add(offset)));
        Ok([start?, end?])
    }

    pub fn create_queue(&mut self, gpu: usize) -> Result<Queue, Error> {
        self.gpus.get(gpu).ok_or(Error::NoSuchGpu(gpu))?;
        let base = self.allocate(Self::RING_SLOTS * PACKET_BYTES + DESCRIPTOR_BYTES)?;
        let ring = Ring {
            base,
            slots: Self::RING_SLOTS,
            descriptor: base + Self::RING_SLOTS * PACKET_BYTES,
        };
        self.write(ring.descriptor + Ring::PROPERTIES, &Ring::PROFILING.to_le_bytes())?;
        let queue = Queue { gpu, id: self.gpus[gpu].create_queue(self.board.serving(gpu), ring) };
        self.queues
            .insert(queue, Producer { ring, submitted: 0, written: 0, backlog: VecDeque::new() });
        Ok(queue)
    }

    /// Drops the queue with whatever it has not finished.
    pub fn destroy_queue(&mut self, queue: Queue) -> Result<(), Error> {
        let producer = self.queues.remove(&queue).ok_or(Error::NoSuchQueue(queue))?;
        self.gpus[queue.gpu].destroy_queue(self.board.serving(queue.gpu), queue.id);
        self.free(producer.ring.base)
    }

    /// Restricts the queue to the units whose bits are set, in the order of
    /// [`Shape::places`](crate::Shape::places).
    pub fn set_cu_mask(&mut self, queue: Queue, mask: &[u32]) -> Result<(), Error> {
        self.queues.get(&queue).ok_or(Error::NoSuchQueue(queue))?;
        self.gpus[queue.gpu].set_cu_mask(queue.id, mask);
        Ok(())
    }

    /// Suspends the queue for good, and returns its waves.
    pub fn save_waves(&mut self, queue: Queue) -> Result<SavedWaves, Error> {
        const WAVE_STATE_END: u64 = 8;
        self.queues.get(&queue).ok_or(Error::NoSuchQueue(queue))?;
        let (bytes, control_stack_bytes) = (128 << 20, 64 << 10);
        let xccs = u64::from(self.gpus[queue.gpu].shape().topology.xcc_count);
        let size = xccs * u64::from(bytes);
        let address = self.board.memory.allocate(size).ok_or(Error::OutOfMemory(size))?;
        let gpu = &mut self.gpus[queue.gpu];
        gpu.suspend_queue(queue.id, true);
        let saved = gpu.save_waves(
            self.board.serving(queue.gpu),
            queue.id,
            SaveArea { address, bytes, control_stack_bytes, lacks_ttmp_setup: false },
        );
        let areas = saved.map_err(Error::from).and_then(|_| {
            let copies = (address..address + size).step_by(bytes as usize).map(|base| {
                let mut area = vec![0; self.read_u64(base + WAVE_STATE_END)? as u32 as usize];
                self.read(base, &mut area).map(|()| area)
            });
            copies.collect()
        });
        self.board.memory.free(address);
        Ok(SavedWaves { areas: areas? })
    }

    /// Stands for the driver's profiler lock, which can also have the SQ counters see every queue.
    pub fn lock_counters(&mut self, gpu: usize, all_queues: bool) -> Result<(), Error> {
        if let Some(errno) = self.faults.lock_errno(gpu) {
            return Err(Error::Refused { errno });
        }
        self.gpus.get_mut(gpu).ok_or(Error::NoSuchGpu(gpu))?.lock_counters(
            self.board.serving(gpu),
            true,
            all_queues,
        );
        Ok(())
    }

    pub fn unlock_counters(&mut self, gpu: usize) -> Result<(), Error> {
        self.gpus.get_mut(gpu).ok_or(Error::NoSuchGpu(gpu))?.lock_counters(
            self.board.serving(gpu),
            false,
            false,
        );
        Ok(())
    }

    pub fn set_stable_power(&mut self, gpu: usize, is_stable: bool) -> Result<(), Error> {
        if let Some(errno) = self.faults.power_errno(gpu) {
            return Err(Error::Refused { errno });
        }
        let device = self.gpus.get_mut(gpu).ok_or(Error::NoSuchGpu(gpu))?;
        device.set_stable_power(self.board.serving(gpu), is_stable);
        Ok(())
    }

    /// Appends a packet, and returns its number in the queue. A queue is never full.
    pub fn submit(&mut self, queue: Queue, packet: Packet) -> Result<u64, Error> {
        let producer = self.queues.get_mut(&queue).ok_or(Error::NoSuchQueue(queue))?;
        let index = producer.submitted;
        if packet.intercept_marker_data().is_none() {
            producer.submitted += 1;
        }
        producer.backlog.push_back(packet);
        producer.feed(queue, &mut self.gpus[queue.gpu], &mut self.board)?;
        Ok(index)
    }

    /// Advances every GPU by one step.
    pub fn step(&mut self) -> Progress {
        (0..self.gpus.len()).map(|gpu| self.step_gpu(gpu)).max().unwrap_or(Progress::Idle)
    }

    /// Advances one GPU by one step: a packet of each queue, and a few hundred cycles.
    pub fn step_gpu(&mut self, index: usize) -> Progress {
        let Some(gpu) = self.gpus.get_mut(index) else { return Progress::Idle };
        for (&queue, producer) in self.queues.iter_mut().filter(|(queue, _)| queue.gpu == index) {
            // The GPU reports a ring that was freed, when it reads it.
            let _ = producer.feed(queue, gpu, &mut self.board);
        }
        gpu.step(self.board.serving(index))
    }

    /// Steps until no GPU advances. [`Progress::Stalled`] then means that only the host can end a
    /// wait, or that a GPU is wedged. Like a real GPU, this never finishes an endless kernel.
    pub fn run(&mut self) -> Progress {
        loop {
            match self.step() {
                Progress::Advanced => {}
                rest => return rest,
            }
        }
    }

    /// Steps until the signal is 0, and says whether it got there before the GPUs stopped.
    pub fn wait(&mut self, signal: u64) -> Result<bool, Error> {
        while self.signal(signal)? != 0 && self.step() == Progress::Advanced {}
        Ok(self.signal(signal)? == 0)
    }

    pub fn journal(&self) -> &Journal {
        &self.board.journal
    }

    /// Empties the journal, which otherwise grows with every dispatch.
    pub fn take_journal(&mut self) -> Journal {
        std::mem::take(&mut self.board.journal)
    }

    /// Journals a violation for hardware that is still running, as at the end of a process.
    pub fn audit(&mut self) -> &Journal {
        for (index, gpu) in self.gpus.iter().enumerate() {
            gpu.audit(self.board.serving(index));
        }
        self.journal()
    }

    fn read_u64(&self, address: u64) -> Result<u64, Error> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).map(|()| u64::from_le_bytes(bytes))
    }
}

impl Producer {
    /// Moves packets from the backlog to the ring while there is room.
    fn feed(&mut self, queue: Queue, gpu: &mut Gpu, board: &mut Board) -> Result<(), MemoryFault> {
        while let Some(packet) = self.backlog.front() {
            let read = signal::load(board, self.ring.descriptor + Ring::READ_INDEX)?;
            let read_index = u64::from_le_bytes(read);
            if self.written - read_index == self.ring.slots {
                break;
            }
            if let Some(data) = packet.intercept_marker_data() {
                if gpu.is_sampling() {
                    let realtime = gpu.realtime();
                    let marker = Marker { queue, data, index: self.written, read_index, realtime };
                    board.samples.entry(queue.gpu).or_default().push_marker(marker);
                }
                self.backlog.pop_front();
                continue;
            }
            board.write(self.ring.slot(self.written), &packet.0)?;
            gpu.ring_doorbell(board.serving(queue.gpu), queue.id, self.written);
            self.backlog.pop_front();
            self.written += 1;
        }
        Ok(())
    }
}

impl Board {
    fn serving(&mut self, gpu: usize) -> &mut dyn Host {
        self.gpu = gpu;
        self
    }
}

impl Memory for Board {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), MemoryFault> {
        self.memory.read(address, into)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryFault> {
        self.memory.write(address, bytes)
    }
}

impl Host for Board {
    fn queues_interposed(&self) -> bool {
        self.interposed
    }

    /// Nobody sleeps on this machine.
    fn interrupt(&mut self, _event_id: u32) {}

    fn deliver(&mut self, sample: Sample) {
        self.samples.entry(self.gpu).or_default().push(sample);
    }

    fn report(&mut self, event: Event) {
        self.journal.entries.push(Entry { gpu: self.gpu, event });
    }

    fn view(&self) -> Box<dyn crate::MemoryView + '_> {
        Box::new(&self.memory)
    }
}

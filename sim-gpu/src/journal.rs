//! The GPUs' own account of a run, by which tests judge a profiler.

use serde::{Deserialize, Serialize};

use crate::QueueId;

/// What the GPUs of one machine reported, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Journal {
    pub entries: Vec<Entry>,
}

/// One line of a journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub gpu: usize,
    #[serde(flatten)]
    pub event: Event,
}

/// Something that a GPU did or suffered. `engines` has a bit for each shader engine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    QueueCreated {
        queue: QueueId,
    },
    QueueDestroyed {
        queue: QueueId,
    },
    /// `index` is the packet's number in its queue.
    DispatchStarted {
        queue: QueueId,
        index: u64,
        kernel_object: u64,
        cycle: u64,
    },
    DispatchEnded {
        queue: QueueId,
        index: u64,
        waves: u64,
        instructions: u64,
        cycle: u64,
    },
    /// A PM4 stream wrote profiling registers, if only to place a marker.
    Programmed {
        queue: QueueId,
    },
    TraceStarted {
        engines: u64,
    },
    TraceStopped {
        engines: u64,
    },
    CountersStarted,
    CountersStopped,
    /// A counter was read whose event the simulator does not count.
    CounterNotModelled,
    CountersLocked,
    CountersUnlocked,
    PowerState {
        is_stable: bool,
    },
    SamplingStarted,
    /// A dispatch that has just ended gave this many samples, which is not 0.
    DispatchSampled {
        queue: QueueId,
        index: u64,
        samples: u64,
    },
    /// `samples` includes the invalid ones, and those that found no room. `residency` has each
    /// address with the cycles that waves spent there, if waves are being recorded.
    SamplingStopped {
        samples: u64,
        invalid: u64,
        residency: Vec<(u64, u64)>,
    },
    /// A wave ended on a traced compute unit.
    Wave(WaveRecord),
    /// The command processor has stopped for good.
    Wedged,
    /// The GPU has stopped all its queues.
    MemoryFault {
        address: u64,
        read_only: bool,
    },
    /// The GPU has stopped one queue.
    QueueError {
        queue: QueueId,
        error: QueueError,
    },
    Violation {
        rule: Violation,
    },
}

/// Something that a profiler must never do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Violation {
    #[error("profiling hardware was programmed before queues were interposed")]
    ProgrammedEarly,
    #[error("a trace or a sampler was started while it was running")]
    DoubleStart,
    #[error("a trace was stopped while none was running")]
    StopWithoutStart,
    #[error("a stream left register accesses steered to one unit")]
    LeftSteered,
    #[error("memory at {address:#x} was freed while the GPU was using it")]
    FreedInUse { address: u64 },
    #[error("a trace was left running")]
    TraceLeftRunning,
    #[error("counters were left running or locked")]
    CountersLeftRunning,
    #[error("a sampler was left running")]
    SamplerLeftRunning,
    #[error("a sampler and counters ran together")]
    SamplingWithCounters,
}

/// Why a queue cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum QueueError {
    #[error("a wave executed s_trap {id}")]
    Trap { id: u8 },
    #[error("a wave met the illegal instruction {word:#010x}")]
    IllegalInstruction { word: u32 },
    #[error("a wave accessed {address:#x}, which is misaligned or outside its aperture")]
    Aperture { address: u64 },
    #[error("a workgroup is empty or has more than 1024 work-items")]
    Dimensions,
    #[error("a workgroup asks for more LDS than a compute unit has")]
    LdsSize,
    #[error("a workgroup needs more registers than a compute unit has")]
    Registers,
    #[error("a dispatch names no kernel")]
    NoKernel,
    #[error("a packet has the unknown type {kind}")]
    PacketType { kind: u8 },
    #[error("a vendor packet or its PM4 stream is malformed")]
    VendorPacket,
    /// A gap in the simulator, and no fault of the program.
    #[error("the simulator does not implement {name}")]
    Unsupported { name: String },
}

/// What one traced wave executed. Times are cycles since its engine's trace started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WaveRecord {
    pub engine: u32,
    pub unit: u32,
    pub simd: u32,
    pub slot: u32,
    pub begin: u64,
    pub end: u64,
    pub instructions: Vec<Executed>,
}

/// One instruction of a [`WaveRecord`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Executed {
    pub pc: u64,
    /// When the wave reached it.
    pub reached: u64,
    /// When it issued, or when the wait or barrier ended.
    pub issued: u64,
}

impl Journal {
    /// Reads the JSON lines that the simulated driver writes.
    pub fn parse(lines: &str) -> serde_json::Result<Self> {
        let entries = lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        Ok(Self { entries })
    }

    /// The events of one GPU.
    pub fn of(&self, gpu: usize) -> impl Iterator<Item = &Event> {
        self.entries.iter().filter(move |entry| entry.gpu == gpu).map(|entry| &entry.event)
    }

    /// The events of all GPUs.
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.entries.iter().map(|entry| &entry.event)
    }

    pub fn trace_starts(&self, gpu: usize) -> usize {
        self.of(gpu).filter(|event| matches!(event, Event::TraceStarted { .. })).count()
    }

    pub fn trace_stops(&self, gpu: usize) -> usize {
        self.of(gpu).filter(|event| matches!(event, Event::TraceStopped { .. })).count()
    }

    /// Whether anything touched the profiling hardware of `gpu`.
    pub fn programmed(&self, gpu: usize) -> bool {
        self.of(gpu).any(|event| matches!(event, Event::Programmed { .. }))
    }

    /// Whether any GPU wedged.
    pub fn wedged(&self) -> bool {
        self.events().any(|event| *event == Event::Wedged)
    }

    pub fn violations(&self) -> Vec<Violation> {
        let rule =
            |event: &Event| if let Event::Violation { rule } = event { Some(*rule) } else { None };
        self.events().filter_map(rule).collect()
    }

    pub fn waves(&self, gpu: usize) -> impl Iterator<Item = &WaveRecord> {
        self.of(gpu)
            .filter_map(|event| if let Event::Wave(wave) = event { Some(wave) } else { None })
    }
}

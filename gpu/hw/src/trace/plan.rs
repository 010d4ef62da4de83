//! Checks a request against a GPU and divides the buffer among its shader engines.

use std::collections::BTreeMap;

use super::{gfx9, rdna};
use crate::{Generation, Topology};

/// Trace buffers are aligned to, and counted in, pages of this size.
pub const PAGE: u64 = 4096;
/// The split sets a page aside for each of this many engines, whether they exist or not.
const MOST_ENGINES: u64 = 64;
const SMALLEST_SLICE: u64 = 128 << 10;
const HIGHEST_UNIT: u32 = 15;
pub(super) const COUNTER_SLOTS: usize = 8;

/// What to trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The compute unit that gives instructions. From gfx10 on, a workgroup processor.
    pub target_cu: u32,
    /// Bits past the GPU's last shader engine are ignored.
    pub se_mask: u64,
    /// On gfx9 a mask. From gfx10 on, its low two bits are the index of one SIMD.
    pub simd: u32,
    /// For all engines together.
    pub buffer_size: u64,
    pub occupancy_only: bool,
    /// Write the GPU's real-time clock into the trace.
    pub rt_timestamp: bool,
    pub counters: Option<Counters>,
    /// By shader engine, the unit to trace where `target_cu` is fused off, or `None` for an engine
    /// with no unit at all, which is then neither programmed nor read.
    pub substitutes: BTreeMap<u32, Option<Unit>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            target_cu: 1,
            se_mask: 1,
            simd: 0xf,
            buffer_size: 64 << 20,
            occupancy_only: false,
            rt_timestamp: true,
            counters: None,
            substitutes: BTreeMap::new(),
        }
    }
}

/// SQ counters that gfx9 samples into the trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counters {
    /// Each event's number and SIMD mask.
    pub events: Vec<(u32, u32)>,
    pub rate: u32,
    pub cu_mask: u32,
}

/// A compute unit or workgroup processor within a shader engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit {
    pub array: u32,
    pub index: u32,
}

/// The GPU addresses of a trace's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffers {
    /// [`Settings::buffer_size`] bytes, aligned to [`PAGE`].
    pub data: u64,
    /// [`Plan::control_size`] bytes, zeroed, that the host can read.
    pub control: u64,
}

/// One shader engine's part in a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Engine {
    pub se: u32,
    pub traced: bool,
    pub unit: Unit,
    /// Where its slice starts in the data buffer.
    pub offset: u64,
    pub capacity: u64,
}

/// Why a GPU cannot trace with the given settings.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the shader-engine mask {mask:#x} selects none of this GPU's engines ({valid:#x})")]
    NoEngine { mask: u64, valid: u64 },
    #[error("the SIMD mask {0:#x} is not one of 0x1 to 0xf")]
    NoSimd(u32),
    #[error("the target compute unit is {0}, and the highest is {HIGHEST_UNIT}")]
    NoSuchUnit(u32),
    #[error("a trace buffer of {size} bytes is too small; these engines need at least {least}")]
    BufferTooSmall { size: u64, least: u64 },
    #[error("a trace buffer of {size} bytes is too large; these engines take at most {most}")]
    BufferTooLarge { size: u64, most: u64 },
    #[error("a trace holds at most {COUNTER_SLOTS} counters, not {0}")]
    TooManyCounters(usize),
    #[error("only gfx9 GPUs sample counters into a trace")]
    CountersUnsupported,
}

/// Settings that a GPU accepts, and what follows from them.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) gpu: Topology,
    pub(super) settings: Settings,
    pub(super) engines: Vec<Engine>,
}

impl Plan {
    pub fn new(gpu: Topology, mut settings: Settings) -> Result<Self, Refusal> {
        let (mask, valid) = (settings.se_mask, gpu.se_mask());
        settings.se_mask &= valid;
        if settings.se_mask == 0 {
            return Err(Refusal::NoEngine { mask, valid });
        }
        check_units_and_counters(gpu.target.generation, &settings)?;
        let slice = slice_size(&gpu, &settings)?;

        let mut engines = Vec::new();
        let mut offset = 0;
        for se in 0..gpu.se_count.min(MOST_ENGINES as u32) {
            let traced = settings.se_mask >> se & 1 == 1;
            let capacity = if traced { slice } else { PAGE };
            let asked = Some(Unit { array: 0, index: settings.target_cu });
            if let Some(unit) = settings.substitutes.get(&se).copied().unwrap_or(asked) {
                engines.push(Engine { se, traced, unit, offset, capacity });
            }
            offset += capacity;
        }
        if !engines.iter().any(|engine| engine.traced) {
            let valid = engines.iter().map(|engine| 1 << engine.se).sum();
            return Err(Refusal::NoEngine { mask, valid });
        }
        Ok(Self { gpu, settings, engines })
    }

    /// The buffer size that gives each of `engines` a slice of `slice` bytes.
    pub fn buffer_size_for(engines: u32, slice: u64) -> u64 {
        u64::from(engines) * slice + (MOST_ENGINES - u64::from(engines)) * PAGE
    }

    /// The largest slice that one engine can be given.
    pub fn largest_slice(generation: Generation) -> u64 {
        // gfx11's write pointer includes the base and wraps at 512 MiB.
        (if generation == Generation::Gfx11 { 512 << 20 } else { 16 << 30 }) - PAGE
    }

    /// The settings, with the engine mask clipped to the GPU.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn traced(&self) -> impl Iterator<Item = &Engine> {
        self.engines.iter().filter(|engine| engine.traced)
    }

    pub fn start(&self, buffers: Buffers) -> Vec<u32> {
        match self.gpu.target.generation {
            Generation::Gfx9 => gfx9::start(self, buffers),
            _ => rdna::start(self, buffers),
        }
    }

    /// On RDNA this leaves the data in L2: follow it with a barrier that has a system-scope fence.
    pub fn stop(&self, buffers: Buffers) -> Vec<u32> {
        match self.gpu.target.generation {
            Generation::Gfx9 => gfx9::stop(self, buffers),
            _ => rdna::stop(self, buffers),
        }
    }
}

fn check_units_and_counters(generation: Generation, settings: &Settings) -> Result<(), Refusal> {
    if settings.target_cu > HIGHEST_UNIT {
        return Err(Refusal::NoSuchUnit(settings.target_cu));
    }
    if generation == Generation::Gfx9 && !(1..=0xf).contains(&settings.simd) {
        return Err(Refusal::NoSimd(settings.simd));
    }
    match &settings.counters {
        Some(Counters { events, .. }) if events.len() > COUNTER_SLOTS => {
            Err(Refusal::TooManyCounters(events.len()))
        }
        Some(_) if generation != Generation::Gfx9 => Err(Refusal::CountersUnsupported),
        _ => Ok(()),
    }
}

fn slice_size(gpu: &Topology, settings: &Settings) -> Result<u64, Refusal> {
    let (size, engines) = (settings.buffer_size, settings.se_mask.count_ones());
    let shared = size.saturating_sub(Plan::buffer_size_for(engines, 0));
    let slice = shared / u64::from(engines) / PAGE * PAGE;
    let largest = Plan::largest_slice(gpu.target.generation);
    if slice < SMALLEST_SLICE {
        Err(Refusal::BufferTooSmall { size, least: Plan::buffer_size_for(engines, SMALLEST_SLICE) })
    } else if slice > largest {
        Err(Refusal::BufferTooLarge { size, most: Plan::buffer_size_for(engines, largest) })
    } else {
        Ok(slice)
    }
}

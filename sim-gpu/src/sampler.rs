//! PC sampling. At each tick it takes a sample of every wave, where hardware takes a few.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wavetap_hw::Target;
use wavetap_hw::sample::{Method, Offer};
use wavetap_sim_wave::{Event, Pipe, Step};

use crate::random::Random;
use crate::{Config, Fault, QueueId};

/// A sample as ROCr's trap handler writes it. Its time is the GPU's real-time clock.
pub type Sample = [u8; 64];

/// The ways in which a simulated `target` can be sampled.
pub fn sampling_offers(target: Target) -> &'static [Offer] {
    const BOTH: [Offer; 2] = [
        Offer { method: Method::HostTrap, least: 1, most: u64::MAX, power_of_two: false },
        Offer { method: Method::Stochastic, least: 256, most: 1 << 31, power_of_two: true },
    ];
    match target {
        Target::GFX90A => &BOTH[..1],
        Target::GFX942 | Target::GFX950 => &BOTH,
        _ => &[],
    }
}

/// How to sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    /// Also say whether the wave issued, and why not.
    pub stochastic: bool,
    pub interval_cycles: u64,
}

#[derive(Debug)]
pub(crate) struct Sampler {
    settings: Sampling,
    /// The cycle of the next tick.
    pub due: u64,
    /// Every sample with a number that this divides is marked invalid.
    invalid_every: Option<u64>,
    pub samples: u64,
    pub invalid: u64,
    /// By address, the cycles that waves have spent there, if that is to be journalled.
    pub residency: Option<FxHashMap<u64, u64>>,
    /// By queue and packet number, the samples of each dispatch that has not ended.
    by_dispatch: BTreeMap<(QueueId, u64), u64>,
    random: Random,
}

/// What can be seen of one wave at a tick.
pub(crate) struct Glimpse<'a> {
    pub pc: u64,
    pub exec: u64,
    pub workgroup: [u32; 3],
    pub wave_in_group: u32,
    pub xcc: u32,
    pub hw_id: u32,
    pub queue: QueueId,
    /// The number of the wave's packet in its queue, and that packet's place in the ring.
    pub packet_index: u64,
    pub ring_slot: u32,
    pub waves_on_unit: u32,
    /// The instruction, unless the wave is still fetching it.
    pub step: Option<&'a Step>,
    pub is_issuing: bool,
}

impl Sampler {
    pub fn new(settings: Sampling, config: &Config, gpu: usize, cycle: u64) -> Self {
        let invalid_every = config.faults.on(gpu).find_map(|fault| match fault {
            Fault::InvalidSamples(every) => Some(every),
            _ => None,
        });
        let mut sampler = Self {
            settings,
            due: cycle,
            invalid_every,
            samples: 0,
            invalid: 0,
            residency: config.record_waves.then(FxHashMap::default),
            by_dispatch: BTreeMap::new(),
            random: Random::new(config.seed, cycle),
        };
        sampler.schedule();
        sampler
    }

    /// Sets the next tick. Up to an eighth of jitter keeps it from locking on to a loop.
    pub fn schedule(&mut self) {
        let quads = (self.settings.interval_cycles / 4).clamp(1, u32::MAX.into());
        let jitter = u64::from(self.random.below((quads / 4) as u32 | 1));
        self.due += 4 * (quads - quads / 8 + jitter);
    }

    /// How many samples a dispatch that has just ended gave.
    pub fn end_dispatch(&mut self, queue: QueueId, packet_index: u64) -> u64 {
        self.by_dispatch.remove(&(queue, packet_index)).unwrap_or(0)
    }

    pub fn record(&mut self, wave: &Glimpse, realtime: u64) -> Sample {
        self.samples += 1;
        *self.by_dispatch.entry((wave.queue, wave.packet_index)).or_default() += 1;
        let is_invalid = self.invalid_every.is_some_and(|every| self.samples.is_multiple_of(every));
        self.invalid += u64::from(is_invalid);
        // A host-trap record has no mark for it, so its address is spoilt.
        let pc = if is_invalid && !self.settings.stochastic { 0 } else { wave.pc };
        let snapshot = match self.settings.stochastic {
            true => [snapshot(wave) | u32::from(!is_invalid), wave.waves_on_unit, 0],
            false => [0; 3],
        };
        let correlation = u64::from(wave.queue.0) << 32 | u64::from(wave.ring_slot);
        let [x, y, z] = wave.workgroup;
        let middle =
            [x, y, z, wave.wave_in_group | wave.xcc << 8, wave.hw_id].into_iter().chain(snapshot);
        let mut bytes = [pc, wave.exec]
            .into_iter()
            .flat_map(u64::to_le_bytes)
            .chain(middle.flat_map(u32::to_le_bytes))
            .chain([realtime, correlation].into_iter().flat_map(u64::to_le_bytes));
        std::array::from_fn(|_| bytes.next().unwrap_or(0))
    }
}

/// gfx9's `perf_snapshot_data`, without its valid bit.
fn snapshot(wave: &Glimpse) -> u32 {
    const NO_TYPE: u32 = 13;
    const ISSUED: u32 = 1 << 1;
    let Some(step) = wave.step else { return NO_TYPE << 3 };
    // The instruction's type, and the bit of its pipe.
    let (kind, pipe) = match (step.pipe, step.event) {
        (_, Event::Barrier) => (8, 0),
        (_, Event::End | Event::Message(_)) => (7, 0),
        (Pipe::Internal, _) => (12, 0),
        (Pipe::Vector | Pipe::Transcendental, _) => (0, 7),
        (Pipe::Matrix, _) => (1, 6),
        (Pipe::Scalar | Pipe::ScalarMemory, _) => (2, 5),
        (Pipe::Lds, _) => (4, 3),
        (Pipe::Branch, Event::Branch { taken: true }) => (10, 0),
        (Pipe::Branch, _) => (9, 0),
        (Pipe::Jump, _) => (11, 5),
        _ if crate::trace::has_flat_encoding(step) => (5, 2),
        (Pipe::VectorMemory | Pipe::Flat, _) => (3, 4),
    };
    let (reason, stalled_pipes) = match (step.pipe, step.event) {
        (_, Event::Wait { .. }) => (2, 0),
        (_, Event::Barrier) => (4, 0),
        (Pipe::Internal, _) => (3, 0),
        _ if wave.is_issuing => return ISSUED | kind << 3 | 1 << (10 + pipe),
        // Another wave has the pipe for this one slot, or for longer.
        (Pipe::Scalar | Pipe::ScalarMemory | Pipe::Jump | Pipe::Vector, _) => (5, 0),
        _ => (6, 1 << pipe),
    };
    NO_TYPE << 3 | reason << 7 | stalled_pipes << 18
}

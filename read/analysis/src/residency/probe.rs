//! Follows the starts and ends of one shader engine's waves.

use rustc_hash::FxHashMap;
use wavetap_decode::{Launch, Occupancy, Sink, StateSpan, Wave, WaveSlot};

use crate::presence::Presence;
use crate::{Engine, Histogram, Kernel, Resources, Slot};

/// Where a trace of the whole GPU has no launch tokens, a kernel that leaves the engine for this
/// long has ended a dispatch. Between two workgroups of one dispatch, far fewer cycles pass.
const CYCLES_BETWEEN_DISPATCHES: u64 = 256;
/// A trace of the whole GPU can hold any number of dispatches. This many give a good median.
const MAX_DISPATCHES: usize = 4096;

pub struct Probe<'a> {
    pub(super) engine: &'a Engine<'a>,
    /// Each resident wave's kernel and start.
    running: FxHashMap<WaveSlot, (Slot, u64)>,
    kernels: FxHashMap<Slot, KernelOnEngine>,
}

/// Sums over a kernel's waves, whichever dispatch they belong to.
#[derive(Debug, Default)]
pub struct WaveSums {
    pub cycles: Histogram,
    pub peak_per_simd: u32,
    pub most_given_to_a_simd: u32,
    /// The time of all waves, and that in which a SIMD held at least one.
    pub resident_cycles: u64,
    pub occupied_cycles: u64,
    pub traced_simd_cycles: u64,
    pub traced_unit_cycles: u64,
    /// The first two that differ.
    pub resources: Vec<Resources>,
}

/// One dispatch on one engine. Its times count from the start of its first wave.
#[derive(Clone, Copy, Debug)]
pub struct EngineDispatch {
    pub cycles: u64,
    pub waves: u64,
    /// How many compute units it ran on, when the first of them was done, and the sum of the times
    /// at which each was done.
    pub units: u32,
    pub first_unit_end: u64,
    pub unit_ends: u64,
    /// Whether the trace has the start and the end of each of its waves.
    pub is_whole: bool,
}

#[derive(Default)]
struct KernelOnEngine {
    sums: WaveSums,
    dispatches: Vec<EngineDispatch>,
    open: Option<OpenDispatch>,
    /// Whether a launch token has come since the latest wave started.
    was_launched: bool,
    /// Whether its first wave followed no launch token.
    began_unannounced: bool,
    /// When waves with instructions were on each SIMD, and on any.
    traced_simds: [Presence; 4],
    traced_unit: Presence,
}

#[derive(Default)]
struct OpenDispatch {
    begin: u64,
    end: u64,
    started: u64,
    resident: u64,
    has_lost_an_end: bool,
    /// By compute unit.
    units: FxHashMap<u8, [Simd; 4]>,
}

#[derive(Default)]
struct Simd {
    started: u32,
    resident: u32,
    occupied_since: u64,
    last_end: u64,
}

impl<'a> Probe<'a> {
    pub(super) fn new(engine: &'a Engine<'a>) -> Self {
        Self { engine, running: FxHashMap::default(), kernels: FxHashMap::default() }
    }

    /// The selected kernels of which the engine had a wave.
    pub(super) fn into_kernels(self) -> Vec<(Kernel, WaveSums, Vec<EngineDispatch>)> {
        let mut kernels = Vec::new();
        for (slot, mut kernel) in self.kernels {
            kernel.close_dispatch();
            // In a trace that has launch tokens, such a dispatch was running when the trace began.
            if kernel.began_unannounced && !kernel.sums.resources.is_empty() {
                kernel.dispatches[0].is_whole = false;
            }
            let KernelOnEngine { mut sums, dispatches, traced_simds, traced_unit, .. } = kernel;
            sums.traced_simd_cycles =
                traced_simds.map(Presence::total).into_iter().fold(0, u64::saturating_add);
            sums.traced_unit_cycles = traced_unit.total();
            let had_waves = !dispatches.is_empty() || sums.traced_unit_cycles > 0;
            if had_waves && self.engine.is_selected(slot) {
                kernels.push((self.engine.kernel(slot), sums, dispatches));
            }
        }
        kernels
    }
}

impl Sink for Probe<'_> {
    type Wave = ();

    fn launch(&mut self, launch: Launch) {
        let Some(resources) = Resources::of(&launch, self.engine.generation) else { return };
        let kernel = self.kernels.entry(self.engine.slot(launch.entry)).or_default();
        kernel.was_launched = true;
        kernel.sums.note(resources);
    }

    fn occupancy(&mut self, Occupancy { time, place, entry, start, inferred }: Occupancy) {
        if inferred {
            return;
        }
        if let Some((slot, began)) = self.running.remove(&place) {
            // A start in a slot that is taken means that an end was lost.
            self.kernels.entry(slot).or_default().end_wave(place, began, time, start);
        }
        if start {
            let slot = self.engine.slot(entry);
            self.running.insert(place, (slot, time));
            let kernel = self.kernels.entry(slot).or_default();
            if self.engine.trace.dispatch.is_none() && kernel.is_between_dispatches(time) {
                kernel.close_dispatch();
            }
            kernel.start_wave(place, time);
        }
    }

    fn end_wave(&mut self, (): (), wave: &Wave, _: &[StateSpan]) {
        if wave.instructions > 0 {
            let kernel = self.kernels.entry(self.engine.slot(wave.entry)).or_default();
            kernel.traced_simds[usize::from(wave.place.simd % 4)].add(wave.begin..wave.end);
            kernel.traced_unit.add(wave.begin..wave.end);
        }
    }
}

impl KernelOnEngine {
    /// Dispatches of one kernel that overlap cannot be told apart, and count as one.
    fn is_between_dispatches(&self, time: u64) -> bool {
        let Some(open) = &self.open else { return false };
        let has_launch_tokens = !self.sums.resources.is_empty();
        let was_away = time.saturating_sub(open.end) >= CYCLES_BETWEEN_DISPATCHES;
        open.resident == 0 && if has_launch_tokens { self.was_launched } else { was_away }
    }

    fn start_wave(&mut self, place: WaveSlot, time: u64) {
        if self.open.is_none() && self.dispatches.is_empty() {
            self.began_unannounced = !self.was_launched;
        }
        self.was_launched = false;
        let open =
            self.open.get_or_insert_with(|| OpenDispatch { begin: time, ..Default::default() });
        // A gfx9 clock can step back a little.
        open.begin = open.begin.min(time);
        open.started += 1;
        open.resident += 1;
        let simd = open.simd(place);
        if simd.resident == 0 {
            simd.occupied_since = time;
        }
        simd.resident += 1;
        simd.started = simd.started.saturating_add(1);
        self.sums.peak_per_simd = self.sums.peak_per_simd.max(simd.resident);
        self.sums.most_given_to_a_simd = self.sums.most_given_to_a_simd.max(simd.started);
    }

    fn end_wave(&mut self, place: WaveSlot, began: u64, time: u64, is_lost: bool) {
        let Some(open) = &mut self.open else { return };
        open.end = open.end.max(time);
        open.resident -= 1;
        open.has_lost_an_end |= is_lost;
        let simd = open.simd(place);
        simd.resident -= 1;
        simd.last_end = time;

        let (sums, cycles) = (&mut self.sums, time.saturating_sub(began));
        if !is_lost {
            sums.cycles.add(cycles);
        }
        sums.resident_cycles = sums.resident_cycles.saturating_add(cycles);
        let occupied = time.saturating_sub(simd.occupied_since);
        sums.occupied_cycles = sums.occupied_cycles.saturating_add(occupied);
        simd.occupied_since = time;
    }

    fn close_dispatch(&mut self) {
        let Some(open) = self.open.take() else { return };
        if self.dispatches.len() == MAX_DISPATCHES {
            return;
        }
        let unit_ends = open.units.values().map(|simds| {
            let last_end = simds.iter().map(|simd| simd.last_end).max().unwrap_or(0);
            last_end.saturating_sub(open.begin)
        });
        self.dispatches.push(EngineDispatch {
            cycles: open.end.saturating_sub(open.begin),
            waves: open.started,
            units: open.units.len() as u32,
            first_unit_end: unit_ends.clone().min().unwrap_or(0),
            unit_ends: unit_ends.fold(0, u64::saturating_add),
            is_whole: open.resident == 0 && !open.has_lost_an_end,
        });
    }
}

impl OpenDispatch {
    fn simd(&mut self, place: WaveSlot) -> &mut Simd {
        &mut self.units.entry(place.cu).or_default()[usize::from(place.simd % 4)]
    }
}

impl WaveSums {
    pub fn merge(&mut self, other: Self) {
        self.cycles.merge(other.cycles);
        self.peak_per_simd = self.peak_per_simd.max(other.peak_per_simd);
        self.most_given_to_a_simd = self.most_given_to_a_simd.max(other.most_given_to_a_simd);
        for (sum, more) in [
            (&mut self.resident_cycles, other.resident_cycles),
            (&mut self.occupied_cycles, other.occupied_cycles),
            (&mut self.traced_simd_cycles, other.traced_simd_cycles),
            (&mut self.traced_unit_cycles, other.traced_unit_cycles),
        ] {
            *sum = sum.saturating_add(more);
        }
        for resources in other.resources {
            self.note(resources);
        }
    }

    fn note(&mut self, resources: Resources) {
        if self.resources.len() < 2 && !self.resources.contains(&resources) {
            self.resources.push(resources);
        }
    }
}

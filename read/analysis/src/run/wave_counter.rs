//! Stands between the decoder and a probe: keeps unselected kernels out, and counts waves.

use std::ops::AddAssign;

use wavetap_capture::Shortfall;
use wavetap_decode::{
    CounterSample, Instruction, Launch, Load, Occupancy, OtherSimdOp, Outcome, Realtime,
    ShaderData, Sink, StateSpan, Wave,
};

use super::cuts::Ending;
use super::{Engine, Slot};
use crate::Kernel;

/// Counts over the waves of one kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaveCounts {
    /// Waves that started on any compute unit of the traced engines.
    pub started: u64,
    /// Waves of the traced compute units.
    pub waves: u64,
    /// Those among them whose instructions were traced.
    pub detailed_waves: u64,
    /// The unresolved ones included.
    pub instructions: u64,
    pub unresolved: u64,
    /// From begin to end, summed over the detailed waves.
    pub cycles: u64,
}

/// What one engine showed, apart from what a measure asked.
#[derive(Debug, Default)]
pub struct Testimony {
    /// The selected kernels.
    pub kernels: Vec<(Kernel, WaveCounts)>,
    pub shortfalls: Vec<Shortfall>,
    pub traced_cu: Option<u8>,
    pub ending: Ending,
    /// How often the trace unit held the shaders back.
    pub trace_stalls: u64,
    pub runtime_waves: u64,
}

pub struct WaveCounter<'a, S> {
    engine: &'a Engine<'a>,
    probe: S,
    /// By slot.
    by_slot: Vec<(Slot, WaveCounts)>,
}

impl<'a, S> WaveCounter<'a, S> {
    pub fn new(engine: &'a Engine<'a>, probe: S) -> Self {
        Self { engine, probe, by_slot: Vec::new() }
    }

    /// Whether any wave began at an address without known code.
    pub fn saw_unplaced_wave(&self) -> bool {
        self.seen().any(|(slot, _)| {
            self.engine.kernel(slot).start.is_none() && !self.engine.is_left_out(slot)
        })
    }

    /// The traced waves of the runtime's own kernels.
    pub fn runtime_waves(&self) -> u64 {
        self.seen()
            .filter(|&(slot, _)| self.engine.is_runtime(slot))
            .map(|(_, wave_counts)| wave_counts.waves)
            .sum()
    }

    pub fn into_parts(self) -> (S, Vec<(Kernel, WaveCounts)>) {
        let selected = self.seen().filter(|&(slot, _)| self.engine.is_selected(slot));
        let kernels =
            selected.map(|(slot, wave_counts)| (self.engine.kernel(slot), wave_counts)).collect();
        (self.probe, kernels)
    }

    fn seen(&self) -> impl Iterator<Item = (Slot, WaveCounts)> {
        self.by_slot
            .iter()
            .copied()
            .filter(|(_, wave_counts)| wave_counts.started + wave_counts.waves > 0)
    }

    fn wave_counts(&mut self, slot: Slot) -> &mut WaveCounts {
        if slot.index() >= self.by_slot.len() {
            self.by_slot.resize(slot.index() + 1, Default::default());
        }
        let entry = &mut self.by_slot[slot.index()];
        entry.0 = slot;
        &mut entry.1
    }
}

/// Defines methods that hand an event on unchanged.
macro_rules! hand_on {
    ($($method:ident($type:ty);)*) => {$(
        fn $method(&mut self, event: $type) {
            self.probe.$method(event);
        }
    )*};
}

impl<S: Sink> Sink for WaveCounter<'_, S> {
    type Wave = Option<S::Wave>;
    const STATES: bool = S::STATES;

    fn begin_wave(&mut self, wave: &Wave) -> Self::Wave {
        self.engine.is_selected(self.engine.slot(wave.entry)).then(|| self.probe.begin_wave(wave))
    }

    #[inline(always)]
    fn instruction(&mut self, wave: &mut Self::Wave, instruction: &Instruction) {
        if let Some(wave) = wave {
            self.probe.instruction(wave, instruction);
        }
    }

    fn end_wave(&mut self, kept: Self::Wave, wave: &Wave, states: &[StateSpan]) {
        *self.wave_counts(self.engine.slot(wave.entry)) += WaveCounts {
            started: 0,
            waves: 1,
            detailed_waves: u64::from(wave.instructions > 0),
            instructions: wave.instructions,
            unresolved: wave.unresolved,
            cycles: if wave.instructions > 0 { wave.end.saturating_sub(wave.begin) } else { 0 },
        };
        if let Some(kept) = kept {
            self.probe.end_wave(kept, wave, states);
        }
    }

    fn occupancy(&mut self, event: Occupancy) {
        if event.start && !event.inferred {
            self.wave_counts(self.engine.slot(event.entry)).started += 1;
        }
        self.probe.occupancy(event);
    }

    hand_on! {
        launch(Launch);
        realtime(Realtime);
        counters(CounterSample);
        shader_data(ShaderData);
        other_simd(OtherSimdOp);
        load(Load);
        finish(&Outcome);
    }
}

impl AddAssign for WaveCounts {
    fn add_assign(&mut self, other: Self) {
        self.started += other.started;
        self.waves += other.waves;
        self.detailed_waves += other.detailed_waves;
        self.instructions += other.instructions;
        self.unresolved += other.unresolved;
        self.cycles = self.cycles.saturating_add(other.cycles);
    }
}

//! How long waves lived, and how many were resident together, in traces without instructions.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;
use wavetap_decode::{Sink, WaveSlot};

use crate::{
    Coverage, Engine, Grouped, Histogram, Kernel, Measure, Occupancy, Overview, Slot, Spread,
    plural,
};

/// The [`Measure`] that gives each kernel's [`Residency`]. It takes only traces that were recorded
/// with `--waves-only`.
#[derive(Debug, Default)]
pub struct Residencies {
    kernels: FxHashMap<Kernel, Lives>,
}

/// One kernel's waves, on all compute units of the traced engines.
#[derive(Clone, Debug, Serialize)]
pub struct Residency {
    #[serde(skip)]
    pub kernel: Kernel,
    /// From begin to end, over the waves that were traced whole.
    pub wave_cycles: Spread,
    /// The most of its waves that one SIMD held at a time.
    pub peak_waves_per_simd: u32,
    /// The most that its registers and LDS allow.
    pub occupancy: Option<Occupancy>,
    #[serde(skip)]
    pub coverage: Coverage,
}

#[derive(Debug, Default)]
struct Lives {
    cycles: Histogram,
    peak: u32,
}

impl Residencies {
    /// The kernel with the most waves first. `overview` comes from the same analyzer.
    pub fn finish(self, overview: &Overview) -> Vec<Residency> {
        let residency = |(kernel, lives): (Kernel, Lives)| {
            // The overview has only the selected kernels.
            let coverage = overview.kernels.get(&kernel)?.clone();
            Some(Residency {
                wave_cycles: lives.cycles.spread()?,
                peak_waves_per_simd: lives.peak,
                occupancy: Occupancy::of_all(&kernel, &coverage.launches),
                coverage,
                kernel,
            })
        };
        let mut all: Vec<_> = self.kernels.into_iter().filter_map(residency).collect();
        all.sort_by_cached_key(|it| (Reverse(it.wave_cycles.samples), it.kernel.sort_key()));
        all
    }
}

impl Residency {
    pub fn sentences(&self) -> Vec<String> {
        let Spread { samples, min, median, max, .. } = self.wave_cycles;
        let [min, median, max] = [min, median, max].map(Grouped::rounded);
        let mut sentences = vec![
            format!(
                "{} ran on the traced engines; instructions were not recorded.",
                plural(samples, "wave")
            ),
            format!(
                "The median wave took {median} cycles, the shortest {min} and the longest {max}."
            ),
            format!("A SIMD held at most {}.", plural(self.peak_waves_per_simd.into(), "wave")),
        ];
        sentences.extend(self.coverage.launch_sentences(&self.kernel));
        sentences
    }
}

pub struct Probe<'a> {
    engine: &'a Engine<'a>,
    /// Each resident wave's kernel and start.
    running: FxHashMap<WaveSlot, (Slot, u64)>,
    /// By kernel, compute unit and SIMD.
    resident: FxHashMap<(Slot, u8, u8), u32>,
    kernels: FxHashMap<Slot, Lives>,
}

impl Measure for Residencies {
    type Probe<'a> = Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Probe<'a> {
        let (running, resident, kernels) = Default::default();
        Probe { engine, running, resident, kernels }
    }

    fn absorb(&mut self, Probe { engine, kernels, .. }: Probe) {
        for (slot, Lives { cycles, peak }) in kernels {
            let lives = self.kernels.entry(engine.kernel(slot)).or_default();
            lives.cycles.merge(cycles);
            lives.peak = lives.peak.max(peak);
        }
    }
}

impl Sink for Probe<'_> {
    type Wave = ();

    fn occupancy(&mut self, event: wavetap_decode::Occupancy) {
        let wavetap_decode::Occupancy { time, place, entry, start, inferred } = event;
        if !self.engine.trace.settings.waves_only || inferred {
            return;
        }
        if let Some((kernel, began)) = self.running.remove(&place) {
            self.resident.entry((kernel, place.cu, place.simd)).and_modify(|waves| *waves -= 1);
            // A start in a slot that is taken means that an end was lost.
            if !start {
                self.kernels.entry(kernel).or_default().cycles.add(time.saturating_sub(began));
            }
        }
        if start {
            let kernel = self.engine.slot(entry);
            self.running.insert(place, (kernel, time));
            let waves = self.resident.entry((kernel, place.cu, place.simd)).or_default();
            *waves += 1;
            let lives = self.kernels.entry(kernel).or_default();
            lives.peak = lives.peak.max(*waves);
        }
    }
}

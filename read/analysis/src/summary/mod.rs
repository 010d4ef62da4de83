//! The main answers about each kernel: how long it took, and what limits it.

mod sentences;
mod verdict;

use std::cmp::Reverse;

pub use verdict::Limiter;
use wavetap_capture::Capture;

use crate::{
    Account, Barrier, Barriers, Coverage, Engine, Hidden, Hotspots, Kernel, Loop, Loops, Measure,
    Occupancy, OccupancyCause, Options, Outline, Overview, Profile, Residencies, Residency, Spills,
    TraceReport, Units, Wait, Waits,
};

/// A loop with less of its kernel's time is not its main loop.
const MAIN_LOOP_SHARE: f64 = 0.03;
/// An inner loop with this much of its outer loop's time is named in its place.
const DOMINANT_SHARE: f64 = 0.8;

type Parts = ((Hotspots, (Loops, Barriers)), ((Waits, Hidden), Residencies));

/// The [`Measure`] that gives each kernel's [`Summary`].
#[derive(Debug, Default)]
pub struct Summaries(Parts);

/// The main answers about one kernel.
#[derive(Clone, Debug)]
pub struct Summary {
    pub profile: Profile,
    pub account: Account,
    pub outline: Outline,
    pub waits: Vec<Wait>,
    pub barriers: Vec<Barrier>,
    pub units: Units,
    /// What the instructions need at the least, which is what remains when a mistake is mended.
    pub units_without_conflicts: Units,
    pub residency: Residency,
    pub spills: Spills,
    pub coverage: Coverage,
    /// What registers and LDS allow. `None` also if it differs between the launches.
    pub occupancy: Option<Occupancy>,
}

/// What traces without instructions say about one kernel.
#[derive(Clone, Debug)]
pub struct WavesOnly {
    pub kernel: Kernel,
    pub residency: Residency,
    pub coverage: Coverage,
    pub occupancy: Option<Occupancy>,
}

impl Summaries {
    /// The costliest kernel first. `overview` comes from the same analyzer.
    pub fn finish(self, overview: &Overview) -> Vec<Summary> {
        let ((hotspots, (loops, barriers)), ((waits, hidden), residencies)) = self.0;
        let summary = |profile: Profile| {
            let coverage = overview.kernels.get(&profile.kernel).cloned().unwrap_or_default();
            let residency = residencies.of(&profile.kernel).unwrap_or_default();
            let waits = waits.of(&profile);
            let account = Account::new(&profile, &waits, &hidden);
            let units = Units::new(&profile, &residency);
            Summary {
                outline: loops.outline(&profile),
                barriers: barriers.of(&profile),
                units: units.with_conflicts(&profile, &residency, &overview.accesses),
                units_without_conflicts: units,
                spills: Spills::new(&profile, &account),
                occupancy: Occupancy::of_traced(&profile.kernel, &coverage.launches, &residency),
                profile,
                account,
                waits,
                residency,
                coverage,
            }
        };
        hotspots.finish().into_iter().map(summary).collect()
    }

    /// The durations of all kernels, those without instructions included.
    pub fn residencies(&self) -> &Residencies {
        let (_, (_, residencies)) = &self.0;
        residencies
    }

    /// How much of each stall other waves hid.
    pub fn hidden(&self) -> &Hidden {
        let (_, ((_, hidden), _)) = &self.0;
        hidden
    }

    /// The kernels that were traced without instructions, the one with the most waves first.
    pub fn waves_only(&self, overview: &Overview) -> Vec<WavesOnly> {
        let mut all = Vec::new();
        for (kernel, residency) in self.residencies().waves_only() {
            let coverage = overview.kernels.get(kernel).cloned().unwrap_or_default();
            let occupancy = Occupancy::of_traced(kernel, &coverage.launches, &residency);
            if residency.wave_cycles.is_some() {
                all.push(WavesOnly { kernel: kernel.clone(), residency, coverage, occupancy });
            }
        }
        all.sort_by_cached_key(|it| {
            (Reverse(it.coverage.wave_counts.started), it.kernel.sort_key())
        });
        all
    }
}

impl Measure for Summaries {
    type Probe<'a> = <Parts as Measure>::Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Self::Probe<'a> {
        Parts::probe(engine)
    }

    fn absorb(&mut self, probe: Self::Probe<'_>) {
        self.0.absorb(probe);
    }

    fn end_trace(&mut self, capture: &Capture, reports: &[TraceReport], options: &Options) {
        self.0.end_trace(capture, reports, options);
    }
}

impl Summary {
    pub fn occupancy_cause(&self) -> OccupancyCause {
        OccupancyCause::of(&self.residency, self.occupancy.as_ref())
    }

    /// The loop with most of the time, or the innermost one that has nearly as much.
    pub fn main_loop(&self) -> Option<&Loop> {
        let loops = || self.outline.loops.iter();
        let longest = loops().map(|found| found.split.cycles()).max()?;
        let dominant =
            loops().filter(|found| found.split.cycles() as f64 >= longest as f64 * DOMINANT_SHARE);
        let main = dominant.max_by_key(|found| (found.depth, found.split.cycles()))?;
        if self.profile.share(main.split.cycles()) >= MAIN_LOOP_SHARE { Some(main) } else { None }
    }
}

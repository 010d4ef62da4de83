//! Writes the timelines of one recording, as far as a browser can hold them.

mod chunks;
mod measure;
mod occupancy;
mod steps;

use std::io;

use rustc_hash::FxHashMap;
use serde::Serialize;
use wavetap_analysis::{Kernel, KernelKey, Location, plural};
use wavetap_capture::{Capture, Trace};

use self::chunks::Chunks;
pub use self::measure::Timelines;
use self::measure::{Timeline, TimelineWave};
use crate::blocks::Blocks;

/// A recording's timelines stop once they hold this much, and so does the timeline of one engine.
const MAX_STEPS: u64 = 25_000_000;
const MAX_WAVES: u64 = 500_000;
const MAX_ENGINES: usize = 2_000;
/// A kernel that ran often must leave room for the others.
const MAX_ENGINES_OF_A_KERNEL: usize = 128;
/// The page draws this many steps one by one, so a shorter timeline needs no slices. It is
/// `MOST_STEPS_DRAWN` in `web/timeline/track.js`.
const MOST_STEPS_DRAWN: u64 = 500_000;

/// Writes the engines of one recording, and remembers what it wrote.
pub struct TimelineWriter {
    /// What the ids of the recording's blocks begin with.
    side: &'static str,
    engines: Vec<EngineEntry>,
    kernels: FxHashMap<Kernel, KnownKernel>,
    site_numbers: FxHashMap<Location, usize>,
    step_count: u64,
    wave_count: u64,
    engines_left_out: u64,
    waves_left_out: u64,
}

struct KnownKernel {
    key: KernelKey,
    engines: usize,
}

/// What the page needs to offer an engine, and to find it from a row of the view of waves.
#[derive(Serialize)]
struct EngineEntry {
    process: usize,
    rank: Option<u32>,
    gpu: u32,
    trace: u64,
    dispatch: Option<u64>,
    engine: u32,
    steps: u64,
    kernels: Vec<KernelKey>,
}

#[derive(Serialize)]
struct EngineBlock {
    waves: Vec<TimelineWave>,
    /// For each site of the engine, its position among the recording's.
    sites: Vec<Option<usize>>,
    occupancy: Vec<(u64, i64)>,
    /// How many chunks its slices of each size take. It has none if all its steps can be drawn.
    coarse_chunks: usize,
    fine_chunks: usize,
}

#[derive(Serialize)]
struct Index {
    engines: Vec<EngineEntry>,
    /// The code object and the address of each instruction.
    sites: Vec<(u64, u64)>,
}

impl TimelineWriter {
    pub fn new(side: &'static str) -> Self {
        Self {
            side,
            engines: Vec::new(),
            kernels: FxHashMap::default(),
            site_numbers: FxHashMap::default(),
            step_count: 0,
            wave_count: 0,
            engines_left_out: 0,
            waves_left_out: 0,
        }
    }

    /// Writes and drops the timelines gathered so far, which are all of `trace`.
    pub fn add_trace(
        &mut self,
        blocks: &mut Blocks,
        capture: &Capture,
        trace: &Trace,
        Timelines(timelines): &mut Timelines,
    ) -> io::Result<()> {
        timelines.sort_by_key(|timeline| timeline.engine);
        for timeline in timelines.drain(..) {
            if timeline.kernels.is_empty() {
                continue;
            }
            if !self.has_room_for(&timeline) {
                self.engines_left_out += 1;
                continue;
            }
            let entry = EngineEntry {
                process: timeline.input + 1,
                rank: capture.run.rank,
                gpu: trace.gpu,
                trace: trace.id,
                dispatch: trace.dispatch,
                engine: timeline.engine,
                steps: timeline.step_count,
                kernels: timeline.kernels.iter().map(|it| self.count_engine_of(it)).collect(),
            };
            self.write_engine(blocks, timeline)?;
            self.engines.push(entry);
        }
        Ok(())
    }

    /// What the timelines leave out, if anything.
    pub fn note(&self) -> Option<String> {
        let mut missing = Vec::new();
        if self.engines_left_out > 0 {
            missing.push(plural(self.engines_left_out, "later engine"));
        }
        if self.waves_left_out > 0 {
            missing.push(format!("all or the end of {}", plural(self.waves_left_out, "wave")));
        }
        if missing.is_empty() {
            return None;
        }
        Some(format!(
            "The timelines leave out {}; the tables count them all. To see another dispatch, \
             export it alone with `dispatch_id`.",
            missing.join(" and ")
        ))
    }

    /// A code object's id is settled only once every input has been read, so this comes last.
    pub fn finish(self, blocks: &mut Blocks) -> io::Result<()> {
        let mut sites = vec![(0, 0); self.site_numbers.len()];
        for (location, number) in self.site_numbers {
            sites[number] = (location.image.id(), location.vaddr);
        }
        let index = Index { engines: self.engines, sites };
        blocks.write_json(&format!("{}-timelines", self.side), &index)
    }

    fn has_room_for(&self, timeline: &Timeline) -> bool {
        let is_wanted = |kernel| {
            self.kernels.get(kernel).is_none_or(|known| known.engines < MAX_ENGINES_OF_A_KERNEL)
        };
        self.step_count < MAX_STEPS
            && self.wave_count < MAX_WAVES
            && self.engines.len() < MAX_ENGINES
            && timeline.kernels.iter().any(is_wanted)
    }

    fn count_engine_of(&mut self, kernel: &Kernel) -> KernelKey {
        let known = self.kernels.entry(kernel.clone());
        let known = known.or_insert_with(|| KnownKernel { key: kernel.key(), engines: 0 });
        known.engines += 1;
        known.key.clone()
    }

    fn write_engine(&mut self, blocks: &mut Blocks, timeline: Timeline) -> io::Result<()> {
        let Timeline {
            waves, step_count, sites, occupancy, steps, coarse_slices, fine_slices, ..
        } = timeline;
        self.step_count += step_count;
        self.wave_count += waves.len() as u64;
        self.waves_left_out += timeline.waves_left_out;
        self.waves_left_out += waves.iter().filter(|wave| wave.is_cut()).count() as u64;

        let id = format!("{}-engine-{}", self.side, self.engines.len());
        let needs_slices = step_count > MOST_STEPS_DRAWN;
        let engine = EngineBlock {
            waves,
            sites: sites.into_iter().map(|site| Some(self.site_number(site?))).collect(),
            occupancy: occupancy.finish(),
            coarse_chunks: if needs_slices { coarse_slices.count() } else { 0 },
            fine_chunks: if needs_slices { fine_slices.count() } else { 0 },
        };
        blocks.write_late_json(&id, &engine)?;
        let mut write = |name: &str, chunks: Chunks| {
            chunks.finish(|number, chunk| {
                blocks.write_late_bytes(&format!("{id}-{name}-{number}"), chunk)
            })
        };
        if needs_slices {
            write("coarse", coarse_slices)?;
            write("fine", fine_slices)?;
        }
        write("steps", steps)
    }

    fn site_number(&mut self, location: Location) -> usize {
        let next = self.site_numbers.len();
        *self.site_numbers.entry(location).or_insert(next)
    }
}

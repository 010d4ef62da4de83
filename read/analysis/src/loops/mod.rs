//! Loops: how often each ran, how long a pass took, and what its cycles went to.

mod blocks;
mod nest;
mod passes;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use wavetap_decode::Totals;

pub(crate) use nest::Nest;
use nest::Shape;

use crate::{
    ClassGroup, Engine, Histogram, Image, Kernel, Location, Measure, Profile, Row, Spent, Spread,
};

/// The [`Measure`] that gives each kernel's [`Outline`]. Pair it with [`Hotspots`](crate::Hotspots).
#[derive(Debug, Default)]
pub struct Loops {
    kernels: FxHashMap<Kernel, FxHashMap<Key, Passes>>,
}

/// A kernel as its loops and the code round them.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The kernel's own instructions that no loop leads to; all of them if no loop ran.
    pub prologue: Split,
    /// By address, so an inner loop follows the one that holds it.
    pub loops: Vec<Loop>,
    /// Its other instructions outside loops: after them, or between two.
    pub epilogue: Split,
    /// The instructions of called functions, outside those functions' loops.
    pub called: Split,
}

/// A loop that ran.
#[derive(Clone, Debug)]
pub struct Loop {
    /// Its lowest instruction.
    pub start: Location,
    /// The address of its highest instruction.
    pub end: u64,
    /// Where a pass begins.
    pub header: u64,
    /// 1 for the outermost loop of a function.
    pub depth: u32,
    /// How often a wave entered it.
    pub entries: u64,
    /// Passes, summed over waves.
    pub iterations: u64,
    /// Cycles from one pass to the next in one wave. If no wave made two passes in a row, the
    /// cycles from entry to exit.
    pub pass_cycles: Option<Spread>,
    /// Its instructions, those of inner loops included and those of called functions not.
    pub split: Split,
    /// By SIMD number, over all traced compute units. Empty if it ran no matrix instruction.
    pub simds: BTreeMap<u8, SimdUse>,
    /// From entry to exit, summed over waves.
    wave_cycles: u64,
    function: usize,
    shape: usize,
}

/// How busy one SIMD's matrix unit was in a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct SimdUse {
    /// Cycles that the loop's matrix instructions take.
    pub busy: u64,
    /// Cycles during which at least one wave was in the loop.
    pub cycles: u64,
}

/// The wave time of some code, by instruction class. No cycle counts twice, so the sums can be
/// less than rocprofv3's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Split {
    pub total: Totals,
    pub classes: BTreeMap<ClassGroup, Totals>,
}

/// A loop, as its position in the [`Nest`] of one of an image's functions.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    image: Arc<Image>,
    function: usize,
    shape: usize,
}

#[derive(Debug, Default)]
struct Passes {
    entries: u64,
    count: u64,
    wave_cycles: u64,
    intervals: Histogram,
    single_passes: Histogram,
    simds: BTreeMap<u8, SimdUse>,
}

impl Loops {
    /// `profile` comes from the same traces.
    pub fn outline(&self, profile: &Profile) -> Outline {
        let passes = self.kernels.get(&profile.kernel).into_iter().flatten();
        let mut loops: Vec<_> = passes.map(|(key, passes)| Loop::new(key, passes)).collect();
        loops.sort_by_key(|found| (found.start.sort_key(), found.depth));
        let positions: FxHashMap<_, _> = (loops.iter().enumerate())
            .map(|(index, l)| ((l.start.image.sort_key(), l.function, l.shape), index))
            .collect();

        let mut outline = Outline { loops, ..Outline::default() };
        for listed in Row::functions(&profile.rows) {
            let (image, vaddr) = (listed.image, listed.function.vaddr);
            let Some(function) = image.function_index(vaddr) else { continue };
            let is_own = profile.kernel.start == Some(Location { image: image.clone(), vaddr });
            let nest = image.nest(function);
            let after_loops = nest.after_loops();
            for row in profile.rows_in(image, vaddr..listed.function.end()) {
                let vaddr = row.location.vaddr;
                let class = row.location.op().map_or(ClassGroup::Other, |op| op.group());
                for shape in nest.loops_at(vaddr) {
                    if let Some(&index) = positions.get(&(image.sort_key(), function, shape)) {
                        outline.loops[index].split.add(class, row);
                    }
                }
                let part = match (nest.loop_at(vaddr), is_own) {
                    (Some(_), _) => continue,
                    (None, false) => &mut outline.called,
                    _ if after_loops(vaddr) && !outline.loops.is_empty() => &mut outline.epilogue,
                    _ => &mut outline.prologue,
                };
                part.add(class, row);
            }
        }
        outline
    }
}

impl Outline {
    /// The position in `loops` of the innermost one that holds the instruction at `location`.
    pub(crate) fn innermost_at(&self, location: &Location) -> Option<usize> {
        let key = Key::holding(location).next()?;
        let shape = &key.image.nest(key.function).loops[key.shape];
        let wanted = ((key.image.sort_key(), shape.start), shape.depth);
        self.loops.binary_search_by_key(&wanted, |it| (it.start.sort_key(), it.depth)).ok()
    }
}

impl Loop {
    fn new(Key { image, function, shape: index }: &Key, passes: &Passes) -> Self {
        let shape = &image.nest(*function).loops[*index];
        Self {
            start: Location { image: image.clone(), vaddr: shape.start },
            end: shape.end,
            header: shape.headers[0],
            depth: shape.depth,
            entries: passes.entries,
            iterations: passes.count,
            pass_cycles: passes.intervals.spread().or_else(|| passes.single_passes.spread()),
            split: Split::default(),
            simds: passes.simds.clone(),
            wave_cycles: passes.wave_cycles,
            function: *function,
            shape: *index,
        }
    }

    /// The source of the branch that leaves it, which is usually the line of the `for`. Where the
    /// compiler gave that no line, it is that of its end or its header.
    pub fn source(&self) -> String {
        let image = &self.start.image;
        let exit = image.nest(self.function).loops[self.shape].exit;
        let places = exit.into_iter().chain([self.end, self.header]);
        let mut known = places.map(|vaddr| image.source(vaddr));
        known.find(|source| !source.ends_with(":0")).unwrap_or_default()
    }

    /// Where it is, as the author of `kernel` knows it. It is empty if only addresses are known.
    pub fn place(&self, kernel: &Kernel) -> String {
        kernel.place_with(&self.source(), &self.start)
    }

    /// How busy a SIMD's matrix unit is while passes take their median time, as a fraction.
    pub fn matrix_use(&self) -> f64 {
        let mean_pass = self.wave_cycles as f64 / self.iterations.max(1) as f64;
        let median_pass = self.pass_cycles.map_or(mean_pass, |spread| spread.median).max(1.0);
        (self.overall_matrix_use() * mean_pass / median_pass).min(1.0)
    }

    /// The same over the whole time in this loop, slow first passes included.
    pub fn overall_matrix_use(&self) -> f64 {
        let sum =
            |part: fn(&SimdUse) -> u64| self.simds.values().map(part).fold(0, u64::saturating_add);
        SimdUse { busy: sum(|simd| simd.busy), cycles: sum(|simd| simd.cycles) }.fraction()
    }

    pub(crate) fn key(&self) -> Key {
        Key { image: self.start.image.clone(), function: self.function, shape: self.shape }
    }
}

impl Key {
    /// The loops that hold the instruction at `location`, the innermost first.
    pub(crate) fn holding(Location { image, vaddr }: &Location) -> impl Iterator<Item = Self> {
        image.function_index(*vaddr).into_iter().flat_map(move |function| {
            let shapes = image.nest(function).loops_at(*vaddr);
            shapes.map(move |shape| Self { image: image.clone(), function, shape })
        })
    }
}

impl SimdUse {
    pub fn fraction(self) -> f64 {
        self.busy as f64 / self.cycles.max(1) as f64
    }
}

impl Split {
    /// Latency plus idle.
    pub fn cycles(&self) -> u64 {
        self.total.latency.saturating_add(self.total.idle)
    }

    fn add(&mut self, class: ClassGroup, row: &Row) {
        let Spent { idle, stall, .. } = row.spent;
        let totals = Totals { hits: row.totals.hits, latency: row.cycles() - idle, stall, idle };
        self.total += totals;
        *self.classes.entry(class).or_default() += totals;
    }
}

impl Measure for Loops {
    type Probe<'a> = passes::Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Self::Probe<'a> {
        passes::Probe::new(engine)
    }

    fn absorb(&mut self, probe: Self::Probe<'_>) {
        for (kernel, key, new) in probe.into_loops() {
            let sum = self.kernels.entry(kernel).or_default().entry(key).or_default();
            sum.entries += new.entries;
            sum.count += new.count;
            sum.wave_cycles = sum.wave_cycles.saturating_add(new.wave_cycles);
            sum.intervals.merge(new.intervals);
            sum.single_passes.merge(new.single_passes);
            for (simd, SimdUse { busy, cycles }) in new.simds {
                let simd = sum.simds.entry(simd).or_default();
                (simd.busy, simd.cycles) = (simd.busy + busy, simd.cycles.saturating_add(cycles));
            }
        }
    }
}

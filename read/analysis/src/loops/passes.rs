//! Follows each wave into, round and out of loops.

use rustc_hash::FxHashMap;
use wavetap_decode::{Category, Instruction, Pc, Sink, StateSpan, Wave};

use super::{Key, Passes};
use crate::presence::Presence;
use crate::{Engine, Kernel, SiteTable, Slot};

pub struct Probe<'a> {
    marks: SiteTable<Mark>,
    tracker: Tracker<'a>,
}

/// What an instruction means for loops.
#[derive(Clone, Copy)]
struct Mark {
    /// The innermost loop that holds it, or else its function.
    region: u32,
    matrix_cycles: u16,
    /// It is a header or an anchor of some loop.
    is_milestone: bool,
}

/// A function, or one of its loops, as one kernel runs it.
struct Region<'a> {
    kernel: Slot,
    code_object: u64,
    /// The region of the whole function.
    function: u32,
    /// The loops that hold it and itself, the outermost first.
    chain: Vec<u32>,
    function_index: usize,
    shape: Option<(usize, &'a super::Shape)>,
    passes: Passes,
    /// By SIMD, when some wave was in the loop.
    presence: FxHashMap<u8, Presence>,
}

struct Tracker<'a> {
    engine: &'a Engine<'a>,
    regions: Vec<Region<'a>>,
    /// By kernel, code object, function and loop.
    index: FxHashMap<(Slot, u64, usize, Option<usize>), u32>,
}

/// One wave's place among the loops.
#[derive(Default)]
pub struct Position {
    kernel: Slot,
    simd: u8,
    region: Option<u32>,
    stays: Vec<Stay>,
    /// Summed over the wave so far.
    matrix_cycles: u64,
    /// Matrix instructions queue up, so the last can end well after the loop that issued it.
    matrix_done: u64,
}

/// One wave's visit to one loop, from entry to exit.
struct Stay {
    region: u32,
    entered: u64,
    anchored: Option<u64>,
    timed: bool,
    matrix_cycles_before: u64,
}

impl<'a> Probe<'a> {
    pub fn new(engine: &'a Engine<'a>) -> Self {
        let tracker = Tracker { engine, regions: Vec::new(), index: FxHashMap::default() };
        Self { marks: SiteTable::default(), tracker }
    }

    pub(super) fn into_loops(self) -> impl Iterator<Item = (Kernel, Key, Passes)> {
        let Tracker { engine, regions, .. } = self.tracker;
        regions.into_iter().filter_map(|mut region| {
            for (simd, presence) in region.presence {
                region.passes.simds.entry(simd).or_default().cycles += presence.total();
            }
            let code_object = region.code_object;
            let address = engine.image(code_object)?.functions()[region.function_index].vaddr;
            let start = engine.location(Pc { code_object, address })?;
            let function = start.image.function_index(start.vaddr)?;
            let key = Key { image: start.image, function, shape: region.shape?.0 };
            Some((engine.kernel(region.kernel), key, region.passes))
        })
    }
}

impl Sink for Probe<'_> {
    type Wave = Position;

    fn begin_wave(&mut self, wave: &Wave) -> Position {
        let kernel = self.tracker.engine.slot(wave.entry);
        Position { kernel, simd: wave.place.simd, ..Position::default() }
    }

    #[inline(always)]
    fn instruction(&mut self, wave: &mut Position, instruction: &Instruction) {
        let Some(site) = &instruction.site else {
            if instruction.category != Category::Context {
                // No pass spans a gap in the trace.
                wave.stays.clear();
                wave.region = None;
            }
            return;
        };
        let mark = *self.marks.entry(wave.kernel, site, |kernel, pc| self.tracker.mark(kernel, pc));
        if mark.is_milestone || wave.region != Some(mark.region) {
            self.tracker.arrive(wave, mark.region, site.pc.address, instruction.time);
        }
        if mark.matrix_cycles > 0 {
            let cycles = u64::from(mark.matrix_cycles);
            let issue = instruction.time.saturating_add(instruction.stall);
            wave.matrix_cycles += cycles;
            wave.matrix_done = wave.matrix_done.max(issue).saturating_add(cycles);
        }
    }

    fn end_wave(&mut self, mut position: Position, wave: &Wave, _: &[StateSpan]) {
        // A wave that the trace cuts short has made its passes, but its last is no sample.
        position.stays.iter_mut().for_each(|stay| stay.timed |= !wave.finished);
        self.tracker.leave(&mut position, 0, wave.end);
    }
}

impl<'a> Tracker<'a> {
    #[cold]
    fn mark(&mut self, kernel: Slot, pc: Pc) -> Mark {
        let image = self.engine.image(pc.code_object);
        let found = image.and_then(|image| Some((image, image.function_index(pc.address)?)));
        let Some((image, function)) = found else {
            let region = self.region(kernel, pc, usize::MAX, None);
            return Mark { region, matrix_cycles: 0, is_milestone: false };
        };
        let nest = image.nest(function);
        let is_milestone = nest.loops_at(pc.address).map(|index| &nest.loops[index]).any(|shape| {
            shape.anchor == pc.address || shape.headers.binary_search(&pc.address).is_ok()
        });
        let innermost = nest.loop_at(pc.address);
        let op = image.op(pc.address);
        let matrix_cycles = op.and_then(|op| op.matrix_cycles(image, self.engine.generation));
        let region = self.region(kernel, pc, function, innermost.map(|index| (nest, index)));
        Mark { region, matrix_cycles: matrix_cycles.unwrap_or(0) as u16, is_milestone }
    }

    fn region(
        &mut self,
        kernel: Slot,
        pc: Pc,
        function_index: usize,
        shape: Option<(&'a super::Nest, usize)>,
    ) -> u32 {
        let key = (kernel, pc.code_object, function_index, shape.map(|(_, index)| index));
        if let Some(&known) = self.index.get(&key) {
            return known;
        }
        let outer = shape.map(|(nest, index)| {
            let parent = nest.loops[index].parent.map(|parent| (nest, parent));
            self.region(kernel, pc, function_index, parent) as usize
        });
        let id = self.regions.len() as u32;
        let outer = outer.map(|outer| &self.regions[outer]);
        self.regions.push(Region {
            kernel,
            code_object: pc.code_object,
            function: outer.map_or(id, |outer| outer.function),
            chain: outer.map(|outer| [&outer.chain[..], &[id]].concat()).unwrap_or_default(),
            function_index,
            shape: shape.map(|(nest, index)| (index, &nest.loops[index])),
            passes: Passes::default(),
            presence: FxHashMap::default(),
        });
        self.index.insert(key, id);
        id
    }

    fn arrive(&mut self, wave: &mut Position, region: u32, vaddr: u64, time: u64) {
        if wave.region != Some(region) {
            self.cross(wave, region, time);
        }
        let own = wave.stays.len() - self.regions[region as usize].chain.len();
        for stay in &mut wave.stays[own..] {
            let Region { shape: Some((_, shape)), passes, .. } =
                &mut self.regions[stay.region as usize]
            else {
                continue;
            };
            passes.count += u64::from(shape.headers.binary_search(&vaddr).is_ok());
            if shape.anchor == vaddr
                && let Some(previous) = stay.anchored.replace(time)
            {
                passes.intervals.add(time.saturating_sub(previous));
                stay.timed = true;
            }
        }
    }

    /// Leaves the loops of the function that do not hold `region`, and enters those that do.
    /// The loops of its callers go on.
    fn cross(&mut self, wave: &mut Position, region: u32, time: u64) {
        let function_of = |region: u32| self.regions[region as usize].function;
        let own =
            wave.stays.iter().position(|stay| function_of(stay.region) == function_of(region));
        let own = own.unwrap_or(wave.stays.len());
        let chain = &self.regions[region as usize].chain;
        let kept = wave.stays[own..].iter().zip(chain).take_while(|(s, r)| s.region == **r).count();
        self.leave(wave, own + kept, time);
        for level in kept..self.regions[region as usize].chain.len() {
            let region = self.regions[region as usize].chain[level];
            self.regions[region as usize].passes.entries += 1;
            let matrix_cycles_before = wave.matrix_cycles;
            let stay =
                Stay { region, entered: time, anchored: None, timed: false, matrix_cycles_before };
            wave.stays.push(stay);
        }
        wave.region = Some(region);
    }

    /// Ends all but the first `kept` stays.
    fn leave(&mut self, wave: &mut Position, kept: usize, time: u64) {
        for stay in wave.stays.drain(kept..) {
            let region = &mut self.regions[stay.region as usize];
            if !stay.timed {
                region.passes.single_passes.add(time.saturating_sub(stay.entered));
            }
            let busy = wave.matrix_cycles - stay.matrix_cycles_before;
            let end = if busy > 0 { time.max(wave.matrix_done) } else { time };
            let sum = &mut region.passes.wave_cycles;
            *sum = sum.saturating_add(end.saturating_sub(stay.entered));
            if busy > 0 {
                region.passes.simds.entry(wave.simd).or_default().busy += busy;
                region.presence.entry(wave.simd).or_default().add(stay.entered..end);
            }
        }
    }
}

//! Everything that happened in a trace, kept on disk until a format can be written from it.

use std::io;

use wavetap_analysis::{Engine, Kernel, Location, Measure, Slot};
use wavetap_decode::{CounterSample, Generation, Instruction, Occupancy, Outcome, Pc, WaveSlot};
use wavetap_decode::{Realtime, ShaderData, Sink, StateSpan, Wave};

use crate::spool::{Log, Spool};

/// The [`Measure`] that keeps each engine's [`Timeline`]. Its memory grows with the number of
/// waves, and not with their instructions.
#[derive(Default)]
pub struct Timelines(Vec<Timeline>);

/// One shader engine of one trace.
pub struct Timeline {
    pub engine: u32,
    pub generation: Generation,
    /// The instructions that ran, by [`Step::site`].
    pub sites: Vec<Option<Location>>,
    pub kernels: Vec<Kernel>,
    /// In the order in which they began.
    pub waves: Vec<WaveTimeline>,
    pub realtime: Vec<Realtime>,
    pub realtime_hz: Option<u64>,
    /// Time, four values, compute unit and bank.
    pub counters: Log<7>,
    /// Time, value, compute unit, SIMD, slot and flags.
    pub shader_data: Log<6>,
    /// The starts that were inferred, then the events that the trace holds.
    occupancy: [Log<6>; 2],
    pub spool: Spool,
}

#[derive(Default)]
pub struct WaveTimeline {
    pub wave: Wave,
    /// A position in [`Timeline::kernels`].
    pub kernel: usize,
    /// Time, category, stall, duration, and the site or -1.
    pub steps: Log<5>,
    /// The time at which each state ends, and the state.
    pub states: Log<2>,
}

/// One execution of an instruction.
#[derive(Clone, Copy)]
pub struct Step {
    pub time: i64,
    pub category: i64,
    pub stall: i64,
    pub duration: i64,
    pub site: Option<usize>,
}

/// A wave starts or ends.
pub struct Change {
    pub time: i64,
    pub place: WaveSlot,
    pub start: bool,
    /// A position in [`Timeline::kernels`], if the trace says where the wave began.
    pub kernel: Option<usize>,
}

impl Timelines {
    /// The engines gathered so far, by number.
    pub fn take(&mut self) -> io::Result<Vec<Timeline>> {
        let mut timelines = std::mem::take(&mut self.0);
        timelines.sort_by_key(|timeline| timeline.engine);
        timelines.iter().try_for_each(|timeline| timeline.spool.check())?;
        Ok(timelines)
    }
}

impl Timeline {
    pub fn steps<'a>(&'a self, wave: &'a WaveTimeline) -> impl Iterator<Item = Step> + 'a {
        wave.steps.records(&self.spool).map(|[time, category, stall, duration, site]| {
            let site = usize::try_from(site).ok().filter(|&site| self.sites[site].is_some());
            Step { time, category, stall, duration, site }
        })
    }

    /// Each state of `wave`, with the times at which it began and ended.
    pub fn states<'a>(
        &'a self,
        wave: &'a WaveTimeline,
    ) -> impl Iterator<Item = (i64, i64, i64)> + 'a {
        let mut begin = wave.wave.begin as i64;
        let spans = wave.states.records(&self.spool);
        spans.map(move |[end, state]| (state, std::mem::replace(&mut begin, end), end))
    }

    /// The starts and ends of the waves of all compute units, in order.
    pub fn occupancy(&self) -> impl Iterator<Item = Change> {
        let records = self.occupancy.iter().flat_map(|log| log.records(&self.spool));
        records.map(|[time, cu, simd, slot, start, kernel]| Change {
            time,
            place: WaveSlot { cu: cu as u8, simd: simd as u8, slot: slot as u8 },
            start: start != 0,
            kernel: kernel.try_into().ok(),
        })
    }
}

pub struct Probe<'a> {
    engine: &'a Engine<'a>,
    timeline: Timeline,
    sites: Vec<Option<Pc>>,
    slots: Vec<Slot>,
}

impl Measure for Timelines {
    type Probe<'a> = Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Probe<'a> {
        let timeline = Timeline {
            engine: engine.index,
            generation: engine.generation,
            sites: Vec::new(),
            kernels: Vec::new(),
            waves: Vec::new(),
            realtime: Vec::new(),
            realtime_hz: None,
            counters: Log::default(),
            shader_data: Log::default(),
            occupancy: Default::default(),
            spool: Spool::default(),
        };
        Probe { engine, timeline, sites: Vec::new(), slots: Vec::new() }
    }

    fn absorb(&mut self, Probe { engine, mut timeline, sites, slots }: Probe) {
        timeline.sites = sites.into_iter().map(|pc| engine.location(pc?)).collect();
        timeline.kernels = slots.into_iter().map(|slot| engine.kernel(slot)).collect();
        timeline.waves.sort_by_key(|kept| (kept.wave.begin, kept.wave.place));
        timeline.occupancy.iter_mut().for_each(|log| log.flush(&mut timeline.spool));
        timeline.counters.flush(&mut timeline.spool);
        timeline.shader_data.flush(&mut timeline.spool);
        self.0.push(timeline);
    }
}

impl Probe<'_> {
    fn kernel(&mut self, entry: Option<Pc>) -> usize {
        let slot = self.engine.slot(entry);
        if slot.index() >= self.slots.len() {
            self.slots.resize(slot.index() + 1, slot);
        }
        self.slots[slot.index()] = slot;
        slot.index()
    }
}

impl Sink for Probe<'_> {
    type Wave = WaveTimeline;
    const STATES: bool = true;

    #[inline]
    fn instruction(&mut self, kept: &mut WaveTimeline, instruction: &Instruction) {
        let &Instruction { site, category, time, stall, duration, .. } = instruction;
        let site = site.map_or(-1, |site| {
            let index = site.index as usize;
            if index >= self.sites.len() {
                self.sites.resize(index + 1, None);
            }
            self.sites[index] = Some(site.pc);
            site.index.into()
        });
        let record = [time as i64, category as i64, stall as i64, duration as i64, site];
        kept.steps.push(&mut self.timeline.spool, record);
    }

    fn end_wave(&mut self, mut kept: WaveTimeline, wave: &Wave, states: &[StateSpan]) {
        (kept.wave, kept.kernel) = (*wave, self.kernel(wave.entry));
        let (spool, mut end) = (&mut self.timeline.spool, wave.begin as i64);
        for span in states {
            end = end.wrapping_add(span.cycles.into());
            kept.states.push(spool, [end, span.state as i64]);
        }
        kept.steps.flush(spool);
        kept.states.flush(spool);
        self.timeline.waves.push(kept);
    }

    fn occupancy(&mut self, Occupancy { time, place, entry, start, inferred }: Occupancy) {
        let kernel = entry.map_or(-1, |_| self.kernel(entry) as i64);
        let [cu, simd, slot] = [place.cu, place.simd, place.slot].map(i64::from);
        let log = &mut self.timeline.occupancy[usize::from(!inferred)];
        log.push(&mut self.timeline.spool, [time as i64, cu, simd, slot, start.into(), kernel]);
    }

    fn realtime(&mut self, pair: Realtime) {
        self.timeline.realtime.push(pair);
    }

    fn counters(&mut self, CounterSample { time, cu, bank, values }: CounterSample) {
        let [a, b, c, d] = values.map(i64::from);
        let record = [time, a, b, c, d, cu.into(), bank.into()];
        self.timeline.counters.push(&mut self.timeline.spool, record);
    }

    fn shader_data(
        &mut self,
        ShaderData { time, place, value, immediate, privileged }: ShaderData,
    ) {
        let [cu, simd, slot] = [place.cu, place.simd, place.slot].map(i64::from);
        let flags = i64::from(immediate) | i64::from(privileged) << 1;
        let record = [time as i64, value.into(), cu, simd, slot, flags];
        self.timeline.shader_data.push(&mut self.timeline.spool, record);
    }

    fn finish(&mut self, outcome: &Outcome) {
        self.timeline.realtime_hz = outcome.realtime_hz;
    }
}

//! Gathers each engine's timeline while it is decoded.

use serde::Serialize;
use wavetap_analysis::{Engine, Kernel, Location, Measure, Slot};
use wavetap_decode::{Instruction, Occupancy, Pc, Sink, Site, StateSpan, Wave};

use super::chunks::Chunks;
use super::occupancy::OccupancyCurve;
use super::steps::{Kind, OpenPiece, PieceOutputs};
use super::{MAX_STEPS, MAX_WAVES};

/// The page unpacks a whole chunk to reach any step in it.
const CHUNK_STEPS: u32 = 16_384;
const SLICE_CHUNK_BYTES: usize = 1 << 20;

/// The [`Measure`] that keeps each engine's [`Timeline`].
#[derive(Default)]
pub struct Timelines(pub Vec<Timeline>);

/// One shader engine of one trace.
#[derive(Default)]
pub struct Timeline {
    pub input: usize,
    pub engine: u32,
    /// In the order in which they began.
    pub waves: Vec<TimelineWave>,
    /// The waves that began after the timeline was full.
    pub waves_left_out: u64,
    pub step_count: u64,
    pub kernels: Vec<Kernel>,
    /// The instruction that each step's site stands for.
    pub sites: Vec<Option<Location>>,
    pub occupancy: OccupancyCurve,
    pub steps: Chunks,
    pub fine_slices: Chunks,
    pub coarse_slices: Chunks,
}

#[derive(Serialize)]
pub struct TimelineWave {
    begin: u64,
    end: u64,
    cu: u8,
    simd: u8,
    slot: u8,
    /// The position of its kernel in [`Timeline::kernels`].
    owner: usize,
    /// The timeline became full before the wave ended.
    is_cut: bool,
    pieces: Vec<Piece>,
}

/// Where some consecutive steps of one wave are stored. Slices are stored in the same order.
#[derive(Serialize)]
struct Piece {
    begin: u64,
    steps: u32,
    chunk: usize,
    /// The position of its first step among those of the chunk.
    offset: u32,
}

pub struct Probe<'a> {
    engine: &'a Engine<'a>,
    timeline: Timeline,
    /// By `Site::index`.
    sites: Vec<Option<(Pc, Kind)>>,
    kernels: Vec<Slot>,
    waves_begun: u64,
    steps_in_chunk: u32,
}

#[derive(Default)]
pub struct RunningWave {
    is_left_out: bool,
    is_cut: bool,
    open: OpenPiece,
    pieces: Vec<Piece>,
}

impl Measure for Timelines {
    type Probe<'a> = Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Probe<'a> {
        Probe {
            engine,
            timeline: Timeline { input: engine.input, engine: engine.index, ..Timeline::default() },
            sites: Vec::new(),
            kernels: Vec::new(),
            waves_begun: 0,
            steps_in_chunk: 0,
        }
    }

    fn absorb(&mut self, Probe { engine, mut timeline, sites, kernels, .. }: Probe) {
        timeline.sites = sites.into_iter().map(|site| engine.location(site?.0)).collect();
        timeline.kernels = kernels.into_iter().map(|slot| engine.kernel(slot)).collect();
        timeline.waves.sort_by_key(|wave| (wave.begin, wave.cu, wave.simd, wave.slot));
        self.0.push(timeline);
    }
}

impl Sink for Probe<'_> {
    type Wave = RunningWave;

    fn begin_wave(&mut self, _: &Wave) -> RunningWave {
        self.waves_begun += 1;
        let is_left_out = self.waves_begun > MAX_WAVES || self.timeline.step_count >= MAX_STEPS;
        RunningWave { is_left_out, is_cut: is_left_out, ..RunningWave::default() }
    }

    #[inline]
    fn instruction(&mut self, wave: &mut RunningWave, instruction: &Instruction) {
        if wave.is_cut {
            return;
        }
        let kind = match instruction.site {
            Some(site) => match self.sites.get(site.index as usize) {
                Some(&Some((_, kind))) => kind,
                _ => self.add_site(site),
            },
            None => Kind::of_category(instruction.category),
        };
        wave.open.push(instruction, kind);
        if wave.open.is_full() {
            self.close_piece(wave);
            wave.is_cut = self.timeline.step_count >= MAX_STEPS;
        }
    }

    fn end_wave(&mut self, mut running: RunningWave, wave: &Wave, _: &[StateSpan]) {
        if running.is_left_out {
            self.timeline.waves_left_out += 1;
            return;
        }
        if running.open.steps > 0 {
            self.close_piece(&mut running);
        }
        let owner = self.kernel_position(wave.entry);
        self.timeline.waves.push(TimelineWave {
            begin: wave.begin,
            end: wave.end,
            cu: wave.place.cu,
            simd: wave.place.simd,
            slot: wave.place.slot,
            owner,
            is_cut: running.is_cut,
            pieces: running.pieces,
        });
    }

    fn occupancy(&mut self, event: Occupancy) {
        if event.entry.is_some() {
            self.kernel_position(event.entry);
        }
        self.timeline.occupancy.add(event);
    }
}

impl Probe<'_> {
    #[cold]
    fn add_site(&mut self, site: Site) -> Kind {
        let kind = self.engine.op(site.pc).map_or(Kind::Other, |op| Kind::of_class(op.class()));
        let index = site.index as usize;
        if index >= self.sites.len() {
            self.sites.resize(index + 1, None);
        }
        self.sites[index] = Some((site.pc, kind));
        kind
    }

    fn kernel_position(&mut self, entry: Option<Pc>) -> usize {
        let slot = self.engine.slot(entry);
        // The latest kernel is the likeliest.
        self.kernels.iter().rposition(|&known| known == slot).unwrap_or_else(|| {
            self.kernels.push(slot);
            self.kernels.len() - 1
        })
    }

    #[inline(never)]
    fn close_piece(&mut self, wave: &mut RunningWave) {
        let Timeline { steps, fine_slices, coarse_slices, step_count, .. } = &mut self.timeline;
        let open = std::mem::take(&mut wave.open);
        wave.pieces.push(Piece {
            begin: open.begin,
            steps: open.steps,
            chunk: steps.next_number(),
            offset: self.steps_in_chunk,
        });
        *step_count += u64::from(open.steps);
        self.steps_in_chunk += open.steps;
        open.close(PieceOutputs {
            steps: &mut steps.open,
            fine_slices: &mut fine_slices.open,
            coarse_slices: &mut coarse_slices.open,
        });

        if self.steps_in_chunk >= CHUNK_STEPS {
            steps.seal();
            self.steps_in_chunk = 0;
        }
        for slices in [fine_slices, coarse_slices] {
            if slices.open.len() >= SLICE_CHUNK_BYTES {
                slices.seal();
            }
        }
    }
}

impl TimelineWave {
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }
}

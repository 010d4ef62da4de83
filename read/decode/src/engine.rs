//! What all generations keep for one shader engine: registers, markers and who runs where.

use crate::driver::DriverMarkers;
use crate::markers::{Markers, PIPES};
use crate::stitch::Graph;
use crate::{AddressMap, Code, Damage, Generation, Launch, Occupancy, Outcome, Pc, Sink, WaveSlot};

pub(crate) const COMPUTE_DISPATCH_INITIATOR: u64 = 0x0;
const COMPUTE_NUM_THREAD_X: u64 = 0x7;
const COMPUTE_NUM_THREAD_Z: u64 = 0x9;
const COMPUTE_PGM_LO: u64 = 0xC;
const COMPUTE_PGM_HI: u64 = 0xD;
const COMPUTE_DISPATCH_PKT_ADDR_LO: u64 = 0xE;
const COMPUTE_DISPATCH_PKT_ADDR_HI: u64 = 0xF;
const COMPUTE_PGM_RSRC1: u64 = 0x12;
const COMPUTE_PGM_RSRC2: u64 = 0x13;
/// gfx10 moved it from the first of these numbers to the second.
const GFX9_COMPUTE_PGM_RSRC3: u64 = 0x2D;
const GFX10_COMPUTE_PGM_RSRC3: u64 = 0x28;
/// The command processor writes to this when it flushes a pipe. From gfx10 on, its number is 0xFF.
const COMPUTE_NOWHERE: [u64; 2] = [0x7F, 0xFF];

/// More than a day at 3 GHz. Below it, no sum of a few times can overflow.
pub(crate) const CLOCK_LIMIT: i64 = 1 << 48;

/// A token, and the clock after its delta.
#[derive(Clone, Copy, Default)]
pub(crate) struct Token {
    pub bits: u64,
    pub time: i64,
}

/// Splits a stream into tokens.
pub(crate) trait TokenSource: Send {
    /// The next tokens that do more than pass time; none at the end of the stream.
    fn next_batch(&mut self) -> &[Token];

    /// How many bytes have been read, the header included.
    fn position(&self) -> usize;

    /// What ended the stream early, once it has ended.
    fn damage(&self) -> Option<Damage>;
}

pub(crate) struct Engine<'a, S> {
    pub sink: &'a mut S,
    pub graph: Graph<'a>,
    pub outcome: Outcome,
    pub markers: Markers,
    code: &'a dyn Code,
    loads: &'a AddressMap,
    pipes: [Pipe; PIPES],
    driver_markers: [DriverMarkers; PIPES],
    /// The entry of the wave in each occupied place.
    running: rustc_hash::FxHashMap<WaveSlot, Option<Pc>>,
}

/// The compute registers of one pipe, as they were last written.
#[derive(Clone, Copy, Default)]
struct Pipe {
    pgm_lo: u32,
    pgm_hi: u32,
    workgroup: [u32; 3],
    packet_lo: u32,
    packet_hi: u32,
    rsrc1: u32,
    rsrc2: u32,
    rsrc3: u32,
}

/// Numbers the pipes of the two micro engines.
pub(crate) fn pipe_index(me: u64, pipe: u64) -> usize {
    ((me & 1) << 2 | pipe & 3) as usize
}

impl<'a, S: Sink> Engine<'a, S> {
    pub fn new(
        generation: Generation,
        code: &'a dyn Code,
        loads: &'a AddressMap,
        sink: &'a mut S,
    ) -> Self {
        Self {
            sink,
            graph: Graph::new(code, generation),
            outcome: Outcome::new(generation),
            markers: Markers::default(),
            code,
            loads,
            pipes: Default::default(),
            driver_markers: Default::default(),
            running: Default::default(),
        }
    }

    pub fn write_compute_register(&mut self, pipe: usize, register: u64, value: u32) {
        let is_gfx9 = self.outcome.generation == Generation::Gfx9;
        match register {
            COMPUTE_PGM_LO => {
                self.pipes[pipe].pgm_lo = value;
                self.outcome.program_writes += 1;
                self.outcome.reaches_flush = false;
            }
            COMPUTE_PGM_HI => self.pipes[pipe].pgm_hi = value,
            COMPUTE_NUM_THREAD_X..=COMPUTE_NUM_THREAD_Z => {
                // The upper half is the size of a partial workgroup, at the edge of the grid.
                let axis = (register - COMPUTE_NUM_THREAD_X) as usize;
                self.pipes[pipe].workgroup[axis] = value & 0xffff;
            }
            COMPUTE_DISPATCH_PKT_ADDR_LO => self.pipes[pipe].packet_lo = value,
            COMPUTE_DISPATCH_PKT_ADDR_HI => self.pipes[pipe].packet_hi = value,
            COMPUTE_PGM_RSRC1 => self.pipes[pipe].rsrc1 = value,
            COMPUTE_PGM_RSRC2 => self.pipes[pipe].rsrc2 = value,
            GFX9_COMPUTE_PGM_RSRC3 if is_gfx9 => self.pipes[pipe].rsrc3 = value,
            GFX10_COMPUTE_PGM_RSRC3 if !is_gfx9 => self.pipes[pipe].rsrc3 = value,
            _ if COMPUTE_NOWHERE.contains(&register) => {
                self.outcome.reaches_flush = self.pipes.iter().any(|pipe| pipe.pgm_lo != 0);
            }
            _ => {}
        }
    }

    /// A write to `COMPUTE_DISPATCH_INITIATOR`. It launches waves only if its lowest bit is set:
    /// the command processor also writes it to save and restore a queue.
    pub fn initiate(&mut self, pipe: usize, initiator: u32, time: i64) {
        if initiator & 1 == 0 {
            return;
        }
        let registers = self.pipes[pipe];
        let launch = Launch {
            time: time as u64,
            me: pipe as u8 >> 2,
            pipe: pipe as u8 & 3,
            entry: self.entry(pipe),
            workgroup: registers.workgroup,
            initiator,
            rsrc1: registers.rsrc1,
            rsrc2: registers.rsrc2,
            rsrc3: registers.rsrc3,
            packet: u64::from(registers.packet_hi) << 32 | u64::from(registers.packet_lo),
        };
        self.sink.launch(launch);
    }

    pub fn write_marker(&mut self, pipe: usize, word: u32) {
        if let Some(load) = self.markers.write(pipe, word) {
            self.sink.load(load);
        }
        self.write_driver_marker(pipe, word);
    }

    /// The markers of a graphics driver share their registers with those of AMD's recorders.
    pub fn write_driver_marker(&mut self, pipe: usize, word: u32) {
        if !self.markers.is_enabled()
            && let Some(dispatch) = self.driver_markers[pipe].write(word)
        {
            self.sink.marked_dispatch(dispatch);
        }
    }

    pub fn translate(&self, address: u64) -> Pc {
        self.markers.translate(address, self.loads)
    }

    /// Where a wave begins whose start names `pipe`.
    pub fn wave_entry(&mut self, pipe: usize) -> Option<Pc> {
        let may_be_drawing = self.driver_markers.iter().any(|markers| markers.may_be_drawing);
        if may_be_drawing && self.code.has_graphics_shaders() {
            self.outcome.waves_during_draws += 1;
            return Some(Pc::DURING_DRAW);
        }
        self.entry(pipe)
    }

    /// Where the compute program of `pipe` begins.
    fn entry(&self, pipe: usize) -> Option<Pc> {
        let Pipe { pgm_lo, pgm_hi, .. } = self.pipes[pipe];
        let address = u64::from(pgm_hi & 0xff) << 40 | u64::from(pgm_lo) << 8;
        (address != 0).then(|| self.translate(address))
    }

    /// Notes that a wave has taken `place`, and returns whether that was free.
    pub fn occupy(&mut self, place: WaveSlot, entry: Option<Pc>) -> bool {
        self.running.insert(place, entry).is_none()
    }

    /// Frees `place`, and returns the entry of its wave if it was occupied.
    pub fn vacate(&mut self, place: WaveSlot) -> Option<Option<Pc>> {
        self.running.remove(&place)
    }

    pub fn report_start(&mut self, place: WaveSlot, entry: Option<Pc>, time: i64) {
        let time = time as u64;
        self.sink.occupancy(Occupancy { time, place, entry, start: true, inferred: false });
    }

    pub fn report_end(&mut self, place: WaveSlot, entry: Option<Pc>, time: i64) {
        let time = time as u64;
        self.sink.occupancy(Occupancy { time, place, entry, start: false, inferred: false });
    }

    /// Reports the end of a wave whose start came before the trace.
    pub fn report_orphan(&mut self, place: WaveSlot, time: i64) {
        self.sink.occupancy(Occupancy { time: 0, place, entry: None, start: true, inferred: true });
        self.report_end(place, None, time);
    }

    pub fn finish(mut self) -> Outcome {
        self.outcome.resident_waves = self.running.len() as u64;
        self.outcome.realtime_hz = self.markers.realtime_hz;
        self.outcome.preloaded = self.markers.preloaded;
        self.sink.sites(&self.graph.pcs);
        self.sink.finish(&self.outcome);
        self.outcome
    }
}

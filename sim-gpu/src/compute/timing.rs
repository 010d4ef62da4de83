//! When instructions issue and when their data returns. The figures are plausible, not measured.
//!
//! All times are in cycles, and multiples of 4. An execution unit serves waves in the order in
//! which they ask for it.

use wavetap_sim_wave::{Event, Pipe, Step, Stretch};

use super::caches::{Caches, Issued, Level};
use super::resources::SIMDS;
use crate::counters::EventCounts;
use crate::random::Random;

/// The least time between two instructions of a wave.
pub(super) const ISSUE: u64 = 4;
/// How long a wave may go on asking for idle execution units before the other waves can.
pub(super) const TURN: u64 = 32;
/// The length of a dispatch that has no waves.
pub(super) const DISPATCH: u64 = 128;
/// From a wave's start to its first instruction.
pub(super) const LAUNCH: u64 = 32;
const TAKEN_BRANCH: u64 = 16;
const TRANSCENDENTAL: u64 = 16;
const LDS_LATENCY: u64 = 64;
const SCALAR_HIT: u64 = 40;
const L1_HIT: u64 = 120;
const L2_HIT: u64 = 240;
const L2_MISS: u64 = 560;
/// A miss takes up to this many issue slots longer, by chance.
const MISS_JITTER: u32 = 32;
/// The address unit takes 16 cycles for a wave's 64 lanes.
const ADDRESSING: u64 = 16;

/// When each execution unit of a compute unit is next free.
#[derive(Debug)]
pub(super) struct Pipes {
    scalar: [u64; SIMDS],
    vector: [u64; SIMDS],
    matrix: [u64; SIMDS],
    lds: u64,
    memory: u64,
}

/// When a wave's memory operations return.
#[derive(Debug, Default)]
pub(super) struct Outstanding {
    vmcnt: Returns<64>,
    lgkmcnt: Returns<16>,
}

/// The latest operations on a counter that has `N` values. They return in order.
#[derive(Debug)]
#[repr(C)]
struct Returns<const N: usize> {
    issued: usize,
    ring: [u64; N],
}

/// An instruction that a wave reached at `now`.
pub(super) struct Request<'a> {
    pub now: u64,
    pub turn_end: u64,
    pub simd: usize,
    pub step: &'a Step,
    /// Where the instruction is among those that were executed with it.
    pub stretch: &'a Stretch,
    pub index: usize,
    pub outstanding: &'a mut Outstanding,
    pub caches: &'a mut Caches,
    pub random: &'a mut Random,
    pub tally: &'a mut EventCounts,
    /// The unit's row in `tally`, and whether the SQ counters see this wave.
    pub row: usize,
    pub is_counted: bool,
}

pub(super) struct Schedule {
    /// When the instruction issues, or its wait ends.
    pub issue: u64,
    /// When the wave reaches its next instruction.
    pub next: u64,
}

impl Pipes {
    pub fn new() -> Self {
        Self { scalar: [0; _], vector: [0; _], matrix: [0; _], lds: 0, memory: 0 }
    }

    /// `None` if the instruction must wait for the wave's next turn: it comes after the end of this
    /// one, and would leave a gap in its execution unit's work that another wave can use.
    #[inline(always)]
    pub fn schedule(&mut self, mut request: Request) -> Option<Schedule> {
        let Request { now, turn_end, simd, step, .. } = request;
        let joins = |free: u64| (now <= turn_end.max(free)).then_some(());
        let take = |free: &mut u64, cycles| joins(*free).map(|()| occupy(free, now, cycles));
        let issue = match step.pipe {
            Pipe::Scalar | Pipe::Jump => take(&mut self.scalar[simd], ISSUE)?,
            Pipe::Vector => take(&mut self.vector[simd], ISSUE)?,
            Pipe::Transcendental => take(&mut self.vector[simd], TRANSCENDENTAL)?,
            Pipe::ScalarMemory => {
                joins(self.scalar[simd])?;
                self.scalar_memory(&mut request)
            }
            Pipe::Lds => {
                joins(self.lds)?;
                self.lds(&mut request)
            }
            Pipe::VectorMemory | Pipe::Flat => {
                joins(self.memory)?;
                self.vector_memory(&mut request)
            }
            Pipe::Internal | Pipe::Branch | Pipe::Matrix => match step.event {
                Event::Wait { vmcnt, lgkmcnt } => {
                    let Outstanding { vmcnt: vector, lgkmcnt: scalar } = request.outstanding;
                    now.max(vector.down_to(vmcnt.into())).max(scalar.down_to(lgkmcnt.into()))
                }
                Event::Nop { slots } => now + ISSUE * u64::from(slots.saturating_sub(1)),
                Event::Sleep { cycles } => now + u64::from(cycles).next_multiple_of(ISSUE),
                Event::Matrix { passes } => {
                    // It needs two units, and would keep the first idle for the second.
                    joins(0)?;
                    let issue = occupy(&mut self.vector[simd], now.max(self.matrix[simd]), ISSUE);
                    occupy(&mut self.matrix[simd], issue, ISSUE * u64::from(passes))
                }
                _ => now,
            },
        };
        let taken = matches!(step.event, Event::Branch { taken: true });
        Some(Schedule { issue, next: issue + if taken { TAKEN_BRANCH } else { ISSUE } })
    }

    #[inline(always)]
    fn scalar_memory(&mut self, request: &mut Request) -> u64 {
        let room = request.outstanding.lgkmcnt.room(request.now);
        let issue = occupy(&mut self.scalar[request.simd], room, ISSUE);
        let (caches, issued) = request.issued();
        let level = caches.scalar(issued).level;
        let latency = request.latency(level, SCALAR_HIT);
        request.outstanding.lgkmcnt.expect(issue + latency);
        issue
    }

    #[inline(always)]
    fn lds(&mut self, request: &mut Request) -> u64 {
        let (caches, issued) = request.issued();
        let busy = u64::from(caches.lds(issued).actual).max(1).next_multiple_of(ISSUE);
        let room = request.outstanding.lgkmcnt.room(request.now);
        let issue = occupy(&mut self.lds, room, busy);
        request.outstanding.lgkmcnt.expect(issue + busy + LDS_LATENCY);
        issue
    }

    #[inline(always)]
    fn vector_memory(&mut self, request: &mut Request) -> u64 {
        let (caches, issued) = request.issued();
        let traffic = caches.vector(issued);
        let latency = request.latency(traffic.level, L1_HIT);
        let busy = ADDRESSING.max(ISSUE * u64::from(traffic.lines));
        let room = request.outstanding.vmcnt.room(request.now);
        let issue = occupy(&mut self.memory, room, busy);
        request.outstanding.vmcnt.expect(issue + busy + latency);
        if request.step.pipe == Pipe::Flat {
            request.outstanding.lgkmcnt.expect(issue + busy + LDS_LATENCY);
        }
        issue
    }
}

impl Request<'_> {
    #[inline(always)]
    fn issued(&mut self) -> (&mut Caches, Issued<'_>) {
        let Self { stretch, index, row, is_counted, .. } = *self;
        (self.caches, Issued { stretch, index, row, is_counted, tally: self.tally })
    }

    #[inline(always)]
    fn latency(&mut self, level: Level, first_cache_latency: u64) -> u64 {
        match level {
            Level::L1 => first_cache_latency,
            Level::L2 => L2_HIT,
            Level::Memory => L2_MISS + ISSUE * u64::from(self.random.below(MISS_JITTER)),
        }
    }
}

impl Outstanding {
    pub fn clear(&mut self) {
        (self.vmcnt.issued, self.lgkmcnt.issued) = (0, 0);
    }

    /// When everything has returned, but not before `now`.
    pub fn all_returned(&self, now: u64) -> u64 {
        now.max(self.vmcnt.down_to(0)).max(self.lgkmcnt.down_to(0))
    }
}

impl<const N: usize> Returns<N> {
    /// When no more than `allowed` operations are outstanding. The counter's largest value asks for
    /// no wait.
    #[inline(always)]
    fn down_to(&self, allowed: usize) -> u64 {
        let waits = allowed < self.issued.min(N - 1);
        if waits { self.ring[(self.issued - allowed - 1) % N] } else { 0 }
    }

    /// When the counter can take one more, but not before `now`.
    #[inline(always)]
    fn room(&self, now: u64) -> u64 {
        now.max(self.down_to(N - 2))
    }

    #[inline(always)]
    fn expect(&mut self, time: u64) {
        self.ring[self.issued % N] = time.max(self.down_to(0));
        self.issued += 1;
    }
}

impl<const N: usize> Default for Returns<N> {
    fn default() -> Self {
        Self { issued: 0, ring: [0; N] }
    }
}

/// Takes a unit for `cycles` as soon as it is free, and returns when that is.
fn occupy(free: &mut u64, now: u64, cycles: u64) -> u64 {
    let start = now.max(*free);
    *free = start + cycles;
    start
}

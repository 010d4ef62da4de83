//! When instructions issue and when their data returns. The figures are in [`wavetap_hw::chip`].
//!
//! All times are in cycles, and multiples of 4. An execution unit serves waves in the order in
//! which they ask for it, so each is modelled by the time at which it is next free.

mod arrivals;
mod outstanding;
mod queues;
mod shared_caches;
mod xcc;

use wavetap_hw::chip::pipeline::{BRANCH_DELAY, TAKEN_BRANCH, VECTOR_TO_MEMORY, VECTOR_TO_SCALAR};
pub(super) use wavetap_hw::chip::pipeline::{FIRST_INSTRUCTION, ISSUE};
use wavetap_sim_wave::{Access, Event, Pipe, Step, Stretch};

pub(super) use self::outstanding::Outstanding;
use self::queues::{LdsQueue, MemoryQueue};
pub(super) use self::shared_caches::Lookup;
pub(super) use self::xcc::{CODE_BLOCK_BYTES, XccTiming};
use super::caches::{Caches, Issued};
use super::resources::SIMDS;
use crate::counters::{EventCounts, Quantity};

/// How long a wave may go on asking for idle execution units before the other waves can.
pub(super) const TURN: u64 = 32;
/// The length of a dispatch that has no waves.
pub(super) const DISPATCH: u64 = 128;
/// The length of a `v_mfma_scale_*`, which is two instructions in one.
const SCALED_MATRIX_BYTES: u8 = 16;

/// The execution units of a compute unit.
#[derive(Debug, Default)]
pub(super) struct Pipes {
    scalar: [u64; SIMDS],
    vector: [u64; SIMDS],
    matrix: [u64; SIMDS],
    /// Two SIMDs share each of these buses.
    lds_buses: [u64; SIMDS / 2],
    memory_buses: [u64; SIMDS / 2],
    lds: LdsQueue,
    memory: MemoryQueue,
}

/// The earliest times at which a wave's own earlier instructions let it issue one of each kind.
#[derive(Debug, Default)]
pub(super) struct Interlocks {
    vector: u64,
    scalar: u64,
    memory: u64,
}

/// An instruction that a wave reached at `now`.
pub(super) struct Request<'a> {
    pub now: u64,
    pub turn_start: u64,
    pub simd: usize,
    pub step: &'a Step,
    /// Where the instruction is among those that were executed with it.
    pub stretch: &'a Stretch,
    pub index: usize,
    pub interlocks: &'a mut Interlocks,
    pub outstanding: &'a mut Outstanding,
    pub caches: &'a mut Caches,
    pub xcc: &'a mut XccTiming,
    pub event_counts: &'a mut EventCounts,
    /// The unit's row in `event_counts`, and whether the SQ counters see this wave.
    pub row: usize,
    pub is_counted: bool,
}

/// The times of one instruction.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    /// Its first attempt to issue. A trace shows the time before this as idle.
    pub ready: u64,
    /// When it issues, or its wait ends.
    pub issue: u64,
    /// When it lets go of the wave.
    pub done: u64,
    /// When the wave reaches its next instruction.
    pub next: u64,
}

impl Schedule {
    #[inline(always)]
    fn new(ready: u64, issue: u64, cycles: u64) -> Self {
        Self { ready, issue, done: issue + cycles, next: issue + cycles }
    }
}

impl Pipes {
    /// `None` if the instruction must wait for the wave's next turn: it comes after the end of this
    /// one, and would leave a gap in its execution unit's work that another wave can use.
    #[inline(always)]
    pub fn schedule(&mut self, request: Request) -> Option<Schedule> {
        let Request { now, simd, step, .. } = request;
        match step.pipe {
            Pipe::Vector | Pipe::Transcendental => {
                request.joins(self.vector[simd]).then(|| self.vector_alu(request))
            }
            Pipe::Scalar => request.joins(self.scalar[simd]).then(|| self.scalar_alu(request)),
            Pipe::ScalarMemory => {
                request.joins(self.scalar[simd]).then(|| self.scalar_memory(request))
            }
            Pipe::Matrix => request.joins(0).then(|| self.matrix(request)),
            Pipe::Lds => request.joins(self.lds_buses[simd / 2]).then(|| self.lds(request)),
            Pipe::VectorMemory | Pipe::Flat => {
                request.joins(self.memory_buses[simd / 2]).then(|| self.vector_memory(request))
            }
            Pipe::Branch | Pipe::Jump => {
                let ready = now.max(request.interlocks.scalar + BRANCH_DELAY);
                let is_taken = step.event == Event::Branch { taken: true };
                let next = ready + if is_taken { TAKEN_BRANCH } else { ISSUE };
                Some(Schedule { next, ..Schedule::new(ready, ready, ISSUE) })
            }
            Pipe::Internal if step.event == Event::End => {
                let end = request.outstanding.all_returned(now + ISSUE);
                Some(Schedule::new(now, now, end - now))
            }
            Pipe::Internal => {
                let issue = match step.event {
                    Event::Wait { vmcnt, lgkmcnt } => request.outstanding.wait(now, vmcnt, lgkmcnt),
                    Event::Nop { slots } => now + ISSUE * u64::from(slots.saturating_sub(1)),
                    Event::Sleep { cycles } => now + u64::from(cycles).next_multiple_of(ISSUE),
                    _ => now,
                };
                Some(Schedule::new(now, issue, ISSUE))
            }
        }
    }

    /// Issues `count` plain vector instructions back to back, as [`Self::schedule`] would one by one.
    /// Returns when the wave reaches the next instruction, or `None` as that function does.
    #[inline(always)]
    pub fn schedule_vector_run(
        &mut self,
        simd: usize,
        [turn_start, now]: [u64; 2],
        interlocks: &Interlocks,
        count: usize,
    ) -> Option<u64> {
        let free = &mut self.vector[simd];
        if !joins(turn_start, now, *free) {
            return None;
        }
        occupy(free, now.max(interlocks.vector), ISSUE * count as u64);
        Some(*free)
    }

    #[inline(always)]
    fn vector_alu(&mut self, request: Request) -> Schedule {
        let Request { now, simd, step, interlocks, .. } = request;
        let cycles = u64::from(step.port_cycles);
        let issue = occupy(&mut self.vector[simd], now.max(interlocks.vector), cycles);
        interlocks.memory = issue + VECTOR_TO_MEMORY;
        if step.writes_scalar_register {
            interlocks.scalar = issue + VECTOR_TO_SCALAR;
        }
        Schedule::new(now, issue, cycles)
    }

    #[inline(always)]
    fn scalar_alu(&mut self, request: Request) -> Schedule {
        let ready = request.now.max(request.interlocks.scalar);
        let issue = occupy(&mut self.scalar[request.simd], ready, ISSUE);
        request.interlocks.scalar = issue + ISSUE;
        Schedule::new(ready, issue, ISSUE)
    }

    #[inline(always)]
    fn matrix(&mut self, request: Request) -> Schedule {
        let Request { now, turn_start, simd, step, interlocks, .. } = request;
        let Event::Matrix { passes } = step.event else { return Schedule::new(now, now, ISSUE) };
        let port_cycles = u64::from(step.port_cycles);
        let scale_cycles = if step.size == SCALED_MATRIX_BYTES { ISSUE } else { 0 };

        // The vector ALU pays for the instruction at once, and not when the matrix unit is free.
        // Otherwise it would stand idle until then, while other waves have work for it.
        let port = occupy(&mut self.vector[simd], turn_start, scale_cycles + port_cycles);
        let earliest = now.max(port) + scale_cycles;
        let start = occupy(&mut self.matrix[simd], earliest, ISSUE * u64::from(passes));
        interlocks.vector = start + port_cycles;

        // An instruction that stalls loads its scales meanwhile.
        let issue = if start == now + scale_cycles { now } else { start };
        Schedule::new(now, issue, start + ISSUE - issue)
    }

    #[inline(always)]
    fn scalar_memory(&mut self, mut request: Request) -> Schedule {
        let ready = request.now.max(request.interlocks.scalar);
        let room = request.outstanding.lgkmcnt.room(ready);
        let issue = occupy(&mut self.scalar[request.simd], room, ISSUE);
        let (caches, issued) = request.issued();
        let traffic = caches.scalar(issued);

        let (cache, address) = (request.xcc.rates.scalar_cache, request.first_address());
        let line = address & !(cache.line_bytes - 1);
        let (arrival, lookup) = if traffic.l2_requests > 0 {
            let arrival = request.xcc.serve(&traffic, address, issue);
            request.xcc.shared_caches(request.row).note_scalar_miss(line, arrival);
            (arrival, Lookup::Miss)
        } else {
            request.xcc.shared_caches(request.row).find_scalar_line(line, issue)
        };
        if request.is_counted && traffic.lines > 0 {
            let quantity = match lookup {
                Lookup::Hit => Quantity::ScalarCacheHits,
                Lookup::Miss => Quantity::ScalarCacheMisses,
                Lookup::Duplicate => Quantity::ScalarCacheDuplicates,
            };
            request.event_counts.add(request.row, quantity, 1);
        }
        request.outstanding.lgkmcnt.expect(arrival.max(issue + cache.latency));
        Schedule::new(ready, issue, ISSUE)
    }

    #[inline(always)]
    fn lds(&mut self, mut request: Request) -> Schedule {
        let (caches, issued) = request.issued();
        let passes = caches.lds(issued).actual;
        let port_cycles = u64::from(request.step.port_cycles);
        let ready = request.now.max(request.interlocks.memory);
        let room = request.outstanding.lgkmcnt.room(ready).max(self.lds.room());
        let issue = occupy(&mut self.lds_buses[request.simd / 2], room, port_cycles);
        let arrival = self.lds.take(request.xcc.rates, issue + port_cycles - ISSUE, passes.into());
        request.outstanding.lgkmcnt.expect(arrival);
        Schedule::new(ready, issue, port_cycles)
    }

    #[inline(always)]
    fn vector_memory(&mut self, mut request: Request) -> Schedule {
        let (caches, issued) = request.issued();
        let traffic = caches.vector(issued);
        let ready = request.now.max(request.interlocks.memory);
        let room = request.outstanding.vmcnt.room(ready).max(self.memory.room());
        let bus = &mut self.memory_buses[request.simd / 2];
        let issue = occupy(bus, room, request.step.port_cycles.into());
        let address = request.first_address();
        let arrival = self.memory.take(request.xcc, &traffic, address, issue);
        request.outstanding.vmcnt.expect(arrival);
        if request.step.pipe == Pipe::Flat {
            let arrival = self.lds.take(request.xcc.rates, issue, traffic.lds_passes.into());
            request.outstanding.lgkmcnt.expect(arrival);
        }
        Schedule::new(ready, issue, ISSUE)
    }
}

impl Request<'_> {
    #[inline(always)]
    fn joins(&self, unit_is_free_at: u64) -> bool {
        joins(self.turn_start, self.now, unit_is_free_at)
    }

    #[inline(always)]
    fn issued(&mut self) -> (&mut Caches, Issued<'_>) {
        let Self { stretch, index, row, is_counted, .. } = *self;
        (self.caches, Issued { stretch, index, row, is_counted, event_counts: self.event_counts })
    }

    /// The address of the first lane that reaches memory, or 0.
    #[inline(always)]
    fn first_address(&self) -> u64 {
        let first = self.stretch.accesses(self.index).iter().find_map(Access::run);
        first.map_or(0, |run| run.address)
    }
}

/// Whether an instruction that is reached at `now` still belongs to the wave's turn.
#[inline(always)]
fn joins(turn_start: u64, now: u64, unit_is_free_at: u64) -> bool {
    now <= unit_is_free_at.max(turn_start + TURN)
}

/// Takes a unit for `cycles` as soon as it is free, and returns when that is.
#[inline(always)]
fn occupy(free: &mut u64, now: u64, cycles: u64) -> u64 {
    let start = now.max(*free);
    *free = start + cycles;
    start
}

//! When instructions issue and when their data returns. The figures are plausible, not measured.
//!
//! All times are in cycles, and multiples of 4. An execution unit serves waves in the order in
//! which they reach it.

use std::collections::VecDeque;

use wavetap_sim_wave::{Access, AccessKind, Class, Event, Space, Step};

use super::cache::{self, Cache, L2, LINE_BYTES};
use super::lds::BankUse;
use crate::counters::{Quantity, Tally};
use crate::random::Random;

/// The least time between two instructions of a wave.
pub(super) const ISSUE: u64 = 4;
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
/// The largest values of `vmcnt` and `lgkmcnt`.
const MOST_VECTOR: usize = 63;
const MOST_SCALAR: usize = 15;

/// When each execution unit of a compute unit is next free.
#[derive(Debug)]
pub(super) struct Pipes {
    scalar: [u64; 4],
    vector: [u64; 4],
    matrix: [u64; 4],
    lds: u64,
    memory: u64,
    scalar_cache: Cache,
    l1: Cache,
}

/// When a wave's memory operations return, oldest first.
#[derive(Debug, Default)]
pub(super) struct Outstanding {
    vmcnt: VecDeque<u64>,
    lgkmcnt: VecDeque<u64>,
}

/// An instruction that a wave reached at `now`.
pub(super) struct Request<'a> {
    pub now: u64,
    pub simd: usize,
    pub step: &'a Step,
    pub accesses: &'a [Access],
    pub outstanding: &'a mut Outstanding,
    pub l2: &'a mut L2,
    pub random: &'a mut Random,
    pub tally: &'a mut Tally,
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
        Self {
            scalar: [0; 4],
            vector: [0; 4],
            matrix: [0; 4],
            lds: 0,
            memory: 0,
            scalar_cache: Cache::new(cache::SCALAR_BYTES),
            l1: Cache::new(cache::L1_BYTES),
        }
    }

    #[inline]
    pub fn schedule(&mut self, mut request: Request) -> Schedule {
        let Request { now, simd, step, .. } = request;
        let issue = match (step.class, step.event) {
            (_, Event::Wait { vmcnt, lgkmcnt, .. }) => {
                let Outstanding { vmcnt: vector, lgkmcnt: scalar } = request.outstanding;
                drain(scalar, lgkmcnt.into(), drain(vector, vmcnt.into(), now))
            }
            (_, Event::Nop { slots }) => now + ISSUE * u64::from(slots.saturating_sub(1)),
            (_, Event::Sleep { cycles }) => now + u64::from(cycles).next_multiple_of(ISSUE),
            (_, Event::Matrix { passes }) => {
                let free = now.max(self.matrix[simd]);
                let issue = occupy(&mut self.vector[simd], free, ISSUE);
                occupy(&mut self.matrix[simd], issue, ISSUE * u64::from(passes))
            }
            (Class::Internal | Class::Branch, _) => now,
            (Class::Scalar | Class::Jump, _) => occupy(&mut self.scalar[simd], now, ISSUE),
            (Class::Vector | Class::Matrix, _) => occupy(&mut self.vector[simd], now, ISSUE),
            (Class::Transcendental, _) => occupy(&mut self.vector[simd], now, TRANSCENDENTAL),
            (Class::ScalarMemory, _) => self.scalar_memory(&mut request),
            (Class::Lds, _) => self.lds(&mut request),
            (Class::VectorMemory | Class::Flat, _) => self.vector_memory(&mut request),
        };
        let taken = step.event == Event::Branch { taken: true };
        Schedule { issue, next: issue + if taken { TAKEN_BRANCH } else { ISSUE } }
    }

    fn scalar_memory(&mut self, request: &mut Request) -> u64 {
        let room = drain(&mut request.outstanding.lgkmcnt, MOST_SCALAR - 1, request.now);
        let issue = occupy(&mut self.scalar[request.simd], room, ISSUE);
        let mut latency = SCALAR_HIT;
        for line in lines(request.accesses) {
            if !self.scalar_cache.touch(line) {
                latency = latency.max(request.go_to_l2(line));
            }
        }
        expect(&mut request.outstanding.lgkmcnt, issue + latency);
        issue
    }

    fn lds(&mut self, request: &mut Request) -> u64 {
        let banks = BankUse::of(request.accesses);
        if request.is_counted {
            request.tally.add(request.row, Quantity::LdsCycles, banks.cycles);
            request.tally.add(request.row, Quantity::LdsConflictCycles, banks.conflicts);
        }
        let busy = banks.cycles.max(1).next_multiple_of(ISSUE);
        let room = drain(&mut request.outstanding.lgkmcnt, MOST_SCALAR - 1, request.now);
        let issue = occupy(&mut self.lds, room, busy);
        expect(&mut request.outstanding.lgkmcnt, issue + busy + LDS_LATENCY);
        issue
    }

    fn vector_memory(&mut self, request: &mut Request) -> u64 {
        // L1 writes through, and does no atomics.
        let is_read = request.step.event == Event::Memory(AccessKind::Read);
        let (mut latency, mut count) = (L1_HIT, 0);
        for line in lines(request.accesses) {
            count += 1;
            request.tally.add(request.row, Quantity::L1Accesses, 1);
            if !(is_read && self.l1.touch(line)) {
                let passed_on = if is_read { Quantity::L1ReadMisses } else { Quantity::L1Writes };
                request.tally.add(request.row, passed_on, 1);
                latency = latency.max(request.go_to_l2(line));
            }
        }
        let busy = ADDRESSING.max(ISSUE * count);
        let room = drain(&mut request.outstanding.vmcnt, MOST_VECTOR - 1, request.now);
        let issue = occupy(&mut self.memory, room, busy);
        expect(&mut request.outstanding.vmcnt, issue + busy + latency);
        if request.step.class == Class::Flat {
            drain(&mut request.outstanding.lgkmcnt, MOST_SCALAR - 1, request.now);
            expect(&mut request.outstanding.lgkmcnt, issue + busy + LDS_LATENCY);
        }
        issue
    }
}

impl Request<'_> {
    /// Returns the latency.
    fn go_to_l2(&mut self, line: u64) -> u64 {
        let kind = if let Event::Memory(kind) = self.step.event { kind } else { AccessKind::Read };
        if self.l2.access(line, kind, self.tally) {
            return L2_HIT;
        }
        L2_MISS + ISSUE * u64::from(self.random.below(MISS_JITTER))
    }
}

impl Outstanding {
    /// When everything has returned, but not before `now`.
    pub fn drain(&mut self, now: u64) -> u64 {
        drain(&mut self.vmcnt, 0, drain(&mut self.lgkmcnt, 0, now))
    }
}

/// Takes a unit for `cycles` as soon as it is free, and returns when that is.
fn occupy(free: &mut u64, now: u64, cycles: u64) -> u64 {
    let start = now.max(*free);
    *free = start + cycles;
    start
}

/// When no more than `allowed` operations are outstanding, but not before `now`.
fn drain(returns: &mut VecDeque<u64>, allowed: usize, now: u64) -> u64 {
    returns.drain(..returns.len().saturating_sub(allowed)).fold(now, u64::max)
}

/// Operations return in order.
fn expect(returns: &mut VecDeque<u64>, time: u64) {
    returns.push_back(returns.back().map_or(time, |&last| last.max(time)));
}

/// The cache lines of an instruction's global accesses. Neighbouring lanes share a line.
fn lines(accesses: &[Access]) -> impl Iterator<Item = u64> {
    let mut last = None;
    let global = accesses.iter().filter(|access| access.space == Space::Global);
    global
        .flat_map(|access| {
            let end = access.address.saturating_add(access.bytes.into());
            access.address / LINE_BYTES..end.div_ceil(LINE_BYTES)
        })
        .filter(move |&line| last.replace(line) != Some(line))
}

//! What is in flight at each wait for vector memory.
//!
//! The executed instructions of a loop are followed in order for two passes, so that the second
//! pass starts with what the first left outstanding. Code outside loops is followed once.

use std::collections::VecDeque;

use super::dataflow::Registers;
use super::{Evidence, Executed};
use crate::waits::Counter;
use crate::{Class, CostKind, Effect, effect};

/// No rule speaks of waits with less of the wave time, so they are not worth following.
const LEAST_SHARE: f64 = 0.05;
/// An instruction that runs less often than this share of its loop's passes is on a side path.
const SIDE_PATH_SHARE: f64 = 0.25;
/// The largest `vmcnt`.
const MOST_IN_FLIGHT: usize = 63;

/// A wait for vector memory, in a typical pass. Instructions are positions in the [`Evidence`].
#[derive(Clone, Debug, Default)]
pub struct RoundTrip {
    pub wait: usize,
    /// The loads and the stores that it waits for.
    pub loads: Vec<usize>,
    pub stores: Vec<usize>,
    /// How many loads were in flight together with those, they included.
    pub batch: usize,
    /// Whether they were issued in the pass before, as in a pipelined loop.
    pub is_pipelined: bool,
    /// Whether one of them needs the result of an earlier load for its address: in a loop, its own.
    pub is_chained: bool,
    /// Cycles of work between the last of them and the wait.
    pub work_after_loads: f64,
    /// Cycles of work before the first of them, during which no load was in flight.
    pub work_before_loads: f64,
    /// Cycles of work in a whole pass.
    pub work_in_pass: f64,
    pub has_barrier: bool,
    /// A wait since those loads that let all of them stay in flight.
    pub lenient_wait: Option<usize>,
}

struct InFlight {
    index: usize,
    pass: usize,
    batch: usize,
    is_chained: bool,
    issued_at: f64,
    work_before: f64,
}

/// A wave on its way through one loop, or through a function.
#[derive(Default)]
struct Replay {
    in_flight: VecDeque<InFlight>,
    /// Cycles of work so far, and when the last load in flight returned.
    work: f64,
    drained_at: f64,
    lenient_wait: Option<usize>,
    /// Registers whose values come from loads, each with those loads.
    loaded: Vec<(Registers, Vec<usize>)>,
}

pub fn find(evidence: &Evidence) -> Vec<RoundTrip> {
    let mut trips = Vec::new();
    let waited = evidence.summary.account.cycles_of(CostKind::MemoryWait) as f64;
    if waited < LEAST_SHARE * evidence.cycles() {
        return trips;
    }
    for region in regions(evidence) {
        let own = region.members.iter().filter(|&&index| evidence[index].in_loop == region.in_loop);
        let own: Vec<_> = own.map(|&index| &evidence[index]).collect();
        if !own.iter().any(|it| it.class == Class::Wait) {
            continue;
        }
        let runs = own.iter().map(|it| it.hits).fold(1.0, f64::max);
        let is_on_main_path = |&index: &usize| evidence[index].hits >= runs * SIDE_PATH_SHARE;
        let path: Vec<_> = region.members.iter().copied().filter(is_on_main_path).collect();
        let work_in_pass = path.iter().map(|&index| work(&evidence[index]) / runs).sum();
        let has_barrier = own.iter().any(|it| it.class == Class::Barrier);

        let last_pass = usize::from(region.in_loop.is_some());
        let mut replay = Replay::default();
        for pass in 0..=last_pass {
            for &index in &path {
                replay.work += work(&evidence[index]) / runs;
                let Some(trip) = replay.step(evidence, index, pass) else { continue };
                if pass == last_pass && evidence[index].in_loop == region.in_loop {
                    trips.push(RoundTrip { work_in_pass, has_barrier, ..trip });
                }
            }
        }
    }
    trips
}

/// A loop with its inner loops, or a whole function.
struct Region {
    in_loop: Option<usize>,
    /// In the order in which a pass runs them.
    members: Vec<usize>,
}

fn regions(evidence: &Evidence) -> Vec<Region> {
    let mut regions = Vec::new();
    for function in evidence.instructions.chunk_by(|a, b| a.function == b.function) {
        let first = function[0].function;
        regions.push(Region { in_loop: None, members: (first..first + function.len()).collect() });
    }
    for (position, found) in evidence.summary.outline.loops.iter().enumerate() {
        let is_inside = |it: &Executed| {
            it.location.image == found.start.image && it.location.vaddr <= found.end
        };
        let first = evidence
            .instructions
            .partition_point(|it| it.location.sort_key() < found.start.sort_key());
        let count = evidence.instructions[first..].iter().take_while(|it| is_inside(it)).count();
        let mut members: Vec<_> =
            (first..first + count).filter(|&it| evidence[it].in_loop.is_some()).collect();
        let header = members.partition_point(|&it| evidence[it].location.vaddr < found.header);
        members.rotate_left(header);
        regions.push(Region { in_loop: Some(position), members });
    }
    regions
}

/// The cycles of an instruction in which a load could have been under way, waits for memory and
/// for other waves aside.
fn work(executed: &Executed) -> f64 {
    match executed.class {
        Class::Wait | Class::Barrier | Class::End => 0.0,
        class if class.is_vector_memory() => executed.issue,
        _ => executed.cost(),
    }
}

impl Replay {
    fn step(&mut self, evidence: &Evidence, index: usize, pass: usize) -> Option<RoundTrip> {
        let executed = &evidence[index];
        let sources = self.follow_values(executed, index);
        match effect(&executed.op, evidence.summary.profile.generation) {
            Effect::Issue { counters, .. } if counters & Counter::Load.bit() != 0 => {
                let is_chained = match executed.in_loop {
                    Some(_) => sources.contains(&index),
                    None => !sources.is_empty(),
                };
                let work_before = if self.loads_in_flight(evidence) == 0 {
                    self.work - self.drained_at
                } else {
                    0.0
                };
                if self.in_flight.len() == MOST_IN_FLIGHT {
                    self.in_flight.pop_front();
                }
                let issued_at = self.work;
                let issued = InFlight { index, pass, batch: 0, is_chained, issued_at, work_before };
                self.in_flight.push_back(issued);
                self.lenient_wait = None;
                None
            }
            Effect::Wait { limits } => {
                self.wait(evidence, index, pass, limits[Counter::Load as usize].into())
            }
            _ => None,
        }
    }

    fn wait(
        &mut self,
        evidence: &Evidence,
        wait: usize,
        pass: usize,
        limit: usize,
    ) -> Option<RoundTrip> {
        let loads = self.loads_in_flight(evidence);
        if self.in_flight.len() <= limit {
            if loads > 0 && limit < MOST_IN_FLIGHT {
                self.lenient_wait = Some(wait);
            }
            return None;
        }
        for operation in &mut self.in_flight {
            operation.batch = operation.batch.max(loads);
        }
        let mut trip =
            RoundTrip { wait, lenient_wait: self.lenient_wait.take(), ..RoundTrip::default() };
        let due = self.in_flight.len() - limit;
        for operation in self.in_flight.drain(..due) {
            match evidence[operation.index].class {
                Class::VectorStore => trip.stores.push(operation.index),
                Class::VectorLoad => {
                    trip.loads.push(operation.index);
                    trip.batch = trip.batch.max(operation.batch);
                    trip.is_pipelined |= operation.pass < pass;
                    trip.is_chained |= operation.is_chained;
                    trip.work_after_loads = self.work - operation.issued_at;
                    trip.work_before_loads = trip.work_before_loads.max(operation.work_before);
                }
                _ => {}
            }
        }
        if !trip.loads.is_empty() && self.loads_in_flight(evidence) == 0 {
            self.drained_at = self.work;
        }
        Some(trip)
    }

    fn loads_in_flight(&self, evidence: &Evidence) -> usize {
        self.in_flight.iter().filter(|it| evidence[it.index].class == Class::VectorLoad).count()
    }

    /// Notes where the result of `executed` comes from, and gives the loads that its inputs need.
    fn follow_values(&mut self, executed: &Executed, index: usize) -> Vec<usize> {
        /// A chain is found from its own few links, and an accumulator must not collect thousands.
        const MOST_SOURCES: usize = 8;
        let is_load = executed.class == Class::VectorLoad;
        if !is_load && self.loaded.is_empty() {
            return Vec::new();
        }
        let operands = executed.operands();
        let mut sources = Vec::new();
        for (registers, loads) in &self.loaded {
            if operands.reads(registers) {
                sources.extend(loads);
            }
        }
        sources.sort_unstable();
        sources.dedup();
        sources.truncate(MOST_SOURCES);
        if let Some(written) = &operands.written {
            self.loaded.retain(|(registers, _)| !registers.overlaps(written));
            let loads: Vec<_> = sources.iter().copied().chain(is_load.then_some(index)).collect();
            if !loads.is_empty() {
                self.loaded.push((written.clone(), loads));
            }
        }
        sources
    }
}

//! Waits for loads that could have been under way for longer, or together with others.
//!
//! Any kernel waits for its first loads. This rule looks for three habits that make a wave pay the
//! latency of memory again and again.

use super::{Evidence, Finding, Fix, Kind, Saving};
use crate::advice::round_trips::RoundTrip;
use crate::{Grouped, Percent, plural};

const LEAST_SHARE: f64 = 0.15;
/// A wave with more loads in flight has batched them already.
const FEW_LOADS: usize = 3;
/// A wave must pay the latency this often before batching is worth it.
const LEAST_TRIPS: f64 = 4.0;
/// Less work than this covers too little of a load's latency to matter.
const LEAST_WORK_CYCLES: f64 = 200.0;
/// A trip that takes this many times the latency of an idle memory has stood in a queue.
const QUEUED_LATENCIES: f64 = 1.3;

#[derive(Clone, Copy, PartialEq)]
enum Habit {
    /// A counted wait lets a pass's loads stay in flight, and a second wait drains them anyway.
    DrainsPipeline,
    /// A loop does much of its work with no load in flight, and only then issues its loads.
    IssuesLate,
    /// One or a few loads are issued and waited for at once.
    UsesAtOnce,
}

const DRAINS_PIPELINE: Fix = Fix {
    hip: "Remove this wait, or count it so that the newest loads stay in flight. The compiler adds \
          one before an LDS read that it cannot tell apart from a load into LDS, so give each stage \
          a __shared__ array of its own.",
    triton: "The compiler added this wait, and it undoes num_stages. Try a newer Triton, or loads \
             through registers in place of asynchronous copies into LDS.",
};

const ISSUES_LATE: Fix = Fix {
    hip: "Issue the next pass's loads at the start of the pass, before the LDS reads and the \
          arithmetic, into a second buffer. __builtin_amdgcn_sched_barrier(0) keeps them there.",
    triton: "Raise num_stages, so that the loads are issued a whole pass before they are needed.",
};

const USES_AT_ONCE: Fix = Fix {
    hip: "Issue several loads before using the first: unroll the loop with #pragma unroll, mark the \
          pointers __restrict__, or load the next element before working on this one.",
    triton: "Load a larger block in each pass, or pipeline the loop with num_stages or \
             tl.range(..., num_stages=2).",
};

pub fn find(evidence: &Evidence) -> Option<Finding> {
    let habits = [Habit::DrainsPipeline, Habit::IssuesLate, Habit::UsesAtOnce];
    let findings = habits.into_iter().filter_map(|habit| finding(evidence, habit));
    findings.max_by(|a, b| a.gain.total_cmp(&b.gain))
}

pub fn loads_used_at_once(evidence: &Evidence) -> Vec<usize> {
    trips(evidence, Habit::UsesAtOnce).into_iter().flat_map(|trip| trip.loads.clone()).collect()
}

fn trips<'a>(evidence: &'a Evidence, habit: Habit) -> Vec<&'a RoundTrip> {
    let all = evidence.round_trips().iter();
    all.filter(|trip| habit_of(evidence, trip) == Some(habit)).collect()
}

fn habit_of(evidence: &Evidence, trip: &RoundTrip) -> Option<Habit> {
    // A load that needs the one before it cannot be issued any earlier.
    if trip.loads.is_empty()
        || trip.is_chained
        || trip.loads.iter().any(|&it| evidence[it].is_explained)
    {
        return None;
    }
    let is_in_loop = evidence[trip.wait].in_loop.is_some();
    let is_prefetched =
        trip.work_after_loads >= (trip.work_in_pass / 2.0).max(LEAST_WORK_CYCLES / 4.0);
    let is_late = trip.work_before_loads >= (trip.work_in_pass / 4.0).max(LEAST_WORK_CYCLES);
    if is_in_loop && trip.is_pipelined && trip.lenient_wait.is_some() {
        Some(Habit::DrainsPipeline)
    } else if trip.batch <= FEW_LOADS && !trip.is_pipelined && !is_prefetched {
        Some(Habit::UsesAtOnce)
    } else if is_in_loop && is_late && (trip.is_pipelined || trip.has_barrier) {
        Some(Habit::IssuesLate)
    } else {
        None
    }
}

fn finding(evidence: &Evidence, habit: Habit) -> Option<Finding> {
    let trips = trips(evidence, habit);
    let stall = |trip: &&RoundTrip| evidence[trip.wait].stall;
    let worst = *trips.iter().max_by(|a, b| stall(a).total_cmp(&stall(b)))?;
    let share = trips.iter().map(stall).sum::<f64>() / evidence.cycles();
    // A batch that is waited for load by load is still one trip to memory.
    let batches =
        |trip: &&RoundTrip| evidence[trip.wait].hits * trip.loads.len() as f64 / trip.batch as f64;
    let trips_per_wave = trips.iter().map(batches).sum::<f64>() / evidence.waves();
    if share < LEAST_SHARE || trips_per_wave < LEAST_TRIPS {
        return None;
    }

    let wait = &evidence[worst.wait];
    let cycles_each = wait.stall / wait.hits;
    let loads = plural(worst.loads.len() as u64, "load");
    let (text, fix) = match habit {
        Habit::DrainsPipeline => {
            let lenient = &evidence[worst.lenient_wait?];
            let text = format!(
                "{} at {:#x} lets the last pass's {loads} stay in flight, and this {} waits for \
                 them all the same.",
                lenient.op, lenient.location.vaddr, wait.op
            );
            (text, DRAINS_PIPELINE)
        }
        Habit::IssuesLate => {
            let text = format!(
                "In each pass, a wave works for {} cycles with no load in flight before it issues \
                 {loads}, from {:#x} on. Only {} cycles of work then cover the last of them, and it \
                 waits at {:#x}.",
                Grouped::rounded(worst.work_before_loads),
                evidence[worst.loads[0]].location.vaddr,
                Grouped::rounded(worst.work_after_loads),
                wait.location.vaddr
            );
            (text, ISSUES_LATE)
        }
        Habit::UsesAtOnce => {
            if has_enough_in_flight(evidence, worst) {
                return None;
            }
            let text = format!(
                "A wave has only {} in flight, and waits after {} cycles of other work, {:.0} times \
                 over.",
                plural(worst.batch as u64, "load"),
                Grouped::rounded(worst.work_after_loads),
                trips_per_wave
            );
            (text, USES_AT_ONCE)
        }
    };

    let mut saving = Saving::new(evidence);
    let mut explains = Vec::new();
    for trip in &trips {
        saving.unstall(&trip.loads).unstall(&trip.stores);
        explains.extend(trip.loads.iter().chain([&trip.wait]));
    }
    if habit == Habit::UsesAtOnce {
        // An unrolled loop also counts, branches and computes addresses less often.
        saving.remove(&evidence.loop_control(worst.wait));
        for &load in &worst.loads {
            saving.remove(&evidence.feeding(load, 4));
        }
    }
    // The line of a wait is that of the first use. An author moves the load, or removes the wait.
    let at = if habit == Habit::DrainsPipeline {
        worst.wait
    } else {
        evidence.costliest(&worst.loads)?
    };
    Some(Finding {
        kind: Kind::LoadUsedEarly,
        at,
        explains,
        evidence: format!(
            "{text} The wait lasts {} cycles, and such waits take {} of wave time.",
            Grouped::rounded(cycles_each),
            Percent(share)
        ),
        fix,
        settle: None,
        gain: saving.gain(),
    })
}

/// Whether the waves of a compute unit together keep memory busy, so that a batch of loads would
/// only queue for longer. This is how a sound kernel with a load or two for each wave streams data.
fn has_enough_in_flight(evidence: &Evidence, trip: &RoundTrip) -> bool {
    let machine = &evidence.machine;
    let accesses = || trip.loads.iter().chain(&trip.stores).map(|&index| &evidence[index]);
    let queued: f64 = accesses().map(|access| access.stall).sum();
    let trip_cycles = (queued + evidence[trip.wait].stall) / evidence[trip.wait].hits;
    if evidence.may_be_bound_by_bandwidth()
        && trip_cycles > QUEUED_LATENCIES * machine.memory_latency
    {
        return true;
    }
    // By Little's law, the latency times the bandwidth is all that can usefully be under way. Loads
    // that hit in a cache return sooner, and have more bandwidth to fill.
    let bytes = evidence.bytes(&evidence[trip.loads[0]]) * trip.batch as f64;
    let useful = machine.memory_latency * machine.memory_bytes_per_cycle;
    trip_cycles > machine.memory_latency / 2.0
        && bytes * evidence.waves_per_compute_unit() > 2.0 * useful
}

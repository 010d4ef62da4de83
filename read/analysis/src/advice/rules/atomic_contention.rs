//! Atomics that many lanes or waves aim at one address, where they run one after another.

use super::{Evidence, Executed, Finding, Fix, Kind, Saving};
use crate::{Class, Grouped, Percent, Unit, plural};

const LEAST_SHARE: f64 = 0.2;
/// The share of lanes that meet another lane at their address. Random indices into a few hundred
/// bins stay below it.
const LEAST_COLLIDING: f64 = 0.5;
/// A compare-and-swap that nobody disturbs succeeds at once.
const LEAST_ATTEMPTS: f64 = 2.0;
/// One atomic for each wave is what a good reduction ends with.
const LEAST_PER_WAVE: f64 = 4.0;

const FIX: Fix = Fix {
    hip: "Add up in a register first, then across the wave with __shfl_down and across the \
          workgroup in __shared__ memory, and issue one atomic for each workgroup. Or spread the \
          updates over several copies. Use unsafeAtomicAdd where a float add became a \
          compare-and-swap loop.",
    triton: "Reduce with tl.sum before tl.atomic_add, or store one partial result for each program \
             and add those up in a second kernel.",
};

pub fn find(evidence: &Evidence) -> Option<Finding> {
    let candidates = evidence.select(|it| it.class == Class::VectorAtomic || is_colliding(it));
    let at = evidence.costliest(&candidates)?;
    let worst = &evidence[at];
    let mut instructions = candidates;
    for atomic in instructions.clone() {
        instructions.extend(serving_loop(evidence, atomic));
    }
    instructions.sort_unstable();
    instructions.dedup();
    let share = evidence.share(&instructions);
    if share < LEAST_SHARE {
        return None;
    }

    let name = worst.op.mnemonic();
    let (text, settle) = if let Some(attempts) = attempts(evidence, at) {
        (
            format!(
                "A wave needs {attempts:.1} attempts until {name} has succeeded in every lane."
            ),
            None,
        )
    } else if is_colliding(worst) {
        let colliding = Percent(colliding_share(worst)?);
        let text = format!(
            "With the simulator's addresses, {colliding} of the lanes of {name} share their address \
             with another lane."
        );
        (text, None)
    } else if !serving_loop(evidence, at).is_empty() && !name.contains("cmpswap") {
        let text = format!(
            "All lanes of {name} have the same address, so the compiler adds up their values one \
             lane at a time."
        );
        (text, None)
    } else if is_suspicious(evidence, at) {
        let text = format!(
            "{name} runs {} for each wave, and holds it up for {} cycles each time.",
            plural((worst.hits / evidence.waves()).ceil() as u64, "time"),
            Grouped::rounded(worst.delay() / worst.hits)
        );
        let settle = "A trace has no addresses. Record a second run with `counters=L2CacheHit`, and \
                      report on both captures together: contended atomics nearly always hit.";
        let hit_percent = evidence.counter("L2CacheHit").or(l2_hit_percent(worst));
        match hit_percent {
            Some(percent) if percent < 90.0 => return None,
            Some(percent) => (
                format!("{text} They return to the same lines: {percent:.0}% hit in the L2 cache."),
                None,
            ),
            None => (text, Some(settle)),
        }
    } else {
        return None;
    };

    // Fewer atomics often mean fewer passes of the loop around them, with all that steers it.
    let goes_with_them = |it: &Executed| {
        let is_overhead =
            matches!(it.class, Class::Scalar | Class::Branch | Class::Wait | Class::Nop)
                || it.class == Class::Vector && !it.is_floating_point();
        is_overhead && it.hits >= worst.hits
    };
    let mut saving = Saving::new(evidence);
    saving.remove(&instructions).remove(&evidence.select(goes_with_them));
    let unit = if worst.class == Class::Lds { Unit::Lds } else { Unit::Memory };
    saving.ease(unit, &instructions, evidence.machine.wave_size);
    Some(Finding {
        kind: Kind::AtomicContention,
        at,
        explains: instructions,
        evidence: format!("{text} Atomics take {} of wave time.", Percent(share)),
        fix: FIX,
        settle,
        gain: saving.gain(),
    })
}

fn colliding_share(atomic: &Executed) -> Option<f64> {
    let totals = atomic.accessed.as_ref()?;
    Some(totals.collisions as f64 / totals.lanes.max(1) as f64)
}

fn is_colliding(executed: &Executed) -> bool {
    colliding_share(executed).is_some_and(|share| share >= LEAST_COLLIDING)
}

fn l2_hit_percent(atomic: &Executed) -> Option<f64> {
    let totals = atomic.accessed.as_ref().filter(|totals| totals.l2_requests > 0)?;
    Some(100.0 * totals.l2_hits as f64 / totals.l2_requests as f64)
}

/// Whether an atomic takes far longer than a trip to memory, or a loop aims it at one address again
/// and again.
fn is_suspicious(evidence: &Evidence, index: usize) -> bool {
    let atomic = &evidence[index];
    let is_slow = atomic.delay() / atomic.hits > 2.0 * evidence.machine.memory_latency;
    if is_slow && !evidence.may_be_bound_by_bandwidth() {
        return true;
    }
    let address = evidence.address_of(index);
    let moves_the_address = |it: &Executed| {
        let written = it.operands().written.as_ref();
        it.in_loop == atomic.in_loop
            && written.is_some_and(|it| address.iter().any(|part| part.overlaps(it)))
    };
    atomic.in_loop.is_some()
        && atomic.hits / evidence.waves() >= LEAST_PER_WAVE
        && !evidence.instructions.iter().any(moves_the_address)
}

/// For a compare-and-swap in a loop, the passes of that loop, if they show failures.
fn attempts(evidence: &Evidence, atomic: usize) -> Option<f64> {
    if !evidence[atomic].op.mnemonic().contains("cmpswap") {
        return None;
    }
    let found = evidence.loop_of(atomic)?;
    let attempts = found.iterations as f64 / found.entries.max(1) as f64;
    (attempts >= LEAST_ATTEMPTS).then_some(attempts)
}

/// The loop that exists only for the sake of `atomic`. It either retries a compare-and-swap, or
/// comes just before the atomic and gathers the values of a wave's lanes with `v_readlane_b32`.
fn serving_loop(evidence: &Evidence, atomic: usize) -> Vec<usize> {
    const LONGEST: usize = 32;
    let in_loop = if evidence[atomic].op.mnemonic().contains("cmpswap") {
        evidence[atomic].in_loop
    } else {
        let is_gathering = |it: &&Executed| {
            it.op.mnemonic().starts_with("v_readlane") && it.in_loop != evidence[atomic].in_loop
        };
        let mut before = evidence.instructions[..atomic].iter().rev().take(LONGEST);
        before.find(is_gathering).and_then(|it| it.in_loop)
    };
    if in_loop.is_none() {
        return Vec::new();
    }
    let near =
        atomic.saturating_sub(2 * LONGEST)..evidence.instructions.len().min(atomic + LONGEST);
    let members: Vec<_> = near.filter(|&index| evidence[index].in_loop == in_loop).collect();
    if members.len() <= LONGEST { members } else { Vec::new() }
}

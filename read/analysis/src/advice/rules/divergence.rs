//! Code that a wave runs with many of its lanes switched off.
//!
//! A trace has no lane masks, but it does show when one wave runs both sides of an `if`. Any other
//! divergence, such as a loop that lanes leave at different times, takes samples, counters or the
//! simulator to see. A masked loop alone is no sign of it, since every grid-stride loop is one.

use std::collections::BTreeSet;

use wavetap_isa::Flow;

use super::{Evidence, Executed, Finding, Fix, Kind, Saving};
use crate::advice::dataflow::Registers;
use crate::advice::executed::Lanes;
use crate::{Class, Percent};

const LEAST_SHARE: f64 = 0.15;
/// With more of its lanes at work, a wave counts as full.
const MOST_ACTIVE: f64 = 0.7;
/// A compiler puts the branch around a side within this many instructions of its mask.
const GUARD_REACH: usize = 4;
/// Only this many of a kernel's `else`s are followed, since each may span most of the code.
const MOST_BRANCHES: usize = 64;

const FIX: Fix = Fix {
    hip: "Give the lanes of one wave the same path: branch on threadIdx.x / warpSize and not on \
          the lane, sort or group the work by case and by length, or compute both sides with one \
          formula and select its constants.",
    triton: "Group the work by case and by length, so that a program's masks are all true or all \
             false, and skip what is masked out with an if on a scalar.",
};

pub fn find(evidence: &Evidence) -> Option<Finding> {
    by_both_sides(evidence).or_else(|| by_lanes(evidence))
}

/// An `if` and its `else`. Instructions are positions in the [`Evidence`].
struct Branch {
    start: usize,
    /// The cheaper side first.
    sides: [Vec<usize>; 2],
    /// The share of its runs in which a wave took both sides.
    split: f64,
    /// For each side, the share of its runs in which the wave also took the other.
    shared: [f64; 2],
}

fn by_both_sides(evidence: &Evidence) -> Option<Finding> {
    let mut elses = evidence.select(is_else);
    elses.sort_by(|&a, &b| evidence[b].hits.total_cmp(&evidence[a].hits));
    let branches: Vec<_> = elses
        .into_iter()
        .take(MOST_BRANCHES)
        .filter_map(|it| Branch::around(evidence, it))
        .collect();
    // Whichever side a wave keeps, it is rid of at least the cheaper one.
    let waste = |branch: &Branch| evidence.share(&branch.sides[0]) * branch.shared[0];
    let worst = branches.iter().max_by(|a, b| waste(a).total_cmp(&waste(b)))?;
    if branches.iter().map(waste).sum::<f64>() < LEAST_SHARE {
        return None;
    }

    let mut saving = Saving::new(evidence);
    let mut both_sides = BTreeSet::new();
    for branch in &branches {
        saving.remove_part(&branch.sides[1], branch.shared[1]);
        both_sides.extend(branch.sides.iter().flatten());
    }
    // A uniform wave needs no masks, and stalls less behind waves that also do half as much.
    let is_control = |it: &Executed| matches!(it.class, Class::Scalar | Class::Branch);
    saving.remove(&evidence.select(is_control));
    let text = format!(
        "In {} of its runs, a wave takes both sides of this branch, each with some of its lanes. \
         The sides take {} and {} of wave time.",
        Percent(worst.split),
        Percent(evidence.share(&worst.sides[1])),
        Percent(evidence.share(&worst.sides[0]))
    );
    Some(finding(worst.start, both_sides.into_iter().collect(), text, saving.gain()))
}

fn by_lanes(evidence: &Evidence) -> Option<Finding> {
    let wave_size = evidence.machine.wave_size;
    let counted = evidence.counter("VALUUtilization").map(|percent| percent / 100.0);
    let has_lanes = evidence.instructions.iter().any(|it| it.lanes.is_some());
    // The counter is of the whole kernel, so it stands for every instruction.
    let active = |it: &Executed| {
        if has_lanes { it.lanes.map(|lanes| lanes.mean / wave_size) } else { counted }
    };
    let sparse = evidence.select(|it| active(it).is_some_and(|active| active < MOST_ACTIVE));
    let arithmetic: Vec<_> =
        sparse.iter().copied().filter(|&index| evidence[index].class.is_vector_alu()).collect();
    let idle = |index: usize| 1.0 - active(&evidence[index]).unwrap_or(1.0);
    let wasted: f64 = arithmetic.iter().map(|&index| evidence[index].cost() * idle(index)).sum();
    // Few lanes work in the last steps of any reduction, while the other waves wait at barriers.
    let share = wasted / evidence.cycles();
    if share < LEAST_SHARE {
        return None;
    }

    let mut saving = Saving::new(evidence);
    for &index in &sparse {
        saving.remove_part(&[index], idle(index));
    }
    saving.remove(&evidence.select(|it| matches!(it.class, Class::Scalar | Class::Branch)));
    let at = evidence.costliest(&arithmetic)?;
    let lanes = (1.0 - idle(at)) * wave_size;
    let witness = match evidence[at].lanes {
        Some(Lanes { is_sampled: true, .. }) => {
            format!("Samples show {lanes:.1} of {wave_size} lanes active here")
        }
        Some(_) => format!("On the simulator, {lanes:.1} of {wave_size} lanes are active here"),
        None => format!("Counters show {lanes:.1} of {wave_size} lanes active in the kernel"),
    };
    let text = format!(
        "{witness}, on average. Arithmetic for lanes that are switched off takes {} of wave time.",
        Percent(share)
    );
    Some(finding(at, arithmetic, text, saving.gain()))
}

fn finding(at: usize, explains: Vec<usize>, evidence: String, gain: f64) -> Finding {
    Finding { kind: Kind::Divergence, at, explains, evidence, fix: FIX, settle: None, gain }
}

/// Whether it switches to the lanes that an `if` left out. With `-1` as its source, `s_or_saveexec`
/// switches all lanes on for another reason.
fn is_else(executed: &Executed) -> bool {
    let names = ["s_andn2_saveexec", "s_and_not1_saveexec", "s_or_saveexec"];
    names.iter().any(|name| executed.op.mnemonic().starts_with(name))
        && !executed.operands().read.is_empty()
}

impl Branch {
    /// `None` unless some wave took both sides of the `if` whose `else` is at `middle`.
    fn around(evidence: &Evidence, middle: usize) -> Option<Self> {
        let other_lanes = evidence[middle].operands().read.first()?;
        let writes_them = |&index: &usize| {
            evidence[index].operands().written.as_ref().is_some_and(|it| it.overlaps(other_lanes))
        };
        let start = (0..middle)
            .rev()
            .take_while(|&it| evidence[it].function == evidence[middle].function)
            .find(writes_them)?;
        let mut sides = [side_after(evidence, start)?, side_after(evidence, middle)?];
        sides.sort_by(|a, b| evidence.share(a).total_cmp(&evidence.share(b)));
        let runs = [0, 1].map(|side| entries(evidence, sides[side][0], start));
        let both = runs[0] + runs[1] - evidence[start].hits;
        let shared = runs.map(|runs| (both / runs).min(1.0));
        let split = (both / evidence[start].hits).min(1.0);
        (both > 0.0).then_some(Self { start, sides, split, shared })
    }
}

/// How often a side was entered, given its first instruction, which may begin a loop of its own.
fn entries(evidence: &Evidence, first: usize, start: usize) -> f64 {
    match evidence.loop_of(first) {
        Some(inner) if evidence[first].in_loop != evidence[start].in_loop => inner.entries as f64,
        _ => evidence[first].hits,
    }
}

/// The executed instructions under the mask that is set at `index`, the first of them first. It is
/// `None` if no branch skips them: a wave then runs them even with no lane, which shows nothing.
fn side_after(evidence: &Evidence, index: usize) -> Option<Vec<usize>> {
    let mut near = index + 1..evidence.instructions.len().min(index + 1 + GUARD_REACH);
    let guard = near.find(|&it| evidence[it].class == Class::Branch)?;
    let first = match evidence[guard].op.mnemonic() {
        "s_cbranch_execz" => following(evidence, guard)?,
        "s_cbranch_execnz" => target_of(evidence, guard)?,
        _ => return None,
    };

    let (mut side, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![first]);
    let mut inner_masks = Vec::<&Registers>::new();
    while let Some(next) = pending.pop() {
        let executed = &evidence[next];
        if !seen.insert(next) || executed.class == Class::End {
            continue;
        }
        // The side ends where lanes come back from a mask that was saved outside it.
        let operands = executed.operands();
        let restores = is_else(executed)
            || executed.op.mnemonic().starts_with("s_or_b") && executed.writes_exec();
        let is_outer =
            |it: &Registers| !it.is_exec() && !inner_masks.iter().any(|inner| inner.overlaps(it));
        if restores && operands.read.iter().any(is_outer) {
            continue;
        }
        inner_masks.extend(
            operands
                .written
                .iter()
                .filter(|it| !it.is_vector() && !inner_masks.contains(it))
                .collect::<Vec<_>>(),
        );
        side.push(next);
        pending.extend(target_of(evidence, next));
        if !matches!(executed.op.flow(), Flow::Jump | Flow::IndirectJump) {
            pending.extend(following(evidence, next));
        }
    }
    (!side.is_empty()).then_some(side)
}

fn following(evidence: &Evidence, index: usize) -> Option<usize> {
    evidence.near(index, evidence[index].op.end())
}

fn target_of(evidence: &Evidence, branch: usize) -> Option<usize> {
    evidence.near(branch, evidence[branch].op.target()?)
}

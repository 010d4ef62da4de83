//! Barriers at which waves wait for one that was given more to do.
//!
//! Waves also wait at a barrier for one whose loads came late. That is no imbalance of work, so
//! only waits for a wave that ran many more instructions count here.

use super::{Evidence, Finding, Fix, Kind, Saving};
use crate::{Barrier, Grouped, Percent};

const LEAST_SHARE: f64 = 0.15;

const FIX: Fix = Fix {
    hip: "Share the work before this __syncthreads() among all waves of the workgroup, and do not \
          leave it to the first thread or the first wave. Or use smaller workgroups.",
    triton: "Choose a block that divides evenly among num_warps, or use fewer num_warps.",
};

pub fn find(evidence: &Evidence) -> Option<Finding> {
    let barriers = &evidence.summary.barriers;
    let worst = barriers.iter().max_by_key(|barrier| barrier.uneven.waited)?;
    let at = evidence.index_of(&worst.location)?;
    let sum = |part: fn(&Barrier) -> u64| barriers.iter().map(|it| part(it) as f64).sum::<f64>();
    let share = sum(|it| it.uneven.waited) / evidence.cycles();
    if share < LEAST_SHARE {
        return None;
    }

    let uneven = worst.uneven;
    let mean = |instructions: u64| Grouped(instructions / uneven.passages.max(1));
    let text = format!(
        "Waves reach this barrier after {} instructions, and wait for one that runs {}. Such waits \
         take {} of wave time.",
        mean(uneven.own_instructions),
        mean(uneven.straggler_instructions),
        Percent(share)
    );
    // A trace does not show how many lanes the extra work uses. If it is one thread's, sharing it
    // out makes nearly all of it vanish, along with the wait.
    let extra = sum(|it| it.uneven.extra_instructions);
    let executed: f64 = evidence.instructions.iter().map(|it| it.hits).sum();
    let everything = evidence.select(|_| true);
    let by_units =
        Saving::new(evidence).remove_part(&everything, (extra / executed).min(1.0)).by_units();
    let by_waves = share + sum(|it| it.uneven.lead) / evidence.cycles();
    Some(Finding {
        kind: Kind::BarrierImbalance,
        at,
        explains: vec![at],
        evidence: text,
        fix: FIX,
        settle: None,
        gain: by_waves.min(by_units),
    })
}

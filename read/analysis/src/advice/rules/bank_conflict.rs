//! LDS accesses whose lanes meet in one bank, and so take several passes.

use super::{Evidence, Executed, Finding, Fix, Kind, Saving};
use crate::{Class, Grouped, Percent, Unit};

/// A two-way conflict is the least that there is. Good layouts often leave one on a few lanes.
const LEAST_RATIO: f64 = 1.9;
/// Without addresses, an access is suspected only if it takes this many times as long as it could
/// without a conflict.
const SUSPICIOUS_RATIO: f64 = 1.5;
/// A suspicion does not say how bad it is, so its bound allows for the worst.
const WORST_RATIO: f64 = 32.0;
/// The share of wave time that the extra passes must cost.
const LEAST_WASTED: f64 = 0.1;

const SETTLE: &str = "A trace has no addresses. Record a second run with `counters=LdsBankConflict`, \
                      and report on both captures together.";

const FIX: Fix = Fix {
    hip: "Let neighbouring lanes use neighbouring words. Pad each row of the __shared__ array by \
          one element (by 16 bytes for 16-byte accesses), or XOR the column with the row.",
    triton: "Triton lays out LDS itself. Avoid tl.trans and layout changes in the loop, or try \
             another block shape, kpack or matrix_instr_nonkdim.",
};

pub fn find(evidence: &Evidence) -> Option<Finding> {
    let is_lds = |it: &Executed| it.class == Class::Lds && it.op.bytes_per_lane() > 0;
    let counted = counted_ratio(evidence);
    let is_slow = |it: &Executed| {
        is_lds(it)
            && it.delay() / it.hits > SUSPICIOUS_RATIO * cycles_without_conflict(evidence, it)
    };

    let (accesses, ratio, text, settle);
    if evidence.has_accesses {
        accesses =
            evidence.select(|it| is_lds(it) && it.ratio().is_some_and(|it| it >= LEAST_RATIO));
        let worst = &evidence[evidence.costliest(&accesses)?];
        ratio = worst.ratio()?;
        text = format!(
            "With the simulator's addresses, {} takes {ratio:.1} times the passes over the banks \
             that it needs.",
            worst.op.mnemonic()
        );
        settle = None;
    } else if let Some(counted) = counted {
        if counted < LEAST_RATIO {
            return None;
        }
        // The counter is of the whole kernel, so the timing has to say which accesses it is about.
        let slow = evidence.select(is_slow);
        accesses = if slow.is_empty() { evidence.select(is_lds) } else { slow };
        ratio = counted;
        text = format!(
            "Counters show that the kernel's LDS accesses take {ratio:.1} times the cycles that \
             they would without conflicts. This one costs most."
        );
        settle = None;
    } else {
        accesses = evidence.select(is_slow);
        let worst = &evidence[evidence.costliest(&accesses)?];
        let (taken, usual) = (worst.delay() / worst.hits, cycles_without_conflict(evidence, worst));
        ratio = WORST_RATIO;
        text = format!(
            "{} holds a wave up for {} cycles. Without a conflict it would take at most about {}, \
             even if all other waves came first.",
            worst.op.mnemonic(),
            Grouped::rounded(taken),
            Grouped::rounded(usual)
        );
        settle = Some(SETTLE);
    }

    let share = evidence.delay_share(&accesses);
    if share * (1.0 - 1.0 / ratio) < LEAST_WASTED {
        return None;
    }
    Some(Finding {
        kind: Kind::BankConflict,
        at: evidence.costliest(&accesses)?,
        evidence: format!(
            "{text} Waiting for such accesses takes {} of wave time.",
            Percent(share)
        ),
        fix: FIX,
        settle,
        gain: Saving::new(evidence).unstall(&accesses).ease(Unit::Lds, &accesses, ratio).gain(),
        explains: accesses,
    })
}

/// Twice the latency, and the time that the same access of every wave in the compute unit takes.
fn cycles_without_conflict(evidence: &Evidence, access: &Executed) -> f64 {
    /// A wave's addresses take this long to reach LDS, however few bytes it wants.
    const LEAST_CYCLES: f64 = 4.0;
    let machine = &evidence.machine;
    // One wave gets half of the peak rate, and stores get less than loads.
    let cycles = 2.0 * evidence.bytes(access) / machine.lds_bytes_per_cycle;
    2.0 * machine.lds_latency + cycles.max(LEAST_CYCLES) * evidence.waves_per_compute_unit()
}

/// How many times the cycles that it needs LDS was busy, by the counters.
fn counted_ratio(evidence: &Evidence) -> Option<f64> {
    if let Some(extra_cycles) = evidence.counter("LdsBankConflict") {
        return Some(1.0 + extra_cycles);
    }
    let busy = evidence.counter("SQ_LDS_IDX_ACTIVE")?;
    Some(busy / (busy - evidence.counter("SQ_LDS_BANK_CONFLICT")?).max(1.0))
}

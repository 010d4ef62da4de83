//! Loads and stores whose lanes lie far apart, and so touch many cache lines.

use super::{Evidence, Executed, Finding, Fix, Kind, Saving};
use crate::{Grouped, Percent, Unit};

/// A misaligned wave, or a tile whose rows fill half a line, touches twice the lines that it needs.
const LEAST_RATIO: f64 = 3.0;
/// A wave of narrow elements in a few rows has a high ratio, but is no burden.
const LEAST_LINES: f64 = 6.0;
/// Contiguous lanes need 4 to 16 look-ups in the L1 cache, and scattered ones up to 64.
const LEAST_LOOKUPS: f64 = 24.0;
/// Without addresses, an access is suspected only if it takes this many times as long as it could
/// with contiguous lanes.
const SUSPICIOUS_RATIO: f64 = 2.0;
/// A suspicion does not say how bad it is, so its bound allows for the worst.
const WORST_RATIO: f64 = 32.0;
/// The share of wave time that the extra lines must cost.
const LEAST_WASTED: f64 = 0.2;

const SETTLE: &str = "A trace has no addresses. Record a second run with `counters=L1LookupsPerAccess`, \
                      and report on both captures together.";

const FIX: Fix = Fix {
    hip: "Let threadIdx.x run along the contiguous dimension, so that neighbouring lanes use \
          neighbouring elements. Turn arrays of structures into structures of arrays, or transpose \
          through __shared__ memory.",
    triton: "Let the block's last dimension have stride 1 and span at least 128 bytes, and say so \
             with tl.max_contiguous and tl.multiple_of.",
};

pub fn find(evidence: &Evidence) -> Option<Finding> {
    let is_slow = |it: &Executed| {
        it.is_load_or_store()
            && it.delay() / it.hits > SUSPICIOUS_RATIO * cycles_if_contiguous(evidence, it)
    };

    let (accesses, ratio, text, settle);
    if evidence.has_accesses {
        let mut scattered = evidence.select(|it| {
            it.is_load_or_store()
                && it.accessed.is_some_and(|totals| {
                    totals.ratio() >= LEAST_RATIO
                        && totals.actual as f64 >= LEAST_LINES * totals.executions as f64
                })
        });
        // Accesses that share their lines with neighbours are too narrow, and not too far apart.
        scattered.retain(|&index| {
            let neighbours = evidence.adjacent_accesses(index).len().min(4) as f64;
            evidence[index].ratio().is_some_and(|ratio| ratio / neighbours >= LEAST_RATIO)
        });
        accesses = scattered;
        let worst = &evidence[evidence.costliest(&accesses)?];
        let totals = worst.accessed.as_ref()?;
        let lines = |sum: u64| sum as f64 / totals.executions.max(1) as f64;
        ratio = totals.ratio();
        text = format!(
            "With the simulator's addresses, {} touches {:.0} cache lines, where its bytes would \
             fit in {:.0}.",
            worst.op.mnemonic(),
            lines(totals.actual),
            lines(totals.ideal)
        );
        settle = None;
    } else if let Some(lookups) = evidence.counter("L1LookupsPerAccess") {
        if lookups < LEAST_LOOKUPS {
            return None;
        }
        // The counter is of the whole kernel, so the timing has to say which accesses it is about.
        let slow = evidence.select(is_slow);
        accesses = if slow.is_empty() { evidence.select(|it| it.is_load_or_store()) } else { slow };
        ratio = lookups / 4.0;
        text = format!(
            "Counters show {lookups:.0} look-ups in the L1 cache for each of the kernel's accesses, \
             where contiguous lanes need 4 to 16. This access costs most."
        );
        settle = None;
    } else if evidence.may_be_bound_by_bandwidth() {
        // Scattered lanes waste bandwidth, so a kernel that gets nearly all of it has none.
        return None;
    } else {
        accesses = evidence.select(is_slow);
        let worst = &evidence[evidence.costliest(&accesses)?];
        let (taken, usual) = (worst.delay() / worst.hits, cycles_if_contiguous(evidence, worst));
        ratio = WORST_RATIO;
        text = format!(
            "{} holds a wave up for {} cycles. With contiguous lanes it would take at most about \
             {}, even from memory at its full load.",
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
        kind: Kind::Uncoalesced,
        at: evidence.costliest(&accesses)?,
        evidence: format!(
            "{text} Waiting for such accesses takes {} of wave time.",
            Percent(share)
        ),
        fix: FIX,
        settle,
        gain: Saving::new(evidence).unstall(&accesses).ease(Unit::Memory, &accesses, ratio).gain(),
        explains: accesses,
    })
}

/// The latency of memory, and the time that the same access of every wave in the compute unit takes
/// at that unit's share of the bandwidth.
fn cycles_if_contiguous(evidence: &Evidence, access: &Executed) -> f64 {
    let machine = &evidence.machine;
    let bytes = evidence.bytes(access) * evidence.waves_per_compute_unit();
    machine.memory_latency + bytes / machine.memory_bytes_per_cycle
}

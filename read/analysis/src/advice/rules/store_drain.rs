//! Waves that have nothing left to do but wait for their stores.
//!
//! A wave keeps its slot and its registers until its last store has been acknowledged.

use super::{Evidence, Executed, Finding, Fix, Kind, Saving};
use crate::{Class, Percent};

/// Every wave that ends with a store waits for it. A sound kernel that loads, computes and stores
/// spends up to about a third of its time so.
const LEAST_SHARE_AT_END: f64 = 0.5;
const LEAST_SHARE_AT_WAITS: f64 = 0.25;
/// A wave with this many stores in flight is limited by bandwidth, and not by their latency.
const MANY_STORES: f64 = 4.0;
/// So is a kernel that moves this much of what memory can take, however short its waves are. Stores
/// do not stay in L2, which is written back when the kernel ends.
const SATURATED: f64 = 0.85;

const SHORT_WAVES: Fix = Fix {
    hip: "Give each work-item more elements, with a grid-stride loop and 16-byte stores, so that a \
          wave has several stores in flight and waits for them once. Or fuse the kernel with the \
          one that reads its output.",
    triton: "Use a larger block, or a loop over several blocks in each program, or fuse the kernel \
             with the one that reads its output.",
};

const WAITS: Fix = Fix {
    hip: "Remove the volatile, __threadfence() or release ordering that makes each store finish \
          before the wave goes on, or move it out of the loop.",
    triton: "Move the tl.debug_barrier or the atomic with release semantics out of the loop, or \
             give the atomic sem=\"relaxed\".",
};

pub fn find(evidence: &Evidence) -> Option<Finding> {
    at_waits(evidence).or_else(|| at_the_end(evidence))
}

fn at_the_end(evidence: &Evidence) -> Option<Finding> {
    let stores = evidence.select(|it| it.class == Class::VectorStore && it.drained > 0.0);
    let sum =
        |part: fn(&Executed) -> f64| stores.iter().map(|&it| part(&evidence[it])).sum::<f64>();
    let (share, per_wave) =
        (sum(|it| it.drained) / evidence.cycles(), sum(|it| it.hits) / evidence.waves());
    if share < LEAST_SHARE_AT_END || per_wave >= MANY_STORES || evidence.memory_load() >= SATURATED
    {
        return None;
    }
    let stores_in_words = if per_wave < 1.5 {
        "its one store".to_owned()
    } else {
        format!("its {per_wave:.0} stores")
    };
    let mut text = format!(
        "A wave spends {} of its time at s_endpgm, waiting for {stores_in_words} to finish.",
        Percent(share)
    );
    if evidence.may_be_bound_by_bandwidth() {
        text += " The waves already use most of memory's bandwidth, so expect much less than the bound.";
    }
    // With fewer and longer waves, all that a wave does once shrinks too.
    let once_for_each_wave =
        evidence.select(|it| it.class != Class::VectorStore && it.in_loop.is_none());
    let gain = Saving::new(evidence).unstall(&stores).remove(&once_for_each_wave).gain();
    Some(Finding {
        kind: Kind::StoreDrain,
        at: evidence.costliest(&stores)?,
        explains: stores,
        evidence: text,
        fix: SHORT_WAVES,
        settle: None,
        gain,
    })
}

fn at_waits(evidence: &Evidence) -> Option<Finding> {
    let (mut stores, mut waited) = (Vec::new(), 0.0);
    for trip in evidence.round_trips() {
        if trip.loads.is_empty() && trip.stores.iter().any(|&it| !evidence[it].is_explained) {
            stores.extend(&trip.stores);
            waited += evidence[trip.wait].stall;
        }
    }
    let share = waited / evidence.cycles();
    if share < LEAST_SHARE_AT_WAITS {
        return None;
    }
    let at = evidence.costliest(&stores)?;
    let text = format!(
        "A wave waits for {} to finish before it goes on, although it needs no result from it. \
         Such waits take {} of wave time.",
        evidence[at].op.mnemonic(),
        Percent(share)
    );
    let fences = evidence.select(|it| it.class == Class::CacheControl);
    let gain = Saving::new(evidence)
        .unstall(&stores)
        .remove(&fences)
        .remove(&evidence.loop_control(at))
        .gain();
    Some(Finding {
        kind: Kind::StoreDrain,
        at,
        explains: stores,
        evidence: text,
        fix: WAITS,
        settle: None,
        gain,
    })
}

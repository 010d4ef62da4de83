//! Loads and stores that move a few bytes for each lane, where one instruction could move sixteen.

use super::{Evidence, Executed, Finding, Fix, Kind, Saving};
use crate::{Class, Percent, plural};

const WIDEST_BYTES: u32 = 16;
/// Narrow accesses are common and mostly harmless, so they must cost more than other mistakes.
const LEAST_SHARE: f64 = 0.25;
/// Only caches deliver this multiple of the bandwidth of memory.
const CACHED_LOAD: f64 = 3.0;

const FIX: Fix = Fix {
    hip: "Let each work-item load and store 16 bytes at a time, through float4, uint4 or another \
          type that is aligned to 16 bytes, and mark the pointers __restrict__.",
    triton: "Give each lane 16 contiguous bytes: use a larger block or fewer num_warps, keep \
             pointers and mask bounds multiples of 16, and say so with tl.multiple_of.",
};

pub fn find(evidence: &Evidence) -> Option<Finding> {
    let (accesses, reason) = parts_of_words(evidence)
        .or_else(|| neighbours(evidence))
        .or_else(|| words_that_queue(evidence))?;
    let at = evidence.costliest(&accesses)?;
    let bytes = evidence[at].op.bytes_per_lane().max(1);
    let text = format!(
        "{} moves {} for each lane, of a possible {WIDEST_BYTES}{reason}. Such accesses take {} of \
         wave time.",
        evidence[at].op.mnemonic(),
        plural(bytes.into(), "byte"),
        Percent(evidence.share(&accesses))
    );

    // Wider accesses mean fewer passes or fewer waves, so all that goes with an access shrinks too.
    // Only floating-point arithmetic is sure to stay.
    let goes_with_it = |it: &Executed| it.class != Class::Matrix && !it.is_floating_point();
    let fewer = 1.0 - f64::from(bytes) / f64::from(WIDEST_BYTES);
    let mut saving = Saving::new(evidence);
    saving.unstall(&accesses).remove_part(&evidence.select(goes_with_it), fewer);
    Some(Finding {
        kind: Kind::NarrowAccess,
        at,
        explains: accesses,
        evidence: text,
        fix: FIX,
        settle: None,
        gain: saving.gain(),
    })
}

fn parts_of_words(evidence: &Evidence) -> Option<(Vec<usize>, &'static str)> {
    let accesses = evidence.select(|it| is_narrower(it, 4));
    (evidence.share(&accesses) >= LEAST_SHARE).then_some((accesses, ""))
}

fn neighbours(evidence: &Evidence) -> Option<(Vec<usize>, &'static str)> {
    let mut accesses = evidence.select(|it| is_narrower(it, WIDEST_BYTES));
    if evidence.share(&accesses) < LEAST_SHARE {
        return None;
    }
    accesses.retain(|&index| evidence.adjacent_accesses(index).len() > 1);
    let reason = ", and other instructions move the bytes next to them";
    (evidence.share(&accesses) >= LEAST_SHARE).then_some((accesses, reason))
}

/// A word for each lane is what most sound kernels use. It is a mistake only if instructions queue
/// for the memory unit while caches serve them, so that the bandwidth of memory is no limit.
fn words_that_queue(evidence: &Evidence) -> Option<(Vec<usize>, &'static str)> {
    let accesses = evidence.select(|it| is_narrower(it, 8));
    let queued: f64 = accesses.iter().map(|&index| evidence[index].stall).sum();
    let is_limit =
        queued / evidence.cycles() >= LEAST_SHARE && evidence.memory_load() > CACHED_LOAD;
    is_limit.then_some((accesses, ", and waves queue to issue it"))
}

fn is_narrower(access: &Executed, bytes: u32) -> bool {
    access.is_load_or_store()
        && !access.is_broadcast()
        && (1..bytes).contains(&access.op.bytes_per_lane())
}

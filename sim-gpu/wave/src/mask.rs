//! Masks with one bit for each lane.

use crate::{LANES, Row, join, split};

/// The numbers of the lanes in `mask`, ascending.
#[inline]
pub fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Like a loop over [`lanes`], but one that can be vectorised when the mask is full.
#[inline(always)]
pub fn for_each(mask: u64, visit: impl FnMut(usize)) {
    if mask == u64::MAX { (0..LANES).for_each(visit) } else { lanes(mask).for_each(visit) }
}

#[inline]
pub fn has(mask: u64, lane: usize) -> bool {
    mask >> lane & 1 == 1
}

/// The lanes for which `test` holds.
#[inline(always)]
pub fn of(test: impl Fn(usize) -> bool) -> u64 {
    let mut bits = [0; LANES];
    for (lane, place) in bits.iter_mut().enumerate() {
        *place = bit(lane, test(lane));
    }
    gather(&bits)
}

/// A lane's bit in its half of a mask.
#[inline(always)]
pub fn bit(lane: usize, is_set: bool) -> u32 {
    if is_set { 1 << (lane % 32) } else { 0 }
}

/// The mask of a row that holds each lane's [`bit`].
#[inline(always)]
pub fn gather(bits: &Row) -> u64 {
    let (mut low, mut high) = (0, 0);
    for lane in 0..32 {
        low |= bits[lane];
        high |= bits[32 + lane];
    }
    join(low, high)
}

/// Sets each lane of `row` to all ones if it is in `mask`, and otherwise to zero.
#[inline(always)]
pub fn spread(mask: u64, row: &mut Row) {
    let [low, high] = split(mask);
    for (lane, bit) in BITS.iter().enumerate() {
        row[lane] = if low & bit != 0 { u32::MAX } else { 0 };
        row[32 + lane] = if high & bit != 0 { u32::MAX } else { 0 };
    }
}

/// Each lane's bit in its half of a mask.
const BITS: [u32; 32] = {
    let mut bits = [1; 32];
    let mut lane = 1;
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// Copies the lanes in `mask`.
#[inline(always)]
pub fn blend(row: &mut Row, values: &Row, mask: u64) {
    let mut chosen = [0; LANES];
    spread(mask, &mut chosen);
    for lane in 0..LANES {
        row[lane] = row[lane] & !chosen[lane] | values[lane] & chosen[lane];
    }
}

//! Masks with one bit for each lane.

use crate::{LANES, Row, split};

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
    let mut flags = [0; LANES];
    for (lane, flag) in flags.iter_mut().enumerate() {
        *flag = test(lane).into();
    }
    gather(&flags)
}

/// The lanes whose flag is 1. No flag may be larger.
#[inline(always)]
pub fn gather(flags: &[u8; LANES]) -> u64 {
    // The product brings the low bit of each byte into the top byte.
    let byte =
        |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | byte(eight))
}

/// Sets each lane of `row` to all ones if it is in `mask`, and otherwise to zero.
#[inline(always)]
pub fn spread(mask: u64, row: &mut Row) {
    for (half, lanes) in split(mask).into_iter().zip(row.as_chunks_mut::<32>().0) {
        for (bit, lane) in lanes.iter_mut().enumerate() {
            *lane = if half & 1 << bit != 0 { u32::MAX } else { 0 };
        }
    }
}

/// Copies the lanes in `mask`.
#[inline(always)]
pub fn blend(row: &mut Row, values: &Row, mask: u64) {
    let mut chosen = [0; LANES];
    spread(mask, &mut chosen);
    for lane in 0..LANES {
        row[lane] = row[lane] & !chosen[lane] | values[lane] & chosen[lane];
    }
}

//! Masks with one bit for each lane.

use crate::{LANES, Row};

/// For every four bits, the same as four dwords of all ones or all zeros.
const SPREAD: [[u32; 4]; 16] = {
    let mut table = [[0; 4]; 16];
    let mut entry = 0;
    while entry < 64 {
        table[entry / 4][entry % 4] = ((entry as u32 / 4) >> (entry % 4) & 1).wrapping_neg();
        entry += 1;
    }
    table
};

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
#[inline]
pub fn of(test: impl Fn(usize) -> bool) -> u64 {
    gather(&std::array::from_fn(|lane| test(lane).into()))
}

/// The lanes whose flag is 1. No flag may be larger.
pub fn gather(flags: &[u8; LANES]) -> u64 {
    // The product brings the low bit of each byte into the top byte.
    let byte =
        |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | byte(eight))
}

/// Sets each lane of `row` to all ones if it is in `mask`, and otherwise to zero.
pub fn spread(mask: u64, row: &mut Row) {
    for (group, four) in row.as_chunks_mut().0.iter_mut().enumerate() {
        *four = SPREAD[(mask >> (4 * group) & 15) as usize];
    }
}

/// Copies the lanes in `mask`.
pub fn blend(row: &mut Row, values: &Row, mask: u64) {
    let mut chosen = [0; LANES];
    spread(mask, &mut chosen);
    for lane in 0..LANES {
        row[lane] = row[lane] & !chosen[lane] | values[lane] & chosen[lane];
    }
}

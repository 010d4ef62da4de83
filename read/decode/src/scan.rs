//! Finds the common tokens of a stream with vector instructions.
//!
//! Read one by one, each token must wait for the size of the one before, and most do nothing but
//! pass time. A scan instead looks at a block of lanes at once (a lane is a byte, or a word on gfx9),
//! sums the deltas of the tokens that begin there, and lists those that do more. It stops at the
//! first rare token, which the generation's own reader takes.

use fearless_simd::prelude::*;
use fearless_simd::{mask8x32, u8x32};

use crate::engine::Token;

pub(crate) const LANES: usize = 32;
const BLOCKS: usize = 4;

/// The most tokens that one scan lists. So few that a position within it fits a byte.
pub(crate) const RUN: usize = BLOCKS * LANES;

/// What a generation makes of one block. The masks have a bit for each lane.
pub(crate) struct Block<S: Simd> {
    /// Where a token begins.
    pub starts: u32,
    /// Which tokens do more than pass time, and which stop the scan, if they begin.
    pub listed: u32,
    pub rare: u32,
    pub deltas: u8x32<S>,
    /// Twice the lane, plus 1 if the token begins half way through it.
    pub positions: u8x32<S>,
}

/// Where a scan stopped, which is always at the start of a token.
pub(crate) struct Stop {
    pub listed: usize,
    pub position: usize,
    /// The sum of the deltas before it.
    pub time: i64,
}

/// Twice the number of each lane.
#[inline(always)]
pub(crate) fn lane_positions<S: Simd>(simd: S) -> u8x32<S> {
    u8x32::from_fn(simd, |lane| 2 * lane as u8)
}

/// Scans the blocks that `block` gives, by number, and lists their tokens in `batch`.
///
/// `token` makes one from its position and from the sum of the deltas up to its own.
#[inline(always)]
pub(crate) fn scan<S: Simd>(
    simd: S,
    mut block: impl FnMut(usize) -> Block<S>,
    token: impl Fn(usize, i64) -> Token,
    batch: &mut [Token],
) -> Stop {
    let (mut positions, mut times) = ([0; RUN + LANES], [0; RUN + LANES]);
    let (mut count, mut elapsed, mut number) = (0, 0, 0);
    let stop = loop {
        let found = block(number);
        let starts = mask8x32::from_bitmask(simd, found.starts.into());
        let sums = running_sums(starts.select(found.deltas, u8x32::splat(simd, 0)), elapsed);
        let overflows = sums.simd_eq(u8::MAX).to_bitmask() as u32;
        let mut stops = (found.rare | overflows) & found.starts;
        if number == BLOCKS - 1 {
            stops |= 1 << (found.starts | 1).ilog2();
        }

        let listed = found.listed & found.starts & stops.wrapping_sub(1) & !stops;
        let mask = mask8x32::from_bitmask(simd, listed.into());
        let places = found.positions + (2 * LANES * number) as u8;
        places.compress(mask).store_slice(&mut positions[count % RUN..][..LANES]);
        sums.compress(mask).store_slice(&mut times[count % RUN..][..LANES]);
        count += listed.count_ones() as usize;
        if stops != 0 {
            let lane = stops.trailing_zeros() as usize;
            let time = lane.checked_sub(1).map_or(elapsed, |before| sums[before]);
            break Stop { listed: count, position: places[lane].into(), time: time.into() };
        }
        (elapsed, number) = (sums[LANES - 1], number + 1);
    };

    // Whole groups, because a loop that ends after any number of tokens is mispredicted more.
    let found = positions.as_chunks::<8>().0.iter().zip(times.as_chunks::<8>().0);
    let groups = batch[..RUN].as_chunks_mut::<8>().0.iter_mut().zip(found);
    for (tokens, (positions, times)) in groups.take(count.div_ceil(8)) {
        for index in 0..8 {
            tokens[index] = token(positions[index].into(), times[index].into());
        }
    }
    stop
}

/// `first` plus the lanes up to each, or 255 where that is more.
#[inline(always)]
fn running_sums<S: Simd>(mut sums: u8x32<S>, first: u8) -> u8x32<S> {
    sums = sums.saturating_add(sums.shift_elements_right::<1>(0));
    sums = sums.saturating_add(sums.shift_elements_right::<2>(0));
    sums = sums.saturating_add(sums.shift_elements_right::<4>(0));
    sums = sums.saturating_add(sums.shift_elements_right::<8>(0));
    sums = sums.saturating_add(sums.shift_elements_right::<16>(0));
    sums.saturating_add(first)
}

#[cfg(test)]
pub(crate) mod tests {
    use fearless_simd::{Level, Simd};
    use wavetap_decode_rig::Generation::*;
    use wavetap_decode_rig::generate::Recipe;

    /// The generation goes by number, since the rig links another copy of this crate.
    pub fn traces(generation: u8) -> impl Iterator<Item = Vec<u8>> {
        let generation = [Gfx9, Gfx10, Gfx11, Gfx12][usize::from(generation - 9)];
        (0..wavetap_testkit::count(6, 300)).map(move |seed| {
            Recipe { generation, seed, waves: 12, passes: 2, rarities: seed % 3 != 0 }
                .generate()
                .bytes
        })
    }

    /// Asserts that `read` lists the same tokens without a scan and with each instruction set.
    pub fn assert_levels_agree(read: impl Fn(Option<Level>, &mut Vec<(u64, i64)>)) {
        let mut levels = vec![Level::baseline(), Level::new()];
        #[cfg(target_arch = "x86_64")]
        {
            levels.extend(Level::new().as_sse4_2().map(Simd::level));
            levels.extend(Level::new().as_avx2().map(Simd::level));
        }
        let mut expected = Vec::new();
        read(None, &mut expected);
        assert!(expected.len() > 1000);
        for level in levels {
            let mut found = Vec::new();
            read(Some(level), &mut found);
            assert!(found == expected, "{level:?}");
        }
    }
}

//! Exact medians without keeping every sample.

use rustc_hash::FxHashMap;
use serde::Serialize;

/// How often each duration occurred.
///
/// It takes `n * n / 2` cycles to make `n` different durations, so this stays small.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    counts: FxHashMap<u64, u64>,
}

/// Where a set of durations lies. Between two samples, a quantile is interpolated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub samples: u64,
    pub min: f64,
    pub p10: f64,
    pub median: f64,
    pub p90: f64,
    pub max: f64,
}

/// Durations are of two kinds if nearly all of the longer kind are this many times as long as
/// nearly all of the shorter.
const KINDS_RATIO: f64 = 1.5;
/// A smaller part of the durations are outliers, and no kind of their own.
const SMALLEST_KIND: f64 = 0.1;

impl Histogram {
    #[inline]
    pub fn add(&mut self, cycles: u64) {
        *self.counts.entry(cycles).or_default() += 1;
    }

    pub fn merge(&mut self, other: Self) {
        for (cycles, count) in other.counts {
            *self.counts.entry(cycles).or_default() += count;
        }
    }

    pub(crate) fn distinct_values(&self) -> usize {
        self.counts.len()
    }

    pub(crate) fn replace_values(&mut self, replace: impl Fn(u64) -> u64) {
        for (value, count) in std::mem::take(&mut self.counts) {
            *self.counts.entry(replace(value)).or_default() += count;
        }
    }

    /// `None` if it is empty.
    pub fn spread(&self) -> Option<Spread> {
        spread_of(&self.sorted())
    }

    /// The spread of each kind of duration, the shortest kind first. Durations that fall into
    /// groups far apart have a median that may describe none of them.
    pub fn kinds(&self) -> Vec<Spread> {
        let (sorted, mut kinds) = (self.sorted(), Vec::new());
        let samples: u64 = self.counts.values().sum();
        add_kinds(&sorted, samples as f64 * SMALLEST_KIND, &mut kinds);
        kinds
    }

    fn sorted(&self) -> Vec<Bin> {
        let mut bins: Vec<_> =
            self.counts.iter().map(|(&cycles, &count)| Bin { cycles, count }).collect();
        bins.sort_unstable_by_key(|bin| bin.cycles);
        bins
    }
}

#[derive(Clone, Copy)]
struct Bin {
    cycles: u64,
    count: u64,
}

fn spread_of(sorted: &[Bin]) -> Option<Spread> {
    let mut samples = 0;
    let mut ends = Vec::new();
    for bin in sorted {
        samples += bin.count;
        ends.push(samples);
    }
    let last = samples.checked_sub(1)? as f64;
    let at = |rank: f64| sorted[ends.partition_point(|&end| end <= rank as u64)].cycles as f64;
    let [min, p10, median, p90, max] = [0.0, 0.1, 0.5, 0.9, 1.0].map(|quantile| {
        let rank = last * quantile;
        at(rank.floor()) + (at(rank.ceil()) - at(rank.floor())) * rank.fract()
    });
    Some(Spread { samples, min, p10, median, p90, max })
}

fn add_kinds(sorted: &[Bin], fewest: f64, kinds: &mut Vec<Spread>) {
    if let Some(position) = best_split(sorted, fewest) {
        let (shorter, longer) = sorted.split_at(position);
        if let (Some(short), Some(long)) = (spread_of(shorter), spread_of(longer))
            && long.p10 >= short.p90 * KINDS_RATIO
        {
            add_kinds(shorter, fewest, kinds);
            add_kinds(longer, fewest, kinds);
            return;
        }
    }
    kinds.extend(spread_of(sorted));
}

/// The split that leaves the least variance within its two parts (Otsu's method), on a logarithmic
/// scale. Each part has at least `fewest` samples.
fn best_split(sorted: &[Bin], fewest: f64) -> Option<usize> {
    let weight = |bin: &Bin| (bin.cycles as f64).ln_1p() * bin.count as f64;
    let count: f64 = sorted.iter().map(|bin| bin.count as f64).sum();
    let sum: f64 = sorted.iter().map(weight).sum();
    let (mut count_below, mut sum_below) = (0.0, 0.0);
    let (mut best, mut best_score) = (None, 0.0);
    for (position, bin) in sorted.iter().enumerate() {
        let count_above = count - count_below;
        if count_below >= fewest && count_above >= fewest {
            let distance = (sum - sum_below) / count_above - sum_below / count_below;
            let score = count_below * count_above * distance * distance;
            if score > best_score {
                (best, best_score) = (Some(position), score);
            }
        }
        count_below += bin.count as f64;
        sum_below += weight(bin);
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    fn histogram(samples: impl IntoIterator<Item = u64>) -> Histogram {
        let mut histogram = Histogram::default();
        samples.into_iter().for_each(|cycles| histogram.add(cycles));
        histogram
    }

    fn spread_of(samples: &[u64]) -> Option<Spread> {
        histogram(samples.iter().copied()).spread()
    }

    #[test]
    fn only_groups_that_lie_far_apart_are_kinds() {
        let sizes = |histogram: Histogram| -> Vec<u64> {
            histogram.kinds().iter().map(|kind| kind.samples).collect()
        };
        assert_eq!(sizes(histogram(100..1000)), [900], "a wide range is one kind");
        assert_eq!(sizes(histogram((100..120).chain([5000]))), [21], "so is one with an outlier");
        assert_eq!(sizes(histogram((100..130).chain(400..410))), [30, 10]);
        assert_eq!(sizes(histogram((100..130).chain([140, 170, 330]).chain(400..430))), [32, 31]);
        assert_eq!(sizes(histogram([10, 11, 100, 101, 1000, 1001])), [2, 2, 2]);
    }

    #[test]
    fn the_median_counts_repeats_and_lies_between_the_middle_two() {
        assert_eq!(spread_of(&[]), None);
        assert_eq!(spread_of(&[7]).unwrap().median, 7.0);
        assert_eq!(spread_of(&[9, 1, 1, 1, 5]).unwrap().median, 1.0);
        let spread = spread_of(&[40, 10, 20, 30]).unwrap();
        assert_eq!((spread.min, spread.median, spread.max), (10.0, 25.0, 40.0));
    }
}

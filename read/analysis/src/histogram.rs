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
        let mut ranks: Vec<(u64, u64)> = self.counts.iter().map(|(&k, &v)| (k, v)).collect();
        ranks.sort_unstable();
        let mut samples = 0;
        for (_, count) in &mut ranks {
            samples += *count;
            *count = samples;
        }
        let last = samples.checked_sub(1)? as f64;
        let at = |rank: f64| ranks[ranks.partition_point(|&(_, end)| end <= rank as u64)].0 as f64;
        let [min, p10, median, p90, max] = [0.0, 0.1, 0.5, 0.9, 1.0].map(|quantile| {
            let rank = last * quantile;
            at(rank.floor()) + (at(rank.ceil()) - at(rank.floor())) * rank.fract()
        });
        Some(Spread { samples, min, p10, median, p90, max })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread_of(samples: &[u64]) -> Option<Spread> {
        let mut histogram = Histogram::default();
        samples.iter().for_each(|&cycles| histogram.add(cycles));
        histogram.spread()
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

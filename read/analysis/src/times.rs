//! Ranks kernels by the time that their dispatches took on the GPU.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;

use serde::Serialize;
use wavetap_capture::{DispatchTime, TimeTotals};

use crate::{ByLaunch, Histogram, KernelKey, LaunchShape, Spread};

/// A histogram with more different durations than this rounds them, so that memory stays flat.
const MOST_DURATIONS: usize = 4096;

/// The times of dispatches, summed by kernel over any number of captures.
#[derive(Debug, Default)]
pub struct KernelTimes {
    kernels: Vec<KernelSums>,
    positions: HashMap<KernelKey, usize>,
}

/// What one kernel cost.
#[derive(Clone, Debug)]
pub struct KernelTime {
    pub key: KernelKey,
    pub durations: Durations,
    /// The sum over its dispatches. Disturbed ones count for no more than the mean of the
    /// undisturbed ones of their launch shape, where there are any.
    pub total_ns: u64,
    /// Its part of all kernels' `total_ns`.
    pub share: f64,
    /// The same for each of its first launch shapes.
    pub launches: Vec<(LaunchShape, Durations)>,
}

/// How long some dispatches took. The figures leave out the disturbed ones, unless all were.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Durations {
    pub dispatches: u64,
    pub disturbed: u64,
    pub ns: Spread,
    /// False if only the sums of some dispatches are known. Then the mean stands in for the median
    /// in `ns`, and the extremes for the other quantiles.
    pub has_quantiles: bool,
    pub mean_ns: f64,
    /// The sample standard deviation.
    pub deviation_ns: f64,
}

/// A time for people to read, such as `12.3 µs`.
#[derive(Clone, Copy, Debug)]
pub struct Nanoseconds(pub f64);

#[derive(Debug)]
struct KernelSums {
    key: KernelKey,
    all: Sums,
    launches: ByLaunch<Sums>,
}

#[derive(Debug, Default)]
struct Sums {
    undisturbed: Series,
    disturbed: Series,
}

#[derive(Debug, Default)]
struct Series {
    count: u64,
    total: u64,
    min: u64,
    max: u64,
    /// The mean and the sum of squared differences from it, updated by Welford's method.
    mean: f64,
    squares: f64,
    histogram: Histogram,
    /// The histogram keeps each duration's leading `64 - dropped_bits` significant bits.
    dropped_bits: u32,
    /// Whether some dispatches came as sums, and are not in the histogram.
    has_totals: bool,
}

impl KernelTimes {
    pub fn is_empty(&self) -> bool {
        self.kernels.is_empty()
    }

    /// The costliest first.
    pub fn ranked(&self) -> Vec<KernelTime> {
        let total_ns = self.total_ns();
        let mut ranked: Vec<_> = self.kernels.iter().map(|sums| sums.finish(total_ns)).collect();
        ranked.sort_by_cached_key(|kernel| (Reverse(kernel.total_ns), kernel.key.clone()));
        ranked
    }

    pub fn of(&self, key: &KernelKey) -> Option<KernelTime> {
        Some(self.kernels[*self.positions.get(key)?].finish(self.total_ns()))
    }

    /// The sum of every kernel's total. Kernels that ran at the same time each count in full.
    pub fn total_ns(&self) -> u64 {
        self.kernels.iter().map(KernelSums::total_ns).fold(0, u64::saturating_add)
    }

    /// Makes room for a kernel that is about to get a dispatch, and gives its place.
    pub(crate) fn position_of(&mut self, key: KernelKey) -> usize {
        *self.positions.entry(key.clone()).or_insert_with(|| {
            let (all, launches) = Default::default();
            self.kernels.push(KernelSums { key, all, launches });
            self.kernels.len() - 1
        })
    }

    pub(crate) fn add(&mut self, position: usize, time: &DispatchTime) {
        let kernel = &mut self.kernels[position];
        kernel.all.add(time);
        let DispatchTime { grid, workgroup, lds_bytes, .. } = *time;
        if !workgroup.contains(&0)
            && let Some(sums) = kernel.launches.entry(LaunchShape { grid, workgroup, lds_bytes })
        {
            sums.add(time);
        }
    }

    pub(crate) fn add_totals(&mut self, position: usize, totals: &TimeTotals) {
        self.kernels[position].all.undisturbed.add_totals(totals);
    }
}

impl KernelSums {
    fn total_ns(&self) -> u64 {
        let measured = self.all.undisturbed.total.saturating_add(self.all.disturbed.total);
        let excess = match &self.launches.shapes[..] {
            [] => self.all.excess_ns(),
            shapes => shapes.iter().map(|(_, sums)| sums.excess_ns()).fold(0, u64::saturating_add),
        };
        measured.saturating_sub(excess)
    }

    fn finish(&self, all_kernels_ns: u64) -> KernelTime {
        let total_ns = self.total_ns();
        let launches = self.launches.shapes.iter().map(|(shape, sums)| (*shape, sums.durations()));
        KernelTime {
            key: self.key.clone(),
            durations: self.all.durations(),
            total_ns,
            share: total_ns as f64 / all_kernels_ns.max(1) as f64,
            launches: launches.collect(),
        }
    }
}

impl Sums {
    fn add(&mut self, time: &DispatchTime) {
        let series = if time.is_disturbed { &mut self.disturbed } else { &mut self.undisturbed };
        series.add(time.duration_ns());
    }

    /// How much longer the disturbed dispatches took than as many undisturbed ones.
    fn excess_ns(&self) -> u64 {
        if self.undisturbed.count == 0 {
            return 0;
        }
        let expected = self.undisturbed.mean * self.disturbed.count as f64;
        self.disturbed.total.saturating_sub(expected.round() as u64)
    }

    fn durations(&self) -> Durations {
        let series = if self.undisturbed.count > 0 { &self.undisturbed } else { &self.disturbed };
        let (min, max) = (series.min as f64, series.max as f64);
        let mean_ns = series.total as f64 / series.count as f64;
        let quantiles = series.histogram.spread().filter(|_| !series.has_totals);
        let [p10, median, p90] = quantiles.map_or([min, mean_ns, max], |rounded| {
            [rounded.p10, rounded.median, rounded.p90].map(|quantile| quantile.clamp(min, max))
        });
        Durations {
            dispatches: self.undisturbed.count.saturating_add(self.disturbed.count),
            disturbed: self.disturbed.count,
            ns: Spread { samples: series.count, min, p10, median, p90, max },
            has_quantiles: quantiles.is_some(),
            mean_ns,
            deviation_ns: (series.squares / (series.count - 1).max(1) as f64).sqrt(),
        }
    }
}

impl Series {
    fn add(&mut self, ns: u64) {
        self.min = if self.count == 0 { ns } else { self.min.min(ns) };
        self.max = self.max.max(ns);
        self.count = self.count.saturating_add(1);
        self.total = self.total.saturating_add(ns);
        let difference = ns as f64 - self.mean;
        self.mean += difference / self.count as f64;
        self.squares += difference * (ns as f64 - self.mean);

        self.histogram.add(round(ns, self.dropped_bits));
        while self.histogram.distinct_values() > MOST_DURATIONS {
            self.dropped_bits += 1;
            self.histogram.replace_values(|ns| round(ns, self.dropped_bits));
        }
    }

    /// `totals` must be of at least one dispatch. The squares combine by Chan's formula.
    fn add_totals(&mut self, totals: &TimeTotals) {
        let (before, added) = (self.count as f64, totals.dispatches as f64);
        self.min = if self.count == 0 { totals.min_ns } else { self.min.min(totals.min_ns) };
        self.max = self.max.max(totals.max_ns);
        self.count = self.count.saturating_add(totals.dispatches);
        self.total = self.total.saturating_add(totals.total_ns);
        let difference = totals.total_ns as f64 / added - self.mean;
        self.mean += difference * added / (before + added);
        self.squares += totals.deviation_ns.powi(2) * (added - 1.0)
            + difference.powi(2) * before * added / (before + added);
        self.has_totals = true;
    }
}

/// Keeps the leading `64 - dropped_bits` significant bits, and puts the rest in mid-range.
fn round(ns: u64, dropped_bits: u32) -> u64 {
    match dropped_bits.saturating_sub(ns.leading_zeros()) {
        0 => ns,
        low_bits => (ns >> low_bits << low_bits) | 1 << (low_bits - 1),
    }
}

impl fmt::Display for Nanoseconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (amount, unit) = match self.0 {
            ns @ ..999.5 => return f.pad(&format!("{ns:.0} ns")),
            ns @ ..999.5e3 => (ns / 1e3, "µs"),
            ns @ ..999.5e6 => (ns / 1e6, "ms"),
            ns => (ns / 1e9, "s"),
        };
        let decimals = match amount {
            ..9.995 => 2,
            ..99.95 => 1,
            _ => 0,
        };
        f.pad(&format!("{amount:.decimals$} {unit}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(times: &mut KernelTimes, name: &str, grid: u32, ns: u64, is_disturbed: bool) {
        let position = times.position_of(KernelKey { id: None, name: name.to_owned() });
        let (grid, workgroup) = ([grid, 1, 1], [64, 1, 1]);
        let time = DispatchTime { grid, workgroup, end_ns: ns, is_disturbed, ..Default::default() };
        times.add(position, &time);
    }

    #[test]
    fn a_disturbed_dispatch_counts_as_the_undisturbed_ones_of_its_shape() {
        let mut times = KernelTimes::default();
        add(&mut times, "traced", 64, 1_000_000, true);
        add(&mut times, "traced", 64, 100, false);
        add(&mut times, "traced", 64, 300, false);
        // No other dispatch says what this larger launch would have taken.
        add(&mut times, "traced", 6400, 5000, true);
        add(&mut times, "costliest", 64, 8400, false);

        let ranked = times.ranked();
        let totals: Vec<_> =
            ranked.iter().map(|it| (&*it.key.name, it.total_ns, it.share)).collect();
        assert_eq!(totals, [("costliest", 8400, 0.6), ("traced", 5600, 0.4)]);
        let Durations { dispatches, disturbed, ns, deviation_ns, .. } = ranked[1].durations;
        assert_eq!((dispatches, disturbed, ns.median, ns.max), (4, 2, 200.0, 300.0));
        assert_eq!(deviation_ns, 20_000_f64.sqrt());
    }

    #[test]
    fn sums_of_dispatches_give_the_same_mean_and_deviation_as_the_dispatches() {
        let mut times = KernelTimes::default();
        for ns in [100, 200, 300, 700, 900] {
            add(&mut times, "listed", 64, ns, false);
        }
        add(&mut times, "summed", 64, 700, false);
        add(&mut times, "summed", 64, 900, false);
        let totals = TimeTotals {
            dispatches: 3,
            total_ns: 600,
            min_ns: 100,
            max_ns: 300,
            deviation_ns: 100.,
        };
        times.add_totals(1, &totals);

        let [listed, summed] = [0, 1].map(|rank| times.ranked()[rank].durations);
        assert_eq!((listed.has_quantiles, summed.has_quantiles), (true, false));
        assert_eq!((summed.dispatches, summed.mean_ns, summed.ns.min), (5, 440.0, 100.0));
        assert!((summed.deviation_ns - listed.deviation_ns).abs() < 1e-9);
    }

    #[test]
    fn many_different_durations_take_bounded_memory_and_keep_their_median() {
        let mut series = Series::default();
        for step in 0..100_001 {
            series.add(1_000_000 + step * 7919 % 100_001 * 10);
        }
        assert!(series.histogram.distinct_values() <= MOST_DURATIONS);
        let Spread { min, median, max, .. } =
            Sums { undisturbed: series, ..Sums::default() }.durations().ns;
        assert_eq!((min, max), (1e6, 2e6));
        assert!((median / 1.5e6 - 1.0).abs() < 0.001, "{median}");
    }

    #[test]
    fn a_time_has_three_digits_and_its_unit() {
        let texts = [7.0, 999.6, 12_340.0, 999_700.0, 4.2e12].map(|ns| Nanoseconds(ns).to_string());
        assert_eq!(texts, ["7 ns", "1.00 µs", "12.3 µs", "1.00 ms", "4200 s"]);
    }
}

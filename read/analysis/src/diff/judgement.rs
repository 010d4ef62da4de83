//! Whether a kernel got faster or slower, or changed by no more than identical code does.
//!
//! The figures on noise come from public traces of an MI350. Two pairs of runs of an attention
//! kernel, of 80,000 and 177,000 cycles, differed by at most 0.6%. The engines of one run of a GEMM
//! differed by up to 2.3%. But seven runs of a GEMM with only four waves took from 23,000 to 39,000
//! cycles: so small a launch is mostly cache misses, and has too few waves to average them out.

use serde::Serialize;

use super::measured::Measured;
use crate::{LaunchShape, Spread};

/// No smaller change is told from noise.
const LEAST_NOISE: f64 = 0.03;
/// How far apart two runs of a launch with one wave may be. It falls with the square root of the
/// waves, and so is the 16,000 cycles that were seen with four.
const ONE_WAVE_NOISE_CYCLES: f64 = 32_000.0;
/// The widest that identical code was seen to vary, as a part of its shortest run.
const MOST_SMALL_LAUNCH_NOISE: f64 = 0.7;
/// Turns the cycles above into time. The GPUs that we know run at 1.5 to 3 GHz.
const CYCLES_PER_NS: f64 = 2.0;
/// With this many dispatches on each side, their own spread is a better guide than other kernels'.
const ENOUGH_DISPATCHES: u64 = 3;

/// How the duration of a kernel changed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub clock: Clock,
    /// The median over the dispatches, in the unit of `clock`.
    pub duration: [f64; 2],
    pub dispatches: [u64; 2],
    /// As a fraction of the earlier duration. Above zero is slower.
    pub change: f64,
    /// The largest `change` that identical code might show.
    pub noise: f64,
    pub noise_source: NoiseSource,
    /// If the kernel was launched in several shapes, the one that this is about.
    pub launch: Option<LaunchShape>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Faster,
    NoClearChange,
    Slower,
}

/// What a duration is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    /// From the first wave's start to the last wave's end, in a trace.
    Cycles,
    /// From the GPU's own time stamps of a dispatch.
    Nanoseconds,
}

/// What sets [`Judgement::noise`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NoiseSource {
    /// The least that is ever assumed.
    Floor,
    /// The launch is short and has few waves, and too few dispatches show how it varies.
    SmallLaunch,
    /// The spread among the dispatches of each capture.
    Dispatches,
}

/// One kernel's durations in one capture.
struct Durations {
    all: Spread,
    by_launch: Vec<(LaunchShape, Spread)>,
    /// In one dispatch, if the trace has counted them.
    waves: Option<f64>,
}

impl Judgement {
    /// One judgement by `clock`; or, if the kernel has several launch shapes, one for each that both
    /// captures have, the worst first. A median over different shapes would say which was launched
    /// most often, and not which got slower.
    pub(super) fn all(pair: [&Measured; 2], clock: Clock, is_simulated: bool) -> Vec<Self> {
        let [Some(before), Some(after)] = pair.map(|kernel| Durations::of(kernel, clock)) else {
            return Vec::new();
        };
        let judge = |spreads, shape: Option<LaunchShape>| {
            let waves = before.waves.zip(after.waves).map(|(a, b)| a.min(b));
            let waves = waves.or(shape.map(launched_waves)).unwrap_or(1.0);
            Self::new(spreads, clock, waves, is_simulated)
        };
        let mut all = Vec::new();
        if before.by_launch.len() > 1 || after.by_launch.len() > 1 {
            for &(shape, new) in &after.by_launch {
                if let Some(old) = before.launched_like(shape) {
                    all.push(Self { launch: Some(shape), ..judge([old, new], Some(shape)) });
                }
            }
        }
        if all.is_empty() {
            let shape = after.by_launch.first().map(|&(shape, _)| shape);
            all.push(judge([before.all, after.all], shape));
        }
        all.sort_by(|a, b| (b.change - b.noise).total_cmp(&(a.change - a.noise)));
        all
    }

    fn new(spreads: [Spread; 2], clock: Clock, waves: f64, is_simulated: bool) -> Self {
        let [before, after] = spreads.map(|spread| spread.median.max(1.0));
        let (mut noise, mut noise_source) = (LEAST_NOISE, NoiseSource::Floor);
        let mut raise_to = |margin: f64, source| {
            if margin / before > noise {
                (noise, noise_source) = (margin / before, source);
            }
        };
        // The simulator's dispatches differ only for a reason, such as a cold cache.
        if !is_simulated {
            let [old, new] = spreads.map(margin_of_median);
            raise_to(old.hypot(new), NoiseSource::Dispatches);
            if spreads.iter().any(|spread| spread.samples < ENOUGH_DISPATCHES) {
                let cycles = ONE_WAVE_NOISE_CYCLES / waves.max(1.0).sqrt();
                let margin = if clock == Clock::Cycles { cycles } else { cycles / CYCLES_PER_NS };
                let most = before.min(after) * MOST_SMALL_LAUNCH_NOISE;
                raise_to(margin.min(most), NoiseSource::SmallLaunch);
            }
        }
        let change = (after - before) / before;
        let verdict = if change > noise {
            Verdict::Slower
        } else if change < -noise {
            Verdict::Faster
        } else {
            Verdict::NoClearChange
        };
        Self {
            verdict,
            clock,
            duration: spreads.map(|spread| spread.median),
            dispatches: spreads.map(|spread| spread.samples),
            change,
            noise,
            noise_source,
            launch: None,
        }
    }
}

impl Durations {
    fn of(kernel: &Measured, clock: Clock) -> Option<Self> {
        Some(match clock {
            Clock::Cycles => {
                let residency = kernel.residency?;
                Self {
                    all: residency.duration?,
                    by_launch: residency.durations_by_launch.clone(),
                    waves: Some(residency.waves_per_dispatch),
                }
            }
            Clock::Nanoseconds => {
                let time = kernel.time.as_ref()?;
                let by_launch = time.launches.iter().map(|(shape, times)| (*shape, times.ns));
                Self { all: time.durations.ns, by_launch: by_launch.collect(), waves: None }
            }
        })
    }

    /// Those of `shape`, or else of its grid and workgroup, since an edit may change the LDS.
    fn launched_like(&self, shape: LaunchShape) -> Option<Spread> {
        let alike =
            self.by_launch.iter().filter(|(own, _)| own.without_lds() == shape.without_lds());
        alike.min_by_key(|(own, _)| own.lds_bytes.abs_diff(shape.lds_bytes)).map(|&(_, it)| it)
    }
}

/// How far the median of other dispatches of the same code might lie from this one. For a normal
/// distribution, this is two standard errors with three dispatches, and four with many. Quantiles
/// keep one cold dispatch among many from widening it.
fn margin_of_median(spread: Spread) -> f64 {
    2.0 * (spread.p90 - spread.p10) / (spread.samples as f64).sqrt()
}

/// At least this many, since no wave has more than 64 work-items.
fn launched_waves(shape: LaunchShape) -> f64 {
    shape.grid.into_iter().map(f64::from).product::<f64>() / 64.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Histogram;

    fn verdict(before: &[u64], after: &[u64], waves: f64) -> Verdict {
        let spreads = [before, after].map(|durations| {
            let mut histogram = Histogram::default();
            durations.iter().for_each(|&cycles| histogram.add(cycles));
            histogram.spread().unwrap()
        });
        Judgement::new(spreads, Clock::Cycles, waves, false).verdict
    }

    #[test]
    fn one_trace_of_a_small_launch_shows_only_a_large_change() {
        assert_eq!(verdict(&[20_000], &[26_000], 4.0), Verdict::NoClearChange);
        assert_eq!(verdict(&[26_000], &[20_000], 4.0), Verdict::NoClearChange);
        assert_eq!(verdict(&[2_000], &[4_000], 1.0), Verdict::Slower);
        assert_eq!(verdict(&[20_000], &[22_000], 4096.0), Verdict::Slower, "it has many waves");
        assert_eq!(verdict(&[2_000_000], &[1_900_000], 4.0), Verdict::Faster, "it runs for long");
    }

    #[test]
    fn repeated_dispatches_are_judged_by_their_own_spread() {
        let steady = [20_000, 20_100, 20_200];
        assert_eq!(verdict(&steady, &[22_000, 22_100, 22_200], 4.0), Verdict::Slower);
        assert_eq!(verdict(&steady, &[20_300, 20_400, 20_500], 4.0), Verdict::NoClearChange);
        assert_eq!(verdict(&steady, &[18_000, 22_100, 26_000], 4096.0), Verdict::NoClearChange);

        let after_a_cold_one: Vec<_> = [90_000].into_iter().chain(22_000..22_015).collect();
        assert_eq!(verdict(&steady, &after_a_cold_one, 4.0), Verdict::Slower);
    }
}

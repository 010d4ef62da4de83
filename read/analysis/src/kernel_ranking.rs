//! Puts kernels in the order of their cost, by the best measure that the inputs have.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    Counters, FlatProfile, Grouped, Kernel, KernelKey, KernelTime, KernelTimes, Nanoseconds,
    Overview, Percent, Residency, Spread, plural,
};

/// Every kernel of which the inputs know anything, the costliest first.
#[derive(Clone, Debug)]
pub struct KernelRanking {
    pub ranked_by: RankedBy,
    pub kernels: Vec<RankedKernel>,
}

/// What stands for a kernel's cost. The first that the inputs have is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RankedBy {
    /// The time of all its dispatches.
    Time,
    /// Its samples, which count waves and so weigh a kernel by how full it keeps the GPU.
    Samples,
    /// The cycles of its traced dispatches, which may be few of all that ran.
    Cycles,
    /// The number of its dispatches that were recorded.
    Dispatches,
}

#[derive(Clone, Debug)]
pub struct RankedKernel {
    pub key: KernelKey,
    /// Its part of what all kernels cost, if the measure of the ranking covers it.
    pub share: Option<f64>,
    pub time: Option<KernelTime>,
    pub samples: Option<u64>,
    pub traces: u64,
    /// The durations of the dispatches that were traced from start to end.
    pub cycles: Option<Spread>,
    /// The most readings that any of its counters has.
    counted: u64,
}

impl KernelRanking {
    /// `traced` has each kernel of which a wave was traced.
    pub fn new<'a>(
        overview: &Overview,
        times: &KernelTimes,
        traced: impl IntoIterator<Item = (&'a Kernel, &'a Residency)>,
        samples: &FlatProfile,
        counters: &Counters,
    ) -> Self {
        let mut known = Known::default();
        for time in times.ranked() {
            let kernel = known.kernel(time.key.clone());
            kernel.time = Some(time);
        }
        for key in overview.reported_kernels() {
            known.traced(key.clone(), overview);
        }
        for (kernel, coverage) in &overview.kernels {
            known.traced(kernel.key(), overview).traces += coverage.traces;
        }
        for (kernel, residency) in traced {
            let kernel = known.traced(kernel.key(), overview);
            kernel.cycles = kernel.cycles.or(residency.duration);
        }
        for sampled in samples.kernels() {
            *known.traced(sampled.kernel.key(), overview).samples.get_or_insert(0) +=
                sampled.total.samples;
        }
        for counted in &counters.kernels {
            let readings = counted.counters.iter().map(|counter| counter.readings).max();
            if let Some((key, readings)) = counted.key().zip(readings) {
                known.kernel(key).counted = readings;
            }
        }
        Self::rank(known.0.into_values().collect())
    }

    fn rank(mut kernels: Vec<RankedKernel>) -> Self {
        let ranked_by = [RankedBy::Time, RankedBy::Samples, RankedBy::Cycles]
            .into_iter()
            .find(|&measure| kernels.iter().any(|kernel| kernel.cost(measure).is_some()))
            .unwrap_or(RankedBy::Dispatches);
        let total: f64 = kernels.iter().filter_map(|kernel| kernel.cost(ranked_by)).sum();
        for kernel in &mut kernels {
            kernel.share = kernel.cost(ranked_by).map(|cost| cost / total.max(1.0));
        }
        let share = |kernel: &RankedKernel| kernel.share.unwrap_or(-1.0);
        kernels.sort_by(|one, other| share(other).total_cmp(&share(one)));
        Self { ranked_by, kernels }
    }

    /// The sum of all kernels' times, if there are any.
    pub fn total_ns(&self) -> Option<u64> {
        let totals = self.kernels.iter().filter_map(|kernel| Some(kernel.time.as_ref()?.total_ns));
        totals.reduce(u64::saturating_add)
    }

    /// Which kernel comes first, and by what measure.
    pub fn sentence(&self, overview: &Overview) -> Option<String> {
        let first = self.kernels.first()?;
        let name = overview.titles.title(&first.key);
        let (share, count) = (Percent(first.share.unwrap_or(0.0)), self.kernels.len() as u64);
        let kernels = plural(count, "kernel");
        Some(match self.ranked_by {
            RankedBy::Time => {
                let total = Nanoseconds(self.total_ns().unwrap_or(0) as f64);
                let timed = self.kernels.iter().filter_map(|kernel| kernel.time.as_ref());
                let dispatches = plural(timed.map(|it| it.durations.dispatches).sum(), "dispatch");
                match count {
                    1 => format!("{name} took {total} on the GPU, in {dispatches}."),
                    _ => format!(
                        "{name} costs most: {share} of the {total} that {kernels} took on the GPU, in {dispatches}."
                    ),
                }
            }
            RankedBy::Samples => format!("Of {kernels}, {name} has the most samples: {share}."),
            RankedBy::Cycles => format!(
                "Of {kernels}, {name} ran longest in the traces: {} cycles.",
                Grouped::rounded(first.cost(RankedBy::Cycles).unwrap_or(0.0))
            ),
            RankedBy::Dispatches => {
                format!("The input has {kernels}, and no measure of their cost.")
            }
        })
    }
}

impl RankedKernel {
    /// How many of its dispatches the inputs hold, which is all of them only if they were timed.
    /// Samples alone do not say.
    pub fn dispatches(&self) -> Option<u64> {
        if let Some(time) = &self.time {
            return Some(time.durations.dispatches);
        }
        let traced = self.cycles.map_or(self.traces, |cycles| cycles.samples.max(self.traces));
        Some(traced.max(self.counted)).filter(|&count| count > 0)
    }

    fn cost(&self, measure: RankedBy) -> Option<f64> {
        match measure {
            RankedBy::Time => self.time.as_ref().map(|time| time.total_ns as f64),
            RankedBy::Samples => self.samples.map(|samples| samples as f64),
            RankedBy::Cycles => self.cycles.map(|cycles| cycles.median * cycles.samples as f64),
            RankedBy::Dispatches => self.dispatches().map(|count| count as f64),
        }
    }
}

#[derive(Default)]
struct Known(BTreeMap<KernelKey, RankedKernel>);

impl Known {
    fn kernel(&mut self, key: KernelKey) -> &mut RankedKernel {
        self.0.entry(key).or_insert_with_key(|key| RankedKernel {
            key: key.clone(),
            share: None,
            time: None,
            samples: None,
            traces: 0,
            cycles: None,
            counted: 0,
        })
    }

    /// Another tool's table has no code, and so other ids than its traces. The name then joins them.
    fn traced(&mut self, key: KernelKey, overview: &Overview) -> &mut RankedKernel {
        self.kernel(overview.titles.namesake_in_table(&key).unwrap_or(key))
    }
}

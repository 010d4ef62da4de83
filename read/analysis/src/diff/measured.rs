//! Gathers all that one capture says about each of its kernels.

use std::collections::BTreeMap;

use wavetap_codeobj::short_name;
use wavetap_decode::Totals;

use crate::{
    CountedKernel, Counters, Coverage, FlatProfile, Hits, KernelKey, KernelTime, KernelTimes,
    LaunchShape, Overview, Residency, Row, SampledKernel, Spent, Summary, WavesOnly,
};

/// What the counts of a whole GPU are listed under.
const WHOLE_GPU: &str = "(the whole GPU)";

/// One of the two captures.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub overview: &'a Overview,
    pub summaries: &'a [Summary],
    pub waves_only: &'a [WavesOnly],
    pub times: Option<&'a KernelTimes>,
    pub samples: Option<&'a FlatProfile>,
    pub counters: Option<&'a Counters>,
}

/// One kernel in one capture.
pub struct Measured<'a> {
    pub key: KernelKey,
    /// Its name without its return type and its parameters.
    pub short_name: String,
    pub summary: Option<&'a Summary>,
    pub residency: Option<&'a Residency>,
    pub coverage: Option<&'a Coverage>,
    pub time: Option<KernelTime>,
    pub samples: Option<Sampled>,
    pub counters: Option<&'a CountedKernel>,
}

/// One kernel's samples.
pub struct Sampled {
    pub total: Hits,
    /// Of all the capture's samples.
    pub share: f64,
    /// Each sample counts as one hit of one cycle, so that samples are lined up as traces are.
    pub rows: Vec<Row>,
}

impl<'a> Side<'a> {
    /// A capture of which only the traces with instructions count.
    pub fn new(overview: &'a Overview, summaries: &'a [Summary]) -> Self {
        Self { overview, summaries, waves_only: &[], times: None, samples: None, counters: None }
    }

    /// Its kernels. Times, samples and counters count only if `other` has them too.
    pub(super) fn kernels(self, other: Self) -> Vec<Measured<'a>> {
        let mut kernels = Kernels::default();
        for summary in self.summaries {
            let kernel =
                kernels.entry(summary.profile.kernel.key(), &summary.profile.kernel.symbol);
            kernel.summary = Some(summary);
            (kernel.residency, kernel.coverage) =
                (Some(&summary.residency), Some(&summary.coverage));
        }
        for waves in self.waves_only {
            let kernel = kernels.entry(waves.kernel.key(), &waves.kernel.symbol);
            (kernel.residency, kernel.coverage) = (Some(&waves.residency), Some(&waves.coverage));
        }
        let titles = &self.overview.titles;
        if let (Some(times), Some(others)) = (self.times, other.times)
            && !others.is_empty()
        {
            for time in times.ranked() {
                let kernel = kernels.entry(time.key.clone(), titles.symbol(&time.key));
                kernel.time = Some(time);
            }
        }
        if let (Some(samples), Some(others)) = (self.samples, other.samples)
            && others.was_sampled
        {
            for sampled in samples.kernels() {
                let kernel = kernels.entry(sampled.kernel.key(), &sampled.kernel.symbol);
                kernel.samples = Some(Sampled::new(sampled, samples));
            }
        }
        if let (Some(counters), Some(others)) = (self.counters, other.counters)
            && !others.kernels.is_empty()
        {
            for counted in &counters.kernels {
                let key = counted.key().unwrap_or(KernelKey { id: None, name: WHOLE_GPU.into() });
                kernels.entry(key.clone(), titles.symbol(&key)).counters = Some(counted);
            }
        }
        kernels.all
    }
}

#[derive(Default)]
struct Kernels<'a> {
    all: Vec<Measured<'a>>,
    positions: BTreeMap<KernelKey, usize>,
}

impl<'a> Kernels<'a> {
    fn entry(&mut self, key: KernelKey, symbol: &str) -> &mut Measured<'a> {
        let position = *self.positions.entry(key).or_insert_with_key(|key| {
            self.all.push(Measured {
                key: key.clone(),
                short_name: short_name(symbol),
                summary: None,
                residency: None,
                coverage: None,
                time: None,
                samples: None,
                counters: None,
            });
            self.all.len() - 1
        });
        &mut self.all[position]
    }
}

impl Measured<'_> {
    /// Whether it was recorded in a way that tells how long it took.
    pub fn was_traced_or_timed(&self) -> bool {
        self.residency.is_some() || self.time.is_some()
    }

    /// The instructions that it is known to have run.
    pub fn rows(&self) -> &[Row] {
        match (self.summary, &self.samples) {
            (Some(summary), _) => &summary.profile.rows,
            (None, Some(samples)) => &samples.rows,
            (None, None) => &[],
        }
    }

    /// The shapes of its launches, as far as they are known.
    pub fn shapes(&self) -> Vec<LaunchShape> {
        let mut shapes: Vec<_> = if let Some(coverage) = self.coverage {
            coverage.launches.shapes.iter().map(|&(shape, _)| shape).collect()
        } else if let Some(time) = &self.time {
            time.launches.iter().map(|&(shape, _)| shape).collect()
        } else if let Some(counted) = self.counters {
            counted.launches.shapes.iter().map(|&(shape, _)| shape).collect()
        } else {
            Vec::new()
        };
        shapes.sort();
        shapes
    }
}

impl Sampled {
    fn new(sampled: SampledKernel, all: &FlatProfile) -> Self {
        let rows = sampled.instructions.iter().map(|&(location, hits)| Row {
            location: location.clone(),
            totals: Totals { hits: hits.samples, ..Totals::default() },
            spent: Spent { issue: hits.samples, ..Spent::default() },
        });
        Self {
            share: sampled.total.samples as f64 / all.valid.max(1) as f64,
            rows: Row::sorted(rows.collect()),
            total: sampled.total,
        }
    }
}

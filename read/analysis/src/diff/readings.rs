//! The differences in one kernel's samples and counters. Neither says how long it took.

use std::collections::BTreeSet;

use serde::Serialize;

use super::align::align;
use super::explanation::{size, sort_by_size};
use super::lines;
use super::measured::Sampled;
use crate::CountedKernel;

#[derive(Debug, Serialize)]
pub struct SampleChange {
    pub samples: [u64; 2],
    /// Of all the samples of each capture.
    pub share: [f64; 2],
    /// Stochastic samples, by the reason that a wave did not issue.
    pub stalls: Vec<StallChange>,
    /// Only those that changed, the largest change first.
    pub lines: Vec<SampledLineChange>,
}

#[derive(Debug, Serialize)]
pub struct StallChange {
    pub reason: String,
    /// Of the kernel's samples.
    pub share: [f64; 2],
}

#[derive(Debug, Serialize)]
pub struct SampledLineChange {
    pub source: String,
    pub samples: [u64; 2],
    /// Of the kernel's samples.
    pub share: [f64; 2],
}

/// A counter or a derived figure that both captures have.
#[derive(Debug, Serialize)]
pub struct CounterChange {
    pub name: String,
    pub unit: String,
    /// Over the kernel's dispatches.
    pub mean: [f64; 2],
}

impl SampleChange {
    pub(super) fn new(sides: [&Sampled; 2]) -> Self {
        let samples = sides.map(|side| side.total.samples);
        let shares =
            |counts: [u64; 2]| [0, 1].map(|side| counts[side] as f64 / samples[side].max(1) as f64);

        let reasons: BTreeSet<_> =
            sides.iter().flat_map(|side| side.total.stalled.keys()).collect();
        let mut stalls = Vec::new();
        for reason in reasons {
            let counts = sides.map(|side| side.total.stalled.get(reason).copied().unwrap_or(0));
            stalls.push(StallChange { reason: reason.clone(), share: shares(counts) });
        }
        sort_by_size(&mut stalls, |stall| stall.share);

        let aligned = align(sides.map(|side| &side.rows[..]));
        let sources = lines::sources(&aligned);
        let mut lines = Vec::new();
        for (source, counts) in lines::sums(&aligned, &sources) {
            if counts[0] != counts[1] {
                let source = source.to_owned();
                lines.push(SampledLineChange { source, samples: counts, share: shares(counts) });
            }
        }
        sort_by_size(&mut lines, |line| line.share);
        Self { samples, share: sides.map(|side| side.share), stalls, lines }
    }

    pub(super) fn differs(&self) -> bool {
        self.samples[0] != self.samples[1]
            || !self.lines.is_empty()
            || self.stalls.iter().any(|stall| size(stall.share) > 0.0)
    }
}

impl CounterChange {
    /// The largest relative change first.
    pub(super) fn all([before, after]: [&CountedKernel; 2]) -> Vec<Self> {
        let mut all = Vec::new();
        for new in &after.counters {
            let mut olds = before.counters.iter();
            if let Some(old) = olds.find(|old| old.name == new.name && old.in_trace == new.in_trace)
            {
                let (name, unit) = (new.name.clone(), new.unit.to_string());
                all.push(Self { name, unit, mean: [old.mean, new.mean] });
            }
        }
        sort_by_size(&mut all, |Self { mean, .. }| {
            let larger = mean[0].abs().max(mean[1].abs()).max(f64::MIN_POSITIVE);
            mean.map(|figure| figure / larger)
        });
        all
    }
}

//! The flat profile of PC sampling.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wavetap_capture::{Capture, SampleSite, Shortfall};

use crate::{Kernel, Location, Options, Ranking};

/// Samples by kernel and instruction, over any number of captures.
///
/// A sample has only an address, so one in a called function counts for that function.
#[derive(Clone, Debug, Default)]
pub struct FlatProfile {
    /// Of the selected kernels.
    pub valid: u64,
    /// These two belong to no kernel, and so no selection changes them.
    pub invalid: u64,
    pub lost: u64,
    /// Whether any capture was sampled, even without result.
    pub was_sampled: bool,
    pub is_stochastic: bool,
    /// The longest time between two samples that any capture states, or 0.
    pub interval: u64,
    /// Each input that was sampled, with its part of `valid`.
    pub by_input: Vec<(usize, u64)>,
    sites: FxHashMap<Location, Hits>,
}

/// The samples of one instruction, or of several together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hits {
    pub samples: u64,
    /// Samples by execution mask. They add up to `samples`, unless the input has no masks.
    pub exec_masks: BTreeMap<u64, u64>,
    /// Stochastic samples, by the type that issued or the reason that none did.
    pub issued: BTreeMap<String, u64>,
    pub stalled: BTreeMap<String, u64>,
}

/// One kernel's part of a [`FlatProfile`].
#[derive(Clone, Debug)]
pub struct SampledKernel<'a> {
    pub kernel: Kernel,
    pub total: Hits,
    /// The most sampled first.
    pub instructions: Vec<(&'a Location, &'a Hits)>,
}

impl FlatProfile {
    /// Gives a shortfall for each code object that has samples and cannot be read, and each
    /// sampled kernel with whether the options select it.
    pub(crate) fn add(
        &mut self,
        capture: &Capture,
        options: &Options,
        locate: impl Fn(u64, u64) -> Result<Location, Shortfall>,
    ) -> (Vec<Shortfall>, Vec<(Kernel, bool)>) {
        let mut kernels = Vec::new();
        let (mut selected, mut unusable) = (FxHashMap::default(), BTreeMap::new());
        for batch in capture.samples.stream() {
            self.was_sampled = true;
            self.is_stochastic |= batch.stochastic;
            self.interval = self.interval.max(batch.interval);
            add(&mut self.invalid, batch.invalid);
            add(&mut self.lost, batch.lost);
            for site in &batch.sites {
                let location = match locate(site.code_object, site.vaddr) {
                    Ok(location) => location,
                    Err(why) => {
                        unusable.insert(site.code_object, why);
                        add(&mut self.invalid, site.samples());
                        continue;
                    }
                };
                let function =
                    (location.image.clone(), location.image.function_index(location.vaddr));
                let is_selected = || {
                    let kernel = Kernel::holding(&location, None);
                    let is_selected = options.selects_kernel(&kernel.symbol);
                    kernels.push((kernel, is_selected));
                    is_selected
                };
                if *selected.entry(function).or_insert_with(is_selected) {
                    add(&mut self.valid, site.samples());
                    self.sites.entry(location).or_default().add_site(site);
                }
            }
        }
        (unusable.into_values().collect(), kernels)
    }

    /// The input whose waves ran longest, since it has the most samples.
    pub fn slowest(&self) -> Option<Ranking> {
        Ranking::of(self.by_input.iter().copied())
    }

    pub fn at(&self, location: &Location) -> Option<&Hits> {
        self.sites.get(location)
    }

    /// `None` if nothing was sampled at all.
    pub fn count_at(&self, location: &Location) -> Option<u64> {
        self.was_sampled.then(|| self.at(location).map_or(0, |hits| hits.samples))
    }

    /// The most sampled first.
    pub fn kernels(&self) -> Vec<SampledKernel<'_>> {
        let mut sites: Vec<_> = self.sites.iter().collect();
        sites.sort_by_key(|(location, _)| location.sort_key());
        let function = |at: &Location| (at.image.sort_key(), at.image.function_index(at.vaddr));
        let kernels = sites.chunk_by(|a, b| function(a.0) == function(b.0)).map(|sites| {
            let mut instructions = sites.to_vec();
            instructions.sort_by_key(|(_, hits)| Reverse(hits.samples));
            let total = sites.iter().map(|&(_, hits)| hits).sum();
            SampledKernel { kernel: Kernel::holding(sites[0].0, None), total, instructions }
        });
        let mut kernels: Vec<_> = kernels.collect();
        kernels.sort_by_key(|kernel| Reverse(kernel.total.samples));
        kernels
    }
}

impl<'a> SampledKernel<'a> {
    /// Its samples by source line, the most sampled first. Empty without debug information.
    pub fn lines(&self) -> Vec<(String, Hits)> {
        let mut lines = BTreeMap::<String, Hits>::new();
        for &(location, hits) in &self.instructions {
            lines.entry(location.source()).or_default().add(hits);
        }
        let mut lines: Vec<_> = lines.into_iter().collect();
        lines.sort_by_key(|(_, hits)| Reverse(hits.samples));
        if lines.iter().all(|(source, _)| source.is_empty()) { Vec::new() } else { lines }
    }
}

impl Hits {
    /// The mean number of lanes that were active, if any sample has a mask.
    pub fn active_lanes(&self) -> Option<f64> {
        let with_masks: f64 = self.exec_masks.values().map(|&samples| samples as f64).sum();
        let lanes =
            self.exec_masks.iter().map(|(mask, &n)| f64::from(mask.count_ones()) * n as f64);
        (with_masks > 0.0).then(|| lanes.sum::<f64>() / with_masks)
    }

    fn add(&mut self, other: &Self) {
        add(&mut self.samples, other.samples);
        add_all(&mut self.exec_masks, &other.exec_masks);
        add_all(&mut self.issued, &other.issued);
        add_all(&mut self.stalled, &other.stalled);
    }

    fn add_site(&mut self, site: &SampleSite) {
        add(&mut self.samples, site.samples());
        add_all(&mut self.exec_masks, site.exec_masks.iter().map(|(mask, count)| (mask, count)));
        add_all(&mut self.issued, &site.issued);
        add_all(&mut self.stalled, &site.stalled);
    }
}

impl<'a> std::iter::Sum<&'a Self> for Hits {
    fn sum<I: Iterator<Item = &'a Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|hits| sum.add(hits));
        sum
    }
}

fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}

fn add_all<'a, Key: Ord + Clone + 'a>(
    sums: &mut BTreeMap<Key, u64>,
    counts: impl IntoIterator<Item = (&'a Key, &'a u64)>,
) {
    counts.into_iter().for_each(|(key, &count)| add(sums.entry(key.clone()).or_default(), count));
}

//! Adds up the accesses of each memory instruction while a trace runs.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wavetap_hw::trace::accesses::{AccessRow, AccessSite, AccessTotals, Space};

use super::caches::Issued;

/// The accesses of every wave of one XCC, whichever unit it runs on.
#[derive(Debug, Default)]
pub(super) struct AccessLog {
    sites: FxHashMap<AccessSite, AccessTotals>,
}

impl AccessLog {
    #[inline(always)]
    pub fn add(&mut self, issued: &Issued, space: Space, totals: AccessTotals) {
        let site = AccessSite { entry: issued.stretch.entry(), pc: issued.step().pc, space };
        *self.sites.entry(site).or_default() += totals;
    }

    /// The sums over `logs`, in the order of the code.
    pub fn rows(logs: Vec<Self>) -> Vec<AccessRow> {
        let mut sums = BTreeMap::<AccessSite, AccessTotals>::new();
        for (site, totals) in logs.into_iter().flat_map(|log| log.sites) {
            *sums.entry(site).or_default() += totals;
        }
        sums.into_iter().collect()
    }
}

//! Adds up the accesses of each memory instruction while a trace runs.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wavetap_hw::trace::accesses::{AccessRow, AccessSite, AccessTotals, Space};
use wavetap_sim_wave::{Pipe, Stretch};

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

    /// Notes the active lanes once for each run of arithmetic that has one mask and no branch.
    pub fn add_lanes(&mut self, stretch: &Stretch) {
        let mut noted = None;
        for index in 0..stretch.len() {
            let step = stretch.step(index);
            match step.pipe {
                Pipe::Branch => noted = None,
                Pipe::Vector | Pipe::Transcendental if noted != Some(stretch.exec(index)) => {
                    let exec = *noted.insert(stretch.exec(index));
                    let site = AccessSite {
                        entry: stretch.entry(),
                        pc: step.pc,
                        space: Space::Arithmetic,
                    };
                    let totals = self.sites.entry(site).or_default();
                    totals.executions += 1;
                    totals.lanes += u64::from(exec.count_ones());
                }
                _ => {}
            }
        }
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

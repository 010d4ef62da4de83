//! The records of PC sampling and of counters. Like all records, they may gain fields.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Shortfall;

/// What one GPU sampled during a stretch of the run. A run has several, which add up.
///
/// Every sample that the GPU took is in exactly one of `sites`, `invalid`, `lost`, `unselected` and
/// `unattributed`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Samples {
    pub gpu: u32,
    pub stochastic: bool,
    /// In cycles if `stochastic`, and otherwise in microseconds. 0 when unknown.
    pub interval: u64,
    /// The valid samples.
    pub sites: Vec<SampleSite>,
    /// Each dispatch's id, and its samples that the hardware did not mark invalid.
    pub dispatches: Vec<(u64, u64)>,
    /// Marked so by the hardware, or at an address that is in no code object.
    pub invalid: u64,
    /// The runtime's count, which is a lower bound.
    pub lost: u64,
    /// Of dispatches that were not asked for, the runtime's own among them.
    pub unselected: u64,
    /// The recorder could not tell which dispatch these were taken in.
    pub unattributed: u64,
    pub shortfalls: Vec<Shortfall>,
    /// Its shortfalls count toward the capture's status only if no other result holds data.
    pub only_listed: bool,
}

/// The samples of one instruction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SampleSite {
    pub code_object: u64,
    /// The ELF address.
    pub vaddr: u64,
    /// Each execution mask with its samples, by mask.
    pub exec_masks: Vec<(u64, u64)>,
    /// Samples whose mask another tool did not keep.
    #[serde(skip_serializing_if = "is_zero")]
    pub without_mask: u64,
    /// Stochastic samples that issued, by rocprofv3's name for the type, such as `VALU`.
    pub issued: BTreeMap<String, u64>,
    /// Those that did not, by its name for the reason, such as `WAITCNT`.
    pub stalled: BTreeMap<String, u64>,
}

impl Samples {
    pub fn valid(&self) -> u64 {
        self.sites.iter().map(SampleSite::samples).fold(0, u64::saturating_add)
    }
}

impl SampleSite {
    pub fn samples(&self) -> u64 {
        let with_masks = self.exec_masks.iter().map(|&(_, samples)| samples);
        with_masks.fold(self.without_mask, u64::saturating_add)
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// What one GPU counted during one dispatch, or during one interval of device-wide counting.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub gpu: u32,
    pub dispatch: Option<u64>,
    /// Device-wide, the interval's start and end in nanoseconds since counting began.
    pub span_ns: Option<[u64; 2]>,
    /// Each counter with its sum over all instances, in the order asked for. A name that ends in
    /// `_max`, `_min` or `_avr` has the largest, smallest or mean value of an instance instead.
    pub values: Vec<(String, u64)>,
    /// Values that another tool derived, and that are no whole numbers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub figures: Vec<(String, f64)>,
    /// From the GPU's time stamps of the dispatch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ns: Option<u64>,
    /// Figures that were asked for by name, and that a report would not show otherwise.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wanted: Vec<String>,
    /// Set if the counters that were asked for made several sets, which took turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set: Option<CounterSet>,
    pub shortfalls: Vec<Shortfall>,
    /// Its shortfalls count toward the capture's status only if no other result holds data.
    pub only_listed: bool,
}

/// Which of several sets of counters a dispatch was counted with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CounterSet {
    /// Counted from 1.
    pub number: u32,
    pub of: u32,
    /// In the first set, the counters of all sets, so that a report can name those that are missing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub planned: Vec<String>,
}

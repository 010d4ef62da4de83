//! What PC sampling and counters record.

use serde::{Deserialize, Serialize};

use crate::{Blob, Shortfall};

/// One GPU's samples over some stretch of time. A capture's batches add up.
///
/// `Counts` is `&[SampleCount]` when writing and [`Blob`] when reading.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples<Counts = Blob> {
    pub gpu: u32,
    pub stochastic: bool,
    /// In cycles if stochastic, else in microseconds; 0 when unknown.
    pub interval: u64,
    /// The sum of `counts`.
    pub valid: u64,
    /// Marked invalid by the hardware, or outside all code.
    pub invalid: u64,
    /// Dropped before anyone saw them.
    pub lost: u64,
    pub counts: Counts,
}

/// Valid samples that are alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct SampleCount {
    pub code_object: u64,
    pub vaddr: u64,
    /// The execution mask.
    pub exec: u64,
    /// Without it, the samples go to the function that holds `vaddr`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispatch: Option<u64>,
    /// Only stochastic samples have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    pub count: u64,
}

/// What a sampled wave was doing, by rocprofv3's names without their prefixes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// It issued an instruction of this type, such as `VALU`.
    Issued(String),
    /// It did not, for this reason, such as `WAITCNT`.
    Stalled(String),
}

/// One reading of one GPU's counters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    pub gpu: u32,
    /// The dispatch that it surrounds, or `None` for an interval on the whole GPU.
    pub dispatch: Option<u64>,
    /// The time that it covers, if known.
    pub start_ns: Option<u64>,
    pub end_ns: Option<u64>,
    /// Counts for that time alone, and figures derived from them.
    pub values: Vec<CounterValue>,
    pub shortfalls: Vec<Shortfall>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CounterValue {
    pub name: String,
    /// Summed over hardware instances. `None` where the counts give no possible value.
    pub value: Option<f64>,
    /// `%` or `KiB`; empty for a count. Percentages are averaged over dispatches, the rest summed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub unit: String,
}

impl<Counts> Samples<Counts> {
    /// The same batch with its counts in another form.
    pub fn with_counts<New>(&self, counts: New) -> Samples<New> {
        let Self { gpu, stochastic, interval, valid, invalid, lost, counts: _ } = *self;
        Samples { gpu, stochastic, interval, valid, invalid, lost, counts }
    }
}

impl Samples {
    /// Reads the counts, or says why they are lost.
    pub fn read(&self) -> Result<Vec<SampleCount>, Shortfall> {
        serde_json::from_slice(&self.counts.read()?).map_err(|error| Shortfall::Unreadable {
            name: format!("{} samples of GPU {}", self.valid, self.gpu),
            why: error.to_string(),
        })
    }
}

/// The totals of any number of [`Samples`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct SampleTotals {
    pub valid: u64,
    pub invalid: u64,
    pub lost: u64,
}

impl SampleTotals {
    pub fn add(&mut self, valid: u64, invalid: u64, lost: u64) {
        self.valid = self.valid.saturating_add(valid);
        self.invalid = self.invalid.saturating_add(invalid);
        self.lost = self.lost.saturating_add(lost);
    }

    /// What these totals show to be lacking.
    pub fn shortfalls(self) -> Vec<Shortfall> {
        let Self { valid, invalid, lost } = self;
        let none = (valid == 0).then_some(Shortfall::NoValidSamples { invalid });
        none.into_iter().chain((lost > 0).then_some(Shortfall::SamplesLost { lost })).collect()
    }
}

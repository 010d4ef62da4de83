//! The records of when each dispatch ran, and of the program's ranges.
//!
//! All times of one process are nanoseconds on one clock. On ROCr that is the host's
//! `CLOCK_BOOTTIME`, to which the runtime translates the GPU's time stamps.

use serde::{Deserialize, Serialize};
use wavetap_codeobj::KernelId;

use crate::{Dispatch, Shortfall};

/// A kernel that timed dispatches refer to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TimedKernel {
    /// The number by which a [`DispatchTime`] names it.
    pub number: u64,
    /// This and the next two are as in a [`Dispatch`].
    pub kernel: String,
    pub kernel_id: Option<KernelId>,
    pub code_object: Option<u64>,
    /// The registers that each wave is given, where they are known.
    pub vgprs: Option<u32>,
    pub accum_vgprs: Option<u32>,
    pub sgprs: Option<u32>,
    /// Dispatches of which only the sums are known, because they come from a table of statistics.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub totals: Vec<TimeTotals>,
}

/// The sums over some dispatches of one kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TimeTotals {
    pub dispatches: u64,
    pub total_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
    /// The sample standard deviation.
    pub deviation_ns: f64,
}

/// The dispatches and ranges that ended during one stretch of a run, in no particular order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Times {
    pub dispatches: Vec<DispatchTime>,
    pub ranges: Vec<TimedRange>,
    pub shortfalls: Vec<Shortfall>,
}

/// One dispatch, with its start and end as the GPU stamped them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DispatchTime {
    /// As in a [`Dispatch`], as are `gpu`, `queue` and the launch's sizes.
    pub id: u64,
    pub gpu: u32,
    pub queue: u64,
    /// The thread that launched it, or 0 if that is not known.
    pub thread: u32,
    /// The number of its [`TimedKernel`].
    pub kernel: u64,
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    /// It was traced or counted, or may have waited for a dispatch that was. It may therefore have
    /// taken longer than it would have.
    pub is_disturbed: bool,
}

/// A phase that the program named, with the host's times of the calls that began and ended it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TimedRange {
    pub name: String,
    /// The thread that began it, or 0 if that is not known.
    pub thread: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    pub kind: RangeKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RangeKind {
    /// It nests with its thread's other ranges of this kind.
    Pushed,
    /// It may overlap any other, and may have ended on another thread.
    #[default]
    Started,
    /// A moment, whose start and end are equal.
    Mark,
}

impl TimedKernel {
    /// The record that `time` would have if it had been traced.
    pub fn dispatch(&self, time: &DispatchTime) -> Dispatch {
        Dispatch {
            id: time.id,
            gpu: time.gpu,
            queue: time.queue,
            kernel: self.kernel.clone(),
            kernel_id: self.kernel_id,
            code_object: self.code_object,
            grid: time.grid,
            workgroup: time.workgroup,
            lds_bytes: time.lds_bytes,
            scratch_bytes: time.scratch_bytes,
        }
    }
}

impl DispatchTime {
    pub fn duration_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.start_ns)
    }
}

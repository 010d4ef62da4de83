//! The thread-trace service: choosing settings, running the hardware, and judging what it gave.

mod choose;
mod fetch;
mod judge;
mod reading;
mod run;
mod steer;

use wavetap_capture::RecordingError;
use wavetap_core::GpuId;

pub(crate) use self::choose::Advice;
pub use self::choose::Impossible;
pub(crate) use self::reading::{Lessons, Reading};
pub(crate) use self::run::TraceRun;
use crate::BackendError;
use crate::service::refusal;

pub(crate) fn not_started(gpu: GpuId, error: &BackendError) -> RecordingError {
    refusal(gpu, (error.to_string(), "free some memory, or give a smaller `buffer_size`"))
}

//! The capture file, and the model that every reader of recordings fills.
//!
//! A [`Writer`] appends records as a run goes; a [`Capture`] is what a reader makes of them.
//!
//! ```
//! use wavetap_capture::{Capture, Engine, Run, Status, Trace, Writer};
//!
//! let mut writer = Writer::new(Vec::new(), &Run::default())?;
//! let engines = vec![Engine { index: 0, data: &b"raw trace"[..] }];
//! writer.trace(&Trace { id: 1, engines, ..Trace::default() })?;
//! let capture = Capture::from_bytes(writer.finish()?)?;
//!
//! assert_eq!(capture.status(), Status::Complete);
//! assert_eq!(&*capture.traces[0].engines[0].data.read()?, b"raw trace");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(unsafe_code)]

pub mod backup;
mod blob;
mod bus_error;
mod bytes;
mod chunk;
mod decoded;
mod error;
mod fault;
mod impossible;
mod listing;
mod lists;
mod mapping;
mod measured;
mod merge;
mod model;
mod packed;
mod reader;
mod record;
mod recording_error;
mod runs;
mod shortfall;
mod status_builder;
mod tail_reader;
mod time_rows;
mod times;
mod writer;

pub use blob::{Blob, BlobError};
pub use bytes::{Bytes, BytesReader};
pub use decoded::{DecodedEngine, DecodedTrace, OccupancyEvent, WaveFile};
pub use error::OpenError;
pub use fault::{Allocation, Fault, FaultCause, QueuedDispatch, SavedArea, SavedFault, SavedQueue};
pub use impossible::{Activity, VECTOR_INSTRUCTIONS};
pub use listing::{ListedKernel, ListedLine, Listing};
pub use lists::{Dispatches, Records};
pub use mapping::{CutWatch, FileCut};
pub use measured::{CounterSet, Counts, SampleSite, Samples};
pub use merge::{AppendError, Fingerprint};
pub use model::{Capture, Code, CodeFormat};
pub use record::{
    CodeObject, Dispatch, Engine, Gpu, Outcome, Run, Trace, TraceSettings, Transition, Unload,
};
pub use recording_error::RecordingError;
pub use runs::{EarlierRuns, first_run};
pub use shortfall::{Shortfall, Status};
pub use status_builder::StatusBuilder;
pub use tail_reader::{Growth, TailReader};
pub use times::{DispatchTime, RangeKind, TimeTotals, TimedKernel, TimedRange, Times};
pub use writer::{StoredElf, Writer};

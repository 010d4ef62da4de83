//! The one driver of the core, shared by both backends.
//!
//! A [`Session`] stands between three parties. The client creates, starts and stops contexts. A
//! runtime reports what the program does: queues, code objects, packets. The session answers by
//! calling the runtime's [`Backend`], and writes a capture to an [`Output`] as results arrive.

#![forbid(unsafe_code)]

mod annotation;
mod backend;
mod claims;
mod client;
mod code;
mod code_store;
mod counting;
mod denial;
mod driver;
mod fault;
mod filter;
mod options;
mod output;
mod pending_result;
mod recorder;
mod route;
mod runtime;
mod sampling;
mod service;
mod session;
mod staging;
mod state;
pub mod sync;
mod timing;
mod trace;
mod transitions;
mod what;

pub use annotation::{Annotation, TriggerSource};
pub use backend::{
    Backend, BackendError, GpuInfo, Hardware, Memory, MemoryKind, SampleSink, Sampler,
    allows_all_units,
};
pub use code::{CodeId, CodeLoad};
pub use counting::CounterOptions;
pub use denial::{Denial, Explanation};
pub use fault::Evidence;
pub use options::{Deadlines, Frames, InvalidOptions, Options, Selection, TraceOptions, When};
pub use output::{MemoryOutput, Output};
pub use route::dispatch_shape;
pub use sampling::{PlacedDispatch, Placement, Profile, SampleOptions};
pub use session::{Error, Session};
pub use sync::lock_std as lock;
pub use timing::HostClock;
pub use trace::Impossible;
pub use wavetap_core::machines::{context, registration};
pub use wavetap_core::{ContextId, GpuId, Permit, Refusal, Service};
pub use wavetap_schedule::{QueueId, Signal};
pub use what::{Mismatch, What};

//! The state machines that decide when profiling hardware may be programmed.
//!
//! [`Core`] takes events and gives effects. It has no clock, no I/O and no allocator, so a search
//! can visit every state that it has. Every effect that touches hardware carries a [`Permit`],
//! which only this crate can make, and only once the runtime's queues are interposed.
//!
//! ```
//! use wavetap_core::{Action, Core, Effect, Event, GpuSet, Request, Scope, Service};
//!
//! let mut core = Core::<8, 4, 64>::new();
//! let request = Request { service: Service::Trace, scope: Scope::Device, gpus: GpuSet::ALL };
//! let context = core.create_context(request).unwrap();
//!
//! // There is no runtime yet, so the start is remembered and nothing is programmed.
//! core.handle(Event::Start(context)).unwrap();
//! core.handle(Event::RuntimeLoaded).unwrap();
//! core.handle(Event::ResourcesBuilt { present: GpuSet::first(1), usable: GpuSet::ALL }).unwrap();
//! assert!(core.poll_effect().is_none());
//!
//! core.handle(Event::QueuesInterposed).unwrap();
//! let Some(Effect::Program { permit, .. }) = core.poll_effect() else { panic!() };
//! assert_eq!(permit.action(), Action::Start);
//! ```

#![no_std]
#![forbid(unsafe_code)]

mod effects;
mod events;
mod ids;
mod log;
pub mod machines;
mod permit;
mod request;
mod state;

pub use effects::{Cause, Effect};
pub use events::{Event, Outcome, Refusal};
pub use ids::{ContextId, Generation, GpuId, GpuSet};
pub use log::{Entry, Step, Transition};
pub use permit::{Action, Permit, Ticket};
pub use request::{Request, Scope, Service};
pub use state::Core;

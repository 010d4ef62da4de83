//! The session on simulated GPUs, with failures to order, for tests, loom and the fuzzer.
//!
//! A [`Rig`] is the shipped session beside its simulated machine. A [`Script`] plays a random
//! client and program on one, and a [`Walk`] takes a random path through the core's model. Both
//! panic when a promise is broken.

#![forbid(unsafe_code)]

mod flaky;
mod rig;
mod script;
mod walk;

pub use flaky::{Call, Ledger};
pub use rig::{Rig, dispatches, first_dispatch};
pub use script::Script;
pub use walk::Walk;
pub use wavetap_schedule::PlantedFault;

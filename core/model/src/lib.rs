//! An independent account of what the core may do, and a search of its states.
//!
//! A [`World`] plays client, runtime and GPUs around the shipped [`wavetap_core::Core`]. It keeps
//! its own books from the events that it sent and the effects that it got, and names the
//! [`Invariant`] that any step breaks. [`search`] tries every [`Input`] in every reachable state;
//! the fuzzer drives the same world down long paths. [`schedule`] does the same for the scheduler
//! with the core inside it.

#![forbid(unsafe_code)]

mod books;
mod effects;
mod fingerprint;
mod input;
mod invariant;
mod sabotage;
pub mod schedule;
mod search;
mod world;

pub use input::Input;
pub use invariant::Invariant;
pub use sabotage::Sabotage;
pub use search::{Counterexample, Explored, search};
pub use world::{Move, World};

const GPUS: usize = 2;
const CONTEXTS: usize = 2;

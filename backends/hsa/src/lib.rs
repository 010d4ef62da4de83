//! Carries out the session's effects on the ROCm runtime, ROCr, as one of its tools.
//!
//! Nothing is linked: the runtime hands its function table to [`attach`]. The same code runs on a
//! physical GPU and on the simulated driver, and cannot tell them apart.

mod abi;
mod agents;
mod api;
mod backend;
mod backlog;
mod code;
mod cooperative;
mod described;
mod fault;
mod hooks;
pub mod kfd;
mod library;
mod masks;
mod memory;
mod power;
mod profiling;
pub mod publish;
mod queues;
mod ring;
mod sampler;
mod shutdown;
mod stamps;
mod tool;

pub use library::same_library;
pub use stamps::BootClock;
pub use tool::{attach, detach, is_attached, runtime_is_up, spawn_without_signals};

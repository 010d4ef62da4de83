//! The Rust API for profiler frontends.
//!
//! A [`Profiler`] records one process. A frontend makes [`Context`]s on it, starts and stops them
//! at any time from any thread, and asks for [`Results`]. [`Profiler::of_this_process`] records on
//! the real runtime; a [`Simulation`] has one of its own, so the same frontend can be
//! tested without a GPU. A [`Reader`] reads captures from disk.
//!
//! | to | use |
//! |---|---|
//! | record another program | [`launch::Launch`] |
//! | get a view as text, CSV or JSON | [`View`] |
//! | compare two recordings, as text, JSON or a page | [`Comparison`], [`export::export_comparison`] |
//! | write another tool's format, or join captures | [`export::export`], [`merge()`] |
//! | check the machine | [`doctor`] |
//!
//! A message that asks for another setting names it between backticks, as in
//! ``record again with `buffer_size=128MiB` ``, so that a frontend can put it in its own terms.
//!
//! ```
//! use wavetap_api::{Options, Simulation, SimulationConfig, Stage, Status};
//!
//! let mut simulation = Simulation::new(SimulationConfig::default());
//! let profiler = simulation.profiler().clone();
//!
//! let context = profiler.context(Options::default())?;
//! context.start()?; // There is no runtime yet, so this waits for one.
//! simulation.run_to(Stage::Finished)?;
//! context.stop()?;
//!
//! let results = profiler.results()?;
//! assert_eq!(results.status(), Status::Complete);
//! assert_eq!(results.profiles[0].kernel.name(), "matmul");
//! # Ok::<(), wavetap_api::Error>(())
//! ```

#![deny(unsafe_code)]
#![warn(missing_docs)]

#[cfg(feature = "full")]
pub mod check;
#[cfg(feature = "launch")]
pub mod doctor;
#[cfg(feature = "full")]
pub mod export;
#[cfg(feature = "launch")]
mod interrupt;
mod local;
#[cfg(feature = "full")]
mod merge;
mod profiler;
#[cfg(feature = "full")]
mod results;
#[cfg(feature = "full")]
mod section;
#[cfg(feature = "full")]
mod simulation;
#[cfg(feature = "full")]
mod tool_library;

#[cfg(feature = "launch")]
pub use interrupt::remove_drafts_when_signalled;
pub use local::LocalRecorder;
#[cfg(feature = "full")]
pub use merge::{Merged, merge};
pub use profiler::{Context, Profiler};
#[cfg(feature = "full")]
pub use results::{Collector, Results};
#[cfg(feature = "full")]
pub use section::Section;
#[cfg(feature = "full")]
pub use simulation::{Simulation, SimulationConfig, Stage};
/// Further measures of a [`Capture`], such as loops and waits.
#[cfg(feature = "full")]
pub use wavetap_analysis as analysis;
#[cfg(feature = "full")]
pub use wavetap_analysis::{ReadError, Reader, open_input};
/// The capture file and its records.
pub use wavetap_capture as capture;
pub use wavetap_capture::{Capture, Shortfall, Status};
/// Numbers and sizes, as people type them.
pub use wavetap_handover::typed;
/// Facts about GPUs, such as the counters of each.
#[cfg(feature = "full")]
pub use wavetap_hw as hw;
/// Runs another program, and records it.
#[cfg(feature = "launch")]
pub use wavetap_launch as launch;
/// Each view as text, CSV or JSON, and the comparison of two recordings.
#[cfg(feature = "full")]
pub use wavetap_report as report;
#[cfg(feature = "full")]
pub use wavetap_report::{Comparison, View};
pub use wavetap_session::context::State as ContextState;
pub use wavetap_session::{
    CounterOptions, Frames, Options, Refusal, SampleOptions, Selection, TraceOptions, What, When,
};
#[cfg(feature = "full")]
pub use wavetap_sim_gpu::{Fault, Faults};

/// Why a call did nothing. What goes wrong on a GPU is no error: it is a result's [`Status`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options are impossible, or the request was refused.
    #[error(transparent)]
    Session(#[from] wavetap_session::Error),
    /// The capture cannot be written or reached.
    #[error(transparent)]
    File(#[from] std::io::Error),
    /// The capture cannot be read.
    #[error(transparent)]
    Open(#[from] wavetap_capture::OpenError),
    /// The runtime started before wavetap was loaded, or the process is ending or was forked.
    #[error("{0}")]
    TooLate(String),
    /// The library that records for this process refused the call, or cannot be used.
    #[error("{0}")]
    Library(String),
    /// The simulated program failed, as a real one would have.
    #[cfg(feature = "full")]
    #[error(transparent)]
    Program(#[from] wavetap_sim::Error),
    /// The simulated program's kernel touched memory that is not mapped.
    #[error("the simulated kernel caused a memory fault")]
    MemoryFault,
}

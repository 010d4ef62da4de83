//! Finds the outside inputs that tests need, builds test programs and runs them.
//!
//! Compilers and runtimes are installed when a test first asks for them. A test that uses an input
//! which cannot be installed everywhere says so, and shows as ignored on a machine that lacks it:
//!
//! ```no_run
//! #[wavetap_testkit::needs(corpus)]
//! #[test]
//! fn the_corpus_has_captures() {
//!     assert!(wavetap_testkit::corpus().join("captures").is_dir());
//! }
//! # fn main() {}
//! ```

#![deny(unsafe_code)]
#![allow(clippy::test_attr_in_doctest)]

pub mod build;
pub mod components;
pub mod debian;
mod inputs;
mod process;
mod simulator;

use std::env;
use std::path::PathBuf;

pub use inputs::{corpus_folder, has_program, workspace_root};
pub use process::{
    DEADLINE, Finished, LONG_DEADLINE, Running, run, stop_ignoring_signals, wait_until,
};
pub use simulator::Simulator;
pub use wavetap_testkit_needs::needs;

/// The folder that holds `captures/`, `hardware/`, `pm4-golden/` and `samples/`.
#[track_caller]
pub fn corpus() -> PathBuf {
    corpus_folder().expect("this test must be marked with #[needs(corpus)]")
}

/// Picks the count for this run: `full` under `cargo xtask soak`, otherwise `quick`.
pub fn count<T>(quick: T, full: T) -> T {
    if env::var_os("WAVETAP_SOAK").is_some() { full } else { quick }
}

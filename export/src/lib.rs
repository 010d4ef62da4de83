//! Captures and results in other tools' formats.
//!
//! Each format is a module with a `write` function that takes an [`Analyzer`] and a capture, and
//! writes what the analyzer's options select into a [`Folder`] or a stream.
//!
//! [`Analyzer`]: wavetap_analysis::Analyzer

#![forbid(unsafe_code)]

pub mod att;
mod output;
mod sheet;
pub mod stats;

pub use output::{Folder, NewFile};
pub use sheet::Sheet;

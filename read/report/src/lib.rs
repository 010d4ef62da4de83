//! Answers as text, CSV and JSON: the views of one recording, and the comparison of two.
//!
//! ```no_run
//! use wavetap_analysis::Reader;
//! use wavetap_report::View;
//!
//! let paths = ["run.wavetap".into()];
//! println!("{}", View::Loops.json(&Reader::new(&paths))?);
//! # Ok::<(), wavetap_report::Error>(())
//! ```
//!
//! Each view is a module with a `show` function, which reads the inputs, writes to a [`Page`], and
//! returns the shortfalls that decide the view's status.

#![forbid(unsafe_code)]

mod accesses;
pub mod advice;
mod comparison;
mod counters;
mod diff;
pub mod fault;
mod instructions;
mod json;
mod kernels;
mod lines;
mod loops;
mod page;
mod roofline;
mod rows;
mod samples;
mod summary;
mod table;
mod together;
mod transitions;
mod view;
mod waits;
mod waves;

use std::io;

use wavetap_analysis::{ReadError, Reader};

pub use crate::comparison::{Comparison, Regression};
use crate::json::{Document, InstructionJson, Sums, Verdict};
pub use crate::page::{Format, Page};
pub use crate::together::{AllViews, ListedKernel, ViewSink};
pub use crate::view::{UnknownView, View};

/// Why a view could not be written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Write(#[from] io::Error),
    /// The view has no such format, or cannot be narrowed in the way that was asked.
    #[error("{0}")]
    Unsuitable(&'static str),
}

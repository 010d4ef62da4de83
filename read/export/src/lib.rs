//! Captures and results in other tools' formats.
//!
//! Each format is a module with a `write` function that takes an [`Analyzer`] and a capture, and
//! writes what the analyzer's options select into a [`Folder`]; or with a [`Stream`]. A
//! [`Disclosure`] decides what the export says about its sender.
//!
//! [`Analyzer`]: wavetap_analysis::Analyzer

#![forbid(unsafe_code)]

pub mod att;
mod disclosure;
mod drafts;
pub mod dump;
mod listing;
mod output;
pub mod perfetto;
pub mod rgp;
mod sheet;
pub mod source_files;
mod spool;
pub mod stats;
pub mod tables;
pub mod time_tables;
mod timelines;
mod traces;
pub mod viewer;

pub use disclosure::Disclosure;
pub use drafts::remove_drafts_and;
pub use output::{Folder, NewFile, NewFolder, Stream};
pub use sheet::Sheet;
pub use source_files::SourceState;

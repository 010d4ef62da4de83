//! Capture files that cannot be opened.

use std::io;

use crate::chunk;

/// Why a capture file could not be opened at all.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a wavetap capture")]
    Foreign,
    #[error("{}", match len {
        0 => "it is empty".to_owned(),
        _ => format!("it ends after {len} bytes, inside the header of a capture"),
    })]
    NoHeader { len: usize },
    #[error(
        "it has format version {found}, and this release reads up to version {}",
        chunk::VERSION
    )]
    Version { found: u32 },
    #[error("it is a merge of {processes} processes")]
    Merged { processes: usize },
}

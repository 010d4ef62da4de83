//! Inputs that cannot be opened.

use std::io;
use std::path::{Path, PathBuf};

use crate::{Shortfall, chunk};

/// Why an input could not be opened at all.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Table(Box<dyn std::error::Error + Send + Sync>),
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
    #[error(
        "the folder holds neither rocprofv3's traces, samples or counters nor a viewer's files"
    )]
    NothingInFolder,
    #[error("its name is not of the form PREFIX_GPU_shader_engine_ENGINE_DISPATCH.att")]
    AttName,
    #[error("it is in AMD's newer RDF container, and only the original .rgp format can be read")]
    Rdf,
    #[error("{}: {error}", path.display())]
    InFile { path: PathBuf, error: Box<dyn std::error::Error + Send + Sync> },
}

impl OpenError {
    /// The shortfall of a result that had to do without the file or folder at `path`.
    pub fn into_shortfall(self, path: &Path) -> Shortfall {
        let (name, why) = match self {
            Self::InFile { path, error } => (path.display().to_string(), error.to_string()),
            error => (path.display().to_string(), error.to_string()),
        };
        Shortfall::Unreadable { name, why }
    }

    /// Blames an error on one file of a folder.
    pub fn in_file<E>(path: &Path) -> impl FnOnce(E) -> Self
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        |error| Self::InFile { path: path.to_owned(), error: error.into() }
    }
}

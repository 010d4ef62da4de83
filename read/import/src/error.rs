//! Why an input cannot be opened.

use std::io;
use std::path::{Path, PathBuf};

use wavetap_capture::{OpenError, Shortfall};

use crate::Unsupported;
use crate::tables::TableError;

/// Why an input could not be opened at all.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is one of our own captures, or else an empty file.
    #[error(transparent)]
    Capture(#[from] OpenError),
    #[error("it is not a wavetap capture, nor a file of a tool that wavetap knows")]
    Foreign,
    #[error("the folder holds neither captures, nor rocprofv3's output, nor a viewer's files")]
    NothingInFolder,
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    #[error("its name is not of the form PREFIX_GPU_shader_engine_ENGINE_DISPATCH.att")]
    AttName,
    #[error(transparent)]
    Table(#[from] TableError),
    #[error("{}{}", if .0.is_data() || .0.is_io() { "" } else { "it is not valid JSON: " }, .0)]
    Json(#[from] serde_json::Error),
    #[error("the database cannot be read: {0}")]
    Database(Box<dyn std::error::Error + Send + Sync>),
    #[error("cannot use a temporary file ({0}); set TMPDIR to a folder with room")]
    TemporaryFile(io::Error),
    #[error("{}: {error}", path.display())]
    InFile { path: PathBuf, error: Box<dyn std::error::Error + Send + Sync> },
}

impl ImportError {
    /// The shortfall of a result that had to do without the file or folder at `path`.
    pub fn into_shortfall(self, path: &Path) -> Shortfall {
        let (name, why) = match self {
            Self::InFile { path, error } => (path.display().to_string(), error.to_string()),
            error => (path.display().to_string(), error.to_string()),
        };
        Shortfall::Unreadable { name, why }
    }

    /// Blames an error on one file of a folder.
    pub(crate) fn in_file<E>(path: &Path) -> impl FnOnce(E) -> Self
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        |error| Self::InFile { path: path.to_owned(), error: error.into() }
    }
}

impl From<rusqlite::Error> for ImportError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error.into())
    }
}

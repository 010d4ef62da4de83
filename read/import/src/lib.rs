//! Opens whatever people have: our captures, and the folders that other tools leave.

#![forbid(unsafe_code)]

pub mod att;
mod folder;
mod listing;
pub mod manifest;
pub mod rgp;
mod sources;
pub mod tables;
pub mod viewer;

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

pub use listing::read_listing;
pub use sources::Prefer;

use wavetap_capture::{Bytes, Capture, OpenError};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Opens a capture file; an `.rgp` file; one of rocprofv3's `.att`, sample or counter files, or a
/// folder of those; or a Compute Viewer folder. There is one capture for each process found.
pub fn open_input(path: &Path) -> Result<Vec<Capture>, OpenError> {
    open_preferring(path, Prefer::default())
}

/// Like [`open_input`], with a choice between raw traces and the viewer folders beside them.
pub fn open_preferring(path: &Path, prefer: Prefer) -> Result<Vec<Capture>, OpenError> {
    if path.metadata()?.is_dir() {
        return folder::read(path, prefer);
    }
    let file = Bytes::map(path)?;
    if file.starts_with(rgp::MAGIC) {
        return Ok(vec![rgp::read(&file)?]);
    }
    if file.starts_with(rgp::RDF_MAGIC) {
        return Err(OpenError::Rdf);
    }
    match Capture::all_from_bytes(file.clone()) {
        Err(OpenError::Foreign | OpenError::NoHeader { .. })
            if path.extension().is_some_and(|suffix| suffix == "att") =>
        {
            att::read_one(path)
        }
        Err(OpenError::Foreign) => tables::read(&file),
        opened => opened,
    }
}

fn sorted_entries(folder: &Path) -> Result<Vec<PathBuf>, OpenError> {
    let entries = fs::read_dir(folder).map_err(OpenError::in_file(folder))?;
    let mut paths =
        entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, OpenError>>()?;
    // macOS adds a `._NAME` beside each file of an archive.
    paths.retain(|path| !file_name(path).starts_with("._"));
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, OpenError> {
    let parsed = parse_json(&Bytes::map(path).map_err(OpenError::in_file(path))?);
    parsed.map_err(|error| {
        let kind = if error.is_data() { "" } else { "it is not valid JSON: " };
        OpenError::InFile { path: path.to_owned(), error: format!("{kind}{error}").into() }
    })
}

fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes))
}

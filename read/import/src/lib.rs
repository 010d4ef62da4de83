//! Opens whatever people have: our captures, and the files and folders that other tools leave.

#![forbid(unsafe_code)]

pub mod att;
mod error;
mod folder;
mod inputs;
mod listing;
pub mod manifest;
pub mod rgp;
mod rocprofv3;
mod sources;
pub mod tables;
mod unsupported;
pub mod viewer;

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

pub use error::ImportError;
pub use inputs::Input;
pub use listing::read_listing;
pub use rocprofv3::{SeenRuns, read_results_json};
pub use sources::Prefer;
pub use unsupported::Unsupported;

use wavetap_capture::{Bytes, Capture};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Opens a capture, a file of rocprofv3, rocprof-compute or a graphics driver, or a folder of any
/// of those. There is one capture for each process found.
pub fn open_input(path: &Path) -> Result<Vec<Capture>, ImportError> {
    let (mut captures, mut seen) = (Vec::new(), SeenRuns::default());
    for input in Input::all(&[path.to_owned()]) {
        captures.extend(input.open(Prefer::default(), &mut seen)?);
    }
    Ok(captures)
}

fn sorted_entries(folder: &Path) -> Result<Vec<PathBuf>, ImportError> {
    let entries = fs::read_dir(folder).map_err(ImportError::in_file(folder))?;
    let mut paths =
        entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, ImportError>>()?;
    // macOS adds a `._NAME` beside each file of an archive.
    paths.retain(|path| !file_name(path).starts_with("._"));
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// The folder that `file` lies in, which is `.` for a bare name.
fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, ImportError> {
    let bytes = Bytes::map(path).map_err(ImportError::in_file(path))?;
    parse_json(&bytes).map_err(ImportError::Json).map_err(ImportError::in_file(path))
}

fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes))
}

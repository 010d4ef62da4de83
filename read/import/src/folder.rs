//! Searches a folder for all that other tools left in it, and accounts for each file.

use std::fs;
use std::path::{Path, PathBuf};

use super::sources::{self, Prefer};
use super::viewer::{self, ViewerFolder};
use super::{att, file_name, manifest, sorted_entries, tables};
use wavetap_capture::{Bytes, Capture, OpenError, Shortfall};

/// rocprofv3 writes to `FOLDER/HOST/`, and with several jobs to `FOLDER/pass_N/HOST/`.
const SEARCH_DEPTH: u32 = 2;

/// What a search has found so far.
#[derive(Default)]
struct Found {
    raw: Vec<Capture>,
    tables: Vec<Capture>,
    viewers: Vec<ViewerFolder>,
    /// rocprofv3 leaves a file of statistics for each dispatch that it decoded.
    statistics: Vec<PathBuf>,
    shortfalls: Vec<Shortfall>,
    /// Each part that could not be opened. The other parts are still used.
    failures: Vec<(PathBuf, OpenError)>,
}

pub(super) fn read(folder: &Path, prefer: Prefer) -> Result<Vec<Capture>, OpenError> {
    let mut found = Found::default();
    found.search(folder, SEARCH_DEPTH)?;
    let Found { raw, tables, viewers, statistics, mut shortfalls, mut failures } = found;

    let mut captures = sources::choose(raw, viewers, prefer);
    shortfalls.extend(sources::missing_traces(&captures, &statistics));
    captures.extend(tables);
    let Some(first) = captures.first_mut() else {
        return Err(match failures.pop() {
            Some((_, error)) => error,
            None => OpenError::NothingInFolder,
        });
    };
    first.shortfalls.extend(shortfalls);
    for (path, error) in failures {
        first.shortfalls.push(error.into_shortfall(&path));
    }
    Ok(captures)
}

impl Found {
    fn search(&mut self, folder: &Path, depth: u32) -> Result<(), OpenError> {
        let paths = sorted_entries(folder)?;
        let raw = att::read(folder, &paths)?;
        let has_raw_traces = !raw.is_empty();
        self.raw.extend(raw);
        for path in &paths {
            self.add_file(path, &paths);
        }
        if !has_raw_traces && viewer::is_viewer_folder(folder) {
            self.viewers.push(viewer::read(folder, &paths)?);
            return Ok(());
        }
        for subfolder in paths.iter().filter(|path| path.is_dir()) {
            // Beside raw traces, the only folders that rocprofv3 writes are the viewer's.
            let is_wanted =
                if has_raw_traces { viewer::is_viewer_folder(subfolder) } else { depth > 0 };
            if is_wanted && let Err(error) = self.search(subfolder, depth.saturating_sub(1)) {
                self.failures.push((subfolder.clone(), error));
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, neighbours: &[PathBuf]) {
        let name = file_name(path);
        if tables::is_table_name(&name) {
            match Bytes::map(path).map_err(OpenError::from).and_then(|file| tables::read(&file)) {
                Ok(captures) => self.tables.extend(captures),
                Err(error) => self.failures.push((path.into(), OpenError::in_file(path)(error))),
            }
        } else if name.starts_with("stats_ui_output") {
            self.statistics.push(path.to_owned());
        } else if is_misnamed(&name) && path.is_file() {
            let originals = neighbours.iter().filter(|other| is_read(&file_name(other)));
            self.shortfalls.push(stray(path, originals));
        }
    }
}

/// Whether a file of this name is one of the inputs.
fn is_read(name: &str) -> bool {
    att::TraceName::parse(name).is_some()
        || tables::is_table_name(name)
        || name == manifest::FILE_NAME
}

/// Whether the name is that of an input with something added, as in `NAME (1).att` or `NAME.bak`.
fn is_misnamed(name: &str) -> bool {
    let is_like_an_input = name.ends_with(".att")
        || name.contains("_shader_engine_") && name.contains(".att")
        || tables::has_table_stem(name) && name.contains(".csv")
        || name.starts_with("capture") && name.contains(".json");
    is_like_an_input && !is_read(name)
}

/// The shortfall for a file that looks like an input and is not read. A mere copy loses nothing.
pub(super) fn stray<'a>(path: &Path, originals: impl Iterator<Item = &'a PathBuf>) -> Shortfall {
    let name = path.display().to_string();
    for original in originals {
        if have_same_contents(path, original) {
            return Shortfall::Copy { name, original: file_name(original).into_owned() };
        }
    }
    Shortfall::Misnamed { name }
}

fn have_same_contents(one: &Path, other: &Path) -> bool {
    let length = |path| fs::metadata(path).map(|metadata| metadata.len()).ok();
    if length(one) != length(other) {
        return false;
    }
    match (Bytes::map(one), Bytes::map(other)) {
        (Ok(one), Ok(other)) => *one == *other,
        _ => false,
    }
}

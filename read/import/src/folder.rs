//! Searches a folder for all that other tools left in it, and accounts for each file.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use wavetap_capture::{Bytes, Capture, Shortfall};

use crate::rocprofv3::{self, Form, RunFiles, RunName, SeenRuns};
use crate::sources::{self, Prefer};
use crate::viewer::{self, ViewerFolder};
use crate::{ImportError, Unsupported, att, file_name, manifest, sorted_entries};

/// rocprofv3 writes to `FOLDER/HOST/`, and with several jobs to `FOLDER/pass_N/HOST/`.
pub(crate) const SEARCH_DEPTH: u32 = 2;
/// In a folder with nothing to read, this many files are looked at to say what it holds.
const MOST_INSPECTED_FILES: usize = 200;

/// What a search has found so far.
#[derive(Default)]
struct Found {
    raw: Vec<Capture>,
    viewers: Vec<ViewerFolder>,
    /// Viewer folders that have PC samples and no trace.
    sampled: Vec<Capture>,
    runs: Vec<RunFiles>,
    /// rocprofv3 leaves a file of statistics for each dispatch that it decoded.
    statistics: Vec<PathBuf>,
    /// The first files that are no input.
    others: Vec<PathBuf>,
    shortfalls: Vec<Shortfall>,
    /// Each part that could not be opened. The other parts are still used.
    failures: Vec<(PathBuf, ImportError)>,
}

pub(crate) fn read(
    folder: &Path,
    prefer: Prefer,
    seen: &mut SeenRuns,
) -> Result<Vec<Capture>, ImportError> {
    let mut found = Found::default();
    found.search(folder, SEARCH_DEPTH)?;
    found.open(prefer, seen, true)
}

/// Reads files that the user named. A database or a JSON file brings the traces of its run, which
/// rocprofv3 keeps in files of their own.
pub(crate) fn read_run(
    run: RunFiles,
    prefer: Prefer,
    seen: &mut SeenRuns,
) -> Result<Vec<Capture>, ImportError> {
    let mut found = Found::default();
    if let Some((folder, paths)) = run.traces_beside() {
        found.raw = att::read(folder, &paths)?;
    }
    found.runs.push(run);
    found.open(prefer, seen, false)
}

impl Found {
    fn search(&mut self, folder: &Path, depth: u32) -> Result<(), ImportError> {
        let paths = sorted_entries(folder)?;
        let raw = att::read(folder, &paths)?;
        let has_raw_traces = !raw.is_empty();
        self.raw.extend(raw);
        let mut runs = BTreeMap::<_, RunFiles>::new();
        for path in &paths {
            match RunName::of(path).filter(|_| path.is_file()) {
                Some(name) => match runs.get_mut(&name.run) {
                    Some(run) if run.has(name.form) => self.runs.push(RunFiles::new(name, path)),
                    Some(run) => run.add(name.form, path),
                    None => drop(runs.insert(name.run.clone(), RunFiles::new(name, path))),
                },
                None => self.add_other(path, &paths),
            }
        }
        // A table of GPUs alone has no result.
        self.runs.extend(runs.into_values().filter(|run| run.best_form() != Form::Agents));

        if !has_raw_traces && viewer::is_viewer_folder(folder) {
            let viewer = viewer::read(folder, &paths)?;
            if viewer.capture.traces.is_empty() {
                self.sampled.push(viewer.capture);
            } else {
                self.viewers.push(viewer);
            }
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

    fn add_other(&mut self, path: &Path, neighbours: &[PathBuf]) {
        let name = file_name(path);
        if name.starts_with("stats_ui_output") {
            self.statistics.push(path.to_owned());
        } else if name.ends_with(".att")
            && let Some(unsupported) = Unsupported::by_name(&name)
        {
            self.fail(path, unsupported.into());
        } else if is_misnamed(path) && path.is_file() {
            let originals = neighbours.iter().filter(|other| is_read(other));
            self.shortfalls.push(stray(path, originals));
        } else if self.others.len() < MOST_INSPECTED_FILES {
            self.others.push(path.to_owned());
        }
    }

    fn fail(&mut self, path: &Path, error: ImportError) {
        self.failures.push((path.to_owned(), ImportError::in_file(path)(error)));
    }

    /// `was_searched` is false if the user named the files.
    fn open(
        mut self,
        prefer: Prefer,
        seen: &mut SeenRuns,
        was_searched: bool,
    ) -> Result<Vec<Capture>, ImportError> {
        let (raw, viewers) = (std::mem::take(&mut self.raw), std::mem::take(&mut self.viewers));
        let mut captures = sources::choose(raw, viewers, prefer);
        let traces = captures.iter().flat_map(|capture| &capture.traces);
        let traced: HashSet<_> = traces.filter_map(|it| Some((it.gpu, it.dispatch?))).collect();
        self.shortfalls.extend(sources::missing_traces(&traced, &self.statistics));
        if self.runs.is_empty() {
            seen.unclaimed_traces.extend(&traced);
        }

        let mut processes = Vec::new();
        self.runs.sort_by_key(RunFiles::best_form);
        for run in std::mem::take(&mut self.runs) {
            let (converted, failures) = run.read(&traced);
            processes.extend(converted);
            for (path, error) in failures {
                if !was_searched {
                    self.failures.push((path, error));
                } else if !is_unrelated(&path, &error) {
                    self.fail(&path, error);
                }
            }
        }
        if processes.is_empty() && captures.is_empty() && self.sampled.is_empty() {
            return Err(self.why_nothing());
        }
        if !was_searched && processes.is_empty() {
            return Err(self.why_nothing());
        }
        rocprofv3::add_processes(&mut captures, processes, &traced, seen);
        captures.extend(self.sampled);

        for (path, error) in self.failures {
            self.shortfalls.push(error.into_shortfall(&path));
        }
        if captures.is_empty() && !self.shortfalls.is_empty() {
            captures.push(Capture::default());
        }
        if let Some(first) = captures.first_mut() {
            first.shortfalls.extend(self.shortfalls);
        }
        Ok(captures)
    }

    fn why_nothing(mut self) -> ImportError {
        if let Some((_, error)) = self.failures.pop() {
            return error;
        }
        for path in self.statistics.iter().chain(&self.others).filter(|path| path.is_file()) {
            let unsupported =
                Bytes::map(path).ok().and_then(|file| Unsupported::by_contents(&file));
            match unsupported {
                None | Some(Unsupported::Program | Unsupported::CodeObject) => {}
                Some(unsupported) => return ImportError::in_file(path)(unsupported),
            }
        }
        ImportError::NothingInFolder
    }
}

/// Other programs also call their files `results.json` and `NAME.db`.
fn is_unrelated(path: &Path, error: &ImportError) -> bool {
    let is_foreign = matches!(
        error,
        ImportError::Foreign | ImportError::Unsupported(Unsupported::OtherDatabase)
    );
    let name = file_name(path);
    is_foreign && !name.ends_with(".csv") && !name.ends_with("_results.db")
}

/// Whether a file of this name is one of the inputs.
fn is_read(path: &Path) -> bool {
    let name = file_name(path);
    att::TraceName::parse(&name).is_some()
        || RunName::of(path).is_some()
        || name == manifest::FILE_NAME
}

/// Whether the name is that of an input with something added, as in `NAME (1).att` or `NAME.bak`.
fn is_misnamed(path: &Path) -> bool {
    let name = file_name(path);
    let is_like_an_input = name.ends_with(".att")
        || name.contains("_shader_engine_") && name.contains(".att")
        || RunName::has_table_stem(&name) && name.contains(".csv")
        || name.starts_with("capture") && name.contains(".json");
    is_like_an_input && !is_read(path) && Unsupported::by_name(&name).is_none()
}

/// The shortfall for a file that looks like an input and is not read. A mere copy loses nothing.
pub(crate) fn stray<'a>(path: &Path, originals: impl Iterator<Item = &'a PathBuf>) -> Shortfall {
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

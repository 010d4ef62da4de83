//! From the paths that a user gives to what is opened, one at a time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use wavetap_capture::{Bytes, Capture, OpenError, Shortfall};

use crate::rocprofv3::{RunFiles, RunName, SeenRuns};
use crate::{
    ImportError, Prefer, Unsupported, att, file_name, folder, rgp, sorted_entries, viewer,
};

/// A file, a folder of another tool, or some files that rocprofv3 wrote in one run.
#[derive(Debug)]
pub struct Input {
    /// What messages call it.
    pub path: PathBuf,
    /// If it is named as rocprofv3 names its files: itself, and the other given files of its run.
    run: Option<RunFiles>,
    /// What is to be said of the folder that it was found in.
    notes: Vec<Shortfall>,
}

impl Input {
    /// A folder of captures stands for the captures in it, and the files of one run of rocprofv3
    /// are one input. Such runs come last, in the order in which they are best read.
    pub fn all(paths: &[PathBuf]) -> Vec<Self> {
        let (mut inputs, mut runs) = (Vec::new(), Vec::<RunFiles>::new());
        let mut positions = HashMap::new();
        for path in paths {
            if path.is_dir() {
                inputs.extend(Self::of_folder(path));
            } else if let Some(name) = RunName::of(path).filter(|_| path.is_file()) {
                let position = *positions.entry(name.run.clone()).or_insert(runs.len());
                if position < runs.len() && !runs[position].has(name.form) {
                    runs[position].add(name.form, path);
                } else {
                    runs.push(RunFiles::new(name, path));
                }
            } else {
                inputs.push(Self::new(path));
            }
        }
        runs.sort_by_key(RunFiles::best_form);
        for run in runs {
            let input = Self::new(run.best_path());
            inputs.push(Self { run: Some(run), ..input });
        }
        inputs
    }

    /// Gives a capture for each process, less what `seen` has met in another form. The list is
    /// empty if nothing is new.
    pub fn open(&self, prefer: Prefer, seen: &mut SeenRuns) -> Result<Vec<Capture>, ImportError> {
        let mut captures = if self.path.metadata()?.is_dir() {
            folder::read(&self.path, prefer, seen)?
        } else {
            self.open_file(prefer, seen)?
        };
        if let Some(first) = captures.first_mut() {
            first.shortfalls.extend_from_slice(&self.notes);
        }
        Ok(captures)
    }

    fn open_file(&self, prefer: Prefer, seen: &mut SeenRuns) -> Result<Vec<Capture>, ImportError> {
        let (file, name) = (Bytes::map(&self.path)?, file_name(&self.path));
        if file.starts_with(rgp::MAGIC) {
            return Ok(vec![rgp::read(&file)?]);
        }
        let is_trace = name.ends_with(".att");
        match Capture::all_from_bytes(file.clone()) {
            Err(OpenError::Foreign) => {}
            Err(OpenError::NoHeader { .. }) if is_trace => {}
            opened => return Ok(opened?),
        }
        if let Some(unsupported) = Unsupported::by_name(&name) {
            return Err(unsupported.into());
        }
        if is_trace {
            return att::read_one(&self.path);
        }
        let run = match &self.run {
            Some(run) => run.clone(),
            None => RunFiles::of_contents(&self.path, file),
        };
        folder::read_run(run, prefer, seen)
    }

    /// wavetap's exports often lie beside the capture that they were made from. So that the run
    /// counts once, a folder opens as the first of these kinds that it has: captures, the output
    /// of rocprofv3, `.rgp` files. A note names what is left.
    fn of_folder(path: &Path) -> Vec<Self> {
        let entries = sorted_entries(path).unwrap_or_default();
        let ending_in = |ending: &str| -> Vec<&PathBuf> {
            let is_match = |entry: &&PathBuf| file_name(entry).ends_with(ending) && entry.is_file();
            entries.iter().filter(is_match).collect()
        };
        let (captures, rgp_files) = (ending_in(".wavetap"), ending_in(".rgp"));
        if captures.is_empty() && rgp_files.is_empty() {
            return vec![Self::new(path)];
        }
        let of_rocprofv3 = entries.iter().find(|entry| holds_output(entry, folder::SEARCH_DEPTH));
        let (mut inputs, chosen, left): (Vec<_>, _, _) = if !captures.is_empty() {
            let left = of_rocprofv3.or(rgp_files.first().copied());
            (captures.into_iter().map(|it| Self::new(it)).collect(), "wavetap captures", left)
        } else if of_rocprofv3.is_some() {
            (vec![Self::new(path)], "rocprofv3's output", rgp_files.first().copied())
        } else {
            (rgp_files.into_iter().map(|it| Self::new(it)).collect(), ".rgp files", None)
        };
        if let Some(left) = left {
            let name = left.display().to_string();
            inputs[0].notes.push(Shortfall::OtherKind { name, chosen: chosen.to_owned() });
        }
        inputs
    }

    fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), run: None, notes: Vec::new() }
    }
}

/// Whether the entry of a folder is one of rocprofv3's files, or has one at most `depth` down.
fn holds_output(entry: &Path, depth: u32) -> bool {
    if !entry.is_dir() {
        return RunName::of(entry).is_some() || att::TraceName::parse(&file_name(entry)).is_some();
    }
    let inner = if depth > 0 { sorted_entries(entry).unwrap_or_default() } else { Vec::new() };
    viewer::is_viewer_folder(entry) || inner.iter().any(|inner| holds_output(inner, depth - 1))
}

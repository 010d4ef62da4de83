//! The one rule for a file that has the name which a new output is to take.
//!
//! The file moves to `NAME.old`. If that name is taken, the file may replace only a capture that
//! is no better than itself, and otherwise tries `NAME.old.2`, `NAME.old.3` and so on. So repeated
//! runs keep one earlier capture, failed runs never push out a good one, and a file that is not a
//! capture is never lost.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use crate::{Bytes, Capture, Status};

/// What a capture holds, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Grade {
    NoResults,
    Partial,
    Complete,
}

/// Frees the name `path`, if a file has it.
pub fn move_aside(path: &Path) -> io::Result<()> {
    if !name_is_taken(path)? {
        return Ok(());
    }
    let mut backup = path.with_added_extension("old");
    if !name_is_taken(&backup)? {
        return fs::rename(path, backup);
    }
    let own_grade = grade(path);
    let mut number = 1;
    while name_is_taken(&backup)? && !may_replace(own_grade, &backup) {
        if own_grade == Some(Grade::NoResults) {
            return fs::remove_file(path);
        }
        number += 1;
        backup = path.with_added_extension(format!("old.{number}"));
    }
    fs::rename(path, backup)
}

/// Whether `path` leads to a plain file that starts as a capture does, or that is empty.
pub fn is_capture(path: &Path) -> io::Result<bool> {
    const HEAD_BYTES: u64 = 64;
    if !fs::metadata(path)?.is_file() {
        return Ok(false);
    }
    let mut head = Vec::new();
    File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(head.is_empty() || Capture::from_bytes(head).is_ok())
}

fn may_replace(own_grade: Option<Grade>, backup: &Path) -> bool {
    match own_grade {
        None => false,
        // No capture is better, so a large backup need not be read.
        Some(Grade::Complete) => !backup.is_symlink() && is_capture(backup).unwrap_or(false),
        Some(own_grade) => grade(backup).is_some_and(|other| other <= own_grade),
    }
}

/// `None` for a link, and for whatever this release cannot read as a capture.
fn grade(path: &Path) -> Option<Grade> {
    let file = fs::symlink_metadata(path).ok()?;
    if !file.is_file() {
        return None;
    }
    if file.len() == 0 {
        return Some(Grade::NoResults);
    }
    let processes = Capture::all_from_bytes(Bytes::map(path).ok()?).ok()?;
    let is_complete = |it: &Capture| it.faults.is_empty() && it.status() == Status::Complete;
    if !processes.iter().any(has_results) {
        Some(Grade::NoResults)
    } else if processes.iter().all(is_complete) {
        Some(Grade::Complete)
    } else {
        Some(Grade::Partial)
    }
}

fn has_results(capture: &Capture) -> bool {
    // A damaged capture may hold more than can be read from it.
    capture.status() != Status::Empty
        || !capture.traces.is_empty()
        || !capture.samples.is_empty()
        || !capture.counts.is_empty()
        || !capture.faults.is_empty()
}

/// A link that leads nowhere has its name too.
fn name_is_taken(path: &Path) -> io::Result<bool> {
    match fs::symlink_metadata(path) {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Engine, RecordingError, Run, Trace, Writer};

    /// The bytes of a file of the kind that `name` begins with. Each name gives other bytes.
    fn contents(name: &str) -> Vec<u8> {
        let run = Run { command: vec![name.to_owned()], ..Run::default() };
        let mut bytes = Vec::new();
        let mut writer = Writer::new(&mut bytes, &run).unwrap();
        if name.starts_with("empty") {
            writer.shortfall(&RecordingError::NoRuntime.into()).unwrap();
        } else {
            let engines = vec![Engine { index: 0, data: b"trace" }];
            writer.trace(&Trace { id: 1, engines, ..Trace::default() }).unwrap();
        }
        if !name.starts_with("cut") {
            writer.seal().unwrap();
        }
        if name.starts_with("WAV") { name.into() } else { bytes }
    }

    #[test]
    fn only_a_capture_that_is_no_better_is_ever_replaced() {
        // What is written under one name in turn, and the backups that are left, in order.
        for (written, kept) in [
            ("good1 good2 good3", "good3"),
            ("good empty1 empty2 empty3", "good"),
            ("good cut1 cut2 empty", "good cut2"),
            ("empty cut good", "good"),
            ("WAV good1 good2", "WAV good2"),
            ("good WAVETAP\nnotes WAVE", "good WAVETAP\nnotes WAVE"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("x");
            for name in written.split(' ') {
                fs::write(&path, contents(name)).unwrap();
                move_aside(&path).unwrap();
            }
            let files = fs::read_dir(&folder).unwrap();
            let mut backups: Vec<_> = files.map(|file| file.unwrap().path()).collect();
            backups.sort();
            let found: Vec<_> = backups.iter().map(|path| fs::read(path).unwrap()).collect();
            assert!(found == kept.split(' ').map(contents).collect::<Vec<_>>(), "{written}");
        }
    }
}

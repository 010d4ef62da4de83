//! Triggers from outside the program: a file that appears, or a signal.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use wavetap_session::TriggerSource;

use crate::{Identity, RunFolder};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Triggers {
    pub file: Option<OsString>,
    pub signal: Option<i32>,
}

struct TriggerFile {
    path: PathBuf,
    /// When a file with data had last been written, as it fired.
    fired_for_ns: AtomicI64,
}

impl Triggers {
    /// Fails if the trigger file's name belongs to something of the user's.
    pub fn check(&self, who: &Identity) -> io::Result<()> {
        let Some(pattern) = &self.file else { return Ok(()) };
        let path = who.fill_in(pattern);
        match fs::symlink_metadata(&path) {
            Ok(found) if !is_empty_file(&found) => Err(io::Error::other(format!(
                "{} exists and is not an empty file; give `trigger_file` another name",
                path.display()
            ))),
            _ => Ok(()),
        }
    }

    /// `signalled` is set by the process's own handler, and `folder` tells of the launcher's.
    pub fn source(
        &self,
        who: &Identity,
        folder: Option<RunFolder>,
        signalled: &'static AtomicBool,
    ) -> Option<TriggerSource> {
        if self.file.is_none() && self.signal.is_none() {
            return None;
        }
        let file = self.file.as_ref().map(|pattern| TriggerFile {
            path: who.fill_in(pattern),
            fired_for_ns: AtomicI64::new(0),
        });
        let folder = if self.signal.is_some() { folder } else { None };
        let seen = AtomicU64::new(0);
        Some(Arc::new(move || {
            // Each is asked, so that one signal to a whole process group fires once.
            let by_own_signal = signalled.swap(false, Relaxed);
            let noted = folder.as_ref().map_or(0, RunFolder::signals_noted);
            let by_launcher = seen.fetch_max(noted, Relaxed) < noted;
            let by_file = file.as_ref().is_some_and(TriggerFile::fires);
            by_own_signal || by_launcher || by_file
        }))
    }
}

impl TriggerFile {
    /// An empty file fires for the one process that manages to delete it. A file with data is
    /// never deleted, and fires each time that it has been written.
    fn fires(&self) -> bool {
        let Ok(found) = fs::symlink_metadata(&self.path) else { return false };
        if is_empty_file(&found) {
            return fs::remove_file(&self.path).is_ok();
        }
        let written_ns = found.mtime().wrapping_mul(1_000_000_000).wrapping_add(found.mtime_nsec());
        self.fired_for_ns.swap(written_ns, Relaxed) != written_ns
    }
}

fn is_empty_file(found: &fs::Metadata) -> bool {
    found.is_file() && found.len() == 0
}

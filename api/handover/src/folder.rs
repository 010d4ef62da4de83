//! The launcher's scratch folder, in which the program's processes leave word.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::processes::ProcessInfo;

const LOADED: &str = "loaded";
const CLAIMS: &str = "claims";
const SIGNALS: &str = "signals";
const DRAFT_PREFIX: &str = "draft";
/// The one draft that all processes without a runtime compete for: a script may start thousands.
const IDLE_DRAFT: &str = "idle";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunFolder(OsString);

impl RunFolder {
    pub fn new(path: &Path) -> Self {
        Self(path.into())
    }

    pub fn note_loaded(&self) {
        // Without the mark, the launcher only gives a vaguer reason for an empty capture.
        let _ = File::create(self.join(LOADED));
    }

    /// Whether any process loaded the library.
    pub fn was_loaded(&self) -> bool {
        self.join(LOADED).exists()
    }

    /// Whether a process that started after this one may still load a library from the folder.
    /// The process `except` does not count.
    pub fn is_in_use(&self, except: Option<u32>) -> bool {
        let Some(this) = ProcessInfo::of(std::process::id()) else { return false };
        let uses_folder = |process: ProcessInfo| {
            process.start_ticks >= this.start_ticks
                && process.pid != this.pid
                && Some(process.pid) != except
                && process.refers_to(self.0.as_bytes())
        };
        // A process that forks and ends during the first search has its child in the second.
        ProcessInfo::all().any(uses_folder) || ProcessInfo::all().any(uses_folder)
    }

    /// The launcher has been sent the trigger signal. Every process of the program will see that.
    pub fn note_signal(&self) -> io::Result<()> {
        File::options().create(true).append(true).open(self.join(SIGNALS))?.write_all(b".")
    }

    pub(crate) fn signals_noted(&self) -> u64 {
        fs::metadata(self.join(SIGNALS)).map_or(0, |file| file.len())
    }

    /// The captures that took a name, in order.
    pub fn claims(&self) -> Vec<PathBuf> {
        let list = fs::read(self.join(CLAIMS)).unwrap_or_default();
        let names = list.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        names.map(|name| OsStr::from_bytes(name).into()).collect()
    }

    /// The captures of processes that launched nothing. Those that met a runtime come first.
    pub fn drafts(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let drafts =
            files.filter(|file| file.file_name().as_bytes().starts_with(DRAFT_PREFIX.as_bytes()));
        let idle = Some(self.join(IDLE_DRAFT)).filter(|idle| idle.exists());
        drafts.map(|file| file.path()).chain(idle).collect()
    }

    pub(crate) fn note_claim(&self, path: &Path) -> io::Result<()> {
        let mut list = File::options().create(true).append(true).open(self.join(CLAIMS))?;
        list.write_all(&[path.as_os_str().as_bytes(), b"\0"].concat())
    }

    pub(crate) fn create_draft(&self) -> io::Result<(File, PathBuf)> {
        Ok(tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(&self.0)?.keep()?)
    }

    pub(crate) fn create_idle_draft(&self) -> Option<File> {
        File::create_new(self.join(IDLE_DRAFT)).ok()
    }

    fn join(&self, name: &str) -> PathBuf {
        Path::new(&self.0).join(name)
    }
}

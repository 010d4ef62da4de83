//! Hidden files and folders that become an output once they are whole.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

const PREFIX: &str = ".wavetap-";

/// Every draft of this process. Holding the lock keeps them from appearing or taking their names.
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// It is removed when dropped.
#[derive(Debug)]
pub(crate) struct Draft {
    path: PathBuf,
}

impl Draft {
    pub fn file_in(folder: &Path) -> io::Result<(File, Self)> {
        let mut drafts = drafts();
        let as_umask_allows = Permissions::from_mode(0o666);
        let file = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(as_umask_allows)
            .tempfile_in(folder);
        let (file, path) = file?.keep()?;
        drafts.push(path.clone());
        Ok((file, Self { path }))
    }

    pub fn folder_in(folder: &Path) -> io::Result<Self> {
        let mut drafts = drafts();
        let path = tempfile::Builder::new().prefix(PREFIX).tempdir_in(folder)?.keep();
        drafts.push(path.clone());
        Ok(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Has `rename` move the draft into place. [`remove_drafts_and`] waits for that.
    pub fn publish(self, rename: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        let _drafts = drafts();
        rename(&self.path)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let mut drafts = drafts();
        remove(&self.path);
        drafts.retain(|path| *path != self.path);
    }
}

/// Removes every unfinished output, and calls `end_process` before any other can appear.
pub fn remove_drafts_and(end_process: impl FnOnce()) {
    let drafts = drafts();
    for path in drafts.iter() {
        remove(path);
    }
    end_process();
}

fn remove(path: &Path) {
    // Another thread may still be adding files to a folder.
    const ATTEMPTS: usize = 100;
    for _ in 0..ATTEMPTS {
        if !path.is_dir() || fs::remove_dir_all(path).is_ok() {
            break;
        }
    }
    let _ = fs::remove_file(path);
}

fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

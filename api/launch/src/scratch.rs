//! The private folder that holds the unpacked libraries and the drafts of one run.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::TempDir;
use wavetap_handover::RunFolder;

use crate::Error;
use crate::witness::Witness;

/// How often a folder that background jobs still use is looked at again.
const JOB_POLL: Duration = Duration::from_millis(500);

pub struct Scratch {
    folder: TempDir,
    witness: Option<Witness>,
}

impl Scratch {
    /// Creates it in `TMPDIR` if a library can safely be loaded from there, and otherwise elsewhere.
    pub fn create() -> Result<Self, Error> {
        let mut places = vec![env::temp_dir()];
        places.extend(env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from));
        places.extend(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from));
        let mut reasons = Vec::new();
        for place in places {
            match create_in(&place) {
                Ok(folder) => return Ok(Self { folder, witness: None }),
                Err(error) => reasons.push(format!("{}: {error}", place.display())),
            }
        }
        let reason = format!("cannot create a temporary folder ({})", reasons.join("; "));
        Err(Error::refused(reason, "set TMPDIR to one of your own"))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Starts the process that removes the folder if this process cannot.
    pub fn start_witness(&mut self, program: &[OsString]) -> Result<&mut Witness, Error> {
        let witness = Witness::start(self.path(), program)
            .map_err(|cause| Error::Run { program: "a helper process".into(), cause })?;
        Ok(self.witness.insert(witness))
    }

    /// Removes the folder, now or after the program's background jobs. Says whether there are any.
    pub fn finish(self) -> bool {
        let witness_id = self.witness.as_ref().map(Witness::id);
        if !RunFolder::new(self.path()).is_in_use(witness_id) {
            if let Some(mut witness) = self.witness {
                witness.dismiss();
            }
            return false;
        }
        let folder = self.folder.keep();
        if self.witness.is_none() {
            thread::spawn(move || remove_when_unused(&folder));
        }
        true
    }
}

/// Returns only when the last process that uses `folder` has ended.
pub fn remove_when_unused(folder: &Path) {
    while RunFolder::new(folder).is_in_use(None) {
        thread::sleep(JOB_POLL);
    }
    let _ = fs::remove_dir_all(folder);
}

/// Writes a file that only this user can read, and nobody can change.
pub fn unpack(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o400).open(path)?;
    file.write_all(bytes)
}

fn create_in(place: &Path) -> io::Result<TempDir> {
    let place = place.canonicalize()?;
    if place.to_string_lossy().contains([' ', ':']) {
        return Err(io::Error::other("LD_PRELOAD cannot name a path with a space or a colon"));
    }
    if statvfs(&place)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("it is mounted with noexec"));
    }
    for folder in place.ancestors() {
        // Whoever may write to a folder can swap what is in it, unless the folder is sticky.
        let mode = fs::metadata(folder)?.mode();
        let is_shared = mode & (libc::S_IWGRP | libc::S_IWOTH) != 0;
        let is_sticky = mode & libc::S_ISVTX != 0;
        if is_shared && !is_sticky {
            let why = format!("other users can replace files in {}", folder.display());
            return Err(io::Error::other(why));
        }
    }
    let private = Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix("wavetap-").permissions(private).tempdir_in(place)
}

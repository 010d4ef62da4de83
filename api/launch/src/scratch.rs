//! The private folder that holds the unpacked libraries and the drafts of one run.

use std::env;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::TempDir;

/// Creates it in `TMPDIR` if a library can safely be loaded from there, and otherwise elsewhere.
pub fn create() -> anyhow::Result<TempDir> {
    let mut places = vec![env::temp_dir()];
    places.extend(env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from));
    places.extend(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from));
    let mut reasons = Vec::new();
    for place in places {
        match create_in(&place) {
            Ok(folder) => return Ok(folder),
            Err(error) => reasons.push(format!("{}: {error:#}", place.display())),
        }
    }
    bail!(
        "cannot create a temporary folder ({}); set TMPDIR to one of your own",
        reasons.join("; ")
    )
}

/// Writes a file that only this user can read, and nobody can change.
pub fn unpack(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o400).open(path)?;
    file.write_all(bytes)
}

fn create_in(place: &Path) -> anyhow::Result<TempDir> {
    let place = place.canonicalize()?;
    ensure!(
        !place.to_string_lossy().contains([' ', ':']),
        "LD_PRELOAD cannot name a path with a space or a colon"
    );
    ensure!(
        !statvfs(&place)?.f_flag.contains(StatVfsMountFlags::NOEXEC),
        "it is mounted with noexec"
    );
    for folder in place.ancestors() {
        // Whoever may write to a folder can swap what is in it, unless the folder is sticky.
        let mode = fs::metadata(folder)?.mode();
        let is_shared = mode & (libc::S_IWGRP | libc::S_IWOTH) != 0;
        let is_sticky = mode & libc::S_ISVTX != 0;
        ensure!(!is_shared || is_sticky, "other users can replace files in {}", folder.display());
    }
    let private = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("wavetap-").permissions(private).tempdir_in(place);
    folder.context("cannot create a folder there")
}

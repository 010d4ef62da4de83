//! Gives each process's capture a name that collides with nothing.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use wavetap_capture::backup::{self, is_capture};
use wavetap_capture::{Capture, Status};

use crate::Identity;

pub const DEFAULT_OUTPUT: &str = "capture.wavetap";
const EXTENSION: &str = "wavetap";
/// Processes with equal ids, as in containers, are numbered up to this.
const MOST_NAMESAKES: u32 = 10_000;

/// The name that the user gave, which may hold `%rank%`, `%pid%` and `%hostname%`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Naming {
    pattern: OsString,
    /// A file that has not changed since then is an earlier run's.
    run_began: SystemTime,
}

/// A new, empty file. It is locked, so that no other run takes it for an old one.
#[derive(Debug)]
pub struct Claim {
    pub path: PathBuf,
    pub file: File,
}

impl Naming {
    /// A relative name is fixed now, since the program may change its folder.
    pub fn new(pattern: &Path, run_began: SystemTime) -> Self {
        Self {
            pattern: path::absolute(pattern).unwrap_or_else(|_| pattern.into()).into(),
            run_began,
        }
    }

    /// The name that the first process with this identity gets.
    pub fn first_choice(&self, who: &Identity) -> PathBuf {
        let name = who.fill_in(&self.pattern);
        match who.rank.filter(|_| !self.pattern.to_string_lossy().contains("%rank%")) {
            Some(rank) => with_infix(&name, rank),
            None => name,
        }
    }

    /// Fails if [`Self::claim`] is bound to, or would have to step round a file of another kind.
    pub fn check(&self, who: &Identity) -> io::Result<()> {
        let name = self.first_choice(who);
        if self.pattern.as_bytes().ends_with(b"/") || name.is_dir() {
            return Err(io::Error::other("it is a folder; give a file name"));
        }
        if name.exists() && !is_capture(&name)? {
            return Err(io::Error::other(
                "it exists and is not a wavetap capture; give another name",
            ));
        }
        let folder = name.ancestors().skip(1).find(|folder| folder.exists());
        tempfile::tempfile_in(folder.unwrap_or(Path::new("/"))).map(drop)
    }

    /// Creates the capture, after moving an earlier run's aside. Names in `taken` are
    /// this run's, whatever the file system's clock says.
    pub fn claim(&self, who: &Identity, taken: &[PathBuf]) -> io::Result<Claim> {
        let first = self.first_choice(who);
        first.parent().map(fs::create_dir_all).transpose()?;
        let second = with_infix(&first, who.pid);
        let numbered = (2..=MOST_NAMESAKES).map(|number| with_infix(&second, number));
        for path in [first.clone(), second.clone()].into_iter().chain(numbered) {
            if !taken.contains(&path) {
                // A file that cannot be moved keeps its name, and we take the next.
                let _ = self.retire(&path);
            }
            match File::create_new(&path) {
                Ok(file) => {
                    // Not every file system has locks. There the file's time has to do.
                    let _ = file.try_lock();
                    return Ok(Claim { path, file });
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
        Err(ErrorKind::AlreadyExists.into())
    }

    fn retire(&self, path: &Path) -> io::Result<()> {
        if !is_capture(path)? {
            return Ok(());
        }
        let file = File::open(path)?;
        let in_use = matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock));
        let found = file.metadata()?;
        // Another process may have moved it between our opening and our locking it.
        if in_use || fs::metadata(path)?.ino() != found.ino() {
            return Ok(());
        }
        let is_of_earlier_run = found.modified()? <= self.run_began;
        if is_of_earlier_run || is_placeholder(path) { backup::move_aside(path) } else { Ok(()) }
    }
}

/// Whether it is what the launcher leaves when the program ends before it has used a GPU. A
/// background job that uses one later takes over the name.
fn is_placeholder(path: &Path) -> bool {
    let is_small = fs::metadata(path).is_ok_and(|file| file.len() < 1 << 20);
    is_small
        && Capture::open(path).is_ok_and(|it| it.gpus.is_empty() && it.status() == Status::Empty)
}

/// `run.wavetap` and `run` both become `run.NUMBER.wavetap`.
fn with_infix(name: &Path, number: u32) -> PathBuf {
    let stem = if name.extension() == Some(OsStr::new(EXTENSION)) {
        name.with_extension("")
    } else {
        name.into()
    };
    stem.with_added_extension(format!("{number}.{EXTENSION}"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::time::Duration;

    use wavetap_capture::{Run, Writer};

    use super::*;

    fn who(pid: u32, rank: Option<u32>) -> Identity {
        Identity { pid, host: "node7".to_owned(), rank }
    }

    fn name(claim: &Claim) -> &str {
        claim.path.file_name().unwrap().to_str().unwrap()
    }

    fn later_run(path: &Path) -> Naming {
        Naming::new(path, SystemTime::now() + Duration::from_secs(1))
    }

    #[test]
    fn placeholders_and_ranks_go_into_the_name() {
        for (pattern, rank, expected) in [
            ("/a/run.wavetap", None, "/a/run.wavetap"),
            ("/a/run.wavetap", Some(3), "/a/run.3.wavetap"),
            ("/a/run.v2", Some(3), "/a/run.v2.3.wavetap"),
            ("/%hostname%/%pid%-%rank%-%rank%.wavetap", Some(3), "/node7/41-3-3.wavetap"),
        ] {
            assert_eq!(
                later_run(pattern.as_ref()).first_choice(&who(41, rank)),
                Path::new(expected)
            );
        }
    }

    #[test]
    fn live_processes_never_share_a_name_even_with_equal_ids() {
        let folder = tempfile::tempdir().unwrap();
        let naming = later_run(&folder.path().join("new/run.wavetap"));
        let claims = [(); 3].map(|()| naming.claim(&who(1, None), &[]).unwrap());
        assert_eq!(
            claims.each_ref().map(name),
            ["run.wavetap", "run.1.wavetap", "run.1.2.wavetap"]
        );
    }

    #[test]
    fn an_earlier_capture_is_kept_and_a_foreign_file_is_not_touched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.wavetap");
        let earlier = Writer::new(Vec::new(), &Run::default()).unwrap().finish().unwrap();
        fs::write(&path, &earlier).unwrap();
        let mut claim = later_run(&path).claim(&who(1, None), &[]).unwrap();
        assert_eq!(
            (name(&claim), fs::read(path.with_added_extension("old")).unwrap()),
            ("run.wavetap", earlier)
        );

        claim.file.write_all(b"notes that are no capture").unwrap();
        drop(claim);
        assert!(later_run(&path).check(&who(1, None)).is_err());
        assert_eq!(name(&later_run(&path).claim(&who(1, None), &[]).unwrap()), "run.1.wavetap");
    }
}

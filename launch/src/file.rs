//! One process's capture on disk.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use rustix::process::{Resource, getrlimit};
use wavetap_session::{Output, Session};

use crate::{Claim, Identity, Naming, RunFolder};

/// It is a draft until someone wants it and the program has launched a kernel. Then it takes a
/// name, so that a wrapper script or a process that only lists the GPUs leaves nothing.
pub struct CaptureFile {
    naming: Naming,
    who: Identity,
    folder: Option<RunFolder>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    place: Place,
    written: u64,
    wanted: bool,
    launched: bool,
    idle: bool,
}

#[derive(Default)]
enum Place {
    #[default]
    Unopened,
    Draft(File, Option<PathBuf>),
    Named(Claim),
    /// Another process has said all that this one would.
    Discarded,
}

impl CaptureFile {
    pub fn new(naming: Naming, who: Identity, folder: Option<RunFolder>) -> Self {
        Self { naming, who, folder, inner: Mutex::default() }
    }

    /// Something is being recorded, so the capture is worth keeping once a kernel is launched.
    pub fn want(&self) -> io::Result<()> {
        let mut inner = self.inner();
        inner.wanted = true;
        if inner.launched { self.take_name(&mut inner) } else { Ok(()) }
    }

    /// The process is ending, and never had a runtime.
    pub fn note_idle(&self) {
        self.inner().idle = true;
    }

    /// The process is ending. With no launcher to collect a draft, it takes a name as it is.
    pub fn finish(&self) -> io::Result<()> {
        let mut inner = self.inner();
        if inner.wanted && self.folder.is_none() { self.take_name(&mut inner) } else { Ok(()) }
    }

    /// The capture's name, once it has one.
    pub fn path(&self) -> Option<PathBuf> {
        if let Place::Named(claim) = &self.inner().place { Some(claim.path.clone()) } else { None }
    }

    /// Opens the capture for reading, and gives the length up to which it is whole.
    pub fn snapshot(&self, session: &Session) -> io::Result<(File, u64)> {
        let reopen = || {
            let (Place::Draft(file, _) | Place::Named(Claim { file, .. })) = &self.inner().place
            else {
                return Err(io::Error::other("it could not be created"));
            };
            // A duplicate would share the offset at which we write, and a draft has no name.
            let reader = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
            Ok((reader, file.metadata()?.len()))
        };
        session
            .sealed(reopen)
            .unwrap_or_else(|| Err(io::Error::other("this process does not record")))
    }

    fn take_name(&self, inner: &mut Inner) -> io::Result<()> {
        if matches!(inner.place, Place::Named(_)) {
            return Ok(());
        }
        let taken = self.folder.as_ref().map(RunFolder::claims).unwrap_or_default();
        let mut claim = self.naming.claim(&self.who, &taken)?;
        // The launcher may be gone. The capture is no worse for that.
        let _ = self.folder.as_ref().map(|folder| folder.note_claim(&claim.path));
        if let Place::Draft(draft, path) = &mut inner.place {
            draft.rewind()?;
            io::copy(draft, &mut claim.file)?;
            let _ = path.as_ref().map(fs::remove_file);
        }
        inner.place = Place::Named(claim);
        Ok(())
    }

    fn open_draft(&self, idle: bool) -> io::Result<Place> {
        let named = |(file, path)| Place::Draft(file, Some(path));
        let anonymous = || tempfile::tempfile().map(|file| Place::Draft(file, None));
        match &self.folder {
            Some(folder) if idle => Ok(folder
                .create_idle_draft()
                .map_or(Place::Discarded, |file| Place::Draft(file, None))),
            // A process may outlive its launcher, and with it the folder.
            Some(folder) => folder.create_draft().map(named).or_else(|_| anonymous()),
            None => anonymous(),
        }
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        wavetap_session::lock(&self.inner)
    }
}

impl Output for CaptureFile {
    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let mut inner = self.inner();
        inner.written += bytes.len() as u64;
        // Writing past the limit would raise SIGXFSZ, which kills the program.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| inner.written > limit) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if matches!(inner.place, Place::Unopened) {
            inner.place = self.open_draft(inner.idle)?;
        }
        match &mut inner.place {
            Place::Draft(file, _) | Place::Named(Claim { file, .. }) => file.write_all(bytes),
            Place::Unopened | Place::Discarded => Ok(()),
        }
    }

    fn claim(&self) -> io::Result<()> {
        let mut inner = self.inner();
        inner.launched = true;
        if inner.wanted { self.take_name(&mut inner) } else { Ok(()) }
    }

    fn keep(&self) -> io::Result<()> {
        self.take_name(&mut self.inner())
    }

    fn warn(&self, message: &str) {
        let _ = io::stderr().write_all(format!("wavetap: {message}\n").as_bytes());
    }
}

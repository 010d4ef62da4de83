//! One process's capture on disk.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use rustix::process::{Resource, getrlimit};
use wavetap_session::{Output, Session};

use crate::descriptor::GuardedFile;
use crate::{Identity, Naming, RunFolder};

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
    place: FileState,
    written: u64,
    wanted: bool,
    launched: bool,
    idle: bool,
}

#[derive(Default)]
enum FileState {
    #[default]
    Unopened,
    Draft(GuardedFile),
    Named(GuardedFile),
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
        match &self.inner().place {
            FileState::Named(file) => file.path().map(Path::to_owned),
            _ => None,
        }
    }

    /// Opens the capture for reading, and gives the length up to which it is whole.
    pub fn snapshot(&self, session: &Session) -> io::Result<(File, u64)> {
        let reopen = || {
            let mut inner = self.inner();
            let (FileState::Draft(file) | FileState::Named(file)) = &mut inner.place else {
                return Err(io::Error::other("it could not be created"));
            };
            let file = file.get()?;
            // A duplicate would share the offset at which we write, and a draft has no name.
            let reader = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
            Ok((reader, file.metadata()?.len()))
        };
        session
            .sealed(reopen)
            .unwrap_or_else(|| Err(io::Error::other("this process does not record")))
    }

    fn take_name(&self, inner: &mut Inner) -> io::Result<()> {
        if matches!(inner.place, FileState::Named(_)) {
            return Ok(());
        }
        let taken = self.folder.as_ref().map(RunFolder::claims).unwrap_or_default();
        let mut claim = self.naming.claim(&self.who, &taken)?;
        // The launcher may be gone. The capture is no worse for that.
        let _ = self.folder.as_ref().map(|folder| folder.note_claim(&claim.path));
        if let FileState::Draft(draft) = &mut inner.place {
            draft.get()?.rewind()?;
            io::copy(draft.get()?, &mut claim.file)?;
            let _ = draft.path().map(fs::remove_file);
        }
        inner.place = FileState::Named(GuardedFile::new(claim.file, Some(claim.path))?);
        Ok(())
    }

    fn open_draft(&self, idle: bool) -> io::Result<FileState> {
        if let Some(folder) = &self.folder {
            if idle {
                let Some(file) = folder.create_idle_draft() else {
                    return Ok(FileState::Discarded);
                };
                return Ok(FileState::Draft(GuardedFile::new(file, None)?));
            }
            // The folder may be on another host, or belong to another user.
            if let Ok((file, path)) = folder.create_draft() {
                return Ok(FileState::Draft(GuardedFile::new(file, Some(path))?));
            }
        }
        Ok(FileState::Draft(GuardedFile::new(tempfile::tempfile()?, None)?))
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
        if matches!(inner.place, FileState::Unopened) {
            inner.place = self.open_draft(inner.idle)?;
        }
        match &mut inner.place {
            FileState::Draft(file) | FileState::Named(file) => file.get()?.write_all(bytes),
            FileState::Unopened | FileState::Discarded => Ok(()),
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

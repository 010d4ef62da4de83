//! An open file inside a program that does not know of it.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Resource, getrlimit};

/// How far below the usual limit of 1,024 descriptors ours lie.
const RESERVED_NUMBERS: u64 = 32;

/// A file that is only appended to, and that the program cannot mix up with its own.
///
/// Its descriptor has a high number, so the program's files get the numbers that they would have
/// got without it. A program may still close every descriptor, and use the number again. Each use
/// therefore checks which file the number stands for, and opens ours again if need be.
pub(crate) struct GuardedFile {
    /// `None` once the program has closed it.
    file: Option<File>,
    /// `None` for a file with no name.
    path: Option<PathBuf>,
    device_and_inode: (u64, u64),
}

impl GuardedFile {
    pub fn new(file: File, path: Option<PathBuf>) -> io::Result<Self> {
        let device_and_inode = device_and_inode(&file.metadata()?);
        Ok(Self { file: Some(with_high_number(file)), path, device_and_inode })
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn get(&mut self) -> io::Result<&mut File> {
        self.forget_if_closed();
        let file = match self.file.take() {
            Some(file) => file,
            None => self.reopen()?,
        };
        Ok(self.file.insert(file))
    }

    fn reopen(&self) -> io::Result<File> {
        let Some(path) = &self.path else {
            return Err(io::Error::other("the program closed its descriptor"));
        };
        let file = File::options().read(true).append(true).open(path)?;
        if !self.is_ours(&file) {
            return Err(io::Error::other("another file has taken its name"));
        }
        // The lock of a claim went with the old descriptor. Not every file system has locks.
        let _ = file.try_lock();
        Ok(with_high_number(file))
    }

    fn forget_if_closed(&mut self) {
        if let Some(file) = self.file.take() {
            if self.is_ours(&file) {
                self.file = Some(file);
            } else {
                // The number is the program's now, so it must not be closed.
                let _ = file.into_raw_fd();
            }
        }
    }

    fn is_ours(&self, file: &File) -> bool {
        file.metadata().is_ok_and(|found| device_and_inode(&found) == self.device_and_inode)
    }
}

impl Drop for GuardedFile {
    fn drop(&mut self) {
        self.forget_if_closed();
    }
}

fn device_and_inode(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// The file keeps its number if no high one is free.
fn with_high_number(file: File) -> File {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1024);
    let lowest = limit.saturating_sub(RESERVED_NUMBERS).max(3);
    match fcntl_dupfd_cloexec(&file, lowest as i32) {
        Ok(moved) => moved.into(),
        Err(_) => file,
    }
}

//! Places to write to, which appear whole or not at all, and never cost the user a file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use wavetap_analysis::{Analyzer, Overview};
use wavetap_capture::{Capture, backup};

use crate::Disclosure;
use crate::drafts::Draft;

/// Exports can be hundreds of megabytes, and a system call for each 8 KiB would show in their time.
const BUFFER_BYTES: usize = 64 << 10;

/// A format that puts any number of captures into one file.
pub trait Stream<W: Write>: Sized {
    fn new(out: W) -> io::Result<Self>;

    /// Adds the selected traces of `capture`.
    fn add(
        &mut self,
        analyzer: &mut Analyzer,
        capture: &Capture,
        disclosure: &mut Disclosure,
    ) -> io::Result<()>;

    /// Ends the file, or gives `None` if there was nothing to make a valid one from.
    fn finish(self, overview: &Overview, disclosure: &mut Disclosure) -> io::Result<Option<W>>;
}

/// A folder of exported files.
#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
}

/// A folder that takes its name only once it is whole.
#[derive(Debug)]
pub struct NewFolder {
    draft: Draft,
    path: PathBuf,
}

/// A file that takes its name only once it is whole. An earlier one is moved aside.
#[derive(Debug)]
pub struct NewFile {
    out: BufWriter<File>,
    /// The draft and the name that it will take, unless the destination is a device or a pipe.
    draft: Option<(Draft, PathBuf)>,
}

impl NewFolder {
    /// The folder may exist, but only if empty: readers would take the files of an earlier export
    /// for part of this one.
    pub fn create(path: &Path) -> io::Result<Self> {
        let path = resolve(path)?;
        let parent = path.parent().unwrap_or(&path);
        if !path.try_exists()? {
            fs::create_dir_all(parent)?;
            return Ok(Self { draft: Draft::folder_in(parent)?, path });
        }
        if fs::read_dir(&path)?.next().is_some() {
            let advice = "the folder is not empty; name a new one";
            return Err(io::Error::new(io::ErrorKind::DirectoryNotEmpty, advice));
        }
        // The draft lies beside the folder if it can, so that a killed export leaves that empty.
        let is_mount_point = parent.metadata()?.dev() != path.metadata()?.dev();
        let beside = if is_mount_point { &path } else { parent };
        let draft = Draft::folder_in(beside).or_else(|_| Draft::folder_in(&path))?;
        Ok(Self { draft, path })
    }

    pub fn folder(&self) -> Folder {
        Folder { path: self.draft.path().to_owned() }
    }

    /// Gives the folder its name. Dropping it instead leaves everything as it was.
    ///
    /// Most formats have no place for a status, so a folder that is not complete gets a note.
    pub fn finish(self, overview: &Overview, disclosure: &Disclosure) -> io::Result<()> {
        let reasons = crate::traces::reasons(overview, disclosure);
        if !reasons.is_empty() {
            self.folder().write("INCOMPLETE.txt", |out| {
                for reason in reasons {
                    writeln!(out, "{}", reason.replace(char::is_control, " "))?;
                }
                Ok(())
            })?;
        }
        let Self { draft, path } = self;
        draft.publish(|draft| {
            if !path.exists() {
                return fs::rename(draft, &path);
            }
            // The user's folder keeps its identity: it may be a shell's working folder.
            let entries = fs::read_dir(draft)?.collect::<io::Result<Vec<_>>>()?;
            for entry in entries {
                let destination = path.join(entry.file_name());
                backup::move_aside(&destination)?;
                fs::rename(entry.path(), destination)?;
            }
            Ok(())
        })
    }
}

impl Folder {
    pub fn subfolder(&self, name: &str) -> io::Result<Self> {
        let path = self.entry(name);
        fs::create_dir(&path)?;
        Ok(Self { path })
    }

    /// Creates a file, has `fill` write it, and flushes it.
    pub fn write<T>(
        &self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, File::create_new(self.entry(name))?);
        let value = fill(&mut out)?;
        out.flush()?;
        Ok(value)
    }

    /// Names are partly made from a capture's text, which must not lead out of the folder.
    fn entry(&self, name: &str) -> PathBuf {
        self.path.join(name.replace(['/', '\0'], "_"))
    }
}

impl NewFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Ok(Self {
                out: BufWriter::new(File::options().write(true).open(path)?),
                draft: None,
            });
        }
        let path = resolve(path)?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let (file, draft) = Draft::file_in(folder)?;
        Ok(Self { out: BufWriter::with_capacity(BUFFER_BYTES, file), draft: Some((draft, path)) })
    }

    /// Gives the file its name. Dropping it instead leaves everything as it was.
    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()?;
        let Some((draft, path)) = self.draft else { return Ok(()) };
        draft.publish(|draft| {
            backup::move_aside(&path)?;
            fs::rename(draft, &path)
        })
    }
}

/// An absolute path, with links followed if it exists.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

//! Places to write to, which never cost the user a file that was already there.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;
use wavetap_analysis::{Analyzer, Overview};
use wavetap_capture::Capture;

/// A format that puts any number of captures into one file.
pub trait Stream<W: Write>: Sized {
    fn new(out: W) -> io::Result<Self>;

    /// Adds the selected traces of `capture`.
    fn add(&mut self, analyzer: &mut Analyzer, capture: &Capture) -> io::Result<()>;

    /// Ends the file, or gives `None` if there was nothing to make a valid one from.
    fn finish(self, overview: &Overview) -> io::Result<Option<W>>;
}

/// A folder of exported files.
#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
}

/// A file that takes its name only once it is whole. An earlier one is kept as `NAME.old`.
#[derive(Debug)]
pub struct NewFile {
    out: BufWriter<File>,
    /// The draft and the name that it will take, unless the destination is a device or a pipe.
    draft: Option<(TempPath, PathBuf)>,
}

impl Folder {
    /// Creates the folder if need be. It may exist, but only if empty: readers would take the
    /// files of an earlier export for part of this one.
    pub fn create(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        if fs::read_dir(path)?.next().is_some() {
            let advice = "the folder is not empty; name a new one";
            return Err(io::Error::new(io::ErrorKind::DirectoryNotEmpty, advice));
        }
        Ok(Self { path: path.to_owned() })
    }

    pub fn subfolder(&self, name: &str) -> io::Result<Self> {
        Self::create(&self.entry(name))
    }

    /// Creates a file, has `fill` write it, and flushes it.
    pub fn write<T>(
        &self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut out = BufWriter::new(File::create_new(self.entry(name))?);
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
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let draft = tempfile::Builder::new()
            .prefix(".wavetap-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        let (file, draft) = draft.into_parts();
        Ok(Self { out: BufWriter::new(file), draft: Some((draft, path)) })
    }

    /// Gives the file its name. Dropping it instead leaves everything as it was.
    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()?;
        let Some((draft, path)) = self.draft else { return Ok(()) };
        if path.exists() {
            fs::rename(&path, path.with_added_extension("old"))?;
        }
        Ok(draft.persist(path)?)
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

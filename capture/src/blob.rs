//! Large payloads, which are read and checked only when someone asks for them.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Shortfall;
use crate::chunk::{self, Header};

/// A payload that has not been read yet.
#[derive(Clone, Debug)]
pub struct Blob {
    source: Source,
    len: u64,
}

#[derive(Clone, Debug)]
enum Source {
    Chunk { file: Bytes, offset: u64 },
    File(PathBuf),
    Memory(Bytes),
}

/// Why a [`Blob`] could not be read.
#[derive(Debug, thiserror::Error)]
pub enum BlobError {
    #[error("the data at byte {offset} fails its checksum")]
    Damaged { offset: u64 },
    #[error("cannot read {}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
}

impl From<BlobError> for Shortfall {
    fn from(error: BlobError) -> Self {
        match error {
            BlobError::Damaged { offset } => Self::Damaged { offset },
            BlobError::Unreadable { path, error } => {
                Self::Unreadable { name: path.display().to_string(), why: error.to_string() }
            }
        }
    }
}

impl Blob {
    /// The whole of the file at `path`.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        Ok(Self { len: path.metadata()?.len(), source: Source::File(path.to_owned()) })
    }

    /// The payload of the data chunk at `offset`. Of a chunk that the end of the file cuts, it is
    /// the part that is there, which no checksum can vouch for.
    pub(crate) fn of_chunk(file: &Bytes, offset: u64, len: u64) -> Self {
        let present = file.slice(chunk::payload_range(file, offset, len));
        if (present.len() as u64) < len {
            return present.into();
        }
        Self { source: Source::Chunk { file: file.clone(), offset }, len }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether both are the very same stored bytes, as with one ELF loaded on several GPUs.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (&self.source, &other.source) {
            (Source::Chunk { file, offset }, Source::Chunk { file: other, offset: at }) => {
                Arc::ptr_eq(&file.storage, &other.storage) && offset == at
            }
            (Source::File(path), Source::File(other)) => path == other,
            _ => false,
        }
    }

    /// A checksum of the payload, which is read only if none is stored.
    pub(crate) fn checksum(&self) -> Option<u32> {
        match &self.source {
            Source::Chunk { file, offset } => Some(Header::at(file, *offset)?.checksum),
            _ => Some(crc32fast::hash(&self.read().ok()?)),
        }
    }

    /// Maps the payload, and verifies its checksum if it has one. Nothing is copied.
    pub fn read(&self) -> Result<Bytes, BlobError> {
        match &self.source {
            Source::Memory(bytes) => Ok(bytes.clone()),
            Source::File(path) => Bytes::map(path)
                .map_err(|error| BlobError::Unreadable { path: path.clone(), error }),
            &Source::Chunk { ref file, offset } => Header::at(file, offset)
                .filter(|header| header.kind == chunk::DATA && header.len == self.len)
                .and_then(|header| header.payload(&file[offset as usize..]))
                .map(|_| file.slice(chunk::payload_range(file, offset, self.len)))
                .ok_or(BlobError::Damaged { offset }),
        }
    }
}

impl From<Bytes> for Blob {
    fn from(bytes: Bytes) -> Self {
        Self { len: bytes.len() as u64, source: Source::Memory(bytes) }
    }
}

/// Shared, immutable bytes: part of a mapped file or of a buffer. Cloning is cheap.
#[derive(Clone)]
pub struct Bytes {
    storage: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    /// Maps a file. What cannot be mapped, such as a pipe, is read instead.
    pub fn map(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        if !file.metadata()?.is_file() {
            return Self::read_stream(&mut file);
        }
        // SAFETY: the map is read-only and every parser treats it as untrusted. Our writer only
        // appends; another program that shrinks the file meanwhile ends this process with SIGBUS.
        #[allow(unsafe_code)]
        let map = unsafe { memmap2::Mmap::map(&file)? };
        Ok(Self { range: 0..map.len(), storage: Arc::new(map) })
    }

    /// Stops early on a stream that is no capture, since it may be as endless as `/dev/zero`.
    fn read_stream(stream: &mut File) -> io::Result<Self> {
        let mut bytes = Vec::new();
        stream.take(chunk::MAGIC.len() as u64).read_to_end(&mut bytes)?;
        if bytes == chunk::MAGIC {
            stream.read_to_end(&mut bytes)?;
        }
        Ok(bytes.into())
    }

    /// A part of these bytes. Panics if `range` is out of bounds, as slicing does.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let start = self.range.start + range.start;
        Self { storage: self.storage.clone(), range: start..start + self[range].len() }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), storage: Arc::new(bytes) }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.storage).as_ref()[self.range.clone()]
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.range.len())
    }
}

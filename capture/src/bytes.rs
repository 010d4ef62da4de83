//! Files as byte slices.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::Mmap;

use crate::chunk;
use crate::mapping::{FileCut, Mapping};

/// Shared, immutable bytes: part of a mapped file or of a buffer. Cloning is cheap.
#[derive(Clone)]
pub struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

enum Storage {
    Buffer(Vec<u8>),
    /// Memory that was mapped from no file.
    Pages(Mmap),
    /// With the bytes that were leased since its pages were last dropped.
    Map(Arc<Mapping>, AtomicUsize),
    Lease(Lease),
}

/// What [`Bytes::reader`] gives.
#[derive(Debug)]
pub struct BytesReader {
    bytes: Bytes,
    position: usize,
}

/// A part of a map, which counts as used up when its last holder is done.
struct Lease(Bytes);

const STREAM_PROBE_BYTES: u64 = 8 << 10;
/// A map's pages are dropped each time that this much of it has been used.
const RESIDENT_BYTES: usize = 16 << 20;

impl Bytes {
    /// Maps a file. What cannot be mapped, such as a pipe, is read instead.
    ///
    /// If the file is cut meanwhile, what is gone reads as zeros: see [`CutWatch`](crate::CutWatch).
    pub fn map(path: &Path) -> io::Result<Self> {
        Self::of_file(File::open(path)?, path)
    }

    /// The first `length` bytes of an open file, or as many as it has.
    pub fn start_of(file: File, length: u64) -> io::Result<Self> {
        let all = Self::of_file(file, Path::new("the capture"))?;
        Ok(all.slice(0..length.min(all.len() as u64) as usize))
    }

    /// Fails if these bytes are of a mapped file that has been cut since.
    pub fn check_uncut(&self) -> Result<(), FileCut> {
        match &*self.storage {
            Storage::Map(mapping, _) => mapping.check(),
            Storage::Lease(lease) => lease.0.check_uncut(),
            Storage::Buffer(_) | Storage::Pages(_) => Ok(()),
        }
    }

    fn of_file(mut file: File, path: &Path) -> io::Result<Self> {
        if !file.metadata()?.is_file() {
            return Self::read_stream(&mut file);
        }
        let mapping = Mapping::new(&file, path.to_owned())?;
        let range = 0..mapping.bytes().len();
        Ok(Self { range, storage: Arc::new(Storage::Map(mapping, AtomicUsize::new(0))) })
    }

    /// Stops early on a stream that is neither a capture nor text, since it may be as endless as
    /// `/dev/zero`.
    fn read_stream(stream: &mut File) -> io::Result<Self> {
        let mut bytes = Vec::new();
        stream.take(STREAM_PROBE_BYTES).read_to_end(&mut bytes)?;
        if bytes.starts_with(&chunk::MAGIC) || !bytes.contains(&0) {
            stream.read_to_end(&mut bytes)?;
        }
        Ok(bytes.into())
    }

    /// A part of these bytes. Panics if `range` is out of bounds, as slicing does.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let start = self.range.start + range.start;
        Self { storage: self.storage.clone(), range: start..start + self[range].len() }
    }

    /// Reads these bytes once from the start. Memory then stays flat over a file of any size.
    pub fn reader(&self) -> BytesReader {
        BytesReader { bytes: self.clone(), position: 0 }
    }

    /// Like [`Self::slice`], for a part that is read once: memory then stays flat over a file of
    /// any size.
    pub(crate) fn lease(&self, range: Range<usize>) -> Self {
        Self { range: 0..range.len(), storage: Arc::new(Storage::Lease(Lease(self.slice(range)))) }
    }

    /// Counts `len` of these bytes as used up.
    pub(crate) fn note_read(&self, len: usize) {
        let Storage::Map(mapping, used) = &*self.storage else { return };
        if used.fetch_add(len, Ordering::Relaxed) + len > RESIDENT_BYTES {
            used.store(0, Ordering::Relaxed);
            mapping.drop_pages();
        }
    }
}

impl Read for BytesReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (&self.bytes[self.position..]).read(buffer)?;
        self.position += length;
        self.bytes.note_read(length);
        Ok(length)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.note_read(self.0.len());
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), storage: Arc::new(Storage::Buffer(bytes)) }
    }
}

impl From<Mmap> for Bytes {
    fn from(pages: Mmap) -> Self {
        Self { range: 0..pages.len(), storage: Arc::new(Storage::Pages(pages)) }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let all: &[u8] = match &*self.storage {
            Storage::Buffer(buffer) => buffer,
            Storage::Pages(pages) => pages,
            Storage::Map(mapping, _) => mapping.bytes(),
            Storage::Lease(lease) => &lease.0,
        };
        &all[self.range.clone()]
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

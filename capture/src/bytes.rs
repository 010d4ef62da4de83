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
const CHECKSUM_PIECE_BYTES: usize = 1 << 20;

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

    /// For one long pass over these bytes. If the function is told how far the pass has come, it
    /// gives the pages of a mapped file back, so that resident memory stays flat.
    pub fn page_releaser(&self) -> impl FnMut(usize) {
        let mut released = 0;
        move |position| {
            if position > released + RESIDENT_BYTES {
                self.note_read(position - released);
                released = position;
            }
        }
    }

    pub(crate) fn checksum(&self) -> u32 {
        let (mut hasher, mut release_pages) = (crc32fast::Hasher::new(), self.page_releaser());
        for (index, piece) in self.chunks(CHECKSUM_PIECE_BYTES).enumerate() {
            release_pages(index * CHECKSUM_PIECE_BYTES);
            hasher.update(piece);
        }
        hasher.finalize()
    }

    /// Like [`Self::slice`], for a part that is read once: memory then stays flat over a file of
    /// any size.
    pub(crate) fn lease(&self, range: Range<usize>) -> Self {
        Self { range: 0..range.len(), storage: Arc::new(Storage::Lease(Lease(self.slice(range)))) }
    }

    /// Counts `len` of these bytes as used up.
    pub(crate) fn note_read(&self, len: usize) {
        let (mapping, used) = match &*self.storage {
            Storage::Map(mapping, used) => (mapping, used),
            Storage::Lease(lease) => return lease.0.note_read(len),
            Storage::Buffer(_) | Storage::Pages(_) => return,
        };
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

#[cfg(test)]
mod tests {
    use super::*;

    /// How much of the map that holds `bytes` is in memory, as the kernel counts it.
    fn resident_bytes(bytes: &Bytes) -> usize {
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let start = format!("{:x}-", bytes.as_ptr().addr());
        let mut lines = maps.lines().skip_while(|line| !line.starts_with(&start));
        let kib = lines.find_map(|line| line.strip_prefix("Rss:")?.strip_suffix("kB"));
        kib.unwrap().trim().parse::<usize>().unwrap() << 10
    }

    #[test]
    fn a_long_pass_over_one_payload_leaves_few_of_its_pages_in_memory() {
        let contents = vec![7; 5 * RESIDENT_BYTES];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &contents).unwrap();
        let mapped = Bytes::map(file.path()).unwrap();
        let payload = mapped.lease(0..mapped.len());
        assert_eq!(payload.checksum(), crc32fast::hash(&contents));
        assert!(resident_bytes(&mapped) <= 2 * RESIDENT_BYTES);
        assert!(*payload == *contents && resident_bytes(&mapped) > 2 * RESIDENT_BYTES);
    }
}

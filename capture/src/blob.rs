//! Large payloads, which are read and checked only when someone asks for them.

use std::io;
use std::path::{Path, PathBuf};

use crate::chunk::{self, Header};
use crate::packed::{self, LARGEST_ELF_BYTES};
use crate::{Bytes, Shortfall};

/// A payload that has not been read yet.
#[derive(Clone, Debug)]
pub struct Blob {
    source: Source,
    len: u64,
}

#[derive(Clone, Debug)]
enum Source {
    Chunk {
        file: Bytes,
        offset: u64,
    },
    /// An ELF file, as the chain of patches that ends at `offset`.
    Patches {
        file: Bytes,
        offset: u64,
    },
    File(PathBuf),
    Memory(Bytes),
    /// A header that the file lacks, and the rest.
    Headed([u8; 8], Bytes),
}

/// Why a [`Blob`] could not be read.
#[derive(Debug, thiserror::Error)]
pub enum BlobError {
    #[error("the data at byte {offset} fails its checksum")]
    Damaged { offset: u64 },
    #[error("cannot read {}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("its {len} bytes are more than the limit of {} GiB", LARGEST_ELF_BYTES >> 30)]
    TooLarge { len: u64 },
    #[error("there is no memory for its {len} bytes")]
    NoMemory { len: u64 },
}

impl From<BlobError> for Shortfall {
    fn from(error: BlobError) -> Self {
        match error {
            BlobError::Damaged { offset } => Self::Damaged { offset },
            BlobError::TooLarge { .. } | BlobError::NoMemory { .. } => {
                Self::Unreadable { name: "a code object".to_owned(), why: error.to_string() }
            }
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

    /// `header` and then `body`, which are joined only when read.
    pub fn with_header(header: [u8; 8], body: Bytes) -> Self {
        Self { len: (header.len() + body.len()) as u64, source: Source::Headed(header, body) }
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

    /// The file that this is the whole of, if there is one.
    pub fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::File(path) => Some(path),
            _ => None,
        }
    }

    pub(crate) fn of_patches(file: &Bytes, offset: u64, len: u64) -> Self {
        Self { source: Source::Patches { file: file.clone(), offset }, len }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A checksum of the payload, which is read only if none is stored.
    pub(crate) fn checksum(&self) -> Option<u32> {
        match &self.source {
            Source::Chunk { file, offset } => Some(Header::at(file, *offset)?.checksum),
            _ => Some(self.read().ok()?.checksum()),
        }
    }

    /// Maps the payload, and verifies its checksum if it has one. Only one that is compressed
    /// or lacks its header is copied.
    pub fn read(&self) -> Result<Bytes, BlobError> {
        match &self.source {
            Source::Memory(bytes) => Ok(bytes.clone()),
            Source::Headed(header, body) => Ok([header, &body[..]].concat().into()),
            Source::Patches { file, offset } => packed::unpack(file, *offset, self.len),
            Source::File(path) => Bytes::map(path)
                .map_err(|error| BlobError::Unreadable { path: path.clone(), error }),
            &Source::Chunk { ref file, offset } => {
                let payload = file.lease(chunk::payload_range(file, offset, self.len));
                Header::at(file, offset)
                    .filter(|header| header.kind == chunk::DATA && header.len == self.len)
                    .filter(|header| header.len == payload.len() as u64)
                    .filter(|header| header.has_checksum(payload.checksum()))
                    .map(|_| payload)
                    .ok_or(BlobError::Damaged { offset })
            }
        }
    }
}

impl From<Bytes> for Blob {
    fn from(bytes: Bytes) -> Self {
        Self { len: bytes.len() as u64, source: Source::Memory(bytes) }
    }
}

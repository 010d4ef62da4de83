//! The framing of a capture file, shared by the writer and the reader.

use std::ops::Range;

pub const MAGIC: [u8; 8] = *b"WAVETAP\n";
/// Changes only if a reader of the previous version would misread the file.
pub const VERSION: u32 = 2;
pub const FIRST_VERSION: u32 = 1;
pub const FIRST_CHUNK: usize = MAGIC.len() + size_of::<u32>();

/// What a chunk holds. Readers skip the kinds that they do not know.
pub type Kind = [u8; 4];
pub const RUN: Kind = *b"RUN ";
pub const GPU: Kind = *b"GPU ";
pub const CODE_OBJECT: Kind = *b"CODE";
pub const UNLOAD: Kind = *b"UNLD";
pub const DISPATCH: Kind = *b"DISP";
pub const TRACE: Kind = *b"TRCE";
pub const SAMPLES: Kind = *b"SMPL";
pub const COUNTS: Kind = *b"CNTR";
pub const TIMED_KERNEL: Kind = *b"TKRN";
pub const TIMES: Kind = *b"TIME";
pub const FAULT: Kind = *b"FALT";
pub const SHORTFALL: Kind = *b"SHRT";
pub const TRANSITIONS: Kind = *b"TRNS";
pub const DATA: Kind = *b"DATA";
pub const INDEX: Kind = *b"INDX";
pub const END: Kind = *b"END ";

pub const HEADER_LEN: usize = 24;
const SYNC: [u8; 4] = *b"\xffWTc";

/// A fuzzer cannot guess checksums, and would never get past them.
const TRUSTS_ALL: bool = cfg!(fuzzing);

/// The start of a chunk.
#[derive(Clone, Copy)]
pub struct Header {
    pub kind: Kind,
    pub len: u64,
    pub checksum: u32,
}

impl Header {
    pub fn of(kind: Kind, payload: &[u8]) -> Self {
        Self { kind, len: payload.len() as u64, checksum: crc32fast::hash(payload) }
    }

    /// The header's own checksum covers `offset`, so a chunk is valid only where it was written
    /// and never inside another's payload.
    pub fn encode(self, offset: u64) -> [u8; HEADER_LEN] {
        let mut bytes = [0; HEADER_LEN];
        bytes[..4].copy_from_slice(&SYNC);
        bytes[4..8].copy_from_slice(&self.kind);
        bytes[8..16].copy_from_slice(&self.len.to_le_bytes());
        bytes[16..20].copy_from_slice(&self.checksum.to_le_bytes());
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&offset.to_le_bytes());
        hasher.update(&bytes[..20]);
        bytes[20..].copy_from_slice(&hasher.finalize().to_le_bytes());
        bytes
    }

    /// The header at the start of `bytes`, if it is intact and was written at `offset`.
    pub fn decode(bytes: &[u8], offset: u64) -> Option<Self> {
        let (kind, rest) = bytes.strip_prefix(&SYNC)?.split_first_chunk()?;
        let (len, rest) = rest.split_first_chunk()?;
        let checksum = u32::from_le_bytes(*rest.first_chunk()?);
        let header = Self { kind: *kind, len: u64::from_le_bytes(*len), checksum };
        (bytes.starts_with(&header.encode(offset)) || TRUSTS_ALL && bytes.len() >= HEADER_LEN)
            .then_some(header)
    }

    /// The header of the chunk at `offset` in `file`.
    pub fn at(file: &[u8], offset: u64) -> Option<Self> {
        Self::decode(file.get(usize::try_from(offset).ok()?..)?, offset)
    }

    /// The payload of the chunk that starts `bytes`, if it is whole and intact.
    pub fn payload(self, bytes: &[u8]) -> Option<&[u8]> {
        let payload = bytes.get(HEADER_LEN..)?.get(..usize::try_from(self.len).ok()?)?;
        self.has_checksum(crc32fast::hash(payload)).then_some(payload)
    }

    pub fn has_checksum(self, checksum: u32) -> bool {
        TRUSTS_ALL || checksum == self.checksum
    }
}

/// The offset that follows a chunk with `len` bytes of payload at `offset`.
pub fn end_of(offset: u64, len: u64) -> u64 {
    offset.saturating_add(HEADER_LEN as u64).saturating_add(len)
}

/// As much of that chunk's payload as `file` has.
pub fn payload_range(file: &[u8], offset: u64, len: u64) -> Range<usize> {
    let clip = |offset: u64| offset.min(file.len() as u64) as usize;
    clip(end_of(offset, 0))..clip(end_of(offset, len))
}

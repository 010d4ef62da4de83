//! The first eight bytes of a buffer, which say how to read the rest.

use crate::Generation;
use crate::bits::field;

pub(crate) const HEADER_BYTES: usize = 8;

/// The hardware writes whole blocks of this size.
pub(crate) const BLOCK_BYTES: usize = 32;

/// Why bytes cannot be decoded at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotATrace {
    #[error("it has {bytes} bytes, and the header of a thread trace alone has 8")]
    TooShort { bytes: usize },
    #[error("it begins with {header:#018x}, which is not a thread trace header of gfx9 to gfx12")]
    UnknownHeader { header: u64 },
    #[error("it is from gfx1250, whose tokens this release does not decode yet")]
    NewerChip,
}

/// Whether a buffer of `bytes` is as long as the hardware could have left it.
pub fn ends_on_a_block(generation: Generation, bytes: usize) -> bool {
    // The header of a gfx9 buffer is the recorder's, and no part of a block.
    let before_blocks = if generation == Generation::Gfx9 { HEADER_BYTES } else { 0 };
    bytes % BLOCK_BYTES == before_blocks
}

/// The generation that wrote `bytes`. A gfx9 buffer must begin with its recorder's header.
pub fn generation_of(bytes: &[u8]) -> Result<Generation, NotATrace> {
    let header = bytes.first_chunk().ok_or(NotATrace::TooShort { bytes: bytes.len() })?;
    let header = u64::from_le_bytes(*header);
    if matches!(field(header, 0, 12), 0 | 0x11) && matches!(field(header, 13, 15), 4..=6) {
        return Ok(Generation::Gfx9);
    }
    match (field(header, 0, 6), field(header, 7, 12)) {
        (0x11, 1 | 2) => Ok(Generation::Gfx10),
        (0x11, 3) => Ok(Generation::Gfx11),
        (0x11, 4) => Ok(Generation::Gfx12),
        (0x11, 5) => Err(NotATrace::NewerChip),
        _ => Err(NotATrace::UnknownHeader { header }),
    }
}

//! Scratch memory. Each wave keeps its own, laid out as on hardware: a row holds one dword of
//! every lane. It grows as it is written, so a dynamic stack needs no size in advance.

use std::ops::Range;

use crate::{FaultCause, LANES, MemoryFault, PRIVATE_APERTURE};

/// The most scratch that the hardware can give a lane.
const MAX_BYTES_PER_LANE: u64 = 128 << 10;
const ROW_BYTES: usize = 4 * LANES;

/// Splits `length` bytes at `offset` of a lane's stack at each dword. Each piece is where it
/// starts in the wave's scratch, and which of the bytes it holds.
pub fn pieces(
    lane: usize,
    offset: u64,
    length: usize,
) -> Result<impl Iterator<Item = (usize, Range<usize>)>, MemoryFault> {
    if offset + length as u64 > MAX_BYTES_PER_LANE {
        return Err(MemoryFault {
            address: PRIVATE_APERTURE | offset,
            cause: FaultCause::Aperture,
        });
    }
    let mut done = 0;
    Ok(std::iter::from_fn(move || {
        let at = offset as usize + done;
        let part = done..length.min(done + 4 - at % 4);
        done = part.end;
        (!part.is_empty()).then_some((at / 4 * ROW_BYTES + lane * 4 + at % 4, part))
    }))
}

pub fn read(scratch: &[u8], lane: usize, offset: u64, into: &mut [u8]) -> Result<(), MemoryFault> {
    for (start, part) in pieces(lane, offset, into.len())? {
        match scratch.get(start..start + part.len()) {
            Some(bytes) => into[part].copy_from_slice(bytes),
            None => into[part].fill(0),
        }
    }
    Ok(())
}

pub fn write(
    scratch: &mut Vec<u8>,
    lane: usize,
    offset: u64,
    bytes: &[u8],
) -> Result<(), MemoryFault> {
    for (start, part) in pieces(lane, offset, bytes.len())? {
        if scratch.len() <= start {
            scratch.resize((start + 1).next_multiple_of(ROW_BYTES), 0);
        }
        scratch[start..start + part.len()].copy_from_slice(&bytes[part]);
    }
    Ok(())
}

//! Scratch memory. Each wave keeps its own, laid out as on hardware: a row holds one dword of
//! every lane. It grows as it is written, so a dynamic stack needs no size in advance.

use std::ops::Range;

use crate::{FaultCause, LANES, MemoryFault, PRIVATE_APERTURE, Wave, mask};

/// The most scratch that the hardware can give a lane.
const MAX_BYTES_PER_LANE: u64 = 128 << 10;
const ROW_BYTES: usize = 4 * LANES;

/// The address by which the caches know byte `offset` of a lane's stack. As on hardware, the waves
/// that use one slot in turn use the same addresses.
#[inline(always)]
pub fn cached_address(wave: &Wave, lane: usize, offset: u64) -> u64 {
    // These bits of HW_ID name the slot, the SIMD, the unit and its engine.
    let slot = u64::from(wave.hw_id & 0xffff);
    let start = PRIVATE_APERTURE + slot * MAX_BYTES_PER_LANE * LANES as u64;
    let offset = offset % MAX_BYTES_PER_LANE;
    start + offset / 4 * ROW_BYTES as u64 + 4 * lane as u64 + offset % 4
}

/// Splits `length` bytes at `offset` of a lane's stack at each dword. Each piece is where it
/// starts in the wave's scratch, and which of the bytes it holds.
fn pieces(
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

/// Where the rows start that hold `bytes` at the offset that all of `lanes` share, if they do and
/// these are whole dwords. This is how most locals and all spills are reached.
#[inline(always)]
pub fn shared_rows(offsets: &[u64; LANES], lanes: u64, bytes: usize) -> Option<usize> {
    let offset = offsets[mask::lanes(lanes).next()?];
    let whole =
        (offset | bytes as u64).is_multiple_of(4) && offset + bytes as u64 <= MAX_BYTES_PER_LANE;
    (whole && mask::of(|lane| offsets[lane] != offset) & lanes == 0)
        .then_some(offset as usize * LANES)
}

pub fn read_rows<const N: usize>(scratch: &[u8], start: usize, lanes: u64, data: &mut [[u8; N]]) {
    for dword in 0..N / 4 {
        let row = scratch.get(start + dword * ROW_BYTES..).and_then(<[u8]>::first_chunk);
        let row = row.unwrap_or(&[0; ROW_BYTES]).as_chunks::<4>().0;
        mask::for_each(lanes, |lane| data[lane][4 * dword..][..4].copy_from_slice(&row[lane]));
    }
}

pub fn write_rows<const N: usize>(
    scratch: &mut Vec<u8>,
    start: usize,
    lanes: u64,
    data: &[[u8; N]],
) {
    scratch.resize(scratch.len().max(start + N * LANES), 0);
    for dword in 0..N / 4 {
        let row = &mut scratch[start + dword * ROW_BYTES..].as_chunks_mut::<4>().0[..LANES];
        mask::for_each(lanes, |lane| row[lane].copy_from_slice(&data[lane][4 * dword..][..4]));
    }
}

//! Moves the bytes of many lanes to and from global memory, LDS and scratch.

use std::ops::Range;

use super::banks::Banks;
use super::listing::list;
use super::{Addresses, Group, private};
use crate::instruction::Machine;
use crate::{Access, AccessKind, Arch, FaultCause, LANES, Memory, MemoryFault, Space, Wave, mask};

const MAX_BYTES_PER_LANE: usize = 16;

/// Scattered loads that span no more than a page are served by one read. It touches no page that
/// the lanes would not.
const WINDOW_BYTES: usize = 4096;

/// Temporaries of one memory instruction.
#[repr(align(64))]
pub struct Staging {
    /// The data of lane 0, then of lane 1, with no gaps.
    pub data: [u8; LANES * MAX_BYTES_PER_LANE],
    window: [u8; WINDOW_BYTES],
    pub(super) banks: Banks,
}

impl Staging {
    pub fn new(arch: Arch) -> Self {
        Self { data: [0; _], window: [0; _], banks: Banks::new(&arch.rates().lds_banks) }
    }
}

/// Reads `N` bytes for each lane into the staging area.
#[inline(always)]
pub fn read<const N: usize>(
    addresses: &Addresses,
    wave: &Wave,
    machine: &mut Machine,
) -> Result<(), MemoryFault> {
    let Some(run) = addresses.as_one_run(N) else {
        list(addresses, N, AccessKind::Read, wave, machine);
        return read_scattered::<N>(addresses, wave, machine);
    };
    machine.accesses.push(Access::Memory(run));
    machine.memory.read(run.address, &mut machine.staging.data[..N * LANES])
}

/// Writes `N` bytes for each lane from the staging area. Where lanes collide, the last wins.
#[inline(always)]
pub fn write<const N: usize>(
    addresses: &Addresses,
    wave: &mut Wave,
    machine: &mut Machine,
) -> Result<(), MemoryFault> {
    let Some(run) = addresses.as_one_run(N) else {
        list(addresses, N, AccessKind::Write, wave, machine);
        return write_scattered::<N>(addresses, wave, machine);
    };
    machine.accesses.push(Access::Memory(run));
    machine.memory.write(run.address, &machine.staging.data[..N * LANES])
}

#[inline(always)]
fn read_scattered<const N: usize>(
    addresses: &Addresses,
    wave: &Wave,
    machine: &mut Machine,
) -> Result<(), MemoryFault> {
    let Staging { data, window, .. } = machine.staging;
    let data = &mut data.as_chunks_mut::<N>().0[..LANES];
    let of_lane = &addresses.of_lane;
    let first = addresses.groups[0];
    if first.lanes != wave.exec() || first.max_bytes < N {
        data.fill([0; N]);
    }
    for Group { space, lanes, max_bytes } in addresses.groups() {
        let bytes = N.min(max_bytes);
        match space {
            Space::Global if bytes == N => {
                read_global(machine.memory, of_lane, lanes, data, window)?
            }
            Space::Global => mask::lanes(lanes).try_for_each(|lane| {
                machine.memory.read(of_lane[lane], &mut data[lane][..bytes])
            })?,
            Space::Lds => gather(machine.lds, of_lane, 0, lanes, data),
            Space::Private if let Some(start) = private::shared_rows(of_lane, lanes, N) => {
                private::read_rows(&wave.scratch, start, lanes, data)
            }
            Space::Private => mask::lanes(lanes).try_for_each(|lane| {
                private::read(&wave.scratch, lane, of_lane[lane], &mut data[lane])
            })?,
        }
    }
    Ok(())
}

/// Like [`write`], but lists no access.
#[inline(always)]
pub fn write_scattered<const N: usize>(
    addresses: &Addresses,
    wave: &mut Wave,
    machine: &mut Machine,
) -> Result<(), MemoryFault> {
    let data = &machine.staging.data.as_chunks::<N>().0[..LANES];
    let of_lane = &addresses.of_lane;
    for Group { space, lanes, max_bytes } in addresses.groups() {
        let bytes = N.min(max_bytes);
        match space {
            Space::Global if bytes == N => runs(of_lane, lanes, N).try_for_each(|run| {
                machine.memory.write(of_lane[run.start], data[run].as_flattened())
            })?,
            Space::Global => mask::lanes(lanes)
                .try_for_each(|lane| machine.memory.write(of_lane[lane], &data[lane][..bytes]))?,
            Space::Lds => mask::for_each(lanes, |lane| {
                let rest = machine.lds.get_mut(of_lane[lane] as usize..);
                if let Some(place) = rest.and_then(<[u8]>::first_chunk_mut) {
                    *place = data[lane];
                }
            }),
            Space::Private if let Some(start) = private::shared_rows(of_lane, lanes, N) => {
                private::write_rows(&mut wave.scratch, start, lanes, data)
            }
            Space::Private => mask::lanes(lanes).try_for_each(|lane| {
                private::write(&mut wave.scratch, lane, of_lane[lane], &data[lane])
            })?,
        }
    }
    Ok(())
}

/// Replaces the `bytes` at one lane's address by `change(old)`, and returns `old`.
pub fn update(
    (space, lane, address): (Space, usize, u64),
    bytes: usize,
    change: &dyn Fn(u64) -> u64,
    wave: &mut Wave,
    machine: &mut Machine,
) -> Result<u64, MemoryFault> {
    let mut old = [0; 8];
    let new = |old| change(u64::from_le_bytes(old)).to_le_bytes();
    match space {
        Space::Global if !address.is_multiple_of(bytes as u64) => {
            return Err(MemoryFault { address, cause: FaultCause::Misaligned });
        }
        Space::Global => return machine.memory.update(address, bytes, change),
        Space::Lds => {
            if let Some(place) = machine.lds.get_mut(address as usize..address as usize + bytes) {
                old[..bytes].copy_from_slice(place);
                place.copy_from_slice(&new(old)[..bytes]);
            }
        }
        Space::Private => {
            private::read(&wave.scratch, lane, address, &mut old[..bytes])?;
            private::write(&mut wave.scratch, lane, address, &new(old)[..bytes])?;
        }
    }
    Ok(u64::from_le_bytes(old))
}

#[inline(always)]
fn read_global<const N: usize>(
    memory: &mut dyn Memory,
    of_lane: &[u64; LANES],
    lanes: u64,
    data: &mut [[u8; N]],
    window: &mut [u8; WINDOW_BYTES],
) -> Result<(), MemoryFault> {
    let bounds =
        |(low, high): (u64, u64), lane: usize| (low.min(of_lane[lane]), high.max(of_lane[lane]));
    let (low, high) = mask::lanes(lanes).fold((u64::MAX, 0), bounds);
    if let Some(window) = window.get_mut(..((high - low) as usize).saturating_add(N))
        && memory.read(low, window).is_ok()
    {
        gather(window, of_lane, low, lanes, data);
        return Ok(());
    }
    runs(of_lane, lanes, N)
        .try_for_each(|run| memory.read(of_lane[run.start], data[run].as_flattened_mut()))
}

/// Reads from `source`, which starts at address `base`. What lies outside it is zero.
#[inline(always)]
fn gather<const N: usize>(
    source: &[u8],
    of_lane: &[u64; LANES],
    base: u64,
    lanes: u64,
    data: &mut [[u8; N]],
) {
    mask::for_each(lanes, |lane| {
        let rest = source.get((of_lane[lane] - base) as usize..);
        data[lane] = rest.and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N]);
    });
}

/// The ranges of active lanes whose addresses follow one another.
#[inline(always)]
pub fn runs(
    of_lane: &[u64; LANES],
    lanes: u64,
    bytes: usize,
) -> impl Iterator<Item = Range<usize>> {
    let follows =
        |lane: usize| of_lane[lane] == of_lane[lane.max(1) - 1].wrapping_add(bytes as u64);
    let continuing = mask::of(follows) & lanes & lanes << 1;
    mask::lanes(lanes & !continuing)
        .map(move |start| start..start + 1 + (continuing >> start >> 1).trailing_ones() as usize)
}

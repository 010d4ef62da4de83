//! Moves data between vector registers and memory, whatever the format that gave the addresses.

use super::atomic::Atomic;
use super::{Addresses, listing, spaces};
use crate::instruction::Machine;
use crate::operand::{Register, ZEROS};
use crate::value::sign_extend;
use crate::{AccessKind, LANES, MemoryFault, Row, Space, Wave, join, mask, split};

#[derive(Clone, Copy)]
pub enum Transfer {
    Load {
        item: Item,
        to: Register,
    },
    /// A load that goes to LDS, lane after lane from the address in M0 plus `offset`.
    LoadToLds {
        item: Item,
        offset: u32,
    },
    Store {
        item: Item,
        from: Register,
    },
    Update {
        atomic: Atomic,
        data: [Register; 2],
        old_to: Option<Register>,
    },
}

/// What each lane loads or stores.
#[derive(Clone, Copy)]
pub struct Item {
    pub bytes: usize,
    signed: bool,
    /// For the `d16` forms, the bit at which the register's half starts.
    half: Option<u32>,
}

impl Item {
    /// From the end of a name such as `global_load_sbyte_d16_hi` or `ds_read_b128`.
    pub fn named(name: &str) -> Option<Self> {
        let (size, rest) = name.split_once('_').unwrap_or((name, ""));
        let half = match rest {
            "" => None,
            "d16" => Some(0),
            "d16_hi" => Some(16),
            _ => return None,
        };
        let bytes = match size {
            "byte" | "ubyte" | "sbyte" | "b8" | "u8" | "i8" => 1,
            "short" | "ushort" | "sshort" | "b16" | "u16" | "i16" => 2,
            "dword" | "b32" => 4,
            "dwordx2" | "b64" => 8,
            "dwordx3" | "b96" => 12,
            "dwordx4" | "b128" => 16,
            _ => return None,
        };
        Some(Self { bytes, signed: matches!(size, "sbyte" | "sshort" | "i8" | "i16"), half })
    }

    pub fn dwords(self) -> usize {
        self.bytes.div_ceil(4)
    }
}

/// Calls `function::<N>` with the item's size as a constant, which makes each lane's copy one move.
macro_rules! for_size {
    ($item:expr, $function:ident($($argument:expr),*)) => {
        match $item.bytes {
            1 => $function::<1>($($argument),*),
            2 => $function::<2>($($argument),*),
            4 => $function::<4>($($argument),*),
            8 => $function::<8>($($argument),*),
            12 => $function::<12>($($argument),*),
            _ => $function::<16>($($argument),*),
        }
    };
}

impl Transfer {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Load { item, .. } | Self::LoadToLds { item, .. } | Self::Store { item, .. } => {
                item.bytes
            }
            Self::Update { atomic, .. } => atomic.bytes,
        }
    }

    #[inline(always)]
    pub fn execute(
        &self,
        addresses: &Addresses,
        wave: &mut Wave,
        machine: &mut Machine,
    ) -> Result<(), MemoryFault> {
        match *self {
            Self::Load { item, to } => for_size!(item, load(item, to, addresses, wave, machine)),
            Self::LoadToLds { item, offset } => {
                for_size!(item, load_to_lds(item, offset, addresses, wave, machine))
            }
            Self::Store { item, from } => {
                for_size!(item, store(item, from, addresses, wave, machine))
            }
            Self::Update { atomic, data, old_to } => {
                update(atomic, data, old_to, addresses, wave, machine)
            }
        }
    }

    pub fn kind(&self) -> AccessKind {
        match self {
            Self::Load { .. } | Self::LoadToLds { .. } => AccessKind::Read,
            Self::Store { .. } => AccessKind::Write,
            Self::Update { .. } => AccessKind::Atomic,
        }
    }
}

/// Dword `index` of each lane's staged item, extended if the item is smaller.
#[inline(always)]
fn staged_row<const N: usize>(item: Item, index: usize, machine: &Machine) -> Row {
    let staged = &machine.staging.data.as_chunks::<N>().0[..LANES];
    let mut row = ZEROS;
    for (value, bytes) in row.iter_mut().zip(staged) {
        let mut dword = [0; 4];
        dword[..N.min(4)].copy_from_slice(&bytes[4 * index..][..N.min(4)]);
        *value = u32::from_le_bytes(dword);
    }
    if N < 4 && item.signed {
        row.iter_mut().for_each(|value| *value = sign_extend(*value, 8 * N as u32) as u32);
    }
    row
}

crate::vectorised! {
    fn load<const N: usize>(
        item: Item,
        to: Register,
        addresses: &Addresses,
        wave: &mut Wave,
        machine: &mut Machine,
    ) -> Result<(), MemoryFault> {
        spaces::read::<N>(addresses, wave, machine)?;
        for index in 0..N.div_ceil(4) {
            let mut row = staged_row::<N>(item, index, machine);
            // These chips protect registers with ECC, so a load always writes whole dwords, and a
            // `d16` load clears the other half. Tensile's kernels rely on that. Compilers assume
            // that the half is kept only for `sramecc-`, which the runtime refuses to load here.
            if let Some(low) = item.half {
                for value in &mut row {
                    *value = (*value & 0xffff) << low;
                }
            }
            wave.write_row(to.plus(index), &row, wave.exec());
        }
        Ok(())
    }
}

fn load_to_lds<const N: usize>(
    item: Item,
    offset: u32,
    addresses: &Addresses,
    wave: &mut Wave,
    machine: &mut Machine,
) -> Result<(), MemoryFault> {
    spaces::read::<N>(addresses, wave, machine)?;
    let start = (wave.m0() & 0x3_ffff).wrapping_add(offset) as usize;
    let stride = N.next_power_of_two().max(4);

    let places = Addresses::all_in(Space::Lds, wave.exec(), |lane| (start + lane * stride) as u64);
    if N >= 4 {
        return spaces::write_scattered::<N>(&places, wave, machine);
    }
    let extended = staged_row::<N>(item, 0, machine).map(u32::to_le_bytes);
    machine.staging.data[..4 * LANES].copy_from_slice(extended.as_flattened());
    spaces::write_scattered::<4>(&places, wave, machine)
}

crate::vectorised! {
    fn store<const N: usize>(
        item: Item,
        from: Register,
        addresses: &Addresses,
        wave: &mut Wave,
        machine: &mut Machine,
    ) -> Result<(), MemoryFault> {
        let low = if N < 4 { item.half.unwrap_or(0) } else { 0 };
        for index in 0..N.div_ceil(4) {
            let staged = machine.staging.data.as_chunks_mut::<N>().0;
            for (bytes, value) in staged.iter_mut().zip(wave.row(from.plus(index))) {
                let dword = (value >> low).to_le_bytes();
                bytes[4 * index..][..N.min(4)].copy_from_slice(&dword[..N.min(4)]);
            }
        }
        spaces::write::<N>(addresses, wave, machine)
    }
}

fn update(
    Atomic { bytes, combine }: Atomic,
    data: [Register; 2],
    old_to: Option<Register>,
    addresses: &Addresses,
    wave: &mut Wave,
    machine: &mut Machine,
) -> Result<(), MemoryFault> {
    listing::list(addresses, bytes, AccessKind::Atomic, wave, machine);
    let mut old = [ZEROS; 2];
    for group in addresses.groups().filter(|group| group.max_bytes >= bytes) {
        for lane in mask::lanes(group.lanes) {
            let [first, second] = data.map(|register| {
                let high = if bytes == 8 { wave.row(register.plus(1))[lane] } else { 0 };
                join(wave.row(register)[lane], high)
            });
            let place = (group.space, lane, addresses.of_lane[lane]);
            let change = |old| combine(old, first, second);
            [old[0][lane], old[1][lane]] =
                split(spaces::update(place, bytes, &change, wave, machine)?);
        }
    }
    if let Some(register) = old_to {
        for (index, row) in old.iter().enumerate().take(bytes / 4) {
            wave.write_row(register.plus(index), row, wave.exec());
        }
    }
    Ok(())
}

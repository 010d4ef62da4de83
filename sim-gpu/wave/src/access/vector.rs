//! `flat_*`, `global_*`, `scratch_*` and `buffer_*`.

use wavetap_isa::Encoding;

use super::atomic::Atomic;
use super::buffer::BufferAddress;
use super::transfer::{Item, Transfer};
use super::{Addresses, Group};
use crate::instruction::{Fields, Machine};
use crate::operand::{Register, ZEROS};
use crate::value::sign_extend;
use crate::{
    AccessKind, Arch, MemoryFault, PRIVATE_APERTURE, SHARED_APERTURE, Space, Wave, join, mask,
};

pub enum VectorAccess {
    /// Writes back or invalidates caches. Memory here is always coherent.
    CacheControl,
    Data {
        address: Address,
        transfer: Transfer,
    },
}

pub enum Address {
    /// In whichever space its aperture says.
    Flat {
        pair: Register,
        offset: i64,
    },
    /// A 64-bit address in each lane, or with a scalar base a 32-bit offset.
    Global {
        vector: Register,
        base: Option<usize>,
        offset: i64,
    },
    Scratch {
        vector: Option<Register>,
        base: Option<usize>,
        offset: u32,
    },
    Buffer(BufferAddress),
}

/// The value of SADDR that means no register.
const OFF: usize = 0x7f;

impl VectorAccess {
    pub fn decode(fields: &Fields) -> Option<Self> {
        let name = fields.name.split_once('_')?.1;
        if name.starts_with("wb") || name.starts_with("inv") {
            return Some(Self::CacheControl);
        }
        let buffer = fields.encoding == Encoding::Mubuf;
        let register = |low| Register::new(fields.get(low, 8), fields.flag(55));
        let (data, destination) = (register(40), register(if buffer { 40 } else { 56 }));
        let offset = match fields.encoding {
            Encoding::Global | Encoding::Scratch => sign_extend(fields.get(0, 13), 13),
            _ => fields.get(0, 12) as i32,
        };
        let lds_bit =
            if buffer { fields.flag(16) } else { fields.arch == Arch::Gfx90a && fields.flag(13) };

        let transfer = match name.split_once('_')? {
            ("load", item) if lds_bit || item.starts_with("lds_") => {
                let item = Item::named(item.trim_start_matches("lds_"))?;
                Transfer::LoadToLds { item, offset: offset as u32 }
            }
            ("load", item) => Transfer::Load { item: Item::named(item)?, to: destination },
            ("store", item) => Transfer::Store { item: Item::named(item)?, from: data },
            ("atomic", operation) => {
                let atomic = Atomic::of_memory(operation)?;
                let old_to = fields.flag(if buffer { 14 } else { 16 }).then_some(destination);
                Transfer::Update { atomic, data: [data, data.plus(atomic.bytes / 4)], old_to }
            }
            _ => return None,
        };

        let vector = Register::vgpr(fields.get(32, 8));
        let base = Some(fields.get(48, 7) as usize).filter(|&base| base != OFF);
        let address = match fields.encoding {
            Encoding::Flat => Address::Flat { pair: vector, offset: offset.into() },
            Encoding::Global => Address::Global { vector, base, offset: offset.into() },
            Encoding::Scratch => {
                let has_vector =
                    if fields.arch == Arch::Gfx90a { base.is_none() } else { fields.flag(13) };
                Address::Scratch {
                    vector: has_vector.then_some(vector),
                    base,
                    offset: offset as u32,
                }
            }
            _ => Address::Buffer(BufferAddress::decode(fields)?),
        };
        Some(Self::Data { address, transfer })
    }

    pub fn kind(&self) -> AccessKind {
        match self {
            Self::CacheControl => AccessKind::Write,
            Self::Data { transfer, .. } => transfer.kind(),
        }
    }

    #[inline(always)]
    pub fn execute(&self, wave: &mut Wave, machine: &mut Machine) -> Result<(), MemoryFault> {
        match self {
            Self::CacheControl => Ok(()),
            Self::Data { address, transfer } => {
                transfer.execute(&address.of_lanes(transfer.bytes(), wave), wave, machine)
            }
        }
    }
}

impl Address {
    #[inline(always)]
    fn of_lanes(&self, bytes: usize, wave: &Wave) -> Addresses {
        let exec = wave.exec();
        let pairs = |pair: Register, offset: i64| {
            let (low, high) = (wave.row(pair), wave.row(pair.plus(1)));
            move |lane: usize| join(low[lane], high[lane]).wrapping_add_signed(offset)
        };
        match *self {
            Self::Global { vector, base: None, offset } => {
                Addresses::all_in(Space::Global, exec, pairs(vector, offset))
            }
            Self::Global { vector, base: Some(base), offset } => {
                let base = wave.sgpr_pair(base).wrapping_add_signed(offset);
                let offsets = wave.row(vector);
                let of_lane = |lane: usize| base.wrapping_add(offsets[lane].into());
                Addresses::all_in(Space::Global, exec, of_lane)
            }
            Self::Scratch { vector, base, offset } => {
                let base = base.map_or(0, |base| wave.sgprs[base]).wrapping_add(offset);
                let offsets = vector.map_or(&ZEROS, |vector| wave.row(vector));
                let of_lane = |lane: usize| base.wrapping_add(offsets[lane]).into();
                Addresses::all_in(Space::Private, exec, of_lane)
            }
            Self::Flat { pair, offset } => {
                // The aperture is chosen before the offset is added.
                let high = wave.row(pair.plus(1));
                let within =
                    |aperture: u64| exec & mask::of(|lane| high[lane] == (aperture >> 32) as u32);
                let (shared, private) = (within(SHARED_APERTURE), within(PRIVATE_APERTURE));
                let global = exec & !(shared | private);
                let mut addresses = Addresses::all_in(Space::Global, global, pairs(pair, offset));
                addresses.groups[1] = Group::whole(Space::Lds, shared);
                addresses.groups[2] = Group::whole(Space::Private, private);
                mask::for_each(shared | private, |lane| {
                    addresses.of_lane[lane] &= u64::from(u32::MAX)
                });
                addresses
            }
            Self::Buffer(ref buffer) => buffer.addresses(bytes, wave),
        }
    }
}

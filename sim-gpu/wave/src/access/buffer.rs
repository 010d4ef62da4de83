//! Addresses of `buffer_*` instructions, which go through a resource in four scalar registers.

use super::{Addresses, Group};
use crate::instruction::Fields;
use crate::operand::{Register, Uniform, ZEROS};
use crate::value::Kind;
use crate::{LANES, Row, Space, Wave, bits, each_lane, join, mask};

const SWIZZLE_ENABLE: u32 = 1 << 31;
const ADD_TID_ENABLE: u32 = 1 << 23;
const INDEX_STRIDE_64: u32 = 3 << 21;

/// The resource through which gfx90a code reaches scratch. Its base is the wave's own.
pub const SCRATCH_RESOURCE: [u32; 4] =
    [0, SWIZZLE_ENABLE, u32::MAX, ADD_TID_ENABLE | INDEX_STRIDE_64];

pub struct BufferAddress {
    resource: usize,
    index: Option<Register>,
    offset: Option<Register>,
    scalar_offset: Uniform,
    immediate: u32,
}

/// The fields of a buffer resource, which the manuals also call a V#.
pub struct Resource {
    pub base: u64,
    stride: u64,
    records: u64,
    /// For a swizzled buffer, how many records have their dwords interleaved.
    interleaved: Option<u64>,
    adds_lane: bool,
    /// A resource without a data format is unbound: nothing is in its range.
    is_bound: bool,
}

impl Resource {
    #[inline]
    pub fn read(wave: &Wave, first: usize) -> Self {
        let words = [0, 1, 2, 3].map(|index| wave.sgprs[(first + index) % 128]);
        let adds_lane = words[3] & ADD_TID_ENABLE != 0;
        let data_format = bits(words[3], 15, 4);
        let mut stride = bits(words[1], 16, 14);
        if adds_lane {
            // A lane's record can be a whole stack, so the format's bits lengthen the stride.
            stride |= data_format << 14;
        }
        Self {
            base: join(words[0], bits(words[1], 0, 16)),
            stride: stride.into(),
            records: words[2].into(),
            interleaved: (words[1] & SWIZZLE_ENABLE != 0).then(|| 8 << bits(words[3], 21, 2)),
            adds_lane,
            is_bound: adds_lane || data_format != 0,
        }
    }

    /// The limit for `s_buffer_*`, which have no index and count records in bytes.
    pub fn size_bytes(&self) -> u64 {
        self.records * self.stride.max(1)
    }

    /// How far from the base byte `offset` of record `index` lies.
    fn position(&self, index: u64, offset: u64) -> u64 {
        let Some(count) = self.interleaved else {
            return index * self.stride + offset;
        };
        let group_start = index / count * self.stride * count;
        let dword_start = (offset / 4 * count + index % count) * 4;
        group_start + dword_start + offset % 4
    }

    /// How many bytes a lane may touch. `offset` includes the scalar offset: AMD's manuals leave
    /// it out of the check, but the chips count it, and Tensile relies on that at a matrix's edge.
    fn room(&self, index: Option<u32>, offset: u64) -> u64 {
        if !self.is_bound {
            return 0;
        }
        if self.adds_lane {
            return u64::MAX;
        }
        match index {
            Some(index) if self.stride != 0 => {
                if u64::from(index) < self.records {
                    u64::MAX
                } else {
                    0
                }
            }
            // Without an index the limit is in bytes. A stride then only tunes the cache.
            _ => self.records.saturating_sub(offset),
        }
    }
}

impl BufferAddress {
    pub fn decode(fields: &Fields) -> Option<Self> {
        let (first, has_index) = (Register::vgpr(fields.get(32, 8)), fields.flag(13));
        Some(Self {
            resource: 4 * fields.get(48, 5) as usize,
            index: has_index.then_some(first),
            offset: fields.flag(12).then(|| first.plus(has_index.into())),
            scalar_offset: Uniform::decode(fields.get(56, 8), Kind::B32, None)?,
            immediate: fields.get(0, 12),
        })
    }

    #[inline(always)]
    pub fn addresses(&self, bytes: usize, wave: &Wave) -> Addresses {
        let resource = Resource::read(wave, self.resource);
        let row =
            |register: Option<Register>| register.map_or(&ZEROS, |register| wave.row(register));
        let offsets = each_lane(row(self.offset), |offset| offset.wrapping_add(self.immediate));
        let scalar_offset = u64::from(self.scalar_offset.read(wave) as u32);
        let base = resource.base + scalar_offset;

        if resource.adds_lane && resource.interleaved == Some(LANES as u64) && resource.stride == 0
        {
            // The stack pointer counts the bytes of all lanes.
            let frame = (base / LANES as u64) as u32;
            let of_lane = |lane: usize| frame.wrapping_add(offsets[lane]).into();
            return Addresses::all_in(Space::Private, wave.exec(), of_lane);
        }

        // Most buffers are plain arrays of bytes.
        if self.index.is_none()
            && resource.is_bound
            && !resource.adds_lane
            && resource.interleaved.is_none()
        {
            let limit = resource.records.saturating_sub(scalar_offset) as u32;
            let rooms = each_lane(&offsets, |offset| limit.saturating_sub(offset));
            return in_range(
                &each_lane(&offsets, |offset| base + u64::from(offset)),
                &rooms,
                bytes,
                wave,
            );
        }

        let indices = row(self.index);
        let (mut of_lane, mut rooms) = ([0; LANES], [0; LANES]);
        for lane in 0..LANES {
            let own_index = if resource.adds_lane { lane as u64 } else { 0 };
            let offset = u64::from(offsets[lane]);
            of_lane[lane] = base + resource.position(u64::from(indices[lane]) + own_index, offset);
            let index = self.index.is_some().then_some(indices[lane]);
            rooms[lane] = resource.room(index, scalar_offset + offset).min(u32::MAX.into()) as u32;
        }
        in_range(&of_lane, &rooms, bytes, wave)
    }
}

/// Groups the active lanes by how many of their `bytes` lie in the buffer, which has `rooms` bytes from
/// each address on. The range is checked dword by dword, so a lane at the end may get part of its item.
#[inline(always)]
fn in_range(of_lane: &[u64; LANES], rooms: &Row, bytes: usize, wave: &Wave) -> Addresses {
    let with_room = |bytes: usize| wave.exec() & mask::of(|lane| rooms[lane] >= bytes as u32);
    let mut addresses = Addresses::all_in(Space::Global, with_room(bytes), |lane| of_lane[lane]);
    if addresses.groups[0].lanes != wave.exec() {
        for dwords in 1..bytes / 4 {
            let lanes = with_room(4 * dwords) & !with_room(4 * dwords + 4);
            addresses.groups[dwords] = Group { space: Space::Global, lanes, max_bytes: 4 * dwords };
        }
    }
    addresses
}

//! Data-parallel primitives: the first source comes from another lane.

use crate::instruction::Fields;
use crate::wave::AlignedRow;
use crate::{LANES, bits, mask};

pub struct Dpp {
    /// The lane that each lane reads, if there is one.
    from: [Option<u8>; LANES],
    /// The lanes that the row and bank masks allow to write.
    enabled: u64,
    /// BOUND_CTRL: a lane whose source is missing or inactive reads zero instead of sitting out.
    missing_is_zero: bool,
}

impl Dpp {
    pub fn decode(fields: &Fields) -> Option<Self> {
        let control = fields.get(40, 9);
        let mut from = [None; LANES];
        for (lane, source) in (0..).zip(&mut from) {
            *source = source_lane(control, lane)?.map(|source| source as u8);
        }
        let (banks, rows) = (fields.get(56, 4), fields.get(60, 4));
        let enabled = mask::of(|lane| rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 == 1);
        Some(Self { from, enabled, missing_is_zero: fields.flag(51) })
    }

    /// Moves the values in `rows` between lanes, and returns the lanes that go on to write.
    pub fn permute(&self, rows: &mut [AlignedRow; 2], exec: u64) -> u64 {
        let active = |lane: usize| self.from[lane].map(usize::from).filter(|&n| mask::has(exec, n));
        for AlignedRow(row) in rows {
            *row = std::array::from_fn(|lane| active(lane).map_or(0, |source| row[source]));
        }
        exec & self.enabled & mask::of(|lane| self.missing_is_zero || active(lane).is_some())
    }
}

/// `None` for a reserved `control`; `Some(None)` for a lane that has no source.
fn source_lane(control: u32, lane: u32) -> Option<Option<u32>> {
    let (row, place, amount) = (lane & !15, lane & 15, control & 15);
    Some(match control {
        0..=0xff => Some(lane & !3 | bits(control, 2 * (lane & 3), 2)), // quad_perm
        0x101..=0x10f => (place + amount < 16).then_some(lane + amount), // row_shl
        0x111..=0x11f => place.checked_sub(amount).map(|place| row + place), // row_shr
        0x121..=0x12f => Some(row + (place + 16 - amount) % 16),        // row_ror
        0x130 => (lane < 63).then_some(lane + 1),                       // wave_shl
        0x134 => Some((lane + 1) % 64),                                 // wave_rol
        0x138 => lane.checked_sub(1),                                   // wave_shr
        0x13c => Some((lane + 63) % 64),                                // wave_ror
        0x140 => Some(lane ^ 15),                                       // row_mirror
        0x141 => Some(lane ^ 7),                                        // row_half_mirror
        0x142 => row.checked_sub(1),                                    // row_bcast:15
        0x143 => (lane >= 32).then_some(31),                            // row_bcast:31
        0x150..=0x15f => Some(row + amount),                            // row_newbcast
        _ => return None,
    })
}

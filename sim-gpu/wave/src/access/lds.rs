//! `ds_*`: LDS, and the permutations that borrow its crossbar.

use super::atomic::Atomic;
use super::transfer::{Item, Transfer};
use super::transpose::Transposition;
use super::{Addresses, spaces};
use crate::instruction::{Fields, Machine};
use crate::operand::{Register, ZEROS};
use crate::wave::AlignedRow;
use crate::{AccessKind, LANES, MemoryFault, Row, Space, Wave, bits, mask};

pub enum LdsAccess {
    Nothing,
    /// One transfer or, for `read2` and its kin, two; each with its offset. Without an `address`
    /// (`addtid`), lanes take successive dwords from M0.
    Data {
        address: Option<Register>,
        first: (u32, Transfer),
        second: Option<(u32, Transfer)>,
    },
    Transposed {
        address: Register,
        offset: u32,
        read: Transfer,
        transposition: Transposition,
    },
    /// `ds_append` and `ds_consume`: moves one counter by the number of active lanes.
    Count {
        offset: u32,
        step: i64,
        old_to: Register,
    },
    Permute {
        route: Route,
        data: Register,
        to: Register,
    },
}

pub enum Route {
    /// `ds_permute_b32`: each lane says where its value goes, as a byte address.
    Push(Register, u32),
    /// `ds_bpermute_b32`: each lane says where its value comes from.
    Pull(Register, u32),
    /// `ds_swizzle_b32`: a fixed source for each lane.
    Fixed(Box<Row>),
}

impl LdsAccess {
    pub fn decode(fields: &Fields) -> Option<Self> {
        let returns = fields.name.contains("_rtn");
        let name = fields.name.strip_prefix("ds_")?.replace("_rtn", "");
        let register = |low| Register::new(fields.get(low, 8), fields.flag(25));
        let (address, offset) = (Register::vgpr(fields.get(32, 8)), fields.get(0, 16));
        let (data, to) = ([register(40), register(48)], register(56));
        let single =
            |address, transfer| Self::Data { address, first: (offset, transfer), second: None };

        let uses_gds = fields.flag(16);
        let (stem, rest) = name.split_once('_').unwrap_or((&name, ""));
        Some(match stem {
            _ if uses_gds => return None,
            "nop" => Self::Nothing,
            "append" => Self::Count { offset, step: 1, old_to: to },
            "consume" => Self::Count { offset, step: -1, old_to: to },
            "permute" => Self::Permute { route: Route::Push(address, offset), data: data[0], to },
            "bpermute" => Self::Permute { route: Route::Pull(address, offset), data: data[0], to },
            "swizzle" => {
                let sources = std::array::from_fn(|lane| swizzled(offset, lane as u32));
                Self::Permute { route: Route::Fixed(Box::new(sources)), data: register(32), to }
            }
            "read" if let Some((size, element_bits)) = rest.split_once("_tr_b") => {
                let item = Item::named(size)?;
                let transposition = Transposition {
                    registers: to,
                    element_bits: element_bits.parse().ok()?,
                    bits_per_lane: 8 * item.bytes as u32,
                };
                Self::Transposed {
                    address,
                    offset,
                    read: Transfer::Load { item, to },
                    transposition,
                }
            }
            "read" | "write" => {
                let address = (!rest.starts_with("addtid_")).then_some(address);
                let item = Item::named(rest.trim_start_matches("addtid_"))?;
                let (load, store) =
                    (Transfer::Load { item, to }, Transfer::Store { item, from: data[0] });
                single(address, if stem == "read" { load } else { store })
            }
            "read2" | "read2st64" | "write2" | "write2st64" | "wrxchg2" | "wrxchg2st64" => {
                let item = Item::named(rest)?;
                let atomic = Atomic::of_lds(&format!("wrxchg_{rest}"))?;
                let unit = item.bytes as u32 * if stem.ends_with("st64") { 64 } else { 1 };
                let [first, second] = [0, 1].map(|part| {
                    let to = to.plus(part * item.dwords());
                    let transfer = match stem.split_once('2') {
                        Some(("read", _)) => Transfer::Load { item, to },
                        Some(("write", _)) => Transfer::Store { item, from: data[part] },
                        _ => Transfer::Update { atomic, data: [data[part]; 2], old_to: Some(to) },
                    };
                    (bits(offset, 8 * part as u32, 8) * unit, transfer)
                });
                // With equal offsets there is one address, and only the first data is written.
                let is_one_write = stem.starts_with("write") && first.0 == second.0;
                Self::Data {
                    address: Some(address),
                    first,
                    second: (!is_one_write).then_some(second),
                }
            }
            _ => {
                let atomic = Atomic::of_lds(&name)?;
                single(
                    Some(address),
                    Transfer::Update { atomic, data, old_to: returns.then_some(to) },
                )
            }
        })
    }

    pub fn kind(&self) -> AccessKind {
        match self {
            Self::Data { first: (_, transfer), .. } => transfer.kind(),
            Self::Count { .. } => AccessKind::Atomic,
            Self::Nothing | Self::Transposed { .. } | Self::Permute { .. } => AccessKind::Read,
        }
    }

    #[inline(always)]
    pub fn execute(&self, wave: &mut Wave, machine: &mut Machine) -> Result<(), MemoryFault> {
        let (exec, base) = (wave.exec(), wave.m0() & 0xffff);
        match self {
            Self::Nothing => {}
            Self::Data { address, first, second } => {
                // A copy, since the first transfer may overwrite the register.
                let AlignedRow(starts) = &match address {
                    Some(address) => AlignedRow(*wave.row(*address)),
                    None => AlignedRow(std::array::from_fn(|lane| base + 4 * lane as u32)),
                };
                for (offset, transfer) in [first].into_iter().chain(second) {
                    let address = |lane: usize| starts[lane].wrapping_add(*offset).into();
                    transfer.execute(
                        &Addresses::all_in(Space::Lds, exec, address),
                        wave,
                        machine,
                    )?;
                }
            }
            Self::Transposed { address, offset, read, transposition } => {
                let starts = wave.row(*address);
                let address = |lane: usize| starts[lane].wrapping_add(*offset).into();
                read.execute(&Addresses::all_in(Space::Lds, exec, address), wave, machine)?;
                transposition.apply(wave);
            }
            Self::Count { offset, step, old_to } => {
                let place = (Space::Lds, 0, (base + offset).into());
                let change =
                    |old: u64| old.wrapping_add_signed(step * i64::from(exec.count_ones()));
                let old = spaces::update(place, 4, &change, wave, machine)?;
                wave.write_row(*old_to, &[old as u32; LANES], exec);
            }
            Self::Permute { route, data, to } => {
                let moved = route.apply(wave.row(*data), wave);
                wave.write_row(*to, &moved, exec);
            }
        }
        Ok(())
    }
}

impl Route {
    /// Inactive lanes give nothing, which reads as zero.
    fn apply(&self, values: &Row, wave: &Wave) -> Row {
        let named = |register, offset| wave.row(register).map(|byte| byte.wrapping_add(offset) / 4);
        let pull = |sources: Row| {
            let lanes = sources.map(|source| source as usize % LANES);
            lanes.map(|lane| if mask::has(wave.exec(), lane) { values[lane] } else { 0 })
        };
        match *self {
            Self::Fixed(ref sources) => pull(**sources),
            Self::Pull(register, offset) => pull(named(register, offset)),
            Self::Push(register, offset) => {
                let (targets, mut moved) = (named(register, offset), ZEROS);
                for lane in mask::lanes(wave.exec()) {
                    moved[targets[lane] as usize % LANES] = values[lane];
                }
                moved
            }
        }
    }
}

/// The lane that `lane` reads under `pattern`. Each half of the wave keeps to itself.
fn swizzled(pattern: u32, lane: u32) -> u32 {
    let (half, place, kept) = (lane & 32, lane & 31, bits(pattern, 0, 5));
    half | match pattern {
        // The butterfly of an FFT: the bits not kept are reversed.
        0xe000.. => (place.reverse_bits() >> 27 >> kept.count_ones()) | place & kept,
        0xc000.. => {
            let amount = bits(pattern, 5, 5);
            let rotated = place + if bits(pattern, 10, 1) == 1 { 32 - amount } else { amount };
            place & kept | rotated & !kept & 31
        }
        0x8000.. => place & !3 | bits(pattern, 2 * (place & 3), 2),
        _ => (place & kept | bits(pattern, 5, 5)) ^ bits(pattern, 10, 5),
    }
}

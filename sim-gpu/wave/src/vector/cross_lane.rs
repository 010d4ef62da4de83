//! Vector instructions that address single lanes, or write both of their operands.

use wavetap_isa::{Encoding, Extension};

use crate::instruction::Fields;
use crate::operand::{Operand, Register, Uniform};
use crate::value::Kind;
use crate::{LANES, Wave, mask};

pub enum CrossLane {
    Nothing,
    /// Reads `lane`, or with `None` the first active one.
    Read {
        destination: usize,
        source: Operand,
        lane: Option<Uniform>,
    },
    Write {
        destination: Register,
        source: Uniform,
        lane: Uniform,
    },
    /// Trades lane n of `low` for lane n + `distance` of `high`, in every other group of
    /// `distance` lanes. A distance of 0 trades whole registers.
    Swap {
        high: Register,
        low: Register,
        distance: usize,
    },
}

impl CrossLane {
    pub fn decode(fields: &Fields) -> Option<Self> {
        let long = fields.encoding == Encoding::Vop3;
        let destination = fields.get(if long { 0 } else { 17 }, 8);
        let first = fields.get(if long { 32 } else { 0 }, 9);
        let uniform = |code| Uniform::decode(code, Kind::B32, None);
        let read = |lane| {
            let source = Operand::decode(first, Kind::B32, fields.literal())?;
            Some(Self::Read { destination: destination as usize % 128, source, lane })
        };
        let swap = |distance| {
            let low = Register::vgpr(first.checked_sub(256)?);
            Some(Self::Swap { high: Register::vgpr(destination), low, distance })
        };
        match fields.name {
            "v_nop" | "v_clrexcp" => Some(Self::Nothing),
            _ if fields.extension != Extension::None => None,
            "v_readfirstlane_b32" => read(None),
            "v_readlane_b32" => read(Some(uniform(fields.get(41, 9))?)),
            "v_writelane_b32" => Some(Self::Write {
                destination: Register::vgpr(destination),
                source: uniform(first)?,
                lane: uniform(fields.get(41, 9))?,
            }),
            "v_swap_b32" => swap(0),
            "v_permlane16_swap_b32" => swap(16),
            "v_permlane32_swap_b32" => swap(32),
            _ => None,
        }
    }

    pub fn execute(&self, wave: &mut Wave) {
        match *self {
            Self::Nothing => {}
            Self::Read { destination, source, lane } => {
                let lane = lane.map_or(wave.exec().trailing_zeros().into(), |lane| lane.read(wave));
                let source = source.plus(wave.register_index(0));
                wave.sgprs[destination] = source.row(wave)[lane as usize % LANES];
            }
            Self::Write { destination, source, lane } => {
                let only = 1 << (lane.read(wave) as usize % LANES);
                let destination = destination.plus(wave.register_index(3));
                wave.write_row(destination, &[source.read(wave) as u32; LANES], only);
            }
            Self::Swap { high, low, distance } => {
                let across =
                    |register| std::array::from_fn(|lane| wave.row(register)[lane ^ distance]);
                let (to_high, to_low) = (across(low), across(high));
                let lower = mask::of(|lane| lane & distance == 0);
                wave.write_row(high, &to_high, wave.exec() & lower << distance);
                wave.write_row(low, &to_low, wave.exec() & lower);
            }
        }
    }
}

//! The performance counters of gfx9: their registers, and their samples in a thread trace.

mod events;
mod tally;

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavetap_hw::Target;
use wavetap_hw::reg::{self, gfx_index, perfmon};

pub(crate) use self::events::Quantity;
pub use self::events::modelled_counters;
pub(crate) use self::tally::{Tally, UNITS_PER_ENGINE};
use crate::Shape;
use crate::trace::{Session, Token};

/// The bit of `CP_PERFMON_CNTL` that copies the counts to the registers that are read.
const SAMPLE: u32 = 1 << 10;
/// Counters in one trace token.
const BANK: usize = 4;

/// A hardware block with counters. The addresses are those of Linux's `gc_9_4_3_offset.h`.
struct Block {
    name: &'static str,
    event_mask: u32,
    /// For each counter, its select register and its low result register. The high one follows.
    slots: &'static [(u32, u32)],
    rows: fn(Address) -> Range<usize>,
}

/// One instance of a block within an XCC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Address {
    engine: usize,
    instance: usize,
}

const SQ: Block = Block {
    name: "SQ_",
    event_mask: 0x1ff,
    slots: &[
        (0xd9c0, 0xd1c0),
        (0xd9c1, 0xd1c2),
        (0xd9c2, 0xd1c4),
        (0xd9c3, 0xd1c6),
        (0xd9c4, 0xd1c8),
        (0xd9c5, 0xd1ca),
        (0xd9c6, 0xd1cc),
        (0xd9c7, 0xd1ce),
    ],
    rows: |at| at.engine * UNITS_PER_ENGINE..(at.engine + 1) * UNITS_PER_ENGINE,
};

const BLOCKS: [Block; 4] = [
    SQ,
    Block {
        name: "GRBM_",
        event_mask: 0x3f,
        slots: &[(0xd840, 0xd040), (0xd841, 0xd043)],
        rows: |_| 0..1,
    },
    Block {
        name: "TCP_",
        event_mask: 0x3ff,
        slots: &[(0xdb40, 0xd340), (0xdb42, 0xd342), (0xdb44, 0xd344), (0xdb45, 0xd346)],
        rows: |at| one(at.engine * UNITS_PER_ENGINE + at.instance),
    },
    Block {
        name: "TCC_",
        event_mask: 0x3ff,
        slots: &[(0xdb80, 0xd380), (0xdb82, 0xd382), (0xdb84, 0xd384), (0xdb85, 0xd386)],
        rows: |at| one(at.instance),
    },
];

/// The counters of one XCC.
#[derive(Debug)]
pub(crate) struct Counters {
    target: Target,
    pub tally: Tally,
    /// What the result registers show.
    latched: Tally,
    /// By register, the writes that still count, oldest first, each with its `GRBM_GFX_INDEX`.
    writes: FxHashMap<u32, Vec<(u32, u32)>>,
    /// By row and slot, the count that trace tokens have told so far.
    traced: FxHashMap<(usize, usize), u64>,
}

/// A result register was read whose event the simulator does not count.
pub(crate) struct NotModelled;

impl Counters {
    pub fn new(target: Target) -> Self {
        let tally = Tally::new(if target == Target::GFX90A { 32 } else { 16 });
        let (latched, writes, traced) = Default::default();
        Self { target, tally, latched, writes, traced }
    }

    pub fn write(&mut self, steering: u32, register: u32, value: u32) {
        if register == reg::CP_PERFMON_CNTL {
            if value & SAMPLE != 0 {
                self.latched = self.tally.clone();
            }
            self.tally.is_running = value & 0xf == perfmon::RUN;
            if value & 0xf == perfmon::RESET {
                self.tally.clear();
                self.traced.clear();
            }
        } else if register >= reg::CP_PERFMON_CNTL {
            let writes = self.writes.entry(register).or_default();
            writes.retain(|&(earlier, _)| earlier != steering && steering != gfx_index::BROADCAST);
            writes.push((steering, value));
        }
    }

    /// `None` for a register that holds no result.
    pub fn read(&self, steering: u32, register: u32) -> Option<Result<u32, NotModelled>> {
        let mut slots =
            BLOCKS.iter().flat_map(|block| block.slots.iter().map(move |slot| (block, slot)));
        let (block, &(select, low)) =
            slots.find(|(_, slot)| (slot.1..=slot.1 + 1).contains(&register))?;
        let field = |broadcast: u32, shift: u32| {
            if steering & broadcast == 0 { (steering >> shift & 0xff) as usize } else { 0 }
        };
        let at = Address {
            engine: field(gfx_index::SE_BROADCAST, gfx_index::SE_SHIFT),
            instance: field(gfx_index::INSTANCE_BROADCAST, 0),
        };
        Some(self.quantity(block, select, at).ok_or(NotModelled).map(|quantity| {
            let count: u64 = (block.rows)(at).map(|row| self.latched.get(row, quantity)).sum();
            (count >> (32 * (register - low))) as u32
        }))
    }

    /// The cycles between two samples in a trace, as AMD's recorder works them out.
    pub fn trace_interval(&self, shape: &Shape) -> u64 {
        let at = Address { engine: 0, instance: 0 };
        let rate = self.held(reg::SQ_PERFCOUNTER_CTRL, at) >> 8 & 0x1f;
        let units = 1 + shape.topology.cu_count / shape.topology.se_count;
        u64::from(units * (rate + 1)) * (self.banks(at) * BANK) as u64
    }

    /// Tells the trace of this XCC's `engine` what each of `units` has counted since the last time.
    pub fn sample_into(&mut self, session: &mut Session, engine: usize, units: u32, cycle: u64) {
        const LARGEST: u64 = (1 << 13) - 1;
        let at = Address { engine, instance: 0 };
        let units = units & self.held(reg::SQ_PERFCOUNTER_MASK, at);
        for unit in (0..UNITS_PER_ENGINE).filter(|unit| units >> unit & 1 == 1) {
            let row = engine * UNITS_PER_ENGINE + unit;
            for bank in 0..self.banks(at) {
                let counts: [u16; BANK] = std::array::from_fn(|index| {
                    let slot = bank * BANK + index;
                    let quantity = self.quantity(&SQ, SQ.slots[slot].0, at);
                    let count = quantity.map_or(0, |quantity| self.tally.get(row, quantity));
                    let told = self.traced.entry((row, slot)).or_default();
                    let news = count.saturating_sub(*told).min(LARGEST);
                    *told += news;
                    news as u16
                });
                if counts != [0; BANK] {
                    // The units answer one after another.
                    let token = Token::Counters { unit: unit as u8, bank: bank as u8, counts };
                    session.push(cycle + 4 * unit as u64, token);
                }
            }
        }
    }

    fn banks(&self, at: Address) -> usize {
        1 + usize::from(self.held(SQ.slots[BANK].0, at) != 0)
    }

    fn quantity(&self, block: &Block, select: u32, at: Address) -> Option<Quantity> {
        events::quantity(self.target, block, self.held(select, at) & block.event_mask)
    }

    /// What the last write that reached `at` left in `register`.
    fn held(&self, register: u32, at: Address) -> u32 {
        let reaches = |steering: u32| {
            let matches = |broadcast: u32, shift: u32, wanted: usize| {
                steering & broadcast != 0 || (steering >> shift & 0xff) as usize == wanted
            };
            matches(gfx_index::SE_BROADCAST, gfx_index::SE_SHIFT, at.engine)
                && matches(gfx_index::INSTANCE_BROADCAST, 0, at.instance)
        };
        let mut writes = self.writes.get(&register).into_iter().flatten();
        writes.rfind(|&&(steering, _)| reaches(steering)).map_or(0, |&(_, value)| value)
    }
}

fn one(row: usize) -> Range<usize> {
    row..row + 1
}

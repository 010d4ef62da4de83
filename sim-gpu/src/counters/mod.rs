//! The performance counters: their registers, and their samples in a thread trace.

mod event_counts;
mod events;

use std::cell::OnceCell;
use std::ops::Range;

use rustc_hash::FxHashMap;
use wavetap_hw::counters::Block;
use wavetap_hw::reg::{self, gfx_index, perfmon, sq_ctrl2};
use wavetap_hw::{Generation, Target};

pub(crate) use self::event_counts::{EventCounts, UNITS_PER_ENGINE};
pub(crate) use self::events::Quantity;
pub use self::events::modelled_counters;
use crate::Shape;
use crate::trace::{Session, Token};

/// Counters in one trace token.
const BANK: usize = 4;
/// The shader engines of the largest XCC, that of gfx90a.
const MOST_ENGINES: usize = 8;

/// One instance of a block within an XCC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Address {
    engine: usize,
    array: usize,
    instance: usize,
}

impl Address {
    /// The rows of the event counts that this instance of `block` adds up.
    fn rows(self, block: Block, target: Target) -> Range<usize> {
        let engine = self.engine * UNITS_PER_ENGINE;
        let one = |row: usize| row..row + 1;
        match block {
            // Each workgroup processor has its own, and each of two arrays has half of the rows.
            Block::Sq if target.generation >= Generation::Gfx11 => {
                one(engine + self.array * UNITS_PER_ENGINE / 2 + (self.instance >> 2))
            }
            Block::Sq | Block::Spi => engine..engine + UNITS_PER_ENGINE,
            Block::Ta | Block::Td | Block::Tcp => one(engine + self.instance),
            Block::Cpc => 0..MOST_ENGINES * UNITS_PER_ENGINE,
            _ => one(self.instance),
        }
    }
}

/// The counters of one XCC.
#[derive(Debug)]
pub(crate) struct Counters {
    target: Target,
    /// Looked up at the first use, since most GPUs count nothing.
    events: OnceCell<FxHashMap<(Block, u32), Quantity>>,
    /// By register, its block and slot, and whether it holds the high half. Looked up likewise.
    results: OnceCell<FxHashMap<u32, (Block, usize, bool)>>,
    pub event_counts: EventCounts,
    /// What the result registers show.
    latched: EventCounts,
    /// By register, the writes that still count, oldest first, each with its `GRBM_GFX_INDEX`.
    writes: FxHashMap<u32, Vec<(u32, u32)>>,
    /// By row and slot, the count that trace tokens have told so far.
    traced: FxHashMap<(usize, usize), u64>,
}

/// A result register was read whose event the simulator does not count.
pub(crate) struct NotModelled;

impl Counters {
    pub fn new(target: Target) -> Self {
        let event_counts =
            EventCounts::new(Block::Tcc.layout(target).map_or(1, |l2| l2.instances as usize));
        let (events, results, latched, writes, traced) = Default::default();
        Self { target, events, results, event_counts, latched, writes, traced }
    }

    pub fn write(&mut self, steering: u32, register: u32, value: u32) {
        if register == reg::CP_PERFMON_CNTL {
            if value & perfmon::SAMPLE != 0 {
                self.latched = self.event_counts.clone();
            }
            self.event_counts.is_running = value & 0xf == perfmon::RUN;
            if value & 0xf == perfmon::RESET {
                self.event_counts.clear();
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
        let results = self.results.get_or_init(|| result_registers(self.target));
        let &(block, slot, is_high) = results.get(&register)?;
        let field = |broadcast: u32, shift: u32| {
            if steering & broadcast == 0 { (steering >> shift & 0xff) as usize } else { 0 }
        };
        let at = Address {
            engine: field(gfx_index::SE_BROADCAST, gfx_index::SE_SHIFT),
            array: field(gfx_index::SA_BROADCAST, gfx_index::SA_SHIFT),
            instance: field(gfx_index::INSTANCE_BROADCAST, 0),
        };
        Some(self.quantity(block, slot, at).ok_or(NotModelled).map(|quantity| {
            let count: u64 =
                at.rows(block, self.target).map(|row| self.latched.get(row, quantity)).sum();
            (if is_high { count >> 32 } else { count }) as u32
        }))
    }

    /// Whether SQ has been told to count the waves of address space `vmid`, as from gfx11 on.
    pub fn counts_vmid(&self, vmid: u32) -> bool {
        let vmids =
            self.held(reg::SQ_PERFCOUNTER_CTRL2, Address::default()) >> sq_ctrl2::VMID_SHIFT;
        vmids >> vmid & 1 == 1
    }

    /// The cycles between two samples in a trace, as AMD's recorder works them out.
    pub fn trace_interval(&self, shape: &Shape) -> u64 {
        let at = Address::default();
        let rate = self.held(reg::SQ_PERFCOUNTER_CTRL, at) >> 8 & 0x1f;
        let units = 1 + shape.topology.cu_count / shape.topology.se_count;
        u64::from(units * (rate + 1)) * (self.banks(at) * BANK) as u64
    }

    /// Tells the trace of this XCC's `engine` what each of `units` has counted since the last time.
    pub fn sample_into(&mut self, session: &mut Session, engine: usize, units: u32, cycle: u64) {
        const LARGEST: u64 = (1 << 13) - 1;
        let at = Address { engine, ..Address::default() };
        let units = units & self.held(reg::SQ_PERFCOUNTER_MASK, at);
        for unit in (0..UNITS_PER_ENGINE).filter(|unit| units >> unit & 1 == 1) {
            let row = engine * UNITS_PER_ENGINE + unit;
            for bank in 0..self.banks(at) {
                let counts: [u16; BANK] = std::array::from_fn(|index| {
                    let slot = bank * BANK + index;
                    let quantity = self.quantity(Block::Sq, slot, at);
                    let count = quantity.map_or(0, |quantity| self.event_counts.get(row, quantity));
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
        1 + usize::from(self.held(reg::SQ_PERFCOUNTER0_SELECT + BANK as u32, at) != 0)
    }

    fn quantity(&self, block: Block, slot: usize, at: Address) -> Option<Quantity> {
        let layout = block.layout(self.target)?;
        let number = self.held(layout.slots[slot].select, at) & layout.event_mask;
        let events = self.events.get_or_init(|| {
            events::events(self.target)
                .map(|(it, quantity)| ((it.block, it.number), quantity))
                .collect()
        });
        events.get(&(block, number)).copied()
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

fn result_registers(target: Target) -> FxHashMap<u32, (Block, usize, bool)> {
    let mut registers = FxHashMap::default();
    for block in Block::ALL {
        let Some(layout) = block.layout(target) else { continue };
        for (index, slot) in layout.slots.iter().enumerate() {
            registers.entry(slot.low).or_insert((block, index, false));
            if let Some(high) = slot.high {
                registers.entry(high).or_insert((block, index, true));
            }
        }
    }
    registers
}

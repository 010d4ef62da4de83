//! Gives each event a counter and a place in the output.

use std::collections::BTreeMap;

use super::{Block, Layout, Refusal, Scope, Slot};
use crate::reg::gfx_index::{INSTANCE_BROADCAST, SA_BROADCAST, SA_SHIFT, SE_BROADCAST, SE_SHIFT};
use crate::{CuBitmap, Generation, Target, Topology, Units};

/// One thing to count, in one instance of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub block: Block,
    pub instance: u32,
    pub number: u32,
    pub accumulate: Accumulate,
}

/// Whether to add up a level, such as the number of waves, over time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Accumulate {
    No,
    EveryFourCycles,
    EveryCycle,
}

/// Events that a GPU can count together.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) gpu: Topology,
    /// In the order in which they are programmed and read.
    pub(super) counters: Vec<Assigned>,
    /// For each event asked for, its index in `counters`.
    asked: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Assigned {
    pub event: Event,
    pub layout: Layout,
    pub slot: Slot,
    /// What its select register is given.
    pub select: u32,
    /// `GRBM_GFX_INDEX` of each copy in an XCC, or `None` for one that is fused off.
    pub copies: Vec<Option<u32>>,
    /// The place of its first value among an XCC's values.
    pub first: usize,
}

impl Assigned {
    pub fn slot_number(&self) -> u32 {
        self.layout.slots.iter().take_while(|slot| **slot != self.slot).count() as u32
    }
}

impl Plan {
    /// With a `bitmap`, workgroup processors that are fused off are not read: they would answer
    /// with a neighbour's count.
    pub fn new(gpu: Topology, events: &[Event], bitmap: Option<CuBitmap>) -> Result<Self, Refusal> {
        let order = programming_order(gpu.target, events)?;
        let units = Units::new(gpu, bitmap);
        let mut counters: Vec<Assigned> = Vec::new();
        let mut taken = BTreeMap::<_, usize>::new();
        let mut asked = vec![0; events.len()];
        for (event, origin) in order {
            let Event { block, instance, .. } = event;
            let (layout, select) = check(gpu.target, event)?;
            let used = taken.entry((block, instance)).or_default();
            let too_many = Refusal::TooMany { block, slots: layout.slots.len() };
            let slot = *layout.slots.get(*used).ok_or(too_many)?;
            *used += 1;
            // One broadcast programs every instance of such a block.
            let clashes = |other: &Assigned| other.slot == slot && other.select != select;
            if layout.scope == Scope::Wgp && counters.iter().any(clashes) {
                return Err(Refusal::InstancesDiffer(block));
            }
            origin.into_iter().for_each(|index| asked[index] = counters.len());
            let first = counters.last().map_or(0, |last| last.first + last.copies.len());
            let copies = copies(&gpu, &units, &layout, instance);
            counters.push(Assigned { event, layout, slot, select, copies, first });
        }
        Ok(Self { gpu, counters, asked })
    }

    /// The size of the buffer that [`Self::read`] fills. It must be zeroed first.
    pub fn output_size(&self) -> u64 {
        // AMD's library leaves one value spare.
        self.offset(self.gpu.xcc_count, 0) + 8
    }

    /// Where the 64-bit values of the `index`th event asked for lie in the output, by XCC, engine,
    /// array and workgroup processor.
    pub fn offsets(&self, index: usize) -> impl Iterator<Item = u64> {
        let Assigned { first, ref copies, .. } = self.counters[self.asked[index]];
        let places = first..first + copies.len();
        (0..self.gpu.xcc_count)
            .flat_map(move |xcc| places.clone().map(move |at| self.offset(xcc, at)))
    }

    /// Those values. It is `None` if the GPU answered with every bit set, which is what a register
    /// gives that nothing stands behind.
    pub fn values(&self, index: usize, output: &[u8]) -> Option<Vec<u64>> {
        let has_64_bits = self.counters[self.asked[index]].slot.high.is_some();
        let no_answer = if has_64_bits { u64::MAX } else { u32::MAX.into() };
        let mut values = Vec::new();
        for offset in self.offsets(index) {
            let value = u64::from_le_bytes(*output.get(offset as usize..)?.first_chunk()?);
            if value == no_answer {
                return None;
            }
            values.push(value);
        }
        Some(values)
    }

    pub(super) fn offset(&self, xcc: u32, place: usize) -> u64 {
        let per_xcc = self.counters.last().map_or(0, |last| last.first + last.copies.len());
        8 * (xcc as usize * per_xcc + place) as u64
    }
}

/// All events to program, each with its index among those asked for.
fn programming_order(
    target: Target,
    events: &[Event],
) -> Result<Vec<(Event, Option<usize>)>, Refusal> {
    if events.is_empty() {
        return Err(Refusal::Nothing);
    }
    let mut asked: Vec<_> = events.iter().copied().zip(0..).collect();
    if events.iter().any(|event| event.accumulate != Accumulate::No) {
        asked.sort();
    }
    let mut order: Vec<(Event, Option<usize>)> = Vec::new();
    for (event, index) in asked {
        // An accumulator adds up the counter before it.
        let level = Event { accumulate: Accumulate::No, ..event };
        if event != level && order.last().is_none_or(|&(last, _)| last != level) {
            order.push((level, None));
        }
        order.push((event, Some(index)));
    }
    // gfx10 reads a GRBM counter before any other.
    if target.generation == Generation::Gfx10
        && events.iter().all(|event| event.block != Block::Grbm)
    {
        order.push((
            Event { block: Block::Grbm, instance: 0, number: 0, accumulate: Accumulate::No },
            None,
        ));
    }
    Ok(order)
}

/// Returns the block's layout, and the value of the event's select register.
fn check(target: Target, event: Event) -> Result<(Layout, u32), Refusal> {
    let Event { block, instance, number, accumulate } = event;
    let layout = block.layout(target).ok_or(Refusal::NoSuchBlock { block, target })?;
    if instance >= layout.instances {
        return Err(Refusal::NoSuchInstance { block, instance, count: layout.instances });
    }
    if number > layout.event_mask {
        return Err(Refusal::NoSuchEvent { block, number });
    }
    // `SQ_ACCUM_PREV_HIRES` and `SQ_ACCUM_PREV`.
    let number = match (accumulate, target) {
        (Accumulate::No, _) => number,
        _ if block != Block::Sq || !can_accumulate(target) => {
            return Err(Refusal::CannotAccumulate { block, target });
        }
        (Accumulate::EveryCycle, Target::GFX908) => 158,
        (Accumulate::EveryCycle, Target::GFX90A) => 185,
        (Accumulate::EveryCycle, Target::GFX942) => 184,
        (Accumulate::EveryCycle, Target::GFX950) => 200,
        _ => 1,
    };
    Ok((layout, layout.fixed_bits | number))
}

/// Whether the SQ block of `target` can add up a level over time.
pub(super) fn can_accumulate(target: Target) -> bool {
    target != Target::GFX900 && target.generation != Generation::Gfx12
}

fn copies(gpu: &Topology, units: &Units, layout: &Layout, instance: u32) -> Vec<Option<u32>> {
    let within = if layout.instances > 1 { instance } else { INSTANCE_BROADCAST };
    let engines = 0..gpu.se_per_xcc();
    let arrays = engines.clone().flat_map(|se| (0..gpu.sa_per_se).map(move |sa| (se, sa)));
    let array_index = |se: u32, sa: u32| se << SE_SHIFT | sa << SA_SHIFT;
    match layout.scope {
        Scope::Xcc => vec![Some(SE_BROADCAST | SA_BROADCAST | within)],
        Scope::Engine => engines.map(|se| Some(SA_BROADCAST | se << SE_SHIFT | within)).collect(),
        Scope::Array => arrays.map(|(se, sa)| Some(array_index(se, sa) | within)).collect(),
        Scope::Wgp => {
            let working: Vec<_> = engines.map(|se| units.available(se, None)).collect();
            let per_array = working.iter().flatten().map(|unit| unit.index + 1).max().unwrap_or(0);
            let wgps = arrays.flat_map(|(se, sa)| (0..per_array).map(move |wgp| (se, sa, wgp)));
            let steer = |(se, sa, wgp): (u32, u32, u32)| {
                let works =
                    working[se as usize].iter().any(|unit| (unit.array, unit.index) == (sa, wgp));
                works.then(|| array_index(se, sa) | wgp << 2 | instance)
            };
            wgps.map(steer).collect()
        }
    }
}

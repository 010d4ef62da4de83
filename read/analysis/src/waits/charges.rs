//! Charges each wait's stall to the memory operations that it waited for.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use wavetap_decode::{Instruction, Pc, Sink, StateSpan, Wave};

use super::counters::{self, COUNTERS, Effect};
use crate::{Engine, Kernel, Location, Measure, Profile, SiteTable, Slot};

/// No counter holds more; a wave with this many outstanding stalls at its next issue instead.
const MAX_OUTSTANDING: usize = 64;

/// The [`Measure`] that gives each kernel's [`Wait`]s. Pair it with [`Hotspots`](crate::Hotspots).
#[derive(Debug, Default)]
pub struct Waits {
    /// By kernel, wait and cause.
    kernels: FxHashMap<Kernel, FxHashMap<Location, FxHashMap<Location, u64>>>,
}

/// A wait instruction that ran.
#[derive(Clone, Debug)]
pub struct Wait {
    pub location: Location,
    pub hits: u64,
    pub stall: u64,
    /// The largest first. Their stalls add up to the wait's.
    pub causes: Vec<Cause>,
}

/// An operation that a wait retired; or the wait itself, if it often had nothing to wait for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub location: Location,
    pub stall: u64,
}

impl Waits {
    /// The waits of `profile`'s kernel, the longest first.
    pub fn of(&self, profile: &Profile) -> Vec<Wait> {
        let waits =
            self.kernels.get(&profile.kernel).into_iter().flatten().map(|(location, causes)| {
                let totals = profile.totals_at(location);
                let mut causes =
                    Cause::sum(causes.iter().map(|(location, &stall)| (location, stall)));
                share_out_overhead(&mut causes, location, totals.stall);
                Wait { location: location.clone(), hits: totals.hits, stall: totals.stall, causes }
            });
        let mut waits: Vec<_> = waits.collect();
        waits.sort_by_key(|wait| (Reverse(wait.stall), wait.location.sort_key()));
        waits
    }
}

impl Cause {
    /// Adds up the stall charged to each instruction, and puts the largest first.
    pub fn sum<'a>(charges: impl IntoIterator<Item = (&'a Location, u64)>) -> Vec<Self> {
        let mut sums = FxHashMap::<&Location, u64>::default();
        for (location, stall) in charges {
            let sum = sums.entry(location).or_default();
            *sum = sum.wrapping_add(stall);
        }
        let mut causes: Vec<_> =
            sums.into_iter().map(|(at, stall)| Self { location: at.clone(), stall }).collect();
        causes.sort_by_key(|cause| (Reverse(cause.stall), cause.location.sort_key()));
        causes
    }
}

/// Every charge includes the few cycles that the wait takes by itself. Where its runs with nothing
/// outstanding add little more, they are shared out in the same way.
fn share_out_overhead(causes: &mut Vec<Cause>, wait: &Location, stall: u64) {
    let is_minor = |cause: &Cause| cause.location == *wait && cause.stall < stall / 10;
    let Some(overhead) = causes.extract_if(.., |cause| is_minor(cause)).next() else { return };
    let (mut unpaid, charged) = (overhead.stall, u128::from(stall - overhead.stall));
    for (rank, cause) in causes.iter_mut().enumerate().rev() {
        let fair = (u128::from(overhead.stall) * u128::from(cause.stall) / charged) as u64;
        let share = if rank == 0 { unpaid } else { fair.min(unpaid) };
        (cause.stall, unpaid) = (cause.stall.wrapping_add(share), unpaid - share);
    }
}

pub struct Probe<'a> {
    /// With each effect but `None`, a position in `ledger.sites`.
    effects: SiteTable<(Effect, u32)>,
    ledger: Ledger<'a>,
    /// The emptied queues of waves that have ended.
    spare: Vec<Outstanding>,
}

struct Ledger<'a> {
    engine: &'a Engine<'a>,
    sites: Vec<(Slot, Pc)>,
    /// By the positions of wait and cause.
    charges: FxHashMap<(u32, u32), u64>,
}

/// One wave's memory operations that no wait has retired, the oldest first for each counter.
#[derive(Default)]
pub struct Outstanding {
    kernel: Slot,
    queues: [VecDeque<Issued>; COUNTERS],
}

#[derive(Clone, Copy)]
struct Issued {
    site: u32,
    typical_cycles: u16,
    time: u64,
}

impl Measure for Waits {
    type Probe<'a> = Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Probe<'a> {
        let ledger = Ledger { engine, sites: Vec::new(), charges: FxHashMap::default() };
        Probe { effects: SiteTable::default(), ledger, spare: Vec::new() }
    }

    fn absorb(&mut self, Probe { ledger, .. }: Probe) {
        let engine = ledger.engine;
        let mut charges: Vec<_> = ledger.charges.into_iter().collect();
        charges.sort_unstable_by_key(|&((wait, _), _)| wait);
        for causes in charges.chunk_by(|a, b| a.0.0 == b.0.0) {
            let (kernel, pc) = ledger.sites[causes[0].0.0 as usize];
            let Some(wait) = engine.location(pc) else { continue };
            let sums =
                self.kernels.entry(engine.kernel(kernel)).or_default().entry(wait).or_default();
            for &((_, cause), stall) in causes {
                if let Some(cause) = engine.location(ledger.sites[cause as usize].1) {
                    let sum = sums.entry(cause).or_default();
                    *sum = sum.wrapping_add(stall);
                }
            }
        }
    }
}

impl Sink for Probe<'_> {
    type Wave = Outstanding;

    fn begin_wave(&mut self, wave: &Wave) -> Outstanding {
        Outstanding {
            kernel: self.ledger.engine.slot(wave.entry),
            ..self.spare.pop().unwrap_or_default()
        }
    }

    #[inline(always)]
    fn instruction(&mut self, wave: &mut Outstanding, instruction: &Instruction) {
        let Some(site) = &instruction.site else { return };
        let (effect, position) =
            self.effects.entry(wave.kernel, site, |kernel, pc| self.ledger.open(kernel, pc));
        match *effect {
            Effect::None => {}
            Effect::Issue { counters, typical_cycles } => {
                let time = instruction.time.saturating_add(instruction.stall);
                wave.issue(counters, Issued { site: *position, typical_cycles, time });
            }
            Effect::Wait { limits } => self.ledger.wait(wave, limits, *position, instruction.stall),
        }
    }

    fn end_wave(&mut self, mut wave: Outstanding, _: &Wave, _: &[StateSpan]) {
        wave.queues.iter_mut().for_each(VecDeque::clear);
        self.spare.push(wave);
    }
}

impl Outstanding {
    #[inline]
    fn issue(&mut self, mut counters: u8, issued: Issued) {
        while counters != 0 {
            let queue = &mut self.queues[counters.trailing_zeros() as usize];
            if queue.len() == MAX_OUTSTANDING {
                queue.pop_front();
            }
            queue.push_back(issued);
            counters &= counters - 1;
        }
    }
}

impl Ledger<'_> {
    fn open(&mut self, kernel: Slot, pc: Pc) -> (Effect, u32) {
        let op = self.engine.op(pc);
        let effect = op.map_or(Effect::None, |op| counters::effect(&op, self.engine.generation));
        let position = self.sites.len() as u32;
        self.sites.extend((effect != Effect::None).then_some((kernel, pc)));
        (effect, position)
    }

    /// A trace shows when a wait ended, not when each operation did. The counter whose operations
    /// would typically end last takes the stall. Within it, each operation is taken to last as long
    /// as the youngest, and is charged in proportion to how much of the wait it then overlaps.
    fn wait(&mut self, wave: &mut Outstanding, limits: [u8; COUNTERS], wait: u32, stall: u64) {
        let due =
            |counter: usize| wave.queues[counter].len().saturating_sub(limits[counter].into());
        let retired: [usize; COUNTERS] = std::array::from_fn(due);
        let counters = (0..COUNTERS).filter(|&counter| retired[counter] > 0);
        let youngest =
            counters.clone().map(|counter| (counter, wave.queues[counter][retired[counter] - 1]));
        let slowest =
            youngest.max_by_key(|(_, op)| op.time.saturating_add(op.typical_cycles.into()));
        let Some((slowest, youngest)) = slowest else { return self.charge(wait, wait, stall) };

        let overlap =
            |op: &Issued| stall.saturating_sub(youngest.time.saturating_sub(op.time)) as f64;
        let mut unpaid = stall;
        for counter in counters {
            let queue = &mut wave.queues[counter];
            let older = retired[counter] - usize::from(counter == slowest);
            let scale = match counter == slowest && older > 0 && stall > 0 {
                true => stall as f64 / queue.range(..=older).map(overlap).sum::<f64>(),
                false => 0.0,
            };
            for op in std::iter::from_fn(|| queue.pop_front()).take(older) {
                let share = ((overlap(&op) * scale) as u64).min(unpaid);
                self.charge(wait, op.site, share);
                unpaid -= share;
            }
        }
        wave.queues[slowest].pop_front();
        self.charge(wait, youngest.site, unpaid);
    }

    fn charge(&mut self, wait: u32, cause: u32, stall: u64) {
        let sum = self.charges.entry((wait, cause)).or_default();
        *sum = sum.wrapping_add(stall);
    }
}

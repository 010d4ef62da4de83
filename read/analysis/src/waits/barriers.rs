//! Time at barriers, and the wave that kept the others waiting.
//!
//! A trace does not say which waves form a workgroup. Those that leave barriers together do, even
//! at different instructions, as where half of a workgroup loads while the other half computes.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use wavetap_decode::{Category, Instruction, Outcome, Pc, Sink, Wave, WaveSlot};
use wavetap_isa::Operation;

use crate::{Class, Engine, Kernel, Location, Measure, Profile, SiteTable, Slot};

/// The four SIMDs take turns, so one release reaches its waves over a few cycles.
const RELEASE_CYCLES: u64 = 16;
/// With this many passages pending, the older half is grouped.
const MAX_PENDING: usize = 1 << 15;

/// A wave has more to do than another if it runs half as many instructions again, and at least this
/// many more. A step of a tree reduction stays below that.
const UNEVEN_INSTRUCTIONS: u64 = 24;

/// The [`Measure`] that gives each kernel's [`Barrier`]s. Pair it with [`Hotspots`](crate::Hotspots).
#[derive(Debug, Default)]
pub struct Barriers {
    kernels: FxHashMap<Kernel, FxHashMap<Location, BlameByWave>>,
}

/// By engine and place.
type BlameByWave = FxHashMap<(u32, WaveSlot), Blame>;

/// A barrier instruction that ran.
#[derive(Clone, Debug)]
pub struct Barrier {
    pub location: Location,
    pub hits: u64,
    pub stall: u64,
    /// How often it released a wave together with other traced waves.
    pub releases: u64,
    /// The wave that held the others up longest.
    pub last: Option<Straggler>,
    pub uneven: Uneven,
}

/// The passages of waves that waited for one with much more to do, as opposed to one that stalled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uneven {
    pub passages: u64,
    /// The cycles until the last wave came.
    pub waited: u64,
    /// The instructions since the barrier before, of the waiting wave and of the last.
    pub own_instructions: u64,
    pub straggler_instructions: u64,
    /// These two are summed over releases and not over passages: the longest wait, once for each wave
    /// that had much to do, and what all waves ran beyond the one that had least to do.
    pub lead: u64,
    pub extra_instructions: u64,
}

/// The place of a wave that came last to a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Straggler {
    pub engine: u32,
    pub place: WaveSlot,
    /// How often it came last.
    pub releases: u64,
    /// How long the other waves had waited by then, summed over them and those releases.
    pub held_up: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Blame {
    releases: u64,
    held_up: u64,
    uneven: Uneven,
}

impl Barriers {
    /// The barriers of `profile`'s kernel, the longest first.
    pub fn of(&self, profile: &Profile) -> Vec<Barrier> {
        let blamed = self.kernels.get(&profile.kernel);
        let is_barrier =
            |location: &Location| location.op().is_some_and(|op| op.class() == Class::Barrier);
        let rows = profile.rows.iter().filter(|row| is_barrier(&row.location));
        let barriers =
            rows.map(|row| {
                let waves = blamed.and_then(|all| all.get(&row.location)).into_iter().flatten();
                let last =
                    waves.clone().max_by_key(|&(wave, blame)| (blame.held_up, Reverse(wave)));
                let mut sum = Blame::default();
                for (_, &blame) in waves {
                    sum.add(blame);
                }
                Barrier {
                    location: row.location.clone(),
                    hits: row.totals.hits,
                    stall: row.totals.stall,
                    releases: sum.releases,
                    uneven: sum.uneven,
                    last: last.map(|(&(engine, place), &Blame { releases, held_up, .. })| {
                        Straggler { engine, place, releases, held_up }
                    }),
                }
            });
        let mut barriers: Vec<_> = barriers.collect();
        barriers.sort_by_key(|barrier| Reverse(barrier.stall));
        barriers
    }
}

pub struct Probe<'a> {
    engine: &'a Engine<'a>,
    /// For a barrier, its position in `sites`.
    positions: SiteTable<Option<u32>>,
    sites: Vec<(Slot, Pc)>,
    pending: Vec<Passage>,
    blame: FxHashMap<(u32, WaveSlot), Blame>,
}

/// One wave going through one barrier.
#[derive(Clone, Copy)]
struct Passage {
    barrier: u32,
    place: WaveSlot,
    arrival: u64,
    release: u64,
    /// Since the wave's last barrier, or since it began.
    instructions: u64,
}

/// A wave on its way to the next barrier.
#[derive(Default)]
pub struct Walker {
    kernel: Slot,
    place: WaveSlot,
    instructions: u64,
}

impl Measure for Barriers {
    type Probe<'a> = Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Probe<'a> {
        let (positions, sites, pending, blame) = Default::default();
        Probe { engine, positions, sites, pending, blame }
    }

    fn absorb(&mut self, Probe { engine, sites, blame, .. }: Probe) {
        for ((barrier, place), blame) in blame {
            let (kernel, pc) = sites[barrier as usize];
            let Some(location) = engine.location(pc) else { continue };
            let waves = self.kernels.entry(engine.kernel(kernel)).or_default().entry(location);
            waves.or_default().entry((engine.index, place)).or_default().add(blame);
        }
    }
}

impl Sink for Probe<'_> {
    type Wave = Walker;

    fn begin_wave(&mut self, wave: &Wave) -> Self::Wave {
        Walker { kernel: self.engine.slot(wave.entry), place: wave.place, instructions: 0 }
    }

    #[inline(always)]
    fn instruction(&mut self, wave: &mut Walker, instruction: &Instruction) {
        wave.instructions += 1;
        let Instruction { site: Some(ref site), category: Category::Immed, time, duration, .. } =
            *instruction
        else {
            return;
        };
        let position = *self.positions.entry(wave.kernel, site, |kernel, pc| {
            matches!(self.engine.op(pc)?.operation(), Operation::Barrier | Operation::BarrierWait)
                .then(|| {
                    self.sites.push((kernel, pc));
                    self.sites.len() as u32 - 1
                })
        });
        if let Some(barrier) = position {
            let release = time.saturating_add(duration);
            let (place, instructions) = (wave.place, std::mem::take(&mut wave.instructions));
            self.pending.push(Passage { barrier, place, arrival: time, release, instructions });
            if self.pending.len() >= MAX_PENDING {
                self.group(MAX_PENDING / 2);
            }
        }
    }

    fn finish(&mut self, _: &Outcome) {
        self.group(self.pending.len());
    }
}

impl Probe<'_> {
    /// Groups the earliest `count` passages into releases.
    fn group(&mut self, count: usize) {
        self.pending.sort_unstable_by_key(|passage| (passage.release, passage.place));
        let mut rest = &mut self.pending[..count];
        while let Some(first) = rest.first().map(|first| first.release) {
            let size =
                rest.iter().take_while(|next| next.release - first <= RELEASE_CYCLES).count();
            let group;
            (group, rest) = rest.split_at_mut(size);
            let last = *group.iter().max_by_key(|passage| passage.arrival).unwrap_or(&group[0]);
            if group.iter().all(|passage| passage.place == last.place) {
                continue;
            }
            group.sort_unstable_by_key(|passage| passage.barrier);
            for waiting in group.chunk_by(|a, b| a.barrier == b.barrier) {
                let waits = waiting.iter().map(|passage| last.arrival - passage.arrival);
                let held_up = waits.fold(0, u64::saturating_add);
                let blame = Blame { releases: 1, held_up, uneven: Uneven::of(waiting, &last) };
                self.blame.entry((waiting[0].barrier, last.place)).or_default().add(blame);
            }
        }
        self.pending.drain(..count);
    }
}

impl Blame {
    fn add(&mut self, other: Self) {
        self.releases += other.releases;
        self.held_up = self.held_up.saturating_add(other.held_up);
        self.uneven.add(other.uneven);
    }
}

impl Uneven {
    /// Waves that wait at another instruction than the last wave have other jobs by design.
    fn of(waiting: &[Passage], last: &Passage) -> Self {
        let mut uneven = Self::default();
        for passage in waiting.iter().filter(|passage| passage.barrier == last.barrier) {
            let more = last.instructions.saturating_sub(passage.instructions);
            if more < UNEVEN_INSTRUCTIONS.max(passage.instructions / 2) {
                continue;
            }
            let waited = last.arrival - passage.arrival;
            uneven.passages += 1;
            uneven.waited = uneven.waited.saturating_add(waited);
            uneven.own_instructions += passage.instructions;
            uneven.straggler_instructions += last.instructions;
            uneven.lead = uneven.lead.max(waited);
        }
        if uneven.passages > 0 {
            // Several waves may have had much to do, as when two workgroups are released together.
            let stragglers = waiting.len() as u64 - uneven.passages;
            uneven.lead = uneven.lead.saturating_mul(stragglers);
            let counts = waiting.iter().map(|passage| passage.instructions);
            let least = counts.clone().min().unwrap_or(0);
            uneven.extra_instructions = counts.map(|count| count - least).sum();
        }
        uneven
    }

    fn add(&mut self, other: Self) {
        self.passages += other.passages;
        self.waited = self.waited.saturating_add(other.waited);
        self.own_instructions += other.own_instructions;
        self.straggler_instructions += other.straggler_instructions;
        self.lead = self.lead.saturating_add(other.lead);
        self.extra_instructions += other.extra_instructions;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_workgroups_that_are_released_together_each_count_their_straggler() {
        let place = WaveSlot::default();
        let early = Passage { barrier: 0, place, arrival: 100, release: 1100, instructions: 6 };
        let last = Passage { arrival: 1100, instructions: 2000, ..early };
        let workgroup = [early, early, early, last];
        let mut apart = Uneven::of(&workgroup, &last);
        apart.add(Uneven::of(&workgroup, &last));
        assert_eq!((apart.waited, apart.lead), (6000, 2000));
        assert_eq!(Uneven::of(&workgroup.repeat(2), &last), apart);
    }
}

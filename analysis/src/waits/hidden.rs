//! How much of each wait other waves filled with work.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavetap_decode::{Category, Generation, Instruction, Outcome, Pc, Sink, Wave};

use crate::{Class, Engine, Kernel, Location, Measure, SiteTable, Slot};

/// How many 64-tick words of each SIMD's past are kept. A stall is judged once it is half that old,
/// by when the decoder has handed on what the other waves did meanwhile.
const WINDOW_WORDS: u64 = 1 << 14;

/// The [`Measure`] of the stall at waits and barriers during which the same SIMD issued for
/// another wave, or was held up by its matrix unit.
#[derive(Debug, Default)]
pub struct Hidden {
    kernels: FxHashMap<Kernel, FxHashMap<Location, u64>>,
}

impl Hidden {
    /// The hidden cycles of the wait or barrier at `location`.
    pub fn at(&self, kernel: &Kernel, location: &Location) -> u64 {
        self.kernels.get(kernel).and_then(|sums| sums.get(location)).copied().unwrap_or(0)
    }
}

pub struct Probe<'a> {
    engine: &'a Engine<'a>,
    /// A tick is `1 << tick_shift` cycles.
    tick_shift: u32,
    roles: SiteTable<Role>,
    /// Each wait or barrier, with its hidden ticks.
    stalls: Vec<(Slot, Pc, u64)>,
    simds: [Simd; 4],
}

#[derive(Clone, Copy)]
enum Role {
    Plain,
    Matrix,
    /// With its position in `Probe::stalls`.
    Stall(u32),
}

#[derive(Default)]
struct Simd {
    /// A ring of word numbers, each with one bit for each tick at which the SIMD was busy.
    busy: Vec<[u64; 2]>,
    /// Stalls not judged yet.
    pending: Vec<(u32, Range<u64>)>,
    /// The word from which on `pending` has to be looked at again.
    deadline: u64,
}

impl Measure for Hidden {
    type Probe<'a> = Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Probe<'a> {
        let tick_shift = if engine.generation == Generation::Gfx9 { 2 } else { 0 };
        let (roles, simds) = Default::default();
        Probe { engine, tick_shift, roles, stalls: Vec::new(), simds }
    }

    fn absorb(&mut self, Probe { engine, stalls, tick_shift, .. }: Probe) {
        for (kernel, pc, ticks) in stalls.into_iter().filter(|&(.., ticks)| ticks > 0) {
            let Some(location) = engine.location(pc) else { continue };
            let sums = self.kernels.entry(engine.kernel(kernel)).or_default();
            *sums.entry(location).or_default() += ticks << tick_shift;
        }
    }
}

impl Sink for Probe<'_> {
    /// Its kernel and its SIMD.
    type Wave = (Slot, u8);

    fn begin_wave(&mut self, wave: &Wave) -> Self::Wave {
        let busy = &mut self.simds[usize::from(wave.place.simd % 4)].busy;
        if busy.is_empty() {
            *busy = vec![[0; 2]; WINDOW_WORDS as usize];
        }
        (self.engine.slot(wave.entry), wave.place.simd)
    }

    #[inline(always)]
    fn instruction(&mut self, &mut (kernel, simd): &mut Self::Wave, instruction: &Instruction) {
        let &Instruction { site: Some(site), category, time, stall, duration, .. } = instruction
        else {
            return;
        };
        let role = *self.roles.entry(kernel, site, || {
            match self.engine.op(site.pc).map(|op| op.class()) {
                Some(Class::Matrix) => Role::Matrix,
                Some(Class::Wait | Class::Barrier) => {
                    self.stalls.push((kernel, site.pc, 0));
                    Role::Stall(self.stalls.len() as u32 - 1)
                }
                _ => Role::Plain,
            }
        });
        let simd = &mut self.simds[usize::from(simd % 4)];
        let tick = |offset: u64| time.saturating_add(offset) >> self.tick_shift;
        if tick(0) / 64 >= simd.deadline {
            simd.judge(tick(0) / 64, &mut self.stalls);
        }
        match role {
            Role::Stall(position) => simd.pending.push((position, tick(0)..tick(stall))),
            Role::Matrix => simd.mark(tick(0)..tick(duration)),
            Role::Plain if matches!(category, Category::Immed | Category::Message) => {}
            Role::Plain => simd.mark(tick(stall)..tick(duration)),
        }
    }

    fn finish(&mut self, _: &Outcome) {
        self.simds.iter_mut().for_each(|simd| simd.judge(u64::MAX, &mut self.stalls));
    }
}

impl Simd {
    #[inline(always)]
    fn mark(&mut self, ticks: Range<u64>) {
        // Nothing real issues for longer, and a damaged clock must not cost time.
        for (word, mask) in words(ticks.start..ticks.end.min(ticks.start.saturating_add(1024))) {
            let [number, bits] = &mut self.busy[(word % WINDOW_WORDS) as usize];
            if word > *number {
                (*number, *bits) = (word, 0);
            }
            if word == *number {
                *bits |= mask;
            }
        }
    }

    /// Judges the stalls that are old enough when the clock is at word `now`.
    #[cold]
    fn judge(&mut self, now: u64, stalls: &mut [(Slot, Pc, u64)]) {
        let old = now.saturating_sub(WINDOW_WORDS / 2);
        for (position, ticks) in self.pending.extract_if(.., |(_, ticks)| ticks.start / 64 < old) {
            let busy = words(ticks).take(WINDOW_WORDS as usize).map(|(word, mask)| {
                let [number, bits] = self.busy[(word % WINDOW_WORDS) as usize];
                if number == word { u64::from((bits & mask).count_ones()) } else { 0 }
            });
            stalls[position as usize].2 += busy.sum::<u64>();
        }
        self.deadline = now.saturating_add(WINDOW_WORDS / 4);
    }
}

/// Each 64-tick word that `ticks` touches, with the bits that it covers there.
#[inline(always)]
fn words(Range { mut start, end }: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    std::iter::from_fn(move || {
        let length = end.checked_sub(start).filter(|&left| left > 0)?.min(64 - start % 64);
        let word = (start / 64, u64::MAX >> (64 - length) << (start % 64));
        start += length;
        Some(word)
    })
}

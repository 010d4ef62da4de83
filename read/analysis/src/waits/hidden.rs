//! How much of each stall other waves filled with work.

use std::mem::replace;
use std::ops::Range;

use rustc_hash::FxHashMap;
use wavetap_decode::{Category, Generation, Instruction, Outcome, Pc, Sink, Wave};

use crate::{Class, Engine, Kernel, Location, Measure, SiteTable, Slot};

/// How many 64-tick words of each SIMD's past are kept. A stall is judged once it is half that old,
/// by when the decoder has handed on what the other waves did meanwhile.
const WINDOW_WORDS: u64 = 1 << 14;
const WINDOW_TICKS: u64 = WINDOW_WORDS * 64;
/// Nothing real issues for longer, and a damaged clock must not cost time.
const MAX_BUSY_TICKS: u64 = 1024;

/// A gap before an instruction, or a stall before a memory instruction issues, is judged only if
/// it is longer than this. Shorter ones are so frequent that they would double the time to decode.
const SHORT_CYCLES: u64 = 16;

/// The [`Measure`] of the cycles in which a wave stood still while the same SIMD issued for
/// another wave, or was held up by its matrix unit.
#[derive(Clone, Debug, Default)]
pub struct Hidden {
    kernels: FxHashMap<Kernel, FxHashMap<(Location, Pause), u64>>,
}

/// Where a wave stands still, as seen from one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Pause {
    At,
    Before,
}

impl Hidden {
    /// The hidden cycles of the wait, barrier or other stall at `location`.
    pub fn at(&self, kernel: &Kernel, location: &Location) -> u64 {
        self.cycles(kernel, location, Pause::At)
    }

    /// The hidden cycles of the gap before the instruction at `location`.
    pub fn before(&self, kernel: &Kernel, location: &Location) -> u64 {
        self.cycles(kernel, location, Pause::Before)
    }

    fn cycles(&self, kernel: &Kernel, location: &Location, pause: Pause) -> u64 {
        let sums = self.kernels.get(kernel);
        sums.and_then(|sums| sums.get(&(location.clone(), pause))).copied().unwrap_or(0)
    }
}

pub struct Probe<'a> {
    /// A tick is `1 << tick_shift` cycles.
    tick_shift: u32,
    /// With the position in `Stalls::sums` of the pause at the instruction. That of the pause
    /// before it comes next.
    roles: SiteTable<(Role, u32)>,
    stalls: Stalls<'a>,
    simds: [Simd; 4],
}

struct Stalls<'a> {
    engine: &'a Engine<'a>,
    sums: Vec<PauseSum>,
    /// While stalls are judged, the busy ticks before each word of the stretch that they cover.
    running: Vec<u32>,
}

struct PauseSum {
    kernel: Slot,
    pc: Pc,
    pause: Pause,
    hidden_ticks: u64,
}

#[derive(Clone, Copy)]
enum Role {
    /// It keeps the SIMD busy once it has issued.
    Plain,
    /// So does this, and its stall is judged.
    Memory,
    /// The SIMD is busy while it stalls, too.
    Matrix,
    /// Its stall is judged.
    Wait,
    /// All of its time is judged, since some GPUs report none of it as a stall.
    Standstill,
}

#[derive(Default)]
struct Simd {
    /// A ring of word numbers, each with one bit for each tick at which the SIMD was busy.
    busy: Vec<[u64; 2]>,
    /// Stalls not judged yet.
    pending: Vec<(u32, Range<u64>)>,
    /// The tick from which on `pending` has to be looked at again.
    deadline: u64,
}

impl Measure for Hidden {
    type Probe<'a> = Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Probe<'a> {
        let tick_shift = if engine.generation == Generation::Gfx9 { 2 } else { 0 };
        let (roles, simds, sums, running) = Default::default();
        Probe { tick_shift, roles, stalls: Stalls { engine, sums, running }, simds }
    }

    fn absorb(&mut self, Probe { stalls: Stalls { engine, sums, .. }, tick_shift, .. }: Probe) {
        for sum in sums.into_iter().filter(|sum| sum.hidden_ticks > 0) {
            let Some(location) = engine.location(sum.pc) else { continue };
            let sums = self.kernels.entry(engine.kernel(sum.kernel)).or_default();
            *sums.entry((location, sum.pause)).or_default() += sum.hidden_ticks << tick_shift;
        }
    }
}

impl Sink for Probe<'_> {
    /// Its kernel and its SIMD.
    type Wave = (Slot, u8);

    fn begin_wave(&mut self, wave: &Wave) -> Self::Wave {
        (self.stalls.engine.slot(wave.entry), wave.place.simd)
    }

    #[inline(always)]
    fn instruction(&mut self, &mut (kernel, simd): &mut Self::Wave, instruction: &Instruction) {
        let Instruction { site: Some(ref site), category, time, stall, duration, idle } =
            *instruction
        else {
            return;
        };
        let (role, position) =
            *self.roles.entry(kernel, site, |kernel, pc| self.stalls.role(kernel, pc));
        let simd = &mut self.simds[usize::from(simd % 4)];
        let tick = |offset: u64| time.wrapping_add(offset) >> self.tick_shift;
        if tick(0) >= simd.deadline {
            simd.judge(tick(0), &mut self.stalls);
        }
        if idle > SHORT_CYCLES {
            simd.pending.push((position + 1, tick(idle.wrapping_neg())..tick(0)));
        }
        let lead = match role {
            Role::Wait => return simd.pending.push((position, tick(0)..tick(stall))),
            Role::Standstill => return simd.pending.push((position, tick(0)..tick(duration))),
            Role::Matrix => 0,
            _ if matches!(category, Category::Immed | Category::Message) => return,
            Role::Memory if stall > SHORT_CYCLES => {
                simd.pending.push((position, tick(0)..tick(stall)));
                stall
            }
            Role::Memory | Role::Plain => stall,
        };
        simd.mark(tick(lead), tick(duration).wrapping_sub(tick(lead)));
    }

    fn finish(&mut self, _: &Outcome) {
        self.simds.iter_mut().for_each(|simd| simd.judge(u64::MAX, &mut self.stalls));
    }
}

impl Stalls<'_> {
    fn role(&mut self, kernel: Slot, pc: Pc) -> (Role, u32) {
        let position = self.sums.len() as u32;
        for pause in [Pause::At, Pause::Before] {
            self.sums.push(PauseSum { kernel, pc, pause, hidden_ticks: 0 });
        }
        let Some(op) = self.engine.op(pc) else { return (Role::Plain, position) };
        let role = match op.class() {
            Class::Matrix => Role::Matrix,
            Class::Wait => Role::Wait,
            Class::Barrier | Class::Nop | Class::End => Role::Standstill,
            Class::Other if op.is_sleep() => Role::Standstill,
            class if class == Class::Lds || class.is_vector_memory() => Role::Memory,
            _ => Role::Plain,
        };
        (role, position)
    }
}

impl Simd {
    #[inline(always)]
    fn mark(&mut self, start: u64, ticks: u64) {
        if ticks < 64 - start % 64 {
            self.mark_word(start / 64, below(ticks) << (start % 64));
        } else {
            self.mark_words(start, ticks);
        }
    }

    #[cold]
    fn mark_words(&mut self, start: u64, ticks: u64) {
        let end = start.saturating_add(ticks.min(MAX_BUSY_TICKS));
        for word in start / 64..=end / 64 {
            let before = |tick: u64| if tick / 64 > word { u64::MAX } else { below(tick % 64) };
            self.mark_word(word, before(end) & !before(start.max(word * 64)));
        }
    }

    #[inline(always)]
    fn mark_word(&mut self, word: u64, mask: u64) {
        let index = (word % WINDOW_WORDS) as usize;
        if index >= self.busy.len() {
            self.grow(index);
        }
        let [number, bits] = &mut self.busy[index];
        if word > *number {
            (*number, *bits) = (word, 0);
        }
        if word == *number {
            *bits |= mask;
        }
    }

    /// Most traces are far shorter than the ring.
    #[cold]
    #[inline(never)]
    fn grow(&mut self, index: usize) {
        self.busy.resize((index + 1).next_power_of_two(), [0; 2]);
    }

    /// Judges the stalls that are old enough when the clock is at tick `now`.
    #[cold]
    fn judge(&mut self, now: u64, Stalls { sums, running, .. }: &mut Stalls) {
        let horizon = replace(&mut self.deadline, now.saturating_add(WINDOW_TICKS / 4))
            .saturating_add(MAX_BUSY_TICKS);
        let is_due = |ticks: &Range<u64>| ticks.start < now.saturating_sub(WINDOW_TICKS / 2);
        let due = self.pending.iter().map(|(_, ticks)| ticks.clone()).filter(is_due);
        let Some(all) = due.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else { return };
        // The ring reaches no further back than this, however late a stall was handed on.
        let last = all.end.min(horizon) / 64;
        let first = (all.start / 64).clamp(last.saturating_sub(WINDOW_WORDS), last);

        let bits = |word: u64| match self.busy.get((word % WINDOW_WORDS) as usize) {
            Some(&[number, bits]) if number == word => bits,
            _ => 0,
        };
        running.clear();
        running.extend(
            (first..=last).scan(0, |sum, word| Some(replace(sum, *sum + bits(word).count_ones()))),
        );
        let busy_before = |tick: u64| {
            let tick = tick.clamp(first * 64, last * 64 + 63);
            running[(tick / 64 - first) as usize]
                + (bits(tick / 64) & below(tick % 64)).count_ones()
        };
        for (position, ticks) in self.pending.extract_if(.., |(_, ticks)| is_due(ticks)) {
            sums[position as usize].hidden_ticks +=
                u64::from(busy_before(ticks.end).saturating_sub(busy_before(ticks.start)));
        }
    }
}

/// A word with its lowest `count` bits set, for `count` below 64.
#[inline(always)]
fn below(count: u64) -> u64 {
    (1 << count) - 1
}

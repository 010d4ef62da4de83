//! Which wave of a compute unit acts next.

use super::resources::{SLOTS, slots_of};
use super::timing::ISSUE;

/// The turn of a slot that is empty, at a barrier or stopped.
pub(super) const NEVER: u64 = u64::MAX;

/// The most issue slots in an [`Agenda`].
const SPAN: usize = u64::BITS as usize;

/// By slot, the cycle at which its wave next acts. It is a multiple of [`ISSUE`].
#[derive(Debug)]
pub(super) struct Turns {
    cycles: [u64; SLOTS],
    earliest: u64,
}

impl Turns {
    pub fn new() -> Self {
        Self { cycles: [NEVER; SLOTS], earliest: NEVER }
    }

    pub fn earliest(&self) -> u64 {
        self.earliest
    }

    /// A bit for each slot whose turn comes before `end`.
    pub fn before(&self, end: u64) -> u32 {
        self.cycles.iter().rev().fold(0, |slots, &cycle| slots << 1 | u32::from(cycle < end))
    }

    /// Gives an empty slot its first turn.
    pub fn start(&mut self, slot: usize, cycle: u64) {
        self.cycles[slot] = cycle;
        self.earliest = self.earliest.min(cycle);
    }

    pub fn replace(&mut self, slot: usize, cycle: u64) -> u64 {
        let old = std::mem::replace(&mut self.cycles[slot], cycle);
        self.find_earliest();
        old
    }

    /// Calls `take` with the slot and cycle of each turn before `end`: in order of time, and then of
    /// slot. It must [set](Agenda::set) that slot's next turn.
    #[inline(always)]
    pub fn run(&mut self, end: u64, mut take: impl FnMut(&mut Agenda, usize, u64)) {
        while self.earliest < end {
            let start = self.earliest;
            let length = (end - start).div_ceil(ISSUE).min(SPAN as u64);
            let slots = self.before(end);
            let cycles = &mut self.cycles;
            let mut agenda = Agenda { cycles, start, length, due: [0; SPAN + 1], busy: 0 };
            for slot in slots_of(slots) {
                agenda.set(slot, agenda.cycles[slot]);
            }
            while agenda.busy != 0 {
                let at = agenda.busy.trailing_zeros() as usize;
                let due = agenda.due[at];
                let rest = due & (due - 1);
                agenda.due[at] = rest;
                agenda.busy ^= u64::from(rest == 0) << at;
                take(&mut agenda, due.trailing_zeros() as usize % SLOTS, start + ISSUE * at as u64);
            }
            self.find_earliest();
        }
    }

    fn find_earliest(&mut self) {
        self.earliest = self.cycles.into_iter().fold(NEVER, u64::min);
    }
}

/// The turns of the next few issue slots, sorted so that finding the next takes no search.
pub(super) struct Agenda<'a> {
    cycles: &'a mut [u64; SLOTS],
    start: u64,
    length: u64,
    /// By issue slot, a bit for each wave that acts then. The last entry takes all later turns.
    due: [u32; SPAN + 1],
    /// A bit for each issue slot in which a wave acts.
    busy: u64,
}

impl Agenda<'_> {
    /// Gives `slot`, which has no turn waiting, one at `cycle`, which is later than the present one.
    #[inline(always)]
    pub fn set(&mut self, slot: usize, cycle: u64) {
        self.cycles[slot] = cycle;
        let at = (cycle - self.start) / ISSUE;
        let is_within = at < self.length;
        let at = std::hint::select_unpredictable(is_within, at as usize % SPAN, SPAN);
        self.due[at] |= 1 << slot;
        self.busy |= u64::from(is_within) << (at % SPAN);
    }
}

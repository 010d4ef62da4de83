//! The most that a fix could take off a kernel's duration.
//!
//! Two things bound it, and the smaller holds:
//!
//! 1. A wave can only lose the cycles that the fix touches. Those are the cycles of the instructions
//!    that go or stop stalling, and a matching part of the stalls of the instructions that queue for
//!    the same unit. Waves at a barrier wait for other waves, so barriers shrink with the rest.
//! 2. The kernel cannot end before its busiest unit has done the work that is left. This is what
//!    counts overlap: a stall that other waves fill with work shows as a busy unit.

use super::Evidence;
use crate::{Class, Unit};

/// What a fix does to each instruction, as fractions.
pub struct Saving<'a> {
    evidence: &'a Evidence<'a>,
    removed: Vec<f64>,
    unstalled: Vec<f64>,
    /// A unit whose queue gets shorter although it keeps its instructions, and by how much.
    eased: Option<(Unit, f64)>,
}

impl<'a> Saving<'a> {
    pub fn new(evidence: &'a Evidence<'a>) -> Self {
        let nothing = vec![0.0; evidence.instructions.len()];
        Self { evidence, removed: nothing.clone(), unstalled: nothing, eased: None }
    }

    /// The instructions no longer run.
    pub fn remove(&mut self, instructions: &[usize]) -> &mut Self {
        self.remove_part(instructions, 1.0)
    }

    /// The instructions run less often, by `fraction`.
    pub fn remove_part(&mut self, instructions: &[usize], fraction: f64) -> &mut Self {
        for &index in instructions {
            self.removed[index] = self.removed[index].max(fraction);
        }
        self
    }

    /// The instructions still run, but no wave waits for them or to issue them.
    pub fn unstall(&mut self, instructions: &[usize]) -> &mut Self {
        for &index in instructions {
            self.unstalled[index] = 1.0;
        }
        self
    }

    /// The instructions now take `ratio` times as long in `unit` as they will after the fix. The
    /// other instructions that queue for that unit gain from this too.
    pub fn ease(&mut self, unit: Unit, instructions: &[usize], ratio: f64) -> &mut Self {
        let in_unit = self.evidence.instructions.iter().filter(|it| it.unit() == Some(unit));
        let needed: f64 = in_unit.map(|it| it.work()).sum();
        let own: f64 = instructions.iter().map(|&index| self.evidence[index].work()).sum();
        let wasted = own * (ratio - 1.0).max(0.0);
        self.eased = Some((unit, wasted / (needed + wasted).max(1.0)));
        self
    }

    pub fn gain(&self) -> f64 {
        self.by_waves().min(self.by_units()).clamp(0.0, 1.0)
    }

    fn by_waves(&self) -> f64 {
        let relief =
            self.evidence.summary.units_without_conflicts.all().map(|(unit, _)| match self.eased {
                Some((eased, fraction)) if eased == unit => fraction.max(self.work_removed(unit)),
                _ => self.work_removed(unit),
            });
        let mut saved = 0.0;
        let mut previous = 0.0_f64;
        for (index, executed) in self.evidence.instructions.iter().enumerate() {
            let removed = self.removed[index];
            let queue = executed.unit().map_or(0.0, |unit| relief[unit as usize]);
            let unstalled = self.unstalled[index].max(queue);
            saved += executed.issue * removed;
            if executed.class != Class::Barrier {
                saved += executed.delay() * (removed + (1.0 - removed) * unstalled);
            }
            // A gap before an instruction may be the doing of the one before it.
            saved += executed.idle * removed.max(previous);
            previous = removed;
        }
        saved / self.evidence.cycles_between_barriers()
    }

    pub fn by_units(&self) -> f64 {
        let left = |(unit, busy): (Unit, f64)| busy * (1.0 - self.work_removed(unit));
        1.0 - self
            .evidence
            .summary
            .units_without_conflicts
            .all()
            .into_iter()
            .map(left)
            .fold(0.0, f64::max)
    }

    fn work_removed(&self, unit: Unit) -> f64 {
        let (mut all, mut removed) = (0.0, 0.0);
        let pairs = self.evidence.instructions.iter().zip(&self.removed);
        for (executed, fraction) in pairs.filter(|(executed, _)| executed.unit() == Some(unit)) {
            all += executed.work();
            removed += executed.work() * fraction;
        }
        if all > 0.0 { removed / all } else { 0.0 }
    }
}

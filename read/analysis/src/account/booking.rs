//! Decides which cost each of an instruction's cycles belongs to.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wavetap_decode::Generation;
use wavetap_isa::Operation;

use super::{Charge, Cost, CostKind};
use crate::{Class, Hidden, Location, Profile, Row, Wait};

/// The costs of `profile`, the largest first.
pub fn costs(profile: &Profile, waits: &[Wait], hidden: &Hidden) -> Vec<Cost> {
    let mut books = Books {
        profile,
        hidden,
        waits: waits.iter().map(|wait| (&wait.location, wait)).collect(),
        charges: BTreeMap::new(),
    };
    let first = first_instruction(profile);
    let mut barrier = None;
    for row in &profile.rows {
        books.book_gap(row, barrier, Some(&row.location) == first);
        books.book_instruction(row, barrier);
        books.charge(CostKind::End, row, Cycles::exposed(row.spent.drain));
        barrier = if ends_at_arrival(row, profile.generation) { Some(&row.location) } else { None };
    }

    let mut costs: Vec<_> = books.charges.into_iter().map(|(kind, all)| cost(kind, all)).collect();
    for (kind, cycles) in [
        (CostKind::SwitchedOut, profile.unplaced.switched_out),
        (CostKind::Unresolved, profile.unplaced.unresolved),
    ] {
        if cycles > 0 {
            costs.push(Cost { kind, cycles, hidden: 0, charges: Vec::new() });
        }
    }
    costs.sort_by_key(|cost| Reverse(cost.cycles));
    costs
}

struct Books<'a> {
    profile: &'a Profile,
    hidden: &'a Hidden,
    waits: FxHashMap<&'a Location, &'a Wait>,
    charges: BTreeMap<CostKind, Vec<Charge>>,
}

/// Some cycles, and how many of them other waves hid.
#[derive(Clone, Copy)]
struct Cycles {
    all: u64,
    hidden: u64,
}

impl Books<'_> {
    /// `barrier` is the instruction before `row`, if its wait shows on `row`.
    fn book_gap(&mut self, row: &Row, barrier: Option<&Location>, is_first: bool) {
        if row.spent.idle == 0 {
            return;
        }
        let gap =
            Cycles::new(row.spent.idle, self.hidden.before(&self.profile.kernel, &row.location));
        match barrier {
            Some(barrier) => self.blame(CostKind::Barrier, barrier, row, gap),
            None if is_first => self.charge(CostKind::Launch, row, gap),
            None => self.charge(CostKind::Idle, row, gap),
        }
    }

    fn book_instruction(&mut self, row: &Row, barrier: Option<&Location>) {
        use CostKind::*;
        let op = row.location.op();
        let hidden = || self.hidden.at(&self.profile.kernel, &row.location);
        let whole = || Cycles::new(row.spent.stall.saturating_add(row.spent.issue), hidden());
        let (issue, stall) = match op.map_or(Class::Other, |op| op.class()) {
            Class::Matrix => (MatrixIssue, MatrixStall),
            Class::Vector | Class::Transcendental => (VectorIssue, VectorStall),
            Class::Scalar | Class::ScalarMemory | Class::Branch => (ScalarIssue, ScalarStall),
            Class::Lds => (LdsIssue, LdsStall),
            Class::VectorLoad
            | Class::VectorStore
            | Class::VectorAtomic
            | Class::CacheControl
            | Class::Scratch => {
                if row.location.is_scratch() {
                    (Scratch, Scratch)
                } else {
                    (MemoryIssue, MemoryStall)
                }
            }
            Class::Wait => return self.book_wait(row, barrier, whole()),
            Class::Barrier => return self.charge(Barrier, row, whole()),
            Class::End => return self.charge(End, row, whole()),
            Class::Nop if barrier.is_none() => return self.charge(Nop, row, whole()),
            Class::Nop => return self.book_immediate(Nop, row, barrier, whole()),
            Class::Other if op.is_some_and(|op| op.is_sleep()) => {
                return self.charge(Sleep, row, whole());
            }
            Class::Other => return self.book_immediate(ScalarIssue, row, barrier, whole()),
        };
        if row.spent.stall > 0 {
            self.charge(stall, row, Cycles::new(row.spent.stall, hidden()));
        }
        self.charge(issue, row, Cycles::exposed(row.spent.issue));
    }

    /// Shares a wait out among the accesses that it waited for, in the proportions of its causes.
    fn book_wait(&mut self, row: &Row, barrier: Option<&Location>, mut cycles: Cycles) {
        if let Some(wait) = self.waits.get(&row.location).copied() {
            let mut stall_left = wait.stall;
            for cause in wait.causes.iter().filter(|cause| cause.location != row.location) {
                let part = cycles.take(cause.stall, stall_left);
                self.blame(kind_of_wait_for(&cause.location), &cause.location, row, part);
                stall_left = stall_left.saturating_sub(cause.stall);
            }
        }
        // What is left had nothing to wait for.
        self.book_immediate(CostKind::ScalarIssue, row, barrier, cycles);
    }

    /// A trace has only the end of an instruction that needs no unit, so the gap before it looks
    /// like a part of it. Only one turn to issue is its own.
    fn book_immediate(
        &mut self,
        kind: CostKind,
        row: &Row,
        barrier: Option<&Location>,
        mut cycles: Cycles,
    ) {
        let turn = if self.profile.generation == Generation::Gfx9 { 4 } else { 1 };
        let own = cycles.take(row.totals.hits.saturating_mul(turn), cycles.all);
        self.charge(kind, row, Cycles::exposed(own.all));
        match barrier {
            Some(barrier) => self.blame(CostKind::Barrier, barrier, row, cycles),
            None => self.charge(CostKind::Idle, row, cycles),
        }
    }

    fn charge(&mut self, kind: CostKind, row: &Row, cycles: Cycles) {
        self.blame(kind, &row.location, row, cycles);
    }

    fn blame(&mut self, kind: CostKind, cause: &Location, row: &Row, cycles: Cycles) {
        if cycles.all == 0 {
            return;
        }
        let charges = self.charges.entry(kind).or_default();
        match charges.last_mut() {
            Some(last) if last.location == *cause && last.stood_at == row.location => {
                last.cycles = last.cycles.saturating_add(cycles.all);
                last.hidden = last.hidden.saturating_add(cycles.hidden);
            }
            _ => charges.push(Charge {
                location: cause.clone(),
                stood_at: row.location.clone(),
                cycles: cycles.all,
                hidden: cycles.hidden,
            }),
        }
    }
}

impl Cycles {
    fn new(all: u64, hidden: u64) -> Self {
        Self { all, hidden: hidden.min(all) }
    }

    fn exposed(all: u64) -> Self {
        Self { all, hidden: 0 }
    }

    /// Splits off `part` out of `whole` of them.
    fn take(&mut self, part: u64, whole: u64) -> Self {
        let portion = |cycles: u64| {
            (u128::from(cycles) * u128::from(part.min(whole)) / u128::from(whole.max(1))) as u64
        };
        let taken = Self::new(portion(self.all), portion(self.hidden));
        *self = Self::new(self.all - taken.all, self.hidden - taken.hidden);
        taken
    }
}

fn cost(kind: CostKind, mut charges: Vec<Charge>) -> Cost {
    charges.sort_by_key(|charge| Reverse(charge.cycles));
    let sum = |part: fn(&Charge) -> u64| charges.iter().map(part).fold(0, u64::saturating_add);
    Cost { kind, cycles: sum(|it| it.cycles), hidden: sum(|it| it.hidden), charges }
}

fn kind_of_wait_for(access: &Location) -> CostKind {
    match access.op().map_or(Class::Other, |op| op.class()) {
        Class::Lds => CostKind::LdsWait,
        _ if access.is_scratch() => CostKind::Scratch,
        class if class.is_vector_memory() => CostKind::MemoryWait,
        _ => CostKind::ScalarMemoryWait,
    }
}

/// The instruction with which every wave began, unless waves also came back to it.
fn first_instruction(profile: &Profile) -> Option<&Location> {
    let (start, function) = (profile.kernel.start.as_ref()?, profile.kernel.function()?);
    let first = profile.rows_in(&start.image, function.vaddr..function.end()).first()?;
    if first.totals.hits <= profile.waves { Some(&first.location) } else { None }
}

/// On gfx10 and gfx11, the trace has a wave's arrival at a barrier and not its release. The wait
/// then shows on the next instruction.
fn ends_at_arrival(row: &Row, generation: Generation) -> bool {
    matches!(generation, Generation::Gfx10 | Generation::Gfx11)
        && row.location.op().is_some_and(|op| op.operation() == Operation::Barrier)
}

//! One kernel's executed instructions, joined with all that was recorded about them.

use std::cell::OnceCell;
use std::ops::Index;

use wavetap_hw::trace::accesses::Space;

use super::executed::Lanes;
use super::machine::Machine;
use super::round_trips::{self, RoundTrip};
use super::{Executed, Witnesses};
use crate::{Class, CostKind, CountedKernel, Effect, Location, Loop, Row, Summary, effect};

/// Fewer samples say too little about the lanes of a stretch of code.
const LEAST_SAMPLES: u64 = 8;

/// What the rules may ask about a kernel. They name an instruction by its position in
/// `instructions`, with which this can be indexed.
pub struct Evidence<'a> {
    pub summary: &'a Summary,
    pub machine: Machine,
    /// By address.
    pub instructions: Vec<Executed<'a>>,
    /// Whether the simulator has run this code, and so has seen its addresses.
    pub has_accesses: bool,
    counted: Option<&'a CountedKernel>,
    round_trips: OnceCell<Vec<RoundTrip>>,
}

impl<'a> Evidence<'a> {
    pub fn new(summary: &'a Summary, witnesses: Witnesses<'a>) -> Self {
        let mut evidence = Self {
            summary,
            machine: Machine::of(summary),
            instructions: instructions(summary),
            has_accesses: false,
            counted: witnesses.counters,
            round_trips: OnceCell::new(),
        };
        evidence.book_cycles();
        evidence.add_accesses(witnesses);
        evidence.add_lanes(witnesses);
        evidence
    }

    /// The instructions that fit `is_wanted`, and whose cost no rule has explained yet.
    pub fn select(&self, is_wanted: impl Fn(&Executed) -> bool) -> Vec<usize> {
        let all = self.instructions.iter().enumerate();
        all.filter(|(_, it)| !it.is_explained && is_wanted(it)).map(|(index, _)| index).collect()
    }

    pub fn costliest(&self, among: &[usize]) -> Option<usize> {
        among.iter().rev().copied().max_by(|&a, &b| self[a].cost().total_cmp(&self[b].cost()))
    }

    /// The share of wave time that `instructions` cause.
    pub fn share(&self, instructions: &[usize]) -> f64 {
        instructions.iter().map(|&index| self[index].cost()).sum::<f64>() / self.cycles()
    }

    /// The share of wave time for which `instructions` hold waves up.
    pub fn delay_share(&self, instructions: &[usize]) -> f64 {
        instructions.iter().map(|&index| self[index].delay()).sum::<f64>() / self.cycles()
    }

    /// Wave time.
    pub fn cycles(&self) -> f64 {
        self.summary.account.cycles.max(1) as f64
    }

    pub fn cycles_between_barriers(&self) -> f64 {
        (self.cycles() - self.summary.account.cycles_of(CostKind::Barrier) as f64).max(1.0)
    }

    /// The waves whose instructions were traced.
    pub fn waves(&self) -> f64 {
        self.summary.profile.waves.max(1) as f64
    }

    pub fn waves_per_compute_unit(&self) -> f64 {
        self.summary.residency.mean_waves_per_simd.max(1.0) * self.machine.simds
    }

    /// What one run of `access` moves, if all lanes are active.
    pub fn bytes(&self, access: &Executed) -> f64 {
        f64::from(access.op.bytes_per_lane()) * self.machine.wave_size
    }

    /// How fast a compute unit loads and stores, as a multiple of its share of memory's bandwidth.
    /// Caches can take it far past 1.
    pub fn memory_load(&self) -> f64 {
        let accesses = self
            .instructions
            .iter()
            .filter(|it| it.is_load_or_store() || it.class == Class::VectorAtomic);
        let bytes: f64 = accesses.map(|access| access.hits * self.bytes(access)).sum();
        bytes / self.cycles() * self.waves_per_compute_unit() / self.machine.memory_bytes_per_cycle
    }

    /// Whether the kernel moves so much that memory's bandwidth may be what holds it back.
    pub fn may_be_bound_by_bandwidth(&self) -> bool {
        self.memory_load() >= 0.6
    }

    /// The mean of a counter or a derived figure over the kernel's dispatches.
    pub fn counter(&self, name: &str) -> Option<f64> {
        self.counted?.counters.iter().find(|it| it.name == name).map(|it| it.mean)
    }

    pub fn round_trips(&self) -> &[RoundTrip] {
        self.round_trips.get_or_init(|| round_trips::find(self))
    }

    pub fn loop_of(&self, index: usize) -> Option<&Loop> {
        Some(&self.summary.outline.loops[self[index].in_loop?])
    }

    /// The scalar instructions and branches of the loop around `index`, or of the code outside loops.
    pub fn loop_control(&self, index: usize) -> Vec<usize> {
        let in_loop = self[index].in_loop;
        self.select(|it| it.in_loop == in_loop && matches!(it.class, Class::Scalar | Class::Branch))
    }

    pub fn index_of(&self, location: &Location) -> Option<usize> {
        self.instructions
            .binary_search_by_key(&location.sort_key(), |it| it.location.sort_key())
            .ok()
    }

    /// The first executed instruction from `vaddr` on, in the function of the one at `index`.
    /// Instructions that leave nothing in a trace may lie between.
    pub fn near(&self, index: usize, vaddr: u64) -> Option<usize> {
        const MOST_UNTRACED_BYTES: u64 = 8;
        let key = (self[index].location.image.sort_key(), vaddr);
        let found = self.instructions.partition_point(|it| it.location.sort_key() < key);
        let other = self.instructions.get(found)?;
        let is_near = other.function == self[index].function
            && other.location.vaddr - vaddr <= MOST_UNTRACED_BYTES;
        is_near.then_some(found)
    }

    fn book_cycles(&mut self) {
        use CostKind::*;
        let (mut drained, mut drain_hidden) = (0.0, 0.0);
        for (kind, charge) in self.summary.account.charges() {
            let (cycles, hidden) = (charge.cycles as f64, charge.hidden as f64);
            if kind == End {
                (drained, drain_hidden) = (drained + cycles, drain_hidden + hidden);
                continue;
            }
            let (Some(cause), Some(stood_at)) =
                (self.index_of(&charge.location), self.index_of(&charge.stood_at))
            else {
                continue;
            };
            let executed = &mut self.instructions[cause];
            match kind {
                MatrixIssue | VectorIssue | ScalarIssue | MemoryIssue | LdsIssue | Nop | Sleep => {
                    executed.issue += cycles;
                }
                Launch | Idle => executed.idle += cycles,
                _ if cause == stood_at || kind == Barrier => {
                    executed.stall += cycles;
                    executed.hidden += hidden;
                }
                _ => {
                    executed.waited += cycles;
                    executed.hidden += hidden;
                    self.instructions[stood_at].stall += cycles;
                }
            }
        }

        let unfinished = self.unfinished_at_the_end();
        let hits: f64 = unfinished.iter().map(|&index| self[index].hits).sum();
        for index in unfinished {
            let write = &mut self.instructions[index];
            write.drained = drained * write.hits / hits;
            write.hidden += drain_hidden * write.hits / hits;
        }
    }

    /// The stores and atomics that come last in the code, with no wait for everything after them.
    fn unfinished_at_the_end(&self) -> Vec<usize> {
        let mut writes = Vec::new();
        for (index, executed) in self.instructions.iter().enumerate().rev() {
            if executed.class.is_vector_memory() && executed.operands().written.is_none() {
                writes.push(index);
            } else if executed.class == Class::Wait
                && !writes.is_empty()
                && let Effect::Wait { limits } =
                    effect(&executed.op, self.summary.profile.generation)
                && limits[crate::waits::Counter::Load as usize] == 0
            {
                break;
            }
        }
        writes
            .retain(|&index| !matches!(self[index].class, Class::VectorLoad | Class::CacheControl));
        writes
    }

    fn add_accesses(&mut self, witnesses: Witnesses) {
        for access in witnesses.accesses.of(&self.summary.profile.kernel) {
            let Some(index) = self.index_of(&access.location) else { continue };
            self.has_accesses = true;
            let executed = &mut self.instructions[index];
            let own_space = if executed.class == Class::Lds { Space::Lds } else { Space::Global };
            if access.space == own_space {
                executed.accessed = Some(access.totals);
            }
        }
    }

    /// Instructions that run together under one mask share what is known of the lanes of any.
    fn add_lanes(&mut self, witnesses: Witnesses) {
        let simulated = witnesses.accesses.lanes_of(&self.summary.profile.kernel);
        if simulated.is_empty() && !witnesses.samples.was_sampled {
            return;
        }
        let share_a_mask = |a: &Executed, b: &Executed| {
            a.hits == b.hits && a.function == b.function && !a.writes_exec()
        };
        for stretch in self.instructions.chunk_by_mut(share_a_mask) {
            // Samples come first, since the simulator may have had other inputs than a real GPU.
            let sampled = stretch.iter().filter_map(|it| witnesses.samples.at(it.location));
            let sampled: crate::Hits = sampled.sum();
            let lanes = if let Some(mean) = sampled.active_lanes()
                && sampled.samples >= LEAST_SAMPLES
            {
                Some(Lanes { mean, is_sampled: true })
            } else {
                let mean = stretch.iter().find_map(|it| simulated.get(it.location));
                mean.map(|&mean| Lanes { mean, is_sampled: false })
            };
            for executed in stretch {
                executed.lanes = lanes;
            }
        }
    }
}

fn instructions(summary: &Summary) -> Vec<Executed<'_>> {
    let (profile, mut all) = (&summary.profile, Vec::new());
    for listed in Row::functions(&profile.rows) {
        let function = all.len();
        for row in profile.rows_in(listed.image, listed.function.vaddr..listed.function.end()) {
            all.extend(Executed::new(row, function, summary.outline.innermost_at(&row.location)));
        }
    }
    all
}

impl<'a> Index<usize> for Evidence<'a> {
    type Output = Executed<'a>;

    fn index(&self, index: usize) -> &Executed<'a> {
        &self.instructions[index]
    }
}

//! Counters that a GPU counts together, and their values in its output.

use std::collections::HashSet;

use super::{Accumulate, Block, Counter, CounterSets, Event, Input, Plan, Reduction, Refusal};
use crate::{CuBitmap, Generation, Target, Topology};

/// Counters that a target can count in one pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    target: Target,
    /// Those asked for and the inputs of the figures, each once, in the order first named.
    pub counters: Vec<Counter>,
    /// What is wanted of them besides their sums.
    extremes: Vec<Input>,
}

impl Selection {
    /// Takes the names that [`CounterSets::new`] takes, and refuses them if they need several passes.
    pub fn new(
        target: Target,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, Refusal> {
        CounterSets::in_one_pass(target, names).map(|mut sets| sets.sets.remove(0))
    }

    /// See [`Plan::new`] for `bitmap`.
    pub fn plan(&self, gpu: Topology, bitmap: Option<CuBitmap>) -> Result<Plan, Refusal> {
        Plan::new(gpu, &self.events(), bitmap)
    }

    /// Each counter in every instance of its block.
    pub fn events(&self) -> Vec<Event> {
        let mut events = Vec::new();
        for &Counter { block, number, accumulate, .. } in &self.counters {
            for instance in 0..self.instances(block) {
                events.push(Event { block, instance, number, accumulate });
            }
        }
        events
    }

    /// Each counter's sum over the GPU, as rocprofv3 gives it. `plan` is this selection's. A counter
    /// for which the GPU gave no answer is left out.
    pub fn totals(&self, plan: &Plan, output: &[u8]) -> Vec<(&'static str, u64)> {
        let total = |counter: &Counter| {
            Some((counter.name, Reduction::Sum.apply(&self.values(counter, plan, output)?)))
        };
        self.counters.iter().filter_map(total).collect()
    }

    /// The largest, smallest and mean values that were asked for, by [`Input::name`]. They are of
    /// what was counted between two outputs, of which `earlier` may be all zeros.
    pub fn extremes(&self, plan: &Plan, earlier: &[u8], output: &[u8]) -> Vec<(String, u64)> {
        let extreme = |input: &Input| {
            let mut values = self.values(&input.counter, plan, output)?;
            let before = self.values(&input.counter, plan, earlier)?;
            for (value, before) in values.iter_mut().zip(before) {
                *value = value.checked_sub(before)?;
            }
            Some((input.name(), input.reduction.apply(&values)))
        };
        self.extremes.iter().filter_map(extreme).collect()
    }

    /// The same counters as the events of a thread trace's [`Counters`](crate::trace::Counters).
    pub fn trace_events(&self) -> Result<Vec<(u32, u32)>, Refusal> {
        const ALL_SIMDS: u32 = 0xf;
        let mut events = Vec::new();
        for counter in &self.counters {
            if counter.block != Block::Sq || counter.accumulate != Accumulate::No {
                return Err(Refusal::NotInTrace(counter.name));
            }
            if self.target.generation != Generation::Gfx9 {
                let name = "counting in a trace".to_owned();
                return Err(Refusal::NotOnTarget { name, target: self.target });
            }
            events.push((counter.number, ALL_SIMDS));
        }
        Ok(events)
    }

    pub(super) fn empty(target: Target) -> Self {
        Self { target, counters: Vec::new(), extremes: Vec::new() }
    }

    /// The same with `inputs` too, whether or not they fit.
    pub(super) fn with(&self, inputs: &[Input]) -> Self {
        let mut larger = self.clone();
        for input in inputs {
            if !larger.counters.contains(&input.counter) {
                larger.counters.push(input.counter);
            }
            if input.reduction != Reduction::Sum && !larger.extremes.contains(input) {
                larger.extremes.push(*input);
            }
        }
        larger
    }

    pub(super) fn fits(&self) -> bool {
        // AMD's library would put two accumulators of one level side by side, where the second adds
        // up the first. Keeping them apart means that it can judge every set.
        let mut accumulators = self.counters.iter().filter(|it| it.accumulate != Accumulate::No);
        let mut levels = HashSet::new();
        if !accumulators.all(|counter| levels.insert(counter.number)) {
            return false;
        }
        Block::ALL.into_iter().all(|block| {
            let slots = block.layout(self.target).map_or(0, |layout| layout.slots.len());
            let of_block = self.counters.iter().filter(|counter| counter.block == block);
            // An accumulator needs its level in the slot before it.
            let needed = |it: &Counter| if it.accumulate == Accumulate::No { 1 } else { 2 };
            of_block.map(needed).sum::<usize>() <= slots
        })
    }

    /// The value in each instance of the counter's block.
    fn values(&self, counter: &Counter, plan: &Plan, output: &[u8]) -> Option<Vec<u64>> {
        let earlier = self.counters.iter().take_while(|other| *other != counter);
        let first_event: u32 = earlier.map(|other| self.instances(other.block)).sum();
        let mut values = Vec::new();
        for instance in 0..self.instances(counter.block) {
            values.extend(plan.values((first_event + instance) as usize, output)?);
        }
        Some(values)
    }

    fn instances(&self, block: Block) -> u32 {
        block.layout(self.target).map_or(0, |layout| layout.instances)
    }
}

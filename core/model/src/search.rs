//! Breadth-first search, so that a counterexample is a short one.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::{Input, Invariant, Move, World};

/// The size of a search that found nothing wrong.
#[derive(Clone, Copy, Debug, Default)]
pub struct Explored {
    pub states: usize,
    /// Inputs that the core took, and polls.
    pub transitions: usize,
    pub refusals: usize,
    /// The most effects and answers that can follow one another before the core is at rest.
    pub longest_work: usize,
}

/// The inputs that lead to a broken promise.
#[derive(Debug)]
pub struct Counterexample {
    pub broken: Invariant,
    /// They start from [`World::veteran`], and not from the new world.
    pub from_veteran: bool,
    pub inputs: Vec<Input>,
}

/// Tries every input in every state that `start` can reach.
///
/// A state at rest is checked for work left undone. So if no cycle consists of effects and answers
/// alone, every request is met, and exit is reached, whatever the GPUs answer and in any order.
pub fn search(start: &World) -> Result<Explored, Counterexample> {
    let in_first_life = |broken| Counterexample { broken, from_veteran: true, inputs: Vec::new() };
    let mut graph = Graph::default();
    // A state is visited as it is first met, and only a veteran has stale events to send.
    graph.explore(start.veteran().map_err(in_first_life)?)?;
    graph.explore(start.clone())?;
    graph.explored.longest_work = graph.longest_work()?;
    Ok(Explored { states: graph.trail.len(), ..graph.explored })
}

#[derive(Default)]
struct Graph {
    numbers: FxHashMap<u64, usize>,
    /// Each state's parent, and the input that led from it.
    trail: Vec<Option<(usize, Input)>>,
    /// The moves that are a [`Move::Step`], in the order of the states that they leave.
    steps: Vec<(usize, usize)>,
    explored: Explored,
}

impl Graph {
    fn explore(&mut self, root: World) -> Result<(), Counterexample> {
        let inputs = Input::all();
        let mut frontier = VecDeque::new();
        self.visit(&root, None, &mut frontier);
        while let Some((number, world)) = frontier.pop_front() {
            let mut next = world.clone();
            for &input in &inputs {
                let made = next.apply_from(&world, input);
                match made.map_err(|broken| self.counterexample(number, Some(input), broken))? {
                    Move::Impossible => {}
                    Move::Refused => self.explored.refusals += 1,
                    made => {
                        self.explored.transitions += 1;
                        let reached = self.visit(&next, Some((number, input)), &mut frontier);
                        self.steps.extend((made == Move::Step).then_some((number, reached)));
                        next.clone_from(&world);
                    }
                }
            }
        }
        Ok(())
    }

    /// Gives the state's number, and queues it if it is new.
    fn visit(
        &mut self,
        world: &World,
        origin: Option<(usize, Input)>,
        frontier: &mut VecDeque<(usize, World)>,
    ) -> usize {
        match self.numbers.entry(world.fingerprint()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => {
                let number = *place.insert(self.trail.len());
                self.trail.push(origin);
                frontier.push_back((number, world.clone()));
                number
            }
        }
    }

    /// Sorts the states by their steps, which fails if those form a cycle.
    fn longest_work(&self) -> Result<usize, Counterexample> {
        let mut entries = vec![0_u32; self.trail.len()];
        self.steps.iter().for_each(|&(_, to)| entries[to] += 1);
        let mut layer: Vec<_> = (0..entries.len()).filter(|&state| entries[state] == 0).collect();
        let mut layers = 0;
        while !layer.is_empty() {
            let reached = layer.iter().flat_map(|&state| self.steps_from(state));
            let last_entry = |&to: &usize| {
                entries[to] -= 1;
                entries[to] == 0
            };
            layer = reached.filter(last_entry).collect();
            layers += 1;
        }
        match entries.iter().position(|&left| left > 0) {
            Some(state) => Err(self.counterexample(state, None, Invariant::WorkEnds)),
            None => Ok(layers - 1),
        }
    }

    fn steps_from(&self, state: usize) -> impl Iterator<Item = usize> {
        let first = self.steps.partition_point(|&(from, _)| from < state);
        self.steps[first..].iter().take_while(move |step| step.0 == state).map(|step| step.1)
    }

    fn counterexample(
        &self,
        mut state: usize,
        last: Option<Input>,
        broken: Invariant,
    ) -> Counterexample {
        let mut inputs = Vec::from_iter(last);
        while let Some((parent, input)) = self.trail[state] {
            inputs.push(input);
            state = parent;
        }
        inputs.reverse();
        Counterexample { broken, from_veteran: state == 0, inputs }
    }
}

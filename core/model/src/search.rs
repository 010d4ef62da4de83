//! Breadth-first search, so that a counterexample is a shortest one.

use std::collections::{HashSet, VecDeque};

use crate::{Input, Invariant, World};

/// The size of a search that found nothing wrong.
#[derive(Clone, Copy, Debug, Default)]
pub struct Explored {
    pub states: usize,
    pub transitions: usize,
}

/// The inputs that lead from the start to a broken promise.
#[derive(Debug)]
pub struct Counterexample {
    pub broken: Invariant,
    pub inputs: Vec<Input>,
}

/// Tries every input in every state that `start` can reach within `generations` of the runtime.
pub fn search(start: World, generations: u32) -> Result<Explored, Counterexample> {
    let inputs = Input::all();
    let mut seen = HashSet::from([start.fingerprint()]);
    // Each state's parent, and the input that led from it.
    let mut trail = vec![(0, Input::Poll)];
    let mut frontier = VecDeque::from([(0, start)]);
    let mut transitions = 0;

    while let Some((number, world)) = frontier.pop_front() {
        for &input in &inputs {
            let mut next = world.clone();
            let fail = |broken| counterexample(&trail, number, input, broken);
            if !next.apply(input).map_err(fail)? || next.generation() > generations {
                continue;
            }
            transitions += 1;
            if seen.insert(next.fingerprint()) {
                next.check_future().map_err(fail)?;
                frontier.push_back((trail.len(), next));
                trail.push((number, input));
            }
        }
    }
    Ok(Explored { states: seen.len(), transitions })
}

fn counterexample(
    trail: &[(usize, Input)],
    mut state: usize,
    last: Input,
    broken: Invariant,
) -> Counterexample {
    let mut inputs = vec![last];
    while state != 0 {
        inputs.push(trail[state].1);
        state = trail[state].0;
    }
    inputs.reverse();
    Counterexample { broken, inputs }
}

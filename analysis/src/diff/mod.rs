//! What changed between two captures of the same kernels.
//!
//! Every pair of figures is `[before, after]`.

mod align;
mod kernel;
mod loops;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::Serialize;

pub use kernel::{Gate, InstructionChange, KernelDiff, LineChange, LoopChange};

use crate::{Overview, Summary};

/// One of the two captures.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub overview: &'a Overview,
    pub summaries: &'a [Summary],
}

/// The differences between two captures.
#[derive(Debug, Serialize)]
pub struct Diff {
    /// Why the figures say nothing about the code. Empty if they do.
    pub obstacles: Vec<String>,
    /// The kernels that differ in any way, the worst regression first.
    pub kernels: Vec<KernelDiff>,
    /// How many kernels are alike in every figure.
    pub unchanged: usize,
    pub only_before: Vec<String>,
    pub only_after: Vec<String>,
}

impl Diff {
    pub fn new(before: Side, after: Side) -> Self {
        let mut left = [before, after].map(|side| side.summaries.iter().collect::<Vec<_>>());
        let mut pairs = take_pairs(&mut left, |summary| summary.profile.kernel.symbol.clone());
        pairs.extend(take_pairs(&mut left, |summary| summary.profile.kernel.short_name()));
        if let ([old], [new]) = (before.summaries, after.summaries)
            && pairs.is_empty()
            && KernelDiff::is_renamed([old, new])
        {
            pairs = take_pairs(&mut left, |_| String::new());
        }
        let [only_before, only_after] =
            left.map(|side| side.iter().map(|summary| summary.profile.kernel.name()).collect());

        let obstacles = obstacles([before.overview, after.overview], &pairs);
        let mut kernels: Vec<_> = pairs.iter().map(|&pair| KernelDiff::new(pair)).collect();
        kernels.retain(KernelDiff::differs);
        let change = |kernel: &KernelDiff| kernel.gate.as_ref().map_or(0.0, |gate| gate.change);
        kernels.sort_by(|a, b| change(b).total_cmp(&change(a)));
        Self { obstacles, unchanged: pairs.len() - kernels.len(), kernels, only_before, only_after }
    }

    /// The kernel that slowed down most, by the figure that it is judged on.
    pub fn worst(&self) -> Option<(&KernelDiff, &Gate)> {
        self.kernels.iter().find_map(|kernel| Some((kernel, kernel.gate.as_ref()?)))
    }
}

/// Takes out the summaries that have the same `name` on both sides.
fn take_pairs<'a>(
    [before, after]: &mut [Vec<&'a Summary>; 2],
    name: impl Fn(&Summary) -> String,
) -> Vec<[&'a Summary; 2]> {
    let mut free = FxHashMap::<String, VecDeque<usize>>::default();
    for (index, new) in after.iter().enumerate() {
        free.entry(name(new)).or_default().push_back(index);
    }
    let (mut left, mut pairs) = (Vec::from_iter(after.iter().copied().map(Some)), Vec::new());
    before.retain(|old| {
        let new = free.get_mut(&name(old)).and_then(|indices| left[indices.pop_front()?].take());
        pairs.extend(new.map(|new| [*old, new]));
        new.is_none()
    });
    *after = left.into_iter().flatten().collect();
    pairs
}

fn obstacles(overviews: [&Overview; 2], pairs: &[[&Summary; 2]]) -> Vec<String> {
    let mut obstacles = Vec::new();
    if pairs.is_empty() {
        obstacles.push("they have no traced kernel in common".to_owned());
    }
    if overviews[0].simulated != overviews[1].simulated {
        obstacles.push("one is simulated and the other is not".to_owned());
    }
    let target = |summary: &Summary| summary.profile.kernel.start.as_ref()?.image.target();
    obstacles.extend(pairs.iter().find_map(|pair| match pair.map(target) {
        [Some(before), Some(after)] if before != after => {
            Some(format!("one ran on {before} and the other on {after}"))
        }
        _ => None,
    }));
    obstacles
}

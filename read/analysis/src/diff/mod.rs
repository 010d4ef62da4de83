//! What changed between two captures of the same kernels.
//!
//! Every pair of figures is `[before, after]`.

mod align;
mod kernel;
mod loops;
mod pairing;

use std::collections::BTreeSet;

use serde::Serialize;

pub use kernel::{Gate, InstructionChange, KernelDiff, LineChange, LoopChange};

use self::pairing::{Paired, Pairing};
use crate::{KernelKey, Overview, Summary};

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
    /// The names of the traced kernels that have no partner.
    pub only_before: Vec<String>,
    pub only_after: Vec<String>,
    /// Every kernel that ran in either capture and was not compared, those two lists included.
    pub not_compared: Vec<NotCompared>,
}

/// A kernel of which the diff can say nothing.
#[derive(Debug, Serialize)]
pub struct NotCompared {
    #[serde(flatten)]
    pub key: KernelKey,
    /// What text calls it.
    #[serde(skip)]
    pub title: String,
    pub why: String,
}

impl Diff {
    pub fn new(before: Side, after: Side) -> Self {
        let Pairing { pairs, left, .. } = Pairing::new([before, after]);
        let names = |side: &Vec<&Summary>| side.iter().map(|it| it.profile.kernel.name()).collect();
        let [only_before, only_after] = left.each_ref().map(names);
        let mut not_compared = without_partner(before, "earlier", &left[0], after);
        not_compared.extend(without_partner(after, "later", &left[1], before));

        let obstacles = obstacles([before.overview, after.overview], &pairs);
        let titles = [&before.overview.titles, &after.overview.titles];
        let mut kernels: Vec<_> = pairs.iter().map(|pair| KernelDiff::new(pair, titles)).collect();
        for kernel in kernels.iter().filter(|kernel| kernel.gate.is_none()) {
            not_compared.push(NotCompared {
                key: KernelKey { id: kernel.id, name: kernel.kernel.clone() },
                title: kernel.title.clone(),
                why: "none of its waves was traced to the end".to_owned(),
            });
        }
        kernels.retain(KernelDiff::differs);
        let change = |kernel: &KernelDiff| kernel.gate.as_ref().map_or(0.0, |gate| gate.change);
        kernels.sort_by(|a, b| change(b).total_cmp(&change(a)));
        let unchanged = pairs.len() - kernels.len();
        Self { obstacles, unchanged, kernels, only_before, only_after, not_compared }
    }

    /// The kernel that slowed down most, by the figure that it is judged on.
    pub fn worst(&self) -> Option<(&KernelDiff, &Gate)> {
        self.kernels.iter().find_map(|kernel| Some((kernel, kernel.gate.as_ref()?)))
    }
}

/// The kernels of `side` that have no instructions, and those `left` without a partner in `other`.
fn without_partner(side: Side, called: &str, left: &[&Summary], other: Side) -> Vec<NotCompared> {
    let entry =
        |key: KernelKey, why| NotCompared { title: side.overview.titles.title(&key), key, why };
    let untraced = |side: Side| {
        let mut keys: BTreeSet<_> = side.overview.reported_kernels().cloned().collect();
        for summary in side.summaries {
            keys.remove(&summary.profile.kernel.key());
        }
        keys
    };
    let mut all = Vec::new();
    for key in untraced(side) {
        all.push(entry(
            key,
            format!("it ran in the {called} capture, which has none of its instructions"),
        ));
    }
    let untraced_in_other: BTreeSet<_> = untraced(other).into_iter().map(|key| key.name).collect();
    for summary in left {
        let key = summary.profile.kernel.key();
        let variants = other.overview.titles.variants(&key.name);
        if variants == 0 {
            all.push(entry(key, format!("only the {called} capture has it")));
        } else if variants > 1 || !untraced_in_other.contains(&key.name) {
            let why = format!(
                "it is in the {called} capture, and no kernel of that name in the other is clearly the same variant"
            );
            all.push(entry(key, why));
        }
    }
    all
}

fn obstacles(overviews: [&Overview; 2], pairs: &[Paired]) -> Vec<String> {
    let mut obstacles = Vec::new();
    if pairs.is_empty() {
        obstacles.push("they have no traced kernel in common".to_owned());
    }
    if overviews[0].simulated != overviews[1].simulated {
        obstacles.push("one is simulated and the other is not".to_owned());
    }
    let target = |summary: &Summary| summary.profile.kernel.start.as_ref()?.image.target();
    obstacles.extend(pairs.iter().find_map(|pair| match pair.summaries.map(target) {
        [Some(before), Some(after)] if before != after => {
            Some(format!("one ran on {before} and the other on {after}"))
        }
        _ => None,
    }));
    obstacles
}

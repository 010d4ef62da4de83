//! What changed between two captures of the same kernels.
//!
//! A kernel is judged by its duration. Every pair of figures is `[before, after]`.

mod align;
mod explanation;
mod judgement;
mod kernel;
mod lines;
mod loops;
mod matching;
mod measured;
mod pairing;
mod readings;
mod sentences;

use std::collections::BTreeSet;

use serde::Serialize;

pub use self::explanation::{CostChange, Explanation, InstructionChange, LineChange, LoopChange};
pub use self::judgement::{Clock, Judgement, NoiseSource, Verdict};
pub use self::kernel::{GatedFigure, KernelDiff};
use self::measured::Measured;
pub use self::measured::Side;
use self::pairing::{Paired, Pairing};
pub use self::readings::{CounterChange, SampleChange, SampledLineChange, StallChange};
use crate::KernelKey;

/// The differences between two captures.
#[derive(Debug, Serialize)]
pub struct Diff {
    /// Why the figures say nothing about the code. Empty if they do.
    pub obstacles: Vec<String>,
    /// The kernels that differ in any way, the worst regression first.
    pub kernels: Vec<KernelDiff>,
    /// How many kernels are alike in every figure.
    pub unchanged: usize,
    /// The names of the kernels that have no partner.
    pub only_before: Vec<String>,
    pub only_after: Vec<String>,
    /// Every kernel that ran in either capture and was not judged, those two lists included.
    /// Beside traces or times, that leaves out the kernels that were only sampled or counted.
    pub not_compared: Vec<NotCompared>,
}

/// A kernel of which the diff cannot say whether it got slower.
#[derive(Debug, Serialize)]
pub struct NotCompared {
    #[serde(flatten)]
    pub key: KernelKey,
    /// What text calls it.
    #[serde(skip)]
    pub title: String,
    pub why: String,
    /// Its samples or its counters were compared all the same.
    #[serde(skip)]
    pub has_other_figures: bool,
}

impl Diff {
    pub fn new(before: Side, after: Side) -> Self {
        let measured = [before.kernels(after), after.kernels(before)];
        let Pairing { pairs, mut left, .. } = Pairing::new([before, after], &measured);
        let names = |side: &Vec<&Measured>| side.iter().map(|it| it.key.name.clone()).collect();
        let [only_before, only_after] = left.each_ref().map(names);

        // Samples cover every kernel of a run, and a trace only those that were asked for.
        let has_durations = measured.iter().flatten().any(Measured::was_traced_or_timed);
        let needs_verdict = |kernel: &Measured| kernel.was_traced_or_timed() || !has_durations;
        left.iter_mut().for_each(|side| side.retain(|kernel| needs_verdict(kernel)));
        let untraced = [untraced(before, &measured[0]), untraced(after, &measured[1])];
        let mut not_compared = Vec::new();
        for (own, other, called) in [(0, 1, "earlier"), (1, 0, "later")] {
            let sides = [[before, after][own], [before, after][other]];
            let untraced = [&untraced[own], &untraced[other]];
            not_compared.extend(without_partner(sides, called, &left[own], untraced));
        }

        let mut kernels = Vec::new();
        for pair in &pairs {
            let kernel = KernelDiff::new(pair, [before, after]);
            if kernel.verdict.is_none() && pair.kernels.into_iter().any(needs_verdict) {
                let why = if has_durations {
                    "its duration is not known in both captures"
                } else {
                    "samples and counters do not say how long it took"
                };
                not_compared.push(NotCompared {
                    key: pair.kernels[1].key.clone(),
                    title: kernel.title.clone(),
                    why: why.to_owned(),
                    has_other_figures: !has_durations,
                });
            }
            if kernel.differs() {
                kernels.push(kernel);
            }
        }
        kernels.sort_by(|a, b| b.change.unwrap_or(0.0).total_cmp(&a.change.unwrap_or(0.0)));
        Self {
            obstacles: obstacles([before, after], &pairs),
            unchanged: pairs.len() - kernels.len(),
            kernels,
            only_before,
            only_after,
            not_compared,
        }
    }

    /// The kernel that slowed down most.
    pub fn worst(&self) -> Option<(&KernelDiff, &GatedFigure)> {
        self.kernels.iter().find_map(|kernel| Some((kernel, kernel.gate.as_ref()?)))
    }
}

/// The kernels that ran during a trace which has nothing of them, and that were not timed either.
fn untraced(side: Side, measured: &[Measured]) -> BTreeSet<KernelKey> {
    let mut keys: BTreeSet<_> = side.overview.reported_kernels().cloned().collect();
    for kernel in measured.iter().filter(|kernel| kernel.was_traced_or_timed()) {
        keys.remove(&kernel.key);
    }
    keys
}

/// The `untraced` kernels of one capture, and those `left` without a partner in the other. Each
/// pair has that capture first.
fn without_partner(
    [side, other]: [Side; 2],
    called: &str,
    left: &[&Measured],
    [untraced, untraced_in_other]: [&BTreeSet<KernelKey>; 2],
) -> Vec<NotCompared> {
    let mut all = Vec::new();
    let mut add = |key: &KernelKey, why: String| {
        let title = side.overview.titles.title(key);
        all.push(NotCompared { key: key.clone(), title, why, has_other_figures: false });
    };
    for key in untraced {
        add(key, format!("it ran in the {called} capture, which has none of its instructions"));
    }
    let untraced_in_other: BTreeSet<_> = untraced_in_other.iter().map(|key| &key.name).collect();
    for Measured { key, .. } in left {
        let variants = other.overview.titles.variants(&key.name);
        if variants == 0 {
            add(key, format!("only the {called} capture has it"));
        } else if variants > 1 || !untraced_in_other.contains(&key.name) {
            let why = format!(
                "it is in the {called} capture, and no kernel of that name in the other is clearly the same variant"
            );
            add(key, why);
        }
    }
    all
}

fn obstacles([before, after]: [Side; 2], pairs: &[Paired]) -> Vec<String> {
    let mut obstacles = Vec::new();
    if pairs.is_empty() {
        obstacles
            .push("they have no kernel in common that was recorded in the same way".to_owned());
    }
    if before.overview.simulated != after.overview.simulated {
        obstacles.push("one is simulated and the other is not".to_owned());
    }
    let by_code = pairs.iter().map(|pair| pair.kernels.map(|it| it.residency?.target.as_ref()));
    let of_gpus = [before, after].map(|side| &side.overview.targets);
    let by_gpus = of_gpus[0].is_disjoint(of_gpus[1]).then(|| of_gpus.map(BTreeSet::first));
    for targets in by_code.chain(by_gpus) {
        if let [Some(old), Some(new)] = targets
            && old != new
        {
            obstacles.push(format!("one ran on {old} and the other on {new}"));
            break;
        }
    }
    obstacles
}

//! The differences within one kernel.

use serde::Serialize;

use super::Side;
use super::explanation::{Explanation, size};
use super::judgement::{Clock, Judgement, Verdict};
use super::measured::Measured;
use super::pairing::Paired;
use super::readings::{CounterChange, SampleChange};
use super::sentences::sentences;
use crate::KernelId;

/// Two counts of work that differ by less are the same work.
const SAME_WORK: f64 = 0.02;

/// One kernel in two captures.
#[derive(Debug, Serialize)]
pub struct KernelDiff {
    /// The id and the name are those of the later capture.
    pub id: Option<KernelId>,
    pub id_before: Option<KernelId>,
    pub kernel: String,
    /// What text calls it.
    #[serde(skip)]
    pub title: String,
    /// The verdict, and the main figures behind it.
    pub sentences: Vec<String>,
    /// What else a reader needs to know to trust the figures.
    pub notes: Vec<String>,
    /// These three are those of the judgement. They are `None` if no duration is known.
    pub verdict: Option<Verdict>,
    pub change: Option<f64>,
    pub noise: Option<f64>,
    /// From traces. It is what the kernel is judged on, if both captures have it.
    pub duration_cycles: Option<[f64; 2]>,
    /// From the times of dispatches. It is what the kernel is judged on otherwise.
    pub duration_ns: Option<[f64; 2]>,
    /// One for each clock that both captures have, and for each launch shape if there are several.
    /// The kernel is judged on the first.
    pub judgements: Vec<Judgement>,
    pub gate: Option<GatedFigure>,
    /// Whether its machine code, its launches and the instructions of its waves are as they were.
    pub does_the_same_work: bool,
    /// On the traced engines.
    pub waves_per_dispatch: Option<[f64; 2]>,
    pub measured_waves_per_simd: Option<[u32; 2]>,
    #[serde(flatten)]
    pub explanation: Explanation,
    pub samples: Option<SampleChange>,
    pub counters: Vec<CounterChange>,
}

/// The figure that a limit is held against.
#[derive(Clone, Debug, Serialize)]
pub struct GatedFigure {
    /// Always `None`, which tells a script that the whole kernel was judged and not one loop.
    pub loop_start: Option<u64>,
    /// `None` if the kernel is judged on the times of its dispatches.
    pub cycles: Option<[f64; 2]>,
    /// As a fraction of the earlier duration. Above zero is slower.
    pub change: f64,
}

impl KernelDiff {
    pub(super) fn new(paired: &Paired, sides: [Side; 2]) -> Self {
        let kernels @ [before, after] = paired.kernels;
        let is_simulated = sides.iter().all(|side| side.overview.simulated);
        let [by_cycles, by_time] =
            [Clock::Cycles, Clock::Nanoseconds].map(|it| Judgement::all(kernels, it, is_simulated));
        let duration_cycles = by_cycles.first().map(|judgement| judgement.duration);
        let duration_ns = by_time.first().map(|judgement| judgement.duration);
        let judgements = [by_cycles, by_time].concat();
        let judgement = judgements.first().copied();

        let residencies = both(kernels.map(|kernel| kernel.residency));
        let summaries = both(kernels.map(|kernel| kernel.summary));
        let explanation = summaries.map(Explanation::new).unwrap_or_default();
        let whole = residencies.filter(|_| duration_cycles.is_some());
        let waves_per_dispatch = whole.map(|both| both.map(|it| it.waves_per_dispatch));
        let mut diff = Self {
            id: after.key.id,
            id_before: before.key.id,
            kernel: after.key.name.clone(),
            title: sides[1].overview.titles.title(&after.key),
            sentences: Vec::new(),
            notes: notes(paired, sides),
            verdict: judgement.map(|it| it.verdict),
            change: judgement.map(|it| it.change),
            noise: judgement.map(|it| it.noise),
            duration_cycles,
            duration_ns,
            judgements,
            gate: judgement.map(|it| GatedFigure {
                loop_start: None,
                cycles: duration_cycles,
                change: it.change,
            }),
            does_the_same_work: before.key.id == after.key.id
                && have_the_same_launches(kernels)
                && waves_per_dispatch.is_none_or(is_same_work)
                && explanation.instructions_per_wave.is_none_or(is_same_work),
            waves_per_dispatch,
            measured_waves_per_simd: residencies.map(|both| both.map(|it| it.peak_waves_per_simd)),
            explanation,
            samples: both(kernels.map(|kernel| kernel.samples.as_ref())).map(SampleChange::new),
            counters: both(kernels.map(|kernel| kernel.counters))
                .map(CounterChange::all)
                .unwrap_or_default(),
        };
        diff.sentences = sentences(&diff, residencies);
        diff
    }

    /// Whether it slowed by more than `limit`, a fraction.
    ///
    /// A kernel that nobody touched does not fail on noise. An edited one does fail if the limit is
    /// below the noise, since a gate must not pass what it cannot vouch for.
    pub fn exceeds(&self, limit: f64) -> bool {
        let is_noise = self.does_the_same_work && self.verdict == Some(Verdict::NoClearChange);
        !is_noise && self.change.is_some_and(|change| change > limit)
    }

    pub(super) fn differs(&self) -> bool {
        let [before, after] = self.explanation.cycles_per_wave;
        before != after
            || self.judgements.iter().any(|judgement| judgement.change != 0.0)
            || !self.explanation.instructions.is_empty()
            || self.samples.as_ref().is_some_and(SampleChange::differs)
            || self.counters.iter().any(|counter| size(counter.mean) > 0.0)
    }
}

fn notes(&Paired { kernels, evidence }: &Paired, sides: [Side; 2]) -> Vec<String> {
    let (mut notes, earlier) = (Vec::new(), &sides[0].overview.titles);
    let [before, after] = kernels.map(|kernel| &kernel.key);
    if before.name != after.name {
        notes.push(format!("It was called {} before.", earlier.short_name(&before.name)));
    }
    if let Some(evidence) = evidence {
        notes.push(format!("It is compared with {}, going by {evidence}.", earlier.title(before)));
    }
    let [old_shapes, new_shapes] = kernels.map(Measured::shapes);
    match (&old_shapes[..], &new_shapes[..]) {
        _ if have_the_same_launches(kernels) => {}
        ([old], [new]) => notes.push(format!("The launch had {old}, and now has {new}.")),
        _ => notes.push("The two captures do not have the same launch shapes.".to_owned()),
    }
    if let Some([old, new]) = both(kernels.map(|kernel| kernel.residency))
        && old.has_waves_only_trace != new.has_waves_only_trace
    {
        notes.push("Only one capture traced instructions, which can slow a kernel.".to_owned());
    }
    if kernels.iter().all(|kernel| kernel.samples.is_some()) {
        let [old, new] = sides.map(|side| side.samples.map(|it| (it.is_stochastic, it.interval)));
        if old != new {
            notes.push("The samples were taken at different rates: compare shares.".to_owned());
        }
    }
    notes
}

/// Launches that one side does not know are taken to be the same.
fn have_the_same_launches(kernels: [&Measured; 2]) -> bool {
    let [before, after] = kernels.map(Measured::shapes);
    before.is_empty() || after.is_empty() || before == after
}

fn both<T>([before, after]: [Option<T>; 2]) -> Option<[T; 2]> {
    Some([before?, after?])
}

pub(super) fn is_same_work(counts: [f64; 2]) -> bool {
    size(counts) <= counts[0].max(counts[1]) * SAME_WORK
}

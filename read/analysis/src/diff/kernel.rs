//! The differences within one kernel, and the figure by which it is judged.

use std::collections::BTreeMap;

use serde::Serialize;

use super::align::{Line, Pair, align};
use super::loops;
use super::pairing::Paired;
use crate::{KernelId, Loop, Summary, Titles};

/// A loop with less of its kernel's time is too small, and too noisy, to be judged by.
const MIN_LOOP_SHARE: f64 = 0.05;
/// Two counts of work that differ by less are the same work.
const SAME_WORK: f64 = 0.02;
/// Peeling changes the number of passes a little, and unrolling by at least this factor.
const UNROLLED: f64 = 1.5;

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
    /// The median.
    pub cycles_per_wave: [Option<f64>; 2],
    pub instructions_per_wave: [f64; 2],
    /// The worst of the figures that it is judged on.
    pub gate: Option<Gate>,
    /// What else a reader needs to know to trust the figures.
    pub notes: Vec<String>,
    pub loops: Vec<LoopChange>,
    /// These two hold only what changed, the largest change first.
    pub lines: Vec<LineChange>,
    pub instructions: Vec<InstructionChange>,
}

/// A figure that a kernel is judged on.
#[derive(Clone, Debug, Serialize)]
pub struct Gate {
    /// The loop's start in the later build, or `None` for the median wave.
    pub loop_start: Option<u64>,
    pub cycles: [f64; 2],
    /// As a fraction of the earlier figure. Above zero is slower.
    pub change: f64,
}

#[derive(Debug, Serialize)]
pub struct LoopChange {
    pub start: [Option<u64>; 2],
    pub source: String,
    pub share: [Option<f64>; 2],
    pub iterations_per_wave: [Option<f64>; 2],
    pub instructions_per_iteration: [Option<f64>; 2],
    /// The median.
    pub cycles_per_iteration: [Option<f64>; 2],
    #[serde(skip)]
    is_outermost: bool,
}

#[derive(Debug, Serialize)]
pub struct LineChange {
    /// In the later build, if the line has an instruction there.
    pub source: String,
    pub cycles_per_wave: [f64; 2],
}

#[derive(Debug, Serialize)]
pub struct InstructionChange {
    pub vaddr: [Option<u64>; 2],
    pub text: String,
    pub source: String,
    pub hits_per_wave: [f64; 2],
    pub cycles_per_wave: [f64; 2],
}

impl KernelDiff {
    pub(super) fn new(paired: &Paired, titles: [&Titles; 2]) -> Self {
        let summaries = paired.summaries;
        let [before, after] = summaries.map(|summary| summary.profile.kernel.key());
        let waves = summaries.map(|summary| summary.coverage.tally.detailed_waves.max(1) as f64);
        let aligned = align(summaries.map(|summary| &summary.profile));
        let loops = loops::pair(summaries.map(|summary| &summary.outline.loops[..]), &aligned);
        let loops = loops.into_iter().map(|pair| LoopChange::new(pair, summaries, waves));
        let loops = loops.collect();
        let (mut lines, mut instructions) = changes(&aligned, waves);
        lines.sort_by(|a, b| size(b.cycles_per_wave).total_cmp(&size(a.cycles_per_wave)));
        instructions.sort_by(|a, b| size(b.cycles_per_wave).total_cmp(&size(a.cycles_per_wave)));

        let mut diff = Self {
            id: after.id,
            id_before: before.id,
            title: titles[1].title(&after),
            kernel: after.name,
            cycles_per_wave: summaries.map(|s| s.profile.wave_cycles.map(|spread| spread.median)),
            instructions_per_wave: [0, 1]
                .map(|i| summaries[i].profile.total.hits as f64 / waves[i]),
            gate: None,
            notes: notes(paired, titles[0]),
            loops,
            lines,
            instructions,
        };
        diff.judge();
        diff
    }

    pub(super) fn differs(&self) -> bool {
        let [before, after] = self.cycles_per_wave;
        before != after
            || !self.instructions.is_empty()
            || self.gate.as_ref().is_some_and(|g| g.change != 0.0)
    }

    /// Judges by the loops that matter. Where those cannot be compared pass for pass, or take less
    /// than half of the time, the whole wave is judged too.
    fn judge(&mut self) {
        let (mut gates, mut covered, mut needs_wave) = (Vec::new(), 0.0, false);
        for change in self.loops.iter().filter(|change| change.matters()) {
            let at = change.start[1].or(change.start[0]).unwrap_or_default();
            let same_passes = both(change.iterations_per_wave).is_some_and(is_same_work);
            let same_body = both(change.instructions_per_iteration).is_some_and(is_same_work);
            let similar_passes = both(change.iterations_per_wave)
                .is_some_and(|[a, b]| a.max(b) < a.min(b) * UNROLLED);
            match both(change.cycles_per_iteration).filter(|_| similar_passes || same_body) {
                Some(cycles) => {
                    gates.push(Gate::new(change.start[1], cycles));
                    covered +=
                        if change.is_outermost { change.share[1].unwrap_or(0.0) } else { 0.0 };
                    if !same_passes {
                        self.notes.push(format!(
                            "The loop at {at:#x} makes a different number of passes, so only its cycles a pass compare."
                        ));
                    }
                }
                None => {
                    needs_wave = true;
                    self.notes.push(format!(
                        "The loop at {at:#x} is new, gone or reshaped, so whole waves are compared."
                    ));
                }
            }
        }
        if needs_wave || covered < 0.5 {
            gates.extend(both(self.cycles_per_wave).map(|cycles| Gate::new(None, cycles)));
        }
        self.gate = gates.into_iter().max_by(|a, b| a.change.total_cmp(&b.change));
    }
}

impl Gate {
    fn new(loop_start: Option<u64>, cycles: [f64; 2]) -> Self {
        Self { loop_start, cycles, change: (cycles[1] - cycles[0]) / cycles[0].max(1.0) }
    }
}

impl LoopChange {
    fn new(pair: [Option<&Loop>; 2], summaries: [&Summary; 2], waves: [f64; 2]) -> Self {
        let each =
            |figure: &dyn Fn(usize, &Loop) -> Option<f64>| [0, 1].map(|i| figure(i, pair[i]?));
        let latest = pair[1].or(pair[0]);
        Self {
            start: pair.map(|found| Some(found?.start.vaddr)),
            source: latest.map(|found| found.source()).unwrap_or_default(),
            share: each(&|side, found| Some(summaries[side].profile.share(found.split.cycles()))),
            iterations_per_wave: each(&|side, found| Some(found.iterations as f64 / waves[side])),
            instructions_per_iteration: each(&|_, found| {
                Some(found.split.total.hits as f64 / found.iterations.max(1) as f64)
            }),
            cycles_per_iteration: each(&|_, found| Some(found.pass_cycles?.median)),
            is_outermost: latest.is_some_and(|found| found.depth == 1),
        }
    }

    fn matters(&self) -> bool {
        self.share.iter().flatten().any(|&share| share >= MIN_LOOP_SHARE)
    }
}

fn notes(&Paired { summaries, evidence }: &Paired, earlier: &Titles) -> Vec<String> {
    let mut notes = Vec::new();
    let [before, after] = summaries.map(|summary| summary.profile.kernel.key());
    if before.name != after.name {
        notes.push(format!("It was called {} before.", earlier.short_name(&before.name)));
    }
    if let Some(evidence) = evidence {
        notes.push(format!("It is compared with {}, going by {evidence}.", earlier.title(&before)));
    }
    let shapes = summaries.map(|summary| summary.coverage.launches.only_shape());
    if let [Some(before), Some(after)] = shapes
        && before != after
    {
        notes.push(format!("The launch had {before}, and now has {after}."));
    }
    let started =
        summaries.map(|s| s.coverage.tally.started as f64 / s.coverage.traces.max(1) as f64);
    if !is_same_work(started) {
        notes.push(format!(
            "The launches differ in size ({:.0} and {:.0} waves on the traced engines), which changes the load on memory.",
            started[0], started[1]
        ));
    }
    notes
}

/// An edit moves the lines after it, so an old line goes by the name of the new line that its
/// instructions were aligned with.
fn changes<'a>(aligned: &'a [Pair], waves: [f64; 2]) -> (Vec<LineChange>, Vec<InstructionChange>) {
    let source = |line: &'a Option<Line>| line.as_ref().map(|line| line.location.source());
    let named: Vec<_> = aligned.iter().map(|[old, new]| [source(old), source(new)]).collect();
    let renamed: BTreeMap<_, _> =
        named.iter().filter_map(|[old, new]| old.as_ref().zip(new.as_ref())).collect();

    let (mut lines, mut instructions) = (BTreeMap::<&String, [u64; 2]>::new(), Vec::new());
    for (pair, [old, new]) in aligned.iter().zip(&named) {
        let old = old.as_ref().map(|old| renamed.get(old).copied().unwrap_or(old));
        let (Some(source), Some(line)) =
            (new.as_ref().or(old), pair[1].as_ref().or(pair[0].as_ref()))
        else {
            continue;
        };
        let totals =
            pair.each_ref().map(|line| line.as_ref().map(|l| l.totals).unwrap_or_default());
        let cycles = totals.map(|totals| totals.latency.saturating_add(totals.idle));
        let sums = lines.entry(source).or_default();
        *sums = [0, 1].map(|side| sums[side].saturating_add(cycles[side]));
        let change = InstructionChange {
            vaddr: pair.each_ref().map(|line| Some(line.as_ref()?.location.vaddr)),
            text: line.location.op().map(|op| op.to_string()).unwrap_or_default(),
            source: source.clone(),
            hits_per_wave: per_wave(totals.map(|totals| totals.hits), waves),
            cycles_per_wave: per_wave(cycles, waves),
        };
        if size(change.hits_per_wave) + size(change.cycles_per_wave) > 0.0 {
            instructions.push(change);
        }
    }
    let lines = lines.into_iter().map(|(source, cycles)| LineChange {
        source: source.clone(),
        cycles_per_wave: per_wave(cycles, waves),
    });
    let lines = lines.filter(|line| !line.source.is_empty() && size(line.cycles_per_wave) > 0.0);
    (lines.collect(), instructions)
}

fn per_wave(sums: [u64; 2], waves: [f64; 2]) -> [f64; 2] {
    [0, 1].map(|side| sums[side] as f64 / waves[side])
}

fn size([before, after]: [f64; 2]) -> f64 {
    (after - before).abs()
}

fn both([before, after]: [Option<f64>; 2]) -> Option<[f64; 2]> {
    Some([before?, after?])
}

fn is_same_work(counts: [f64; 2]) -> bool {
    size(counts) <= counts[0].max(counts[1]) * SAME_WORK
}

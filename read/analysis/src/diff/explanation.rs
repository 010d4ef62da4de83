//! Where a change in duration came from: costs, loops, source lines and instructions.
//!
//! Figures for one wave mislead when an edit changes the number of waves: twice the waves may do
//! half the work each. So each part of a kernel gets its share of wave time, times the duration.
//! The changes of those parts add up to the change of the whole.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};

use super::align::{Pair, align};
use super::{lines, loops};
use crate::{CostKind, Loop, Summary};

/// What two traces with instructions add to a comparison. Each list of changes has the largest
/// first, but for the loops, which are in the order of the code.
#[derive(Debug, Default, Serialize)]
pub struct Explanation {
    /// The median.
    pub cycles_per_wave: [Option<f64>; 2],
    pub instructions_per_wave: Option<[f64; 2]>,
    pub costs: Vec<CostChange>,
    pub loops: Vec<LoopChange>,
    /// These two hold only what changed.
    pub lines: Vec<LineChange>,
    pub instructions: Vec<InstructionChange>,
}

#[derive(Debug, Serialize)]
pub struct CostChange {
    pub kind: CostKind,
    pub name: &'static str,
    pub share: [f64; 2],
    /// Its share times the duration. It is `None` if a duration is not known.
    #[serde(serialize_with = "as_pair")]
    pub duration_cycles: Option<[f64; 2]>,
}

#[derive(Debug, Serialize)]
pub struct LoopChange {
    pub start: [Option<u64>; 2],
    pub source: String,
    /// Its source line, label and function, for a sentence.
    pub place: String,
    pub share: [Option<f64>; 2],
    #[serde(serialize_with = "as_pair")]
    pub duration_cycles: Option<[f64; 2]>,
    pub iterations_per_wave: [Option<f64>; 2],
    pub instructions_per_iteration: [Option<f64>; 2],
    /// The median.
    pub cycles_per_iteration: [Option<f64>; 2],
}

#[derive(Debug, Serialize)]
pub struct LineChange {
    /// In the later build, if the line has an instruction there.
    pub source: String,
    #[serde(serialize_with = "as_pair")]
    pub duration_cycles: Option<[f64; 2]>,
    pub cycles_per_wave: [f64; 2],
}

#[derive(Debug, Serialize)]
pub struct InstructionChange {
    pub vaddr: [Option<u64>; 2],
    pub text: String,
    pub source: String,
    #[serde(serialize_with = "as_pair")]
    pub duration_cycles: Option<[f64; 2]>,
    pub hits_per_wave: [f64; 2],
    pub cycles_per_wave: [f64; 2],
}

/// Turns sums over the traced waves of two builds into figures that compare.
#[derive(Clone, Copy)]
struct Scale<'a>([&'a Summary; 2]);

impl Explanation {
    pub(super) fn new(summaries: [&Summary; 2]) -> Self {
        let scale = Scale(summaries);
        let aligned = align(summaries.map(|summary| &summary.profile.rows[..]));
        let sources = lines::sources(&aligned);
        let loops = loops::pair(summaries.map(|summary| &summary.outline.loops[..]), &aligned);

        let mut lines = Vec::new();
        for (source, cycles) in lines::sums(&aligned, &sources) {
            lines.push(LineChange {
                source: source.to_owned(),
                duration_cycles: scale.of_duration(cycles),
                cycles_per_wave: scale.per_wave(cycles),
            });
        }
        lines.retain(|line| size(line.duration_cycles.unwrap_or(line.cycles_per_wave)) > 0.0);
        sort_by_size(&mut lines, |line| line.duration_cycles.unwrap_or(line.cycles_per_wave));

        let mut instructions: Vec<_> = (aligned.iter().zip(sources))
            .filter_map(|(pair, sources)| InstructionChange::new(pair, sources, scale))
            .collect();
        sort_by_size(&mut instructions, |it| it.duration_cycles.unwrap_or(it.cycles_per_wave));
        Self {
            cycles_per_wave: summaries.map(|it| it.profile.wave_cycles.map(|spread| spread.median)),
            instructions_per_wave: Some(scale.per_wave(summaries.map(|it| it.profile.total.hits))),
            costs: costs(scale),
            loops: loops.into_iter().map(|pair| LoopChange::new(pair, scale)).collect(),
            lines,
            instructions,
        }
    }
}

fn costs(scale: Scale) -> Vec<CostChange> {
    let accounts = scale.0.map(|summary| &summary.account);
    let kinds: BTreeSet<_> =
        accounts.iter().flat_map(|account| &account.costs).map(|cost| cost.kind).collect();
    let mut costs = Vec::new();
    for kind in kinds {
        let cycles = accounts.map(|account| account.cycles_of(kind));
        costs.push(CostChange {
            kind,
            name: kind.describe(),
            share: scale.shares(cycles),
            duration_cycles: scale.of_duration(cycles),
        });
    }
    sort_by_size(&mut costs, |cost| cost.duration_cycles.unwrap_or(cost.share));
    costs
}

impl LoopChange {
    fn new(pair: [Option<&Loop>; 2], scale: Scale) -> Self {
        let cycles = pair.map(|found| found.map_or(0, |found| found.split.cycles()));
        let passes = pair.map(|found| found.map_or(0, |found| found.iterations));
        let where_present =
            |figures: [f64; 2]| [0, 1].map(|side| pair[side].map(|_| figures[side]));
        let latest = if pair[1].is_some() { 1 } else { 0 };
        let kernel = &scale.0[latest].profile.kernel;
        Self {
            start: pair.map(|found| Some(found?.start.vaddr)),
            source: pair[latest].map(Loop::source).unwrap_or_default(),
            place: pair[latest].map(|found| found.place(kernel)).unwrap_or_default(),
            share: where_present(scale.shares(cycles)),
            duration_cycles: scale.of_duration(cycles),
            iterations_per_wave: where_present(scale.per_wave(passes)),
            instructions_per_iteration: pair.map(|found| {
                Some(found?.split.total.hits as f64 / found?.iterations.max(1) as f64)
            }),
            cycles_per_iteration: pair.map(|found| Some(found?.pass_cycles?.median)),
        }
    }
}

impl InstructionChange {
    /// `None` if each wave ran it as often and as fast as before.
    fn new(pair: &Pair, [old, new]: [Option<String>; 2], scale: Scale) -> Option<Self> {
        let sides = pair.each_ref().map(Option::as_ref);
        let cycles = sides.map(|line| line.map_or(0, |line| line.cycles));
        let hits_per_wave = scale.per_wave(sides.map(|line| line.map_or(0, |line| line.hits)));
        let cycles_per_wave = scale.per_wave(cycles);
        if size(hits_per_wave) + size(cycles_per_wave) == 0.0 {
            return None;
        }
        Some(Self {
            vaddr: sides.map(|line| Some(line?.location.vaddr)),
            text: sides[1].or(sides[0])?.location.op().map(|op| op.to_string()).unwrap_or_default(),
            source: new.or(old)?,
            duration_cycles: scale.of_duration(cycles),
            hits_per_wave,
            cycles_per_wave,
        })
    }
}

impl Scale<'_> {
    fn per_wave(self, sums: [u64; 2]) -> [f64; 2] {
        [0, 1].map(|side| sums[side] as f64 / self.0[side].profile.waves.max(1) as f64)
    }

    fn shares(self, cycles: [u64; 2]) -> [f64; 2] {
        [0, 1].map(|side| self.0[side].profile.share(cycles[side]))
    }

    fn of_duration(self, cycles: [u64; 2]) -> Option<[f64; 2]> {
        let [before, after] = self.0.map(|summary| summary.residency.duration_cycles());
        let shares = self.shares(cycles);
        Some([shares[0] * before?, shares[1] * after?])
    }
}

/// A row's figures are always a pair in JSON, if need be of two nulls.
fn as_pair<S: Serializer>(figures: &Option<[f64; 2]>, serializer: S) -> Result<S::Ok, S::Error> {
    figures.map_or([None; 2], |pair| pair.map(Some)).serialize(serializer)
}

pub(super) fn sort_by_size<T>(changes: &mut [T], figures: impl Fn(&T) -> [f64; 2]) {
    changes.sort_by(|a, b| size(figures(b)).total_cmp(&size(figures(a))));
}

pub(super) fn size([before, after]: [f64; 2]) -> f64 {
    (after - before).abs()
}

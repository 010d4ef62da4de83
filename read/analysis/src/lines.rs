//! Wave time by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{Account, CostKind, FlatProfile, Kernel, Location, Profile, SampledKernel};

/// The instructions of one source line. Those without a source are grouped by their function and
/// their assembly label.
#[derive(Clone, Debug, Default)]
pub struct LineCost {
    /// With its inlined frames, as [`Location::source`] gives it.
    pub source: String,
    /// The called function that holds it, unless that is the kernel.
    pub function: Option<String>,
    pub label: Option<String>,
    /// Its costliest instruction. `None` for the time that belongs to no instruction.
    pub location: Option<Location>,
    /// The time that waves stood at its instructions.
    pub cycles: u64,
    /// The same by kind, the largest first.
    pub costs: Vec<(CostKind, u64)>,
    /// The time that waves waited, here or at another line, for its loads and stores.
    pub waited_for: u64,
    /// How often its instructions ran.
    pub hits: u64,
    pub samples: u64,
}

/// Groups one kernel's instructions into lines.
struct Grouping<'a> {
    kernel: &'a Kernel,
    lines: Vec<LineCost>,
    positions: FxHashMap<LineKey<'a>, usize>,
}

#[derive(PartialEq, Eq, Hash)]
struct LineKey<'a> {
    source: String,
    function: Option<&'a str>,
    label: Option<&'a str>,
}

impl LineCost {
    /// The lines of a traced kernel, the costliest first. Their cycles add up to its wave time.
    pub fn all(profile: &Profile, account: &Account, samples: &FlatProfile) -> Vec<Self> {
        let mut grouping = Grouping::new(&profile.kernel);
        let mut line_of = FxHashMap::<&Location, usize>::default();
        for row in profile.costliest(usize::MAX) {
            let position = grouping.position_of(&row.location);
            let line = &mut grouping.lines[position];
            line.hits += row.totals.hits;
            line.samples =
                line.samples.saturating_add(samples.count_at(&row.location).unwrap_or(0));
            line_of.insert(&row.location, position);
        }

        let (mut lines, mut costs) = (grouping.lines, BTreeMap::<(usize, CostKind), u64>::new());
        for (kind, charge) in account.charges() {
            let sum = costs.entry((line_of[&charge.stood_at], kind)).or_default();
            *sum = sum.saturating_add(charge.cycles);
            if kind != CostKind::Barrier
                && charge.location != charge.stood_at
                && let Some(&cause) = line_of.get(&charge.location)
            {
                lines[cause].waited_for = lines[cause].waited_for.saturating_add(charge.cycles);
            }
        }
        for ((position, kind), cycles) in costs {
            lines[position].add(kind, cycles);
        }
        let mut unplaced = Self::default();
        for cost in account.costs.iter().filter(|cost| cost.charges.is_empty()) {
            unplaced.add(cost.kind, cost.cycles);
        }
        if unplaced.cycles > 0 {
            lines.push(unplaced);
        }

        for line in &mut lines {
            line.costs.sort_by_key(|&(_, cycles)| Reverse(cycles));
        }
        lines.sort_by_key(|line| Reverse(line.cycles));
        lines
    }

    /// The lines of a kernel that was only sampled, the most sampled first.
    pub fn of_samples(sampled: &SampledKernel) -> Vec<Self> {
        let mut grouping = Grouping::new(&sampled.kernel);
        for &(location, hits) in &sampled.instructions {
            let position = grouping.position_of(location);
            let line = &mut grouping.lines[position];
            line.samples = line.samples.saturating_add(hits.samples);
        }
        grouping.lines.sort_by_key(|line| Reverse(line.samples));
        grouping.lines
    }

    fn add(&mut self, kind: CostKind, cycles: u64) {
        self.cycles = self.cycles.saturating_add(cycles);
        self.costs.push((kind, cycles));
    }
}

impl<'a> Grouping<'a> {
    fn new(kernel: &'a Kernel) -> Self {
        Self { kernel, lines: Vec::new(), positions: FxHashMap::default() }
    }

    /// Where in `lines` the line of `location` is. A line's first instruction stands for it.
    fn position_of(&mut self, location: &'a Location) -> usize {
        let source = location.source();
        let label = if source.is_empty() { location.label() } else { None };
        let function = location.function().map(|function| function.name.as_str());
        *self.positions.entry(LineKey { source, function, label }).or_insert_with_key(|key| {
            self.lines.push(LineCost {
                source: key.source.clone(),
                function: self.kernel.callee_at(location),
                label: location.label().map(str::to_owned),
                location: Some(location.clone()),
                ..LineCost::default()
            });
            self.lines.len() - 1
        })
    }
}

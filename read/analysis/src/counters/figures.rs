//! Which figures a reading's counts are enough for.

use rustc_hash::FxHashMap;
use wavetap_capture::{Capture, Counts};
use wavetap_hw::counters::{Figure, Input, Reduction};
use wavetap_hw::{Target, Topology};

use super::{Amount, Value};

/// A run has only a few lists of counters. A file with more has its figures looked up anew.
const MOST_LISTS: usize = 1024;

/// Remembers the figures of each list of counters, since readings come by the thousand.
#[derive(Debug, Default)]
pub(super) struct Figures(FxHashMap<List, Vec<Figure>>);

#[derive(Debug, PartialEq, Eq, Hash)]
struct List {
    target: Option<Target>,
    /// The names of what was counted, and those of the figures that were asked for, as lines.
    counted: String,
    wanted: String,
}

impl Figures {
    /// The figures to show beside `given`, which is what `counts` holds.
    pub fn derive(
        &mut self,
        gpu: Option<&Topology>,
        counts: &Counts,
        given: &[Value],
    ) -> Vec<Value> {
        if self.0.len() >= MOST_LISTS {
            self.0.clear();
        }
        let names: Vec<&str> = given.iter().map(|value| plain_name(&value.name)).collect();
        let target = gpu.map(|gpu| gpu.target);
        let list = List { target, counted: names.join("\n"), wanted: counts.wanted.join("\n") };
        let figures = self.0.entry(list).or_insert_with(|| {
            let mut figures = known_figures(target, &names);
            figures.retain(|figure| {
                let is_counted = |input: &Input| names.contains(&input.name().as_str());
                let is_wanted = counts.wanted.iter().any(|name| name == figure.name);
                (figure.is_shown_unasked || is_wanted)
                    && !names.contains(&figure.name)
                    && figure.inputs().iter().all(is_counted)
            });
            figures
        });
        let value_of = |wanted: &str| {
            let position = names.iter().position(|name| *name == wanted)?;
            Some(given[position].amount.to_f64())
        };
        let mut derived = Vec::new();
        for figure in figures {
            if let Some(number) = figure.value(gpu, &value_of) {
                let (name, unit) = (figure.name.to_owned(), figure.unit);
                derived.push(Value { name, amount: Amount::Figure(number), unit });
            }
        }
        derived
    }
}

/// The figures of `target`, or if it is unknown those that are safe for any GPU with these counters.
pub(super) fn known_figures(target: Option<Target>, counted: &[&str]) -> Vec<Figure> {
    match target {
        Some(target) => Figure::all(target).collect(),
        None => Figure::for_counters(counted),
    }
}

/// AMD's tools call a counter's sum `TCC_HIT_sum`, and wavetap calls it `TCC_HIT`.
pub(super) fn plain_name(name: &str) -> &str {
    match Reduction::split(name) {
        (counter, Reduction::Sum) => counter,
        _ => name,
    }
}

pub(super) fn topology(capture: &Capture, index: u32) -> Option<Topology> {
    let gpu = capture.gpus.get(&index)?;
    Some(Topology {
        target: gpu.target.parse::<Target>().ok()?,
        xcc_count: gpu.xccs,
        se_count: gpu.shader_engines,
        cu_count: gpu.compute_units,
        // No figure depends on these.
        sa_per_se: 0,
        timestamp_hz: 0,
    })
}

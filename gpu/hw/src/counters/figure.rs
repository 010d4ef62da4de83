//! Figures derived from counters, read from `figures.txt`.

use std::sync::OnceLock;

use super::{Formula, Input};
use crate::target::COUNTER_GROUPS;
use crate::{Generation, Target, Topology};

const TABLE: &str = include_str!("figures.txt");

/// A figure, as one target defines it.
#[derive(Clone, Copy, Debug)]
pub struct Figure {
    pub name: &'static str,
    /// Such as `%` or `KiB`.
    pub unit: &'static str,
    pub description: &'static str,
    /// The heading under which it is listed.
    pub topic: &'static str,
    /// Whether a report shows it whenever it has the counters, even if nobody asked for it.
    pub is_shown_unasked: bool,
    /// As the table spells it.
    pub formula: &'static str,
    definition: &'static Definition,
}

#[derive(Debug)]
struct Definition {
    formula: Formula,
    /// The other figures that the formula names.
    figures: Vec<Figure>,
    /// Those of the formula and of its figures, each once.
    inputs: Vec<Input>,
}

impl Figure {
    /// The figures that `target` has, topic by topic.
    pub fn all(target: Target) -> impl Iterator<Item = Self> {
        static FIGURES: [OnceLock<Vec<Figure>>; COUNTER_GROUPS] =
            [const { OnceLock::new() }; COUNTER_GROUPS];
        FIGURES[target.counter_group as usize].get_or_init(|| read(target)).iter().copied()
    }

    pub fn find(target: Target, name: &str) -> Option<Self> {
        Self::all(target).find(|figure| figure.name == name)
    }

    /// The figures for a file that has the values `names`, and does not say which GPU gave them.
    ///
    /// It could be any GPU that has all those counters. A figure is safe only if each of them that
    /// has it works it out alike: gfx942's `FETCH_SIZE` would be half the truth on a gfx950.
    pub fn for_counters(names: &[&str]) -> Vec<Self> {
        let known = |target| names.iter().filter(|it| Input::find(target, it).is_some()).count();
        let most = Target::ALL.into_iter().map(known).max().unwrap_or(0);
        let mut agreed: Vec<Self> = Vec::new();
        let mut disputed = Vec::new();
        for target in Target::ALL.into_iter().filter(|&target| known(target) == most) {
            for figure in Self::all(target) {
                match agreed.iter().find(|other| other.name == figure.name) {
                    None => agreed.push(figure),
                    Some(other) if *other != figure => disputed.push(figure.name),
                    Some(_) => {}
                }
            }
        }
        agreed.retain(|figure| !disputed.contains(&figure.name));
        agreed
    }

    /// The unit of the figure called `name`, on any target.
    pub fn unit_of(name: &str) -> Option<&'static str> {
        static UNITS: OnceLock<Vec<Heading>> = OnceLock::new();
        let headings = UNITS.get_or_init(|| TABLE.lines().filter_map(Heading::read).collect());
        headings.iter().find(|heading| heading.name == name).map(|heading| heading.unit)
    }

    /// Whether amounts in `unit` can be added up over dispatches, as bytes can and shares cannot.
    pub fn adds_up(unit: &str) -> bool {
        ["KiB", "bytes", "cycles", "ops", "requests", "waves"].contains(&unit)
    }

    /// What it is worked out from.
    pub fn inputs(self) -> &'static [Input] {
        &self.definition.inputs
    }

    /// `given` has what was counted, by [`Input::name`], and any figure that another tool derived.
    /// There is no value if something is missing, or if the counts give none that is possible.
    pub fn value(self, gpu: Option<&Topology>, given: &dyn Fn(&str) -> Option<f64>) -> Option<f64> {
        let value_of = |name: &str| {
            if let Some(size) = size_named(name) {
                // A file that does not know a size has 0 for it.
                return Some(f64::from(size(gpu?))).filter(|&size| size > 0.0);
            }
            let inner = || self.definition.figures.iter().find(|figure| figure.name == name);
            given(name).or_else(|| inner()?.value(gpu, given))
        };
        self.definition.formula.value(&value_of).filter(|&value| value >= 0.0)
    }
}

/// Two figures are equal if they are worked out alike, whatever the event numbers behind them.
impl PartialEq for Figure {
    fn eq(&self, other: &Self) -> bool {
        (self.name, self.formula) == (other.name, other.formula)
            && self.definition.figures == other.definition.figures
    }
}

fn size_named(name: &str) -> Option<fn(&Topology) -> u32> {
    match name {
        "XCC_NUM" => Some(|gpu| gpu.xcc_count),
        "SE_NUM" => Some(|gpu| gpu.se_count),
        "CU_NUM" => Some(|gpu| gpu.cu_count),
        _ => None,
    }
}

/// A figure's first line in the table.
#[derive(Clone, Copy)]
struct Heading {
    name: &'static str,
    unit: &'static str,
    description: &'static str,
    has_star: bool,
}

impl Heading {
    fn read(line: &'static str) -> Option<Self> {
        let (name, rest) = line.split_once(" [").filter(|_| !line.starts_with('#'))?;
        let (unit, description) = rest.split_once(']')?;
        let (has_star, name) = (name.starts_with('*'), name.trim_start_matches('*'));
        Some(Self { name, unit, description: description.trim(), has_star })
    }
}

/// The table is part of the program, and a test reads it for every target.
fn read(target: Target) -> Vec<Figure> {
    let mut figures: Vec<Figure> = Vec::new();
    let mut topic = "";
    // The figure whose formulas are being read, until one of them suits the target.
    let mut undefined = None;
    for line in TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if line.starts_with('[') {
            topic = line.trim_matches(['[', ']']);
        } else if !line.starts_with(' ') {
            undefined = Some(Heading::read(line).expect("figures.txt has a name and a unit"));
        } else if let Some(Heading { name, unit, description, has_star }) = undefined {
            let (targets, formula) = line.split_once(':').unwrap_or(("all", line));
            if targets.split_whitespace().any(|word| includes(word, target))
                && let Some(definition) = Definition::new(target, formula, &figures)
            {
                figures.push(Figure {
                    name,
                    unit,
                    description,
                    topic,
                    is_shown_unasked: has_star,
                    formula: formula.trim(),
                    // It is made once for each group of targets, and lives as long as the table.
                    definition: Box::leak(Box::new(definition)),
                });
                undefined = None;
            }
        }
    }
    figures
}

/// Whether a word before a formula's colon stands for `target`.
fn includes(word: &str, target: Target) -> bool {
    match word {
        "all" => true,
        "gfx9" => target.generation == Generation::Gfx9,
        "gfx11" => target.generation == Generation::Gfx11,
        "gfx12" => target.generation == Generation::Gfx12,
        "rdna" => target.generation > Generation::Gfx9,
        name => {
            let named: Target = name.parse().expect("figures.txt names a known target");
            named.counter_group == target.counter_group
        }
    }
}

impl Definition {
    /// `None` if the formula has a name that `target` lacks.
    fn new(target: Target, formula: &str, earlier: &[Figure]) -> Option<Self> {
        let formula: Formula = formula.parse().expect("figures.txt has well-formed formulas");
        let (mut figures, mut inputs) = (Vec::new(), Vec::new());
        for name in formula.names().into_iter().filter(|name| size_named(name).is_none()) {
            let needed = match earlier.iter().find(|figure| figure.name == name) {
                Some(&figure) => {
                    figures.push(figure);
                    figure.inputs().to_vec()
                }
                None => vec![Input::find(target, name)?],
            };
            for input in needed {
                if !inputs.contains(&input) {
                    inputs.push(input);
                }
            }
        }
        Some(Self { formula, figures, inputs })
    }
}

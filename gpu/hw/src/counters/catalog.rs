//! The counters that have names, read from `counters.txt`.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::plan::can_accumulate;
use super::{Accumulate, Block};
use crate::Target;
use crate::target::COUNTER_GROUPS;

const TABLE: &str = include_str!("counters.txt");

/// Counters that add up a level over time, each with its level. rocprof-compute has the same names.
const ACCUMULATED: [(&str, &str, Accumulate); 6] = [
    ("SQ_IFETCH_LEVEL_ACCUM", "SQ_IFETCH_LEVEL", Accumulate::EveryCycle),
    ("SQ_INST_LEVEL_LDS_ACCUM", "SQ_INST_LEVEL_LDS", Accumulate::EveryCycle),
    ("SQ_INST_LEVEL_SMEM_ACCUM", "SQ_INST_LEVEL_SMEM", Accumulate::EveryCycle),
    ("SQ_INST_LEVEL_VMEM_ACCUM", "SQ_INST_LEVEL_VMEM", Accumulate::EveryCycle),
    ("SQ_LEVEL_WAVES_ACCUM", "SQ_LEVEL_WAVES", Accumulate::EveryCycle),
    ("SQ_LEVEL_WAVES_ACCUM_LOW_RES", "SQ_LEVEL_WAVES", Accumulate::EveryFourCycles),
];

/// A named event of one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    pub name: &'static str,
    /// It is empty for a counter that few people use.
    pub description: &'static str,
    pub block: Block,
    pub number: u32,
    pub accumulate: Accumulate,
}

/// How the values of a block's instances become one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Max,
    Min,
    Mean,
}

/// One number that a GPU can be asked for, such as `TA_TA_BUSY_max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    pub counter: Counter,
    pub reduction: Reduction,
}

struct Catalog {
    counters: Vec<Counter>,
    positions: HashMap<&'static str, usize>,
}

impl Counter {
    /// The counters that `target` has, block by block.
    pub fn all(target: Target) -> impl Iterator<Item = Self> {
        Catalog::of(target).counters.iter().copied()
    }

    pub fn find(target: Target, name: &str) -> Option<Self> {
        let catalog = Catalog::of(target);
        Some(catalog.counters[*catalog.positions.get(name)?])
    }
}

/// Whether `counter` counts arithmetic that can be packed. It takes a packed instruction for a plain
/// one, as rocprof-compute's manual says.
pub fn counts_packed_once(counter: &str) -> bool {
    let kind = counter.strip_prefix("SQ_INSTS_VALU_").and_then(|rest| rest.split_once('_'));
    matches!(kind, Some(("ADD" | "MUL" | "FMA", "F16" | "F32")))
}

impl Reduction {
    /// The suffixes are rocprofv3's.
    const SUFFIXES: [(Self, &str); 4] =
        [(Self::Sum, "_sum"), (Self::Max, "_max"), (Self::Min, "_min"), (Self::Mean, "_avr")];

    /// Splits `TCC_BUSY_avr`. A name without a suffix stands for the sum. Case matters, since one
    /// counter's own name ends in `_MAX`.
    pub fn split(name: &str) -> (&str, Self) {
        for (reduction, suffix) in Self::SUFFIXES {
            if let Some(counter) = name.strip_suffix(suffix) {
                return (counter, reduction);
            }
        }
        (name, Self::Sum)
    }

    pub(super) fn apply(self, values: &[u64]) -> u64 {
        let sum = || values.iter().copied().fold(0, u64::saturating_add);
        match self {
            Self::Sum => sum(),
            Self::Max => values.iter().copied().max().unwrap_or(0),
            Self::Min => values.iter().copied().min().unwrap_or(0),
            Self::Mean => (sum() as f64 / values.len().max(1) as f64).round() as u64,
        }
    }
}

impl Input {
    pub fn find(target: Target, name: &str) -> Option<Self> {
        let (counter, reduction) = Reduction::split(name);
        Some(Self { counter: Counter::find(target, counter)?, reduction })
    }

    /// The name under which a capture holds it. A sum has no suffix.
    pub fn name(&self) -> String {
        match self.reduction {
            Reduction::Sum => self.counter.name.to_owned(),
            other => [self.counter.name, Reduction::SUFFIXES[other as usize].1].concat(),
        }
    }
}

impl Catalog {
    fn of(target: Target) -> &'static Self {
        static CATALOGS: [OnceLock<Catalog>; COUNTER_GROUPS] =
            [const { OnceLock::new() }; COUNTER_GROUPS];
        CATALOGS[target.counter_group as usize].get_or_init(|| Self::read(target))
    }

    /// The table is part of the program, and a test reads it for every target.
    fn read(target: Target) -> Self {
        let mut counters = Vec::new();
        let mut block = None;
        for line in TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if line.starts_with('[') {
                block = Block::from_name(line.trim_matches(['[', ']']));
                continue;
            }
            let mut rest = line;
            let mut next_word = || {
                let (word, after) = rest.split_once(' ').unwrap_or((rest, ""));
                rest = after.trim_start();
                word
            };
            let name = next_word();
            let numbers: [&str; COUNTER_GROUPS] = std::array::from_fn(|_| next_word());
            let number = match numbers[target.counter_group as usize] {
                "-" => continue,
                digits => digits.parse().expect("counters.txt has a number or a dash"),
            };
            let block = block.expect("counters.txt names a known block");
            let counter =
                Counter { name, description: rest, block, number, accumulate: Accumulate::No };
            counters.push(counter);
            for (name, level, accumulate) in ACCUMULATED {
                if level == counter.name && can_accumulate(target) {
                    let description = "That level, added up over time";
                    counters.push(Counter { name, description, accumulate, ..counter });
                }
            }
        }
        let positions = counters.iter().zip(0..).map(|(counter, at)| (counter.name, at)).collect();
        Self { counters, positions }
    }
}

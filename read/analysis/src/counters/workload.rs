//! Joins the counters of a kernel's dispatches that did the same work.
//!
//! A GPU counts only a few things at a time, so FLOPs, bytes and cycles come from different
//! dispatches. Their ratios are true only if those dispatches were alike. They must have the same
//! launch shape, and where sets of counters took turns, nearly the same witnesses too: counters that
//! are in every set, and that show a size which the kernel took from its arguments.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use wavetap_hw::Topology;
use wavetap_hw::counters::WITNESSES;

use super::Reading;
use super::figures::plain_name;
use super::roofline::Roofline;
use crate::{Kernel, LaunchShape, plural};

/// Of one kernel. Later ones are only counted.
const MOST_WORKLOADS: usize = 256;
/// By how much the witnesses of the same work may differ, as they do in a kernel that polls.
const TOLERANCE: f64 = 0.02;
/// How many dispatches of a set are listed by number.
const LISTED_DISPATCHES: usize = 8;
/// How many missing counters a note names.
const NAMED_COUNTERS: usize = 12;

/// Dispatches of one kernel that did the same work.
#[derive(Clone, Debug, Serialize)]
pub struct Workload {
    #[serde(flatten)]
    pub shape: Option<LaunchShape>,
    pub dispatches: u64,
    /// Of one dispatch, if the witnesses were counted. It tells apart workloads of one shape.
    pub instructions: Option<u64>,
    /// Where sets of counters took turns, the process and the GPU that `sets` speaks of.
    #[serde(flatten)]
    pub source: Option<Source>,
    /// How many sets took turns, or 0 if every dispatch had all the counters.
    pub sets_needed: u32,
    /// Those that were counted.
    pub sets: Vec<SetDispatches>,
    /// The counters of the other sets.
    pub missing: Vec<String>,
    /// Sentences that say what is missing, and why.
    pub notes: Vec<String>,
    pub roofline: Option<Roofline>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Source {
    /// Which capture it is, counted from 0.
    #[serde(skip)]
    input: usize,
    pub pid: u32,
    pub gpu: u32,
}

/// Which values came from which dispatches.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SetDispatches {
    /// Counted from 1.
    pub set: u32,
    pub dispatches: u64,
    /// The numbers of the first few.
    pub first_dispatches: Vec<u64>,
    pub counters: Vec<String>,
}

/// The sums of one kernel's workloads.
#[derive(Clone, Debug, Default)]
pub(super) struct Workloads {
    kernel: Option<Kernel>,
    sums: Vec<Sums>,
    /// Dispatches for whose work there was no more room.
    others: u64,
    /// The counters of all sets.
    planned: FxHashMap<Source, Vec<String>>,
    not_modelled: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Sums {
    work: Work,
    dispatches: u64,
    counters: FxHashMap<String, CounterSums>,
    duration_ns: Mean,
    sets_needed: u32,
    sets: BTreeMap<u32, SetDispatches>,
}

/// What dispatches must agree in.
#[derive(Clone, Debug)]
struct Work {
    shape: Option<LaunchShape>,
    gpu: Option<Topology>,
    is_simulated: bool,
    source: Option<Source>,
    witnesses: [Option<f64>; WITNESSES.len()],
}

/// One counter, and the duration of the dispatches that counted it.
#[derive(Clone, Copy, Debug, Default)]
struct CounterSums {
    count: Mean,
    duration_ns: Mean,
}

#[derive(Clone, Copy, Debug, Default)]
struct Mean {
    total: f64,
    count: u64,
}

impl Workload {
    /// Of all its dispatches. It is 0 if the counts give no duration.
    pub fn total_ns(&self) -> f64 {
        self.roofline.as_ref().map_or(0.0, |it| it.duration_ns * self.dispatches as f64)
    }
}

impl Serialize for Workloads {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.finish().serialize(serializer)
    }
}

impl Workloads {
    pub fn new(kernel: Option<&Kernel>) -> Self {
        Self { kernel: kernel.cloned(), ..Self::default() }
    }

    pub fn add(&mut self, reading: &Reading) {
        let work = Work::of(reading);
        if let (Some(source), Some(set)) = (work.source, &reading.set)
            && !set.planned.is_empty()
        {
            self.planned.entry(source).or_insert_with(|| set.planned.clone());
        }
        for name in &reading.not_modelled {
            if !self.not_modelled.contains(name) {
                self.not_modelled.push(name.clone());
            }
        }
        match self.sums.iter().position(|sums| sums.work.matches(&work)) {
            Some(position) => self.sums[position].add(reading),
            None if self.sums.len() < MOST_WORKLOADS => {
                self.sums.push_mut(Sums::new(work)).add(reading);
            }
            None => self.others += 1,
        }
    }

    /// Those that have something to say, the one that took the most time first.
    pub fn finish(&self) -> Vec<Workload> {
        let mut workloads = Vec::new();
        for sums in &self.sums {
            let roofline = Roofline::new(sums, self.kernel.as_ref());
            if roofline.is_none() && sums.sets_needed == 0 {
                continue;
            }
            let missing = self.missing(sums);
            workloads.push(Workload {
                shape: sums.work.shape,
                dispatches: sums.dispatches,
                instructions: sums.work.witnesses[0].map(|count| count as u64),
                source: sums.work.source,
                sets_needed: sums.sets_needed,
                sets: sums.sets.values().cloned().collect(),
                notes: self.notes(sums, &missing),
                missing,
                roofline,
            });
        }
        workloads.sort_by(|a, b| b.total_ns().total_cmp(&a.total_ns()));
        if self.others > 0
            && let Some(first) = workloads.first_mut()
        {
            first.notes.push(format!(
                "Only the kernel's first {MOST_WORKLOADS} sizes are told apart, which leaves out {}.",
                plural(self.others, "dispatch")
            ));
        }
        workloads
    }

    fn missing(&self, sums: &Sums) -> Vec<String> {
        let planned = sums.work.source.and_then(|source| self.planned.get(&source));
        let mut missing = planned.cloned().unwrap_or_default();
        missing.retain(|name| sums.mean(name).is_none() && !self.not_modelled.contains(name));
        missing
    }

    fn notes(&self, sums: &Sums, missing: &[String]) -> Vec<String> {
        let mut notes = Vec::new();
        if sums.sets.len() >= sums.sets_needed as usize {
            return notes;
        }
        let mut note = format!(
            "Only {} of the {} sets of counters {} counted, since each set takes a dispatch, and \
             this work had {}.",
            sums.sets.len(),
            sums.sets_needed,
            if sums.sets.len() == 1 { "was" } else { "were" },
            plural(sums.dispatches, "dispatch"),
        );
        if !missing.is_empty() {
            let named = &missing[..missing.len().min(NAMED_COUNTERS)];
            note += &format!(" Missing: {}", named.join(", "));
            if missing.len() > named.len() {
                note += &format!(" and {} more", missing.len() - named.len());
            }
            note += ".";
        }
        notes.push(note + " Launch it more often, or name fewer counters.");
        if self.sums.iter().filter(|other| other.work.has_launch_of(&sums.work)).count() > 1 {
            notes.push(
                "Other dispatches of the same shape ran more or fewer instructions or accesses, so \
                 their counts are not joined with these."
                    .to_owned(),
            );
        }
        notes
    }
}

impl Sums {
    /// Of a counter over the dispatches that counted it.
    pub fn mean(&self, name: &str) -> Option<f64> {
        self.counters.get(name)?.count.value()
    }

    /// A counter's mean over the duration of its own dispatches, if they have time stamps.
    pub fn per_nanosecond(&self, name: &str) -> Option<f64> {
        Some(self.mean(name)? / self.counters.get(name)?.duration_ns.value()?)
    }

    pub fn names(&self) -> Vec<&str> {
        self.counters.keys().map(String::as_str).collect()
    }

    /// The mean, if the dispatches have time stamps.
    pub fn duration_ns(&self) -> Option<f64> {
        self.duration_ns.value()
    }

    pub fn gpu(&self) -> Option<&Topology> {
        self.work.gpu.as_ref()
    }

    pub fn is_simulated(&self) -> bool {
        self.work.is_simulated
    }

    fn new(work: Work) -> Self {
        Self {
            work,
            dispatches: 0,
            counters: FxHashMap::default(),
            duration_ns: Mean::default(),
            sets_needed: 0,
            sets: BTreeMap::new(),
        }
    }

    fn add(&mut self, reading: &Reading) {
        self.dispatches += 1;
        let duration_ns = reading.duration_ns.filter(|&duration| duration > 0);
        for value in reading.given() {
            let name = plain_name(&value.name);
            let sums = match self.counters.get_mut(name) {
                Some(sums) => sums,
                None => self.counters.entry(name.into()).or_default(),
            };
            sums.count.add(value.amount.to_f64());
            if let Some(duration) = duration_ns {
                sums.duration_ns.add(duration as f64);
            }
        }
        if let Some(duration) = duration_ns {
            self.duration_ns.add(duration as f64);
        }
        let Some(set) = &reading.set else { return };
        self.sets_needed = set.of;
        let entry = self.sets.entry(set.number).or_insert_with(|| SetDispatches {
            set: set.number,
            counters: reading.given().iter().map(|value| value.name.clone()).collect(),
            ..SetDispatches::default()
        });
        entry.dispatches += 1;
        if entry.first_dispatches.len() < LISTED_DISPATCHES {
            entry.first_dispatches.extend(reading.dispatch);
        }
    }
}

impl Work {
    fn of(reading: &Reading) -> Self {
        let mut work = Self {
            shape: reading.launch.as_ref().and_then(LaunchShape::of),
            gpu: reading.topology,
            is_simulated: reading.is_simulated,
            source: None,
            witnesses: [None; WITNESSES.len()],
        };
        let count = |name: &&str| {
            let value = reading.given().iter().find(|value| plain_name(&value.name) == *name)?;
            Some(value.amount.to_f64())
        };
        let witnesses = WITNESSES.map(|names| names.iter().find_map(count));
        if reading.set.is_some() {
            work.source = Some(Source { input: reading.input, pid: reading.pid, gpu: reading.gpu });
        }
        // A CSV file does not say that sets took turns, but it keeps their witnesses. Without sets,
        // each counter's mean is over the same mixture of sizes, so the ratios are true of the whole.
        if reading.set.is_some() || witnesses.iter().all(Option::is_some) {
            work.witnesses = witnesses;
        }
        work
    }

    fn has_launch_of(&self, other: &Self) -> bool {
        self.shape == other.shape
            && self.source == other.source
            && self.gpu == other.gpu
            && self.is_simulated == other.is_simulated
    }

    fn matches(&self, other: &Self) -> bool {
        let agree = |pair: (Option<f64>, Option<f64>)| match pair {
            (Some(own), Some(others)) => (own - others).abs() <= TOLERANCE * own,
            (own, others) => own == others,
        };
        self.has_launch_of(other) && self.witnesses.into_iter().zip(other.witnesses).all(agree)
    }
}

impl Mean {
    fn add(&mut self, value: f64) {
        self.total += value;
        self.count += 1;
    }

    fn value(&self) -> Option<f64> {
        (self.count > 0).then(|| self.total / self.count as f64)
    }
}

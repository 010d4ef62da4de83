//! Recognises a run that is there in several forms, whatever its files are called.

use std::collections::HashMap;

use wavetap_capture::Shortfall;

use super::{Converted, Traced};

/// What identifies the results of one process. Every form of them gives the same marks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Marks {
    pub times: Part,
    pub counts: Part,
    pub samples: Part,
    /// The times are only those that a table of counters has for its dispatches.
    pub times_are_of_counts: bool,
    /// Statistics have no time stamps, so only these sums can show whose they are.
    pub totals: Totals,
    pub has_only_totals: bool,
}

/// The records of one kind.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Part {
    /// The time stamp of the earliest record, and two more of its numbers. A stamp has
    /// nanoseconds, so two runs do not share all three.
    earliest: Option<[u64; 3]>,
    records: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Totals {
    pub dispatches: u64,
    pub ns: u64,
}

/// The runs of rocprofv3 that the inputs so far have held.
#[derive(Debug, Default)]
pub struct SeenRuns {
    /// By the kind and the earliest record of a part, how many records it had.
    parts: HashMap<(&'static str, [u64; 3]), u64>,
    /// Of each process that had the times of single dispatches.
    totals: Vec<Totals>,
    /// The traces that came without the files of their run, which may follow as another input.
    pub(crate) unclaimed_traces: Traced,
}

impl Part {
    /// A `timestamp` of 0 is unknown.
    pub fn add(&mut self, timestamp: u64, [second, third]: [u64; 2]) {
        self.records += 1;
        let record = [timestamp, second, third];
        if timestamp != 0 && self.earliest.is_none_or(|earliest| record < earliest) {
            self.earliest = Some(record);
        }
    }
}

impl Totals {
    pub fn add(&mut self, dispatches: u64, ns: u64) {
        self.dispatches = self.dispatches.saturating_add(dispatches);
        self.ns = self.ns.saturating_add(ns);
    }
}

impl SeenRuns {
    /// Takes out of `process` what an earlier one had, and says whether there was any such part.
    pub(crate) fn take_out(&mut self, process: &mut Converted) -> bool {
        let Converted { capture, marks, .. } = process;
        let shortfalls = &mut capture.shortfalls;
        let has_old_counts = self.repeats("counters", marks.counts, shortfalls);
        let has_old_samples = self.repeats("PC samples", marks.samples, shortfalls);
        let has_old_times = if marks.has_only_totals {
            self.has_totals(marks.totals)
        } else {
            has_old_counts && marks.times_are_of_counts
                || self.repeats("dispatches", marks.times, shortfalls)
        };
        if has_old_counts {
            capture.counts = Default::default();
        }
        if has_old_samples {
            capture.samples = Default::default();
        }
        if has_old_times {
            (capture.times, capture.timed_kernels) = Default::default();
        } else if !marks.has_only_totals && marks.totals.dispatches > 0 {
            self.totals.push(marks.totals);
        }
        has_old_counts || has_old_samples || has_old_times
    }

    fn repeats(&mut self, kind: &'static str, part: Part, shortfalls: &mut Vec<Shortfall>) -> bool {
        let Some(earliest) = part.earliest else { return false };
        let Some(&kept) = self.parts.get(&(kind, earliest)) else {
            self.parts.insert((kind, earliest), part.records);
            return false;
        };
        if part.records > kept {
            let records = part.records;
            let what = format!("a run is there with {kept} {kind} and with {records}; the rest");
            shortfalls.push(Shortfall::Missing { what });
        }
        true
    }

    /// Statistics are those of one process, or of all the databases that were summarised together.
    fn has_totals(&self, totals: Totals) -> bool {
        let mut all = Totals::default();
        for process in &self.totals {
            all.add(process.dispatches, process.ns);
        }
        totals.dispatches > 0 && (totals == all || self.totals.contains(&totals))
    }
}

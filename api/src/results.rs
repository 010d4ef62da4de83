//! A capture, decoded.

use std::fmt::Write;

use wavetap_analysis::{Analyzer, Counters, FlatProfile, Hotspots, Overview, Profile, Reading};
use wavetap_capture::{Capture, Outcome, Shortfall, Status};

use crate::{Error, Profiler};

/// What was recorded, how far it can be trusted, and where the cycles went.
#[non_exhaustive]
pub struct Results {
    /// The records, for the other measures of [`analysis`](crate::analysis).
    pub capture: Capture,
    /// Each trace with its status.
    pub overview: Overview,
    /// Each kernel's instructions, the costliest kernel first.
    pub profiles: Vec<Profile>,
    /// All samples so far, by instruction.
    pub samples: FlatProfile,
    /// All readings of counters so far.
    pub counters: Vec<Reading>,
    /// The number of the latest trace, or 0 if there has been none.
    pub last_trace: u64,
}

impl Profiler {
    /// Decodes everything so far. A trace that is still running is not part of it.
    pub fn results(&self) -> Result<Results, Error> {
        self.results_after(0)
    }

    /// Decodes only the traces after `last_trace`, which is that of earlier [`Results`].
    pub fn results_after(&self, last_trace: u64) -> Result<Results, Error> {
        Ok(Results::decode(self.capture()?, last_trace))
    }
}

impl Results {
    /// Decodes the traces of `capture` whose numbers are above `last_trace`; 0 takes all.
    pub fn decode(mut capture: Capture, last_trace: u64) -> Self {
        capture.traces.retain(|trace| trace.id > last_trace);
        let (mut analyzer, mut hotspots) = (Analyzer::default(), Hotspots::default());
        let (mut samples, mut counters) = <(FlatProfile, Counters)>::default();
        analyzer
            .begin(&capture)
            .add_samples(&mut samples)
            .add_counts(&mut counters)
            .add_traces(&mut hotspots);
        let last_trace = capture.traces.iter().map(|trace| trace.id).fold(last_trace, u64::max);
        let overview = analyzer.finish();
        let (profiles, counters) = (hotspots.finish(), counters.readings);
        Self { capture, overview, profiles, samples, counters, last_trace }
    }

    /// The worst status of the results that count, and `Empty` if none holds data.
    pub fn status(&self) -> Status {
        self.overview.status()
    }

    /// Why the status is not `Complete`, the worst first. Each has a reason and a remedy.
    pub fn shortfalls(&self) -> &[Shortfall] {
        &self.overview.shortfalls
    }

    /// What the state machines did, a line for each step. On a simulation it follows from the seed.
    pub fn transition_log(&self) -> String {
        let mut log = String::new();
        for step in &self.capture.transitions {
            let _ = write!(log, "{}: {} + {} ", step.machine, step.from, step.event);
            let _ = match &step.outcome {
                Outcome::To(state) => writeln!(log, "= {state}"),
                Outcome::Refused(reason) => writeln!(log, "refused: {reason}"),
            };
        }
        log
    }
}

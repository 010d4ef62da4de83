//! A capture, decoded.

use std::fmt::Write;
use std::sync::{Arc, Mutex, OnceLock};

use wavetap_analysis::{Analyzer, FlatProfile, Hotspots, Overview, Profile, Reading, RunningSums};
use wavetap_capture::{
    Bytes, Capture, Growth, OpenError, Outcome, Shortfall, Status, TailReader, Transition,
};

use crate::{Error, Profiler, Reader};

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
    /// It ends in a NUL, for C.
    log: OnceLock<Arc<String>>,
}

/// Makes [`Results`] of a capture that grows, and reads neither records nor code a second time.
#[doc(hidden)]
#[derive(Default)]
pub struct Collector(Mutex<Followed>);

#[derive(Default)]
struct Followed {
    reader: TailReader,
    analyzer: Analyzer,
    sums: RunningSums,
    /// The capture as `sums` last saw it.
    summed: Option<Capture>,
    log: Arc<String>,
}

impl Collector {
    pub fn collect(&self, file: Bytes, last_trace: u64) -> Result<Results, OpenError> {
        // Waiting would never end in the child of a fork, so a second caller starts from nothing.
        let (mut guard, mut own) = (self.0.try_lock().ok(), None);
        let followed = guard.as_deref_mut().unwrap_or_else(|| own.insert(Followed::default()));
        let Growth { capture, continues, transitions } = followed.reader.advance(file)?;
        if !continues {
            (followed.analyzer, followed.sums, followed.summed, followed.log) = Default::default();
        }
        extend_log(Arc::make_mut(&mut followed.log), transitions);
        let Followed { analyzer, sums, summed, log, .. } = followed;
        let mut news = capture.clone();
        if let Some(earlier) = summed.replace(capture.clone()) {
            news.keep_only_since(&earlier);
        }
        let decoded = Decoded::of(analyzer.afresh(), capture, last_trace, sums, Some(&news));
        let results = decoded.into_results(sums.samples.clone(), sums.counters.readings.clone());
        Ok(Results { log: log.clone().into(), ..results })
    }
}

impl Profiler {
    /// Decodes everything so far. A trace that is still running is not part of it.
    pub fn results(&self) -> Result<Results, Error> {
        self.results_after(0)
    }

    /// Decodes only the traces after `last_trace`, which is that of earlier [`Results`].
    pub fn results_after(&self, last_trace: u64) -> Result<Results, Error> {
        Ok(self.collector.collect(self.capture_bytes()?, last_trace)?)
    }
}

impl Results {
    /// Decodes the traces of `capture` whose numbers are above `last_trace`; 0 takes all.
    pub fn decode(capture: Capture, last_trace: u64) -> Self {
        let mut sums = RunningSums::default();
        let decoded = Decoded::of(Analyzer::default(), capture, last_trace, &mut sums, None);
        decoded.into_results(sums.samples, sums.counters.readings)
    }

    /// Reads these results again, for a [`View`](crate::View), a comparison or an export.
    pub fn reader(&self) -> Reader<'_> {
        Reader::of_capture(&self.capture)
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
        self.terminated_log().trim_end_matches('\0').to_owned()
    }

    #[doc(hidden)]
    pub fn terminated_log(&self) -> &str {
        self.log.get_or_init(|| {
            let mut log = String::new();
            extend_log(&mut log, self.capture.transitions.stream().map(|step| step.into_owned()));
            log.into()
        })
    }
}

/// What [`Results`] hold besides samples and counters, which a [`Collector`] keeps for its next call.
struct Decoded {
    capture: Capture,
    overview: Overview,
    profiles: Vec<Profile>,
    last_trace: u64,
}

impl Decoded {
    /// Adds the samples and counters to `sums`. `news` is what `sums` lacks, unless it lacks all.
    fn of(
        mut analyzer: Analyzer,
        mut capture: Capture,
        last_trace: u64,
        sums: &mut RunningSums,
        news: Option<&Capture>,
    ) -> Self {
        capture.traces.retain_after(last_trace);
        let mut hotspots = Hotspots::default();
        analyzer
            .begin(&capture)
            .add_running_sums(sums, news.unwrap_or(&capture))
            .add_traces(&mut hotspots);
        let last_trace = capture.traces.stream().map(|trace| trace.id).fold(last_trace, u64::max);
        Self { capture, overview: analyzer.finish(), profiles: hotspots.finish(), last_trace }
    }

    fn into_results(self, samples: FlatProfile, counters: Vec<Reading>) -> Results {
        let Self { capture, overview, profiles, last_trace } = self;
        Results { capture, overview, profiles, samples, counters, last_trace, log: OnceLock::new() }
    }
}

fn extend_log(log: &mut String, steps: impl IntoIterator<Item = Transition>) {
    log.pop();
    for step in steps {
        let _ = write!(log, "{}: {} + {} ", step.machine, step.from, step.event);
        let _ = match &step.outcome {
            Outcome::To(state) => writeln!(log, "= {state}"),
            Outcome::Refused(reason) => writeln!(log, "refused: {reason}"),
        };
    }
    log.push('\0');
}

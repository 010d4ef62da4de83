//! Compares two recordings, and says whether the second is slower than a limit allows.

use std::{fmt, io};

use serde::Serialize;
use wavetap_analysis::diff::{self, Diff, Side};
use wavetap_analysis::{
    Counters, FlatProfile, KernelTimes, Overview, Summaries, Summary, WavesOnly,
};
use wavetap_capture::{Shortfall, StatusBuilder};

use crate::{Document, Error, Format, Page, Reader, Verdict};

/// What changed between two recordings.
#[non_exhaustive]
pub struct Comparison {
    pub diff: Diff,
    /// The kernel that slowed most, if it slowed by more than the limit.
    pub regression: Option<Regression>,
    /// Why the comparison is not complete, the worst first.
    pub shortfalls: Vec<Shortfall>,
    pub simulated: bool,
}

/// A kernel that slowed by more than was allowed.
#[derive(Clone, Debug, PartialEq)]
pub struct Regression {
    pub kernel: String,
    pub percent: f64,
    pub limit_percent: f64,
    /// How much identical code might vary, if the kernel slowed by no more than that.
    pub within_noise_percent: Option<f64>,
}

#[derive(Serialize)]
struct Body<'a> {
    comparable: bool,
    regression: bool,
    #[serde(flatten)]
    diff: &'a Diff,
}

/// All that is read of one of the two recordings.
struct Recording {
    name: Option<String>,
    overview: Overview,
    summaries: Vec<Summary>,
    waves_only: Vec<WavesOnly>,
    times: KernelTimes,
    samples: FlatProfile,
    counters: Counters,
}

impl Comparison {
    /// With a `limit_percent`, a kernel that slowed by more is a [`Regression`].
    pub fn new(before: &Reader, after: &Reader, limit_percent: Option<f64>) -> Result<Self, Error> {
        let (before, after) = (Recording::read(before)?, Recording::read(after)?);
        let diff = Diff::new(before.side(), after.side());
        Ok(Self {
            regression: limit_percent.and_then(|limit| regression(&diff, limit)),
            shortfalls: shortfalls([&before, &after], &diff, limit_percent.is_some()),
            simulated: before.overview.simulated || after.overview.simulated,
            diff,
        })
    }

    /// Writes it as text or JSON.
    pub fn write(&self, page: &mut Page) -> Result<(), Error> {
        match page.format {
            Format::Text => {
                crate::diff::text(page, &self.diff, self.simulated)?;
                page.footer(&self.shortfalls)?;
            }
            Format::Json => self.write_json(page)?,
            Format::Csv => return Err(Error::Unsuitable("a comparison is no table")),
        }
        Ok(())
    }

    /// The comparison as one JSON object, which includes its status.
    pub fn json(&self) -> String {
        let mut bytes = Vec::new();
        self.write_json(&mut Page::new(&mut bytes, Format::Json)).expect("memory takes any bytes");
        String::from_utf8(bytes).expect("JSON is text")
    }

    /// The same object, for a caller that writes it in its own way.
    pub fn document(&self) -> impl Serialize {
        Document { verdict: Verdict::new(&self.shortfalls, self.simulated), body: self.body() }
    }

    fn write_json(&self, page: &mut Page) -> io::Result<()> {
        page.json(Verdict::new(&self.shortfalls, self.simulated), self.body())
    }

    fn body(&self) -> Body<'_> {
        Body {
            comparable: self.diff.obstacles.is_empty(),
            regression: self.regression.is_some(),
            diff: &self.diff,
        }
    }
}

impl fmt::Display for Regression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, percent, limit_percent, within_noise_percent } = self;
        write!(out, "{kernel} slowed by {percent:.2}%, which is above {limit_percent}%")?;
        if let Some(noise) = within_noise_percent {
            write!(out, "; that limit is below the noise of {noise:.1}%, so this may be chance")?;
        }
        Ok(())
    }
}

impl Recording {
    fn read(reader: &Reader) -> Result<Self, Error> {
        let mut measures = (Summaries::default(), Counters::default());
        let (mut times, mut samples) = (KernelTimes::default(), FlatProfile::default());
        let overview = reader.keeping_only_sums().analyze::<Error>(|analyzer, capture, _| {
            let mut visit = analyzer.begin(capture);
            visit.add_traces(&mut measures).add_samples(&mut samples);
            let (_, counters) = &mut measures;
            visit.add_counts(counters).add_times(&mut times);
            Ok(())
        })?;
        let (summaries, counters) = measures;
        Ok(Self {
            name: reader.name(),
            waves_only: summaries.waves_only(&overview),
            summaries: summaries.finish(&overview),
            overview,
            times,
            samples,
            counters,
        })
    }

    fn side(&self) -> Side<'_> {
        Side {
            overview: &self.overview,
            summaries: &self.summaries,
            waves_only: &self.waves_only,
            times: Some(&self.times),
            samples: Some(&self.samples),
            counters: Some(&self.counters),
        }
    }
}

fn regression(diff: &Diff, limit_percent: f64) -> Option<Regression> {
    if !diff.obstacles.is_empty() {
        return None;
    }
    // A clear slowdown matters more than a larger one that may be chance.
    let failed = diff.kernels.iter().filter(|kernel| kernel.exceeds(limit_percent / 100.0));
    let kernel = failed.min_by_key(|kernel| kernel.verdict != Some(diff::Verdict::Slower))?;
    let is_clear = kernel.verdict == Some(diff::Verdict::Slower);
    Some(Regression {
        kernel: kernel.title.clone(),
        percent: kernel.change? * 100.0,
        limit_percent,
        within_noise_percent: if is_clear { None } else { Some(kernel.noise? * 100.0) },
    })
}

fn shortfalls(recordings: [&Recording; 2], diff: &Diff, has_limit: bool) -> Vec<Shortfall> {
    let mut status = StatusBuilder::default();
    for recording in recordings {
        status.set_input(recording.name.as_deref());
        status.add_result(true, &recording.overview.shortfalls);
    }
    status.set_input(None);
    for why in &diff.obstacles {
        status.add(&Shortfall::NotComparable { why: why.clone() });
    }
    // A limit vouches for every selected kernel, so it cannot pass on one that it did not judge.
    if has_limit {
        for kernel in &diff.not_compared {
            let (kernel, why) = (kernel.title.clone(), kernel.why.clone());
            status.add(&Shortfall::NotCompared { kernel, why });
        }
    }
    status.finish()
}

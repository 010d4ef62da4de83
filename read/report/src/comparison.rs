//! Compares two recordings, and says whether the second is slower than a limit allows.

use std::{fmt, io};

use serde::Serialize;
use wavetap_analysis::diff::{Diff, Side};
use wavetap_analysis::{Overview, Summaries, Summary};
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
        let Self { kernel, percent, limit_percent } = self;
        write!(out, "{kernel} slowed by {percent:.2}%, which is above {limit_percent}%")
    }
}

impl Recording {
    fn read(reader: &Reader) -> Result<Self, Error> {
        let mut summaries = Summaries::default();
        let mut overview = reader.keeping_only_sums().measure(&mut summaries)?;
        overview.require_instructions();
        Ok(Self { name: reader.name(), summaries: summaries.finish(&overview), overview })
    }

    fn side(&self) -> Side<'_> {
        Side { overview: &self.overview, summaries: &self.summaries }
    }
}

fn regression(diff: &Diff, limit_percent: f64) -> Option<Regression> {
    let (kernel, gate) = diff.worst()?;
    let percent = gate.change * 100.0;
    if !diff.obstacles.is_empty() || percent <= limit_percent {
        return None;
    }
    Some(Regression { kernel: kernel.title.clone(), percent, limit_percent })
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

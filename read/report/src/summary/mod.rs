//! The default view: how long each kernel took and what limits it, and the status of each trace.

mod json;
mod text;
mod traces;

use wavetap_analysis::{
    Counters, FlatProfile, Overview, StatusOnly, Summaries, Summary, TraceReport, WavesOnly,
};
use wavetap_capture::Shortfall;

pub use self::json::Body;
use self::traces::Trace;
use crate::rows::Rows;
use crate::{Error, Format, Page, Reader, Verdict};

pub const HOTSPOTS: usize = 12;

/// All that the inputs say, to be joined by kernel and instruction.
pub struct Findings {
    pub overview: Overview,
    pub summaries: Vec<Summary>,
    pub waves_only: Vec<WavesOnly>,
    pub samples: FlatProfile,
    pub counters: Counters,
}

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let mut measures = (Summaries::default(), Counters::default());
    let mut samples = FlatProfile::default();
    let (format, top) = (page.format, *page.top.get_or_insert(HOTSPOTS));
    let mut rows = Rows::of::<Trace>(page);
    let overview = reader.analyze::<Error>(|analyzer, capture, several| {
        let mut write = |reports: &[TraceReport]| {
            reports.iter().try_for_each(|report| {
                rows.push(&Trace::new(report, several.then(|| capture.run.label(report.input))))
            })
        };
        let (_, counters) = &mut measures;
        let mut visit = analyzer.begin(capture);
        visit.add_samples(&mut samples).add_counts(counters);
        Ok(match format {
            Format::Csv => visit.stream_traces(&mut StatusOnly, |_, reports, _| write(reports)),
            _ => visit.stream_traces(&mut measures, |_, reports, _| write(reports)),
        }?)
    })?;
    let (summaries, counters) = measures;
    let waves_only = summaries.waves_only(&overview);
    let summaries = summaries.finish(&overview);
    let found = Findings { overview, summaries, waves_only, samples, counters };
    rows.finish(Verdict::of(&found.overview), || Body::new(&found, top))?;
    if format == Format::Text {
        text::write(page, &found, top)?;
    }
    Ok(found.overview.shortfalls)
}

//! The default view: how long each kernel took and what limits it, and the status of each trace.

mod json;
mod text;
mod traces;

use std::collections::HashMap;

use wavetap_analysis::{
    Counters, FlatProfile, KernelRanking, KernelTimes, Overview, RankedBy, StatusOnly, Summaries,
    Summary, TraceReport, WavesOnly,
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
    pub ranking: KernelRanking,
    pub summaries: Vec<Summary>,
    pub waves_only: Vec<WavesOnly>,
    pub samples: FlatProfile,
    pub counters: Counters,
}

impl Findings {
    /// Takes what one analyzer has measured. Where there are times, they order the summaries.
    pub fn new(
        overview: Overview,
        summaries: Summaries,
        samples: FlatProfile,
        counters: Counters,
        times: &KernelTimes,
    ) -> Self {
        let waves_only = summaries.waves_only(&overview);
        let mut summaries = summaries.finish(&overview);
        let traced = summaries.iter().map(|it| (&it.profile.kernel, &it.residency));
        let traced = traced.chain(waves_only.iter().map(|it| (&it.kernel, &it.residency)));
        let ranking = KernelRanking::new(&overview, times, traced, &samples, &counters);
        if ranking.ranked_by == RankedBy::Time {
            let ranks: HashMap<_, usize> =
                ranking.kernels.iter().map(|it| &it.key).zip(0..).collect();
            summaries.sort_by_cached_key(|it| {
                *ranks.get(&it.profile.kernel.key()).unwrap_or(&usize::MAX)
            });
        }
        Self { overview, ranking, summaries, waves_only, samples, counters }
    }
}

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let mut measures = (Summaries::default(), Counters::default());
    let mut samples = FlatProfile::default();
    let mut times = KernelTimes::default();
    let (format, top) = (page.format, *page.top.get_or_insert(HOTSPOTS));
    let mut rows = Rows::of::<Trace>(page);
    let overview = reader.with_accesses().analyze::<Error>(|analyzer, capture, several| {
        let mut write = |reports: &[TraceReport]| {
            reports.iter().try_for_each(|report| {
                rows.push(&Trace::new(report, several.then(|| capture.run.label(report.input))))
            })
        };
        let (_, counters) = &mut measures;
        let mut visit = analyzer.begin(capture);
        visit.add_samples(&mut samples).add_counts(counters);
        match format {
            Format::Csv => visit.stream_traces(&mut StatusOnly, |_, reports, _| write(reports)),
            _ => visit.stream_traces(&mut measures, |_, reports, _| write(reports)),
        }?;
        visit.add_times(&mut times);
        Ok(())
    })?;
    let (summaries, counters) = measures;
    let found = Findings::new(overview, summaries, samples, counters, &times);
    rows.finish(Verdict::of(&found.overview), || Body::new(&found, top))?;
    if format == Format::Text {
        text::write(page, &found, top)?;
    }
    Ok(found.overview.shortfalls)
}

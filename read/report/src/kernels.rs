//! Which kernels cost most.

use std::io;

use serde::Serialize;
use wavetap_analysis::{
    Counters, FlatProfile, KernelKey, KernelRanking, KernelTimes, LaunchShape, Overview, RankedBy,
    RankedKernel, Residencies, plural,
};
use wavetap_capture::Shortfall;

use crate::table::{Cell, Printable, Table};
use crate::{Error, Format, Page, Reader, Verdict};

/// How many kernels the table at the head of the summary lists.
const AT_THE_HEAD: usize = 10;

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let mut times = KernelTimes::default();
    let mut residencies = Residencies::default();
    let mut samples = FlatProfile::default();
    let mut counters = Counters::default();
    let overview = reader.analyze::<Error>(|analyzer, capture, _| {
        let mut visit = analyzer.begin(capture);
        visit.add_samples(&mut samples).add_counts(&mut counters).add_traces(&mut residencies);
        visit.add_times(&mut times);
        Ok(())
    })?;
    let traced = residencies.all();
    let traced = traced.iter().map(|(kernel, residency)| (kernel, residency));
    let ranking = KernelRanking::new(&overview, &times, traced, &samples, &counters);
    match page.format {
        Format::Text => {
            text(page, &ranking, &overview, page.top.unwrap_or(usize::MAX))?;
            page.footer(&overview.shortfalls)?;
        }
        Format::Csv => csv(&ranking).write_csv(page.out)?,
        Format::Json => page.json(Verdict::of(&overview), Body::new(&ranking, &overview))?,
    }
    Ok(overview.shortfalls)
}

/// Whether the ranking tells a reader of the summary anything that each kernel's part does not.
pub fn heads_summary(ranking: &KernelRanking) -> bool {
    ranking.kernels.len() > 1 || ranking.ranked_by == RankedBy::Time
}

pub fn head(page: &mut Page, ranking: &KernelRanking, overview: &Overview) -> io::Result<()> {
    if heads_summary(ranking) { text(page, ranking, overview, AT_THE_HEAD) } else { Ok(()) }
}

fn text(
    page: &mut Page,
    ranking: &KernelRanking,
    overview: &Overview,
    top: usize,
) -> io::Result<()> {
    let Some(sentence) = ranking.sentence(overview) else { return Ok(()) };
    let label = if overview.simulated { "  [simulated timings]" } else { "" };
    writeln!(page.out, "{}{label}\n", Printable(&sentence))?;

    let mut table = Table::new(&[
        "share",
        "total",
        "dispatches",
        "median",
        "least",
        "most",
        "samples",
        "traces",
        "cycles",
        "kernel",
    ]);
    for kernel in ranking.kernels.iter().take(top) {
        let entry = Entry::new(kernel);
        let time = |ns: Option<f64>| ns.map_or(Cell::Empty, Cell::Nanoseconds);
        let count = |count: Option<u64>| count.map_or(Cell::Empty, Cell::Count);
        table.push([
            entry.share.map_or(Cell::Empty, Cell::Fraction),
            time(entry.total_ns.map(|ns| ns as f64)),
            count(entry.dispatches),
            time(entry.median_ns),
            time(entry.min_ns),
            time(entry.max_ns),
            count(entry.samples),
            count(Some(entry.traces).filter(|&traces| traces > 0)),
            count(entry.duration_cycles.map(|cycles| cycles.round() as u64)),
            Cell::text(overview.titles.title(&kernel.key)),
        ]);
    }
    table.write_block(page.out)?;

    let mut remarks = Vec::new();
    if let more @ 1.. = ranking.kernels.len() - table.len() {
        remarks.push(format!(
            "The table leaves out {}; `view=kernels` lists all.",
            plural(more as u64, "kernel")
        ));
    }
    remarks.extend(remarks_on(ranking));
    for remark in &remarks {
        writeln!(page.out, "  {}", (page.spell_settings)(remark))?;
    }
    if remarks.is_empty() { Ok(()) } else { writeln!(page.out) }
}

/// What the figures leave out, and what to record next.
fn remarks_on(ranking: &KernelRanking) -> Vec<String> {
    let mut remarks = Vec::new();
    let (mut set_aside, mut only_disturbed) = (0, 0);
    for time in ranking.kernels.iter().filter_map(|kernel| kernel.time.as_ref()) {
        if time.durations.disturbed == time.durations.dispatches {
            only_disturbed += 1;
        } else {
            set_aside += time.durations.disturbed;
        }
    }
    if set_aside > 0 {
        let dispatches = plural(set_aside, "dispatch");
        remarks.push(format!(
            "For {dispatches} that tracing or counting may have slowed, the kernel's usual time is counted."
        ));
    }
    if only_disturbed > 0 {
        let kernels = plural(only_disturbed, "kernel");
        remarks.push(format!(
            "For {kernels}, every time was taken under tracing or counting, and may be too long. Record with `times` alone to be sure."
        ));
    }
    let advice = match ranking.ranked_by {
        RankedBy::Time if ranking.kernels.iter().any(|kernel| kernel.traces > 0) => return remarks,
        RankedBy::Time => "To see what limits the costliest, record with `hottest=3`.",
        RankedBy::Samples => "Samples count waves, not time. To rank by time, record with `times`.",
        RankedBy::Cycles => {
            "Only the traced dispatches count here. To rank by the whole run, record with `times`."
        }
        RankedBy::Dispatches => "To rank by time, record with `times`.",
    };
    remarks.push(advice.to_owned());
    remarks
}

fn csv(ranking: &KernelRanking) -> Table<'static> {
    let mut table = Table::new(&[
        "kernel",
        "id",
        "share",
        "dispatches",
        "total_ns",
        "median_ns",
        "mean_ns",
        "min_ns",
        "max_ns",
        "disturbed",
        "samples",
        "traces",
        "duration_cycles",
    ]);
    for entry in ranking.kernels.iter().map(Entry::new) {
        let number = |number: Option<f64>| number.map_or(Cell::Empty, Cell::Mean);
        let count = |count: Option<u64>| count.map_or(Cell::Empty, Cell::Count);
        table.push([
            Cell::Name(entry.kernel.name.clone()),
            Cell::kernel_id(entry.kernel.id),
            number(entry.share),
            count(entry.dispatches),
            count(entry.total_ns),
            number(entry.median_ns),
            number(entry.mean_ns),
            number(entry.min_ns),
            number(entry.max_ns),
            count(entry.disturbed),
            count(entry.samples),
            Cell::Count(entry.traces),
            number(entry.duration_cycles),
        ]);
    }
    table
}

#[derive(Serialize)]
pub struct Body<'a> {
    ranked_by: RankedBy,
    sentence: Option<String>,
    remarks: Vec<String>,
    total_ns: Option<u64>,
    kernels: Vec<Entry<'a>>,
}

impl<'a> Body<'a> {
    pub fn new(ranking: &'a KernelRanking, overview: &Overview) -> Self {
        Self {
            ranked_by: ranking.ranked_by,
            sentence: ranking.sentence(overview),
            remarks: if ranking.kernels.is_empty() { Vec::new() } else { remarks_on(ranking) },
            total_ns: ranking.total_ns(),
            kernels: ranking.kernels.iter().map(Entry::new).collect(),
        }
    }
}

/// A figure that the inputs do not have is null.
#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    kernel: &'a KernelKey,
    share: Option<f64>,
    dispatches: Option<u64>,
    total_ns: Option<u64>,
    median_ns: Option<f64>,
    mean_ns: Option<f64>,
    min_ns: Option<f64>,
    max_ns: Option<f64>,
    disturbed: Option<u64>,
    samples: Option<u64>,
    traces: u64,
    duration_cycles: Option<f64>,
    launches: Vec<Launch>,
}

/// The timed dispatches of one launch shape.
#[derive(Serialize)]
struct Launch {
    #[serde(flatten)]
    shape: LaunchShape,
    dispatches: u64,
    median_ns: f64,
}

impl<'a> Entry<'a> {
    fn new(kernel: &'a RankedKernel) -> Self {
        let durations = kernel.time.as_ref().map(|time| time.durations);
        let mut launches = Vec::new();
        for &(shape, durations) in kernel.time.iter().flat_map(|time| &time.launches) {
            launches.push(Launch {
                shape,
                dispatches: durations.dispatches,
                median_ns: durations.ns.median,
            });
        }
        Self {
            kernel: &kernel.key,
            share: kernel.share,
            dispatches: kernel.dispatches(),
            total_ns: kernel.time.as_ref().map(|time| time.total_ns),
            median_ns: durations.filter(|it| it.has_quantiles).map(|it| it.ns.median),
            mean_ns: durations.map(|it| it.mean_ns),
            min_ns: durations.map(|it| it.ns.min),
            max_ns: durations.map(|it| it.ns.max),
            disturbed: durations.map(|it| it.disturbed),
            samples: kernel.samples,
            traces: kernel.traces,
            duration_cycles: kernel.cycles.map(|cycles| cycles.median),
            launches,
        }
    }
}

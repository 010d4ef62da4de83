//! The default view: each kernel's largest costs, and the status of each trace.

use std::io;

use serde::Serialize;
use wavetap_analysis::{
    Counters, FlatProfile, Occupancy, Overview, Reading, Row, Sources, Spread, StatusOnly,
    Summaries, Summary, TraceReport, plural,
};
use wavetap_capture::{Shortfall, Status};

use super::table::{Cell, Printable, Table};
use super::{Format, Page, Place, Sums, Verdict, counters, instructions, samples};
use crate::input::Input;

const HOTSPOTS: usize = 12;
const LISTED_TRACES: usize = 20;

/// All that the inputs say, to be joined by kernel and instruction.
struct Findings {
    overview: Overview,
    summaries: Vec<Summary>,
    samples: FlatProfile,
    readings: Vec<Reading>,
}

pub fn show(input: &Input, page: &mut Page) -> anyhow::Result<Vec<Shortfall>> {
    let (mut measures, mut samples) = <((Summaries, Counters), FlatProfile)>::default();
    let overview = input.analyze(|analyzer, capture, _| {
        let mut visit = analyzer.begin(capture);
        visit.add_samples(&mut samples).add_counts(&mut measures.1);
        match page.format {
            Format::Csv => visit.add_traces(&mut StatusOnly),
            _ => visit.add_traces(&mut measures),
        };
        Ok(())
    })?;
    let (summaries, readings) = (measures.0.finish(&overview), measures.1.finish(&overview));
    let found = Findings { overview, summaries, samples, readings };
    let (overview, top) = (&found.overview, *page.top.get_or_insert(HOTSPOTS));
    match page.format {
        Format::Text => {
            kernels(page, &found, top)?;
            closing(page, &found)?;
        }
        Format::Csv => trace_table(overview, overview.traces.iter()).write_csv(page.out)?,
        Format::Json => page.json(Verdict::of(overview), Body::new(&found, top))?,
    }
    Ok(found.overview.shortfalls)
}

/// The traced kernels, then those that were only sampled, then those that were only counted.
fn kernels(page: &mut Page, found: &Findings, top: usize) -> io::Result<()> {
    let Findings { overview, samples: flat, .. } = found;
    let (mut sampled, mut counted) = (flat.kernels(), Reading::by_kernel(&found.readings));
    let mut counters_of = |page: &mut Page, name: String| {
        let mut own = counted.extract_if(.., |(kernel, _)| *kernel == Some(&name));
        own.try_for_each(|(_, summaries)| counters::table(&summaries).write_block(page.out))
    };
    let mut sources = Sources::default();
    for summary @ Summary { profile, .. } in &found.summaries {
        page.heading(&profile.kernel, overview)?;
        let own = sampled.extract_if(.., |sampled| sampled.kernel == profile.kernel);
        let of_samples = own.map(|sampled| samples::sentence(&sampled, flat));
        for sentence in summary.sentences(overview, &mut sources).into_iter().chain(of_samples) {
            writeln!(page.out, "  {}", Printable(&sentence))?;
        }
        let mut table = Table::new(instructions::HEADER);
        for Row { location, totals } in profile.costliest(top) {
            let Some(op) = location.op() else { continue };
            table.push(instructions::cells(
                profile,
                op,
                *totals,
                flat.at(location),
                &sources.of(location),
            ));
        }
        writeln!(page.out)?;
        table.write_block(page.out)?;
        counters_of(page, profile.kernel.name())?;
    }
    for kernel in &sampled {
        samples::text(page, kernel, flat, overview, &mut sources)?;
        counters_of(page, kernel.kernel.name())?;
    }
    counted
        .iter()
        .try_for_each(|(kernel, summaries)| counters::text(page, *kernel, summaries, overview))
}

fn closing(page: &mut Page, Findings { overview, samples: flat, .. }: &Findings) -> io::Result<()> {
    let lacking = || overview.traces.iter().filter(|trace| trace.status() != Status::Complete);
    if lacking().next().is_some() {
        writeln!(page.out, "Traces that are not complete:")?;
        trace_table(overview, lacking().take(LISTED_TRACES)).write_text(page.out, 2)?;
        if let Some(more @ 1..) = lacking().count().checked_sub(LISTED_TRACES) {
            writeln!(page.out, "  and {more} more, which --format csv lists")?;
        }
        writeln!(page.out)?;
    }
    if overview.trace_stalls > 0 {
        let times = plural(overview.trace_stalls, "time");
        writeln!(
            page.out,
            "The trace unit held the shaders back {times}, which stretches timings."
        )?;
    }
    samples::totals(page, flat, overview)?;
    page.footer(&overview.shortfalls)
}

fn trace_table<'a>(
    overview: &Overview,
    traces: impl Iterator<Item = &'a TraceReport>,
) -> Table<'static> {
    let mut table = Table::new(&[
        "input",
        "gpu",
        "dispatch",
        "status",
        "waves",
        "instructions",
        "kernel",
        "reason",
    ]);
    for trace in traces.map(|trace| Trace::new(trace, overview)) {
        table.push([
            trace.input.map_or(Cell::Empty, Cell::Text),
            Cell::Id(trace.gpu.into()),
            trace.dispatch.map_or(Cell::Empty, Cell::Id),
            Cell::text(trace.status),
            Cell::Count(trace.waves),
            Cell::Count(trace.instructions),
            trace.kernel.map_or(Cell::Empty, Cell::text),
            trace.reason.map_or(Cell::Empty, Cell::Text),
        ]);
    }
    table
}

#[derive(Serialize)]
struct Body<'a> {
    trace_stalls: u64,
    traces: Vec<Trace<'a>>,
    kernels: Vec<Kernel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<samples::Body>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    counters: Vec<counters::Kernel<'a>>,
}

#[derive(Serialize)]
struct Trace<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<String>,
    gpu: u32,
    kernel: Option<&'a str>,
    dispatch: Option<u64>,
    status: Status,
    reason: Option<String>,
    remedy: Option<String>,
    waves: u64,
    instructions: u64,
    unresolved: u64,
}

#[derive(Serialize)]
struct Kernel {
    kernel: String,
    traces: u64,
    traced_waves: u64,
    started_waves: u64,
    launched_waves: Option<u64>,
    #[serde(flatten)]
    sums: Sums,
    wave_cycles: Option<Spread>,
    occupancy: Option<Occupancy>,
    sentences: Vec<String>,
    hotspots: Vec<Hotspot>,
}

#[derive(Serialize)]
struct Hotspot {
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    sums: Sums,
    share: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<u64>,
}

impl<'a> Body<'a> {
    fn new(Findings { overview, summaries, samples, readings }: &'a Findings, top: usize) -> Self {
        let mut sources = Sources::default();
        let kernels = summaries.iter().map(|summary| {
            let Summary { profile, coverage, occupancy, .. } = summary;
            let sentences = summary.sentences(overview, &mut sources);
            let hotspots = profile.costliest(top).into_iter().map(|row| Hotspot {
                place: Place::new(&row.location, &mut sources),
                sums: row.totals.into(),
                share: profile.share(row.cycles()),
                samples: samples.count_at(&row.location),
            });
            Kernel {
                kernel: profile.kernel.name(),
                traces: coverage.traces,
                traced_waves: coverage.tally.detailed_waves,
                started_waves: coverage.tally.started,
                launched_waves: coverage.launched,
                sums: profile.total.into(),
                wave_cycles: profile.wave_cycles,
                occupancy: *occupancy,
                sentences,
                hotspots: hotspots.collect(),
            }
        });
        let traces = overview.traces.iter().map(|trace| Trace::new(trace, overview)).collect();
        Self {
            trace_stalls: overview.trace_stalls,
            traces,
            kernels: kernels.collect(),
            samples: samples.was_sampled.then(|| samples::Body::new(samples, overview)),
            counters: counters::Kernel::all(readings),
        }
    }
}

impl<'a> Trace<'a> {
    fn new(trace: &'a TraceReport, overview: &Overview) -> Self {
        let worst = trace.shortfalls.iter().find(|shortfall| shortfall.status() == trace.status());
        let worst = worst.filter(|_| trace.status() != Status::Complete);
        Self {
            input: (overview.inputs.len() > 1).then(|| overview.label(trace.input)),
            gpu: trace.gpu,
            kernel: trace.kernel.as_deref(),
            dispatch: trace.dispatch,
            status: trace.status(),
            reason: worst.map(Shortfall::to_string),
            remedy: worst.map(Shortfall::remedy),
            waves: trace.tally.waves,
            instructions: trace.tally.instructions,
            unresolved: trace.tally.unresolved,
        }
    }
}

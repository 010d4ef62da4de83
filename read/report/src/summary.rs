//! The default view: each kernel's largest costs, and the status of each trace.

use std::collections::{HashMap, HashSet};
use std::io;

use serde::Serialize;
use wavetap_analysis as analysis;
use wavetap_analysis::{
    CountedKernel, Counters, Coverage, FlatProfile, KernelId, KernelKey, LaunchShape, Occupancy,
    Overview, Residencies, Residency, Row, Spread, StatusOnly, Summaries, Summary, TraceReport,
    plural,
};
use wavetap_capture::{Shortfall, Status};

use crate::rows::{self, Rows};
use crate::table::{Cell, Printable, Table};
use crate::{Error, Reader};
use crate::{Format, InstructionJson, Page, Sums, Verdict, counters, instructions, samples};

const HOTSPOTS: usize = 12;

/// All that the inputs say, to be joined by kernel and instruction.
struct Findings {
    overview: Overview,
    summaries: Vec<Summary>,
    residencies: Vec<Residency>,
    samples: FlatProfile,
    counters: Counters,
}

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let (mut measures, mut samples) =
        <(((Summaries, Residencies), Counters), FlatProfile)>::default();
    let (format, top) = (page.format, *page.top.get_or_insert(HOTSPOTS));
    let mut rows = Rows::of::<Trace>(page);
    let overview = reader.analyze::<Error>(|analyzer, capture, several| {
        let mut write = |reports: &[TraceReport]| {
            reports.iter().try_for_each(|report| {
                rows.push(&Trace::new(report, several.then(|| capture.run.label(report.input))))
            })
        };
        let mut visit = analyzer.begin(capture);
        visit.add_samples(&mut samples).add_counts(&mut measures.1);
        Ok(match format {
            Format::Csv => visit.stream_traces(&mut StatusOnly, |_, reports, _| write(reports)),
            _ => visit.stream_traces(&mut measures, |_, reports, _| write(reports)),
        }?)
    })?;
    let ((summaries, residencies), counters) = measures;
    let (summaries, residencies) = (summaries.finish(&overview), residencies.finish(&overview));
    let found = Findings { overview, summaries, residencies, samples, counters };
    rows.finish(Verdict::of(&found.overview), || Body::new(&found, top))?;
    if format == Format::Text {
        kernels(page, &found, top)?;
        closing(page, &found)?;
    }
    Ok(found.overview.shortfalls)
}

/// The traced kernels, then those that were only sampled, then those that were only counted.
fn kernels(page: &mut Page, found: &Findings, top: usize) -> io::Result<()> {
    let Findings { overview, samples: flat, .. } = found;
    let (sampled, mut shown) = (flat.kernels(), HashSet::new());
    let mut untraced: HashMap<_, _> = sampled.iter().map(|it| (&it.kernel, it)).collect();
    let mut counters_of = |page: &mut Page, kernel: &analysis::Kernel| {
        let own = kernel.key();
        if let Some(counted) = found.counters.of(&own)
            && shown.insert(Some(own.clone()))
        {
            counters::tables(page, counted)?;
        }
        if let Some(namesake) = overview.titles.namesake_in_table(&own)
            && let Some(counted) = found.counters.of(&namesake)
            && shown.insert(Some(namesake))
        {
            writeln!(page.out, "  From a table, whose kernel has the same name:")?;
            counters::tables(page, counted)?;
        }
        io::Result::Ok(())
    };
    for summary @ Summary { profile, .. } in &found.summaries {
        page.heading(&profile.kernel, overview)?;
        let own = untraced.remove(&profile.kernel);
        let of_samples = own.map(|sampled| samples::sentence(sampled, flat));
        for sentence in summary.sentences(overview).into_iter().chain(of_samples) {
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
                &location.source(),
            ));
        }
        writeln!(page.out)?;
        table.write_block(page.out)?;
        counters_of(page, &profile.kernel)?;
    }
    for residency in &found.residencies {
        page.heading(&residency.kernel, overview)?;
        writeln!(page.out, "  {}\n", residency.sentences().join("\n  "))?;
        counters_of(page, &residency.kernel)?;
    }
    for kernel in sampled.iter().filter(|sampled| untraced.contains_key(&sampled.kernel)) {
        samples::text(page, kernel, flat, overview)?;
        counters_of(page, &kernel.kernel)?;
    }
    let mut rest = found.counters.kernels.iter().filter(|it| !shown.contains(&it.key()));
    rest.try_for_each(|counted| counters::text(page, counted, overview))
}

fn closing(page: &mut Page, Findings { overview, samples: flat, .. }: &Findings) -> io::Result<()> {
    if overview.incomplete_count > 0 {
        writeln!(page.out, "Traces that are not complete:")?;
        let mut table = Table::new(<Trace as rows::Row>::HEADER);
        for report in overview.traces.iter().filter(|trace| trace.status() != Status::Complete) {
            let input = (overview.inputs.len() > 1).then(|| overview.label(report.input));
            table.push(rows::Row::cells(&Trace::new(report, input)));
        }
        table.write_text(page.out, 2)?;
        if let more @ 1.. = overview.incomplete_count - table.len() as u64 {
            writeln!(page.out, "  and {more} more, which the CSV lists")?;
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

#[derive(Serialize)]
struct Body<'a> {
    trace_stalls: u64,
    kernels: Vec<Kernel>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waves_only: Vec<Resident<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<samples::Body>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    counters: &'a [CountedKernel],
}

#[derive(Serialize)]
struct Trace<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<String>,
    gpu: u32,
    id: Option<KernelId>,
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
    #[serde(flatten)]
    kernel: KernelKey,
    traces: u64,
    traced_waves: u64,
    started_waves: u64,
    launched_waves: Option<u64>,
    #[serde(flatten)]
    sums: Sums,
    wave_cycles: Option<Spread>,
    /// Null if it differs between the launches.
    occupancy: Option<Occupancy>,
    launches: Vec<Launch>,
    sentences: Vec<String>,
    hotspots: Vec<Hotspot>,
}

#[derive(Serialize)]
struct Resident<'a> {
    #[serde(flatten)]
    kernel: KernelKey,
    #[serde(flatten)]
    residency: &'a Residency,
    launches: Vec<Launch>,
}

/// The traces of one kernel with one launch shape.
#[derive(Serialize)]
struct Launch {
    #[serde(flatten)]
    shape: LaunchShape,
    traces: u64,
    mean_wave_cycles: Option<u64>,
    occupancy: Option<Occupancy>,
}

fn launches(kernel: &analysis::Kernel, coverage: &Coverage) -> Vec<Launch> {
    let mut launches = Vec::new();
    for &(shape, traced) in &coverage.launches.shapes {
        launches.push(Launch {
            shape,
            traces: traced.traces,
            mean_wave_cycles: traced.cycles_per_wave(),
            occupancy: Occupancy::of(kernel, Some(shape)),
        });
    }
    launches
}

#[derive(Serialize)]
struct Hotspot {
    #[serde(flatten)]
    place: InstructionJson,
    #[serde(flatten)]
    sums: Sums,
    share: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<u64>,
}

impl<'a> Body<'a> {
    fn new(
        Findings { overview, summaries, residencies, samples, counters }: &'a Findings,
        top: usize,
    ) -> Self {
        let kernels = summaries.iter().map(|summary| {
            let Summary { profile, coverage, occupancy, .. } = summary;
            let sentences = summary.sentences(overview);
            let hotspots = profile.costliest(top).into_iter().map(|row| Hotspot {
                place: InstructionJson::new(&row.location),
                sums: row.totals.into(),
                share: profile.share(row.cycles()),
                samples: samples.count_at(&row.location),
            });
            Kernel {
                kernel: profile.kernel.key(),
                traces: coverage.traces,
                traced_waves: coverage.tally.detailed_waves,
                started_waves: coverage.tally.started,
                launched_waves: coverage.launched,
                sums: profile.total.into(),
                wave_cycles: profile.wave_cycles,
                occupancy: *occupancy,
                launches: launches(&profile.kernel, coverage),
                sentences,
                hotspots: hotspots.collect(),
            }
        });
        Self {
            trace_stalls: overview.trace_stalls,
            kernels: kernels.collect(),
            waves_only: residencies
                .iter()
                .map(|residency| Resident {
                    kernel: residency.kernel.key(),
                    residency,
                    launches: launches(&residency.kernel, &residency.coverage),
                })
                .collect(),
            samples: samples.was_sampled.then(|| samples::Body::new(samples, overview)),
            counters: &counters.kernels,
        }
    }
}

impl<'a> Trace<'a> {
    fn new(trace: &'a TraceReport, input: Option<String>) -> Self {
        let worst = trace.shortfalls.iter().find(|shortfall| shortfall.status() == trace.status());
        let worst = worst.filter(|_| trace.status() != Status::Complete);
        Self {
            input,
            gpu: trace.gpu,
            id: trace.id,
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

impl rows::Row for Trace<'_> {
    const LIST: &'static str = "traces";
    const HEADER: &'static [&'static str] =
        &["input", "gpu", "dispatch", "status", "waves", "instructions", "kernel", "reason", "id"];

    fn cells(&self) -> Vec<Cell> {
        vec![
            self.input.as_ref().map_or(Cell::Empty, Cell::text),
            Cell::Id(self.gpu.into()),
            self.dispatch.map_or(Cell::Empty, Cell::Id),
            Cell::text(self.status),
            Cell::Count(self.waves),
            Cell::Count(self.instructions),
            self.kernel.map_or(Cell::Empty, |name| Cell::Name(name.to_owned())),
            self.reason.as_ref().map_or(Cell::Empty, Cell::text),
            Cell::kernel_id(self.id),
        ]
    }
}

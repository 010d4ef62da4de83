//! Hardware counters: by kernel as text, and by dispatch for programs.

use std::io;

use serde::Serialize;
use wavetap_analysis::{Amount, CounterSummary, Counters, Overview, Reading};
use wavetap_capture::Shortfall;

use super::table::{Cell, Printable, Table};
use super::{Format, Page, Verdict};
use crate::input::Input;

pub fn show(input: &Input, page: &mut Page) -> anyhow::Result<Vec<Shortfall>> {
    let (mut counters, mut were_recorded) = (Counters::default(), false);
    let mut overview = input.analyze(|analyzer, capture, _| {
        were_recorded |= !capture.counts.is_empty();
        analyzer.begin(capture).add_counts(&mut counters).add_traces(&mut counters);
        Ok(())
    })?;
    let readings = counters.finish(&overview);
    if readings.is_empty() && !were_recorded {
        overview.explain_absence("counters", "--counters");
    }
    match page.format {
        Format::Text => {
            for (kernel, summaries) in Reading::by_kernel(&readings) {
                text(page, kernel, &summaries, &overview)?;
            }
            page.footer(&overview.shortfalls)?;
        }
        Format::Csv => Body::new(&readings, &overview).csv().write_csv(page.out)?,
        Format::Json => page.json(Verdict::of(&overview), Body::new(&readings, &overview))?,
    }
    Ok(overview.shortfalls)
}

/// A kernel's heading and its counters.
pub fn text(
    page: &mut Page,
    kernel: Option<&str>,
    summaries: &[CounterSummary],
    overview: &Overview,
) -> io::Result<()> {
    let label = if overview.simulated { "  [simulated]" } else { "" };
    writeln!(page.out, "{}{label}", Printable(kernel.unwrap_or("The whole GPU")))?;
    table(summaries).write_block(page.out)
}

/// With one reading of each, the mean, least and most would only repeat the total.
pub fn table(summaries: &[CounterSummary]) -> Table<'static> {
    let is_single = summaries.iter().all(|summary| summary.readings == 1);
    let mut table = match is_single {
        true => Table::new(&["counter", "value", ""]),
        false => Table::new(&["counter", "readings", "total", "mean", "least", "most", ""]),
    };
    for summary in summaries {
        let mut row = vec![Cell::text(&summary.name)];
        if is_single {
            row.push(summary.total.map_or(Cell::Mean(summary.mean), cell));
        } else {
            row.extend([Cell::Count(summary.readings), summary.total.map_or(Cell::Empty, cell)]);
            row.extend([summary.mean, summary.min, summary.max].map(Cell::Mean));
        }
        row.push(Cell::text(if summary.in_trace { "on the traced engines" } else { summary.unit }));
        table.push(row);
    }
    table
}

fn cell(amount: Amount) -> Cell {
    match amount {
        Amount::Count(count) => Cell::Count(count),
        Amount::Figure(figure) => Cell::Mean(figure),
    }
}

#[derive(Serialize)]
struct Body<'a> {
    counters: Vec<Entry<'a>>,
    kernels: Vec<Kernel<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<String>,
    gpu: u32,
    kernel: Option<&'a str>,
    dispatch: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    span_ns: Option<[u64; 2]>,
    name: &'a str,
    value: Amount,
    unit: &'static str,
    in_trace: bool,
}

/// One kernel's counters over its dispatches, in JSON.
#[derive(Serialize)]
pub struct Kernel<'a> {
    kernel: Option<&'a str>,
    counters: Vec<CounterSummary>,
}

impl<'a> Kernel<'a> {
    pub fn all(readings: &'a [Reading]) -> Vec<Self> {
        Reading::by_kernel(readings)
            .into_iter()
            .map(|(kernel, counters)| Self { kernel, counters })
            .collect()
    }
}

impl<'a> Body<'a> {
    fn new(readings: &'a [Reading], overview: &Overview) -> Self {
        let counters = readings.iter().flat_map(|reading| {
            reading.values.iter().map(move |value| Entry {
                input: (overview.inputs.len() > 1).then(|| overview.label(reading.input)),
                gpu: reading.gpu,
                kernel: reading.kernel.as_deref(),
                dispatch: reading.dispatch,
                span_ns: reading.span_ns,
                name: &value.name,
                value: value.amount,
                unit: value.unit,
                in_trace: reading.in_trace,
            })
        });
        Self { counters: counters.collect(), kernels: Kernel::all(readings) }
    }

    fn csv(&self) -> Table<'static> {
        let mut table = Table::new(&[
            "input", "gpu", "kernel", "dispatch", "start_ns", "end_ns", "name", "value", "unit",
        ]);
        for entry in &self.counters {
            let [start, end] =
                [0, 1].map(|i| entry.span_ns.map_or(Cell::Empty, |span| Cell::Count(span[i])));
            table.push([
                entry.input.as_ref().map_or(Cell::Empty, Cell::text),
                Cell::Id(entry.gpu.into()),
                entry.kernel.map_or(Cell::Empty, Cell::text),
                entry.dispatch.map_or(Cell::Empty, Cell::Id),
                start,
                end,
                Cell::text(entry.name),
                cell(entry.value),
                Cell::text(entry.unit),
            ]);
        }
        table
    }
}

//! Hardware counters: by kernel as text, and by dispatch for programs.

use std::io;

use serde::Serialize;
use wavetap_analysis::{Amount, CountedKernel, CounterSummary, Counters, Overview, Reading, Value};
use wavetap_capture::Shortfall;

use super::rows::{Row, Rows};
use super::table::{Cell, Printable, Table};
use super::{Format, Page, Verdict};
use crate::input::Input;

pub fn show(input: &Input, page: &mut Page) -> anyhow::Result<Vec<Shortfall>> {
    let (mut counters, mut were_recorded) = (Counters::default(), false);
    let mut rows = Rows::of::<Entry>(page);
    let mut overview = input.analyze(|analyzer, capture, several| {
        were_recorded |= !capture.counts.is_empty();
        let mut write = |counters: &mut Counters| {
            counters.readings.drain(..).try_for_each(|reading| {
                let input = several.then(|| capture.run.label(reading.input));
                let entry = |value| Entry::new(input.as_deref(), &reading, value);
                reading.values.iter().try_for_each(|value| rows.push(&entry(value)))
            })
        };
        let mut visit = analyzer.begin(capture);
        visit.stream_counts(&mut counters, &mut write)?;
        Ok(visit.stream_traces(&mut counters, |_, _, counters| write(counters))?)
    })?;
    if counters.kernels.is_empty() && !were_recorded {
        overview.explain_absence("counters", "--counters");
    }
    rows.finish(Verdict::of(&overview), || Body { kernels: &counters.kernels })?;
    if page.format == Format::Text {
        counters.kernels.iter().try_for_each(|kernel| text(page, kernel, &overview))?;
        page.footer(&overview.shortfalls)?;
    }
    Ok(overview.shortfalls)
}

/// A kernel's heading and its counters.
pub fn text(page: &mut Page, counted: &CountedKernel, overview: &Overview) -> io::Result<()> {
    let label = if overview.simulated { "  [simulated]" } else { "" };
    writeln!(
        page.out,
        "{}{label}",
        Printable(counted.kernel.as_deref().unwrap_or("The whole GPU"))
    )?;
    table(&counted.counters).write_block(page.out)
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
    kernels: &'a [CountedKernel],
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<&'a str>,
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

impl<'a> Entry<'a> {
    fn new(input: Option<&'a str>, reading: &'a Reading, value: &'a Value) -> Self {
        let Reading { gpu, dispatch, span_ns, in_trace, .. } = *reading;
        let Value { ref name, amount: value, unit } = *value;
        let kernel = reading.kernel.as_deref();
        Self { input, gpu, kernel, dispatch, span_ns, name, value, unit, in_trace }
    }
}

impl Row for Entry<'_> {
    const LIST: &'static str = "counters";
    const HEADER: &'static [&'static str] =
        &["input", "gpu", "kernel", "dispatch", "start_ns", "end_ns", "name", "value", "unit"];

    fn cells(&self) -> Vec<Cell> {
        let [start, end] =
            self.span_ns.map_or([Cell::Empty, Cell::Empty], |ns| ns.map(Cell::Count));
        vec![
            self.input.map_or(Cell::Empty, Cell::text),
            Cell::Id(self.gpu.into()),
            self.kernel.map_or(Cell::Empty, Cell::text),
            self.dispatch.map_or(Cell::Empty, Cell::Id),
            start,
            end,
            Cell::text(self.name),
            cell(self.value),
            Cell::text(self.unit),
        ]
    }
}

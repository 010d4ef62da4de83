//! Hardware counters: by kernel as text, and by dispatch for programs.

use std::io;

use serde::Serialize;
use wavetap_analysis::{
    Amount, CountedKernel, CounterSummary, Counters, KernelId, KernelKey, Overview, Reading, Value,
    plural,
};
use wavetap_capture::Shortfall;

use crate::rows::{Row, Rows};
use crate::table::{Cell, Table};
use crate::{Error, Reader};
use crate::{Format, Page, Verdict};

/// With more counters than this, the summary shows only the figures.
const MOST_IN_SUMMARY: usize = 24;

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let (mut counters, mut were_recorded) = (Counters::default(), false);
    let mut rows = Rows::of::<Entry>(page);
    let mut overview = reader.analyze::<Error>(|analyzer, capture, several| {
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
        overview.explain_absence("counters", "`counters`");
    }
    rows.finish(Verdict::of(&overview), || Body { kernels: &counters.kernels })?;
    if page.format == Format::Text {
        for counted in &counters.kernels {
            heading(page, counted, &overview)?;
            write_tables(page, counted, &|_| true)?;
        }
        page.footer(&overview.shortfalls)?;
    }
    Ok(overview.shortfalls)
}

/// A kernel's heading and its counters, as the summary shows them.
pub fn text(page: &mut Page, counted: &CountedKernel, overview: &Overview) -> io::Result<()> {
    heading(page, counted, overview)?;
    tables(page, counted)
}

pub fn heading(page: &mut Page, counted: &CountedKernel, overview: &Overview) -> io::Result<()> {
    let label = overview.simulated.then_some("simulated");
    let whole_gpu = || KernelKey { id: None, name: "The whole GPU".to_owned() };
    page.heading_with(&counted.key().unwrap_or_else(whole_gpu), overview, &[label])
}

/// A kernel's rooflines and counters, as the summary shows them.
pub fn tables(page: &mut Page, counted: &CountedKernel) -> io::Result<()> {
    let counts = counted.counters.iter().filter(|summary| summary.unit.is_empty()).count();
    if counts <= MOST_IN_SUMMARY {
        return write_tables(page, counted, &|_| true);
    }
    write_tables(page, counted, &|summary| !summary.unit.is_empty())?;
    let hint = format!("`view=counters` shows the {counts} counts behind these figures.");
    let hint = (page.spell_settings)(&hint);
    writeln!(page.out, "  {hint}\n")
}

/// Launches of different shapes do different work, so each shape has a table.
fn write_tables(
    page: &mut Page,
    counted: &CountedKernel,
    is_shown: &dyn Fn(&CounterSummary) -> bool,
) -> io::Result<()> {
    crate::roofline::text(page, &counted.workloads())?;
    let CountedKernel { counters, launches, .. } = counted;
    if launches.shapes.len() < 2 {
        return table(counters, is_shown).write_block(page.out);
    }
    for (shape, counters) in &launches.shapes {
        writeln!(page.out, "  With {shape}:")?;
        table(counters, is_shown).write_block(page.out)?;
    }
    if launches.others > 0 {
        let others = plural(launches.others, "launch");
        writeln!(page.out, "  All of those, and {others} of other shapes:")?;
        return table(counters, is_shown).write_block(page.out);
    }
    let in_trace = table(counters, &|counter| counter.in_trace && is_shown(counter));
    if !in_trace.is_empty() {
        writeln!(page.out, "  With any shape:")?;
    }
    in_trace.write_block(page.out)
}

/// With one reading of each, the mean, least and most would only repeat the total.
fn table(
    summaries: &[CounterSummary],
    is_shown: &dyn Fn(&CounterSummary) -> bool,
) -> Table<'static> {
    let mut shown: Vec<_> = summaries.iter().filter(|summary| is_shown(summary)).collect();
    // The figures of all sets come after the counts of all sets.
    shown.sort_by_key(|summary| summary.set.is_some() && !summary.unit.is_empty());
    let is_single = shown.iter().all(|summary| summary.readings == 1);
    let mut table = match is_single {
        true => Table::new(&["counter", "value", "", "set"]),
        false => Table::new(&["counter", "readings", "total", "mean", "least", "most", "", "set"]),
    };
    for summary in shown {
        let mut row = vec![Cell::text(&summary.name)];
        if is_single {
            row.push(summary.total.map_or(Cell::Mean(summary.mean), cell));
        } else {
            row.extend([Cell::Count(summary.readings), summary.total.map_or(Cell::Empty, cell)]);
            row.extend([summary.mean, summary.min, summary.max].map(Cell::Mean));
        }
        row.push(Cell::text(if summary.in_trace { "on the traced engines" } else { summary.unit }));
        row.push(summary.set.map_or(Cell::Empty, |set| Cell::Id(set.into())));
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
pub struct Body<'a> {
    pub kernels: &'a [CountedKernel],
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<&'a str>,
    gpu: u32,
    id: Option<KernelId>,
    kernel: Option<&'a str>,
    dispatch: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    span_ns: Option<[u64; 2]>,
    /// Which set the dispatch was counted with, if several took turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<u32>,
    name: &'a str,
    value: Amount,
    unit: &'static str,
    in_trace: bool,
}

impl<'a> Entry<'a> {
    fn new(input: Option<&'a str>, reading: &'a Reading, value: &'a Value) -> Self {
        let Reading { gpu, id, dispatch, span_ns, in_trace, .. } = *reading;
        let Value { ref name, amount: value, unit } = *value;
        let kernel = reading.kernel.as_deref();
        let set = reading.set.as_ref().map(|set| set.number);
        Self { input, gpu, id, kernel, dispatch, span_ns, set, name, value, unit, in_trace }
    }
}

impl Row for Entry<'_> {
    const LIST: &'static str = "counters";
    const HEADER: &'static [&'static str] = &[
        "input", "gpu", "kernel", "dispatch", "start_ns", "end_ns", "name", "value", "unit", "id",
    ];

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
            Cell::kernel_id(self.id),
        ]
    }
}

//! The text of `wavetap diff`.

use std::io;

use wavetap_analysis::diff::{Diff, Explanation, KernelDiff, NotCompared, SampleChange};
use wavetap_analysis::{plural, short_source};

use crate::Page;
use crate::table::{Cell, Printable, Table};

const SHOWN_CHANGES: usize = 10;
/// A cost whose change is a smaller part of the duration gets no row.
const SHOWN_COST_CHANGE: f64 = 0.005;

pub fn text(page: &mut Page, diff: &Diff, simulated: bool) -> io::Result<()> {
    for obstacle in &diff.obstacles {
        writeln!(page.out, "The captures are not comparable: {obstacle}.")?;
    }
    for kernel in &diff.kernels {
        let timings = if simulated { "  [simulated timings]" } else { "" };
        writeln!(page.out, "{}{timings}", Printable(&kernel.title))?;
        describe(page, kernel)?;
    }
    for NotCompared { title, why, has_other_figures, .. } in &diff.not_compared {
        if !has_other_figures {
            writeln!(page.out, "Not compared: {}: {why}.", Printable(title))?;
        }
    }
    match diff.unchanged {
        0 => Ok(()),
        count => writeln!(page.out, "No difference in {}.", plural(count as u64, "kernel")),
    }
}

fn describe(page: &mut Page, kernel: &KernelDiff) -> io::Result<()> {
    for sentence in kernel.sentences.iter().chain(&kernel.notes) {
        writeln!(page.out, "  {}", Printable(sentence))?;
    }
    writeln!(page.out)?;
    let (explanation, top) = (&kernel.explanation, page.top.unwrap_or(SHOWN_CHANGES));
    costs(explanation).write_block(page.out)?;
    loops(explanation).write_block(page.out)?;
    lines(explanation, top).write_block(page.out)?;
    instructions(explanation, top).write_block(page.out)?;
    if let Some(samples) = &kernel.samples {
        sampled(samples, top).write_block(page.out)?;
    }
    counters(kernel).write_block(page.out)
}

fn costs(explanation: &Explanation) -> Table<'static> {
    let mut table = Table::new(&["of the duration", "now", "change", "cost"]);
    let parts = explanation.costs.iter().filter_map(|cost| Some((cost, cost.duration_cycles?)));
    let duration: f64 = parts.clone().map(|(_, [before, _])| before).sum();
    for (cost, [before, after]) in parts {
        if (after - before).abs() >= duration * SHOWN_COST_CHANGE {
            table.push([&cycles(Some([before, after]))[..], &[Cell::text(cost.name)]].concat());
        }
    }
    table
}

fn loops(explanation: &Explanation) -> Table<'static> {
    let mut table = Table::new(&[
        "of the duration",
        "now",
        "change",
        "loop",
        "now",
        "passes a wave",
        "now",
        "cycles a pass",
        "now",
        "source",
    ]);
    for change in &explanation.loops {
        let means = |pair: [Option<f64>; 2]| pair.map(|mean| mean.map_or(Cell::Empty, Cell::Mean));
        let mut cells = cycles(change.duration_cycles).to_vec();
        cells.extend(addresses(change.start));
        cells.extend(means(change.iterations_per_wave));
        cells.extend(means(change.cycles_per_iteration));
        cells.push(Cell::text(&change.place));
        table.push(cells);
    }
    table
}

fn lines(explanation: &Explanation, top: usize) -> Table<'static> {
    let mut table =
        Table::new(&["of the duration", "now", "change", "cycles a wave", "now", "line"]);
    for line in explanation.lines.iter().take(top) {
        let mut cells = cycles(line.duration_cycles).to_vec();
        cells.extend(line.cycles_per_wave.map(whole));
        cells.push(Cell::Text(short_source(&line.source)));
        table.push(cells);
    }
    table
}

fn instructions(explanation: &Explanation, top: usize) -> Table<'static> {
    let mut table = Table::new(&[
        "of the duration",
        "now",
        "change",
        "address",
        "now",
        "instruction",
        "source",
    ]);
    for change in explanation.instructions.iter().take(top) {
        let mut cells = cycles(change.duration_cycles).to_vec();
        cells.extend(addresses(change.vaddr));
        cells.extend([Cell::text(&change.text), Cell::Text(short_source(&change.source))]);
        table.push(cells);
    }
    table
}

fn sampled(samples: &SampleChange, top: usize) -> Table<'static> {
    let mut table = Table::new(&["of its samples", "now", "stall or line"]);
    let stalls = samples.stalls.iter().map(|stall| (stall.share, stall.reason.clone()));
    let lines = samples.lines.iter().map(|line| (line.share, short_source(&line.source)));
    for ([before, after], name) in stalls.take(top).chain(lines.take(top)) {
        table.push([Cell::Fraction(before), Cell::Fraction(after), Cell::Text(name)]);
    }
    table
}

fn counters(kernel: &KernelDiff) -> Table<'static> {
    let mut table = Table::new(&["counter", "mean", "now", "change", "unit"]);
    for counter in &kernel.counters {
        let [before, after] = counter.mean;
        let change = if before > 0.0 {
            Cell::Text(format!("{:+.2}%", (after - before) / before * 100.0))
        } else {
            Cell::Empty
        };
        let (name, unit) = (Cell::text(&counter.name), Cell::text(&counter.unit));
        table.push([name, Cell::Mean(before), Cell::Mean(after), change, unit]);
    }
    table
}

fn cycles(pair: Option<[f64; 2]>) -> [Cell; 3] {
    match pair {
        Some([before, after]) => [whole(before), whole(after), Cell::Change(after - before)],
        None => [const { Cell::Empty }; 3],
    }
}

fn whole(cycles: f64) -> Cell {
    Cell::Count(cycles.round() as u64)
}

fn addresses(pair: [Option<u64>; 2]) -> [Cell; 2] {
    pair.map(|vaddr| vaddr.map_or(Cell::Empty, Cell::Address))
}

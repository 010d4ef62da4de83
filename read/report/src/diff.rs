//! The text of `wavetap diff`.

use std::io;

use wavetap_analysis::diff::{Diff, Gate, KernelDiff, NotCompared};
use wavetap_analysis::{Grouped, plural, short_source};

use crate::Page;
use crate::table::{Cell, Printable, Table};

const SHOWN_CHANGES: usize = 10;

pub fn text(page: &mut Page, diff: &Diff, simulated: bool) -> io::Result<()> {
    for obstacle in &diff.obstacles {
        writeln!(page.out, "The captures are not comparable: {obstacle}.")?;
    }
    for kernel in &diff.kernels {
        let timings = if simulated { "  [simulated timings]" } else { "" };
        writeln!(page.out, "{}{timings}", Printable(&kernel.title))?;
        describe(page, kernel)?;
    }
    for NotCompared { title, why, .. } in &diff.not_compared {
        writeln!(page.out, "Not compared: {}: {why}.", Printable(title))?;
    }
    match diff.unchanged {
        0 => Ok(()),
        count => writeln!(page.out, "No difference in {}.", plural(count as u64, "kernel")),
    }
}

fn describe(page: &mut Page, kernel: &KernelDiff) -> io::Result<()> {
    if let Some(Gate { loop_start, cycles, .. }) = kernel.gate {
        let what =
            loop_start.map_or("wave".into(), |start| format!("pass of the loop at {start:#x}"));
        writeln!(page.out, "  Judged by the median {what}: {}.", movement(cycles, "cycles"))?;
    }
    let by_loop = kernel.gate.as_ref().is_some_and(|gate| gate.loop_start.is_some());
    if let ([Some(before), Some(after)], true) = (kernel.cycles_per_wave, by_loop) {
        writeln!(page.out, "  The median wave: {}.", movement([before, after], "cycles"))?;
    }
    writeln!(
        page.out,
        "  The mean wave: {}.",
        movement(kernel.instructions_per_wave, "instructions")
    )?;
    kernel.notes.iter().try_for_each(|note| writeln!(page.out, "  {}", Printable(note)))?;

    let top = page.top.unwrap_or(SHOWN_CHANGES);
    for table in [loops(kernel), lines(kernel, top), instructions(kernel, top)] {
        if !table.is_empty() {
            writeln!(page.out)?;
            table.write_text(page.out, 2)?;
        }
    }
    writeln!(page.out)
}

fn loops(kernel: &KernelDiff) -> Table<'static> {
    let mut table = Table::new(&[
        "loop",
        "now",
        "passes a wave",
        "now",
        "cycles a pass",
        "now",
        "change",
        "source",
    ]);
    for change in &kernel.loops {
        let means = |pair: [Option<f64>; 2]| pair.map(|mean| mean.map_or(Cell::Empty, Cell::Mean));
        let moved = match (change.start, change.cycles_per_iteration) {
            ([None, _], _) => Cell::text("new"),
            ([_, None], _) => Cell::text("gone"),
            (_, [Some(before), Some(after)]) => Cell::Text(percent([before, after])),
            _ => Cell::Empty,
        };
        let last = [moved, Cell::Text(short_source(&change.source))];
        table.push(
            [
                addresses(change.start),
                means(change.iterations_per_wave),
                means(change.cycles_per_iteration),
                last,
            ]
            .concat(),
        );
    }
    table
}

fn lines(kernel: &KernelDiff, top: usize) -> Table<'static> {
    let mut table = Table::new(&["cycles a wave", "now", "change", "line"]);
    for line in kernel.lines.iter().take(top) {
        table.push(
            [&cycles(line.cycles_per_wave)[..], &[Cell::Text(short_source(&line.source))]].concat(),
        );
    }
    table
}

fn instructions(kernel: &KernelDiff, top: usize) -> Table<'static> {
    let mut table =
        Table::new(&["cycles a wave", "now", "change", "address", "now", "instruction", "source"]);
    for change in kernel.instructions.iter().take(top) {
        let texts = [Cell::text(&change.text), Cell::Text(short_source(&change.source))];
        table
            .push([&cycles(change.cycles_per_wave)[..], &addresses(change.vaddr), &texts].concat());
    }
    table
}

fn cycles([before, after]: [f64; 2]) -> [Cell; 3] {
    [Cell::Mean(before), Cell::Mean(after), Cell::Change(after - before)]
}

fn addresses(pair: [Option<u64>; 2]) -> [Cell; 2] {
    pair.map(|vaddr| vaddr.map_or(Cell::Empty, Cell::Address))
}

fn movement(pair: [f64; 2], unit: &str) -> String {
    let [before, after] = pair.map(Grouped::rounded);
    format!("{before} -> {after} {unit} ({})", percent(pair))
}

fn percent([before, after]: [f64; 2]) -> String {
    format!("{:+.2}%", (after - before) / before.max(1.0) * 100.0)
}

//! The summary as text.

use std::collections::{HashMap, HashSet};
use std::io;

use wavetap_analysis::{Kernel, KernelKey, Percent, SampledKernel, Summary, plural};
use wavetap_capture::Status;

use super::Findings;
use super::traces::Trace;
use crate::table::{Cell, Printable, Table};
use crate::{Page, counters, instructions, kernels, rows, samples};

/// Costs with less of the wave time share one row.
const LISTED_SHARE: f64 = 0.01;
/// A place with less of a cost than this would send the reader to the wrong place.
const NAMED_PLACE_SHARE: f64 = 0.1;

/// The ranking of the kernels, the traced ones, then those that were only sampled, then those that were only counted.
pub fn write(page: &mut Page, found: &Findings, top: usize) -> io::Result<()> {
    let Findings { overview, samples: flat, .. } = found;
    kernels::head(page, &found.ranking, overview)?;
    let sampled = flat.kernels();
    let mut untraced: HashMap<_, _> = sampled.iter().map(|it| (&it.kernel, it)).collect();
    let mut counter_tables = CounterTables { found, shown: HashSet::new() };
    for summary in &found.summaries {
        let kernel = &summary.profile.kernel;
        traced_kernel(page, found, summary, untraced.remove(kernel), top)?;
        counter_tables.write_of(page, kernel)?;
    }
    for waves in &found.waves_only {
        page.heading(&waves.kernel, overview)?;
        paragraph(page, &waves.sentences())?;
        counter_tables.write_of(page, &waves.kernel)?;
    }
    for kernel in sampled.iter().filter(|sampled| untraced.contains_key(&sampled.kernel)) {
        samples::text(page, kernel, flat, overview)?;
        counter_tables.write_of(page, &kernel.kernel)?;
    }
    counter_tables.write_rest(page)?;
    closing(page, found)
}

fn traced_kernel(
    page: &mut Page,
    found: &Findings,
    summary: &Summary,
    sampled: Option<&SampledKernel>,
    top: usize,
) -> io::Result<()> {
    let profile = &summary.profile;
    page.heading(&profile.kernel, &found.overview)?;
    paragraph(page, &[summary.verdict()])?;
    costs(summary).write_block(page.out)?;
    crate::advice::write_in_summary(page, summary, found)?;

    let mut details = summary.details(&found.overview);
    details.extend(sampled.map(|sampled| samples::sentence(sampled, &found.samples)));
    paragraph(page, &details)?;

    let mut table = Table::new(instructions::HEADER);
    for row in profile.costliest(top) {
        let Some(op) = row.location.op() else { continue };
        let hits = found.samples.at(&row.location);
        table.push(instructions::cells(profile, op, &row.location, hits));
    }
    table.write_block(page.out)
}

fn paragraph(page: &mut Page, sentences: &[String]) -> io::Result<()> {
    for sentence in sentences {
        writeln!(page.out, "  {}", Printable(sentence))?;
    }
    writeln!(page.out)
}

fn costs(Summary { profile, account, .. }: &Summary) -> Table<'static> {
    let mut table = Table::new(&["share", "hidden", "cost", "most at"]);
    let listed = account.costs.partition_point(|cost| profile.share(cost.cycles) >= LISTED_SHARE);
    let (listed, rest) = account.costs.split_at(listed);
    for cost in listed {
        let hidden = if cost.hidden_share() >= LISTED_SHARE {
            Cell::Fraction(cost.hidden_share())
        } else {
            Cell::Empty
        };
        let place = match cost.place(&profile.kernel) {
            Some(place) if place.cycles == cost.cycles => Cell::Text(place.text),
            Some(place) if (place.cycles as f64) < cost.cycles as f64 * NAMED_PLACE_SHARE => {
                Cell::text("spread thinly")
            }
            Some(place) => {
                Cell::Text(format!("{}, with {}", place.text, Percent(profile.share(place.cycles))))
            }
            None => Cell::Empty,
        };
        table.push([
            Cell::Fraction(profile.share(cost.cycles)),
            hidden,
            Cell::text(cost.kind),
            place,
        ]);
    }
    if !rest.is_empty() {
        let share = rest.iter().map(|cost| profile.share(cost.cycles)).sum();
        let name = match rest {
            [only] => Cell::text(only.kind),
            _ => Cell::Text(plural(rest.len() as u64, "smaller cost")),
        };
        table.push([Cell::Fraction(share), Cell::Empty, name]);
    }
    table
}

/// Writes each kernel's counters once, beside its trace or its samples if it has any.
struct CounterTables<'a> {
    found: &'a Findings,
    shown: HashSet<Option<KernelKey>>,
}

impl CounterTables<'_> {
    fn write_of(&mut self, page: &mut Page, kernel: &Kernel) -> io::Result<()> {
        let (found, own) = (self.found, kernel.key());
        if let Some(counted) = found.counters.of(&own)
            && self.shown.insert(Some(own.clone()))
        {
            counters::tables(page, counted)?;
        }
        if let Some(namesake) = found.overview.titles.namesake_in_table(&own)
            && let Some(counted) = found.counters.of(&namesake)
            && self.shown.insert(Some(namesake))
        {
            writeln!(page.out, "  From a table, whose kernel has the same name:")?;
            counters::tables(page, counted)?;
        }
        Ok(())
    }

    fn write_rest(self, page: &mut Page) -> io::Result<()> {
        for counted in &self.found.counters.kernels {
            if !self.shown.contains(&counted.key()) {
                counters::text(page, counted, &self.found.overview)?;
            }
        }
        Ok(())
    }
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

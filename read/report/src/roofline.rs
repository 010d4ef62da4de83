//! Each kernel's operations and bytes in a second, and its place under the roofline.

use std::io;

use serde::Serialize;
use wavetap_analysis::{
    CountedKernel, Counters, Grouped, KernelId, Percent, Prefixed, Roof, Roofline, SetDispatches,
    Workload, plural,
};
use wavetap_capture::Shortfall;

use crate::rows::{Row, Rows};
use crate::table::{Cell, Printable, Table};
use crate::{Error, Format, Page, Reader, Verdict};

/// How many of a kernel's workloads the text shows. JSON and CSV have them all.
const SHOWN_WORKLOADS: usize = 4;

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let mut counters = Counters::default();
    let mut overview = reader.analyze::<Error>(|analyzer, capture, _| {
        let forget_readings = |counters: &mut Counters| {
            counters.readings.clear();
            Ok(())
        };
        analyzer.begin(capture).stream_counts(&mut counters, forget_readings)
    })?;
    let mut kernels: Vec<_> = counters.kernels.iter().map(|it| (it, it.workloads())).collect();
    kernels.retain(|(_, workloads)| !workloads.is_empty());
    if kernels.is_empty() {
        overview.explain_absence("counters for a roofline", "`counters=all`");
    }
    let time = |workloads: &[Workload]| workloads.iter().map(Workload::total_ns).sum::<f64>();
    kernels.sort_by(|a, b| time(&b.1).total_cmp(&time(&a.1)));

    let mut rows = Rows::of::<Entry>(page);
    for (CountedKernel { id, kernel, .. }, workloads) in &kernels {
        for workload in workloads {
            rows.push(&Entry { id: *id, kernel: kernel.as_deref(), workload })?;
        }
    }
    rows.finish(Verdict::of(&overview), serde_json::Map::new)?;
    if page.format == Format::Text {
        for (counted, workloads) in &kernels {
            crate::counters::heading(page, counted, &overview)?;
            text(page, workloads)?;
        }
        page.footer(&overview.shortfalls)?;
    }
    Ok(overview.shortfalls)
}

/// One kernel's rooflines, with the dispatches that they were joined from.
pub fn text(page: &mut Page, workloads: &[Workload]) -> io::Result<()> {
    for workload in workloads.iter().take(SHOWN_WORKLOADS) {
        if workloads.len() > 1 {
            let shape = workload.shape.map(|shape| format!(" with {shape}")).unwrap_or_default();
            let size =
                workload.instructions.map(|count| format!(", {} instructions", Grouped(count)));
            let dispatches = plural(workload.dispatches, "dispatch");
            writeln!(page.out, "  {dispatches}{shape}{}:", size.unwrap_or_default())?;
        }
        if let Some(roofline) = &workload.roofline {
            writeln!(page.out, "  {}", roofline.sentence)?;
        }
        for note in &workload.notes {
            writeln!(page.out, "  {}", Printable(note))?;
        }
        writeln!(page.out)?;
        if let Some(roofline) = &workload.roofline {
            rates(roofline).write_block(page.out)?;
            let busy =
                roofline.units.named().map(|(unit, busy)| format!("{unit} {}", Percent(busy)));
            let busy: Vec<_> = busy.collect();
            if !busy.is_empty() {
                writeln!(page.out, "  Units busy: {}.", busy.join(", "))?;
            }
            if let Some(product) = roofline.product {
                writeln!(page.out, "  Peaks are at the {product}'s rates, for this GPU's units.")?;
            }
            writeln!(page.out)?;
        }
        sets(&workload.sets).write_block(page.out)?;
    }
    if let more @ 1.. = workloads.len().saturating_sub(SHOWN_WORKLOADS) {
        let more = plural(more as u64, "more size");
        writeln!(page.out, "  JSON and CSV have {more} of this kernel.\n")?;
    }
    Ok(())
}

fn rates(roofline: &Roofline) -> Table<'static> {
    let mut table = Table::new(&["roof", "amount", "rate", "peak", "of peak", "FLOP/byte"]);
    let amount = |amount, unit| Cell::text(Prefixed(amount, unit));
    for operations in &roofline.operations {
        let peak = operations.peak_per_second;
        table.push([
            Cell::text(format!("{} {}", operations.unit, operations.format)),
            amount(operations.count, "FLOP"),
            amount(operations.per_second, "FLOP/s"),
            peak.map_or(Cell::Empty, |peak| amount(peak, "FLOP/s")),
            peak.map_or(Cell::Empty, |peak| Cell::Fraction(operations.per_second / peak)),
            Cell::Empty,
        ]);
    }
    for level in roofline.levels.iter().filter(|level| level.bytes > 0.0) {
        table.push([
            Cell::text(level.level),
            amount(level.bytes, "B"),
            amount(level.bytes_per_second, "B/s"),
            level.peak_bytes_per_second.map_or(Cell::Empty, |peak| amount(peak, "B/s")),
            level.share.map_or(Cell::Empty, Cell::Fraction),
            level.flops_per_byte.map_or(Cell::Empty, |intensity| amount(intensity, "")),
        ]);
    }
    table
}

fn sets(sets: &[SetDispatches]) -> Table<'static> {
    let mut table = Table::new(&["set", "from dispatches"]);
    for set in sets {
        table.push([Cell::Id(set.set.into()), Cell::text(dispatch_list(set))]);
    }
    table
}

fn dispatch_list(set: &SetDispatches) -> String {
    let listed: Vec<_> = set.first_dispatches.iter().map(u64::to_string).collect();
    match set.dispatches - listed.len() as u64 {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}

#[derive(Serialize)]
struct Entry<'a> {
    id: Option<KernelId>,
    kernel: Option<&'a str>,
    #[serde(flatten)]
    workload: &'a Workload,
}

impl Row for Entry<'_> {
    const LIST: &'static str = "rooflines";
    #[rustfmt::skip]
    const HEADER: &'static [&'static str] = &[
        "kernel", "id", "launch", "dispatches", "missing",
        "duration_ns", "flops", "flops_at_most", "flops_per_second", "peak_flops_per_second",
        "lds_bytes", "lds_bytes_per_second", "lds_peak_bytes_per_second",
        "l1_bytes", "l1_bytes_per_second", "l1_peak_bytes_per_second",
        "l2_bytes", "l2_bytes_per_second", "l2_peak_bytes_per_second",
        "memory_bytes", "memory_bytes_per_second", "memory_peak_bytes_per_second",
        "matrix_busy", "vector_busy", "scalar_busy", "lds_busy", "memory_busy",
        "share", "bound",
    ];

    fn cells(&self) -> Vec<Cell> {
        let Workload { shape, dispatches, missing, roofline, .. } = self.workload;
        let mut cells = vec![
            self.kernel.map_or(Cell::Empty, Cell::text),
            Cell::kernel_id(self.id),
            shape.map_or(Cell::Empty, Cell::text),
            Cell::Count(*dispatches),
            Cell::text(missing.join(" ")),
        ];
        if let Some(roofline) = roofline {
            let mut numbers = vec![
                Some(roofline.duration_ns),
                roofline.flops,
                roofline.flops_at_most,
                roofline.flops_per_second,
                roofline.peak_flops_per_second,
            ];
            for level in [Roof::Lds, Roof::L1, Roof::L2, Roof::Memory] {
                let level = roofline.level(level);
                numbers.push(level.map(|level| level.bytes));
                numbers.push(level.map(|level| level.bytes_per_second));
                numbers.push(level.and_then(|level| level.peak_bytes_per_second));
            }
            let units = roofline.units;
            numbers.extend([units.matrix, units.vector, units.scalar, units.lds, units.memory]);
            numbers.push(roofline.share);
            cells.extend(numbers.into_iter().map(|number| number.map_or(Cell::Empty, Cell::Mean)));
            cells.extend(roofline.bound.map(|roof| Cell::text(roof.to_string().to_lowercase())));
        }
        cells.resize_with(Self::HEADER.len(), || Cell::Empty);
        cells
    }
}

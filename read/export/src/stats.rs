//! rocprofv3's statistics CSV: totals for each instruction.

use std::io::{self, Write};

use wavetap_analysis::{Analyzer, Hotspots, Profile};
use wavetap_capture::Capture;

use crate::listing::{self, Line};
use crate::{Disclosure, Folder, Sheet, tables, time_tables, traces};

const HEADER: [&str; 8] =
    ["CodeObj", "Vaddr", "Instruction", "Hitcount", "Latency", "Stall", "Idle", "Source"];

/// Writes one file for each selected trace, under the name that rocprofv3 gives it, and beside
/// them the [`tables`] of samples and counters, and the [`time_tables`].
pub fn write(
    analyzer: &mut Analyzer,
    capture: &Capture,
    folder: &Folder,
    disclosure: &mut Disclosure,
) -> io::Result<()> {
    let label = traces::labels(capture);
    let mut visit = analyzer.begin(capture);
    tables::write(&mut visit, capture, folder, disclosure)?;
    time_tables::write(&mut visit, capture, folder)?;
    visit.each_trace(&mut Hotspots::default(), |trace, _, hotspots| {
        let name = format!("stats_ui_output_{}.csv", label(trace));
        folder.write(&name, |out| write_table(out, &std::mem::take(hotspots).finish(), disclosure))
    })
}

/// Writes every instruction of each function that was hit, by code object and address.
pub fn write_table(
    out: impl Write,
    profiles: &[Profile],
    disclosure: &mut Disclosure,
) -> io::Result<()> {
    let mut sheet = Sheet::new(out, &HEADER);
    for line in listing::lines(profiles) {
        let source = line.source_for_export(disclosure);
        let Line { location, text, totals, .. } = line;
        sheet.number(location.image.id())?.number(location.vaddr)?.text(text)?;
        for number in [totals.hits, totals.latency, totals.stall, totals.idle] {
            sheet.number(number)?;
        }
        sheet.text(source)?.end_row()?;
    }
    sheet.finish().map(drop)
}

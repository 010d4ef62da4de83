//! rocprofv3's statistics CSV: totals for each instruction.

use std::io::{self, Write};

use wavetap_analysis::{Analyzer, Hotspots, Profile};
use wavetap_capture::Capture;

use crate::listing::{self, Line};
use crate::{Folder, Sheet, tables, traces};

const HEADER: [&str; 8] =
    ["CodeObj", "Vaddr", "Instruction", "Hitcount", "Latency", "Stall", "Idle", "Source"];

/// Writes one file for each selected trace, under the name that rocprofv3 gives it, and beside
/// them the [`tables`] of samples and counters.
pub fn write(analyzer: &mut Analyzer, capture: &Capture, folder: &Folder) -> io::Result<()> {
    let label = traces::labels(capture);
    let mut visit = analyzer.begin(capture);
    tables::write(&mut visit, capture, folder)?;
    visit.each_trace(&mut Hotspots::default(), |trace, _, hotspots| {
        let name = format!("stats_ui_output_{}.csv", label(trace));
        folder.write(&name, |out| write_table(out, &std::mem::take(hotspots).finish()))
    })
}

/// Writes every instruction of each function that was hit, by code object and address.
pub fn write_table(out: impl Write, profiles: &[Profile]) -> io::Result<()> {
    let mut sheet = Sheet::new(out, &HEADER);
    for Line { location, text, source, totals, .. } in listing::lines(profiles) {
        sheet.number(location.image.id())?.number(location.vaddr)?.text(text)?;
        for number in [totals.hits, totals.latency, totals.stall, totals.idle] {
            sheet.number(number)?;
        }
        sheet.text(source)?.end_row()?;
    }
    sheet.finish().map(drop)
}

//! rocprofv3's statistics CSV: totals for each instruction.

use std::io::{self, Write};

use wavetap_analysis::{Analyzer, Hotspots, Profile, Row, Sources, Totals};
use wavetap_capture::Capture;

use crate::att::file_dispatch_ids;
use crate::{Folder, Sheet};

const HEADER: [&str; 8] =
    ["CodeObj", "Vaddr", "Instruction", "Hitcount", "Latency", "Stall", "Idle", "Source"];

/// Writes one file for each selected trace, under the name that rocprofv3 gives it.
pub fn write(analyzer: &mut Analyzer, capture: &Capture, folder: &Folder) -> io::Result<()> {
    let dispatch_id = file_dispatch_ids(capture);
    analyzer.run_each(capture, &mut Hotspots::default(), |trace, _, hotspots| {
        let name =
            format!("stats_ui_output_agent_{}_dispatch_{}.csv", trace.gpu, dispatch_id(trace));
        folder.write(&name, |out| write_table(out, &std::mem::take(hotspots).finish()))
    })
}

/// Writes every instruction of each function that was hit, by code object and address.
pub fn write_table(out: impl Write, profiles: &[Profile]) -> io::Result<()> {
    let rows = Row::sorted(profiles.iter().flat_map(|profile| profile.rows.clone()).collect());
    let (mut sheet, mut sources) = (Sheet::new(out, &HEADER)?, Sources::default());
    for listed in Row::functions(&rows) {
        let mut row = |vaddr: u64, text: &dyn std::fmt::Display, totals: Totals, source: &str| {
            sheet.number(listed.image.id())?.number(vaddr)?.text(text)?;
            for number in [totals.hits, totals.latency, totals.stall, totals.idle] {
                sheet.number(number)?;
            }
            sheet.text(source)?.end_row()
        };
        let symbol = &listed.function.name;
        if !symbol.is_empty() {
            let name = Some(listed.name()).filter(|name| name != symbol).unwrap_or_default();
            row(listed.function.vaddr, &format_args!("; {symbol}"), Totals::default(), &name)?;
        }
        for (op, totals) in listed.instructions() {
            row(op.vaddr, &op, totals, &sources.at(listed.image, op.vaddr))?;
        }
    }
    sheet.finish()
}

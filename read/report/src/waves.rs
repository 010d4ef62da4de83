//! One row for each traced wave, written a trace at a time.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use wavetap_analysis::{Kernel, KernelId, Overview, WaveRow, Waves};
use wavetap_capture::Shortfall;
use wavetap_codeobj::shorten;

use crate::rows::{Row, Rows};
use crate::table::{Cell, Printable, Table};
use crate::{Error, Reader};
use crate::{Format, Page, Verdict};

const HEADER: &[&str] = &[
    "input",
    "gpu",
    "dispatch",
    "kernel",
    "engine",
    "wave",
    "cu",
    "simd",
    "slot",
    "begin",
    "end",
    "instructions",
    "unresolved",
    "latency",
    "stall",
    "idle",
    "cut",
    "id",
];
/// The text view has the other columns in its headings.
const TEXT_COLUMNS: Range<usize> = 4..HEADER.len() - 1;

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let overview = match page.format {
        Format::Text => {
            let overview = stream(reader, |waves, simulated| text(page.out, waves, simulated))?;
            page.footer(&overview.shortfalls)?;
            overview
        }
        Format::Csv | Format::Json => {
            let mut rows = Rows::of::<Wave>(page);
            let overview = stream(reader, |waves, _| waves.iter().try_for_each(|w| rows.push(w)))?;
            rows.finish(Verdict::of(&overview), || ())?;
            overview
        }
    };
    Ok(overview.shortfalls)
}

/// Hands `write` each run of waves that share an engine and a kernel, and whether it is simulated.
fn stream(
    reader: &Reader,
    mut write: impl FnMut(&[Wave], bool) -> io::Result<()>,
) -> Result<Overview, Error> {
    reader.analyze::<Error>(|analyzer, capture, _| {
        let written = analyzer.run_each(capture, &mut Waves::default(), |_, _, waves| {
            waves.drain().try_for_each(|engine| {
                let same_kernel = |a: &WaveRow, b: &WaveRow| Arc::ptr_eq(&a.kernel, &b.kernel);
                engine.chunk_by(same_kernel).try_for_each(|rows| {
                    let name = Kernel::name(&rows[0].kernel);
                    let waves: Vec<_> = rows.iter().map(|row| Wave::new(row, &name)).collect();
                    write(&waves, capture.run.simulated)
                })
            })
        });
        Ok(written?)
    })
}

fn text(out: &mut dyn Write, waves: &[Wave], simulated: bool) -> io::Result<()> {
    let Wave { gpu, dispatch, id, kernel, .. } = waves[0];
    let id = id.map_or(String::new(), |id| format!("id {id}, "));
    let dispatch = dispatch.map_or("device-wide".into(), |id| format!("dispatch {id}"));
    let timings = if simulated { ", simulated timings" } else { "" };
    writeln!(out, "{}  [{id}GPU {gpu}, {dispatch}{timings}]", Printable(&shorten(kernel)))?;
    let mut table = Table::new(&HEADER[TEXT_COLUMNS]);
    waves.iter().for_each(|wave| table.push(&wave.cells()[TEXT_COLUMNS]));
    table.write_text(out, 2)?;
    writeln!(out)
}

/// The view's JSON, for rows that are all at hand.
#[derive(Serialize)]
pub struct Body<'a> {
    #[serde(serialize_with = "list_waves")]
    waves: &'a [WaveRow],
}

impl<'a> Body<'a> {
    pub fn new(waves: &'a [WaveRow]) -> Self {
        Self { waves }
    }
}

fn list_waves<S: Serializer>(rows: &[WaveRow], serializer: S) -> Result<S::Ok, S::Error> {
    let mut list = serializer.serialize_seq(Some(rows.len()))?;
    for rows in rows.chunk_by(|a, b| a.kernel == b.kernel) {
        let name = rows[0].kernel.name();
        for row in rows {
            list.serialize_element(&Wave::new(row, &name))?;
        }
    }
    list.end()
}

#[derive(Serialize)]
struct Wave<'a> {
    input: usize,
    gpu: u32,
    dispatch: Option<u64>,
    id: Option<KernelId>,
    kernel: &'a str,
    engine: u32,
    wave: u32,
    cu: u8,
    simd: u8,
    slot: u8,
    begin: u64,
    end: u64,
    instructions: u64,
    unresolved: u64,
    latency: u64,
    stall: u64,
    idle: u64,
    /// The trace ended before the wave did.
    cut: bool,
}

impl<'a> Wave<'a> {
    fn new(row: &WaveRow, kernel: &'a str) -> Self {
        let WaveRow { input, gpu, dispatch, engine, number, wave, totals, .. } = *row;
        Self {
            input: input + 1,
            gpu,
            dispatch,
            id: row.kernel.id,
            kernel,
            engine,
            wave: number,
            cu: wave.place.cu,
            simd: wave.place.simd,
            slot: wave.place.slot,
            begin: wave.begin,
            end: wave.end,
            instructions: wave.instructions,
            unresolved: wave.unresolved,
            latency: totals.latency,
            stall: totals.stall,
            idle: totals.idle,
            cut: !wave.finished,
        }
    }
}

impl Row for Wave<'_> {
    const LIST: &'static str = "waves";
    const HEADER: &'static [&'static str] = HEADER;

    fn cells(&self) -> Vec<Cell> {
        let mut cells = Vec::with_capacity(HEADER.len());
        cells.extend([self.input as u64, self.gpu.into()].map(Cell::Id));
        cells.extend([self.dispatch.map_or(Cell::Empty, Cell::Id), Cell::text(self.kernel)]);
        cells.extend([self.engine, self.wave].map(|id| Cell::Id(id.into())));
        cells.extend([self.cu, self.simd, self.slot].map(|id| Cell::Id(id.into())));
        cells.extend([self.begin, self.end, self.instructions, self.unresolved].map(Cell::Count));
        cells.extend([self.latency, self.stall, self.idle].map(Cell::Count));
        cells.push(if self.cut { Cell::text("cut") } else { Cell::Empty });
        cells.push(Cell::kernel_id(self.id));
        cells
    }
}

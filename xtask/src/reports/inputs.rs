//! Large inputs, made by repeating real ones.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use wavetap_capture::{Bytes, Capture, Dispatch, Trace, Writer};
use wavetap_import::open_input;

pub fn open(folder: &Path) -> Result<Capture> {
    open_input(folder)?.pop().context("the folder holds no capture")
}

/// Repeats the last dispatch of `real` until its traces come to `mib`.
pub fn many_dispatches(real: &Capture, mib: u64, path: &Path) -> Result<()> {
    let trace = real.traces.last().context("the capture has no trace")?;
    let dispatch = real.dispatch_of(trace).context("the trace has no dispatch")?.into_owned();
    let mut capture = Capture { traces: Default::default(), ..real.clone() };
    for id in 1..=(mib << 20).div_ceil(size(trace)) {
        capture.dispatches.insert(id, Dispatch { id, ..dispatch.clone() });
        capture.traces.push(Trace { id, dispatch: Some(id), ..trace.clone() });
    }
    write(&capture, path)
}

/// The same with only its largest engine.
pub fn one_engine_each(real: &Capture, mib: u64, path: &Path) -> Result<()> {
    many_dispatches(&largest_engines(real), mib, path)
}

/// `real`, with only the largest engine of each trace.
pub fn largest_engines(real: &Capture) -> Capture {
    let mut small = real.clone();
    for trace in small.traces.iter_mut() {
        trace.engines = Vec::from_iter(trace.engines.drain(..).max_by_key(|it| it.data.len()));
    }
    small
}

/// Makes one dispatch of `mib`, by repeating each engine's tokens. That suits gfx10 and later,
/// whose clock counts in steps.
pub fn one_dispatch(real: &Capture, mib: u64, path: &Path) -> Result<()> {
    let mut trace = real.traces.last().context("the capture has no trace")?.clone();
    let repeats = (mib << 20).div_ceil(size(&trace)) as usize;
    for engine in &mut trace.engines {
        engine.data = Bytes::from(engine.data.read()?.repeat(repeats)).into();
    }
    write(&Capture { traces: vec![trace].into(), ..real.clone() }, path)
}

/// Repeats the rows of one of rocprofv3's tables until there are `rows`. Each repeat's dispatches
/// get new ids.
pub fn long_table(real: &Path, rows: usize, path: &Path) -> Result<()> {
    let text = fs::read_to_string(real)?;
    let (header, body) = text.split_once('\n').context("the table has no rows")?;
    let column = header.split(',').position(|name| name.contains("Dispatch_Id"));
    let column = column.context("the table has no Dispatch_Id")?;
    let mut out = BufWriter::new(File::create(path)?);
    writeln!(out, "{header}")?;
    let repeats = (1..).flat_map(|repeat: u64| body.lines().map(move |row| (repeat, row)));
    for (repeat, row) in repeats.take(rows) {
        let mut cells: Vec<_> = row.splitn(column + 2, ',').map(str::to_owned).collect();
        cells[column].insert_str(0, &format!("{repeat}0"));
        writeln!(out, "{}", cells.join(","))?;
    }
    Ok(out.flush()?)
}

pub fn write(capture: &Capture, path: &Path) -> Result<()> {
    let mut writer = Writer::new(BufWriter::new(File::create(path)?), &capture.run)?;
    writer.append(capture)?;
    writer.finish()?;
    Ok(())
}

fn size(trace: &Trace) -> u64 {
    trace.engines.iter().map(|engine| engine.data.len()).sum()
}

//! Large captures, made by repeating real traces.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result};
use wavetap_capture::{Bytes, Capture, Dispatch, Trace, Writer, open_input};

pub fn open(folder: &Path) -> Result<Capture> {
    open_input(folder)?.pop().context("the folder holds no capture")
}

/// Repeats the last dispatch of `real` until its traces come to `mib`.
pub fn many_dispatches(real: &Capture, mib: u64, path: &Path) -> Result<()> {
    let trace = real.traces.last().context("the capture has no trace")?;
    let dispatch = real.dispatch_of(trace).context("the trace has no dispatch")?;
    let mut capture = Capture { traces: Vec::new(), ..real.clone() };
    for id in 1..=(mib << 20).div_ceil(size(trace)) {
        capture.dispatches.insert(id, Dispatch { id, ..dispatch.clone() });
        capture.traces.push(Trace { id, dispatch: Some(id), ..trace.clone() });
    }
    write(&capture, path)
}

/// Makes one dispatch of `mib`, by repeating each engine's tokens. That suits gfx10 and later,
/// whose clock counts in steps.
pub fn one_dispatch(real: &Capture, mib: u64, path: &Path) -> Result<()> {
    let mut trace = real.traces.last().context("the capture has no trace")?.clone();
    let repeats = (mib << 20).div_ceil(size(&trace)) as usize;
    for engine in &mut trace.engines {
        engine.data = Bytes::from(engine.data.read()?.repeat(repeats)).into();
    }
    write(&Capture { traces: vec![trace], ..real.clone() }, path)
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

//! What rocprofv3 reports of a run: dispatches, counters, PC samples and ranges.
//!
//! It writes these as a database, as JSON or as CSV files. Each form has a reader, and all readers
//! feed a [`Process`].

mod description;
mod files;
mod json;
mod kernels;
mod process;
mod rocpd;
mod samples;
mod seen;

use std::collections::HashSet;

use wavetap_capture::{Bytes, Capture, CodeFormat, RangeKind, Run, Shortfall, TimedRange};

use self::description::Neighbours;
pub(crate) use self::files::{Form, RunFiles, RunName};
pub(crate) use self::kernels::KernelSymbol;
pub(crate) use self::process::{Converted, Process, activity};
pub(crate) use self::samples::{SiteCounts, WaveState};
pub(crate) use self::seen::Marks;
pub use self::seen::SeenRuns;
use crate::ImportError;

/// The GPU's handle and the dispatch of each thread trace that was found.
pub(crate) type Traced = HashSet<(u32, u64)>;

/// Reads the contents of a `results.json` file, plain or gzipped, without the files beside it.
pub fn read_results_json(file: &Bytes) -> Result<Vec<Capture>, ImportError> {
    let neighbours = Neighbours { code: Default::default(), traced: &Traced::new() };
    Ok(json::read(file, &neighbours)?.into_iter().map(|process| process.capture).collect())
}

/// Adds what is new in `processes` to `captures`, which so far are those of thread traces.
pub(crate) fn add_processes(
    captures: &mut Vec<Capture>,
    processes: Vec<Converted>,
    traced: &Traced,
    seen: &mut SeenRuns,
) {
    let traced_captures = captures.len();
    let (mut without_results, mut has_repeats) = (None, false);
    let mut missing = Vec::new();
    for mut process in processes {
        for &(gpu, dispatch) in &process.listed_traces {
            let is_there =
                traced.contains(&(gpu, dispatch)) || seen.unclaimed_traces.remove(&(gpu, dispatch));
            if !is_there && !missing.contains(&(gpu, dispatch)) {
                missing.push((gpu, dispatch));
            }
        }
        has_repeats |= seen.take_out(&mut process);
        for capture in &mut captures[..traced_captures] {
            if process.has_traces_of(capture) {
                describe(capture, &mut process.capture);
            }
        }
        if has_results(&process.capture) {
            captures.push(process.capture);
        } else {
            without_results.get_or_insert(process.capture);
        }
    }
    // A launcher's own process leaves a database too. It matters only if there is nothing else.
    if captures.is_empty() && !has_repeats {
        captures.extend(without_results);
    }
    if let Some(first) = captures.first_mut() {
        for (gpu, dispatch) in missing {
            let what = format!("the thread trace of dispatch {dispatch} on GPU {gpu}");
            first.shortfalls.push(Shortfall::Missing { what });
        }
    }
}

fn has_results(capture: &Capture) -> bool {
    !capture.timed_kernels.is_empty()
        || !capture.times.is_empty()
        || !capture.counts.is_empty()
        || !capture.samples.is_empty()
        || !capture.shortfalls.is_empty()
}

/// Tells a capture of traces what the names of their files could not: the GPUs, the load addresses
/// and the launches. It also takes over the times, so that one process stays one capture.
fn describe(traces: &mut Capture, process: &mut Capture) {
    traces.run = Run { simulated: traces.run.simulated, ..process.run.clone() };
    traces.gpus.extend(process.gpus.clone());
    for (&id, dispatch) in traces.dispatches.iter_mut() {
        if dispatch.kernel.is_empty()
            && let Some(launched) = process.dispatches.find(id)
        {
            *dispatch = launched.into_owned();
        }
    }
    for (id, code) in &mut traces.code {
        if let Some(loaded) = process.code.get(id)
            && code.format == CodeFormat::Elf
            && code.object.load_delta.is_none()
        {
            code.object = loaded.object.clone();
        }
    }
    if traces.timed_kernels.is_empty() && process.counts.is_empty() && process.samples.is_empty() {
        traces.timed_kernels = std::mem::take(&mut process.timed_kernels);
        traces.times = std::mem::take(&mut process.times);
        traces.shortfalls.append(&mut process.shortfalls);
    }
}

/// The range or mark that one call of ROCTx stands for. Some files have the message in place of
/// the call's name.
pub(crate) fn range_of_call(
    call: &str,
    message: &str,
    thread: u32,
    [start_ns, end_ns]: [u64; 2],
) -> Option<TimedRange> {
    let kind = match call {
        "roctxGetThreadId" | "roctxRangePop" | "roctxRangeStop" => return None,
        "roctxThreadRangeA" | "roctxRangePushA" => RangeKind::Pushed,
        "roctxMarkA" => RangeKind::Mark,
        _ if start_ns == end_ns => RangeKind::Mark,
        _ => RangeKind::Started,
    };
    let name = if message.is_empty() { call } else { message }.to_owned();
    let end_ns = if kind == RangeKind::Mark { start_ns } else { end_ns };
    Some(TimedRange { name, thread, start_ns, end_ns, kind })
}

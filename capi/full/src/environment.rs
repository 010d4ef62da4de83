//! Traces one frame of a program that only has the library loaded, as its environment says.

use std::borrow::Cow;
use std::ffi::CStr;
use std::io::{self, Write};
use std::num::NonZero;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};
use std::time::Duration;
use std::{env, process, thread};

use wavetap::Process;
use wavetap_api::analysis::{self, Analyzer};
use wavetap_api::{Capture, Context, Frames, Options, TraceOptions, When};
use wavetap_export::{Disclosure, Stream, rgp};
use wavetap_handover::typed;

const FRAME: &str = "WAVETAP_THREAD_TRACE";
const MARKER: &str = "WAVETAP_FRAME_MARKER";
const BUFFER_SIZE: &str = "WAVETAP_THREAD_TRACE_BUFFER_SIZE";
const DEFAULT_BUFFER_SIZE: u64 = 1 << 20;
const POLL: Duration = Duration::from_millis(100);

static CONTEXT: OnceLock<Context> = OnceLock::new();

type Failure = Box<dyn std::error::Error>;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LIBRARY_LOAD: extern "C" fn() = on_library_load;

extern "C" fn on_library_load() {
    let _ = catch_unwind(|| start().map_err(|error| say(&format!("not recording: {error}"))));
}

fn start() -> Result<(), Failure> {
    let text = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
    let Some(frame) = text(FRAME).filter(|_| wavetap::is_first_copy()) else { return Ok(()) };
    let frame = typed::number(&frame).map_err(|why| format!("{FRAME}: {why}"))?;
    let size = text(BUFFER_SIZE).map(|size| typed::size(&size)).transpose();
    let size = size.map_err(|why| format!("{BUFFER_SIZE}: {why}"))?.unwrap_or(DEFAULT_BUFFER_SIZE);

    let process = Process::get()?;
    process.check_in_time()?;
    let context = process.profiler.clone().keeping_no_capture().context(Options {
        when: When::Frames(Frames {
            marker: text(MARKER),
            numbers: vec![frame..=frame],
            retry: true,
        }),
        trace: TraceOptions { first_slice: Some(size), ..TraceOptions::default() },
        ..Options::default()
    })?;
    context.start()?;
    CONTEXT.get_or_init(|| context);
    process.at_first_runtime.get_or_init(|| watch);
    process.at_exit.get_or_init(|| finish);
    Ok(())
}

/// Writes the frame as soon as it is there, since the program may never end of its own accord.
fn watch(process: &'static Process) {
    // Without the thread, the frame is still written at the end.
    let _ = wavetap_hsa::spawn_without_signals(|| {
        while !CONTEXT.get().is_some_and(Context::has_all_its_frames) {
            thread::sleep(POLL);
        }
        finish(process);
    });
}

/// A process that never had a runtime, such as a shell that starts the program, says nothing.
fn finish(process: &Process) {
    static WRITTEN: Once = Once::new();
    let write = || process.profiler.capture().map_err(Failure::from).and_then(write_files);
    WRITTEN.call_once_force(|_| {
        if process.met_runtime.load(Relaxed)
            && let Err(error) = write()
        {
            say(&format!("cannot write the frame: {error}"));
        }
    });
}

/// Writes a file for each GPU that ran something in the frame.
fn write_files(mut capture: Capture) -> Result<(), Failure> {
    for shortfall in capture.recorded_shortfalls() {
        say(&format!("{}: {shortfall}; {}", shortfall.status(), shortfall.remedy()));
    }
    let has_data = |trace: &wavetap_api::capture::Trace| {
        trace.counts_toward_status && trace.engines.iter().any(|engine| !engine.data.is_empty())
    };
    let traces: Vec<_> = capture.current_traces().map(Cow::into_owned).filter(has_data).collect();
    for trace in traces {
        let stem = format!("{}_{}_frame{}", program_name(), local_time(), trace.frame.unwrap_or(0));
        capture.traces = vec![trace].into();
        say(&format!("wrote {}", write_file(&capture, &stem)?.display()));
    }
    Ok(())
}

fn write_file(capture: &Capture, stem: &str) -> Result<PathBuf, Failure> {
    // The process may be ending, which is no time to start threads.
    let options = analysis::Options { threads: Some(NonZero::<usize>::MIN), ..Default::default() };
    let mut draft = tempfile::NamedTempFile::new()?;
    let mut out = io::BufWriter::new(draft.as_file_mut());
    rgp::Writer::new(&mut out)?.add(
        &mut Analyzer::new(options),
        capture,
        &mut Disclosure::default(),
    )?;
    out.flush()?;
    drop(out);

    // Another GPU, or another process of the same program, may have the plain name.
    let plain = env::temp_dir().join(format!("{stem}.rgp"));
    let Err(taken) = draft.persist_noclobber(&plain) else { return Ok(plain) };
    let own = format!("{stem}_{}_gpu{}.rgp", process::id(), capture.traces[0].gpu);
    let own = env::temp_dir().join(own);
    taken.file.persist_noclobber(&own)?;
    Ok(own)
}

fn program_name() -> String {
    let program = env::args_os().next().unwrap_or_default();
    Path::new(&program).file_name().unwrap_or("program".as_ref()).to_string_lossy().into_owned()
}

fn local_time() -> String {
    let mut text = [0u8; 32];
    // SAFETY: all zeros is a valid `tm`, and `strftime` is told how much room there is.
    unsafe {
        let mut now = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut now);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), c"%Y.%m.%d_%H.%M.%S".as_ptr(), &now);
    }
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
}

fn say(message: &str) {
    let _ = io::stderr().write_all(format!("wavetap: {message}\n").as_bytes());
}

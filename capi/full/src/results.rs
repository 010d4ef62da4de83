//! Decoded results.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use wavetap::{
    Error, Handles, Process, answer, c_text, call_back, place, wavetap_status, write_sized,
};
use wavetap_api::analysis::{Kernel, Location, Totals};
use wavetap_api::capture::Bytes;
use wavetap_api::{Capture, Collector, Profiler, Results, Shortfall, Status, open_input};

/// A decoded capture. A handle is never 0, and is never used again.
pub type wavetap_results = u64;

/// How far a result can be trusted.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum wavetap_quality {
    WAVETAP_COMPLETE = 0,
    WAVETAP_TRUNCATED = 1,
    WAVETAP_EMPTY = 2,
    WAVETAP_INVALID = 3,
}

/// The results as a whole. The texts live until the results are freed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct wavetap_summary {
    /// Set this to `sizeof(wavetap_summary)`.
    pub size: u32,
    pub quality: wavetap_quality,
    /// Why the results are not complete, and what to do about it. Empty if they are.
    pub reason: *const c_char,
    pub remedy: *const c_char,
    /// What the state machines did, a line for each step.
    pub transition_log: *const c_char,
    /// The number of the latest trace, for the next `wavetap_results_collect`.
    pub last_trace: u64,
    /// The timings come from the simulator's model.
    pub simulated: bool,
    pub valid_samples: u64,
    pub invalid_samples: u64,
    pub lost_samples: u64,
}

/// One trace of a dispatch, or one kernel of a device-wide trace. It lives during the callback.
#[repr(C)]
pub struct wavetap_trace {
    /// Its size in this release. Later ones add fields at the end.
    pub size: u32,
    pub quality: wavetap_quality,
    pub reason: *const c_char,
    pub remedy: *const c_char,
    /// The demangled name, or empty if it is not known.
    pub kernel: *const c_char,
    pub number: u64,
    /// 0 in a device-wide trace.
    pub dispatch: u64,
    /// Waves of the traced compute units, and their instructions.
    pub waves: u64,
    pub instructions: u64,
    pub gpu: u32,
}

/// One instruction of one kernel, summed over its waves, in cycles. It lives during the callback.
#[repr(C)]
pub struct wavetap_instruction {
    /// Its size in this release. Later ones add fields at the end.
    pub size: u32,
    pub kernel: *const c_char,
    /// The disassembly.
    pub text: *const c_char,
    /// `path:line`, or empty without debug information.
    pub source: *const c_char,
    pub code_object: u64,
    /// The ELF address.
    pub vaddr: u64,
    pub hits: u64,
    /// Includes `stall`, but not `idle`.
    pub latency: u64,
    pub stall: u64,
    pub idle: u64,
    /// From `wavetap_results_samples`, which leaves the four above 0.
    pub samples: u64,
}

/// One counter of one dispatch, or of one stretch of time. It lives during the callback.
#[repr(C)]
pub struct wavetap_counter {
    /// Its size in this release. Later ones add fields at the end.
    pub size: u32,
    pub gpu: u32,
    /// Empty and 0 for a reading of the whole GPU.
    pub kernel: *const c_char,
    pub dispatch: u64,
    pub name: *const c_char,
    pub value: f64,
}

/// It must not call the library, unwind or jump out.
pub type wavetap_counter_callback =
    Option<unsafe extern "C" fn(counter: *const wavetap_counter, user: *mut c_void)>;

/// It must not call the library, unwind or jump out.
pub type wavetap_trace_callback =
    Option<unsafe extern "C" fn(trace: *const wavetap_trace, user: *mut c_void)>;

/// It must not call the library, unwind or jump out.
pub type wavetap_instruction_callback =
    Option<unsafe extern "C" fn(instruction: *const wavetap_instruction, user: *mut c_void)>;

pub(crate) struct Held {
    pub capture: Capture,
    /// The capture file, unless the results were read from disk.
    bytes: Option<Bytes>,
    /// A view decodes for itself, so results from disk are decoded only for the other calls.
    decoded: OnceLock<Decoded>,
}

struct Decoded {
    results: Results,
    /// The reason and the remedy of the worst shortfall.
    explanation: [CString; 2],
}

impl Held {
    fn decoded(&self) -> &Decoded {
        self.decoded.get_or_init(|| Decoded::new(Results::decode(self.capture.clone(), 0)))
    }

    fn results(&self) -> &Results {
        &self.decoded().results
    }
}

impl Decoded {
    fn new(results: Results) -> Self {
        Self { explanation: explain(results.shortfalls()), results }
    }
}

static COLLECTOR: LazyLock<Collector> = LazyLock::new(Collector::default);
pub(crate) static HELD: Handles<Arc<Held>> = Handles::new(|| Error::UnknownResults);

/// Decodes the traces of this process whose numbers are above `last_trace`; 0 takes all.
///
/// A trace that is still running is not among them. Recording goes on. Free the results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_results_collect(
    last_trace: u64,
    results: *mut wavetap_results,
) -> wavetap_status {
    answer(|| {
        // SAFETY: the header asks for null or valid pointers, here and in all that follows.
        let results = unsafe { place(results) }?;
        let bytes = capture_so_far()?;
        let collected = COLLECTOR.collect(bytes.clone(), last_trace);
        let collected = collected.map_err(|error| Error::File(error.to_string()))?;
        let (capture, decoded) = (collected.capture.clone(), Decoded::new(collected).into());
        *results = HELD.insert(Arc::new(Held { capture, bytes: Some(bytes), decoded }))?;
        Ok(())
    })
}

/// Opens a capture of one process, or any other input that `wavetap report` takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_results_open(
    path: *const c_char,
    results: *mut wavetap_results,
) -> wavetap_status {
    answer(|| {
        // SAFETY: as in `wavetap_results_collect`.
        let (path, results) = unsafe { (file_name(path)?, place(results)?) };
        let cannot = |why: String| Error::File(format!("cannot open {}: {why}", path.display()));
        let captures = open_input(path).map_err(|error| cannot(error.to_string()))?;
        let [capture] = <[Capture; 1]>::try_from(captures)
            .map_err(|all| cannot(format!("it holds {} processes", all.len())))?;
        *results =
            HELD.insert(Arc::new(Held { capture, bytes: None, decoded: OnceLock::new() }))?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_results_summary(
    results: wavetap_results,
    summary: *mut wavetap_summary,
) -> wavetap_status {
    answer(|| {
        let held = HELD.get(results)?;
        let whole = wavetap_summary {
            size: 0,
            quality: quality(held.results().status()),
            reason: held.decoded().explanation[0].as_ptr(),
            remedy: held.decoded().explanation[1].as_ptr(),
            transition_log: held.results().terminated_log().as_ptr().cast(),
            last_trace: held.results().last_trace,
            simulated: held.results().overview.simulated,
            valid_samples: held.results().samples.valid,
            invalid_samples: held.results().samples.invalid,
            lost_samples: held.results().samples.lost,
        };
        // SAFETY: as in `wavetap_results_collect`, and the struct begins with its size.
        unsafe { write_sized(summary, whole) }
    })
}

/// Calls `callback` on this thread for each trace, in the order in which they finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_results_traces(
    results: wavetap_results,
    callback: wavetap_trace_callback,
    user: *mut c_void,
) -> wavetap_status {
    answer(|| {
        let (held, callback) = (HELD.get(results)?, callback.ok_or(NO_CALLBACK)?);
        for report in &held.results().overview.traces {
            let [reason, remedy] = explain(&report.shortfalls);
            let kernel = c_text(report.kernel.as_deref().unwrap_or_default());
            let trace = wavetap_trace {
                size: size_of::<wavetap_trace>() as u32,
                quality: quality(report.status()),
                reason: reason.as_ptr(),
                remedy: remedy.as_ptr(),
                kernel: kernel.as_ptr(),
                number: report.trace,
                dispatch: report.dispatch.unwrap_or(0),
                waves: report.wave_counts.waves,
                instructions: report.wave_counts.instructions,
                gpu: report.gpu,
            };
            // SAFETY: the callback and `user` are the caller's own, and the texts outlive the call.
            call_back(|| unsafe { callback(&trace, user) });
        }
        Ok(())
    })
}

/// Calls `callback` on this thread for each instruction that was hit: the costliest kernel first,
/// and by address within it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_results_instructions(
    results: wavetap_results,
    callback: wavetap_instruction_callback,
    user: *mut c_void,
) -> wavetap_status {
    answer(|| {
        let (held, callback) = (HELD.get(results)?, callback.ok_or(NO_CALLBACK)?);
        for profile in &held.results().profiles {
            let rows = profile.rows.iter().map(|row| (&row.location, row.totals, 0));
            // SAFETY: as in `wavetap_results_traces`.
            describe(&profile.kernel, rows, |row| unsafe { callback(row, user) });
        }
        Ok(())
    })
}

/// Calls `callback` on this thread for each instruction that was sampled, kernel by kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_results_samples(
    results: wavetap_results,
    callback: wavetap_instruction_callback,
    user: *mut c_void,
) -> wavetap_status {
    answer(|| {
        let (held, callback) = (HELD.get(results)?, callback.ok_or(NO_CALLBACK)?);
        for sampled in held.results().samples.kernels() {
            let rows = sampled
                .instructions
                .iter()
                .map(|&(at, hits)| (at, Totals::default(), hits.samples));
            // SAFETY: as in `wavetap_results_traces`.
            describe(&sampled.kernel, rows, |row| unsafe { callback(row, user) });
        }
        Ok(())
    })
}

/// Calls `callback` on this thread for each value of a counter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_results_counters(
    results: wavetap_results,
    callback: wavetap_counter_callback,
    user: *mut c_void,
) -> wavetap_status {
    answer(|| {
        let (held, callback) = (HELD.get(results)?, callback.ok_or(NO_CALLBACK)?);
        for reading in &held.results().counters {
            let kernel = c_text(reading.kernel.as_deref().unwrap_or_default());
            for value in &reading.values {
                let name = c_text(&value.name);
                let counter = wavetap_counter {
                    size: size_of::<wavetap_counter>() as u32,
                    gpu: reading.gpu,
                    kernel: kernel.as_ptr(),
                    dispatch: reading.dispatch.unwrap_or(0),
                    name: name.as_ptr(),
                    value: value.amount.to_f64(),
                };
                // SAFETY: as in `wavetap_results_traces`.
                call_back(|| unsafe { callback(&counter, user) });
            }
        }
        Ok(())
    })
}

/// Gives `visit` each row of place, sums and samples.
fn describe<'a>(
    kernel: &Kernel,
    rows: impl Iterator<Item = (&'a Location, Totals, u64)>,
    visit: impl Fn(&wavetap_instruction),
) {
    let kernel = c_text(&kernel.name());
    for (location, Totals { hits, latency, stall, idle }, samples) in rows {
        let text = c_text(&location.op().map(|op| op.to_string()).unwrap_or_default());
        let source = c_text(&location.source());
        let instruction = wavetap_instruction {
            size: size_of::<wavetap_instruction>() as u32,
            kernel: kernel.as_ptr(),
            text: text.as_ptr(),
            source: source.as_ptr(),
            code_object: location.image.id(),
            vaddr: location.vaddr,
            hits,
            latency,
            stall,
            idle,
            samples,
        };
        call_back(|| visit(&instruction));
    }
}

/// Writes the whole capture behind collected results to a new file, for `wavetap report`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_results_save(
    results: wavetap_results,
    path: *const c_char,
) -> wavetap_status {
    answer(|| {
        // SAFETY: as in `wavetap_results_collect`.
        let (held, path) = (HELD.get(results)?, unsafe { file_name(path) }?);
        let bytes =
            held.bytes.as_ref().ok_or(Error::Argument("these results are on disk already"))?;
        File::create_new(path)
            .and_then(|mut file| file.write_all(bytes))
            .map_err(|error| Error::File(format!("cannot write {}: {error}", path.display())))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn wavetap_results_free(results: wavetap_results) -> wavetap_status {
    answer(|| HELD.remove(results).map(drop))
}

const NO_CALLBACK: Error = Error::Argument("the callback is null");

/// Under `wavetap record`, the copy of the library that records is the injected one and not this.
fn capture_so_far() -> Result<Bytes, Error> {
    if wavetap::is_first_copy() {
        Process::addressed(|process| Ok(process.profiler.capture_bytes()?))
    } else {
        Ok(Profiler::of_tool_library()?.capture_bytes()?)
    }
}

/// The reason and the remedy of the worst shortfall.
fn explain(shortfalls: &[Shortfall]) -> [CString; 2] {
    let status = Status::of(shortfalls);
    let worst = shortfalls.iter().find(|shortfall| shortfall.status() == status);
    let worst = worst.filter(|_| status != Status::Complete);
    worst.map(|worst| [c_text(&worst.to_string()), c_text(&worst.remedy())]).unwrap_or_default()
}

fn quality(status: Status) -> wavetap_quality {
    match status {
        Status::Complete => wavetap_quality::WAVETAP_COMPLETE,
        Status::Truncated => wavetap_quality::WAVETAP_TRUNCATED,
        Status::Empty => wavetap_quality::WAVETAP_EMPTY,
        Status::Invalid => wavetap_quality::WAVETAP_INVALID,
    }
}

/// # Safety
///
/// `path` is null, or a C string that outlives the result.
unsafe fn file_name<'a>(path: *const c_char) -> Result<&'a Path, Error> {
    // SAFETY: as the caller says.
    let text = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) });
    Ok(OsStr::from_bytes(text.ok_or(Error::Argument("the path is null"))?.to_bytes()).as_ref())
}

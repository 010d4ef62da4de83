//! What the dynamic loader and the runtime call.

use std::ffi::{c_char, c_void};
use std::io::{self, Write};
use std::panic::catch_unwind;
use std::sync::atomic::Ordering::Relaxed;

use wavetap_capture::RecordingError;
use wavetap_session::Output;

use crate::process::Process;
use crate::termination;

/// Has the runtime call a copy that is already loaded, even if `HSA_TOOLS_LIB` does not name it.
#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 1000;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LIBRARY_LOAD: extern "C" fn() = on_library_load;

/// Starts the launcher's contexts, long before any runtime.
extern "C" fn on_library_load() {
    termination::find_originals();
    if !is_first_copy() {
        return;
    }
    // Once a client of rocprofiler-sdk exists, as under PyTorch, the runtime loads no other tool
    // unless this is set. A value that the user gave stays.
    // SAFETY: both are C strings. Like any library that is set up through the environment, this one
    // must not be loaded while another thread reads it.
    unsafe { libc::setenv(c"HSA_TOOLS_ROCPROFILER_V1_TOOLS".as_ptr(), c"1".as_ptr(), 0) };
    // Registered this early, it runs after the program's own destructors, which may launch.
    // SAFETY: the library is never unloaded, so the function stays valid.
    unsafe { libc::atexit(on_exit) };
    let _ = catch_unwind(current);
}

extern "C" fn on_exit() {
    termination::at_exit(end_session);
}

/// Stops recording and completes the capture. A second caller waits until the first has done so.
fn end_session() {
    let _ = catch_unwind(|| {
        let Some(process) = Process::existing() else { return };
        let mut has_ended = wavetap_session::lock(&process.has_ended);
        if std::mem::replace(&mut *has_ended, true) {
            return;
        }
        let (session, file) = (&process.recorder.session, &process.recorder.file);
        let met_runtime = process.met_runtime.load(Relaxed);
        let bypassed = !met_runtime && wavetap_hsa::runtime_is_up();
        if !met_runtime && !bypassed {
            file.note_idle();
        }
        if met_runtime && process.launched.get().is_some_and(|(_, started)| !started.load(Relaxed))
        {
            session.note(RecordingError::NeverResumed);
        }
        session.exit(if bypassed { RecordingError::Bypassed } else { RecordingError::NoRuntime });
        process.at_exit.get().inspect(|last_words| last_words(process));
        if let Err(error) = file.finish() {
            file.warn(&format!("cannot create the capture: {error}"));
        }
    });
}

/// # Safety
///
/// Only the runtime calls this, with its function table.
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(table: *mut c_void, _: u64, _: u64, _: *const *const c_char) -> bool {
    let _ = catch_unwind(|| {
        let Some(process) = is_first_copy().then(current).flatten() else { return };
        let is_first = !process.met_runtime.swap(true, Relaxed);
        // SAFETY: this is `OnLoad`, and that is its table.
        unsafe { wavetap_hsa::attach(&process.recorder.session, table) };
        if is_first && process.saves_at_signal.load(Relaxed) {
            termination::arm(end_session);
        }
        process.at_first_runtime.get().filter(|_| is_first).inspect(|greet| greet(process));
    });
    // Even after a failure: the runtime calls `OnUnload` only for a tool that says so.
    true
}

#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    let _ = catch_unwind(|| {
        if wavetap_hsa::is_attached() {
            current()
                .into_iter()
                .for_each(|process| wavetap_hsa::detach(&process.recorder.session));
        }
    });
}

fn current() -> Option<&'static Process> {
    let complain = |error: &_| drop(writeln!(io::stderr(), "wavetap: not recording: {error}"));
    Process::get().inspect_err(complain).ok()
}

/// A program may link one copy of the library while the launcher injects another. Calls bind to
/// the first, so only that one acts.
pub fn is_first_copy() -> bool {
    // SAFETY: the name is a C string.
    let first = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"wavetap_context_start".as_ptr()) };
    first.is_null() || wavetap_hsa::same_library(first, on_exit as *const c_void)
}

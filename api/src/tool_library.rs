//! Records through `libwavetap.so`, the library that the runtime loads as its tool.
//!
//! The runtime looks for tools only in shared libraries, and a process must have just one session.
//! So a Rust program does not record by itself. It calls the copy of that library which the process
//! already has, as under the launcher, or else loads the copy that this crate carries.

#![allow(unsafe_code, reason = "this is the edge at which Rust calls the C ABI")]

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::fs::File;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use libloading::os::unix::Library;
use wavetap_capture::Bytes;
use wavetap_session::{Annotation, Options};

use crate::profiler::{ContextHandle, Recorder};
use crate::{ContextState, Error, Profiler};

/// A `wavetap_status`, of which these two need telling apart.
type Status = c_int;
const OK: Status = 0;
const TOO_LATE: Status = 4;

/// In the order of `wavetap_context_stage`.
const STAGES: [ContextState; 4] = [
    ContextState::Pending,
    ContextState::ResourcesReady,
    ContextState::QueuesInterposed,
    ContextState::Active,
];

/// The library's functions. It is never unloaded, so they stay valid.
#[derive(Clone, Copy)]
struct Functions {
    last_error: extern "C" fn() -> *const c_char,
    create: unsafe extern "C" fn(*const c_char, bool, &mut u64) -> Status,
    start: extern "C" fn(u64) -> Status,
    stop: extern "C" fn(u64) -> Status,
    destroy: extern "C" fn(u64) -> Status,
    stage: extern "C" fn(u64, &mut c_int) -> Status,
    has_all_its_frames: extern "C" fn(u64) -> bool,
    frame: extern "C" fn() -> Status,
    begin_range: unsafe extern "C" fn(*const c_char) -> Status,
    end_range: unsafe extern "C" fn(*const c_char) -> Status,
    trigger: extern "C" fn() -> Status,
    wait: extern "C" fn(u32) -> Status,
    open_capture: extern "C" fn(&mut c_int, &mut u64) -> Status,
    capture_path: unsafe extern "C" fn(*mut u8, usize) -> usize,
}

struct LibraryContext {
    functions: Functions,
    handle: u64,
}

impl Profiler {
    /// The profiler of this process, which records on the real runtime.
    ///
    /// The first call must come before the runtime starts, as it does at the first call of HIP,
    /// unless the process was started by `wavetap run` or `wavetap record`. Otherwise each context
    /// is refused with [`Error::TooLate`].
    #[cfg(feature = "launch")]
    pub fn of_this_process() -> Result<Self, Error> {
        static LOADING: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _loading = wavetap_session::lock(&LOADING);
        if function::<*const ()>("wavetap_context_start").is_err() {
            wavetap_launch::load_tool_library()?;
        }
        Self::of_tool_library()
    }

    /// The profiler behind the first copy of the library that this process has loaded.
    #[doc(hidden)]
    pub fn of_tool_library() -> Result<Self, Error> {
        Ok(Self::new(Arc::new(Functions {
            last_error: function("wavetap_last_error")?,
            create: function("wavetap_rust_context_create")?,
            start: function("wavetap_context_start")?,
            stop: function("wavetap_context_stop")?,
            destroy: function("wavetap_context_destroy")?,
            stage: function("wavetap_context_get_stage")?,
            has_all_its_frames: function("wavetap_rust_has_all_its_frames")?,
            frame: function("wavetap_frame")?,
            begin_range: function("wavetap_range_begin")?,
            end_range: function("wavetap_range_end")?,
            trigger: function("wavetap_trigger")?,
            wait: function("wavetap_wait")?,
            open_capture: function("wavetap_capture_open")?,
            capture_path: function("wavetap_rust_capture_path")?,
        })))
    }
}

fn function<T: Copy>(name: &str) -> Result<T, Error> {
    let process = Library::this();
    // SAFETY: each name keeps its type in every release, and `Functions` states that type.
    match unsafe { process.get::<T>(name) } {
        Ok(function) => Ok(*function),
        Err(_) => Err(Error::Library(format!(
            "the wavetap library in this process lacks {name}; start the program with the same \
             release of wavetap that it was built with"
        ))),
    }
}

impl Functions {
    fn check(&self, status: Status) -> Result<(), Error> {
        if status == OK {
            return Ok(());
        }
        // SAFETY: after a failure, this is a C string that lives until this thread's next one.
        let message = unsafe { CStr::from_ptr((self.last_error)()) }.to_string_lossy().into_owned();
        Err(if status == TOO_LATE { Error::TooLate(message) } else { Error::Library(message) })
    }
}

impl Recorder for Functions {
    fn context(
        &self,
        options: Options,
        keeps_capture: bool,
    ) -> Result<Box<dyn ContextHandle>, Error> {
        options.validate().map_err(wavetap_session::Error::from)?;
        let json = c_text(&serde_json::to_string(&options).expect("options are plain data"));
        let mut handle = 0;
        // SAFETY: `json` is a C string.
        self.check(unsafe { (self.create)(json.as_ptr(), keeps_capture, &mut handle) })?;
        Ok(Box::new(LibraryContext { functions: *self, handle }))
    }

    fn annotate(&self, annotation: Annotation) {
        // SAFETY: each name is a C string.
        unsafe {
            match annotation {
                Annotation::RangeBegin(name) => (self.begin_range)(c_text(name).as_ptr()),
                Annotation::RangeEnd(name) => (self.end_range)(c_text(name).as_ptr()),
                Annotation::Frame => (self.frame)(),
                Annotation::Trigger => (self.trigger)(),
                Annotation::Mark(_) => unreachable!("a profiler has no call for marks"),
            };
        }
    }

    fn wait(&self, patience: Duration) -> bool {
        (self.wait)(patience.as_millis().try_into().unwrap_or(u32::MAX)) == OK
    }

    fn capture_path(&self) -> Option<PathBuf> {
        const LONGEST_PATH: usize = 4096;
        let mut path = [0; LONGEST_PATH];
        // SAFETY: the function writes no more bytes than it is told that there is room for.
        let length = unsafe { (self.capture_path)(path.as_mut_ptr(), path.len()) };
        (length > 0).then(|| OsStr::from_bytes(&path[..length]).into())
    }

    fn capture_bytes(&self) -> Result<Bytes, Error> {
        let (mut descriptor, mut length) = (-1, 0);
        self.check((self.open_capture)(&mut descriptor, &mut length))?;
        // SAFETY: a call that succeeds hands over its descriptor.
        Ok(Bytes::start_of(unsafe { File::from_raw_fd(descriptor) }, length)?)
    }
}

impl ContextHandle for LibraryContext {
    fn start(&self) -> Result<(), Error> {
        self.functions.check((self.functions.start)(self.handle))
    }

    fn stop(&self) -> Result<(), Error> {
        self.functions.check((self.functions.stop)(self.handle))
    }

    fn destroy(&self) -> Result<(), Error> {
        self.functions.check((self.functions.destroy)(self.handle))
    }

    fn has_all_its_frames(&self) -> bool {
        (self.functions.has_all_its_frames)(self.handle)
    }

    fn state(&self) -> Option<ContextState> {
        let mut stage = 0;
        self.functions.check((self.functions.stage)(self.handle, &mut stage)).ok()?;
        STAGES.get(stage as usize).copied()
    }
}

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).expect("every NUL has been replaced")
}

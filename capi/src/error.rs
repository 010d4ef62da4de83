//! How a failure crosses the C boundary: as a code, with a message that the thread can fetch.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use wavetap_session::{self as session, Refusal};

use crate::c_text;

/// How a call ended. What goes wrong on a GPU is the quality of a result instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum wavetap_status {
    WAVETAP_OK = 0,
    WAVETAP_INVALID_ARGUMENT = 1,
    WAVETAP_UNKNOWN_CONTEXT = 2,
    /// Another started context uses the same hardware, too many contexts exist, a simulation has
    /// begun already, or a wait ran out.
    WAVETAP_BUSY = 3,
    /// The runtime started before the library was loaded, the process is exiting, or it is a child
    /// that was forked while the runtime was up.
    WAVETAP_TOO_LATE = 4,
    WAVETAP_INTERNAL = 5,
    WAVETAP_UNKNOWN_RESULTS = 6,
    /// The call came from inside one of the library's callbacks.
    WAVETAP_IN_CALLBACK = 7,
    /// A capture cannot be read or written.
    WAVETAP_FILE_ERROR = 8,
    /// The simulated program failed, as a real one would have.
    WAVETAP_PROGRAM_FAILED = 9,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Session(#[from] session::Error),
    #[error("{0}")]
    Argument(&'static str),
    /// An argument whose text does not parse.
    #[error("{0}")]
    Text(String),
    #[error(
        "the runtime was initialised before wavetap was loaded, so its queues cannot be seen; \
         link the library, or name it in LD_PRELOAD"
    )]
    LoadedLate,
    #[error("the launcher's settings cannot be read: {0}")]
    Handover(String),
    #[error("there are no such results; they may have been freed")]
    UnknownResults,
    #[error("the library was called from inside its own callback; call it after that returns")]
    InCallback,
    #[error("{0}")]
    File(String),
    #[error("{0}")]
    Program(String),
    #[error("a simulation has begun already; call wavetap_sim_end first")]
    Simulating,
    #[error("another copy of the library acts for this process; run it without the launcher")]
    OtherCopy,
    #[error("a selected dispatch or frame has not finished yet")]
    Unfinished,
    #[error("wavetap has a bug, and panicked")]
    Panic,
}

impl From<wavetap_api::Error> for Error {
    fn from(error: wavetap_api::Error) -> Self {
        use wavetap_api::Error::{File, Library, Open, Session};
        match error {
            Session(error) => error.into(),
            File(_) | Open(_) | Library(_) => Self::File(error.to_string()),
            _ => Self::Program(error.to_string()),
        }
    }
}

thread_local! {
    static LAST_MESSAGE: RefCell<CString> = RefCell::default();
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Runs one call of the C ABI.
pub fn answer(call: impl FnOnce() -> Result<(), Error>) -> wavetap_status {
    use wavetap_status::*;
    let call = || if IN_CALLBACK.get() { Err(Error::InCallback) } else { call() };
    let Err(error) = catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Error::Panic)) else {
        return WAVETAP_OK;
    };
    // The thread may be past the end of its thread-local storage.
    let _ = LAST_MESSAGE.try_with(|last| last.replace(c_text(&error.to_string())));
    match error {
        Error::Session(session::Error::Refused(refusal)) => match refusal {
            Refusal::UnknownContext => WAVETAP_UNKNOWN_CONTEXT,
            Refusal::Busy(_) | Refusal::TooManyContexts => WAVETAP_BUSY,
            Refusal::Closed => WAVETAP_TOO_LATE,
            _ => WAVETAP_INTERNAL,
        },
        Error::Session(session::Error::Options(_)) | Error::Argument(_) | Error::Text(_) => {
            WAVETAP_INVALID_ARGUMENT
        }
        Error::Simulating | Error::OtherCopy | Error::Unfinished => WAVETAP_BUSY,
        Error::LoadedLate => WAVETAP_TOO_LATE,
        Error::UnknownResults => WAVETAP_UNKNOWN_RESULTS,
        Error::InCallback => WAVETAP_IN_CALLBACK,
        Error::File(_) => WAVETAP_FILE_ERROR,
        Error::Program(_) => WAVETAP_PROGRAM_FAILED,
        Error::Handover(_) | Error::Panic => WAVETAP_INTERNAL,
    }
}

/// Runs the caller's code, during which this thread's calls are refused.
pub fn call_back(callback: impl FnOnce()) {
    IN_CALLBACK.set(true);
    callback();
    IN_CALLBACK.set(false);
}

/// Why this thread's last call failed. Valid until its next failure.
#[unsafe(no_mangle)]
pub extern "C" fn wavetap_last_error() -> *const c_char {
    LAST_MESSAGE.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

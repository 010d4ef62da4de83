//! How a failure crosses the C boundary: as a code, with a message that the thread can fetch.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use wavetap_session::{self as session, Refusal};

/// `wavetap_status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Status {
    Ok = 0,
    InvalidArgument = 1,
    UnknownContext = 2,
    Busy = 3,
    TooLate = 4,
    Internal = 5,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Session(#[from] session::Error),
    #[error("{0}")]
    Argument(&'static str),
    #[error(
        "the runtime was initialised before wavetap was loaded, so its queues cannot be seen; \
         link the library, or name it in LD_PRELOAD"
    )]
    LoadedLate,
    #[error("the launcher's settings cannot be read: {0}")]
    Handover(String),
    #[error("wavetap has a bug, and panicked")]
    Panic,
}

thread_local! {
    static LAST_MESSAGE: RefCell<CString> = RefCell::default();
}

/// Runs one call of the C ABI.
pub fn answer(call: impl FnOnce() -> Result<(), Error>) -> Status {
    let Err(error) = catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Error::Panic)) else {
        return Status::Ok;
    };
    let message = CString::new(error.to_string().replace('\0', " ")).unwrap_or_default();
    // The thread may be past the end of its thread-local storage.
    let _ = LAST_MESSAGE.try_with(|last| last.replace(message));
    match error {
        Error::Session(session::Error::Refused(Refusal::UnknownContext)) => Status::UnknownContext,
        Error::Session(session::Error::Refused(Refusal::Busy(_) | Refusal::TooManyContexts)) => {
            Status::Busy
        }
        Error::Session(session::Error::Refused(Refusal::Closed)) | Error::LoadedLate => {
            Status::TooLate
        }
        Error::Session(session::Error::Options(_)) | Error::Argument(_) => Status::InvalidArgument,
        _ => Status::Internal,
    }
}

#[unsafe(no_mangle)]
extern "C" fn wavetap_last_error() -> *const c_char {
    LAST_MESSAGE.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

//! Contexts, as `include/wavetap.h` documents them.

use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{MutexGuard, PoisonError};

use wavetap_session::{
    self as session, ContextId, Refusal, Selection, Session, TraceOptions, When, registration,
};

use crate::error::{Error, Status, answer};
use crate::process::{Contexts, Process};

const SCOPE_DEVICE: u32 = 0;
const SCOPE_DISPATCH: u32 = 1;

/// `wavetap_options`. Zero means the default everywhere, so the struct can grow.
#[repr(C)]
struct Options {
    size: u32,
    scope: u32,
    gpu_mask: u64,
    kernel: *const c_char,
    first_dispatch: u64,
    last_dispatch: u64,
    buffer_size: u64,
    se_mask: u64,
    simd_mask: u32,
    target_cu_plus_one: u32,
}

impl Options {
    /// # Safety
    ///
    /// `given` is null, or has as many bytes as its `size` says and a valid `kernel`.
    unsafe fn read(given: *const Self) -> Result<session::Options, Error> {
        // SAFETY: all zeros is a valid value, and the caller vouches for the rest.
        let (options, kernel) = unsafe {
            let mut options: Self = std::mem::zeroed();
            if !given.is_null() {
                let size = given.cast::<u32>().read() as usize;
                let bytes = std::slice::from_raw_parts(given.cast::<u8>(), size);
                let (known, newer) = bytes.split_at(size.min(size_of::<Self>()));
                if size < size_of::<u64>() || !size.is_multiple_of(size_of::<u64>()) {
                    return Err(Error::Argument("options.size must be sizeof(wavetap_options)"));
                } else if newer.iter().any(|&byte| byte != 0) {
                    return Err(Error::Argument("the options use a field that this release lacks"));
                }
                std::ptr::from_mut(&mut options)
                    .cast::<u8>()
                    .copy_from(known.as_ptr(), known.len());
            }
            let kernel = (!options.kernel.is_null()).then(|| CStr::from_ptr(options.kernel));
            (options, kernel.map(|name| name.to_string_lossy().into_owned()))
        };
        let Self { first_dispatch: first, last_dispatch: last, .. } = options;
        let dispatches: Vec<_> = (first | last != 0)
            .then_some(first..=if last == 0 { first } else { last })
            .into_iter()
            .collect();
        let when = match options.scope {
            SCOPE_DEVICE if kernel.is_none() && dispatches.is_empty() => When::Always,
            SCOPE_DISPATCH => When::Dispatches(Selection { kernel, dispatches, range: None }),
            SCOPE_DEVICE => {
                return Err(Error::Argument(
                    "a kernel or a dispatch number needs WAVETAP_SCOPE_DISPATCH",
                ));
            }
            _ => return Err(Error::Argument("options.scope is not a wavetap_scope")),
        };
        let trace = TraceOptions {
            target_cu: options.target_cu_plus_one.checked_sub(1),
            se_mask: Some(options.se_mask).filter(|&mask| mask != 0),
            simd_mask: Some(options.simd_mask).filter(|&mask| mask != 0),
            buffer_size: Some(options.buffer_size).filter(|&size| size != 0),
            first_slice: None,
        };
        let gpus = (0..u64::BITS).filter(|gpu| options.gpu_mask >> gpu & 1 == 1).collect();
        Ok(session::Options { gpus, when, trace, ..Default::default() })
    }
}

/// # Safety
///
/// See the header.
#[unsafe(no_mangle)]
unsafe extern "C" fn wavetap_context_create(options: *const Options, context: *mut u64) -> Status {
    answer(|| {
        // SAFETY: the header asks for null or valid pointers.
        let (options, place) = unsafe { (Options::read(options)?, context.as_mut()) };
        let place = place.ok_or(Error::Argument("the place for the context is null"))?;
        let process = Process::get()?;
        if process.loaded_late && !process.met_runtime.load(Relaxed) && wavetap_hsa::runtime_is_up()
        {
            return Err(Error::LoadedLate);
        }
        let id = process.create_context(options)?;
        let mut contexts = contexts(process)?;
        contexts.last_handle += 1;
        *place = contexts.last_handle;
        contexts.live.push((*place, id));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn wavetap_context_start(context: u64) -> Status {
    answer(|| act(context, Session::start))
}

#[unsafe(no_mangle)]
extern "C" fn wavetap_context_stop(context: u64) -> Status {
    answer(|| act(context, Session::stop))
}

#[unsafe(no_mangle)]
extern "C" fn wavetap_context_destroy(context: u64) -> Status {
    answer(|| {
        act(context, Session::destroy)?;
        contexts(Process::get()?)?.live.retain(|&(handle, _)| handle != context);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn wavetap_frame() -> Status {
    answer(|| Process::get().map(|process| process.session.annotate(session::Annotation::Frame)))
}

fn act(
    handle: u64,
    action: fn(&Session, ContextId) -> Result<(), session::Error>,
) -> Result<(), Error> {
    let process = Process::get()?;
    let found = contexts(process)?.live.iter().find(|(live, _)| *live == handle).map(|&(_, id)| id);
    Ok(action(&process.session, found.ok_or(session::Error::Refused(Refusal::UnknownContext))?)?)
}

/// Refuses a forked child, in which the lock may be held for ever.
fn contexts(process: &Process) -> Result<MutexGuard<'_, Contexts>, Error> {
    if process.session.registration() == registration::State::ForkedChild {
        return Err(session::Error::Refused(Refusal::Closed).into());
    }
    Ok(process.contexts.lock().unwrap_or_else(PoisonError::into_inner))
}

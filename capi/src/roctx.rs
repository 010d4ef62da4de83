//! ROCTx, the calls with which programs name their phases. Preloaded, we hear them first, and pass
//! each on to the program's own ROCTx library if it has one.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavetap_api::Context;
use wavetap_session::{Annotation, lock, registration};

use crate::process::Process;
use crate::roctx_lookup::NextFunction;

thread_local! {
    static PUSHED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}
static STARTED: Mutex<BTreeMap<u64, String>> = Mutex::new(BTreeMap::new());

static NEXT_MARK: NextFunction = NextFunction::new(c"roctxMarkA");
static NEXT_PUSH: NextFunction = NextFunction::new(c"roctxRangePushA");
static NEXT_POP: NextFunction = NextFunction::new(c"roctxRangePop");
static NEXT_START: NextFunction = NextFunction::new(c"roctxRangeStartA");
static NEXT_STOP: NextFunction = NextFunction::new(c"roctxRangeStop");
static NEXT_PAUSE: NextFunction = NextFunction::new(c"roctxProfilerPause");
static NEXT_RESUME: NextFunction = NextFunction::new(c"roctxProfilerResume");

/// Our function of this name, and the one that it passes its calls on to.
pub(crate) fn function_named(name: &CStr) -> Option<(*mut c_void, &'static NextFunction)> {
    let functions = [
        (roctxMarkA as *mut c_void, &NEXT_MARK),
        (roctxRangePushA as *mut c_void, &NEXT_PUSH),
        (roctxRangePop as *mut c_void, &NEXT_POP),
        (roctxRangeStartA as *mut c_void, &NEXT_START),
        (roctxRangeStop as *mut c_void, &NEXT_STOP),
        (roctxProfilerPause as *mut c_void, &NEXT_PAUSE),
        (roctxProfilerResume as *mut c_void, &NEXT_RESUME),
    ];
    functions.into_iter().find(|(_, next)| next.name == name)
}

/// A forked child does nothing, and a panic stays on this side.
fn observe<T>(work: impl FnOnce(&Process) -> T) -> Option<T> {
    let live = |process: &&Process| {
        process.recorder.session.registration() != registration::State::ForkedChild
    };
    catch_unwind(AssertUnwindSafe(|| Process::get().ok().filter(live).map(work))).ok().flatten()
}

/// # Safety
///
/// `name` is null or a C string, as for every function here.
unsafe fn text(name: *const c_char) -> String {
    // SAFETY: as the caller says.
    unsafe { crate::read_text(name) }.unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxMarkA(name: *const c_char) {
    // SAFETY: the argument is the program's own, and the signature is ROCTx's.
    unsafe {
        observe(|process| process.recorder.session.annotate(Annotation::Mark(&text(name))));
        NEXT_MARK.get::<unsafe extern "C" fn(*const c_char)>().inspect(|next| next(name));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangePushA(name: *const c_char) -> c_int {
    // SAFETY: as in `roctxMarkA`.
    let (theirs, name) = unsafe {
        (
            NEXT_PUSH.get::<unsafe extern "C" fn(*const c_char) -> c_int>().map(|next| next(name)),
            text(name),
        )
    };
    let depth = observe(|process| {
        process.recorder.session.annotate(Annotation::RangeBegin(&name));
        PUSHED.try_with(|pushed| {
            pushed.borrow_mut().push(name);
            pushed.borrow().len() as c_int - 1
        })
    });
    theirs.or(depth.and_then(Result::ok)).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangePop() -> c_int {
    let depth = observe(|process| {
        let (name, depth) = PUSHED
            .try_with(|pushed| {
                let mut pushed = pushed.borrow_mut();
                (pushed.pop(), pushed.len())
            })
            .ok()?;
        process.recorder.session.annotate(Annotation::RangeEnd(&name?));
        Some(depth as c_int)
    });
    // SAFETY: as in `roctxMarkA`.
    unsafe { NEXT_POP.get::<unsafe extern "C" fn() -> c_int>().map(|next| next()) }
        .or(depth.flatten())
        .unwrap_or(-1)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangeStartA(name: *const c_char) -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    // SAFETY: as in `roctxMarkA`.
    let (theirs, name) = unsafe {
        (
            NEXT_START.get::<unsafe extern "C" fn(*const c_char) -> u64>().map(|next| next(name)),
            text(name),
        )
    };
    let id = theirs.unwrap_or_else(|| LAST.fetch_add(1, Relaxed) + 1);
    observe(|process| {
        process.recorder.session.annotate_numbered(Annotation::RangeBegin(&name), id);
        lock(&STARTED).insert(id, name);
    });
    id
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangeStop(id: u64) {
    observe(|process| {
        let name = lock(&STARTED).remove(&id);
        if let Some(name) = name {
            process.recorder.session.annotate_numbered(Annotation::RangeEnd(&name), id);
        }
    });
    // SAFETY: as in `roctxMarkA`.
    unsafe { NEXT_STOP.get::<unsafe extern "C" fn(u64)>().inspect(|next| next(id)) };
}

/// As under rocprofv3, this pauses the whole process, whichever thread is named.
#[unsafe(no_mangle)]
extern "C" fn roctxProfilerPause(thread: u64) -> c_int {
    observe(|process| process.launched.get()?.0.iter().try_for_each(Context::stop).ok());
    // SAFETY: as in `roctxMarkA`.
    unsafe { NEXT_PAUSE.get::<unsafe extern "C" fn(u64) -> c_int>().map_or(0, |next| next(thread)) }
}

#[unsafe(no_mangle)]
extern "C" fn roctxProfilerResume(thread: u64) -> c_int {
    observe(|process| {
        let (contexts, started) = process.launched.get()?;
        started.store(true, Relaxed);
        contexts.iter().try_for_each(Context::start).ok()
    });
    // SAFETY: as in `roctxMarkA`.
    unsafe {
        NEXT_RESUME.get::<unsafe extern "C" fn(u64) -> c_int>().map_or(0, |next| next(thread))
    }
}

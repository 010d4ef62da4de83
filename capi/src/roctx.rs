//! ROCTx, the calls with which programs name their phases. Preloaded, we hear them first, and pass
//! each on to the program's own ROCTx library if it has one.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use wavetap_api::Context;
use wavetap_session::{Annotation, lock, registration};

use crate::process::Process;

thread_local! {
    static PUSHED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}
static STARTED: Mutex<BTreeMap<u64, String>> = Mutex::new(BTreeMap::new());

/// The function of this name in the next library, if there is one.
macro_rules! next {
    ($name:literal, fn($($argument:ty),*) $(-> $result:ty)?) => {{
        type Function = unsafe extern "C" fn($($argument),*) $(-> $result)?;
        static NEXT: OnceLock<Option<Function>> = OnceLock::new();
        *NEXT.get_or_init(|| std::mem::transmute::<*mut c_void, Option<Function>>(libc::dlsym(libc::RTLD_NEXT, $name.as_ptr())))
    }};
}

/// A forked child does nothing, and a panic stays on this side.
fn observe<T>(work: impl FnOnce(&Process) -> T) -> Option<T> {
    let live = |process: &&Process| {
        process.profiler.session().registration() != registration::State::ForkedChild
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
        observe(|process| process.profiler.session().annotate(Annotation::Mark(&text(name))));
        next!(c"roctxMarkA", fn(*const c_char)).inspect(|next| next(name));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangePushA(name: *const c_char) -> c_int {
    // SAFETY: as in `roctxMarkA`.
    let (theirs, name) = unsafe {
        (next!(c"roctxRangePushA", fn(*const c_char) -> c_int).map(|next| next(name)), text(name))
    };
    let depth = observe(|process| {
        process.profiler.session().annotate(Annotation::RangeBegin(&name));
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
        process.profiler.session().annotate(Annotation::RangeEnd(&name?));
        Some(depth as c_int)
    });
    // SAFETY: as in `roctxMarkA`.
    unsafe { next!(c"roctxRangePop", fn() -> c_int).map(|next| next()) }
        .or(depth.flatten())
        .unwrap_or(-1)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangeStartA(name: *const c_char) -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    // SAFETY: as in `roctxMarkA`.
    let (theirs, name) = unsafe {
        (next!(c"roctxRangeStartA", fn(*const c_char) -> u64).map(|next| next(name)), text(name))
    };
    let id = theirs.unwrap_or_else(|| LAST.fetch_add(1, Relaxed) + 1);
    observe(|process| {
        process.profiler.session().annotate(Annotation::RangeBegin(&name));
        lock(&STARTED).insert(id, name);
    });
    id
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangeStop(id: u64) {
    observe(|process| {
        let name = lock(&STARTED).remove(&id);
        name.inspect(|name| process.profiler.session().annotate(Annotation::RangeEnd(name)));
    });
    // SAFETY: as in `roctxMarkA`.
    unsafe { next!(c"roctxRangeStop", fn(u64)).inspect(|next| next(id)) };
}

/// As under rocprofv3, this pauses the whole process, whichever thread is named.
#[unsafe(no_mangle)]
extern "C" fn roctxProfilerPause(thread: u64) -> c_int {
    observe(|process| process.launched.get()?.0.iter().try_for_each(Context::stop).ok());
    // SAFETY: as in `roctxMarkA`.
    unsafe { next!(c"roctxProfilerPause", fn(u64) -> c_int).map_or(0, |next| next(thread)) }
}

#[unsafe(no_mangle)]
extern "C" fn roctxProfilerResume(thread: u64) -> c_int {
    observe(|process| {
        let (contexts, started) = process.launched.get()?;
        started.store(true, Relaxed);
        contexts.iter().try_for_each(Context::start).ok()
    });
    // SAFETY: as in `roctxMarkA`.
    unsafe { next!(c"roctxProfilerResume", fn(u64) -> c_int).map_or(0, |next| next(thread)) }
}

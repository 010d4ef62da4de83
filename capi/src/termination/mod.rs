//! Saves what is still in the GPU's buffers when the program ends without `exit`.
//!
//! A trace of the whole GPU, a frame and the latest samples reach the capture only when recording
//! stops. Servers are ended by SIGINT or SIGTERM, in one of three ways:
//!
//! - The signal has its default action. [`dispositions`] has put [`on_fatal_signal`] in its place.
//! - The program's handler leads to `exit` or `_exit`. The first runs our exit handler, and
//!   [`interpose`] has the second call [`before_immediate_exit`].
//! - The program's handler restores the default action and raises the signal again, as Python's
//!   does. That is the first way again.
//!
//! A signal handler may have interrupted anything, so it cannot take locks or allocate. It wakes a
//! thread that saves the capture, and a second thread that keeps the deadline.

mod dispositions;
mod interpose;

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{process, thread};

pub use interpose::find_originals;

/// How long a signal handler holds up its thread before it suspects that it is in the way.
const HANDLER_PATIENCE: Duration = Duration::from_secs(1);
/// How long the program's end may be put off.
const SAVING_DEADLINE: Duration = Duration::from_secs(10);

/// The process that has the two threads, or 0. Its forked children do not have them.
static ARMED_PROCESS: AtomicU32 = AtomicU32::new(0);
/// The signal that is ending the process, or 0.
static FATAL_SIGNAL: AtomicI32 = AtomicI32::new(0);
/// The capture is saved, or the deadline has passed.
static MAY_END: AtomicBool = AtomicBool::new(false);
static ENDING: Semaphore = Semaphore(UnsafeCell::new(MaybeUninit::uninit()));

unsafe extern "C" {
    fn at_quick_exit(function: extern "C" fn()) -> c_int;
}

/// From now on, `save` runs before SIGHUP, SIGINT, SIGTERM, `_exit` or `quick_exit` ends this process.
pub fn arm(save: fn()) {
    // Without the interposed functions, the program would see our handler and act on that.
    if !interpose::is_in_effect() {
        return;
    }
    FATAL_SIGNAL.store(0, SeqCst);
    MAY_END.store(false, SeqCst);
    // SAFETY: nothing uses the semaphore until the threads below exist.
    unsafe { libc::sem_init(ENDING.get(), 0, 0) };
    if when_ending(save) && when_ending(|| thread::sleep(SAVING_DEADLINE)) {
        ARMED_PROCESS.store(process::id(), SeqCst);
        dispositions::adopt_all();
        // SAFETY: the library is never unloaded, so the function stays valid.
        unsafe { at_quick_exit(before_immediate_exit) };
    }
}

/// Starts a thread that does `job` once the process is ending, and then lets the process end.
/// Says whether the thread could be started.
fn when_ending(job: fn()) -> bool {
    let spawned = wavetap_hsa::spawn_without_signals(move || {
        // SAFETY: the semaphore is initialised. Only a debugger can interrupt the wait.
        while unsafe { libc::sem_wait(ENDING.get()) } != 0 {}
        job();
        MAY_END.store(true, SeqCst);
        die_if_signalled();
    });
    spawned.is_ok()
}

/// Runs the exit handler's `save` so that no signal can stop this thread in the middle of it.
pub fn at_exit(save: fn()) {
    if is_armed() {
        dispositions::with_signals_blocked(save);
        die_if_signalled();
    } else {
        save();
    }
}

fn is_armed() -> bool {
    ARMED_PROCESS.load(SeqCst) == process::id()
}

extern "C" fn before_immediate_exit() {
    if is_armed() {
        wake_threads();
        wait_until_saved(SAVING_DEADLINE);
        die_if_signalled();
    }
}

/// Stands in for the default action of a signal, which is to end the process.
extern "C" fn on_fatal_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    if !is_armed() {
        dispositions::die_by(signal);
    }
    // SAFETY: each thread has its own `errno`.
    let errno = unsafe { *libc::__errno_location() };
    let _ = FATAL_SIGNAL.compare_exchange(0, signal, SeqCst, SeqCst);
    wake_threads();
    if !wait_until_saved(HANDLER_PATIENCE) {
        // This thread may hold a lock that saving needs. If it runs on, the program sees a signal
        // that arrives a little later, unless it raised the signal itself or a call would fail.
        // SAFETY: the handler is installed with `SA_SIGINFO`, so the kernel has passed both.
        let would_notice =
            unsafe { (*info).si_pid() as u32 == process::id() || interrupted_a_call(context) };
        if !would_notice {
            // SAFETY: as above.
            unsafe { *libc::__errno_location() = errno };
            return;
        }
        wait_until_saved(SAVING_DEADLINE);
    }
    die_if_signalled();
}

/// Whether a system call will fail with `EINTR` when the handler returns.
///
/// # Safety
///
/// `context` is the third argument of a signal handler.
unsafe fn interrupted_a_call(context: *mut c_void) -> bool {
    // SAFETY: the kernel passes a `ucontext_t`.
    let registers = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext };
    #[cfg(target_arch = "x86_64")]
    let result = registers.gregs[libc::REG_RAX as usize];
    #[cfg(target_arch = "aarch64")]
    let result = registers.regs[0] as i64;
    result == -i64::from(libc::EINTR)
}

fn wake_threads() {
    for _ in 0..2 {
        // SAFETY: the semaphore was initialised before the process was armed.
        unsafe { libc::sem_post(ENDING.get()) };
    }
}

fn wait_until_saved(patience: Duration) -> bool {
    let began = Instant::now();
    while !MAY_END.load(SeqCst) {
        if began.elapsed() >= patience {
            return false;
        }
        thread::sleep(Duration::from_millis(1));
    }
    true
}

fn die_if_signalled() {
    let signal = FATAL_SIGNAL.load(SeqCst);
    if signal != 0 {
        dispositions::die_by(signal);
    }
}

/// The one way that POSIX gives a signal handler to wake a thread without using a descriptor.
struct Semaphore(UnsafeCell<MaybeUninit<libc::sem_t>>);

// SAFETY: only the C library's functions touch it, and they are made for several threads.
unsafe impl Sync for Semaphore {}

impl Semaphore {
    fn get(&self) -> *mut libc::sem_t {
        self.0.get().cast()
    }
}

//! Puts a handler in place of the default action of the signals that end servers, unseen.
//!
//! The program's own handlers, and signals that it ignores, are left as they are. Whenever the
//! program asks for a disposition, it is told what it set. That matters: Python, for one, turns
//! SIGINT into `KeyboardInterrupt` only if it finds the default action.
//!
//! Everything here is async-signal-safe.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::{mem, process, ptr};

use libc::{SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, sighandler_t, siginfo_t};

use super::interpose::{original_exit, original_sigaction};
use super::{is_armed, on_fatal_signal};

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// What the program has set for a signal, while the kernel has a handler of ours for it.
struct Hidden {
    signal: c_int,
    /// The flags that came with the default action.
    default_flags: AtomicI32,
    /// The handler that came with `SA_RESETHAND`.
    one_shot_handler: AtomicUsize,
}

static HIDDEN: [Hidden; 3] =
    [Hidden::new(libc::SIGHUP), Hidden::new(libc::SIGINT), Hidden::new(libc::SIGTERM)];

impl Hidden {
    const fn new(signal: c_int) -> Self {
        Self { signal, default_flags: AtomicI32::new(0), one_shot_handler: AtomicUsize::new(0) }
    }

    fn of(signal: c_int) -> Option<&'static Self> {
        HIDDEN.iter().find(|hidden| hidden.signal == signal)
    }
}

pub fn adopt_all() {
    for hidden in &HIDDEN {
        adopt(hidden.signal);
    }
}

/// Looks at the signal's disposition, and stands in for it if it is or will become the default.
pub fn adopt(signal: c_int) {
    let Some(hidden) = Hidden::of(signal) else { return };
    // The first process of a container is not ended by a signal that has its default action.
    if !is_armed() || process::id() == 1 {
        return;
    }
    let found = exchange(signal, None);
    let mut ours = found;
    if found.sa_sigaction == SIG_DFL {
        hidden.default_flags.store(found.sa_flags, SeqCst);
        ours.sa_sigaction = address(on_fatal_signal);
        ours.sa_flags = SA_SIGINFO;
    } else if found.sa_flags & SA_RESETHAND != 0
        && ![SIG_IGN, address(on_one_shot)].contains(&found.sa_sigaction)
    {
        hidden.one_shot_handler.store(found.sa_sigaction, SeqCst);
        ours.sa_sigaction = address(on_one_shot);
    } else {
        return;
    }
    let replaced = exchange(signal, Some(&ours));
    if replaced.sa_sigaction != found.sa_sigaction {
        // Another thread has set a disposition in between, and that one counts.
        exchange(signal, Some(&replaced));
    }
}

/// Turns a handler that the kernel had for `signal` into the one that the program had set.
pub fn handler_as_set(signal: c_int, handler: sighandler_t) -> sighandler_t {
    match Hidden::of(signal) {
        Some(_) if handler == address(on_fatal_signal) => SIG_DFL,
        Some(hidden) if handler == address(on_one_shot) => hidden.one_shot_handler.load(SeqCst),
        _ => handler,
    }
}

/// Like [`handler_as_set`], for a whole action.
pub fn restore_as_set(signal: c_int, action: &mut libc::sigaction) {
    if let Some(hidden) = Hidden::of(signal)
        && action.sa_sigaction == address(on_fatal_signal)
    {
        action.sa_flags = hidden.default_flags.load(SeqCst);
    }
    action.sa_sigaction = handler_as_set(signal, action.sa_sigaction);
}

/// Ends the process as the default action of `signal` does.
pub fn die_by(signal: c_int) -> ! {
    // SAFETY: all zeros is the default action.
    exchange(signal, Some(&unsafe { mem::zeroed() }));
    change_mask(libc::SIG_UNBLOCK, &set_of([signal]));
    // SAFETY: raising a signal has no preconditions.
    unsafe { libc::raise(signal) };
    // Another thread has installed a handler at the last moment.
    original_exit(128 + signal)
}

pub fn with_signals_blocked(work: fn()) {
    let before = change_mask(libc::SIG_BLOCK, &set_of(HIDDEN.each_ref().map(|it| it.signal)));
    work();
    change_mask(libc::SIG_SETMASK, &before);
}

/// The kernel has just restored the default action, without any call that we could interpose.
extern "C" fn on_one_shot(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let handler = handler_as_set(signal, address(on_one_shot));
    adopt(signal);
    // SAFETY: the program gave this address as its handler. One that takes only the signal's
    // number ignores the other two arguments, as it does when the kernel calls it.
    let handler = unsafe { mem::transmute::<sighandler_t, Handler>(handler) };
    handler(signal, info, context);
}

fn address(handler: Handler) -> sighandler_t {
    handler as sighandler_t
}

/// Gives the kernel's action for `signal`, and sets `new` if there is one.
fn exchange(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: all zeros is a valid action, and both pointers are valid or null.
    unsafe {
        let mut old = mem::zeroed();
        original_sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

fn set_of<const N: usize>(signals: [c_int; N]) -> libc::sigset_t {
    // SAFETY: on Linux, all zeros is the empty set.
    unsafe {
        let mut set = mem::zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn change_mask(how: c_int, set: &libc::sigset_t) -> libc::sigset_t {
    let mut before = set_of([]);
    // SAFETY: both are valid sets.
    unsafe { libc::pthread_sigmask(how, set, &mut before) };
    before
}

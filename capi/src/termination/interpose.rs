//! The C library's functions that set a signal's disposition or end the process at once.
//!
//! Each calls the original, and adds nothing unless the process is armed. They are exported only
//! with the `interpose` feature, which the library that frontends link does not have.

#![cfg_attr(not(feature = "interpose"), allow(dead_code))]

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{mem, ptr};

use libc::sighandler_t;

use super::{before_immediate_exit, dispositions};

type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
type Signal = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;
type Exit = extern "C" fn(c_int) -> !;

/// The next definition of a function after ours.
struct Original {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
}

static SIGACTION: Original = Original::new(c"sigaction");
static SIGNAL: Original = Original::new(c"signal");
static SYSV_SIGNAL: Original = Original::new(c"__sysv_signal");
static EXIT: Original = Original::new(c"_exit");

impl Original {
    const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    /// Another library's constructor may call before ours has run.
    fn address(&self) -> *mut c_void {
        let mut address = self.address.load(Relaxed);
        if address.is_null() {
            // SAFETY: the name is a C string.
            address = unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr()) };
            if address.is_null() {
                // The C library comes before ours, as when another library links ours.
                // SAFETY: as above.
                address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, self.name.as_ptr()) };
            }
            self.address.store(address, Relaxed);
        }
        address
    }
}

/// Looks the originals up now, because a signal handler must not.
pub fn find_originals() {
    for original in [&SIGACTION, &SIGNAL, &SYSV_SIGNAL, &EXIT] {
        original.address();
    }
}

/// Whether the program's calls reach the functions below. They do not if the runtime alone has
/// loaded the library, because the C library then comes first.
pub fn is_in_effect() -> bool {
    // SAFETY: the name is a C string.
    let first = unsafe { libc::dlsym(libc::RTLD_DEFAULT, SIGACTION.name.as_ptr()) };
    cfg!(feature = "interpose") && first != SIGACTION.address()
}

/// # Safety
///
/// As for `sigaction`.
pub unsafe fn original_sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: that is the function's type, and the caller vouches for the arguments.
    unsafe { mem::transmute::<*mut c_void, Sigaction>(SIGACTION.address())(signal, new, old) }
}

pub fn original_exit(status: c_int) -> ! {
    // SAFETY: that is the function's type.
    unsafe { mem::transmute::<*mut c_void, Exit>(EXIT.address())(status) }
}

#[cfg_attr(feature = "interpose", unsafe(no_mangle))]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: the arguments are the program's own.
    let result = unsafe { original_sigaction(signal, new, old) };
    if result == 0 {
        // SAFETY: `old` is null, or the call has just filled it.
        if let Some(old) = unsafe { old.as_mut() } {
            dispositions::restore_as_set(signal, old);
        }
        dispositions::adopt(signal);
    }
    result
}

#[cfg_attr(feature = "interpose", unsafe(no_mangle))]
unsafe extern "C" fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the arguments are the program's own.
    unsafe { set_handler(&SIGNAL, signal, handler) }
}

/// glibc's header gives `signal` this name in a program that is compiled as strict ISO C.
#[cfg_attr(feature = "interpose", unsafe(no_mangle))]
unsafe extern "C" fn __sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the arguments are the program's own.
    unsafe { set_handler(&SYSV_SIGNAL, signal, handler) }
}

#[cfg_attr(feature = "interpose", unsafe(no_mangle))]
extern "C" fn _exit(status: c_int) -> ! {
    before_immediate_exit();
    original_exit(status)
}

#[cfg_attr(feature = "interpose", unsafe(no_mangle))]
#[allow(non_snake_case, reason = "the name is the C library's")]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}

/// # Safety
///
/// `original` has the type of `signal`, and the other arguments are valid for it.
unsafe fn set_handler(original: &Original, signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller vouches for both.
    let old = unsafe { mem::transmute::<*mut c_void, Signal>(original.address())(signal, handler) };
    let old = dispositions::handler_as_set(signal, old);
    dispositions::adopt(signal);
    old
}

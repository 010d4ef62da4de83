//! Hears ROCTx calls that a program makes through a handle from `dlopen`.
//!
//! Python's `ctypes` and MIGraphX open the ROCTx library by name and ask that handle for its
//! functions, which goes past a preloaded library. So we also stand in front of `dlsym`, and answer
//! such a question with our own function, which passes each call on to the one that was asked for.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The function that one of ours passes its calls on to.
pub(crate) struct NextFunction {
    pub name: &'static CStr,
    address: AtomicPtr<c_void>,
}

/// Stands for "there is none" in [`NextFunction::address`], where null means "not looked up".
const ABSENT: *mut c_void = ptr::dangling_mut();

impl NextFunction {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    /// # Safety
    ///
    /// `F` is the type of a pointer to the function of this name.
    pub unsafe fn get<F: Copy>(&self) -> Option<F> {
        if self.address.load(Acquire).is_null() {
            // SAFETY: the name is a C string.
            let found = unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr()) };
            let found = if found.is_null() { ABSENT } else { found };
            let _ = self.address.compare_exchange(ptr::null_mut(), found, AcqRel, Acquire);
        }
        let address = self.address.load(Acquire);
        // SAFETY: the caller vouches for the type.
        (address != ABSENT).then(|| unsafe { std::mem::transmute_copy(&address) })
    }

    /// The program may close its handle while it still calls us, so that library is kept loaded.
    fn set(&self, function: *mut c_void) {
        let mut info = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` fills `info` when it returns nonzero, and `RTLD_NOLOAD` loads nothing.
        unsafe {
            if libc::dladdr(function, info.as_mut_ptr()) != 0 {
                libc::dlopen(info.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            }
        }
        self.address.store(function, Release);
    }
}

/// The C library finds out who called `dlsym` from the return address, which decides what
/// `RTLD_NEXT` means. So this function jumps to the one that answers, and leaves no frame.
///
/// # Safety
///
/// As for the C library's.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    naked_asm!(
        "push rdi",
        "push rsi",
        // A call needs a stack that is aligned to 16 bytes.
        "sub rsp, 8",
        "call {choose}",
        "add rsp, 8",
        "pop rsi",
        "pop rdi",
        "jmp rax",
        choose = sym choose_who_answers,
    )
}

/// A sanitizer calls this before any library is initialised, so it allocates nothing.
unsafe extern "C" fn choose_who_answers(handle: *mut c_void, name: *const c_char) -> Dlsym {
    let is_search = handle == libc::RTLD_DEFAULT || handle == libc::RTLD_NEXT;
    // SAFETY: `dlsym` takes a C string. It is read a byte at a time, since a sanitizer's `strlen`
    // is not ready yet, and the first difference comes no later than its end.
    let has_prefix = || unsafe {
        b"roctx".iter().enumerate().all(|(at, &byte)| name.add(at).read_volatile() as u8 == byte)
    };
    if !is_search && has_prefix() { look_up_roctx } else { next_dlsym() }
}

unsafe extern "C" fn look_up_roctx(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: these are the program's own arguments.
    let (theirs, name) = unsafe { (next_dlsym()(handle, name), CStr::from_ptr(name)) };
    match crate::roctx::function_named(name) {
        Some((ours, next)) if !theirs.is_null() && !is_in_a_wavetap_library(theirs) => {
            next.set(theirs);
            ours
        }
        _ => theirs,
    }
}

/// The handle may be that of the program, or of a copy of this library.
fn is_in_a_wavetap_library(function: *mut c_void) -> bool {
    // SAFETY: the name is a C string.
    let first_copy = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"wavetap_context_start".as_ptr()) };
    wavetap_hsa::same_library(function, look_up_roctx as *const c_void)
        || wavetap_hsa::same_library(function, first_copy)
}

fn next_dlsym() -> Dlsym {
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    let mut next = NEXT.load(Relaxed);
    if next.is_null() {
        // SAFETY: both are C strings. Every C library for x86-64 has `dlsym` in its first version.
        next = unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
    }
    if next.is_null() {
        // This library comes after the C library, so only its own calls reach this point.
        // SAFETY: as above.
        next =
            unsafe { libc::dlvsym(libc::RTLD_DEFAULT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
    }
    NEXT.store(next, Relaxed);
    // SAFETY: that is the address of `dlsym`.
    unsafe { std::mem::transmute::<*mut c_void, Dlsym>(next) }
}

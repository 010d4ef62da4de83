//! Survives the `SIGBUS` that comes from reading a mapped file past its end.
//!
//! The handler is installed when the first file is mapped, which recording alone never does. It
//! acts only on faults within our own mappings. Every other `SIGBUS` goes to the handler that the
//! process had before, or else ends the process as it would have.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{io, mem, ptr};

/// While this lives, a part of a mapping that its file no longer covers reads as zeros.
pub struct Guard(&'static Slot);

/// One guarded range. The handler may take no lock, so slots form a list that only ever grows, and
/// are used again instead of being freed.
#[derive(Default)]
struct Slot {
    start: AtomicUsize,
    /// 0 while the slot is free.
    end: AtomicUsize,
    has_tripped: AtomicBool,
    next: OnceLock<&'static Slot>,
}

struct Handler {
    previous: libc::sigaction,
    page_bytes: usize,
}

static FIRST_SLOT: OnceLock<&'static Slot> = OnceLock::new();
static HANDLER: OnceLock<Handler> = OnceLock::new();
/// Held while the handler is installed or a slot is taken.
static CHANGING: Mutex<()> = Mutex::new(());

impl Guard {
    /// `mapping` must be the whole of a mapping that outlives the guard.
    pub fn new(mapping: &[u8]) -> io::Result<Self> {
        let _changing = CHANGING.lock().unwrap_or_else(PoisonError::into_inner);
        if HANDLER.get().is_none() {
            install()?;
        }
        let mut link = &FIRST_SLOT;
        let slot = loop {
            let slot = *link.get_or_init(|| Box::leak(Box::default()));
            if slot.end.load(SeqCst) == 0 {
                break slot;
            }
            link = &slot.next;
        };
        slot.has_tripped.store(false, SeqCst);
        slot.start.store(mapping.as_ptr_range().start.addr(), SeqCst);
        slot.end.store(mapping.as_ptr_range().end.addr(), SeqCst);
        Ok(Self(slot))
    }

    pub fn has_tripped(&self) -> bool {
        self.0.has_tripped.load(SeqCst)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.end.store(0, SeqCst);
    }
}

fn install() -> io::Result<()> {
    // SAFETY: zeros are a valid `sigaction`, and each call gets pointers to live ones or null.
    // The previous action is stored before ours can run and look for it.
    unsafe {
        let (mut previous, mut ours): (libc::sigaction, libc::sigaction) = mem::zeroed();
        if libc::sigaction(libc::SIGBUS, ptr::null(), &mut previous) != 0 {
            return Err(io::Error::last_os_error());
        }
        let page_bytes = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        HANDLER.get_or_init(|| Handler { previous, page_bytes });
        ours.sa_sigaction = on_bus_error as *const () as usize;
        ours.sa_mask = previous.sa_mask;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | previous.sa_flags & libc::SA_RESTART;
        if libc::sigaction(libc::SIGBUS, &ours, ptr::null_mut()) != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

unsafe extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(Handler { previous, page_bytes }) = HANDLER.get() else { return };
    // SAFETY: the kernel passes a valid `info` to a handler that has `SA_SIGINFO`.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr().addr()) };
    if code == libc::BUS_ADRERR && replace_with_zeros(address, *page_bytes) {
        return;
    }
    let was_sent = code <= 0;
    // SAFETY: the previous handler is called with the signature that its own flags state.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_IGN if was_sent => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                // The signal is blocked until this returns, and then ends the process.
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                type WithInfo = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
                mem::transmute::<usize, WithInfo>(handler)(signal, info, context);
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

/// Maps zeros from the page of `address` to the end of the guarded range that holds it, if one does.
fn replace_with_zeros(address: usize, page_bytes: usize) -> bool {
    let mut link = &FIRST_SLOT;
    while let Some(slot) = link.get() {
        let (end, start) = (slot.end.load(SeqCst), slot.start.load(SeqCst));
        // If the end has changed, another thread took the slot between the two loads.
        if (start..end).contains(&address) && slot.end.load(SeqCst) == end {
            slot.has_tripped.store(true, SeqCst);
            let page = address - address % page_bytes;
            let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            // SAFETY: these pages are part of a read-only mapping of ours, which the faulting
            // thread is borrowing, and they stay readable.
            let mapped = unsafe {
                libc::mmap(page as *mut c_void, end - page, libc::PROT_READ, flags, -1, 0)
            };
            return mapped != libc::MAP_FAILED;
        }
        link = &slot.next;
    }
    false
}

//! Connects the launcher's triggers to this process.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavetap_handover::{Handover, Identity};
use wavetap_session::Session;

static SIGNALLED: AtomicBool = AtomicBool::new(false);

pub fn listen(session: &Session, handover: &Handover, who: &Identity) {
    extern "C" fn on_signal(_: c_int) {
        SIGNALLED.store(true, Relaxed);
    }
    if let Some(signal) = handover.triggers.signal {
        // SAFETY: the handler only stores to an atomic. glibc has interrupted calls restart.
        unsafe { libc::signal(signal, on_signal as *const () as libc::sighandler_t) };
    }
    if let Some(source) = handover.triggers.source(who, handover.folder.clone(), &SIGNALLED) {
        session.set_trigger_source(source);
    }
}

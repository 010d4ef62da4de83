//! Safe forms of the C library's calls for blocking, awaiting and raising signals.

use std::mem::MaybeUninit;
use std::ptr;
use std::time::Duration;

use libc::{c_int, pid_t, sigset_t};

/// The signals by which a terminal or a supervisor asks a program to end.
pub const ENDING: [c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];

#[derive(Clone, Copy)]
pub struct SignalSet(sigset_t);

/// A signal, and the process that sent it: 0 for the kernel, as with Ctrl-C.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Received {
    pub signal: c_int,
    pub sender: pid_t,
}

impl SignalSet {
    pub fn of(signals: impl IntoIterator<Item = c_int>) -> Self {
        let mut set = MaybeUninit::uninit();
        // SAFETY: `sigemptyset` fills the set before it is read.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for signal in signals {
                libc::sigaddset(set.as_mut_ptr(), signal);
            }
            Self(set.assume_init())
        }
    }

    /// Blocks these signals on this thread, and gives those that were blocked before.
    pub fn block(&self) -> Self {
        self.change_mask(libc::SIG_BLOCK)
    }

    /// Blocks these signals on this thread, and no others. It may be called after `fork`.
    pub fn block_only(&self) {
        self.change_mask(libc::SIG_SETMASK);
    }

    /// Takes one of these blocked signals, waiting at most `patience` for it.
    pub fn take(&self, patience: Duration) -> Option<Received> {
        let timeout = libc::timespec {
            tv_sec: patience.as_secs().min(i32::MAX as u64) as _,
            tv_nsec: patience.subsec_nanos().into(),
        };
        let mut info = MaybeUninit::zeroed();
        // SAFETY: all zeros is a valid `siginfo_t`, and its sender is a plain number.
        unsafe {
            let signal = libc::sigtimedwait(&self.0, info.as_mut_ptr(), &timeout);
            (signal > 0).then(|| Received { signal, sender: info.assume_init().si_pid() })
        }
    }

    fn change_mask(&self, how: c_int) -> Self {
        let mut before = Self::of([]);
        // SAFETY: both are valid sets.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }
}

/// Every signal that a program can use.
pub fn all() -> impl Iterator<Item = c_int> {
    (1..=libc::SIGSYS).chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
}

pub fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: all zeros is a valid action, and the call only reads the disposition.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Has the signal ignored, or else gives it its default action. It may be called after `fork`.
pub fn set_ignored(signal: c_int, ignored: bool) {
    // SAFETY: neither disposition runs any code.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

/// Ends this process by `signal`, so that a shell stops its loop and a supervisor sees the cause.
pub fn die_by(signal: c_int) -> ! {
    // A core file of ours would overwrite the program's.
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    set_ignored(signal, false);
    SignalSet::of([signal]).change_mask(libc::SIG_UNBLOCK);
    // SAFETY: the signal has its default action, which runs no code.
    unsafe { libc::raise(signal) };
    // The first process of a container cannot be ended by a signal of its own.
    std::process::exit(128 + signal)
}

//! Waits for the program, and passes on the signals that were meant for it.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::ptr;

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, sigset_t};

use crate::exit::Exit;

const FORWARDED: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// `trigger` is a signal that is not passed on: it has `on_trigger` called.
///
/// The signals stay blocked afterwards, so that a second Ctrl-C does not cost the last words.
pub fn run(
    mut command: Command,
    trigger: Option<c_int>,
    on_trigger: impl Fn(),
) -> io::Result<Exit> {
    let (awaited, before) = block(FORWARDED.into_iter().chain([SIGCHLD]).chain(trigger));
    // SAFETY: an ignored SIGCHLD would hide the child's end, and the default has no handler. Both
    // calls in the closure are async-signal-safe, and give the program what we were given.
    unsafe {
        let on_child = libc::signal(SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
            libc::signal(SIGCHLD, on_child);
            libc::sigprocmask(libc::SIG_SETMASK, &before, ptr::null_mut());
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            let status = status.code().or(status.signal().map(|signal| 128 + signal));
            return Ok(Exit(status.unwrap_or(1) as u8));
        }
        let mut info = MaybeUninit::uninit();
        // SAFETY: `info` is filled when a signal is returned, and the child has not been reaped.
        unsafe {
            let signal = libc::sigwaitinfo(&awaited, info.as_mut_ptr());
            if trigger == Some(signal) {
                on_trigger();
            } else if FORWARDED.contains(&signal) && info.assume_init().si_code != libc::SI_KERNEL {
                // What the terminal sends has reached the program by itself.
                libc::kill(child.id() as libc::pid_t, signal);
            }
        }
    }
}

/// Gives the set that is now blocked, and the mask as it was.
fn block(signals: impl Iterator<Item = c_int>) -> (sigset_t, sigset_t) {
    let (mut set, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), before.as_mut_ptr());
        (set.assume_init(), before.assume_init())
    }
}

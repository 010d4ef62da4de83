//! Waits for the program, and forwards the signals that reached the launcher in its place.
//!
//! The program stays in the launcher's process group, so that the terminal and job control treat
//! it as they would without wavetap. A signal for the whole group, such as Ctrl-C, then reaches the
//! program by itself, and forwarding it would deliver it twice. Linux does not tell a receiver how
//! a signal was addressed, so the launcher asks the [`Witness`] whether it got the signal too.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{io, thread};

use libc::c_int;
use rustix::process::{Pid, getpgid, getpgrp, getpid};

use crate::inherited;
use crate::signals::{self, Received, SignalSet};
use crate::witness::Witness;

/// These stop and continue the launcher itself, which is what a shell waits to see.
const JOB_CONTROL: [c_int; 4] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGCONT];

/// systemd, Slurm and `pkill` signal a job's processes one by one, and `timeout` signals first its
/// child and then its group. The launcher gives such a sender this long to reach the others.
const FORWARDING_DELAY: Duration = Duration::from_millis(30);

/// `trigger` is a signal that is not forwarded: it has `on_trigger` called.
///
/// The signals stay blocked afterwards, so that a second Ctrl-C does not cost the last words.
pub fn run(
    mut command: Command,
    witness: &mut Witness,
    trigger: Option<c_int>,
    on_trigger: impl Fn(),
) -> io::Result<ExitStatus> {
    let awaited = SignalSet::of(signals::all().filter(|signal| !JOB_CONTROL.contains(signal)));
    awaited.block();
    // An ignored SIGCHLD would hide the program's end.
    signals::set_ignored(libc::SIGCHLD, false);
    inherited::pass_on(&mut command);
    let mut program = command.spawn()?;

    let mut delayed: VecDeque<(Received, Instant)> = VecDeque::new();
    loop {
        if let Some(status) = program.try_wait()? {
            return Ok(status);
        }
        let patience = match delayed.front() {
            Some((_, due)) => due.saturating_duration_since(Instant::now()),
            None => Duration::MAX,
        };
        if patience.is_zero()
            && let Some((received, _)) = delayed.pop_front()
        {
            if reached_group(witness, received) {
                follow_into_own_group(&program, received.signal);
            } else {
                send(Pid::from_child(&program).as_raw_pid(), received.signal);
            }
            continue;
        }
        let Some(received) = awaited.take(patience) else { continue };
        if received.signal == libc::SIGCHLD {
            continue;
        }
        if trigger == Some(received.signal) {
            on_trigger();
        } else if reached_group(witness, received) {
            delayed.retain(|(earlier, _)| *earlier != received);
            follow_into_own_group(&program, received.signal);
        } else {
            delayed.push_back((received, Instant::now() + FORWARDING_DELAY));
        }
    }
}

/// Linux signals the newest member of a group first, so the witness has a group's signal by the
/// time that the launcher does.
fn reached_group(witness: &mut Witness, received: Received) -> bool {
    if !witness.also_received(received) {
        return false;
    }
    // Equal signals merge while they are pending. The witness's one may stand for a second that
    // the launcher has yet to take, and that must not pass for one to the launcher alone.
    while let Some(repeated) = SignalSet::of([received.signal]).take(Duration::ZERO) {
        witness.also_received(repeated);
    }
    true
}

/// Some programs, such as `timeout`, make themselves the leader of a group. Started in the place
/// of a launcher that leads its group, they would have stayed in that group and got its signals.
fn follow_into_own_group(program: &Child, signal: c_int) {
    let program = Pid::from_child(program);
    if getpgrp() == getpid() && getpgid(Some(program)) == Ok(program) {
        send(-program.as_raw_pid(), signal);
    }
}

fn send(receiver: libc::pid_t, signal: c_int) {
    // SAFETY: the program has not been reaped, so its id names nothing else.
    unsafe { libc::kill(receiver, signal) };
}

/// A wrapper script dies of Ctrl-C at once, while the process that it started is still saving its
/// capture. One that survives the signal is not waited for any longer than this.
pub fn wait_until_closed(captures: &[PathBuf]) {
    const PATIENCE: Duration = Duration::from_secs(5);
    let began = Instant::now();
    for path in captures {
        let Ok(file) = File::open(path) else { continue };
        // A process holds a lock on its capture until it ends.
        while matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock))
            && began.elapsed() < PATIENCE
        {
            thread::sleep(Duration::from_millis(10));
        }
    }
}

//! Runs programs, never for longer than a deadline.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// Far longer than any test program needs on a busy machine.
pub const DEADLINE: Duration = Duration::from_secs(180);

/// For what compiles or unpacks a library's kernels, which takes minutes on a busy machine.
pub const LONG_DEADLINE: Duration = Duration::from_secs(30 * 60);

/// A program that has started. Dropping it kills the program.
pub struct Running {
    child: Child,
    command: String,
    /// Files and not pipes, so that a grandchild that holds them open blocks nobody.
    streams: [File; 2],
}

/// A program that has ended.
#[derive(Debug)]
pub struct Finished {
    /// As a shell gives it: 128 + N for signal N.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command` to its end.
///
/// # Panics
///
/// After [`DEADLINE`].
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    Running::start(command).finish()
}

/// Waits until `condition` holds. `what` says what that means.
///
/// # Panics
///
/// After [`DEADLINE`].
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < DEADLINE, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// Lets the programs that a test starts be ended by a signal from the terminal.
///
/// `nohup`, and a script that starts the tests in the background, set these signals to be ignored.
/// Every program that the tests start would inherit that.
#[expect(unsafe_code, reason = "the standard library cannot set what a signal does")]
pub fn stop_ignoring_signals() {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: the default action runs no code of ours, and no test has a handler for these.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

impl Running {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let streams = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
        let [stdout, stderr] =
            streams.each_ref().map(|file| file.try_clone().expect("a descriptor"));
        let child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { child, command: format!("{command:?}"), streams }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// `None` if the program is still running after `limit`.
    pub fn wait(&mut self, limit: Duration) -> Option<Finished> {
        let began = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait().expect("the child is ours") {
                let status = status.code().or(status.signal().map(|signal| 128 + signal))?;
                let [stdout, stderr] = self.output();
                return Some(Finished { status, stdout, stderr });
            }
            thread::sleep(limit.checked_sub(began.elapsed())?.min(Duration::from_millis(2)));
        }
    }

    /// # Panics
    ///
    /// After [`DEADLINE`].
    #[track_caller]
    pub fn finish(self) -> Finished {
        self.finish_within(DEADLINE)
    }

    /// # Panics
    ///
    /// After `limit`.
    #[track_caller]
    pub fn finish_within(mut self, limit: Duration) -> Finished {
        let finished = self.wait(limit);
        finished.unwrap_or_else(|| panic!("{} hung after {:?}", self.command, self.output()))
    }

    fn output(&self) -> [String; 2] {
        self.streams.each_ref().map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).expect("the file is ours");
            String::from_utf8_lossy(&bytes).into_owned()
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // A launcher passes this on, so that its program does not outlive the test.
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
            self.wait(Duration::from_secs(1));
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Finished {
    /// # Panics
    ///
    /// Unless the program ended with `status`.
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, status, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }
}

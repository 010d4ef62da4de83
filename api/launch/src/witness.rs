//! A second process in the launcher's process group, which nobody has a reason to signal alone.
//!
//! It blocks every signal, and tells the launcher which ones it has been sent. It also outlives
//! the launcher if it must, to remove the scratch folder after the program's last background job.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use crate::signals::{self, Received, SignalSet};

/// The witness's `argv[0]`. It lacks the word "wavetap", so `pkill wavetap` passes it over.
const NAME: &str = "(signal witness)";
const FOLDER_VARIABLE: &str = "WAVETAP_WITNESS_FOLDER";
const ANSWER_DEADLINE: Duration = Duration::from_secs(2);
/// The answer for a signal that the witness has not been sent.
const NO_SENDER: i32 = -1;

pub struct Witness {
    process: Child,
    /// `None` once it has failed to answer.
    socket: Option<UnixStream>,
    was_asked_to_end: bool,
}

impl Witness {
    /// It takes `program` as its arguments, so that `pkill -f` finds it when it finds the program.
    pub fn start(folder: &Path, program: &[OsString]) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(ANSWER_DEADLINE))?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0(NAME).args(program).env(FOLDER_VARIABLE, folder).current_dir("/");
        // Under another wavetap, the witness is not part of the recorded program.
        command.env_remove("LD_PRELOAD");
        command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
        command.stderr(Stdio::null());
        let every_signal = SignalSet::of(signals::all());
        let block = move || {
            every_signal.block_only();
            Ok(())
        };
        // SAFETY: the closure makes one async-signal-safe call.
        unsafe { command.pre_exec(block) };
        Ok(Self { process: command.spawn()?, socket: Some(ours), was_asked_to_end: false })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Whether the same sender has sent the witness this signal since it was last asked.
    pub fn also_received(&mut self, received: Received) -> bool {
        self.take(received.signal) == Some(received.sender)
    }

    /// Whether the witness has ever been sent SIGHUP, SIGINT or SIGTERM.
    pub fn was_asked_to_end(&mut self) -> bool {
        for signal in signals::ENDING {
            self.take(signal);
        }
        self.was_asked_to_end
    }

    /// Has the witness take `signal` if it is pending there, and gives its sender.
    fn take(&mut self, signal: i32) -> Option<i32> {
        let socket = self.socket.as_mut()?;
        let mut answer = [0; 4];
        let asked = socket.write_all(&signal.to_le_bytes());
        if asked.and_then(|()| socket.read_exact(&mut answer)).is_err() {
            // A late answer would be taken for the next one. From now on every signal is forwarded.
            self.dismiss();
            return None;
        }
        let sender = i32::from_le_bytes(answer);
        if sender == NO_SENDER {
            return None;
        }
        self.was_asked_to_end |= signals::ENDING.contains(&signal);
        Some(sender)
    }

    /// Ends the witness. One that is merely dropped stays until the folder is out of use.
    pub fn dismiss(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        self.socket = None;
    }
}

/// If this process was started as a witness, does that job and exits.
pub fn serve_if_asked() {
    if env::args_os().next().is_none_or(|name| name != NAME) {
        return;
    }
    let Some(folder) = env::var_os(FOLDER_VARIABLE) else { return };
    close_inherited_descriptors();
    // It fails when the launcher has ended.
    while answer().is_ok() {}
    crate::scratch::remove_when_unused(folder.as_ref());
    std::process::exit(0);
}

fn answer() -> io::Result<()> {
    let mut signal = [0; 4];
    io::stdin().read_exact(&mut signal)?;
    let received = SignalSet::of([i32::from_le_bytes(signal)]).take(Duration::ZERO);
    let sender = received.map_or(NO_SENDER, |received| received.sender);
    io::stdout().write_all(&sender.to_le_bytes())?;
    io::stdout().flush()
}

/// A pipe or a lock that was meant for the program must not stay open because of the witness.
fn close_inherited_descriptors() {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers: Vec<i32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for number in numbers {
        if number > libc::STDERR_FILENO {
            // SAFETY: this process has opened nothing that it still uses.
            unsafe { libc::close(number) };
        }
    }
}

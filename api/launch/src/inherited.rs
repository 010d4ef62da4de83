//! Gives the program the process state that the launcher was started with.
//!
//! Before `main`, Rust's runtime ignores SIGPIPE and opens `/dev/null` in place of a closed
//! standard stream. So the state is noted earlier still, by a constructor.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use libc::c_int;
use rustix::process::{Signal, set_parent_process_death_signal};

use crate::signals::{self, SignalSet};

struct Inherited {
    /// Each signal, and whether it was ignored.
    dispositions: Vec<(c_int, bool)>,
    blocked: SignalSet,
    closed_streams: Vec<c_int>,
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = note;

extern "C" fn note() {
    // SAFETY: `F_GETFD` only reads a descriptor's flags.
    let is_closed = |stream: &c_int| unsafe { libc::fcntl(*stream, libc::F_GETFD) } == -1;
    INHERITED.get_or_init(|| Inherited {
        dispositions: signals::all().map(|signal| (signal, signals::is_ignored(signal))).collect(),
        blocked: SignalSet::of([]).block(),
        closed_streams: (0..3).filter(is_closed).collect(),
    });
}

pub fn pass_on(command: &mut Command) {
    let inherited = INHERITED.get().expect("the constructor has run");
    let restore = move || {
        for &(signal, ignored) in &inherited.dispositions {
            signals::set_ignored(signal, ignored);
        }
        inherited.blocked.block_only();
        for &stream in &inherited.closed_streams {
            // SAFETY: the descriptor is the runtime's `/dev/null`, which the child does not use.
            unsafe { libc::close(stream) };
        }
        // SIGKILL cannot be forwarded, and whoever sends it to the launcher means the program.
        let _ = set_parent_process_death_signal(Some(Signal::KILL));
        Ok(())
    };
    // SAFETY: the closure makes only async-signal-safe calls, and allocates nothing.
    unsafe { command.pre_exec(restore) };
}

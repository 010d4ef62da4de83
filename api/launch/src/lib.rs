//! Runs a program with wavetap's library injected, and collects what its processes recorded.
//!
//! ```no_run
//! use wavetap_launch::{Launch, Machine, Recording, SimulatedGpus};
//!
//! let mut launch = Launch::new(["./program"]);
//! launch.machine = Machine::Simulated(SimulatedGpus::default());
//! launch.recording = Some(Recording::of_first_dispatches());
//! let ended = launch.run()?;
//! for capture in &ended.captures {
//!     println!("{} is {}", capture.path.display(), capture.status);
//! }
//! # Ok::<(), wavetap_launch::Error>(())
//! ```

mod ended;
mod inherited;
mod inject;
mod machine;
mod recording;
mod scratch;
mod services;
mod settings;
pub mod signals;
mod stand_in;
mod witness;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io};

pub use wavetap_handover::{DEFAULT_OUTPUT, Triggers};
use wavetap_handover::{Handover, Identity, Naming, RunFolder};
use wavetap_session::Deadlines;

pub use crate::ended::{CaptureSummary, Ended};
pub use crate::inject::load_tool_library;
pub use crate::machine::{Machine, SimulatedGpus, visible};
pub use crate::recording::Recording;
use crate::scratch::Scratch;
pub use crate::services::{SampleInterval, SampleMethod, Services};
pub use crate::settings::Settings;
pub use crate::witness::serve_if_asked as serve_as_witness_if_asked;

/// A program to run, and what to record of it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Launch {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The capture's name, in which `%rank%`, `%pid%` and `%hostname%` are filled in.
    pub output: PathBuf,
    /// With `None`, a capture is written only if a GPU crashes.
    pub recording: Option<Recording>,
    pub machine: Machine,
    /// A GPU that takes longer than this over one of wavetap's packets is called hung.
    pub deadline: Option<Duration>,
    /// Gives each allocation pages of its own, so that short overruns fault too.
    pub guard: bool,
}

/// Why a program was not run, or its capture not written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// These GPUs cannot record what was asked for.
    #[error("{reason}; {remedy}")]
    Refused { reason: String, remedy: String },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot run {}: {cause}", program.display())]
    Run { program: OsString, cause: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A launch that has passed every check, with its private folder in place.
struct Prepared {
    who: Identity,
    handover: Handover,
    folder: RunFolder,
    scratch: Scratch,
}

impl Launch {
    /// Runs `command` on this machine's GPUs, and only watches for crashes.
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            output: DEFAULT_OUTPUT.into(),
            recording: None,
            machine: Machine::Real,
            deadline: None,
            guard: false,
        }
    }

    /// Runs the program to its end, as an ordinary child. The caller's signals are left alone.
    pub fn run(&self) -> Result<Ended, Error> {
        let (prepared, mut command) = self.prepare()?;
        let status = command.status().map_err(|cause| self.cannot_run(cause))?;
        Ended::new(self, prepared, status)
    }

    /// Runs the program to its end, with this process standing in for it: signals sent to this
    /// process reach the program, and stay blocked afterwards. It is for a command-line tool, which
    /// must have no other thread, and must call [`serve_as_witness_if_asked`] first in its `main`.
    pub fn run_as_stand_in(&self) -> Result<Ended, Error> {
        let (mut prepared, command) = self.prepare()?;
        let Prepared { handover, folder, scratch, .. } = &mut prepared;
        let witness = scratch.start_witness(&self.command)?;
        let on_trigger = || drop(folder.note_signal());
        let status = stand_in::run(command, witness, handover.triggers.signal, on_trigger)
            .map_err(|cause| self.cannot_run(cause))?;
        if handover.saves_at_signal && witness.was_asked_to_end() {
            stand_in::wait_until_closed(&folder.claims());
        }
        Ended::new(self, prepared, status)
    }

    fn prepare(&self) -> Result<(Prepared, Command), Error> {
        let Some((program, arguments)) = self.command.split_first() else {
            return Err(Error::refused("the command is empty", "name a program"));
        };
        match &self.recording {
            Some(recording) => recording.check(&self.machine)?,
            None => drop(self.machine.gpus()?),
        }
        let scratch = Scratch::create()?;
        let (folder, who) = (RunFolder::new(scratch.path()), Identity::of_this_process());
        // The run's start is read from the file system's clock, which is coarser than the system's.
        let naming = Naming::new(&self.output, fs::metadata(scratch.path())?.modified()?);
        naming.check(&who).map_err(Error::writing(&self.output))?;
        let recording = self.recording.clone().unwrap_or_default();
        recording.triggers.check(&who)?;

        let mut deadlines = Deadlines::default();
        deadlines.packet = self.deadline.unwrap_or(deadlines.packet);
        let handover = Handover {
            saves_at_signal: self.recording.as_ref().is_some_and(Recording::keeps_results_on_gpu),
            contexts: recording.contexts,
            paused: recording.paused,
            triggers: recording.triggers,
            ranks: recording.ranks,
            naming,
            folder: Some(folder.clone()),
            simulated: self.machine.is_simulated(),
            deadlines,
            run_id: Some(who.new_run_id()),
        };

        let mut command = Command::new(program);
        command.args(arguments).envs([handover.to_variable()]).envs(self.machine.variables());
        inject::inject(&mut command, scratch.path(), handover.simulated)?;
        if self.guard {
            command.env("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1");
        }
        // Without this, gfx90a does not tell a wave its dispatch and workgroup, which a fault
        // report needs. Other GPUs always do.
        if env::var_os("HSA_ENABLE_DEBUG").is_none() {
            command.env("HSA_ENABLE_DEBUG", "1");
        }
        Ok((Prepared { who, handover, folder, scratch }, command))
    }

    fn cannot_run(&self, cause: io::Error) -> Error {
        Error::Run { program: self.command[0].clone(), cause }
    }
}

impl Error {
    fn refused(reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Refused { reason: reason.into(), remedy: remedy.into() }
    }

    fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Write { path: path.to_owned(), cause }
    }
}

//! Runs a program with wavetap's library injected, and collects what its processes recorded.

mod child;
mod faults;
mod inherited;
pub mod machine;
mod scratch;
pub mod witness;

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use tempfile::TempDir;
use wavetap_capture::{RecordingError, Writer};
use wavetap_handover::{Handover, Identity, Naming, RunFolder, Triggers};
use wavetap_session::{Deadlines, Options};

use self::machine::Machine;
use self::witness::Witness;
use crate::exit::Exit;
use crate::{signals, typed};

const TOOL: Library = Library {
    name: "libwavetap.so",
    bytes: include_bytes!(concat!(env!("WAVETAP_INJECTED"), "/libwavetap.so")),
};
const SIMULATED_DRIVER: Library = Library {
    name: "libwavetap_sim_kfd.so",
    bytes: include_bytes!(concat!(env!("WAVETAP_INJECTED"), "/libwavetap_sim_kfd.so")),
};

struct Library {
    name: &'static str,
    bytes: &'static [u8],
}

/// What `record` and `run` have in common.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The capture; %rank%, %pid% and %hostname% are filled in. An earlier one is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = wavetap_handover::DEFAULT_OUTPUT)]
    output: PathBuf,

    /// Call a GPU hung when it takes longer than this over a packet of wavetap's [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = deadline)]
    deadline: Option<Duration>,

    /// After a crash, also print the registers, LDS and code of the waves at fault
    #[arg(long)]
    analyze: bool,

    /// Give each allocation pages of its own, so that short overruns fault too
    #[arg(long)]
    guard: bool,

    #[command(flatten)]
    pub machine: Machine,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// A program that has ended.
pub struct Ended {
    status: ExitStatus,
    pub who: Identity,
    command: Vec<String>,
    handover: Handover,
    folder: RunFolder,
    scratch: TempDir,
    witness: Witness,
}

/// What each process of the program is to record.
#[derive(Default)]
pub struct Recording {
    pub contexts: Vec<Options>,
    pub paused: bool,
    pub triggers: Triggers,
    pub saves_at_signal: bool,
    pub ranks: Option<Vec<RangeInclusive<u64>>>,
}

/// Runs the program to its end.
pub fn run(args: &Args, recording: Recording) -> anyhow::Result<Ended> {
    let scratch = scratch::create()?;
    let (folder, who) = (RunFolder::new(scratch.path()), Identity::of_this_process());
    // By the clock of the file system, which is coarser than the system's.
    let naming = Naming::new(&args.output, fs::metadata(scratch.path())?.modified()?);
    naming.check(&who).with_context(|| format!("cannot write {}", args.output.display()))?;
    recording.triggers.check(&who)?;

    let mut deadlines = Deadlines::default();
    deadlines.packet = args.deadline.unwrap_or(deadlines.packet);
    let simulated = args.machine.is_simulated();
    let Recording { contexts, paused, triggers, saves_at_signal, ranks } = recording;
    let handover = Handover {
        contexts,
        paused,
        triggers,
        saves_at_signal,
        ranks,
        naming,
        folder: Some(folder.clone()),
        simulated,
        deadlines,
        run_id: Some(who.new_run_id()),
    };

    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]).envs([handover.to_variable()]).envs(args.machine.variables());
    inject(&mut command, scratch.path(), simulated)?;
    faults::prepare(&mut command, args.guard);
    let mut witness =
        Witness::start(scratch.path(), &args.command).context("cannot start a helper process")?;
    let on_trigger = || drop(folder.note_signal());
    let status = child::run(command, &mut witness, handover.triggers.signal, on_trigger)
        .with_context(|| format!("cannot run {}", args.command[0].display()))?;
    if saves_at_signal && witness.was_asked_to_end() {
        wait_until_closed(&folder.claims());
    }
    faults::explain(&folder.claims(), args.analyze);
    let command = args.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    Ok(Ended { status, who, command, handover, folder, scratch, witness })
}

impl Ended {
    /// Cleans up, and ends as the program did. If the program succeeded, gives `on_success`.
    pub fn finish(mut self, on_success: Exit) -> Exit {
        if self.has_background_jobs() {
            // The witness removes the folder after the last of them.
            let _ = self.scratch.keep();
        } else {
            self.witness.dismiss();
            drop(self.scratch);
        }
        if let Some(signal) = self.status.signal() {
            signals::die_by(signal);
        }
        match self.status.code() {
            Some(0) | None => on_success,
            Some(code) => Exit(code as u8),
        }
    }

    /// Whether processes of the program are still running. They go on recording.
    pub fn has_background_jobs(&self) -> bool {
        self.folder.is_in_use(Some(self.witness.id()))
    }

    /// Whether this launcher runs a rank that was not to record.
    pub fn was_passed_over(&self) -> bool {
        self.who.rank.is_some() && !self.handover.selects(&self.who)
    }

    /// The captures that its processes named.
    pub fn captures(&self) -> Vec<PathBuf> {
        self.folder.claims()
    }

    /// Whether any of its processes loaded the library.
    pub fn was_watched(&self) -> bool {
        self.folder.was_loaded()
    }

    /// Leaves a capture that says why there is nothing in it.
    pub fn write_empty_capture(&self) -> io::Result<PathBuf> {
        let mut claim = self.handover.naming.claim(&self.who, &[])?;
        if let Some(draft) = self.folder.drafts().first() {
            io::copy(&mut File::open(draft)?, &mut claim.file)?;
        } else {
            let mishap = if self.folder.was_loaded() {
                RecordingError::NoRuntime
            } else {
                RecordingError::NeverLoaded
            };
            let mut writer =
                Writer::new(claim.file, &self.handover.run(&self.who, self.command.clone()))?;
            writer.shortfall(&mishap.into())?;
            writer.finish()?.flush()?;
        }
        Ok(claim.path)
    }
}

/// A wrapper script dies of Ctrl-C at once, while the process that it started is still saving its
/// capture. One that survives the signal is not waited for any longer than this.
fn wait_until_closed(captures: &[PathBuf]) {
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

/// The simulator is the first tool, so that it sees the runtime's table unedited. We are the last,
/// so that our hooks see the program's calls before any other tool's do.
fn inject(command: &mut Command, folder: &Path, simulated: bool) -> anyhow::Result<()> {
    let unpack = |library: &Library| {
        let path = folder.join(library.name);
        scratch::unpack(&path, library.bytes)
            .with_context(|| format!("cannot write {}", path.display()))?;
        anyhow::Ok(path.into_os_string())
    };
    let (driver, tool) =
        (simulated.then(|| unpack(&SIMULATED_DRIVER)).transpose()?, Some(unpack(&TOOL)?));
    let inherited = |name| env::var_os(name).filter(|value| !value.is_empty());
    let joined = |parts: [Option<OsString>; 3]| {
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ".as_ref())
    };
    // A sanitizer's runtime insists on being preloaded first.
    command.env("LD_PRELOAD", joined([inherited("LD_PRELOAD"), driver.clone(), tool.clone()]));
    command.env("HSA_TOOLS_LIB", joined([driver, inherited("HSA_TOOLS_LIB"), tool]));
    // A program that links that runtime would refuse to start behind us. We hide none of its hooks.
    let sanitizer = [Some("verify_asan_link_order=0".into()), inherited("ASAN_OPTIONS"), None];
    command.env("ASAN_OPTIONS", joined(sanitizer));
    // Without this, AMD's builds skip every such tool once a rocprofiler-sdk client is present.
    command.env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
    Ok(())
}

/// A number alone is in seconds.
fn deadline(text: &str) -> Result<Duration, &'static str> {
    let time = typed::duration(text).or_else(|_| typed::duration(&format!("{text}s")));
    time.ok().filter(|time| time.as_millis() > 0).ok_or("give seconds from 0.001 to 86400")
}

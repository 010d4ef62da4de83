//! The options with which `record` and `run` start a program, and how those commands end.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wavetap_api::Faults;
use wavetap_api::hw::Target;
use wavetap_api::launch::{self, Ended, Launch, Machine, Recording, SimulatedGpus};

use crate::exit::{Exit, say};
use crate::{crash, typed};

/// What `record` and `run` have in common.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The capture; %rank%, %pid% and %hostname% are filled in. An earlier one is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = launch::DEFAULT_OUTPUT)]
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
    pub simulator: Simulator,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Simulator")]
pub struct Simulator {
    /// Run on a simulated GPU [default: gfx942]
    #[arg(long, value_name = "TARGET", num_args = 0..=1, require_equals = true, default_missing_value = "gfx942")]
    sim: Option<Target>,

    /// How many GPUs to simulate
    #[arg(long, value_name = "N", default_value_t = 1, requires = "sim", value_parser = clap::value_parser!(u8).range(1..=64))]
    sim_gpus: u8,

    /// What the simulator's choices follow from
    #[arg(long, value_name = "S", default_value = "0", requires = "sim", value_parser = typed::number::<u64>)]
    sim_seed: u64,

    /// Simulate the whole part, with fused-off units, and not four compute units
    #[arg(long, requires = "sim")]
    sim_full: bool,

    /// Failures to inject, such as stop-hangs=2@1,lost-data
    #[arg(long, value_name = "LIST", requires = "sim", value_parser = |list: &str| list.parse::<Faults>().map(|_| list.to_owned()))]
    sim_faults: Option<String>,
}

impl Args {
    /// Runs the program to its end, and explains any crash of its GPU.
    pub fn run(self, recording: Option<Recording>) -> anyhow::Result<Ended> {
        let mut launch = Launch::new(self.command);
        launch.output = self.output;
        launch.recording = recording;
        launch.machine = self.simulator.machine();
        launch.deadline = self.deadline;
        launch.guard = self.guard;
        if env::var_os("HSA_ENABLE_INTERRUPT").is_some_and(|value| value == "0") {
            say(
                "with HSA_ENABLE_INTERRUPT=0 the runtime reports no GPU fault, and one looks like a hang",
            );
        }
        let ended = launch.run_as_stand_in()?;
        crash::explain(&ended.captures, self.analyze);
        Ok(ended)
    }
}

impl Simulator {
    pub fn machine(&self) -> Machine {
        let Some(target) = self.sim else { return Machine::Real };
        Machine::Simulated(SimulatedGpus {
            target,
            count: self.sim_gpus,
            seed: self.sim_seed,
            full_size: self.sim_full,
            faults: self.sim_faults.clone().unwrap_or_default(),
        })
    }
}

/// Ends as the program did. If the program succeeded, gives `on_success`.
pub fn end_like(program: &Ended, on_success: Exit) -> Exit {
    if let Some(signal) = program.exit_status.signal() {
        launch::signals::die_by(signal);
    }
    match program.exit_status.code() {
        Some(0) | None => on_success,
        Some(code) => Exit(code as u8),
    }
}

/// A capture's path, without the working folder.
pub fn shortened(path: &Path) -> String {
    path.strip_prefix(env::current_dir().unwrap_or_default()).unwrap_or(path).display().to_string()
}

/// A number alone is in seconds.
fn deadline(text: &str) -> Result<Duration, &'static str> {
    let time = typed::duration(text).or_else(|_| typed::duration(&format!("{text}s")));
    time.ok().filter(|time| time.as_millis() > 0).ok_or("give seconds from 0.001 to 86400")
}

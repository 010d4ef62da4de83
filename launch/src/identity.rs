//! Who this process is, among those of one job.

use std::time::SystemTime;
use std::{env, process};

use wavetap_capture::Run;

/// The variable that holds a rank, and one that shows that its launcher really started us.
/// The innermost launcher comes first: torchrun is itself often started by Slurm or MPI.
const RANK_VARIABLES: [(&str, &str); 5] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK"),
    ("PMI_RANK", "PMI_RANK"),
    ("PMIX_RANK", "PMIX_RANK"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub pid: u32,
    pub host: String,
    pub rank: Option<u32>,
}

impl Identity {
    pub fn of_this_process() -> Self {
        let rank = RANK_VARIABLES.iter().find_map(|(rank, witness)| {
            env::var_os(witness).and_then(|_| env::var(rank).ok()?.trim().parse().ok())
        });
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Self { pid: process::id(), host, rank }
    }

    /// The head of a capture that begins now.
    pub fn run(&self, command: Vec<String>, simulated: bool) -> Run {
        let started_ns =
            SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64);
        Run {
            command,
            pid: self.pid,
            host: self.host.clone(),
            rank: self.rank,
            started_ns,
            simulated,
        }
    }
}

//! What `mpirun`, `srun` and `torchrun` tell a process about its rank and its job.

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::processes::{self, ProcessInfo};

/// The environment variables of one kind of rank launcher.
struct RankLauncher {
    rank: &'static str,
    /// This is set only if the launcher really started the process.
    witness: &'static str,
    /// The number of ranks in the job, and on this host.
    size: &'static str,
    local_size: Option<&'static str>,
    /// These differ from one job to the next, and are equal in all ranks of a job.
    job: &'static [&'static str],
    /// The launcher sets this for its ranks and lacks it itself. No user's script sets it.
    marker: Option<&'static str>,
}

/// The innermost launcher comes first: torchrun is itself often started by Slurm or MPI.
const RANK_LAUNCHERS: [RankLauncher; 5] = [
    RankLauncher {
        rank: "RANK",
        witness: "WORLD_SIZE",
        size: "WORLD_SIZE",
        local_size: Some("LOCAL_WORLD_SIZE"),
        job: &["TORCHELASTIC_RUN_ID", "MASTER_PORT", "SLURM_JOB_ID"],
        marker: Some("TORCHELASTIC_RUN_ID"),
    },
    RankLauncher {
        rank: "OMPI_COMM_WORLD_RANK",
        witness: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        local_size: Some("OMPI_COMM_WORLD_LOCAL_SIZE"),
        job: &["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports", "SLURM_JOB_ID"],
        marker: Some("OMPI_COMM_WORLD_RANK"),
    },
    RankLauncher {
        rank: "PMI_RANK",
        witness: "PMI_RANK",
        size: "PMI_SIZE",
        local_size: Some("MPI_LOCALNRANKS"),
        job: &["PMI_JOBID", "I_MPI_HYDRA_UUID", "PALS_APID", "SLURM_JOB_ID"],
        marker: Some("MPI_LOCALNRANKS"),
    },
    RankLauncher {
        rank: "PMIX_RANK",
        witness: "PMIX_RANK",
        size: "SLURM_STEP_NUM_TASKS",
        local_size: None,
        job: &["PMIX_NAMESPACE"],
        marker: None,
    },
    RankLauncher {
        rank: "SLURM_PROCID",
        witness: "SLURM_STEP_NUM_TASKS",
        size: "SLURM_STEP_NUM_TASKS",
        local_size: None,
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
        marker: None,
    },
];

/// The job of which this process is one rank.
pub(crate) struct Job {
    launcher: &'static RankLauncher,
    pub rank: u32,
}

impl Job {
    pub fn of_this_process() -> Option<Self> {
        for launcher in &RANK_LAUNCHERS {
            if env::var_os(launcher.witness).is_some()
                && let Some(rank) = number(launcher.rank)
            {
                return Some(Self { launcher, rank });
            }
        }
        None
    }

    /// Whether the rank launcher says that some ranks run on other hosts.
    pub fn spans_hosts(&self) -> bool {
        self.sizes().is_some_and(|(size, local_size)| local_size < size)
    }

    /// A name that every rank of the job works out alike, without talking to the others.
    pub fn run_id(&self) -> String {
        let mut facts = vec![env::var_os(self.launcher.size)];
        for name in self.launcher.job {
            facts.push(env::var_os(name));
        }
        // Some launchers give every job the same variables. On one host, the launcher's own
        // process tells their jobs apart.
        let is_on_one_host = self.sizes().is_some_and(|(size, local_size)| local_size == size);
        let launcher = if is_on_one_host { self.launcher_process() } else { None };
        digest((facts, launcher.map(|process| (process.pid, process.start_ticks))))
    }

    fn sizes(&self) -> Option<(u32, u32)> {
        Some((number(self.launcher.size)?, number(self.launcher.local_size?)?))
    }

    /// The nearest ancestor that is not part of this rank, as a wrapper script is.
    fn launcher_process(&self) -> Option<ProcessInfo> {
        let marker = self.launcher.marker?;
        env::var_os(marker)?;
        let prefix = format!("{marker}=");
        let mut process = ProcessInfo::of(std::process::id())?;
        loop {
            process = ProcessInfo::of(process.parent)?;
            let environment = processes::environment(process.pid).ok()?;
            let mut variables = environment.split(|&byte| byte == 0);
            if !variables.any(|variable| variable.starts_with(prefix.as_bytes())) {
                return Some(process);
            }
        }
    }
}

/// Sixteen hexadecimal digits that stand for `facts` and do not reveal them.
pub(crate) fn digest(facts: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    facts.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn number(variable: &str) -> Option<u32> {
    env::var(variable).ok()?.trim().parse().ok()
}

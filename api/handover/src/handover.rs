//! The settings that reach every process of the profiled program.

use std::env;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use wavetap_capture::Run;
use wavetap_session::{Deadlines, Options};

use crate::job::Job;
use crate::{DEFAULT_OUTPUT, Identity, Naming, RunFolder, Triggers};

/// What to record, and where to put it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handover {
    /// To be started as soon as the library is loaded.
    pub contexts: Vec<Options>,
    /// Wait for the program's `roctxProfilerResume` before starting them.
    pub paused: bool,
    pub triggers: Triggers,
    /// Some results stay on the GPU until recording stops, and must be saved if a signal ends it.
    pub saves_at_signal: bool,
    /// If given, only processes with these ranks record.
    pub ranks: Option<Vec<RangeInclusive<u64>>>,
    pub naming: Naming,
    /// `None` when there is no launcher.
    pub folder: Option<RunFolder>,
    pub simulated: bool,
    pub deadlines: Deadlines,
    /// The launcher's id for the run. `None` when there is no launcher.
    pub run_id: Option<String>,
}

impl Handover {
    const VARIABLE: &str = "WAVETAP_HANDOVER";

    /// With no launcher, and nothing to start.
    pub fn new(naming: Naming) -> Self {
        Self {
            contexts: Vec::new(),
            paused: false,
            triggers: Triggers::default(),
            saves_at_signal: false,
            ranks: None,
            naming,
            folder: None,
            simulated: false,
            deadlines: Deadlines::default(),
            run_id: None,
        }
    }

    /// What the launcher handed over, or else what a program that links the library gets.
    pub fn from_environment() -> serde_json::Result<Self> {
        if let Some(json) = env::var_os(Self::VARIABLE) {
            return serde_json::from_slice(json.as_encoded_bytes());
        }
        let output = env::var_os("WAVETAP_OUTPUT").filter(|name| !name.is_empty());
        let output = output.unwrap_or_else(|| DEFAULT_OUTPUT.into());
        let preloaded = env::var_os("LD_PRELOAD").unwrap_or_default();
        Ok(Self {
            simulated: preloaded.to_string_lossy().contains("libwavetap_sim_kfd"),
            ..Self::new(Naming::new(output.as_ref(), SystemTime::now()))
        })
    }

    /// The head of this process's capture.
    pub fn run(&self, who: &Identity, command: Vec<String>) -> Run {
        // A job on several hosts has a launcher on each, and they share nothing but the job.
        let spans_hosts = Job::of_this_process().is_some_and(|job| job.spans_hosts());
        let run_id = match &self.run_id {
            Some(run_id) if !spans_hosts => run_id.clone(),
            _ => who.new_run_id(),
        };
        Run { run_id, ..who.run(command, self.simulated) }
    }

    /// Whether the process is to record. One with no rank counts as rank 0.
    pub fn selects(&self, who: &Identity) -> bool {
        let rank = who.rank.unwrap_or(0).into();
        self.ranks.as_ref().is_none_or(|ranks| ranks.iter().any(|range| range.contains(&rank)))
    }

    /// The name and the value of the environment variable.
    pub fn to_variable(&self) -> (&'static str, OsString) {
        (Self::VARIABLE, serde_json::to_string(self).expect("every field has a JSON form").into())
    }
}

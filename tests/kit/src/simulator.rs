//! Runs programs on the simulated kernel driver.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::NamedTempFile;

use crate::build;

/// The environment of a simulated machine, and its journal.
///
/// ```no_run
/// use wavetap_testkit::{Simulator, build, run};
///
/// let program = build::hip("tests/programs/saxpy.hip", "gfx942");
/// let simulator = Simulator::new().set("GPUS", 2);
/// run(&mut simulator.command(program)).expect(0);
/// assert!(simulator.journal().contains("dispatch-ended"));
/// ```
pub struct Simulator {
    variables: Vec<(String, String)>,
    /// The driver, then the tools.
    libraries: Vec<PathBuf>,
    journal: NamedTempFile,
}

impl Simulator {
    pub fn new() -> Self {
        let journal = NamedTempFile::new().expect("a temporary file");
        Self { variables: Vec::new(), libraries: vec![build::driver()], journal }
    }

    /// Sets `WAVETAP_SIM_` followed by `name`.
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((format!("WAVETAP_SIM_{name}"), value.to_string()));
        self
    }

    /// Has the runtime load a tool, after those so far.
    pub fn tool(mut self, library: impl AsRef<Path>) -> Self {
        self.libraries.push(library.as_ref().to_owned());
        self
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let tools: Vec<OsString> = self.libraries.iter().map(OsString::from).collect();
        let mut command = Command::new(program);
        command
            .env("LD_PRELOAD", &self.libraries[0])
            .env("HSA_TOOLS_LIB", tools.join(" ".as_ref()));
        command
            .env("WAVETAP_SIM_JOURNAL", self.journal.path())
            .envs(self.variables.iter().cloned());
        command
    }

    /// The JSON lines so far, of all runs, for `wavetap_sim_gpu::Journal::parse`.
    pub fn journal(&self) -> String {
        let mut lines = fs::read_to_string(self.journal.path()).expect("the journal is text");
        lines.truncate(lines.rfind('\n').map_or(0, |end| end + 1));
        lines
    }
}

impl Default for Simulator {
    fn default() -> Self {
        Self::new()
    }
}

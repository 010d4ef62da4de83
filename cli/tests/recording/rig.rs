//! Records a scripted program, and gives what came of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use wavetap_capture::{Capture, Status, Trace};
use wavetap_sim_gpu::Journal;
pub use wavetap_testkit::wait_until;
use wavetap_testkit::{Finished, build, run, stop_ignoring_signals};

pub const WAVETAP: &str = env!("CARGO_BIN_EXE_wavetap");
const SCENARIOS: &str = "tests/programs/scenarios";

/// A folder to record in, and a program to record.
pub struct Rig {
    pub folder: TempDir,
    pub program: PathBuf,
    variables: Vec<(String, String)>,
}

/// One run of `wavetap record`.
pub struct Recorded<'a> {
    rig: &'a Rig,
    pub finished: Finished,
}

impl Rig {
    pub fn new(program: PathBuf) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), program, variables: Vec::new() }
    }

    /// With `script.hip`.
    pub fn hip() -> Self {
        Self::hip_for("gfx942")
    }

    pub fn hip_for(target: &str) -> Self {
        Self::new(build::hip(format!("{SCENARIOS}/script.hip"), target))
    }

    /// With `raw.cpp`, and `kernels.co` and `other.co` in the folder.
    pub fn hsa() -> Self {
        Self::hsa_for("gfx942")
    }

    pub fn hsa_for(target: &str) -> Self {
        let rig = Self::new(build::hsa(format!("{SCENARIOS}/raw.cpp"), &[]));
        for name in ["kernels", "other"] {
            let built = build::code_object(format!("{SCENARIOS}/{name}.hip"), target);
            fs::copy(built, rig.path(&format!("{name}.co"))).unwrap();
        }
        rig
    }

    pub fn with(mut self, variable: &str, value: impl ToString) -> Self {
        self.variables.push((variable.to_owned(), value.to_string()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `program` in the folder, with the journal and the rig's variables.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        stop_ignoring_signals();
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder).env("WAVETAP_SIM_JOURNAL", self.path("journal"));
        // HIP 7 makes small copies with a kernel, which would give the program's dispatches other ids.
        command.env("GPU_FORCE_BLIT_COPY_SIZE", "0");
        command.env("PROGRAM", &self.program).envs(self.variables.iter().cloned());
        command
    }

    pub fn wavetap(&self, arguments: &str) -> Command {
        let mut command = self.command(WAVETAP);
        command.args(arguments.split_whitespace());
        command
    }

    /// `wavetap record`, up to the program. `--sim` is added unless `options` has it.
    pub fn recorder(&self, options: &str) -> Command {
        let _ = fs::remove_file(self.path("journal"));
        let sim = if options.contains("--sim=") { "" } else { "--sim" };
        self.wavetap(&format!("record {sim} {options} --"))
    }

    #[track_caller]
    pub fn record(&self, options: &str, script: &str) -> Recorded<'_> {
        self.finish(self.recorder(options).arg(&self.program).args(script.split_whitespace()))
    }

    /// Records a shell line, in which `$PROGRAM` is the program.
    #[track_caller]
    pub fn record_shell(&self, options: &str, line: &str) -> Recorded<'_> {
        self.finish(self.recorder(options).args(["sh", "-c", line]))
    }

    #[track_caller]
    pub fn finish(&self, command: &mut Command) -> Recorded<'_> {
        self.recorded(run(command))
    }

    pub fn recorded(&self, finished: Finished) -> Recorded<'_> {
        Recorded { rig: self, finished }
    }

    /// The names of the captures in a folder, in order.
    pub fn captures_in(&self, folder: &str) -> Vec<String> {
        let files = fs::read_dir(self.path(folder)).unwrap();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.filter(|name| name.contains(".wavetap")).collect();
        names.sort();
        names
    }

    pub fn report(&self, arguments: &str) -> Value {
        let finished = run(&mut self.wavetap(&format!("report --format json {arguments}")));
        serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"))
    }
}

impl Recorded<'_> {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        Self { finished: self.finished.expect(status), ..self }
    }

    /// The program's own check passed, no hardware rule was broken, and every trace decodes whole.
    #[track_caller]
    pub fn ran_clean(self) -> Self {
        let this = self.exits(0).left_hardware_in_order();
        assert!(this.finished.stdout.contains("check"), "{:?}", this.finished);
        let report = this.report();
        assert_eq!(report["status"], "complete", "{}", report["reason"]);
        assert!(this.instructions() > 0, "{report:#}");
        this
    }

    #[track_caller]
    pub fn left_hardware_in_order(self) -> Self {
        let journal = self.journal();
        assert_eq!((journal.violations(), journal.wedged()), (vec![], false));
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.finished.stderr.contains(words), "no {words:?} in {}", self.finished.stderr);
        self
    }

    #[track_caller]
    pub fn has_status(self, status: Status) -> Self {
        assert_eq!(self.capture().status(), status, "{:?}", self.capture().recorded_shortfalls());
        self
    }

    /// The traces that count are of these kernels, with these dispatch ids.
    #[track_caller]
    pub fn traced(self, expected: &[(&str, u64)]) -> Self {
        let capture = self.capture();
        let dispatches = self.traces().into_iter().filter_map(|trace| trace.dispatch);
        let mut found: Vec<_> =
            dispatches.map(|id| (capture.dispatches[&id].kernel.as_str(), id)).collect();
        found.sort_by_key(|&(_, id)| id);
        assert_eq!(found, expected);
        self
    }

    pub fn capture(&self) -> Capture {
        Capture::open(self.rig.path("capture.wavetap")).unwrap()
    }

    /// Those that count and were not replaced.
    pub fn traces(&self) -> Vec<Trace> {
        self.capture()
            .current_traces()
            .filter(|trace| trace.counts_toward_status)
            .map(|trace| trace.into_owned())
            .collect()
    }

    pub fn report(&self) -> Value {
        self.rig.report("capture.wavetap")
    }

    /// How many instructions were decoded.
    pub fn instructions(&self) -> u64 {
        self.decoded("instructions").iter().sum()
    }

    /// A figure of each decoded trace.
    pub fn decoded(&self, figure: &str) -> Vec<u64> {
        let report = self.report();
        report["traces"]
            .as_array()
            .unwrap()
            .iter()
            .map(|trace| trace[figure].as_u64().unwrap())
            .collect()
    }

    pub fn journal(&self) -> Journal {
        Journal::parse(&fs::read_to_string(self.rig.path("journal")).unwrap_or_default()).unwrap()
    }

    /// The numbers that the program printed.
    pub fn numbers(&self) -> Vec<i64> {
        self.finished.stdout.lines().filter_map(|line| line.parse().ok()).collect()
    }
}

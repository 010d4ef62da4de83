//! Runs a program in the Debian root, first plainly and then recorded, and judges both runs.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use wavetap_testkit::{LONG_DEADLINE, Running, build, debian, run};

const WAVETAP: &str = env!("CARGO_BIN_EXE_wavetap");

/// Panics unless a program's standard output says that its results were right.
type OutputCheck = Box<dyn Fn(&str)>;

/// A program, and the simulated GPU that it runs on.
pub struct Workload {
    root: debian::Root,
    options: Vec<String>,
    command_line: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
    output_check: Option<OutputCheck>,
    folder: TempDir,
}

/// The capture of a workload that has passed.
pub struct Profile {
    folder: TempDir,
}

impl Workload {
    /// A program that exits with status 0 only if its results are right.
    pub fn new(target: &str, program: impl AsRef<OsStr>) -> Self {
        Self {
            root: debian::root(),
            options: vec![format!("--sim={target}")],
            command_line: vec![program.as_ref().to_owned()],
            variables: Vec::new(),
            output_check: None,
            folder: tempfile::tempdir().unwrap(),
        }
    }

    /// A HIP program that is built from `source`, for gfx942, with `libraries` such as `-lrccl`.
    pub fn from_hip_source(source: &str, libraries: &[&str]) -> Self {
        Self::new("gfx942", build::hipcc(source, "gfx942", libraries))
    }

    pub fn arguments(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.command_line.extend(arguments.into_iter().map(Into::into));
        self
    }

    pub fn variable(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub fn gpus(mut self, count: u32) -> Self {
        self.options.push(format!("--sim-gpus={count}"));
        self
    }

    /// For a program that can exit with status 0 although its results are wrong or unchecked.
    pub fn output_check(mut self, check: impl Fn(&str) + 'static) -> Self {
        self.output_check = Some(Box::new(check));
        self
    }

    /// Both runs pass, the report is complete, and it has the instructions of each of `kernels`,
    /// which are parts of names.
    pub fn passes_and_traces(self, kernels: &[&str]) -> Profile {
        self.passes_under("run");
        self.passes_under("record");
        let profile = self.into_profile();
        let summary = profile.view("summary");
        for trace in summary["traces"].as_array().unwrap() {
            assert_eq!(trace["unresolved"], 0, "{trace:#}");
        }
        for kernel in kernels {
            let is_traced = of_kernel(&summary["traces"], kernel)
                .any(|trace| trace["instructions"].as_u64().unwrap() > 0);
            assert!(is_traced, "no instructions of {kernel} in {:#}", summary["traces"]);
        }
        profile
    }

    /// `--hottest` traces each of the `count` kernels that `--times` ranks first in a run of its own.
    pub fn has_its_hottest_kernels_traced(self, count: usize) {
        self.passes_under("record --times");
        fs::rename(
            self.folder.path().join("capture.wavetap"),
            self.folder.path().join("times.wavetap"),
        )
        .unwrap();
        self.passes_under(&format!("record --hottest {count}"));
        let profile = self.into_profile();
        let (ranking, summary) =
            (profile.view_of("times.wavetap", "kernels"), profile.view("summary"));
        let ranking = ranking["kernels"].as_array().unwrap();
        assert!(ranking.len() > count, "there is nothing to choose among: {ranking:#?}");
        for hot in &ranking[..count] {
            let is_its_trace =
                |trace: &Value| trace["id"] == hot["id"] && trace["instructions"] != 0;
            assert!(summary["traces"].as_array().unwrap().iter().any(is_its_trace), "{hot:#}");
        }
    }

    /// The capture of its latest recording.
    pub fn into_profile(self) -> Profile {
        Profile { folder: self.folder }
    }

    /// Returns the program's standard output.
    pub fn passes_under(&self, subcommand: &str) -> String {
        let mut command = self.root.command(WAVETAP);
        command.current_dir(&self.folder).envs(self.variables.iter().cloned());
        // Libraries keep the kernels that they compile under the home folder.
        command.env("HOME", self.folder.path()).env_remove("XDG_CACHE_HOME");
        command.args(subcommand.split(' ')).args(&self.options).arg("--").args(&self.command_line);
        let finished = Running::start(&mut command).finish_within(LONG_DEADLINE).expect(0);
        if let Some(check) = &self.output_check {
            check(&finished.stdout);
        }
        finished.stdout
    }
}

impl Profile {
    pub fn bytes(&self) -> u64 {
        self.folder.path().join("capture.wavetap").metadata().unwrap().len()
    }

    /// The JSON of a view of `wavetap report`, which must be complete.
    pub fn view(&self, view: &str) -> Value {
        self.view_of("capture.wavetap", view)
    }

    fn view_of(&self, capture: &str, view: &str) -> Value {
        let mut command = Command::new(WAVETAP);
        command.current_dir(&self.folder);
        command.args(["report", capture, "--format=json", "--view", view]);
        let report: Value = serde_json::from_str(&run(&mut command).expect(0).stdout).unwrap();
        assert_eq!(report["status"], "complete", "{}", report["reason"]);
        report
    }

    /// The kernel's costliest loop repeats matrix instructions, and the summary names that loop.
    pub fn shows_matrix_loop_of(&self, kernel: &str) {
        let loops = self.view("loops");
        let share = |row: &Value| row["share"].as_f64().unwrap();
        let main_loop = of_kernel(&loops["loops"], kernel)
            .max_by(|left, right| share(left).total_cmp(&share(right)))
            .unwrap_or_else(|| panic!("{kernel} has no loop"));
        assert!(main_loop["classes"]["matrix"]["hits"].as_u64() > Some(0), "{main_loop:#}");
        assert!(main_loop["iterations"].as_u64() > main_loop["entries"].as_u64(), "{main_loop:#}");

        let summary = self.view("summary");
        let sentences = of_kernel(&summary["kernels"], kernel).next().unwrap()["sentences"].clone();
        let phrase = format!("the loop from {:#x}", main_loop["start"].as_u64().unwrap());
        assert!(sentences.to_string().contains(&phrase), "no {phrase:?} in {sentences:#}");
    }
}

/// The rows of a JSON list whose kernel has `part` in its name.
pub fn of_kernel<'a>(rows: &'a Value, part: &'a str) -> impl Iterator<Item = &'a Value> {
    let rows = rows.as_array().unwrap().iter();
    rows.filter(move |row| row["kernel"].as_str().is_some_and(|name| name.contains(part)))
}

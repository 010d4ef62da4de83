//! Programs that crash, through real ROCr and HIP on the simulated driver.

mod damage;
mod memory;
mod queues;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use regex::Regex;
use serde_json::Value;
use tempfile::TempDir;
use wavetap_testkit::{Finished, build, workspace_root};

const CRASH: &str = "cli/tests/recording/faults/programs/crash.hip";
const CAPTURE: &str = "capture.wavetap";
const ABORTED: i32 = 128 + 6;

/// A scratch folder, in which `./program` is the program under test.
struct Scene {
    folder: TempDir,
}

impl Scene {
    fn new(target: &str) -> Self {
        Self::with(build::hip(CRASH, target))
    }

    fn with(program: PathBuf) -> Self {
        let folder = TempDir::new().unwrap();
        std::os::unix::fs::symlink(program, folder.path().join("program")).unwrap();
        Self { folder }
    }

    /// Runs `wavetap` with the words of `line`, of which the first may set variables.
    #[track_caller]
    fn run(&self, line: &str, status: i32) -> Finished {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavetap"));
        let is_variable = |word: &&str| word.starts_with("HSA_") || word.starts_with("HIP_");
        let variables =
            line.split(' ').take_while(is_variable).filter_map(|word| word.split_once('='));
        command
            .current_dir(&self.folder)
            // HIP 7 returns an error where HIP 6 aborts, unless this says otherwise.
            .env("HIP_SKIP_ABORT_ON_GPU_ERROR", "0")
            .envs(variables)
            .args(line.split(' ').skip_while(is_variable));
        wavetap_testkit::run(&mut command).expect(status)
    }

    /// What `wavetap run` prints when the program crashes in the way called `how`.
    #[track_caller]
    fn crash(&self, how: &str) -> String {
        steady(&self.run(&format!("run --sim -- ./program {how}"), ABORTED).stderr)
    }

    /// The fault view of the only process.
    #[track_caller]
    fn json(&self) -> Value {
        let report = self.run(&format!("report {CAPTURE} --view fault --format json"), 0);
        serde_json::from_str::<Value>(&report.stdout).unwrap()["processes"][0].take()
    }

    fn capture(&self) -> PathBuf {
        self.folder.path().join(CAPTURE)
    }
}

/// A snapshot that lists machine code holds only for the pinned compiler, and not for Debian's.
fn has_the_snapshots_compiler() -> bool {
    !wavetap_testkit::debian::is_inside()
}

/// Without the runtime's own messages, and with what varies replaced. A line of the program that
/// has a label is given by that.
fn steady(text: &str) -> String {
    // Debian builds ROCr with assertions, so it also lists buffers and leaks, and aborts by one.
    let buffer_list = Regex::new(r"(?s)Nearby memory map:.*?Assertion [^\n]*\n").unwrap();
    let text = buffer_list.replace_all(text, "");
    let marks = [
        "Memory access fault by",
        ":0:",
        "GPU core",
        "core file size",
        "Assertion `false",
        "Resource leak",
    ];
    let is_the_runtimes = |line: &&str| marks.iter().any(|mark| line.contains(mark));
    let text = text.lines().filter(|line| !is_the_runtimes(line)).collect::<Vec<_>>().join("\n");
    let source = fs::read_to_string(workspace_root().join(CRASH)).unwrap();
    let label = |found: &regex::Captures| {
        let line =
            source.lines().nth(found[1].parse::<usize>().unwrap().saturating_sub(1)).unwrap();
        format!("crash.hip:<{}>", line.split_once("// at: ").map_or("other", |(_, label)| label))
    };
    let text = Regex::new(r"\S*crash\.hip:(\d+)").unwrap().replace_all(&text, label);
    Regex::new("0x[0-9a-f]{4,}").unwrap().replace_all(&text, "0x_").into_owned()
}

#[test]
fn a_healthy_program_is_left_alone() {
    let scene = Scene::new("gfx942");
    let ran = scene.run("run --sim -- ./program", 0);
    assert_eq!(
        (&*ran.stdout, &*steady(&ran.stderr), scene.capture().exists()),
        ("survived\n", "", false)
    );

    scene.run("record --sim -- ./program", 0);
    let report = scene.run(&format!("report {CAPTURE} --view fault"), 3);
    assert!(report.stderr.contains("no GPU fault was recorded"), "{}", report.stderr);
}

#[test]
fn the_user_hears_when_faults_cannot_be_seen() {
    let scene = Scene::new("gfx942");
    insta::assert_snapshot!(scene.run("HSA_ENABLE_INTERRUPT=0 run --sim -- true", 0).stderr);
}

#[test]
fn a_program_that_gets_an_error_from_hip_7_ends_by_itself_and_is_still_explained() {
    let scene = Scene::new("gfx942");
    // The program exits with 2 at any error of HIP's. HIP 6 does not have the variable.
    let status = if wavetap_testkit::debian::is_inside() { 2 } else { ABORTED };
    for (how, line) in [("overrun", "crash.hip:<fill>"), ("trap", "crash.hip:<insist>")] {
        let command = format!("HIP_SKIP_ABORT_ON_GPU_ERROR=1 run --sim -- ./program {how}");
        let report = steady(&scene.run(&command, status).stderr);
        assert!(report.contains(&format!("at {line}")), "{report}");
    }
}

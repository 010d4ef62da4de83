//! The commands that read captures, run as a user runs them.

mod accounting;
mod advice;
mod compare;
mod cut_inputs;
mod edits;
mod export;
mod first_format;
mod formats;
mod kernels;
mod limiters;
mod limits;
mod measured;
mod mishandling;
mod names;
mod others;
mod report;
mod rocpd;
mod simulated;
mod verdicts;
mod waves_only;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use wavetap_testkit::Finished;

/// A scratch folder in which commands run. It links to the public files, if there are any.
struct Desk {
    folder: TempDir,
}

impl Desk {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        if let Some(corpus) = wavetap_testkit::corpus_folder() {
            for name in ["captures", "hardware", "samples"] {
                let target = corpus.join(name).canonicalize().unwrap();
                std::os::unix::fs::symlink(target, folder.path().join(name)).unwrap();
            }
        }
        Self { folder }
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavetap"));
        command.current_dir(&self.folder).args(arguments);
        command
    }

    /// Runs `wavetap` with the words of `line`, and expects it to end with `status`.
    #[track_caller]
    fn run(&self, line: &str, status: i32) -> Finished {
        wavetap_testkit::run(&mut self.command(line.split(' '))).expect(status)
    }

    #[track_caller]
    fn json(&self, line: &str, status: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --format json"), status).stdout).unwrap()
    }

    /// The statistics CSV of `inputs`.
    #[track_caller]
    fn table(&self, inputs: &str, status: i32) -> String {
        self.run(&format!("report {inputs} --view instructions --format csv"), status).stdout
    }
}

/// Checks that `stderr` is one line that holds each of `parts`.
#[track_caller]
fn assert_says(stderr: &str, parts: &[&str]) {
    assert!(
        stderr.lines().count() == 1 && parts.iter().all(|part| stderr.contains(part)),
        "{stderr}"
    );
}

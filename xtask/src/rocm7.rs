//! The `test-rocm7` and `in-root` tasks, which use the Debian root that has ROCm 7.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wavetap_testkit::debian;

use crate::checks::Counts;
use crate::process::{cargo, run};

/// The test programs that start a ROCm runtime. They run on ROCm 6.3.3 outside the root.
const SCENARIOS: &str = "--test recording --test driver";

/// These tests run only outside the root, which has no `mpirun`, `script`, `git` or browser.
const NEED_THE_MACHINES_TOOLS: [&str; 4] =
    ["mpirun", "ctrl_c_on_a_terminal", "table::", "the_page_works"];

pub fn print_version() {
    eprintln!("The Debian root has ROCm {}.", debian::root().rocm_version());
}

/// Runs the same test programs again, inside the root, where they find ROCm 7 and its compiler.
pub fn test(counts: Counts, filter: Option<&str>) -> Result<()> {
    run(&mut test_command(counts, filter)?)
}

/// Builds what those tests need, and gives the command that runs them.
pub fn test_command(counts: Counts, filter: Option<&str>) -> Result<Command> {
    let profile = if counts == Counts::Full { "--release" } else { "" };
    // These are the products that the tests would have Cargo build, which it cannot do inside.
    run(&mut cargo(&format!("build --quiet {profile} --package wavetap-sim-kfd")))?;
    run(&mut cargo(&format!(
        "build --quiet {profile} --package wavetap-sim-kfd --example early_tool"
    )))?;

    let runner = serde_json::json!([env::current_exe()?, "in-root"]);
    let mut tests = cargo(&format!("test --locked --workspace --no-fail-fast {profile}"));
    tests.arg("--config").arg(format!("target.'cfg(all())'.runner={runner}"));
    tests.args(SCENARIOS.split(' ')).args(filter).arg("--");
    for name in NEED_THE_MACHINES_TOOLS {
        tests.args(["--skip", name]);
    }
    if counts == Counts::Full {
        tests.env("WAVETAP_SOAK", "1");
    }
    Ok(tests)
}

/// Replaces this process with `command`, inside the root.
pub fn run_inside(command: &[OsString]) -> Result<()> {
    ensure!(debian::is_installed(), "there is no Debian root; `cargo xtask test` installs it");
    let root = debian::root();
    let error = root.command(&command[0]).args(&command[1..]).exec();
    Err(error).context("cannot start bwrap")
}

//! The `loom` and `mutants` tasks.

use std::process::Command;

use anyhow::{Context, Result};

use crate::checks::Counts;
use crate::process::{cargo, run, target_folder};

pub fn loom(counts: Counts, filter: Option<&str>) -> Result<()> {
    let mut models = under_loom("test");
    models.args(["--", "--show-output"]).args(filter).env("CARGO_PROFILE_DEV_OPT_LEVEL", "1");
    if counts == Counts::Full {
        models.env("WAVETAP_SOAK", "1");
    }
    run(&mut models)
}

pub fn lint_loom() -> Result<()> {
    run(under_loom("clippy").args(["--", "-D", "warnings"]))
}

pub fn mutants() -> Result<()> {
    run(&mut cargo("mutants --version"))
        .context("run `cargo install cargo-mutants cargo-nextest` first")?;
    run(&mut cargo("mutants --package wavetap-core --package wavetap-schedule"))
}

/// The flag rebuilds everything, so the models have a target folder of their own.
fn under_loom(subcommand: &str) -> Command {
    let models = "--locked --package wavetap-tests --test loom";
    let mut command = cargo(&format!("{subcommand} {models}"));
    command.env("RUSTFLAGS", "--cfg loom").env("CARGO_TARGET_DIR", target_folder().join("loom"));
    command
}

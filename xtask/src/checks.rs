//! The `test`, `soak` and `lint` tasks.

use std::env;
use std::time::SystemTime;

use anyhow::{Context, Result};
use clap::ValueEnum;
use wavetap_testkit::{components, debian};

use crate::process::{cargo, run};

#[derive(Clone, Copy, PartialEq)]
pub enum Counts {
    Quick,
    Full,
}

/// The parts of `test` and `soak`, in the order in which they run.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Stage {
    /// Every test of the workspace
    Tests,
    /// The library workloads that only the soak runs
    Workloads,
    /// The recording and driver tests again, on ROCm 7
    Rocm7,
    /// The session's loom models
    Loom,
    /// Each fuzz target
    Fuzz,
}

/// Runs `stages`, or all of them.
pub fn test(counts: Counts, stages: &[Stage]) -> Result<()> {
    components::install().context("cannot install the real runtime and compiler")?;
    match debian::install() {
        Ok(()) => crate::rocm7::print_version(),
        Err(error) if env::var_os("CI").is_some() => {
            return Err(error).context("cannot install ROCm 7");
        }
        Err(error) => eprintln!("cannot install ROCm 7: {error}"),
    }

    // This makes Cargo look again for the inputs of tests that were ignored for lack of them.
    let this_run = format!("{:?}", SystemTime::now());
    for &stage in if stages.is_empty() { Stage::value_variants() } else { stages } {
        run_stage(stage, counts, &this_run)?;
    }
    if wavetap_testkit::corpus_folder().is_none() {
        eprintln!("The comparisons with public test files did not run; set WAVETAP_CORPUS.");
    }
    Ok(())
}

fn run_stage(stage: Stage, counts: Counts, this_run: &str) -> Result<()> {
    match stage {
        Stage::Tests => {
            run(&mut cargo("build --locked --manifest-path core/link-check/Cargo.toml"))?;
            let mut tests = cargo("test --locked --workspace --no-fail-fast");
            if counts == Counts::Full {
                tests.arg("--release").env("WAVETAP_SOAK", "1");
            }
            run(tests.env("WAVETAP_RUN", this_run))
        }
        Stage::Workloads if counts == Counts::Quick => Ok(()),
        Stage::Workloads => {
            let ignored = "test --locked --workspace --release --test workloads -- --ignored";
            run(cargo(ignored).env("WAVETAP_RUN", this_run))
        }
        Stage::Rocm7 if !debian::is_installed() => {
            eprintln!("The recording and driver tests did not run on ROCm 7.");
            Ok(())
        }
        Stage::Rocm7 => run(crate::rocm7::test_command(counts, None)?.env("WAVETAP_RUN", this_run)),
        Stage::Loom => crate::proof::loom(counts, None),
        Stage::Fuzz => crate::fuzz::test(counts),
    }
}

pub fn lint() -> Result<()> {
    run(&mut cargo("fmt --all --check"))?;
    crate::frontends::lint()?;
    crate::other_languages::lint()?;
    crate::proof::lint_loom()?;
    crate::fuzz::lint()?;
    run(&mut cargo("clippy --locked --workspace --all-targets -- -D warnings"))
}

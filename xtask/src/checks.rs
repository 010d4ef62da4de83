//! The `test`, `soak` and `lint` tasks.

use std::fs;

use anyhow::Result;
use wavetap_testkit::{LEFT_OUT_VARIABLE, components, debian};

use crate::process::{cargo, run};

#[derive(Clone, Copy, PartialEq)]
pub enum Counts {
    Quick,
    Full,
}

pub fn test(counts: Counts) -> Result<()> {
    if let Err(error) = components::install() {
        eprintln!("cannot install the real runtime and compiler: {error}");
    }
    match debian::install() {
        Ok(()) => crate::rocm7::print_version(),
        Err(error) => eprintln!("cannot install ROCm 7: {error}"),
    }
    run(&mut cargo("build --locked --manifest-path core/link-check/Cargo.toml"))?;

    let left_out = tempfile::NamedTempFile::new()?;
    let mut tests = cargo("test --locked --workspace --no-fail-fast");
    tests.env(LEFT_OUT_VARIABLE, left_out.path());
    if counts == Counts::Full {
        tests.arg("--release").env("WAVETAP_SOAK", "1");
    }
    run(&mut tests)?;
    if counts == Counts::Full {
        let mut long = cargo("test --locked --workspace --release --test workloads -- --ignored");
        run(long.env(LEFT_OUT_VARIABLE, left_out.path()))?;
    }
    if debian::is_installed() {
        let mut tests = crate::rocm7::test_command(counts, None)?;
        run(tests.env(LEFT_OUT_VARIABLE, left_out.path()))?;
    } else {
        eprintln!("The recording and driver tests did not run on ROCm 7.");
    }
    crate::proof::loom(counts, None)?;
    crate::fuzz::test(counts)?;

    let left_out = fs::read_to_string(left_out.path())?;
    if !left_out.is_empty() {
        eprintln!("\nThese tests did not run:\n{left_out}");
    }
    Ok(())
}

pub fn lint() -> Result<()> {
    run(&mut cargo("fmt --all --check"))?;
    crate::frontends::lint()?;
    crate::other_languages::lint()?;
    crate::proof::lint_loom()?;
    crate::fuzz::lint()?;
    run(&mut cargo("clippy --locked --workspace --all-targets -- -D warnings"))
}

//! The `test`, `soak` and `lint` tasks.

use std::env;
use std::time::SystemTime;

use anyhow::{Context, Result};
use wavetap_testkit::{components, debian};

use crate::process::{cargo, run};

#[derive(Clone, Copy, PartialEq)]
pub enum Counts {
    Quick,
    Full,
}

pub fn test(counts: Counts) -> Result<()> {
    components::install().context("cannot install the real runtime and compiler")?;
    match debian::install() {
        Ok(()) => crate::rocm7::print_version(),
        Err(error) if env::var_os("CI").is_some() => {
            return Err(error).context("cannot install ROCm 7");
        }
        Err(error) => eprintln!("cannot install ROCm 7: {error}"),
    }
    run(&mut cargo("build --locked --manifest-path core/link-check/Cargo.toml"))?;

    // This makes Cargo look again for the inputs of tests that were ignored for lack of them.
    let this_run = format!("{:?}", SystemTime::now());
    let mut tests = cargo("test --locked --workspace --no-fail-fast");
    tests.env("WAVETAP_RUN", &this_run);
    if counts == Counts::Full {
        tests.arg("--release").env("WAVETAP_SOAK", "1");
    }
    run(&mut tests)?;
    if counts == Counts::Full {
        let mut long = cargo("test --locked --workspace --release --test workloads -- --ignored");
        run(long.env("WAVETAP_RUN", &this_run))?;
    }
    if debian::is_installed() {
        let mut tests = crate::rocm7::test_command(counts, None)?;
        run(tests.env("WAVETAP_RUN", &this_run))?;
    } else {
        eprintln!("The recording and driver tests did not run on ROCm 7.");
    }
    crate::proof::loom(counts, None)?;
    crate::fuzz::test(counts)?;
    if wavetap_testkit::corpus_folder().is_none() {
        eprintln!("The comparisons with public test files did not run; set WAVETAP_CORPUS.");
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

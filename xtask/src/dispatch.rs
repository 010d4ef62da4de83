//! The `bench-dispatch` task: what a dispatch that is not selected costs, on the real runtime.

use anyhow::{Context, Result, ensure};
use wavetap_testkit::{build, components};

use crate::process::cargo;

const SOURCES: &str = "tests/programs/scenarios";

pub fn bench(dispatches: u32) -> Result<()> {
    let built = || {
        let headers = format!("-isystem{}/include/hsa", components::rocm()?.display());
        Some((
            build::hsa(format!("{SOURCES}/dispatch_cost.cpp"), &["-rdynamic"])?,
            build::hsa(format!("{SOURCES}/neighbour.cpp"), &["-shared", "-fPIC", &headers])?,
            build::code_object(format!("{SOURCES}/kernels.hip"), "gfx942")?,
        ))
    };
    let (program, neighbour, kernels) = built().context("run `cargo xtask test` first")?;
    let scratch = tempfile::tempdir()?;
    // Its dispatches are all counted, which costs more than when no kernel matches.
    let mut record = cargo("run --quiet --release -- record --sim --dispatch 1000000000 -o");
    record.arg(scratch.path().join("none.wavetap")).args([
        "--",
        "env",
        "NEIGHBOUR=idle",
        "sh",
        "-c",
    ]);
    record.arg(r#"LD_PRELOAD="$LD_PRELOAD $0" exec "$@""#).arg(neighbour).arg(program);
    record.args(["init", "prepare", "load"]).arg(kernels).args(["alpha", "queue", "compare"]);
    let ended = record.args([&dispatches.to_string(), "check"]).status()?;
    ensure!(ended.code() == Some(3), "the run should select nothing, and ended with {ended}");
    Ok(())
}

//! The `bench-dispatch` task: what a dispatch that is not selected costs, on the real runtime.

use anyhow::{Result, ensure};
use wavetap_testkit::{build, components};

use crate::process::cargo;

const SOURCES: &str = "tests/programs/scenarios";

pub fn bench(dispatches: u32) -> Result<()> {
    let headers = format!("-isystem{}/include/hsa", components::rocm().display());
    let program = build::hsa(format!("{SOURCES}/dispatch_cost.cpp"), &["-rdynamic"]);
    let neighbour = build::hsa(format!("{SOURCES}/neighbour.cpp"), &["-shared", "-fPIC", &headers]);
    let kernels = build::code_object(format!("{SOURCES}/kernels.hip"), "gfx942");
    let scratch = tempfile::tempdir()?;
    let cases = [
        ("a kernel that is not wanted", "--kernel none"),
        ("a kernel that is counted, since a later dispatch is wanted", "--dispatch 1000000000"),
    ];
    for (case, options) in cases {
        println!("{case}:");
        let mut record = cargo(&format!("run --quiet --release -- record --sim {options} -o"));
        record.arg(scratch.path().join("none.wavetap"));
        record.args(["--", "env", "NEIGHBOUR=idle", "sh", "-c"]);
        record.arg(r#"LD_PRELOAD="$LD_PRELOAD $0" exec "$@""#).arg(&neighbour).arg(&program);
        record.args(["init", "prepare", "load"]).arg(&kernels).args(["alpha", "queue", "compare"]);
        let ended = record.args([&dispatches.to_string(), "check"]).status()?;
        ensure!(ended.code() == Some(3), "the run should select nothing, and ended with {ended}");
    }
    Ok(())
}

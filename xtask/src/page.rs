//! Times how long the HTML page of a large trace takes to become usable in Chromium.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use wavetap_testkit::components;

use crate::process::{cargo, output, run, target_folder};
use crate::reports::inputs;

/// This much of the real trace holds a little over ten million instructions in one engine.
const TRACE_MIB: u64 = 39;
const LEAST_INSTRUCTIONS: u64 = 10_000_000;
const ROUNDS: &str = "5";
const TARGET_RATIO: f64 = 0.25;

#[derive(clap::Args)]
pub struct Args {
    /// Also time the page that this other build of `wavetap` writes, and expect a quarter of that.
    #[arg(long, value_name = "PROGRAM")]
    earlier: Option<PathBuf>,
    /// Export with this `wavetap`, and build none.
    #[arg(long, value_name = "PROGRAM")]
    program: Option<PathBuf>,
}

/// What the benchmark's script prints for each page.
#[derive(serde::Deserialize)]
struct Times {
    clock_ms: f64,
    cpu_ms: f64,
}

pub fn bench(Args { earlier, program }: Args) -> Result<()> {
    if program.is_none() {
        run(&mut cargo("build --release --package wavetap"))?;
    }
    let program = program.unwrap_or_else(|| target_folder().join("release/wavetap"));
    let scratch = TempDir::new_in(target_folder())?;
    let input = large_input(&program, scratch.path())?;

    let mut pages = Vec::new();
    for exporter in [Some(&program), earlier.as_ref()].into_iter().flatten() {
        let page = scratch.path().join(format!("{}.html", pages.len()));
        run(Command::new(exporter).arg("export").arg(&input).arg("-o").arg(&page))?;
        pages.push(page);
    }
    let script = components::page_tools().join("tests/benchmark.js");
    let printed = output(Command::new("node").arg(script).arg(ROUNDS).args(&pages))?;
    let times: Vec<Times> = serde_json::from_str(&printed)?;
    println!("until the page is usable, as the median of {ROUNDS} rounds:");
    for ((name, page), times) in ["this build", "the earlier"].iter().zip(&pages).zip(&times) {
        let mib = page.metadata()?.len() as f64 / f64::from(1 << 20);
        let Times { clock_ms, cpu_ms } = times;
        println!("  {name}: {mib:.1} MiB, {clock_ms:.0} ms, {cpu_ms:.0} ms of the tab's CPU time");
    }
    if let [own, earlier] = &times[..] {
        let (ratio, cpu_ratio) = (own.clock_ms / earlier.clock_ms, own.cpu_ms / earlier.cpu_ms);
        println!("  ratio: {ratio:.2} (at most {TARGET_RATIO}), and {cpu_ratio:.2} in CPU time");
        ensure!(ratio <= TARGET_RATIO, "the page missed its target");
    }
    Ok(())
}

/// Repeats the largest engine of a real trace. It is left as rocprofv3's folder, which every
/// release reads.
fn large_input(program: &Path, scratch: &Path) -> Result<PathBuf> {
    let corpus = wavetap_testkit::corpus_folder().context("the real captures are needed")?;
    let real = inputs::open(&corpus.join("captures/gfx1200/gemm-large"))?;
    let (capture, folder) = (scratch.join("large.wavetap"), scratch.join("large"));
    inputs::one_dispatch(&inputs::largest_engines(&real), TRACE_MIB, &capture)?;
    run(Command::new(program)
        .arg("export")
        .arg(&capture)
        .args(["--to", "att", "-o"])
        .arg(&folder))?;

    let waves = ["--view", "waves", "--format", "json"];
    let report: Value = serde_json::from_str(&output(
        Command::new(program).arg("report").arg(&folder).args(waves),
    )?)?;
    let waves = report["waves"].as_array().context("the report has no waves")?;
    let instructions: u64 = waves.iter().filter_map(|wave| wave["instructions"].as_u64()).sum();
    println!("{instructions} instructions in {} waves", waves.len());
    ensure!(instructions >= LEAST_INSTRUCTIONS, "the input is too small");
    Ok(folder)
}

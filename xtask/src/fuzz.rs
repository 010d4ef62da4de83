//! Builds the fuzz targets with libFuzzer's instrumentation and runs them, without cargo-fuzz.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use wavetap_testkit::workspace_root;

use crate::checks::Counts;
use crate::process::{cargo, output, run, target_folder};

/// This target plants a fault, and passes only if the fuzzer stops with this message.
const MUST_FAIL: (&str, &str) = ("early_order", "a sound GPU hangs");
const INSTRUMENTATION: &str = "--cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";
/// Files from which a target starts, where random bytes would not get past a header.
const SEEDS: [(&str, &str); 4] = [
    ("capture", "capture/tests/format/version-2.wavetap"),
    ("code_object", "backends/sim/kernels/matmul.hsaco"),
    ("names", "gpu/codeobj/tests/codeobj/symbols.txt"),
    ("results_json", "read/import/tests/import/results.json"),
];
const QUICK_RUNS: u32 = 5000;
/// A fuzzer stops when it finds the planted fault, which takes from a hundred runs to several thousand.
const RUNS_TO_FIND_THE_FAULT: u32 = 100_000;
const SOAK_SECONDS: u32 = 600;

#[derive(clap::Args)]
pub struct Args {
    /// Names of files in fuzz/fuzz_targets [default: all]
    targets: Vec<String>,
    /// How long each target runs, adding to its folder in fuzz/corpus.
    #[arg(long, default_value_t = 60)]
    seconds: u32,
}

#[derive(Clone, Copy)]
enum Effort {
    /// From a fixed seed and a fresh corpus. Runs still differ, so it is the saved input that repeats.
    Runs(u32),
    Seconds(u32),
}

pub fn run_targets(Args { targets, seconds }: Args) -> Result<()> {
    fuzz(&targets, Effort::Seconds(seconds))
}

pub fn test(counts: Counts) -> Result<()> {
    match counts {
        Counts::Quick => fuzz(&[], Effort::Runs(QUICK_RUNS)),
        Counts::Full => fuzz(&[], Effort::Seconds(SOAK_SECONDS)),
    }
}

pub fn lint() -> Result<()> {
    run(&mut cargo("fmt --manifest-path fuzz/Cargo.toml --check"))?;
    let mut clippy = cargo("clippy --manifest-path fuzz/Cargo.toml -- -D warnings");
    run(clippy.env("CARGO_TARGET_DIR", target_folder()))
}

fn fuzz(chosen: &[String], effort: Effort) -> Result<()> {
    let targets = if chosen.is_empty() { &all_targets()? } else { chosen };
    // Naming the target keeps the instrumentation out of build scripts.
    let mut build = cargo("build --release --manifest-path fuzz/Cargo.toml --target host-tuple");
    build.arg("--target-dir").arg(target_folder().join("fuzz")).env("RUSTFLAGS", INSTRUMENTATION);
    run(build.args(targets.iter().map(|name| format!("--bin={name}"))))?;

    let host = output(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let built = target_folder().join("fuzz").join(host.trim());
    // Each has a processor to itself, so that its seconds mean what they say.
    targets
        .par_iter()
        .with_max_len(1)
        .try_for_each(|name| run_one(name, built.join("release").join(name), effort))
}

fn all_targets() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(workspace_root().join("fuzz/fuzz_targets"))? {
        let file = entry?.file_name();
        names.extend(file.to_string_lossy().strip_suffix(".rs").map(str::to_owned));
    }
    names.sort();
    Ok(names)
}

fn run_one(name: &str, program: PathBuf, effort: Effort) -> Result<()> {
    let folder = |kind| workspace_root().join("fuzz").join(kind).join(name);
    let scratch = tempfile::tempdir()?;
    let (limits, corpus) = match effort {
        Effort::Runs(runs) => {
            let runs = if name == MUST_FAIL.0 { RUNS_TO_FIND_THE_FAULT } else { runs };
            (format!("-seed=1 -runs={runs}"), scratch.path().to_owned())
        }
        Effort::Seconds(seconds) => (format!("-max_total_time={seconds}"), folder("corpus")),
    };
    [&corpus, &folder("artifacts")].into_iter().try_for_each(fs::create_dir_all)?;
    for (_, seed) in SEEDS.iter().filter(|(target, _)| *target == name) {
        fs::copy(workspace_root().join(seed), corpus.join("seed"))?;
    }

    let mut fuzzer = Command::new(&program);
    // Without `-len_control=0`, a short run never gets past inputs of a few bytes.
    fuzzer.args(limits.split(' ')).args(["-len_control=0", "-timeout=60"]);
    fuzzer.arg(format!("-artifact_prefix={}/", folder("artifacts").display()));
    fuzzer.arg(corpus);
    let ended = fuzzer.output().with_context(|| format!("cannot start {}", program.display()))?;
    let log = String::from_utf8_lossy(&ended.stderr);

    let mut lines: Vec<_> = log.lines().collect();
    let tail = lines.split_off(lines.len().saturating_sub(40)).join("\n");
    if name == MUST_FAIL.0 {
        ensure!(log.contains(MUST_FAIL.1), "{name} did not find its planted fault:\n{tail}");
        eprintln!("fuzz {name}: found its planted fault");
    } else {
        ensure!(ended.status.success(), "{name} failed:\n{tail}");
        let totals = log.lines().rfind(|line| line.contains("DONE")).unwrap_or_default();
        eprintln!("fuzz {name}: {totals}");
    }
    Ok(())
}

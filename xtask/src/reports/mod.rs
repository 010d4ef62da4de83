//! Times the commands of `wavetap` as a user runs them.

mod api;
mod extremes;
mod growth;
pub mod inputs;
mod python;
mod recording;
mod times;
mod usage;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::process::{cargo, run, target_folder};
use usage::Usage;

const HEAP_MIB: u64 = 128;
const STATISTICS: &str = "--view instructions --format csv";
/// How many times as long ten times the job may take.
const TENFOLD: f64 = 13.0;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    /// Small real captures against `--version`
    Startup,
    /// demo, check, counters and doctor
    Commands,
    /// Each view and export, and diff, on real traces
    Views,
    /// The same with ten times the dispatches, the kernels and the code
    Shapes,
    /// Each kind of input
    Inputs,
    /// Two threads against one
    Threads,
    /// Time, memory and reading on captures of 1 GiB
    Scale,
    /// 100 captures and 1,000
    Merge,
    /// A program on the simulated driver, with each service and without wavetap
    Recording,
    /// 100,000 small dispatches with `--times` and without wavetap
    Times,
    /// The calls of the Rust API and of the C ABI
    Api,
    /// The views of the Python package, against those of the command line
    Python,
}

/// Runs `parts`, or all of them, and fails if a figure misses its target.
pub fn bench(parts: &[Part]) -> Result<()> {
    let release = target_folder().join("release");
    run(&mut cargo("build --release --package wavetap-capi --package wavetap-sim-kfd"))?;
    run(cargo("build --release --package wavetap").env("WAVETAP_INJECTED", &release))?;
    let corpus = wavetap_testkit::corpus_folder().context("the real captures are needed")?;
    let scratch = TempDir::new_in(target_folder())?;
    for (name, folder) in [("real", "captures"), ("tables", "samples")] {
        std::os::unix::fs::symlink(corpus.join(folder).canonicalize()?, scratch.path().join(name))?;
    }
    let mut bench = Bench { release, scratch, misses: 0, caps_heap: true };

    for part in if parts.is_empty() { clap::ValueEnum::value_variants() } else { parts } {
        bench.caps_heap = ![Part::Startup, Part::Commands].contains(part);
        match part {
            Part::Startup => bench.startup(),
            Part::Commands => bench.commands(),
            Part::Views => bench.views(),
            Part::Shapes => bench.shapes(),
            Part::Inputs => bench.inputs(),
            Part::Threads => bench.threads(),
            Part::Scale => bench.scale(),
            Part::Api => bench.api(),
            Part::Python => bench.python(),
            Part::Merge => bench.merge(),
            Part::Recording => bench.recording(),
            Part::Times => bench.times(),
        }?;
    }
    ensure!(bench.misses == 0, "{} figures missed their targets", bench.misses);
    Ok(())
}

struct Bench {
    /// The folder of the release build.
    release: PathBuf,
    scratch: TempDir,
    misses: u32,
    /// Off while start-up is timed, which the fork for it would slow.
    caps_heap: bool,
}

impl Bench {
    /// Runs the command lines in turn, so that a change in the machine's load meets them all.
    fn best_of(&self, rounds: u32, lines: &[String]) -> Result<Vec<Usage>> {
        let mut best = Vec::<Usage>::new();
        for (index, line) in (0..rounds).flat_map(|_| lines.iter().enumerate()) {
            let mut command = self.command(line);
            // A child that starts without a fork reports our own peak memory as its own.
            if self.caps_heap {
                let inputs_held = if line.starts_with("diff") { 2 } else { 1 };
                usage::cap_heap(&mut command, inputs_held * HEAP_MIB);
            }
            // Without a GPU, `doctor` rightly fails.
            let cost = usage::measure(&mut command, if line == "doctor" { 1 } else { 0 })?;
            match best.get_mut(index) {
                Some(best) => *best = best.best(cost),
                None => best.push(cost),
            }
            if self.path("out").exists() {
                fs::remove_dir_all(self.path("out"))?;
            }
        }
        Ok(best)
    }

    fn judge(&mut self, label: String, figure: f64, meets_target: bool) {
        println!("  {figure:>8.2}  {label}{}", if meets_target { "" } else { "  MISSED" });
        self.misses += u32::from(!meets_target);
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(self.release.join("wavetap"));
        command.args(line.split(' ')).current_dir(&self.scratch);
        command
    }

    fn real(&self, name: &str) -> Result<wavetap_capture::Capture> {
        inputs::open(&self.path("real").join(name))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}

//! Times `wavetap report`, `export`, `diff` and `merge` as a user runs them.

mod inputs;
mod usage;

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::process::{cargo, run};
use usage::Usage;

const HEAP_MIB: u64 = 128;
const STATISTICS: &str = "--view instructions --format csv";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    /// Small real captures against `--version`
    Startup,
    /// Each view, export and diff against plain statistics
    Views,
    /// Two threads against one
    Threads,
    /// Time, memory and reading on captures of 1 GiB
    Scale,
    /// Memory for 100 captures and for 1,000
    Merge,
}

/// Runs `parts`, or all of them, and fails if a figure misses its target.
pub fn bench(parts: &[Part]) -> Result<()> {
    let target = env::var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from);
    let target = wavetap_testkit::workspace_root().join(target);
    run(cargo("build --release --package wavetap --target-dir").arg(&target))?;
    let corpus = wavetap_testkit::corpus().context("the real captures are needed")?;
    let scratch = TempDir::new_in(&target)?;
    std::os::unix::fs::symlink(
        corpus.join("captures").canonicalize()?,
        scratch.path().join("real"),
    )?;
    let mut bench =
        Bench { program: target.join("release/wavetap"), scratch, misses: 0, caps_heap: true };

    for part in if parts.is_empty() { clap::ValueEnum::value_variants() } else { parts } {
        bench.caps_heap = *part != Part::Startup;
        match part {
            Part::Startup => bench.startup(),
            Part::Views => bench.views(),
            Part::Threads => bench.threads(),
            Part::Scale => bench.scale(),
            Part::Merge => bench.merge(),
        }?;
    }
    ensure!(bench.misses == 0, "{} figures missed their targets", bench.misses);
    Ok(())
}

struct Bench {
    program: PathBuf,
    scratch: TempDir,
    misses: u32,
    /// Off while start-up is timed, which the fork for it would slow.
    caps_heap: bool,
}

impl Bench {
    fn startup(&mut self) -> Result<()> {
        println!("wall time of a report, as a multiple of `--version` (at most 5)");
        for name in ["gfx950/gemm", "gfx950/mfma-gemm", "gfx1100/gemm-loop", "gfx1200/gemm-three"] {
            let costs = self.best_of(200, &["--version".into(), format!("report real/{name}")])?;
            let ratio = costs[1].wall_seconds / costs[0].wall_seconds;
            self.judge(
                format!("{name}, {:.1} ms", costs[1].wall_seconds * 1e3),
                ratio,
                ratio <= 5.0,
            );
        }
        Ok(())
    }

    fn views(&mut self) -> Result<()> {
        for name in ["gfx950/fp4-gemm-large", "gfx1200/gemm-large"] {
            inputs::many_dispatches(&self.real(name)?, 100, &self.path("large"))?;
            for (input, rounds) in [(format!("real/{name}"), 20), ("large".into(), 3)] {
                let views = ["summary", "loops", "waits", "waves"]
                    .map(|view| format!("report {input} --view {view}"));
                let exports = ["att", "csv", "sqtt-dump", "rgp", "viewer", "perfetto", "html"]
                    .map(|format| format!("export {input} --to {format} -o out/{format}"));
                let lines =
                    [&[format!("report {input} {STATISTICS}")], &views[..], &exports].concat();
                let mut lines: Vec<_> =
                    lines.iter().map(|line| format!("{line} --threads 1")).collect();
                lines.push(format!("diff {input} {input} --threads 1"));
                let costs = self.best_of(rounds, &lines)?;
                println!(
                    "CPU time as a multiple of statistics, which take {:.3} s (views at most 2)",
                    costs[0].cpu_seconds
                );
                for (line, cost) in lines.iter().zip(&costs).skip(1) {
                    let ratio = cost.cpu_seconds / costs[0].cpu_seconds;
                    let label = format!(
                        "{}, {:.0} MiB",
                        line.trim_end_matches(" --threads 1"),
                        cost.resident_mib
                    );
                    self.judge(label, ratio, ratio <= 2.0 || !line.starts_with("report"));
                }
            }
        }
        Ok(())
    }

    fn threads(&mut self) -> Result<()> {
        println!("speed of two threads, as a multiple of one (at least 1.7, on an idle machine)");
        inputs::many_dispatches(&self.real("gfx950/fp4-gemm-large")?, 30, &self.path("gfx950"))?;
        inputs::one_dispatch(&self.real("gfx1200/gemm-large")?, 30, &self.path("gfx1200"))?;
        for input in ["gfx950", "gfx1200"] {
            let costs = self.best_of(
                15,
                &[1, 2].map(|n| format!("report {input} {STATISTICS} --threads {n}")),
            )?;
            let ratio = costs[0].wall_seconds / costs[1].wall_seconds;
            let work = costs[1].cpu_seconds / costs[0].cpu_seconds;
            self.judge(
                format!("30 MiB of {input}, with {work:.2} times the CPU time"),
                ratio,
                ratio >= 1.7,
            );
        }
        Ok(())
    }

    fn scale(&mut self) -> Result<()> {
        let shapes = [
            (
                "large dispatches",
                "gfx950/fp4-gemm-large",
                inputs::many_dispatches as fn(&_, _, &_) -> _,
            ),
            ("small dispatches", "gfx950/mfma-gemm", inputs::many_dispatches),
            ("one dispatch", "gfx1200/gemm-large", inputs::one_dispatch),
        ];
        for (shape, name, make) in shapes {
            println!("{shape} of {name}, with the heap capped at {HEAP_MIB} MiB");
            let mut seconds_per_mib = Vec::new();
            for mib in [100, 1024] {
                make(&self.real(name)?, mib, &self.path("large"))?;
                let mut report = self.command("report large --threads 2");
                let cost = usage::measure(usage::cap_heap(&mut report, HEAP_MIB))?;
                let label =
                    format!("{mib} MiB in {:.1} s of CPU time; MiB resident", cost.cpu_seconds);
                self.judge(label, cost.resident_mib, true);
                seconds_per_mib.push(cost.cpu_seconds / mib as f64);
            }
            let growth = seconds_per_mib[1] / seconds_per_mib[0];
            self.judge(
                "time for each MiB, large against small (at most 1.25)".into(),
                growth,
                growth <= 1.25,
            );
            if shape == "large dispatches" {
                usage::evict(&self.path("large"))?;
                let read =
                    usage::measure(&mut self.command("report large --dispatch-id 100"))?.read_mib;
                self.judge(
                    "MiB read from disk for one dispatch of 3.7 MiB (at most 20)".into(),
                    read,
                    read <= 20.0,
                );
            }
        }
        Ok(())
    }

    fn merge(&mut self) -> Result<()> {
        println!("resident memory for 1,000 ranks, as a multiple of that for 100 (at most 1.25)");
        let mut capture = self.real("gfx1100/gemm-loop")?;
        for rank in 0..1000 {
            capture.run.rank = Some(rank);
            inputs::write(&capture, &self.path(&rank.to_string()))?;
        }
        for command in ["merge -o merged", "report"] {
            let names = |count| (0..count).map(|rank| format!(" {rank}")).collect::<String>();
            let costs =
                self.best_of(3, &[100, 1000].map(|count| format!("{command}{}", names(count))))?;
            let ratio = costs[1].resident_mib / costs[0].resident_mib;
            let label = format!(
                "{command}, {:.1} MiB and {:.2} s",
                costs[1].resident_mib, costs[1].cpu_seconds
            );
            self.judge(label, ratio, ratio <= 1.25);
        }
        Ok(())
    }

    /// Runs the command lines in turn, so that a change in the machine's load meets them all.
    fn best_of(&self, rounds: u32, lines: &[String]) -> Result<Vec<Usage>> {
        let mut best = Vec::<Usage>::new();
        for (index, line) in (0..rounds).flat_map(|_| lines.iter().enumerate()) {
            let mut command = self.command(line);
            // A child that starts without a fork reports our own peak memory as its own.
            if self.caps_heap {
                usage::cap_heap(&mut command, HEAP_MIB);
            }
            let cost = usage::measure(&mut command)?;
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
        let mut command = Command::new(&self.program);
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

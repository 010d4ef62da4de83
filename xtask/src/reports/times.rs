//! What `record --times` costs a program of many small dispatches, and what reading its times costs.

use std::process::Command;

use anyhow::Result;

use super::Bench;
use super::recording::workload;
use super::usage::{self, Usage};

const ROUNDS: u32 = 3;
const DISPATCHES: u32 = 100_000;
const MOST_SLOWDOWN: f64 = 1.2;
/// Three times the dispatches may take this many times the memory.
const MOST_GROWTH: f64 = 1.1;
const READERS: [&str; 4] = [
    "report @ --view kernels",
    "report @",
    "export @ --to csv -o out",
    "export @ --to perfetto -o out/trace",
];

impl Bench {
    pub fn times(&mut self) -> Result<()> {
        let program = workload(1, 1)?;
        let driver = self.release.join("libwavetap_sim_kfd.so");
        // With no passes, each of a dispatch's eight waves stores one value and ends.
        let run = |mut command: Command, dispatches: u32| {
            usage::measure(command.args([&dispatches.to_string(), "0"]), 0)
        };
        let run_alone = || {
            let mut command = Command::new(&program);
            command.env("LD_PRELOAD", &driver).env("HSA_TOOLS_LIB", &driver);
            run(command, DISPATCHES)
        };
        let run_timed = |capture: &str, dispatches: u32| -> Result<Usage> {
            let mut command = self.command(&format!("record --sim --times -o {capture} --"));
            command.arg(&program);
            run(command, dispatches)
        };

        let (mut alone, mut timed) = (run_alone()?, run_timed("timed", DISPATCHES)?);
        for _ in 1..ROUNDS {
            alone = alone.best(run_alone()?);
            timed = timed.best(run_timed("timed", DISPATCHES)?);
        }
        run_timed("usual", 3 * DISPATCHES / 10)?;
        let longer = run_timed("tenfold", 3 * DISPATCHES)?;

        let added_us = (timed.cpu_seconds - alone.cpu_seconds) * 1e6 / f64::from(DISPATCHES);
        println!(
            "--times over {DISPATCHES} small dispatches on a simulated GPU, which alone take {:.2} s and {:.0} MiB;\n\
             it adds {added_us:.2} µs of CPU time to each",
            alone.wall_seconds, alone.resident_mib
        );
        let wall = timed.wall_seconds / alone.wall_seconds;
        self.judge(
            format!("times the wall time (at most {MOST_SLOWDOWN})"),
            wall,
            wall <= MOST_SLOWDOWN,
        );
        self.judge("times the CPU time".to_owned(), timed.cpu_seconds / alone.cpu_seconds, true);
        let growth = longer.resident_mib / timed.resident_mib;
        let label = format!(
            "times its {:.0} MiB, with three times the dispatches (at most {MOST_GROWTH})",
            timed.resident_mib
        );
        self.judge(label, growth, growth <= MOST_GROWTH);
        self.growth("timed dispatches", ["usual", "tenfold"], &READERS)
    }
}

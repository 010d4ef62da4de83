//! The calls of the Rust API and of the C ABI, on the simulated backend.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use wavetap_testkit::workspace_root;

use super::{Bench, STATISTICS, inputs, usage};
use crate::process::{cargo, output, run};

const FRAMES: usize = 2000;
/// A call's figure is its median over this many frames.
const WINDOW: usize = 100;
const CALLS: [&str; 8] =
    ["create", "start", "frame", "stop", "destroy", "collect", "instructions", "log"];

impl Bench {
    pub fn api(&mut self) -> Result<()> {
        let programs = self.frontends()?;
        for (language, program) in &programs {
            let log = output(Command::new(program).args(["frames", &FRAMES.to_string()]))?;
            let kernel = median(&log, "kernel", FRAMES)?;
            println!(
                "{language}: growth of a call from frame {} to frame {FRAMES} (at most 2); then its time,\n\
                 and that as a share of simulating the frame's kernel",
                FRAMES / 10
            );
            for call in CALLS {
                let (early, late) = (median(&log, call, FRAMES / 10)?, median(&log, call, FRAMES)?);
                let label = format!("{:>7.1} us {:>7.2}%  {call}", late / 1e3, late / kernel * 1e2);
                // Rust's gives a copy of the whole log.
                let is_exempt = (*language, call) == ("Rust", "log");
                self.judge(label, late / early, late / early <= 2.0 || is_exempt);
            }
        }

        println!("CPU time to decode, as a multiple of `report {STATISTICS}` (at most 1.25)");
        for mib in [1, 37] {
            inputs::many_dispatches(
                &self.real("gfx950/fp4-gemm-large")?,
                mib,
                &self.path("large"),
            )?;
            let mut least = [f64::INFINITY; 3];
            for _ in 0..10 {
                let frontends = programs.iter().map(|(_, program)| {
                    let mut command = Command::new(program);
                    command.arg("decode").arg(self.path("large"));
                    command
                });
                let report = self.command(&format!("report large {STATISTICS}"));
                for (least, mut command) in least.iter_mut().zip(frontends.chain([report])) {
                    *least = least.min(usage::measure(&mut command, 0)?.cpu_seconds);
                }
            }
            for ((language, _), seconds) in programs.iter().zip(least) {
                let ratio = seconds / least[2];
                self.judge(format!("{language}, {:.0} ms", seconds * 1e3), ratio, ratio <= 1.25);
            }
        }
        Ok(())
    }

    fn frontends(&self) -> Result<[(&'static str, PathBuf); 2]> {
        run(&mut cargo(
            "build --release --package wavetap-capi-full --lib --package wavetap-api --example calls",
        ))?;
        let library = self.path("libwavetap.so.0");
        std::fs::copy(self.release.join("libwavetap_full.so"), &library)?;
        let mut cc = Command::new("cc");
        cc.current_dir(workspace_root());
        cc.args("-O2 -Icapi/include xtask/src/reports/calls.c -Wl,-rpath,$ORIGIN -o".split(' '));
        run(cc.arg(self.path("calls")).arg(library))?;
        Ok([("Rust", self.release.join("examples/calls")), ("C", self.path("calls"))])
    }
}

/// The nanoseconds of `call` in the frames before `end`.
fn median(log: &str, call: &str, end: usize) -> Result<f64> {
    let all = log.lines().filter_map(|line| line.strip_prefix(call)?.trim().parse::<u64>().ok());
    let mut times: Vec<_> = all.skip(end - WINDOW).take(WINDOW).collect();
    times.sort_unstable();
    Ok(*times.get(WINDOW / 2).with_context(|| format!("{call} was not timed"))? as f64)
}

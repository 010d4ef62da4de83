//! What each way of recording costs a HIP program on the simulated driver.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use wavetap_testkit::{build, components};

use super::usage::{self, Usage};
use super::{Bench, TENFOLD};
use crate::process::target_folder;

const ROUNDS: u32 = 3;
const DISPATCHES: [u32; 2] = [500, 5_000];
/// The most that `run` may add to the wall time of the longer program.
const HEALTHY_RUN: f64 = 1.05;
const WAYS: &[&str] = &[
    "run --sim",
    "record --sim --trace",
    "record --sim --hottest 3",
    "record --sim --trace --dispatch 1-1000000",
    "record --sim --samples",
    "record --sim --counters SQ_WAVES,L2CacheHit",
    "record --sim --counters all",
    "record --sim --counters SQ_WAVES,L2CacheHit --interval 10ms",
    "record --sim --frame 0 --frame-marker flip",
    "record --sim --from-start",
    "record --sim --from-start --waves-only",
    "record --sim --kernel stage --consecutive 1000000",
];

impl Bench {
    pub fn recording(&mut self) -> Result<()> {
        let program = workload(1, 1)?;
        let driver = self.release.join("libwavetap_sim_kfd.so");
        let time = |way: Option<&str>, dispatches: u32| {
            let mut command = match way {
                Some(way) => self.command(&format!("{way} -o recorded --")),
                None => Command::new(&program),
            };
            match way {
                Some(_) => command.arg(&program),
                None => command.env("LD_PRELOAD", &driver).env("HSA_TOOLS_LIB", &driver),
            };
            usage::measure(command.args([&dispatches.to_string(), "4"]), 0)
        };
        let mut best = Vec::<[Usage; 2]>::new();
        let ways = || [None].into_iter().chain(WAYS.iter().copied().map(Some)).enumerate();
        for (index, way) in (0..ROUNDS).flat_map(|_| ways()) {
            let costs = [time(way, DISPATCHES[0])?, time(way, DISPATCHES[1])?];
            match best.get_mut(index) {
                Some(best) => *best = [0, 1].map(|size| best[size].best(costs[size])),
                None => best.push(costs),
            }
        }
        let alone = best[0];
        println!(
            "on a simulated GPU, growth from {DISPATCHES:?} dispatches (at most {TENFOLD}); then at each size,\n\
             wall time and CPU time as multiples of the program alone, which takes {:.2?} s",
            alone.map(|cost| cost.wall_seconds)
        );
        for (way, costs) in WAYS.iter().zip(&best[1..]) {
            let wall = [0, 1].map(|size| costs[size].wall_seconds / alone[size].wall_seconds);
            let cpu = [0, 1].map(|size| costs[size].cpu_seconds / alone[size].cpu_seconds);
            let growth = costs[1].cpu_seconds / costs[0].cpu_seconds;
            self.judge(
                format!("wall {wall:5.2?}  CPU {cpu:5.2?}  {way}"),
                growth,
                growth <= TENFOLD && (*way != WAYS[0] || wall[1] <= HEALTHY_RUN),
            );
        }
        let mut self_test = self.command("doctor --self-test --sim");
        self_test.env("ROCM_PATH", components::rocm());
        let seconds = usage::measure(&mut self_test, 0)?.wall_seconds;
        self.judge(
            format!("the self-test, {seconds:.2} s, as a multiple of the shorter program"),
            seconds / alone[0].wall_seconds,
            true,
        );
        Ok(())
    }
}

/// Builds `workload.hip` with this many kernels, and loops in each.
pub fn workload(kernels: u32, loops: u32) -> Result<PathBuf> {
    let source = target_folder().join(format!("workload_{kernels}_{loops}.hip"));
    let sizes = format!("#define KERNELS {kernels}\n#define LOOPS {loops}\n");
    fs::write(&source, sizes + include_str!("workload.hip"))?;
    Ok(build::hip(source, "gfx942"))
}

//! What `wavetap run` costs a program that does not crash.

use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use wavetap_testkit::{build, workspace_root};

use super::process::{cargo, run};

const ROUNDS: usize = 7;

pub fn bench() -> Result<()> {
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let release = workspace_root().join(target).join("release");
    run(&mut cargo("build --release --package wavetap-capi --package wavetap-sim-kfd"))?;
    run(cargo("build --release --package wavetap").env("WAVETAP_INJECTED", &release))?;
    let program = build::hip("cli/tests/recording/faults/programs/healthy.hip", "gfx942");
    let program =
        program.context("this needs clang and ROCm, which `cargo xtask test` installs")?;

    let driver = release.join("libwavetap_sim_kfd.so");
    let mut alone = Command::new(&program);
    alone.env("LD_PRELOAD", &driver).env("HSA_TOOLS_LIB", &driver);
    let mut watched = Command::new(release.join("wavetap"));
    watched.args(["run", "--sim", "--"]).arg(&program);

    let mut least = [[f64::INFINITY; 2]; 2];
    for _ in 0..ROUNDS {
        for (command, least) in [&mut alone, &mut watched].into_iter().zip(&mut least) {
            let [wall, cpu] = time(command)?;
            *least = [least[0].min(wall), least[1].min(cpu)];
        }
    }
    let [alone, watched] = least;
    for (index, clock) in ["wall", "CPU"].into_iter().enumerate() {
        let (alone, watched) = (alone[index], watched[index]);
        println!(
            "{clock:4}  alone {alone:.2} s  under run {watched:.2} s  ratio {:.3}",
            watched / alone
        );
    }
    Ok(())
}

/// The seconds that `command` takes, by the clock and on the processors.
fn time(command: &mut Command) -> Result<[f64; 2]> {
    let (began, used) = (Instant::now(), children_cpu_seconds()?);
    ensure!(command.stdout(Stdio::null()).status()?.success(), "{command:?} failed");
    Ok([began.elapsed().as_secs_f64(), children_cpu_seconds()? - used])
}

/// `cutime` and `cstime` of proc(5), which count hundredths of a second.
fn children_cpu_seconds() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/stat")?;
    let (_, after_name) = status.rsplit_once(')').context("/proc/self/stat has no name")?;
    let ticks = after_name.split_whitespace().skip(13).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / 100.0)
}

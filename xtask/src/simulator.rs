//! The simulator's tasks. `bench-wave` times kernels beside the same work on the host.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use wavetap_testkit::{build, components, workspace_root};

use crate::process::{Forwarded, cargo, optimised_tool, output, run, target_folder};

const SOURCE: &str = "tests/programs/speed/elementwise_speed.hip";
const GEMM: &str = "gemm";
const GEMM_SOURCE: &str = "tests/programs/triton/gemm_speed.py";
const GEMM_ORDER: usize = 1024;
const ROUNDS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Only the kernel of this name, such as `add` or `gemm`.
    kernel: Option<String>,
    /// Take the CPU time of the simulator and the recorder, for a machine that is not idle. It is
    /// counted in ticks of milliseconds, so this suits only large arrays.
    #[arg(long)]
    cpu: bool,
    /// Measure this build of wavetap, such as an earlier one, and build none.
    #[arg(long, value_name = "FILE")]
    wavetap: Option<PathBuf>,
    /// The lengths of the arrays.
    #[arg(long, default_values_t = [1 << 24, 1 << 16])]
    elements: Vec<usize>,
}

pub fn calibrate(forwarded: Forwarded) -> Result<()> {
    run(optimised_tool("wavetap-sim-calibrate")?.args(forwarded.arguments))
}

pub fn bench(arguments: &Args) -> Result<()> {
    let wavetap = match &arguments.wavetap {
        Some(other) => other.canonicalize()?,
        None => {
            run(&mut cargo("build --release --package wavetap"))?;
            target_folder().join("release/wavetap")
        }
    };
    if arguments.kernel.as_deref() != Some(GEMM) {
        let program = build::hip(SOURCE, "gfx942");
        for &elements in &arguments.elements {
            println!("\n{elements} elements, as multiples of the host's time");
            compare(&wavetap, arguments.cpu, elements, |command| {
                command.arg(&program).args([elements, ROUNDS].map(|it| it.to_string()));
                command.args(&arguments.kernel);
            })?;
        }
    }
    if arguments.kernel.as_deref().is_none_or(|kernel| kernel == GEMM) {
        let (python, libraries) = (components::python(), components::rocm().join("lib"));
        println!("\nA Triton GEMM of order {GEMM_ORDER}, as a multiple of one thread of sgemm");
        compare(&wavetap, arguments.cpu, GEMM_ORDER * GEMM_ORDER, |command| {
            command.arg(python.join("bin/python")).arg(workspace_root().join(GEMM_SOURCE));
            command.args([GEMM_ORDER, ROUNDS].map(|it| it.to_string()));
            command.env("OPENBLAS_NUM_THREADS", "1").env("PYTHONDONTWRITEBYTECODE", "1");
            command.env("PYTHONPATH", workspace_root().join("examples/python"));
            command.env("TRITON_LIBHIP_PATH", libraries.join("libamdhip64.so"));
            command.env("LD_LIBRARY_PATH", &libraries);
        })?;
    }
    Ok(())
}

/// Runs a program in each mode, and prints a row for each of its kernels. `add_program` completes the
/// command that starts it.
fn compare(
    wavetap: &Path,
    takes_cpu_time: bool,
    elements: usize,
    add_program: impl Fn(&mut Command),
) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let record = format!("record --sim --dispatch 1-{ROUNDS}");
    let modes =
        ["run --sim", &record].map(|mode| [mode.to_owned(), format!("{mode} --sim-full")]).concat();
    // By kernel: the host's least time in any mode, and the launch's in each.
    let mut times = BTreeMap::<String, (f64, Vec<f64>)>::new();
    for mode in &modes {
        let mut command = Command::new(wavetap);
        command.current_dir(&scratch).args(mode.split(' ')).arg("--");
        add_program(&mut command);
        for line in output(&mut command)?.lines() {
            let (name, [host, clock, cpu]) =
                parse(line).with_context(|| format!("the program printed {line:?}"))?;
            let (least, launches) = times.entry(name.to_owned()).or_insert((host, Vec::new()));
            *least = least.min(host);
            launches.push(if takes_cpu_time { cpu } else { clock });
        }
    }
    println!("kernel          host, ns each      run   record     full   record full");
    for (name, (host, launches)) in times {
        let [run, full, record, both] = [0, 1, 2, 3].map(|mode| launches[mode] / host);
        let each = host * 1e9 / elements as f64;
        println!("{name:16}{each:13.2}{run:9.0}{record:9.0}{full:9.0}{both:14.0}");
    }
    Ok(())
}

fn parse(line: &str) -> Option<(&str, [f64; 3])> {
    let (name, times) = line.split_once(' ')?;
    let times: Vec<f64> = times.split(' ').map(|time| time.parse().ok()).collect::<Option<_>>()?;
    Some((name, times.try_into().ok()?))
}

//! The simulator's tasks. `bench-wave` times a HIP program's kernels beside loops on the host.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result};
use wavetap_testkit::build;

use crate::process::{Forwarded, cargo, optimised_tool, output, run, target_folder};

const SOURCE: &str = "tests/programs/speed/elementwise_speed.hip";
const ROUNDS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Only the kernel of this name.
    kernel: Option<String>,
    /// Take the CPU time of the simulator and the recorder, for a machine that is not idle. It is
    /// counted in ticks of milliseconds, so this suits only large arrays.
    #[arg(long)]
    cpu: bool,
    /// The lengths of the arrays.
    #[arg(long, default_values_t = [1 << 24, 1 << 16])]
    elements: Vec<usize>,
}

pub fn calibrate(forwarded: Forwarded) -> Result<()> {
    run(optimised_tool("wavetap-sim-calibrate")?.args(forwarded.arguments))
}

pub fn bench(arguments: &Args) -> Result<()> {
    run(&mut cargo("build --release --package wavetap"))?;
    let wavetap = target_folder().join("release/wavetap");
    let program = build::hip(SOURCE, "gfx942");
    let scratch = tempfile::tempdir()?;
    let record = format!("record --sim --dispatch 1-{ROUNDS}");
    let modes =
        ["run --sim", &record].map(|mode| [mode.to_owned(), format!("{mode} --sim-full")]).concat();
    for &elements in &arguments.elements {
        // By kernel: the host's least time in any mode, and the launch's in each.
        let mut times = BTreeMap::<String, (f64, Vec<f64>)>::new();
        for mode in &modes {
            let mut command = Command::new(&wavetap);
            command.current_dir(&scratch).args(mode.split(' ')).arg("--").arg(&program);
            command.args([elements, ROUNDS].map(|it| it.to_string())).args(&arguments.kernel);
            for line in output(&mut command)?.lines() {
                let (name, [host, clock, cpu]) =
                    parse(line).with_context(|| format!("the program printed {line:?}"))?;
                let (least, launches) = times.entry(name.to_owned()).or_insert((host, Vec::new()));
                *least = least.min(host);
                launches.push(if arguments.cpu { cpu } else { clock });
            }
        }
        println!("\n{elements} elements, as multiples of the host's time");
        println!("kernel          host, ns each      run   record     full   record full");
        for (name, (host, launches)) in times {
            let [run, full, record, both] = [0, 1, 2, 3].map(|mode| launches[mode] / host);
            let each = host * 1e9 / elements as f64;
            println!("{name:16}{each:13.2}{run:9.0}{record:9.0}{full:9.0}{both:14.0}");
        }
    }
    Ok(())
}

fn parse(line: &str) -> Option<(&str, [f64; 3])> {
    let (name, times) = line.split_once(' ')?;
    let times: Vec<f64> = times.split(' ').map(|time| time.parse().ok()).collect::<Option<_>>()?;
    Some((name, times.try_into().ok()?))
}

//! The interpreter's tasks: its benchmark, and the lints of the HIP and C++ that test it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use wavetap_testkit::{components, workspace_root};

use crate::process::{cargo, run};

const SOURCE_FOLDERS: [&str; 4] = [
    "backends/sim/kernels",
    "sim-gpu/wave/examples/speed",
    "sim-gpu/wave/tests/wave",
    "tests/programs",
];

pub fn bench() -> Result<()> {
    run(&mut cargo("run --quiet --release --package wavetap-sim-wave --example speed"))
}

pub fn lint() -> Result<()> {
    let Some(llvm) = components::llvm() else { return Ok(()) };
    let tool = |name: &str, arguments: &str| {
        let mut command = Command::new(llvm.join("bin").join(name));
        command.current_dir(workspace_root()).args(arguments.split(' '));
        command
    };
    run(tool("clang-format", "--dry-run --Werror").args(sources(&["hip", "cpp", "h"])?))?;
    let flags = "-- -xhip --offload-host-only -nogpuinc -nogpulib -Wall -Itests/programs";
    let mut tidy = tool("clang-tidy", "--quiet --config-file=tests/programs/.clang-tidy");
    run(tidy.args(sources(&["hip", "cpp"])?).args(flags.split(' ')))
}

fn sources(extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for folder in SOURCE_FOLDERS {
        for entry in fs::read_dir(workspace_root().join(folder)).context(folder)? {
            paths.push(PathBuf::from(folder).join(entry?.file_name()));
        }
    }
    paths.retain(|path| extensions.iter().any(|wanted| path.extension() == Some(wanted.as_ref())));
    paths.sort();
    Ok(paths)
}

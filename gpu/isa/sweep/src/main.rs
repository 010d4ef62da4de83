//! `cargo xtask sweep`: lists the instructions that wavetap cannot print, follow or execute.

#![forbid(unsafe_code)]

mod check;
mod encodings;
mod files;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use wavetap_codeobj::CodeObject;
use wavetap_isa::Arch;

use check::Checker;

#[derive(Parser)]
#[command(bin_name = "cargo xtask sweep")]
/// Lists the instructions that wavetap cannot print as LLVM does, follow in a trace, or execute.
struct Arguments {
    /// Code objects, offload bundles, HIP programs and libraries, or folders that hold them.
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// The targets whose code is checked. Only the simulator's three are checked for execution.
    #[arg(long, value_delimiter = ',', default_value = "gfx90a,gfx942,gfx950")]
    targets: Vec<String>,
}

fn main() -> ExitCode {
    match sweep(&Arguments::parse()) {
        Ok(0) => ExitCode::SUCCESS,
        Ok(_) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Prints the findings, and returns how many there are.
fn sweep(arguments: &Arguments) -> Result<usize> {
    let mut checkers = Vec::new();
    for target in &arguments.targets {
        let arch =
            Arch::from_name(target).with_context(|| format!("{target} is no known target"))?;
        checkers.push(Checker::new(arch)?);
    }

    for path in &arguments.paths {
        files::for_each_code_object(path, |file, object: &CodeObject| {
            let arch = object.target().and_then(Arch::from_name);
            match checkers.iter_mut().find(|checker| Some(checker.arch) == arch) {
                Some(checker) => checker.check(file, object),
                None => Ok(()),
            }
        })?;
    }

    let has_code = checkers.iter().any(|checker| checker.instructions > 0);
    ensure!(has_code, "there is no code for {} in these files", arguments.targets.join(", "));
    for checker in &checkers {
        print!("{checker}");
    }
    Ok(checkers.iter().map(Checker::finding_count).sum())
}

//! The decoder's tasks: the comparisons with AMD's, and the drop-in library.

use std::ffi::OsString;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::process::{cargo, run, target_folder};

/// The name that rocprofv3 looks for, which Cargo cannot give a library.
pub const DROPIN_NAME: &str = "librocprof-trace-decoder.so";

/// Arguments for the comparison program, which checks them and prints the help.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Forwarded {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn compare(task: &str, forwarded: Forwarded) -> Result<()> {
    let mut command = cargo("run --quiet --release --package wavetap-decode-compare");
    command.arg("--manifest-path").arg(wavetap_testkit::workspace_root().join("Cargo.toml"));
    run(command.args(["--", task]).args(forwarded.arguments).current_dir(env::current_dir()?))
}

pub fn install_dropin(folder: &Path) -> Result<()> {
    let target = target_folder();
    run(cargo("build --release --package rocprof_trace_decoder --target-dir").arg(&target))?;

    let path = folder.join(DROPIN_NAME);
    let context = || format!("cannot write {}", path.display());
    fs::create_dir_all(folder).with_context(context)?;
    // The library that is already there may be AMD's.
    if path.exists() {
        let kept = folder.join("previous-trace-decoder.so");
        if !kept.exists() {
            fs::rename(&path, &kept).with_context(context)?;
            eprintln!("kept the earlier library as {}", kept.display());
        }
    }
    // A new file, since a running profiler may have the old one mapped.
    let staged = tempfile::NamedTempFile::new_in(folder).with_context(context)?;
    fs::copy(target.join("release/librocprof_trace_decoder.so"), &staged).with_context(context)?;
    staged.persist(&path).with_context(context)?;
    println!("{}", path.display());
    Ok(())
}

//! The decoder's tasks: the comparisons with AMD's, and the drop-in library.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::process::{Forwarded, cargo, optimised_tool, run, target_folder};

/// The name that rocprofv3 looks for, which Cargo cannot give a library.
pub const DROPIN_NAME: &str = "librocprof-trace-decoder.so";

pub fn compare(task: &str, forwarded: Forwarded) -> Result<()> {
    run(optimised_tool("wavetap-decode-compare")?.arg(task).args(forwarded.arguments))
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

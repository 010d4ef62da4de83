//! The program behind `cargo xtask bench` and `cargo xtask peer-check`. It is apart from xtask so
//! that it alone is built with optimisation.

mod bench;
mod check;
mod input;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use wavetap_decode_rig::Library;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time the decoder beside AMD's, on one thread, after checking that their results are equal.
    Bench {
        /// AMD's librocprof-trace-decoder.so.
        #[arg(long, value_name = "PATH")]
        peer: PathBuf,
        /// Only the inputs whose name contains this.
        #[arg(long, default_value = "")]
        only: String,
        /// Captures or att folders, of which the largest buffer is timed. By default, public
        /// captures and generated traces of each generation.
        inputs: Vec<PathBuf>,
    },
    /// Check that AMD's decoder and ours give the same table for each trace of a folder.
    PeerCheck {
        /// AMD's librocprof-trace-decoder.so.
        #[arg(long, value_name = "PATH")]
        peer: PathBuf,
        /// What `rocprofv3 --att` or `wavetap export --to att` left, or a capture.
        folder: PathBuf,
    },
}

fn main() -> ExitCode {
    if let Err(error) = run(Task::parse()) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Bench { peer, only, inputs } => bench::run(&open(&peer)?, &inputs, &only),
        Task::PeerCheck { peer, folder } => check::run(&open(&peer)?, &folder),
    }
}

fn open(peer: &Path) -> Result<Library> {
    // Without a slash in its name, the loader would search the system's folders instead.
    Library::open(&std::path::absolute(peer)?)
        .with_context(|| format!("cannot load AMD's decoder from {}", peer.display()))
}

//! The `wavetap` command line.

mod commands;
mod crash;
mod exit;
mod flags;
mod input;
mod launch;
mod output;
mod typed;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::exit::Exit;

/// Shows where the cycles of an AMD GPU kernel went, instruction by instruction.
#[derive(Parser)]
#[command(name = "wavetap", version, after_help = exit::HELP)]
enum Command {
    /// Trace a matrix multiply on the simulated GPU, and show the result
    Demo(commands::demo::Args),
    /// Run a program and trace its kernels
    Record(Box<commands::record::Args>),
    /// Run a program, and explain it if its GPU crashes
    Run(commands::run::Args),
    /// Show where the cycles of traced kernels went
    Report(commands::report::Args),
    /// Write a capture in another tool's format
    Export(commands::export::Args),
    /// Show what changed between two captures
    Diff(commands::diff::Args),
    /// Join the captures of several processes into one file
    Merge(commands::merge::Args),
    /// Check that this machine can record
    Doctor(commands::doctor::Args),
    /// List the counters that `record --counters` takes
    Counters(commands::counters::Args),
    /// Show on simulated GPUs that a trace started before the runtime never hangs
    Check(commands::check::Args),
    /// Print a script that completes wavetap's arguments in a shell
    Completions(commands::manual::Completions),
    /// Write the manual pages
    Man(commands::manual::Man),
}

impl Command {
    fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Demo(args) => commands::demo::run(args),
            Self::Record(args) => commands::record::run(*args),
            Self::Run(args) => commands::run::run(args),
            Self::Report(args) => commands::report::run(args),
            Self::Export(args) => commands::export::run(args),
            Self::Diff(args) => commands::diff::run(args),
            Self::Merge(args) => commands::merge::run(args),
            Self::Doctor(args) => commands::doctor::run(args),
            Self::Counters(args) => commands::counters::run(args),
            Self::Check(args) => commands::check::run(args),
            Self::Completions(args) => commands::manual::completions(args, Self::command()),
            Self::Man(args) => commands::manual::man(args, Self::command()),
        }
    }
}

fn main() -> ExitCode {
    wavetap_api::launch::serve_as_witness_if_asked();
    let command = commands::record::rocprofv3::translate(std::env::args_os())
        .and_then(|words| Command::try_parse_from(words).map_err(exit::of_usage));
    // Code and source lines are still read from the inputs while the results are printed.
    let watch = wavetap_api::capture::CutWatch::begin();
    let mut outcome = command.and_then(Command::run);
    if let Err(cut) = watch.check() {
        outcome = Err(cut.into());
    }
    outcome.unwrap_or_else(Exit::of_error).into()
}

//! The `wavetap` command line.

mod commands;
mod exit;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;

/// Shows where the cycles of an AMD GPU kernel went, instruction by instruction.
#[derive(Parser)]
#[command(name = "wavetap", version, after_help = exit::HELP)]
enum Command {
    /// Show what a capture holds
    Report(commands::report::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Report(args) => commands::report::run(args),
        }
    }
}

fn main() -> ExitCode {
    Command::parse().run().unwrap_or_else(Exit::of_error).into()
}

//! `wavetap completions` and `wavetap man`: help for the shell and for `man`, from the same text
//! as `--help`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap_complete::Shell;

use crate::exit::Exit;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(wavetap completions bash)
  wavetap completions fish > ~/.config/fish/completions/wavetap.fish")]
pub struct Completions {
    /// The shell that is to read the script
    shell: Shell,
}

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  wavetap man ~/.local/share/man/man1")]
pub struct Man {
    /// Where to write wavetap.1 and a page for each command
    folder: PathBuf,
}

pub fn completions(args: Completions, mut command: clap::Command) -> anyhow::Result<Exit> {
    // The generator panics if it cannot write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "wavetap", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::DONE)
}

pub fn man(Man { folder }: Man, command: clap::Command) -> anyhow::Result<Exit> {
    fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(command, &folder))
        .with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(Exit::DONE)
}

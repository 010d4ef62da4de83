//! Runs other programs.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Cargo, with the words of `arguments`, at the root of the checkout.
pub fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args(arguments.split_whitespace()).current_dir(wavetap_testkit::workspace_root());
    command
}

/// Where Cargo puts what it builds.
pub fn target_folder() -> PathBuf {
    let folder = env::var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from);
    wavetap_testkit::workspace_root().join(folder)
}

/// Runs `command` to its end, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    finish(command.stdout(Stdio::inherit())).map(drop)
}

/// The same, and gives its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8(finish(command.stdout(Stdio::piped()))?)?)
}

fn finish(command: &mut Command) -> Result<Vec<u8>> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    eprintln!("$ {line}");
    let child = command.spawn().with_context(|| format!("cannot start `{line}`"))?;
    let ended = child.wait_with_output()?;
    ensure!(ended.status.success(), "`{line}` failed ({})", ended.status);
    Ok(ended.stdout)
}

//! Runs other programs.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Cargo, with the words of `arguments`, at the root of the checkout.
pub fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args(arguments.split_whitespace()).current_dir(wavetap_testkit::workspace_root());
    command
}

/// Arguments for another program, which checks them and prints the help.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Forwarded {
    #[arg(allow_hyphen_values = true)]
    pub arguments: Vec<OsString>,
}

/// The program of a workspace `package`, built optimised. It runs in the caller's folder, where the
/// paths among its arguments start.
pub fn optimised_tool(package: &str) -> Result<Command> {
    let mut command = cargo(&format!("run --quiet --release --package {package} --manifest-path"));
    command.arg(wavetap_testkit::workspace_root().join("Cargo.toml"));
    command.arg("--").current_dir(env::current_dir()?);
    Ok(command)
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

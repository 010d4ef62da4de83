//! The session on the in-process simulator, which needs no runtime or compiler.

mod check;
mod corners;
mod scripts;
mod transitions;

use std::process::Command;

fn wavetap() -> Command {
    Command::new(wavetap_testkit::build::cargo("--package wavetap", "wavetap"))
}

//! The generated header, and the check on licences.

use std::process::Command;

use anyhow::Result;
use wavetap_testkit::{components, workspace_root};

use crate::process::{cargo, run};

pub fn write_header() -> Result<()> {
    let mut test = cargo("test --package wavetap-capi-full the_header_is_current");
    run(test.env("WAVETAP_REGENERATE", "1"))
}

pub fn lint() -> Result<()> {
    let tools = components::tools();
    let mut deny = Command::new(tools.join("bin/cargo-deny"));
    run(deny
        .current_dir(workspace_root())
        .args("--workspace check licenses bans sources".split(' ')))
}

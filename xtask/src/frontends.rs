//! The generated header, and the checks on the examples and on licences.

use std::process::Command;

use anyhow::Result;
use wavetap_testkit::{components, workspace_root};

use crate::process::{cargo, run};

const C_SOURCES: [&str; 4] = [
    "examples/c/frontend.c",
    "examples/c/on_rocr.c",
    "examples/c/simulated_test.c",
    "capi/full/tests/linking/misuse.c",
];
const C_HEADERS: [&str; 2] = ["examples/c/check.h", "examples/c/frontend.h"];

pub fn write_header() -> Result<()> {
    let mut test = cargo("test --package wavetap-capi-full the_header_is_current");
    run(test.env("WAVETAP_REGENERATE", "1"))
}

pub fn lint() -> Result<()> {
    let tool = |program, arguments: &str| {
        let mut command = Command::new(program);
        command.current_dir(workspace_root()).args(arguments.split(' '));
        command
    };
    if let Some(tools) = components::tools() {
        run(&mut tool(tools.join("bin/cargo-deny"), "--workspace check licenses bans sources"))?;
    }
    let Some((llvm, rocm)) = components::llvm().zip(components::rocm()) else { return Ok(()) };
    run(tool(llvm.join("bin/clang-format"), "--dry-run --Werror").args(C_SOURCES).args(C_HEADERS))?;
    let options = "--quiet --config-file=tests/programs/.clang-tidy --header-filter=examples";
    let mut tidy = tool(llvm.join("bin/clang-tidy"), options);
    tidy.args(C_SOURCES).args("-- -std=c11 -Wall -Icapi/include -Iexamples/c -isystem".split(' '));
    run(tidy.arg(rocm.join("include")))
}

//! The tests of code objects and names, as one program.

mod demangling;
mod excerpts;
mod ids;
mod llvm;
mod names;

use std::fs;
use std::process::Command;

use wavetap_testkit::{components, run, workspace_root};

/// The code object of `variants.hip`, built with further `flags`.
fn variant(target: &str, flags: &str) -> Vec<u8> {
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut clang = Command::new(components::llvm().join("bin/clang++"));
    clang.current_dir(workspace_root()).arg(format!("--offload-arch={target}"));
    clang.args("-xhip -O2 -nogpuinc -nogpulib -Itests/programs".split(' '));
    clang.args(["--offload-device-only", "--no-gpu-bundle-output"]).args(flags.split_whitespace());
    run(clang.arg("gpu/codeobj/tests/codeobj/variants.hip").arg("-o").arg(output.path())).expect(0);
    fs::read(output.path()).unwrap()
}

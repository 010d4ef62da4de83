//! What ROCm 7 and its tools need of the driver. These tests enter the Debian root themselves.

use std::ffi::OsStr;
use std::process::Command;

use wavetap_testkit::{Simulator, build, debian, run};

/// A command that runs `program` in the Debian root, on `simulator`.
fn in_root(simulator: &Simulator, program: impl AsRef<OsStr>) -> Option<Command> {
    // `env` sets the variables inside the root, so that `bwrap` does not load the driver.
    let mut command = debian::root()?.command("env");
    for (name, value) in simulator.command("").get_envs() {
        command.arg([name, value.unwrap_or_default()].join("=".as_ref()));
    }
    command.arg(program);
    Some(command)
}

#[test]
fn hip_starts_and_runs_code_that_needs_sram_ecc() {
    for target in ["gfx90a", "gfx942", "gfx950"] {
        let source = "sim-gpu/kfd/tests/programs/properties.hip";
        let Some(program) = build::hipcc(source, &format!("{target}:sramecc+"), &[]) else {
            return;
        };
        let simulator = Simulator::new().set("TARGET", target);
        let Some(mut command) = in_root(&simulator, program) else { return };
        let output = run(&mut command).expect(0);
        assert_eq!(output.stdout, format!("{target}:sramecc+:xnack- has 4096 KiB of L2\n"));
    }
}

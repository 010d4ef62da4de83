//! What ROCm 7 and its tools need of the driver. These tests enter the Debian root themselves.

use std::ffi::OsStr;
use std::process::Command;

use wavetap_testkit::{Simulator, build, debian, run};

use crate::journal;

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
        let source = "sim-gpu/kfd/tests/programs/rocm7/properties.hip";
        let Some(program) = build::hipcc(source, &format!("{target}:sramecc+"), &[]) else {
            return;
        };
        let simulator = Simulator::new().set("TARGET", target);
        let Some(mut command) = in_root(&simulator, program) else { return };
        let output = run(&mut command).expect(0);
        assert_eq!(output.stdout, format!("{target}:sramecc+:xnack- has 4096 KiB of L2\n"));
    }
}

/// Builds one of our programs with `hipcc`, and expects it to pass its own checks.
fn passes(name: &str, target: &str, libraries: &[&str], simulator: Simulator) {
    let source = format!("sim-gpu/kfd/tests/programs/rocm7/{name}.hip");
    let Some(program) = build::hipcc(source, target, libraries) else { return };
    let simulator = simulator.set("TARGET", target);
    let Some(mut command) = in_root(&simulator, program) else { return };
    run(&mut command).expect(0);
    assert_eq!(journal(&simulator).violations(), []);
}

#[test]
fn rocminfo_lists_the_gpus() {
    let simulator = Simulator::new().set("GPUS", 2);
    let Some(mut command) = in_root(&simulator, "rocminfo") else { return };
    let listing = run(&mut command).expect(0).stdout;
    assert_eq!(listing.matches("amdgcn-amd-amdhsa--gfx942:sramecc+").count(), 2, "{listing}");
}

#[test]
fn managed_variables_and_buffers_work() {
    passes("managed", "gfx942", &[], Simulator::new());
}

#[test]
fn a_cooperative_launch_synchronizes_its_grid() {
    passes("cooperative", "gfx942", &[], Simulator::new());
}

#[test]
fn rocblas_bench_finds_its_gpu_through_rocm_smi() {
    let simulator = Simulator::new();
    let bench = "/usr/libexec/rocm/librocblas5-bench/rocblas-bench";
    let Some(mut command) = in_root(&simulator, bench) else { return };
    command.args("-f axpy -r f32_r -n 256 -i 1 -j 0".split(' '));
    let output = run(&mut command).expect(0).stdout;
    assert!(output.contains("rocblas-Gflops"), "{output}");
}

#[test]
fn rccl_sums_across_two_gpus() {
    passes("all_reduce", "gfx942", &["-lrccl"], Simulator::new().set("GPUS", 2));
}

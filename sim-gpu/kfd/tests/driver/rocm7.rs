//! What ROCm 7 and its tools need of the driver. These tests enter the Debian root themselves.

use std::ffi::OsStr;
use std::process::Command;

use wavetap_testkit::{Simulator, build, debian, needs, run};

use crate::journal;

/// A command that runs `program` in the Debian root, on `simulator`.
fn in_root(simulator: &Simulator, program: impl AsRef<OsStr>) -> Command {
    // `env` sets the variables inside the root, so that `bwrap` does not load the driver.
    let mut command = debian::root().command("env");
    for (name, value) in simulator.command("").get_envs() {
        command.arg([name, value.unwrap_or_default()].join("=".as_ref()));
    }
    command.arg(program);
    command
}

#[needs(rocm7)]
#[test]
fn hip_starts_and_runs_code_that_needs_sram_ecc() {
    for target in ["gfx90a", "gfx942", "gfx950"] {
        let source = "sim-gpu/kfd/tests/programs/rocm7/properties.hip";
        let program = build::hipcc(source, &format!("{target}:sramecc+"), &[]);
        let simulator = Simulator::new().set("TARGET", target);
        let mut command = in_root(&simulator, program);
        let output = run(&mut command).expect(0);
        assert_eq!(output.stdout, format!("{target}:sramecc+:xnack- has 4096 KiB of L2\n"));
    }
}

/// Builds one of our programs with `hipcc`, and expects it to pass its own checks.
fn passes(name: &str, target: &str, libraries: &[&str], simulator: Simulator) {
    let source = format!("sim-gpu/kfd/tests/programs/rocm7/{name}.hip");
    let program = build::hipcc(source, target, libraries);
    let simulator = simulator.set("TARGET", target);
    let mut command = in_root(&simulator, program);
    run(&mut command).expect(0);
    assert_eq!(journal(&simulator).violations(), []);
}

#[needs(rocm7)]
#[test]
fn rocminfo_lists_the_gpus() {
    let simulator = Simulator::new().set("GPUS", 2);
    let mut command = in_root(&simulator, "rocminfo");
    let listing = run(&mut command).expect(0).stdout;
    assert_eq!(listing.matches("amdgcn-amd-amdhsa--gfx942:sramecc+").count(), 2, "{listing}");
}

#[needs(rocm7)]
#[test]
fn managed_variables_and_buffers_work() {
    passes("managed", "gfx942", &[], Simulator::new());
}

#[needs(rocm7)]
#[test]
fn a_cooperative_launch_synchronizes_its_grid() {
    passes("cooperative", "gfx942", &[], Simulator::new());
}

#[needs(rocm7)]
#[test]
fn rocblas_bench_finds_its_gpu_through_rocm_smi() {
    let simulator = Simulator::new();
    let bench = "/usr/libexec/rocm/librocblas5-bench/rocblas-bench";
    let mut command = in_root(&simulator, bench);
    command.args("-f axpy -r f32_r -n 256 -i 1 -j 0".split(' '));
    let output = run(&mut command).expect(0).stdout;
    assert!(output.contains("rocblas-Gflops"), "{output}");
}

#[needs(rocm7)]
#[test]
fn rccl_sums_across_two_gpus() {
    passes("all_reduce", "gfx942", &["-lrccl"], Simulator::new().set("GPUS", 2));
}

//! The self-checking programs of `tests/programs`, whose judge is the CPU.

use wavetap_sim_wave::Arch;
use wavetap_testkit::{components, count};

use crate::hip::{Executable, programs_folder};

/// The targets to compile for, and the GPUs that run each. clang 19 does not know gfx950.
const GFX90A: (&str, &[Arch]) = ("gfx90a", &[Arch::Gfx90a]);
const GFX942: (&str, &[Arch]) = ("gfx942", &[Arch::Gfx942, Arch::Gfx950]);

const PRELOAD: &str = "-O2 -mllvm -amdgpu-kernarg-preload-count=16";

fn check(program: &str, also_in_quick_runs: &[&str]) {
    let Some(llvm) = components::llvm() else { return };
    let source = programs_folder().join(program).with_extension("hip");
    let other_flags = count(also_in_quick_runs, &["-O0", "-O1", "-O3", "-Os"]);
    let others = other_flags.iter().flat_map(|&flags| [(GFX90A, flags), (GFX942, flags)]);
    let soak_only = count(&[][..], &[(GFX90A, "-O2"), (GFX942, PRELOAD)]).iter().copied();

    let mut failures = Vec::new();
    for ((target, archs), flags) in [(GFX942, "-O2")].into_iter().chain(others).chain(soak_only) {
        let executable = Executable::build(&llvm, &source, target, flags);
        let samples = if flags == "-O0" { 256 } else { count(512, 8192) };
        for &arch in archs {
            if let Err(failure) = executable.run(arch, samples) {
                failures.push(format!("{program} {flags} on {}:\n{failure}", arch.name()));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn an_element_wise_kernel_agrees_with_the_cpu() {
    check("elementwise", &["-O0"]);
}

#[test]
fn workgroups_cooperate_through_lds_and_barriers() {
    check("reduce", &[]);
}

#[test]
fn divergent_lanes_each_take_their_own_path() {
    check("divergent", &[]);
}

#[test]
fn launches_from_several_threads_agree_with_the_cpu() {
    check("streams", &[]);
}

#[test]
fn matrix_instructions_agree_with_the_cpu() {
    check("mfma", &["-O1"]);
}

#[test]
fn atomics_agree_with_the_cpu() {
    check("atomics", &[]);
}

#[test]
fn integer_arithmetic_agrees_with_the_cpu() {
    check("integer", &[]);
}

#[test]
fn floating_point_arithmetic_agrees_with_the_cpu() {
    check("floating", &[]);
}

#[test]
fn cross_lane_operations_agree_with_the_cpu() {
    check("cross_lane", &[]);
}

#[test]
fn stacks_calls_and_flat_pointers_agree_with_the_cpu() {
    check("memory", &["-O0"]);
}

#[test]
fn intrinsics_agree_with_their_definitions() {
    check("intrinsics", &[]);
}

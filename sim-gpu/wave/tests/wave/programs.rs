//! The self-checking programs of `tests/programs`, whose judge is the CPU.

use wavetap_sim_wave::Arch;
use wavetap_testkit::{components, count, needs};

use crate::hip::{Executable, programs_folder};

/// A target to compile for, and the GPUs that run its code.
type Target = (&'static str, &'static [Arch]);

const GFX90A: Target = ("gfx90a", &[Arch::Gfx90a]);
const GFX942: Target = ("gfx942", &[Arch::Gfx942, Arch::Gfx950]);
const GFX950: Target = ("gfx950", &[Arch::Gfx950]);

const EVERY_LEVEL: &[&str] = &["-O0", "-O1", "-O2", "-O3", "-Os"];

/// A quick run builds `program` for gfx942 at -O2, and for both targets at `further_levels`.
fn check(program: &str, further_levels: &[&str]) {
    let mut builds = vec![(GFX942, count("-O2", "-O2 -mllvm -amdgpu-kernarg-preload-count=16"))];
    for &level in count(further_levels, EVERY_LEVEL) {
        builds.extend([(GFX90A, level), (GFX942, level)]);
    }
    builds.extend(count(&[][..], EVERY_LEVEL).iter().map(|&level| (GFX950, level)));
    check_builds(program, &builds);
}

/// Each build is a target and the compiler's flags.
fn check_builds(program: &str, builds: &[(Target, &str)]) {
    let llvm = components::llvm();
    let source = programs_folder().join(program).with_extension("hip");
    let mut failures = Vec::new();
    for &((target, archs), flags) in builds {
        let executable = Executable::build(&llvm, &source, target, flags);
        let samples = if flags == "-O0" { 128 } else { count(512, 4096) };
        for &arch in archs {
            if let Err(failure) = executable.run(arch, samples) {
                failures
                    .push(format!("{program} for {target} {flags} on {}:\n{failure}", arch.name()));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[needs(rocm7)]
#[test]
fn an_element_wise_kernel_agrees_with_the_cpu() {
    check("elementwise", &["-O0"]);
}

#[needs(rocm7)]
#[test]
fn workgroups_cooperate_through_lds_and_barriers() {
    check("reduce", &[]);
}

#[needs(rocm7)]
#[test]
fn layers_of_a_network_agree_with_the_cpu() {
    check("layers", &[]);
}

#[needs(rocm7)]
#[test]
fn a_histogram_a_sort_and_a_scan_agree_with_the_cpu() {
    check("algorithms", &[]);
}

#[needs(rocm7)]
#[test]
fn divergent_lanes_each_take_their_own_path() {
    check("divergent", &[]);
}

#[needs(rocm7)]
#[test]
fn launches_from_several_threads_agree_with_the_cpu() {
    check("streams", &[]);
}

#[needs(rocm7)]
#[test]
fn matrix_instructions_agree_with_the_cpu() {
    check("mfma", &["-O1"]);
}

#[needs(rocm7)]
#[test]
fn atomics_agree_with_the_cpu() {
    check("atomics", &[]);
}

#[needs(rocm7)]
#[test]
fn integer_arithmetic_agrees_with_the_cpu() {
    check("integer", &[]);
}

#[needs(rocm7)]
#[test]
fn floating_point_arithmetic_agrees_with_the_cpu() {
    check("floating", &[]);
}

#[needs(rocm7)]
#[test]
fn cross_lane_operations_agree_with_the_cpu() {
    check("cross_lane", &[]);
}

#[needs(rocm7)]
#[test]
fn stacks_calls_and_flat_pointers_agree_with_the_cpu() {
    check("memory", &["-O0"]);
}

#[needs(rocm7)]
#[test]
fn intrinsics_agree_with_their_definitions() {
    check("intrinsics", &[]);
}

#[needs(rocm7)]
#[test]
fn scaled_conversions_agree_with_those_of_amds_headers_for_the_host() {
    check_builds("gfx950/conversions", &[(GFX950, "-O2")]);
}

#[needs(rocm7)]
#[test]
fn scaled_and_sparse_products_and_transposing_reads_agree_with_the_cpu() {
    check_builds("gfx950/matrices", &[(GFX950, "-O2")]);
}

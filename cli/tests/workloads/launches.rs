//! The ways to launch a kernel, other than one by one on a HIP stream.

use wavetap_testkit::{build, needs};

use crate::workload::Workload;

fn passes_and_traces(source: &str, kernels: &[&str]) {
    Workload::from_hip_source(source, &[]).passes_and_traces(kernels);
}

#[needs(rocm7)]
#[test]
fn the_kernels_of_a_graph() {
    passes_and_traces("tests/programs/rocm7/graph.hip", &["add_index", "triple"]);
}

#[needs(rocm7)]
#[test]
fn a_kernel_that_uses_managed_variables() {
    passes_and_traces("sim-gpu/kfd/tests/programs/rocm7/managed.hip", &["double_and_sum"]);
}

#[needs(rocm7)]
#[test]
fn a_cooperative_launch() {
    passes_and_traces("sim-gpu/kfd/tests/programs/rocm7/cooperative.hip", &["rotate"]);
}

#[needs(rocm7)]
#[test]
fn an_opencl_kernel() {
    let program = build::debian_cpp("tests/programs/rocm7/opencl.cpp", &["-lOpenCL"]);
    let workload = Workload::new("gfx942", program);
    workload.passes_and_traces(&["sum_groups"]);
}

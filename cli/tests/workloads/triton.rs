//! Triton from PyPI, which compiles kernels at run time and launches them through Python.

use wavetap_testkit::{components, needs, workspace_root};

use crate::workload::Workload;

fn kernels_agree_with_numpy(target: &str) {
    let prefix = components::python();
    let python = Workload::new(target, prefix.join("bin/python"));
    let profile = python
        .arguments([workspace_root().join("tests/programs/triton/main.py")])
        .variable("PYTHONDONTWRITEBYTECODE", "1")
        .variable("PYTHONPATH", workspace_root().join("examples/python"))
        .passes_and_traces(&["softmax", "layer_norm", "matmul", "attention"]);
    profile.shows_matrix_loop_of("matmul");
    profile.shows_matrix_loop_of("attention");
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn on_gfx942() {
    kernels_agree_with_numpy("gfx942");
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn on_gfx950() {
    kernels_agree_with_numpy("gfx950");
}

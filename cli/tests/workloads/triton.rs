//! Triton from PyPI, which compiles kernels at run time and launches them through Python.

use std::sync::mpsc::{self, TryRecvError};
use std::thread;

use wavetap_testkit::{components, needs, workspace_root};

use crate::workload::Workload;

/// The simulated MI300X runs at 2.1 GHz.
const CYCLES_PER_MILLISECOND: f64 = 2.1e6;

fn script(target: &str, name: &str) -> Workload {
    Workload::new(target, components::python().join("bin/python"))
        .arguments([workspace_root().join("tests/programs/triton").join(name)])
        .variable("PYTHONDONTWRITEBYTECODE", "1")
        .variable("PYTHONPATH", workspace_root().join("examples/python"))
}

fn kernels_agree_with_numpy(target: &str) {
    let profile = script(target, "main.py").passes_and_traces(&[
        "softmax",
        "layer_norm",
        "matmul",
        "attention",
    ]);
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

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn the_autotuner_chooses_alike_on_a_loaded_machine_and_its_times_are_those_of_the_traces() {
    let tuning = script("gfx942", "autotune.py");
    let idle = tuning.passes_under("run");
    let loaded = while_every_core_is_busy(|| tuning.passes_under("run"));
    // An event waits for the slower XCC, so the engines of both are traced.
    let recorded = tuning.passes_under("record --dispatch 2 --se-mask 3");
    assert_eq!(loaded.lines().last(), idle.lines().last());
    assert_eq!(recorded.lines().last(), idle.lines().last());

    let summary = tuning.into_profile().view("summary");
    let (traces, kernels) = (summary["traces"].as_array(), summary["kernels"].as_array());
    let event_times: Vec<f64> = recorded.lines().flat_map(str::parse).collect();
    assert_eq!((event_times.len(), traces.unwrap().len()), (6, 6));
    for (milliseconds, trace) in event_times.iter().zip(traces.unwrap()) {
        let kernel = kernels.unwrap().iter().find(|kernel| kernel["id"] == trace["id"]).unwrap();
        let traced = kernel["duration_cycles"].as_f64().unwrap() / CYCLES_PER_MILLISECOND;
        assert!((milliseconds / traced - 1.0).abs() <= 0.05, "{milliseconds} ms for {traced} ms");
    }
}

fn while_every_core_is_busy<T>(work: impl FnOnce() -> T) -> T {
    // Each thread spins until its sender is dropped, which a panic in `work` does too.
    let mut senders = Vec::new();
    for _ in 0..2 * thread::available_parallelism().unwrap().get() {
        let (sender, receiver) = mpsc::channel::<()>();
        thread::spawn(move || while receiver.try_recv() == Err(TryRecvError::Empty) {});
        senders.push(sender);
    }
    work()
}

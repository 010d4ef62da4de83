//! rocFFT, rocRAND, Thrust and RCCL, through programs that compare their results with the CPU's.

use wavetap_testkit::needs;

use crate::workload::{Workload, of_kernel};

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn rocfft() {
    // One length is a power of two, and the other is a prime, which takes Bluestein's algorithm.
    for (length, kernel) in [("256", "fft_rtc"), ("101", "bluestein")] {
        let source = "tests/programs/rocm7/fft.hip";
        let workload = Workload::from_hip_source(source, &["-lrocfft"]);
        workload.arguments([length]).passes_and_traces(&[kernel]);
    }
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn rocrand() {
    let source = "tests/programs/rocm7/random.hip";
    let workload = Workload::from_hip_source(source, &["-lrocrand"]);
    workload.passes_and_traces(&["uniform_distribution", "normal_distribution"]);
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn thrust() {
    let source = "tests/programs/rocm7/thrust.hip";
    let workload = Workload::from_hip_source(source, &[]);
    workload.passes_and_traces(&["sort", "scan", "reduce"]);
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn rccl_on_two_gpus() {
    let source = "sim-gpu/kfd/tests/programs/rocm7/all_reduce.hip";
    let workload = Workload::from_hip_source(source, &["-lrccl"]);
    let workload = workload.gpus(2).variable("NCCL_SOCKET_IFNAME", "lo");
    let profile = workload.passes_and_traces(&["cclDevKernel"]);
    // The library's code object has about 200 MB, of which 65 MB are debug information.
    assert!(profile.bytes() < 10_000_000, "{} bytes", profile.bytes());
    let summary = profile.view("summary");
    for gpu in [0, 1] {
        let is_traced = of_kernel(&summary["traces"], "cclDevKernel")
            .any(|trace| trace["gpu"] == gpu && trace["instructions"] != 0);
        assert!(is_traced, "GPU {gpu} is not in {:#}", summary["traces"]);
    }
}

use std::path::PathBuf;

use wavetap_sim_gpu::Event;
use wavetap_testkit::{Simulator, build, run};

use crate::journal;

const ABORTED: i32 = 134;
/// HIP 7 returns an error where HIP 6 aborts, unless this says otherwise.
const HIP_ABORTS: [(&str, &str); 1] = [("HIP_SKIP_ABORT_ON_GPU_ERROR", "0")];

fn crash() -> PathBuf {
    build::hip("sim-gpu/kfd/tests/programs/crash.hip", "gfx942")
}

fn probe_tool() -> PathBuf {
    build::hsa("sim-gpu/kfd/tests/programs/probe_tool.cpp", &["-shared", "-fPIC"])
}

#[test]
fn the_runtime_aborts_with_its_own_message_for_each_crash() {
    let program = crash();
    for (kind, message) in [
        ("null", "on address (nil). Reason: Page not present"),
        ("freed", "Memory access fault by GPU node-1"),
        ("trap", "HSA_STATUS_ERROR_EXCEPTION"),
        ("illegal", "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION"),
    ] {
        let output =
            run(Simulator::new().command(&program).arg(kind).envs(HIP_ABORTS)).expect(ABORTED);
        assert!(output.stderr.contains(message), "{kind}: {}", output.stderr);
    }
}

#[test]
fn saved_waves_appear_only_on_request_and_by_either_way() {
    let (program, tool) = (crash(), probe_tool());
    let output = run(Simulator::new().tool(tool).command(program).arg("null").envs(HIP_ABORTS))
        .expect(ABORTED);
    // Two of the three workgroups are on the first XCC.
    assert_eq!(output.stdout, "waves: 0, 2, 2\n");
}

/// How many samples the GPU took, how many the tool got, and how many it was told were lost.
fn samples(faults: &str, reading: &str) -> [u64; 3] {
    let program = build::hip("sim-gpu/kfd/tests/programs/features.hip", "gfx942");
    let simulator = Simulator::new().set("FAULTS", faults).tool(probe_tool());
    let output =
        run(simulator.command(program).arg("chain").env("PROBE_SAMPLES", reading)).expect(0);
    let (delivered, lost) =
        output.stdout.split_once("samples: ").unwrap().1.split_once(' ').unwrap();
    let journal = journal(&simulator);
    assert_eq!(journal.violations(), []);
    let taken = journal.events().find_map(|event| match event {
        Event::SamplingStopped { samples, .. } => Some(*samples),
        _ => None,
    });
    [taken.unwrap(), delivered.parse().unwrap(), lost.trim().parse().unwrap()]
}

#[test]
fn every_sample_reaches_a_tool_through_the_runtimes_small_buffers() {
    let [taken, delivered, lost] = samples("", "prompt");
    assert!(taken > 500, "{taken}");
    assert_eq!([delivered, lost], [taken, 0]);
}

#[test]
fn a_late_reader_loses_samples_and_is_told() {
    let [taken, delivered, lost] = samples("sample-overflow", "late");
    // The runtime's count of lost samples is a lower bound.
    assert!(lost > 0 && delivered + lost <= taken, "{taken} {delivered} {lost}");
}

/// The answers are those of `kfd_pc_sampling.c` in AMD's packaged driver.
#[test]
fn the_sampling_ioctl_refuses_what_the_real_driver_refuses() {
    let source = "sim-gpu/kfd/tests/programs/sampler_errors.cpp";
    let program = build::hsa(source, &[]);
    let output = run(&mut Simulator::new().command(program)).expect(0);
    let expected = [
        "too short: EOPNOTSUPP",
        "no power of two: EINVAL",
        "two settings: EINVAL",
        "first: ok",
        "another interval: EEXIST",
        "stop before start: EALREADY",
        "destroy: ok",
        "second: ok",
        "the first's id: EINVAL",
    ];
    assert_eq!(output.stdout.lines().collect::<Vec<_>>(), expected);
}

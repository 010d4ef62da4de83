//! `wavetap doctor`, with and without a driver to find.

use std::fs;

use wavetap_import::open_input;
use wavetap_testkit::{Finished, Simulator, components, count, run};

use crate::rig::{Rig, WAVETAP};

/// Runs `doctor` with the simulated driver preloaded, which it takes for a real one.
fn doctor(simulator: Simulator, variables: &[(&str, &str)]) -> Finished {
    let mut command = simulator.command(WAVETAP);
    command.arg("doctor").env("ROCM_PATH", components::rocm()).envs(variables.iter().copied());
    run(&mut command)
}

fn self_test_rig() -> Rig {
    Rig::new("none".into()).with("ROCM_PATH", components::rocm().display())
}

#[test]
fn a_sound_machine_passes_and_each_fault_gets_its_remedy() {
    let sound = doctor(Simulator::new().set("GPUS", 2), &[]).expect(0).stdout;
    assert!(sound.contains("GPU 1             gfx942, 4 compute units"), "{sound}");

    for (faults, variables, remedy) in [
        ("unknown-target", &[][..], "use --sim, or one of these GPUs"),
        ("hidden-gpu", &[], "give the container"),
        ("", &[("ROCR_VISIBLE_DEVICES", "")], "unset it"),
        ("", &[("ROCP_TOOL_LIBRARIES", "tool.so")], "unset ROCP_TOOL_LIBRARIES"),
    ] {
        let text = doctor(Simulator::new().set("FAULTS", faults), variables).expect(1).stdout;
        assert!(text.contains(&format!("remedy: {remedy}")), "{text}");
    }
}

#[test]
fn gfx942_needs_firmware_186() {
    for (target, firmware, status) in
        [("gfx942", 185, 1), ("gfx942", 186, 0), ("gfx942", 0x8000 + 177, 1), ("gfx90a", 90, 0)]
    {
        let simulator =
            Simulator::new().set("TARGET", target).set("FAULTS", format!("firmware={firmware}"));
        let text = doctor(simulator, &[]).expect(status).stdout;
        assert_eq!(text.contains("FAIL  GPU 0 firmware"), status == 1, "{text}");
    }
}

#[test]
fn a_gpu_that_the_container_lacks_is_not_checked() {
    for fault in ["hidden-gpu@0", "denied-gpu@0"] {
        let simulator = Simulator::new().set("GPUS", 2).set("FAULTS", fault);
        let text = doctor(simulator, &[]).expect(0).stdout;
        assert!(text.contains("ok    GPU 0") && !text.contains("GPU 1"), "{text}");
    }
}

#[test]
fn an_integrated_gpu_is_left_alone_even_if_it_comes_first() {
    let (rig, rocm) = (self_test_rig(), components::rocm());
    let machine = || Simulator::new().set("GPUS", 2).set("FAULTS", "unknown-target@0");
    let text = doctor(machine(), &[]).expect(0).stdout;
    assert!(text.contains("gfx1036 is not supported, and wavetap leaves it alone"), "{text}");

    let simulator = machine();
    let mut command = simulator.command(WAVETAP);
    command.current_dir(&rig.folder).env("ROCM_PATH", rocm).args(["doctor", "--self-test"]);
    // Sampling is not judged here: the interval for a real GPU outlasts the simulated workload.
    let text = run(&mut command).stdout;
    for step in ["no recording", "dispatch trace", "start before init", "counters"] {
        assert!(text.contains(&format!("ok    {step}")), "{text}");
    }
    let journal = wavetap_sim_gpu::Journal::parse(&simulator.journal()).unwrap();
    assert!(journal.programmed(1) && !journal.programmed(0));
}

#[test]
fn the_self_test_passes_every_time() {
    let rig = self_test_rig();
    for _ in 0..count(1, 20) {
        let text = run(&mut rig.wavetap("doctor --self-test --sim")).expect(0).stdout;
        assert_eq!(text.matches("recorded whole").count(), 4, "{text}");
    }
}

#[test]
fn the_self_tests_file_holds_what_explains_a_failure_and_only_what_was_shown() {
    let rig = self_test_rig();
    let text = run(&mut rig.wavetap("doctor --self-test --sim")).expect(0).stdout;
    assert_eq!(rig.captures_in("."), ["self-test.wavetap"]);
    let mut processes = open_input(&rig.path("self-test.wavetap")).unwrap();
    let transcript = processes.pop().unwrap().run.command.join("\n");
    assert_eq!(processes[0].traces.len(), 3);
    assert_eq!(processes[2].counts.len(), 3);
    assert!(processes[3].samples.iter().any(|samples| samples.valid() > 0));
    assert!(processes.iter().all(|process| !process.transitions.is_empty()));

    assert!(text.starts_with(&transcript), "{transcript}");
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    for needed in [
        kernel.trim(),
        "KFD 1.17",
        "libhsa-runtime64.so.1.",
        "libamdhip64.so.",
        "fw_version=192",
        "simd_count=16",
        "$ wavetap record --sim --from-start",
        "wrote 0.wavetap",
    ] {
        assert!(transcript.contains(needed), "no {needed:?} in {transcript}");
    }

    let file = fs::read(rig.path("self-test.wavetap")).unwrap();
    let file = String::from_utf8_lossy(&file);
    for private in [WAVETAP, "GPU-0000000000001000", "unique_id"] {
        assert!(!file.contains(private), "{private}");
    }
    assert!(processes.iter().all(|process| process.run.host.is_empty()));
}

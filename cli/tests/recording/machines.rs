//! Several GPUs, unusable ones, busy ones and hung ones.

use std::time::Duration;

use wavetap_capture::Status;
use wavetap_testkit::{Running, Simulator, run};

use crate::life::SET_UP;
use crate::rig::{Rig, WAVETAP};

#[test]
fn f17_results_name_the_gpu_and_others_are_untouched() {
    for (variables, script, gpu, simulated) in [
        (&[][..], "gpu 2", 2, 2),
        (&[("ROCR_VISIBLE_DEVICES", "3,1")], "gpu 0", 0, 3),
        (&[("ROCR_VISIBLE_DEVICES", "3,1"), ("HIP_VISIBLE_DEVICES", "1")], "gpu 0", 1, 1),
        (&[("ROCR_VISIBLE_DEVICES", "GPU-0000000000001002")], "gpu 0", 0, 2),
    ] {
        let rig = variables.iter().fold(Rig::hip(), |rig, (name, value)| rig.with(name, value));
        let recorded =
            rig.record("--sim-gpus 4", &format!("{script} launch alpha check")).ran_clean();
        assert_eq!(recorded.traces()[0].gpu, gpu);
        assert_eq!(recorded.capture().gpus[&gpu].uuid, format!("GPU-{:016x}", 0x1000 + simulated));
        assert!((0..4).all(|other| recorded.journal().programmed(other) == (other == simulated)));
    }
}

#[test]
fn f17_one_kernel_on_several_gpus_is_traced_on_each_that_was_asked_for() {
    let rig = Rig::hip();
    let script = "gpu 0 launch alpha check gpu 1 launch alpha check gpu 2 launch alpha check";
    let recorded = rig.record("--sim-gpus 3 --gpu 0,2", script).ran_clean();
    assert_eq!(recorded.traces().iter().map(|trace| trace.gpu).collect::<Vec<_>>(), [0, 2]);
    rig.record("--sim-gpus 3 --gpu 1", "launch alpha check").exits(3).says("give --gpu 0");
}

#[test]
fn f17_f18_what_cannot_work_is_refused_in_one_line_before_the_program_runs() {
    for (visible, options, words) in [
        ("3,1", "--gpu 2", "give --gpu from 0 to 1"),
        ("", "", "hides every GPU"),
        ("0", "--se-mask 0", "--se-mask"),
        ("0", "--se-mask 0xf0", "(0x3)"),
        ("0", "--simd-mask 0", "--simd-mask"),
        ("0", "--target-cu 16", "the highest is 15"),
        ("0", "--target-cu 2", "there is no compute unit 2: a shader engine has units 0 to 1"),
        ("0", "--times --frame 0", "add --trace"),
        ("0", "--times --waves-only", "need --trace"),
        ("0", "--sys-trace", "--times"),
        ("0", "-i jobs.yaml", "on the command line"),
        ("0", "--buffer-size 4KiB", "need at least"),
        ("0", "--buffer-size 1TiB", "take at most"),
        ("0", "--kernel (", "--kernel"),
        ("0", "--dispatch 0", "count from 1"),
        ("0", "--sim=gfx1100 --simd-mask 3", "must be 1, 2, 4 or 8"),
        ("0", "--sim=gfx803", "the targets are gfx900"),
    ] {
        let rig = Rig::new("echo".into()).with("ROCR_VISIBLE_DEVICES", visible);
        let finished =
            rig.record(&format!("--sim-gpus 4 {options}"), "ran").exits(2).says(words).finished;
        assert_eq!(
            (finished.stdout.as_str(), finished.stderr.lines().count()),
            ("", 1),
            "{finished:?}"
        );
        assert!(rig.captures_in(".").is_empty());
    }
}

#[test]
fn without_a_gpu_the_error_mentions_the_simulator() {
    let rig = Rig::new("true".into());
    let finished = run(&mut rig.wavetap("record -- true"));
    let has_gpu = std::path::Path::new("/dev/kfd").exists();
    assert_eq!(finished.status == 2 && finished.stderr.contains("--sim"), !has_gpu, "{finished:?}");
}

#[test]
fn f18_an_unknown_gpu_does_not_spoil_a_good_one() {
    let rig = Rig::hsa();
    let script = format!("{SET_UP} launch sync check");
    let recorded =
        rig.record("--from-start --sim-gpus 2 --sim-faults unknown-target@1", &script).ran_clean();
    let capture = recorded.capture();
    let unusable = capture.traces.iter().find(|trace| trace.gpu == 1).unwrap();
    assert!(unusable.shortfalls[0].to_string().contains("which wavetap cannot program"));
    assert!(!recorded.journal().programmed(1));
}

#[test]
fn a_container_with_only_the_second_gpu_traces_and_samples_it() {
    let rig = Rig::hip();
    for fault in ["hidden-gpu", "denied-gpu"] {
        let machine = format!("--sim-gpus 2 --sim-faults {fault}@0");
        let traced = rig.record(&machine, "launch alpha check").ran_clean();
        assert!(traced.journal().programmed(1) && !traced.journal().programmed(0));
        let script = "repeat 20 { launch alpha } check";
        rig.record(&format!("{machine} --samples"), script).exits(0).has_status(Status::Complete);
    }
}

#[test]
fn the_launcher_does_not_count_a_gpu_that_the_container_lacks() {
    let rig = Rig::new("true".into());
    for fault in ["hidden-gpu@0", "denied-gpu@0"] {
        rig.record(&format!("--sim-gpus 2 --sim-faults {fault} --gpu 1"), "")
            .exits(2)
            .says("the program will see no GPU 1");

        // With the driver preloaded into the launcher, it takes the path for a real machine.
        let simulator = Simulator::new().set("GPUS", 2).set("FAULTS", fault);
        let mut launcher = simulator.command(WAVETAP);
        launcher.current_dir(&rig.folder).args(["record", "--gpu", "1", "--", "true"]);
        rig.finish(&mut launcher).exits(2).says("the program will see no GPU 1");
    }
}

#[test]
fn a_gpu_that_is_given_another_name_still_gets_its_own_packets() {
    let rig = Rig::hsa().with("HSA_OVERRIDE_GFX_VERSION", "11.0.0");
    let recorded = rig.record("--sim=gfx1030 --from-start", "init").left_hardware_in_order();
    assert_eq!(recorded.capture().gpus[&0].target, "gfx1030");
    assert_eq!(recorded.journal().trace_starts(0), 1);

    // Owners of a GPU that ROCm does not support give it the name of one that it does.
    let rig = rig.with("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
    let recorded = rig.record("--sim-faults unknown-target --from-start", "init");
    assert!(!recorded.journal().programmed(0));
    assert_eq!(recorded.capture().gpus[&0].target, "gfx1036");
}

#[test]
fn f19_a_second_context_is_refused_and_the_first_is_not_disturbed() {
    let rig = Rig::hip();
    let recorded =
        rig.record("--from-start", "init device-context try-start launch alpha check").ran_clean();
    assert!(recorded.finished.stdout.contains("another context is tracing that GPU"));
    assert_eq!(recorded.journal().trace_starts(0), 1);
}

#[test]
fn f20_a_wedged_gpu_gives_a_message_and_earlier_traces_survive() {
    let rig = Rig::hsa();
    for (fault, action) in
        [("start-hangs=2", "start its trace"), ("stop-hangs=2", "stop its trace")]
    {
        let options = format!("--deadline 1 --dispatch 1-2 --sim-faults {fault}");
        // The GPU is gone for good, so the program must not wait for it.
        let recorded =
            rig.record(&options, &format!("{SET_UP} launch sync launch sleep 2000 say survived"));
        let recorded = recorded
            .exits(3)
            .says(&format!("GPU 0 did not {action} within 1 s"))
            .has_status(Status::Invalid);
        assert_eq!(recorded.finished.stdout, "survived\n");
        assert!(recorded.decoded("waves")[0] > 0);
    }
}

#[test]
fn f20_an_endless_kernel_is_the_programs_own_affair() {
    let rig = Rig::hsa();
    let script = "init prepare load kernels.co await_flag queue launch sync";
    let mut running =
        Running::start(rig.recorder("--deadline 1").arg(&rig.program).args(script.split(' ')));
    assert!(running.wait(Duration::from_secs(3)).is_none());
    run(std::process::Command::new("sh").args(["-c", &format!("kill {}", running.id())])).expect(0);
    assert!(!running.finish().expect(143).stderr.contains("hung"));
}

#[test]
fn the_oldest_runtime_traces_and_counts_and_says_that_it_cannot_sample() {
    // That runtime cannot load what ROCm 7's compiler builds. The run outside the root tests it.
    if wavetap_testkit::debian::is_inside() {
        return;
    }
    let runtime = wavetap_testkit::components::oldest_rocr();
    let rig = Rig::hsa();
    let line = format!(
        "LD_PRELOAD=\"$LD_PRELOAD {}\" $PROGRAM init prepare load kernels.co alpha queue launch sync check",
        runtime.display()
    );
    rig.record_shell("", &line).ran_clean().traced(&[("alpha", 1)]);
    rig.record_shell("--from-start", &line).ran_clean();
    rig.record_shell("--counters SQ_WAVES", &line).exits(0).has_status(Status::Complete);
    rig.record_shell("--samples", &line).exits(3).says("this runtime cannot sample");
}

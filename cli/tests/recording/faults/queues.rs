//! Queue errors: traps, illegal instructions and packets that the GPU refuses.

use insta::assert_snapshot;
use wavetap_testkit::{build, workspace_root};

use super::{ABORTED, Scene, steady};

fn plain_hsa() -> Scene {
    let scene = Scene::with(build::hsa("cli/tests/recording/faults/programs/packets.cpp", &[]));
    let code = workspace_root().join("backends/sim/kernels/matmul.hsaco");
    std::fs::copy(code, scene.folder.path().join("code")).unwrap();
    scene
}

#[test]
fn a_trap_names_the_one_of_three_dispatches_that_raised_it() {
    let scene = Scene::new("gfx942");
    let report = scene.crash("trap");
    // How many of the other waves have ended by then depends on timing.
    let lines: Vec<_> = report.lines().filter(|line| !line.starts_with("Not at fault")).collect();
    assert_snapshot!(lines.join("\n").replace("by 2 waves", "by 1 wave"));
}

#[test]
fn a_failed_assertion_gets_the_line_that_made_it() {
    let scene = Scene::new("gfx942");
    assert_snapshot!(scene.crash("assert"));
}

#[test]
fn a_stack_overflow_is_named_with_the_size_of_the_stack() {
    for target in ["gfx90a", "gfx942"] {
        let scene = Scene::new(target);
        let crash =
            |how| scene.run(&format!("run --sim={target} -- ./program {how}"), ABORTED).stderr;
        // HIP gives a kernel that recurses 1,024 bytes, unless the program asks for more.
        for (how, size) in [("deep", "1,024"), ("deep-with-room", "4,096")] {
            let report = crash(how);
            let headline = format!("Stack overflow on GPU 0: a work-item's stack has {size} bytes");
            assert!(report.contains(&headline), "{target}: {report}");
            assert!(report.contains("Each call of descend("), "{target}: {report}");
        }
        // The function's array alone has 256 bytes.
        let overflow = &scene.json()["sites"][0]["stack_overflow"];
        assert!((256..320).contains(&overflow["frame_bytes"].as_u64().unwrap()), "{overflow}");
        assert!(overflow["used_bytes"].as_u64() > Some(4096), "{overflow}");

        let report = crash("shallow-overrun");
        assert!(report.contains("past the end of") && !report.contains("overflow"), "{report}");
    }
}

#[test]
fn an_illegal_instruction_gets_its_line() {
    let scene = Scene::new("gfx942");
    assert_snapshot!(scene.crash("illegal"));
}

#[test]
fn a_reset_after_a_hang_names_the_kernel_that_was_running() {
    let scene = Scene::new("gfx942");
    let hang = "run --sim --sim-faults reset-after=1000 -- ./program hang";
    assert_snapshot!(steady(&scene.run(hang, ABORTED).stderr));
}

#[test]
fn a_refused_packet_is_explained_and_the_runtimes_default_still_aborts() {
    let scene = plain_hsa();
    for how in ["lds", "workgroup", "type"] {
        assert_snapshot!(how, scene.crash(&format!("code {how}")));
    }
}

#[test]
fn the_programs_own_callback_runs_and_decides_its_end() {
    let scene = plain_hsa();
    let ran = scene.run("run --sim -- ./program code lds callback", 7);
    assert_eq!(ran.stdout, "callback: 0x1003 from my queue\n");
    assert!(steady(&ran.stderr).contains("The packet is dispatch 1 of matmul"), "{}", ran.stderr);
}

#[test]
fn with_no_callback_and_no_message_the_program_goes_on() {
    let scene = plain_hsa();
    let ran = scene.run("HSA_ENABLE_QUEUE_FAULT_MESSAGE=0 run --sim -- ./program code lds", 0);
    assert_eq!(steady(&ran.stderr), "");
}

//! Each trigger captures exactly the dispatches that were meant.

use wavetap_capture::Status;
use wavetap_testkit::build;

use crate::rig::{Recorded, Rig};

/// Each launch has two waves on the traced unit.
const WAVES: u64 = 2;

/// The frames that were traced, and the dispatches in them all.
#[track_caller]
fn assert_frames(recorded: Recorded, frames: &[u64], dispatches: &[u64]) {
    let recorded = recorded.ran_clean();
    assert_eq!(
        recorded.traces().iter().filter_map(|trace| trace.frame).collect::<Vec<_>>(),
        frames
    );
    assert_eq!(recorded.capture().dispatches.keys().copied().collect::<Vec<_>>(), dispatches);
    assert_eq!(recorded.decoded("waves").iter().sum::<u64>(), WAVES * dispatches.len() as u64);
}

#[test]
fn a_range_selects_what_is_launched_inside_it() {
    let rig = Rig::hip();
    for inside in [
        "push step launch alpha push inner launch beta pop pop",
        "range step { launch alpha launch beta }",
    ] {
        let script =
            format!("repeat 3 {{ launch alpha push other launch present pop {inside} }} check");
        rig.record("--range step", &script).ran_clean().traced(&[("alpha", 3), ("beta", 4)]);
        rig.record("--range step --dispatch 3", &script)
            .ran_clean()
            .traced(&[("alpha", 11), ("beta", 12)]);
    }
}

#[test]
fn roctx_is_heard_through_a_handle_from_dlopen_and_its_library_still_gets_each_call() {
    let rig = Rig::hip();
    let library = build::hsa("tests/programs/scenarios/roctx_library.cpp", &["-shared", "-fPIC"]);
    let script = format!(
        "roctx-from {} launch alpha resume launch alpha push step launch beta pop check",
        library.display()
    );
    let in_range = rig.record("--range step", &script).ran_clean().traced(&[("beta", 3)]);
    assert_eq!(in_range.finished.stdout, "resumed\npushed step\npopped\nchecked\n");
    rig.record("--paused", &script).ran_clean().traced(&[("alpha", 2), ("beta", 3)]);
}

#[test]
fn consecutive_dispatches_share_a_trace_that_begins_at_the_selected_one() {
    let rig = Rig::hip();
    let script = "repeat 3 { launch alpha launch beta stream 1 launch present stream 0 launch present } check";
    for (selection, traces, dispatches) in [
        ("beta --att-consecutive-kernels 3", 1, &[2, 3, 4][..]),
        ("beta --consecutive 2 --dispatch 1,3", 2, &[2, 3, 10, 11]),
        // The second begins the count anew.
        ("beta --consecutive 5 --dispatch 1-2", 1, &[2, 3, 4, 5, 6, 7, 8, 9, 10]),
        // The program ends first.
        ("beta --consecutive 99 --dispatch 3", 1, &[10, 11, 12]),
    ] {
        let recorded = rig.record(&format!("--serialize-all --kernel {selection}"), script);
        assert_eq!(recorded.traces().len(), traces, "{selection}");
        assert_frames(recorded, &[], dispatches);
    }
}

#[test]
fn a_frame_waits_for_earlier_work_that_one_of_its_streams_stands_behind() {
    let rig = Rig::hip();
    let script = "stream 1 launch alpha stream 2 launch alpha sync \
        stream 1 rounds 100000 repeat 3 { launch churn } \
        frame stream 2 launch alpha stream 1 launch beta frame check";
    assert_frames(rig.record("--frame 0", script), &[0], &[6, 7]);
}

#[test]
fn a_queue_that_is_destroyed_under_its_work_cuts_that_frame_and_no_other() {
    let rig = Rig::hsa();
    let script = "init prepare queue load kernels.co alpha frame launch sync \
        load kernels.co await_flag launch sleep 200 destroy-queue \
        queue load kernels.co alpha frame launch sync frame wait _exit 0";
    let recorded = rig.record("--frame 0-1", script).exits(3);
    let frames: Vec<_> = recorded.traces().iter().map(|it| (it.frame, it.status())).collect();
    assert_eq!(frames, [(Some(0), Status::Truncated), (Some(1), Status::Complete)]);
}

#[test]
fn pause_and_resume_bound_the_recording() {
    let rig = Rig::hip();
    let script =
        "launch alpha pause launch beta resume launch alpha launch beta pause launch present check";
    rig.record("--dispatch 1-", script).ran_clean().traced(&[
        ("alpha", 1),
        ("alpha", 3),
        ("beta", 4),
    ]);
    rig.record("--paused", script).ran_clean().traced(&[("alpha", 3), ("beta", 4)]);
}

#[test]
fn f07_a_file_or_a_signal_fires_again_and_again() {
    let rig = Rig::hip();
    for (option, fire) in [
        ("--trigger-file go", "touch go"),
        ("--trigger-signal USR1", "raise 10"),
        ("--trigger-signal SIGUSR2", "signal-parent 12 sleep 500"),
    ] {
        let script = format!(
            "repeat 3 {{ repeat 5 {{ launch alpha }} {fire} }} repeat 5 {{ launch alpha }} check"
        );
        rig.record(option, &script).ran_clean().traced(&[
            ("alpha", 6),
            ("alpha", 11),
            ("alpha", 16),
        ]);
        assert!(!rig.path("go").exists());
    }
}

#[test]
fn a_frame_lies_between_two_boundaries_of_any_kind() {
    let rig = Rig::hip();
    let frames = |boundary| format!("repeat 5 {{ launch alpha launch beta {boundary} }} check");
    assert_frames(
        rig.record("--frame 1 --frame-marker present", &frames("launch present")),
        &[1],
        &[7, 8, 9],
    );
    assert_frames(rig.record("--frame 0 --frame-marker flip", &frames("mark flip")), &[0], &[3, 4]);
    assert_frames(rig.record("--frame 2-3", &frames("frame")), &[2, 3], &[7, 8, 9, 10]);
}

#[test]
fn a_frame_takes_in_every_stream_and_survives_waits_inside_it() {
    let rig = Rig::hip();
    let frame = "stream 1 launch alpha record-event stream 2 await-event launch beta sync launch beta frame";
    assert_frames(
        rig.record("--frame 1", &format!("repeat 4 {{ {frame} }} check")),
        &[1],
        &[7, 8, 9],
    );
}

#[test]
fn a_trigger_takes_the_next_whole_frame() {
    let rig = Rig::hip();
    let script = "repeat 2 { launch alpha mark flip launch alpha touch go launch alpha mark flip launch beta mark flip } check";
    assert_frames(rig.record("--trigger-file go --frame-marker flip", script), &[1, 4], &[4, 8]);
}

#[test]
fn a_trigger_that_never_fires_says_what_was_seen() {
    let rig = Rig::hip();
    let script = "push warmup launch alpha pop mark flip launch alpha mark flip mark flip launch alpha check";
    for (options, reason, remedy) in [
        ("--range step", "no range named \"step\"", "flip, warmup"),
        ("--trigger-file go", "the trigger file go never fired", "these ran: alpha"),
        ("--frame 9 --frame-marker flip", "passed 3 frame boundaries", "an earlier frame"),
        ("--frame 0 --frame-marker swap", "passed 0 frame boundaries", "flip, warmup, alpha"),
        ("--frame 1 --frame-marker flip", "no kernel was launched in frame 1", "another frame"),
        ("--paused", "never resumed", "roctxProfilerResume"),
    ] {
        rig.record(options, script).exits(3).says(reason).says(remedy).has_status(Status::Empty);
    }
    let unfinished =
        rig.record("--frame 2 --frame-marker flip", script).exits(3).says("frame 2 had not ended");
    assert!(unfinished.has_status(Status::Truncated).instructions() > 0);
}

//! The program's queues: bursts, dependencies, and their coming and going.

use std::collections::BTreeSet;

use wavetap_capture::{RecordingError, Status};
use wavetap_testkit::count;

use crate::life::SET_UP;
use crate::rig::{Recorded, Rig};

fn lost_isolation(recorded: &Recorded) -> bool {
    recorded
        .traces()
        .iter()
        .any(|trace| trace.shortfalls.contains(&RecordingError::IsolationLost.into()))
}

#[test]
fn f08_batches_run_once_at_every_offset_of_a_small_ring() {
    let rig = Rig::hsa();
    // One round moves the ring on by 129 slots, and holds 105 dispatches.
    let rounds = count(4, 64);
    let script =
        format!("{SET_UP} repeat {rounds} {{ batch 1 batch 63 batch 64 launch sync }} check");
    let recorded = rig.record("--dispatch 1-110,300-302 --buffer-size 1MiB", &script).ran_clean();
    assert_eq!(recorded.traces().len(), 113);
}

#[test]
fn f08_graphs_and_long_backlogs_run_once() {
    let rig = Rig::hip();
    let (nodes, replays, backlog) = count((100, 3, 1_000), (1_000, 20, 10_000));
    let graph = format!("stream 1 graph {replays} {{ repeat {nodes} {{ launch alpha }} }} check");
    let last = nodes * replays;
    assert_eq!(
        rig.record(&format!("--kernel alpha --dispatch 1,{nodes},{last}"), &graph)
            .ran_clean()
            .traces()
            .len(),
        3
    );
    let burst = format!("repeat {backlog} {{ launch alpha }} check");
    rig.record(&format!("--dispatch 2,{backlog}"), &burst)
        .ran_clean()
        .traced(&[("alpha", 2), ("alpha", backlog)]);
}

#[test]
fn f09_a_stream_that_waits_for_an_event_never_holds_the_turn() {
    let rig = Rig::hip();
    let script = "stream 1 callback { sleep 300 } launch alpha record-event stream 2 await-event launch beta check";
    let recorded = rig.record("", script).ran_clean().traced(&[("alpha", 1), ("beta", 2)]);
    assert!(!lost_isolation(&recorded));
}

#[test]
fn f09_kernels_that_need_each_other_are_released_at_a_deadline() {
    let rig = Rig::hip();
    let script = "stream 2 stream 1 launch await_flag sleep 200 stream 2 launch set_flag check";
    // Five seconds of polling fill the usual buffer, if the simulator is about as fast as a GPU.
    for filter in count(&[""][..], &["", "--kernel await"]) {
        let options = format!("--buffer-size 512MiB {filter}");
        assert!(lost_isolation(
            &rig.record(options.trim_end(), script).ran_clean().says("isolation was lost")
        ));
    }
}

#[test]
fn f09_other_streams_are_kept_out_of_a_trace() {
    let rig = Rig::hip();
    let script =
        "stream 2 stream 1 rounds 2000 launch churn stream 2 repeat 20 { fill launch beta } check";
    let recorded = rig.record("--kernel churn", script).ran_clean();
    assert!(recorded.decoded("waves") == [2] && !lost_isolation(&recorded));
}

#[test]
fn f09_a_copy_that_waits_for_the_traced_kernel_does_not_block_the_read_out() {
    let rig = Rig::hip();
    rig.record("--dispatch 1-3", "repeat 3 { launch alpha download } check").ran_clean();
}

#[test]
fn f10_starts_and_stops_race_launches_on_four_threads() {
    let (rig, cycles) = (Rig::hsa(), count(40, 1_000));
    let launcher = format!("thread {{ queue repeat {cycles} {{ launch sync }} }}")
        .repeat(4)
        .replace("}t", "} t");
    for context in ["device-context", "dispatch-context 1000000"] {
        let script = format!(
            "{context} {SET_UP} {launcher} repeat {cycles} {{ start sleep 1 stop }} join check"
        );
        let recorded = rig.record("--manual", &script).left_hardware_in_order();
        assert_eq!(recorded.finished.stdout, "checked\n", "{:?}", recorded.finished);
        let (journal, capture) = (recorded.journal(), recorded.capture());
        assert_eq!(
            (journal.trace_starts(0), journal.trace_stops(0)),
            (capture.traces.len(), capture.traces.len())
        );
        assert!(capture.shortfalls.is_empty() && !capture.traces.is_empty());
    }
}

#[test]
fn f10_a_selected_dispatch_is_followed_past_the_stop_and_an_idle_window_says_so() {
    let rig = Rig::hip();
    let script = "dispatch-context 0 start rounds 2000 launch churn stop destroy check";
    rig.record("--manual", script).ran_clean().traced(&[("churn", 1)]);
    let idle = rig.record("--manual", "device-context launch alpha sync start stop check");
    idle.exits(3).says("no kernel ran on GPU 0 between start and stop");
}

#[test]
fn f11_queues_come_and_go_and_each_is_new() {
    let (rig, queues) = (Rig::hsa(), count(15, 1_000));
    let churn =
        format!("thread {{ repeat {queues} {{ queue launch sync destroy-queue }} }} ").repeat(4);
    let recorded = rig
        .record("--dispatch 1- --buffer-size 1MiB", &format!("{SET_UP} {churn} join check"))
        .ran_clean();
    let distinct: BTreeSet<_> =
        recorded.capture().dispatches.values().map(|dispatch| dispatch.queue).collect();
    assert_eq!((recorded.traces().len(), distinct.len()), (4 * queues, 4 * queues));
}

#[test]
fn f11_a_queue_can_be_destroyed_under_its_dispatch_and_a_device_reset() {
    let rig = Rig::hsa();
    let script =
        "init prepare load kernels.co await_flag queue launch sleep 200 destroy-queue say survived";
    let recorded =
        rig.record("", script).exits(3).has_status(Status::Truncated).left_hardware_in_order();
    assert_eq!(recorded.finished.stdout, "survived\n");
    let rig = Rig::hip();
    rig.record("", "launch alpha check reset launch beta check")
        .ran_clean()
        .traced(&[("alpha", 1), ("beta", 2)]);
}

#[test]
fn cooperative_launches_are_recorded_like_any_other() {
    let rig = Rig::hip();
    let script = "launch alpha launch-cooperative beta stream 1 launch-cooperative present check";
    rig.record("", script).ran_clean().traced(&[("alpha", 1), ("beta", 2), ("present", 3)]);
}

#[test]
fn the_cooperative_queue_is_shared_and_outlives_each_of_its_users() {
    let rig = Rig::hsa();
    let user = "cooperative-queue launch sync destroy-queue";
    let life = format!(
        "init prepare load kernels.co alpha {user} cooperative-queue thread {{ {user} }} join \
         launch sync destroy-queue check shut-down"
    );
    let recorded = rig.record("--dispatch 1-", &format!("repeat 2 {{ {life} }}")).ran_clean();
    assert_eq!(recorded.traces().len(), 6);
}

//! For how long the program is held, and what is on disk when it goes on.

use wavetap_capture::Status;
use wavetap_sim_gpu::Event;
use wavetap_testkit::count;

use crate::life::SET_UP;
use crate::rig::Rig;

/// The session's first deadline for a dispatch, in milliseconds.
const DEADLINE_MS: i64 = 5_000;

#[test]
fn f09_a_kernel_that_polls_while_another_stream_works_costs_one_wait() {
    let rig = Rig::hip();
    let rounds = "repeat 4 { launch alpha launch beta sync-stream }";
    let script = format!(
        "stream 2 launch present sync stream 1 blocks 1 launch await_flag sleep 100 stream 2 \
         launch present launch alpha sync-stream say-ms {rounds} launch set_flag check say-ms"
    );
    for options in count(&["--counters SQ_WAVES"][..], &["--counters SQ_WAVES", "--dispatch 1-"]) {
        let recorded = rig.record(options, &script).left_hardware_in_order();
        let [after_first_round, at_end] = recorded.numbers()[..] else {
            panic!("{:?}", recorded.finished)
        };
        // Each of the nine later dispatches once waited for a deadline of its own.
        assert!(at_end - after_first_round < 4 * DEADLINE_MS, "{options}");
        assert_eq!(recorded.capture().dispatches.len(), 13, "{options}");
    }
}

#[test]
fn f05_a_frame_is_on_disk_before_the_program_sees_it_end() {
    let rig = Rig::hip();
    for _ in 0..count(2, 16) {
        for (marker, boundary) in [("present", "launch present"), ("flip", "mark flip")] {
            let script = format!("{boundary} launch alpha launch alpha {boundary} sync _exit 0");
            let recorded = rig.record(&format!("--frame 0 --frame-marker {marker}"), &script);
            let statuses: Vec<_> = recorded.traces().iter().map(|trace| trace.status()).collect();
            assert_eq!(statuses, [Status::Complete], "{marker}");
        }
    }
}

#[test]
fn f10_a_context_can_be_replaced_again_and_again_while_another_thread_launches() {
    let rig = Rig::hip();
    let cycle = "dispatch-context 1000000 start sleep 5 stop destroy";
    let launcher = "thread { repeat 300 { launch alpha sync } }";
    let script = format!("launch alpha sync {launcher} repeat 50 {{ {cycle} }} join check");
    let recorded = rig.record("--manual", &script).left_hardware_in_order();
    assert_eq!(recorded.finished.stdout, "checked\n", "{:?}", recorded.finished);
    assert!(recorded.traces().iter().all(|trace| trace.status() == Status::Complete));
}

/// The simulated clock runs on while the GPU waits for the host, as a real one does.
#[test]
fn cycle_counters_hold_the_dispatch_and_no_wait_for_the_host() {
    // The packets around the dispatch take a step of 256 cycles each. The host needs 100,000.
    const MOST_CYCLES_OF_PACKETS: u64 = 5_000;
    let rig = Rig::hip();
    let recorded =
        rig.record("--counters GRBM_COUNT,GRBM_GUI_ACTIVE", "repeat 20 { launch alpha } check");
    let (journal, capture) = (recorded.journal(), recorded.exits(0).capture());
    let (mut started_at, mut longest) = (0, 0);
    for event in journal.events() {
        match *event {
            Event::DispatchStarted { cycle, .. } => started_at = cycle,
            Event::DispatchEnded { cycle, .. } => longest = longest.max(cycle - started_at),
            _ => {}
        }
    }
    let xccs = u64::from(capture.gpus[&0].xccs);
    assert_eq!(capture.counts.len(), 20);
    for (name, value) in capture.counts.iter().flat_map(|counts| &counts.values) {
        assert!(value / xccs < longest + MOST_CYCLES_OF_PACKETS, "{name} is {value}");
    }
}

#[test]
fn the_drivers_lock_is_taken_once_for_all_of_a_contexts_dispatches() {
    let rig = Rig::hip();
    let script = "repeat 5 { launch alpha sync pause resume } check";
    let recorded = rig.record("--counters SQ_WAVES", script).exits(0).left_hardware_in_order();
    let locks = recorded.journal().events().filter(|it| **it == Event::CountersLocked).count();
    assert_eq!((recorded.capture().counts.len(), locks), (5, 1));
}

/// The driver has one lock for a package, and answers `EALREADY` for its second partition.
#[test]
fn every_partition_of_a_package_is_counted() {
    let rig = Rig::hip();
    let options = "--sim-gpus 2 --sim-faults partition --counters SQ_WAVES";
    let script = "gpu 0 launch alpha sync gpu 1 launch alpha sync";
    let capture = rig.record(options, script).exits(0).left_hardware_in_order().capture();
    assert_eq!(capture.counts.len(), 2);
    assert!(capture.counts.iter().all(|counts| counts.values[0].1 > 0));
}

#[test]
fn rdna_is_counted_in_a_stable_power_state_which_is_undone_afterwards() {
    let rig = Rig::hsa_for("gfx1100");
    let options = "--sim=gfx1100 --counters GRBM_COUNT,SQ_WAVES";
    let script = &format!("{SET_UP} launch sync launch sync");
    let recorded = rig.record(options, script).exits(0).says("stable power state");
    let mut states = Vec::new();
    for event in recorded.journal().events() {
        if let Event::PowerState { is_stable } = *event {
            states.push(is_stable);
        }
    }
    assert_eq!(states, [true, false]);
    let counts = recorded.capture().counts;
    assert!(counts.len() == 2 && counts.iter().all(|counts| counts.values[0].1 > 0));

    let refused = format!("{options} --sim-faults power-errno=1");
    rig.record(&refused, script).exits(3).says("profile_standard");
}

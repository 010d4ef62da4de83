//! Programs that launch further ahead than a queue's ring holds.

use std::time::Duration;

use wavetap_testkit::{Running, count};

use crate::rig::Rig;

const LOAD: &str = "init prepare load kernels.co alpha";

/// `wavetap run`, and `record` with each service.
const COMMANDS: [&str; 4] =
    ["run --sim", "record --sim", "record --sim --samples", "record --sim --counters SQ_WAVES"];

/// Runs `script` under each command, and has the program check that each launch ran once.
fn ends_under_each_command(rig: &Rig, script: &str) {
    for command in COMMANDS {
        let mut wavetap = rig.wavetap(&format!("{command} --"));
        wavetap.arg(&rig.program).args(script.split(' ')).env_remove("WAVETAP_SIM_JOURNAL");
        let finished = Running::start(&mut wavetap).wait(Duration::from_secs(count(180, 3600)));
        let finished = finished.unwrap_or_else(|| panic!("`{command}` hung"));
        assert_eq!(
            (finished.status, &*finished.stdout),
            (0, "checked\n"),
            "{command}: {finished:?}"
        );
    }
}

/// ROCr 7.2 overran a buffer when more than 256 packets had piled up across the end of the ring.
#[test]
fn f08_launches_that_pile_up_across_the_end_of_the_ring_run_once() {
    let rig = Rig::hsa();
    let pile_up = "close-gate thread { sleep 300 open-gate } repeat 1300 { launch } join";
    ends_under_each_command(
        &rig,
        &format!("{LOAD} queue-of 512 repeat 256 {{ launch }} sync {pile_up} sync check"),
    );
}

#[test]
fn f08_a_held_hip_stream_takes_any_number_of_launches() {
    let rig = Rig::hip();
    let launches = count(4_000, 1_000_000);
    let held = format!("callback {{ sleep 1000 }} repeat {launches} {{ launch alpha }}");
    ends_under_each_command(&rig, &format!("stream 1 launch alpha sync blocks 1 {held} check"));
}

/// Our packets fill the hardware's ring long before the program's own would have.
#[test]
fn f08_a_ring_can_be_filled_behind_a_gate_that_the_same_thread_opens_later() {
    let rig = Rig::hsa();
    let script = format!("{LOAD} queue close-gate repeat 63 {{ launch }} open-gate sync check");
    ends_under_each_command(&rig, &script);
    assert_eq!(rig.record("--dispatch 1- --buffer-size 1MiB", &script).traces().len(), 63);
}

#[test]
fn f08_a_launch_behind_a_full_ring_belongs_to_the_range_in_which_it_was_made() {
    let rig = Rig::hsa();
    let in_range = "push step repeat 62 { launch } pop";
    let script = format!("{LOAD} queue close-gate {in_range} launch open-gate sync check");
    let recorded = rig.record("--range step --dispatch 1- --buffer-size 1MiB", &script).ran_clean();
    assert!(recorded.capture().dispatches.keys().copied().eq(1..=62));
}

use wavetap_testkit::{Simulator, run};

use crate::{barriers, journal};

#[test]
fn the_runtime_sees_each_target_in_both_sizes() {
    let program = barriers();
    let mut machines = vec![
        ("gfx942", 0, "2 XCCs, 2 engines, 4 CUs"),
        ("gfx942", 1, "8 XCCs, 32 engines, 304 CUs"),
        ("gfx90a", 0, "1 XCCs, 2 engines, 4 CUs"),
        ("gfx90a", 1, "1 XCCs, 8 engines, 104 CUs"),
        ("gfx900", 1, "1 XCCs, 4 engines, 64 CUs"),
        ("gfx1030", 1, "1 XCCs, 4 engines, 80 CUs"),
        ("gfx1100", 1, "1 XCCs, 6 engines, 96 CUs"),
        ("gfx1200", 0, "1 XCCs, 2 engines, 16 CUs"),
        ("gfx1201", 1, "1 XCCs, 4 engines, 64 CUs"),
    ];
    // ROCr 6.3.3 does not know gfx950.
    if wavetap_testkit::debian::is_inside() {
        machines.push(("gfx950", 1, "8 XCCs, 32 engines, 256 CUs"));
    }
    for (target, full, expected) in machines {
        let simulator = Simulator::new().set("TARGET", target).set("FULL", full);
        let output = run(simulator.command(&program).env("FILL_AND_COPY", "1")).expect(0);
        assert_eq!(output.stdout, format!("{target}: {expected}\n"));
        // Debian builds ROCr with assertions, so it counts the signals that are left at its end.
        assert!(output.stderr.lines().all(|line| line.contains("Resource leak")), "{output:?}");
    }
}

#[test]
fn the_runtime_restarts_on_eight_gpus() {
    let program = barriers();
    let simulator = Simulator::new().set("GPUS", 8);
    let output = run(simulator.command(program).arg("5")).expect(0);
    assert_eq!(output.stdout.lines().count(), 40);
    assert_eq!(journal(&simulator).violations(), []);
}

#[test]
fn an_unknown_target_can_stand_beside_a_good_one() {
    let program = barriers();
    let simulator = Simulator::new().set("GPUS", 2).set("FAULTS", "unknown-target@1");
    let output = run(&mut simulator.command(program)).expect(0);
    let names: Vec<_> = output.stdout.lines().flat_map(|line| line.split(':').next()).collect();
    assert_eq!(names, ["gfx942", "gfx1036"]);
}

#[test]
fn a_bad_setting_is_named_and_leaves_no_gpu() {
    let program = barriers();
    for (name, value) in [("TARGET", "gfx1"), ("GPUS", "0"), ("FULL", "yes"), ("FAULTS", "fire")] {
        let output = run(&mut Simulator::new().set(name, value).command(&program)).expect(2);
        assert!(
            output.stderr.starts_with(&format!("wavetap: WAVETAP_SIM_{name} is")),
            "{output:?}"
        );
    }
}

//! A trace is never silently empty, cut or tied to the wrong code.

use wavetap_capture::Status;
use wavetap_testkit::run;

use crate::life::SET_UP;
use crate::rig::Rig;

/// Enough to fill the smallest buffer.
const LONG: &str = "rounds 30000 launch churn";

#[test]
fn f12_each_kind_of_empty_trace_has_its_own_reason() {
    let rig = Rig::hip();
    for (options, script, reason, remedy) in [
        (
            "--kernel alpha --target-cu 1",
            "blocks 1 launch alpha",
            "no wave ran on compute unit 1",
            "--target-cu 0",
        ),
        (
            "--kernel gemm",
            "launch alpha launch beta",
            "no kernel matches \"gemm\"",
            "--kernel; these ran: alpha, beta",
        ),
        (
            "--dispatch 500",
            "repeat 300 { launch alpha }",
            "more than 300 times",
            "--dispatch from 1 to 300",
        ),
        ("", "init", "launched no kernel", "a program that launches"),
        ("", "fill", "only the runtime's own kernels", "--kernel rocclr"),
    ] {
        rig.record(options, &format!("{script} sync"))
            .exits(3)
            .says(reason)
            .says(remedy)
            .has_status(Status::Empty);
        let report = run(&mut rig.wavetap("report capture.wavetap")).expect(3);
        assert!(report.stderr.contains(reason) && !report.stdout.contains("latency"), "{report:?}");
    }
}

#[test]
fn f12_the_unit_is_one_that_exists_and_that_the_queue_may_use() {
    let rig = Rig::hip();
    let fused =
        rig.record("--kernel alpha --sim-faults fused-unit=1", "launch alpha check").ran_clean();
    assert_eq!(fused.traces()[0].settings.target_cu, 0);
    let masked =
        rig.record("--kernel alpha", "masked-stream 2 launch alpha check").ran_clean().traces()[0]
            .settings;
    assert_eq!((masked.target_cu, masked.se_mask), (0, 0b10));
}

#[test]
fn f13_a_full_buffer_is_truncated_and_the_next_trace_is_whole() {
    let rig = Rig::hip();
    let recorded = rig.record("--buffer-size 380KiB", &format!("{LONG} launch alpha check"));
    let recorded =
        recorded.exits(3).says("shader engine 0 filled its trace buffer").says("--buffer-size");
    let report = recorded.report();
    assert_eq!(
        [&report["traces"][0]["status"], &report["traces"][1]["status"]],
        ["truncated", "complete"]
    );
    assert!(recorded.decoded("instructions")[0] > 10_000);
    run(&mut rig.wavetap("export capture.wavetap --to att -o exported")).expect(3);
}

#[test]
fn f13_lost_data_a_wrong_write_pointer_and_a_write_error_are_named() {
    let rig = Rig::hip();
    for (fault, status, reason) in [
        ("lost-data", Status::Truncated, "lost trace packets"),
        ("write-pointer", Status::Invalid, "padding"),
        ("write-error", Status::Invalid, "could not write its trace buffer"),
    ] {
        let recorded =
            rig.record(&format!("--sim-faults {fault}"), "rounds 500 launch churn check");
        let recorded = recorded.exits(3).says(reason).has_status(status);
        assert_eq!(recorded.report()["status"], status.to_string());
    }
}

#[test]
fn f15_code_at_a_reused_address_is_told_apart() {
    let rig = Rig::hsa();
    for options in ["", "--from-start"] {
        // The runtime picks the addresses, so a run may happen to keep the two apart.
        assert!((0..20).any(|_| alternate_code_objects(&rig, options)), "no address was reused");
    }
}

/// Checks a run that loads two code objects in turn, and says whether they shared an address.
fn alternate_code_objects(rig: &Rig, options: &str) -> bool {
    let round = ["other.co other", "other.co other", "kernels.co alpha"];
    let round = round.map(|code| format!("unload load {code} launch sync")).join(" ");
    let script = format!("{SET_UP} repeat 6 {{ {round} }} check");
    let capture = rig.record(options, &script).ran_clean().capture();

    let report = rig.report("capture.wavetap");
    for (name, waves, source) in [("alpha", 12, "kernels.h:"), ("other", 24, "other.hip:")] {
        let mut kernels = report["kernels"].as_array().unwrap().iter();
        let kernel = kernels.find(|kernel| kernel["kernel"] == name).unwrap();
        assert_eq!(kernel["traced_waves"], waves);
        assert!(kernel["hotspots"].to_string().contains(source), "{kernel}");
    }
    let places = |kernel: &'static str| {
        let dispatches = capture.dispatches.values().filter(move |it| it.kernel == kernel);
        let objects = dispatches.map(|it| &capture.code[&it.code_object.unwrap()].object);
        objects.map(|object| object.load_base..object.load_base + object.load_size)
    };
    places("alpha").any(|a| places("other").any(|b| a.start < b.end && b.start < a.end))
}

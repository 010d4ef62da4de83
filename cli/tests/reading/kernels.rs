//! `--view kernels`, and the same table at the head of the summary.

use std::fs;

use serde_json::json;
use wavetap_api::capture::{DispatchTime, Run, TimedKernel, Times, Writer};

use crate::Desk;

/// `steady` runs 5 times for 1 µs. `traced` runs 3 times for 0.5 µs, of which tracing stretched one.
fn desk_with_times() -> Desk {
    let mut writer = Writer::new(Vec::new(), &Run::default()).unwrap();
    for (number, name) in [(1, "_Z6tracedv"), (2, "steady")] {
        writer
            .timed_kernel(&TimedKernel { number, kernel: name.into(), ..Default::default() })
            .unwrap();
    }
    let durations = [(1, 90_000), (1, 500), (1, 500)].into_iter().chain([(2, 1000); 5]);
    let dispatch = |((kernel, ns), id)| DispatchTime {
        id,
        kernel,
        start_ns: id * 100_000,
        end_ns: id * 100_000 + ns,
        is_disturbed: id == 1,
        ..DispatchTime::default()
    };
    let dispatches = durations.zip(1..).map(dispatch).collect();
    writer.times(&Times { dispatches, ..Times::default() }).unwrap();
    let desk = Desk::new();
    fs::write(desk.path("run.wavetap"), writer.finish().unwrap()).unwrap();
    desk
}

#[test]
fn kernels_rank_by_time_and_a_traced_dispatch_does_not_change_that() {
    let desk = desk_with_times();
    let report = desk.json("report run.wavetap --view kernels", 0);
    let row = |it: &serde_json::Value| {
        json!([it["kernel"], it["dispatches"], it["total_ns"], it["median_ns"]])
    };
    let rows: Vec<_> = report["kernels"].as_array().unwrap().iter().map(row).collect();
    assert_eq!(rows, [json!(["steady", 5, 5000, 1000.0]), json!(["traced()", 3, 1500, 500.0])]);

    let text = desk.run("report run.wavetap --view kernels", 0).stdout;
    assert!(
        text.starts_with("steady costs most: 76.9% of the 6.50 µs that 2 kernels took"),
        "{text}"
    );
    assert!(text.contains("For 1 dispatch that tracing") && text.contains("--hottest 3"), "{text}");
    assert_eq!(desk.run("report run.wavetap", 0).stdout, text);
}

#[test]
fn filters_choose_among_timed_dispatches_or_say_what_there_is() {
    let desk = desk_with_times();
    assert_eq!(desk.json("report run.wavetap --view kernels --kernel traced", 0)["total_ns"], 1500);
    assert_eq!(desk.json("report run.wavetap --view kernels --dispatch-id 4", 0)["total_ns"], 1000);
    let missed = desk.run("report run.wavetap --view kernels --kernel gemm", 3).stderr;
    assert!(missed.contains("traced, steady"), "{missed}");
    assert!(desk.run("report run.wavetap --view loops", 3).stderr.contains("--trace"));
}

#[test]
fn without_times_kernels_rank_by_the_cycles_of_their_traces() {
    let desk = Desk::with_simulated_traces();
    let report = desk.json("report simulated/three.wavetap --view kernels", 0);
    let summary = desk.json("report simulated/three.wavetap", 0);
    let (kernel, traced) = (&report["kernels"][0], &summary["kernels"][0]);
    assert_eq!((&report["ranked_by"], &kernel["dispatches"]), (&json!("cycles"), &json!(3)));
    assert!(kernel["total_ns"].is_null() && kernel["duration_cycles"].as_f64() > Some(0.0));
    assert_eq!(
        (&kernel["id"], &kernel["duration_cycles"]),
        (&traced["id"], &traced["duration_cycles"])
    );
}

//! Several captures at once: `diff`, `merge`, and `report` over many.

use std::fs;

use wavetap_testkit::needs;

use crate::{Desk, assert_says};

const SIMULATED: &str = "simulated/one";
/// Two real builds of one kernel.
const SMALL: &str = "captures/gfx950/fp4-gemm";
const LARGE: &str = "captures/gfx950/fp4-gemm-large";
/// Two real runs of one code object, which they load under different ids.
const ALONE: &str = "captures/gfx1100/gemm-loop";
const THIRD: &str = "captures/gfx1100/gemm-three";

#[test]
fn a_capture_against_itself_is_empty() {
    let desk = Desk::with_simulated_traces();
    let same = desk.run("diff simulated/one simulated/one --fail-above 0", 0);
    assert_eq!(same.stdout, "No difference in 1 kernel.\nStatus: complete\n");
}

#[needs(corpus)]
#[test]
fn the_threshold_decides_the_exit_status() {
    let desk = Desk::new();
    let change =
        |line: &str| desk.json(line, 0)["kernels"][0]["gate"]["change"].as_f64().unwrap() * 100.0;
    let (forward, backward) = (format!("diff {SMALL} {LARGE}"), format!("diff {LARGE} {SMALL}"));
    let (slower, faster) =
        if change(&forward) > 0.0 { (forward, backward) } else { (backward, forward) };
    let percent = change(&slower);

    desk.run(&format!("{slower} --fail-above {}%", percent * 1.01), 0);
    desk.run(&format!("{faster} --fail-above 0"), 0);
    let failed = desk.run(&format!("{slower} --fail-above {}", percent * 0.99), 1);
    assert_says(&failed.stderr, &["_gemm_afp4_wfp4_kernel slowed by"]);
}

#[needs(corpus)]
#[test]
fn different_gpus_are_not_comparable_and_never_pass() {
    let desk = Desk::new();
    let diff = desk.json(&format!("diff {ALONE} captures/gfx1200/gemm-loop --fail-above 1000"), 3);
    assert_eq!([&diff["comparable"], &diff["regression"]], [false, false]);
    assert!(diff["reason"].as_str().unwrap().contains("gfx1100 and the other on gfx1201"));
}

#[needs(corpus)]
#[test]
fn the_same_code_is_joined_by_content_and_a_merge_changes_no_total() {
    let desk = Desk::new();
    let kernels =
        |inputs: &str| desk.json(&format!("report {inputs} --kernel ^r_"), 0)["kernels"].clone();
    let (alone, third, both) =
        (kernels(ALONE), kernels(THIRD), kernels(&format!("{ALONE} {THIRD}")));
    assert_eq!(both.as_array().unwrap().len(), 1);
    for field in ["hits", "latency", "stall", "idle", "traced_waves"] {
        let [alone, third] = [&alone, &third].map(|kernels| kernels[0][field].as_u64().unwrap());
        assert_eq!(both[0][field], alone + third);
    }
    let mean = |kernels: &serde_json::Value| kernels[0]["wave_cycles"]["median"].as_f64();
    let slowest =
        format!("The slowest is input {}", if mean(&alone) > mean(&third) { 1 } else { 2 });
    assert!(both[0]["sentences"].to_string().contains(&slowest));

    desk.run(&format!("merge {ALONE} {THIRD} -o both.wavetap"), 0);
    assert_eq!(kernels("both.wavetap"), both);
}

#[test]
fn a_capture_given_twice_counts_once_even_inside_a_merge() {
    let desk = Desk::with_simulated_traces();
    desk.run(&format!("merge {SIMULATED} -o one.wavetap"), 0);
    fs::copy(desk.path("one.wavetap"), desk.path("copy.wavetap")).unwrap();
    assert!(
        desk.run("merge one.wavetap copy.wavetap -o one.wavetap", 0).stderr.contains("counts once")
    );
    assert_eq!(desk.table(&format!("one.wavetap {SIMULATED}"), 0), desk.table(SIMULATED, 0));
}

#[test]
fn a_damaged_input_is_named_and_the_rest_are_used() {
    let desk = Desk::with_simulated_traces();
    fs::write(desk.path("broken.wavetap"), "not a capture").unwrap();
    let merged = desk.run(&format!("merge broken.wavetap {SIMULATED} -o some.wavetap"), 3);
    assert!(merged.stderr.contains("cannot read broken.wavetap"));
    for inputs in ["some.wavetap".to_owned(), format!("broken.wavetap {SIMULATED}")] {
        assert_eq!(desk.table(&inputs, 3), desk.table(SIMULATED, 0));
        assert_says(&desk.run(&format!("report {inputs}"), 3).stderr, &["broken.wavetap"]);
    }
}

#[needs(corpus)]
#[test]
fn a_gate_never_passes_on_a_kernel_that_it_could_not_compare() {
    let desk = Desk::new();
    let whole = "captures/gfx950/gemm-three";
    desk.copy(whole, "run");
    desk.run(&format!("diff {whole} run --fail-above 1"), 0);
    let third = |engine| desk.path(format!("run/1000_1_shader_engine_{engine}_3.att"));
    let gate = |why: &str| {
        for line in [format!("diff {whole} run"), format!("diff run {whole}")] {
            let diff = desk.json(&format!("{line} --fail-above 1"), 3);
            assert_eq!(diff["not_compared"][0]["kernel"], "r_2_8_16_4_4_16_4");
            assert!(diff["not_compared"][0]["why"].as_str().unwrap().contains(why), "{diff}");
        }
    };
    // With another engine's whole trace in place of the first, the kernel ran and has no data.
    fs::copy(third(9), third(0)).unwrap();
    fs::copy(third(9), third(1)).unwrap();
    desk.run("report run", 0);
    gate("none of its instructions");

    for engine in 0..32 {
        desk.cut(third(engine), 0);
    }
    gate("none of its instructions");

    for engine in 0..32 {
        fs::remove_file(third(engine)).unwrap();
    }
    fs::remove_file(desk.path("run/capture.json")).unwrap();
    gate("only the");
}

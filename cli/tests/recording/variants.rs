//! A kernel is its code and not its name: variants of one name stay apart, and copies add up.

use std::fs;

use serde_json::Value;
use wavetap_testkit::{Finished, build, run};

use crate::rig::Rig;

/// With `N.co` for each number of steps, and `moved.co`, which has the kernel of `1.co` elsewhere.
fn rig() -> Rig {
    let rig = Rig::new(build::hip("tests/programs/variants/tune.hip", "gfx942"));
    for (name, flag) in [
        ("1", "-DSTEPS=1"),
        ("2", "-DSTEPS=2"),
        ("16", "-DSTEPS=16"),
        ("17", "-DSTEPS=17"),
        ("moved", "-DNEIGHBOUR"),
    ] {
        let built = build::code_object_with("tests/programs/variants/tuned.hip", "gfx942", &[flag]);
        fs::copy(built, rig.path(&format!("{name}.co"))).unwrap();
    }
    rig
}

#[track_caller]
fn wavetap(rig: &Rig, line: &str, status: i32) -> Finished {
    run(&mut rig.wavetap(line)).expect(status)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Checks that each object in `value` which has `kernel` also has one of `ids`, and counts them.
fn check_ids(value: &Value, ids: &[&Value]) -> usize {
    match value {
        Value::Array(items) => items.iter().map(|item| check_ids(item, ids)).sum(),
        Value::Object(fields) => {
            let has_kernel = fields.contains_key("kernel");
            assert!(!has_kernel || ids.contains(&&value["id"]), "{value}");
            usize::from(has_kernel) + fields.values().map(|it| check_ids(it, ids)).sum::<usize>()
        }
        _ => 0,
    }
}

#[test]
fn each_variants_counters_and_samples_stand_beside_its_own_trace() {
    let rig = rig();
    let launches = "1.co 16 256 0 16.co 16 256 0";
    rig.record("--trace --samples -o trace.wavetap", launches).exits(0);
    rig.record("--counters SQ_INSTS_VALU -o counts.wavetap", launches).exits(0);
    let inputs = "trace.wavetap counts.wavetap";
    let report = rig.report(inputs);

    // The costliest comes first. Each of 64 waves runs 3 vector instructions and 20 passes.
    let ids: Vec<_> = list(&report["kernels"]).iter().map(|kernel| &kernel["id"]).collect();
    assert!(ids.len() == 2 && ids[0] != ids[1], "{ids:?}");
    let mean = |id: &Value| {
        let counted = list(&report["counters"]).iter().find(|counted| counted["id"] == *id);
        counted.unwrap()["counters"][0]["mean"].as_f64().unwrap()
    };
    assert_eq!([mean(ids[0]), mean(ids[1])], [20_672.0, 1_472.0]);

    for view in ["summary", "instructions", "waves", "loops", "waits", "samples", "counters"] {
        assert!(check_ids(&rig.report(&format!("{inputs} --view {view}")), &ids) > 1, "{view}");
        // The CSV of instructions has rocprofv3's columns, and no kernel among them.
        let csv = wavetap(&rig, &format!("report {inputs} --view {view} --format csv"), 0).stdout;
        assert!(view == "instructions" || csv.contains(ids[0].as_str().unwrap()), "{view}");
    }

    let text = wavetap(&rig, &format!("report {inputs}"), 0).stdout;
    let parts: Vec<_> = text.split("tuned  [id ").skip(1).collect();
    for ((part, id), count) in parts.iter().zip(&ids).zip(["20,672", "1,472"]) {
        let heading = format!("{}, grid 4096, workgroup 256, 8 VGPRs", id.as_str().unwrap());
        assert!(part.starts_with(&heading) && part.contains(count), "{text}");
    }
    assert_eq!(parts.len(), 2);
}

#[test]
fn copies_of_one_kernel_in_two_code_objects_add_up() {
    let rig = rig();
    rig.record("-o one.wavetap", "1.co 16 256 0").exits(0);
    rig.record("-o moved.wavetap", "moved.co 16 256 0").exits(0);
    for (view, name, figure) in [
        ("instructions", "instructions", "hits"),
        ("loops", "loops", "iterations"),
        ("waits", "waits", "hits"),
    ] {
        let [one, moved, both] = ["one.wavetap", "moved.wavetap", "one.wavetap moved.wavetap"]
            .map(|inputs| rig.report(&format!("{inputs} --view {view}"))[name].clone());
        let place = if view == "loops" { "start" } else { "vaddr" };
        assert_ne!(one[0][place], moved[0][place]);
        assert_eq!((&one[0]["id"], list(&one).len()), (&moved[0]["id"], list(&both).len()));
        assert_eq!(both[0][figure], 2 * one[0][figure].as_u64().unwrap(), "{view}");
    }
}

#[test]
fn a_figure_that_differs_between_launches_is_shown_for_each() {
    let rig = rig();
    let launches = "1.co 16 256 0 1.co 32 256 32768";
    rig.record("--dispatch 1-2 -o trace.wavetap", launches).exits(0);
    rig.record("--counters SQ_WAVES -o counts.wavetap", launches).exits(0);
    let report = rig.report("trace.wavetap counts.wavetap");
    let (traced, counted) = (&report["kernels"][0], &report["counters"][0]);
    assert_eq!((&traced["traces"], &traced["occupancy"]), (&2.into(), &Value::Null));
    for (index, (lds_bytes, waves_per_simd, waves)) in
        [(0, 8.0, 64), (32768, 2.0, 128)].into_iter().enumerate()
    {
        assert_eq!(traced["launches"][index]["lds_bytes"], lds_bytes);
        assert_eq!(traced["launches"][index]["occupancy"]["waves_per_simd"], waves_per_simd);
        assert_eq!(counted["launches"][index]["counters"][0]["total"], waves);
    }
    let text = wavetap(&rig, "report trace.wavetap counts.wavetap", 0).stdout;
    assert_eq!(text.matches("With grid 8192, workgroup 256, 32,768 bytes of LDS:").count(), 2);
}

#[test]
fn diff_pairs_variants_only_on_evidence() {
    let rig = rig();
    let ids = |name: &str, launches: &str| -> Vec<Value> {
        rig.record(&format!("-o {name}.wavetap"), launches).exits(0);
        let report = rig.report(&format!("{name}.wavetap"));
        list(&report["traces"]).iter().map(|trace| trace["id"].clone()).collect()
    };
    // The ids that were paired and differ, before and after; and how many were not compared.
    let diff = |names: [&str; 2], status| {
        let line = format!(
            "diff {}.wavetap {}.wavetap --fail-above 1000 --format json",
            names[0], names[1]
        );
        let diff: Value = serde_json::from_str(&wavetap(&rig, &line, status).stdout).unwrap();
        let pairs =
            list(&diff["kernels"]).iter().map(|it| [it["id_before"].clone(), it["id"].clone()]);
        let mut pairs: Vec<_> = pairs.filter(|[before, after]| before != after).collect();
        pairs.sort_by_key(|[before, _]| before.to_string());
        (pairs, list(&diff["not_compared"]).len())
    };
    let old = ids("old", "1.co 16 256 0 16.co 16 256 0");
    let edited = ids("edited", "2.co 16 256 0 17.co 16 256 0");
    let mut expected =
        vec![[old[0].clone(), edited[0].clone()], [old[1].clone(), edited[1].clone()]];
    expected.sort_by_key(|[before, _]| before.to_string());
    assert_eq!(diff(["old", "edited"], 0), (expected.clone(), 0));

    ids("reordered", "16.co 16 256 0 1.co 16 256 0");
    assert_eq!(diff(["old", "reordered"], 0), (vec![], 0));

    // Here the order and the likeness of the code disagree, and the launches are alike.
    ids("both", "17.co 16 256 0 2.co 16 256 0");
    assert_eq!(diff(["old", "both"], 3), (vec![], 4));

    ids("old-shapes", "1.co 16 256 0 16.co 32 128 0");
    ids("new-shapes", "17.co 32 128 0 2.co 16 256 0");
    assert_eq!(diff(["old-shapes", "new-shapes"], 0), (expected, 0));

    ids("fewer", "1.co 16 256 0");
    assert_eq!(diff(["old", "fewer"], 3), (vec![], 1));
    wavetap(&rig, "diff old.wavetap fewer.wavetap", 0);
}

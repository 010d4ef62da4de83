//! Sets of counters that take turns, and the roofline of kernels whose work is known by hand.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use wavetap_testkit::{build, run};

use crate::rig::Rig;

const ITEMS: f64 = 1024.0;
const WAVES: f64 = ITEMS / 64.0;

fn known_work(target: &str) -> Rig {
    Rig::new(build::hip("cli/tests/recording/counters/known_work.hip", target))
}

fn text(rig: &Rig, arguments: &str) -> String {
    run(&mut rig.wavetap(&format!("report {arguments}"))).expect(0).stdout
}

/// The workloads of `kernel`, the one that took longest first.
fn workloads(report: &Value, kernel: &str) -> Vec<Value> {
    let all = report["rooflines"].as_array().unwrap().iter();
    all.filter(|workload| workload["kernel"] == kernel).cloned().collect()
}

fn bytes(workload: &Value, level: &str) -> f64 {
    let levels = workload["roofline"]["levels"].as_array().unwrap();
    levels.iter().find(|entry| entry["level"] == level).unwrap()["bytes"].as_f64().unwrap()
}

fn names(report: &Value) -> BTreeSet<&str> {
    let rows = report["counters"].as_array().unwrap();
    rows.iter().map(|row| row["name"].as_str().unwrap()).collect()
}

#[test]
fn all_counters_give_the_operations_and_bytes_of_each_size_of_each_kernel() {
    for target in ["gfx942", "gfx90a"] {
        let rig = known_work(target);
        let recorded = rig.record(&format!("--counters all --sim={target}"), "4").exits(0);
        // Nothing is replayed, and every dispatch is counted.
        assert_eq!(recorded.left_hardware_in_order().capture().counts.len(), 1 + 4 * 6);
        let report = rig.report("--view roofline capture.wavetap");
        let flops = |kernel| -> Vec<Value> {
            workloads(&report, kernel).iter().map(|it| it["roofline"]["flops"].clone()).collect()
        };
        assert_eq!(flops("axpy"), [2.0 * 16384.0, 2.0 * 4096.0], "{target}");
        assert_eq!(flops("chain"), [2.0 * 1024.0 * ITEMS, 2.0 * 64.0 * ITEMS], "{target}");
        assert_eq!(flops("packed"), [4.0 * 64.0 * ITEMS], "{target}");
        assert_eq!(flops("matrix"), [8192.0 * 256.0 * WAVES], "{target}");

        for (axpy, items) in workloads(&report, "axpy").iter().zip([16384.0, 4096.0]) {
            assert_eq!(bytes(axpy, "l2"), 24.0 * items, "{target}");
            assert_eq!(bytes(axpy, "lds"), 0.0, "{target}");
            // A gfx90a keeps its L2 from one dispatch to the next. Code and arguments are fetched too.
            let beyond_the_data = bytes(axpy, "memory") - 24.0 * items;
            assert!(target == "gfx90a" || (0.0..2048.0).contains(&beyond_the_data), "{axpy}");
        }
        let bound = |kernel| workloads(&report, kernel)[0]["roofline"]["bound"].clone();
        assert_eq!([bound("chain"), bound("matrix")], ["vector", "matrix"], "{target}");
        assert!(target == "gfx90a" || bound("axpy") == "memory");
        for workload in report["rooflines"].as_array().unwrap() {
            let roofline = &workload["roofline"];
            assert!(roofline["share"].as_f64().is_none_or(|share| share <= 1.0), "{workload}");
            assert_eq!(roofline["timed_by"], "time_stamps");
            assert_eq!(workload["missing"] == json!([]), workload["kernel"] != "once");
        }
    }
}

#[test]
fn a_table_gives_bytes_a_second_for_each_size() {
    let rig = Rig::new("true".into());
    let mut table =
        "Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n"
            .to_owned();
    let dispatches =
        [(100, "FETCH_SIZE"), (1000, "FETCH_SIZE"), (1000, "WRITE_SIZE"), (100, "WRITE_SIZE")];
    for (id, (size, figure)) in (1..).zip(dispatches) {
        let (start, end) = (id * 10_000, id * 10_000 + 1000 + size);
        for name in [figure, "SQ_INSTS", "TCP_TOTAL_CACHE_ACCESSES_sum"] {
            table += &format!("{id},copy,{start},{end},{name},{size}\n");
        }
    }
    fs::write(rig.path("counters.csv"), table).unwrap();
    let report = rig.report("--view roofline counters.csv");
    let of = |it: &Value| (bytes(it, "memory"), it["roofline"]["duration_ns"].as_f64().unwrap());
    let found: Vec<_> = workloads(&report, "copy").iter().map(of).collect();
    assert_eq!(found, [(2000.0 * 1024.0, 2000.0), (200.0 * 1024.0, 1100.0)], "{report}");
}

#[test]
fn a_report_says_which_dispatches_gave_each_set_and_what_is_missing() {
    let rig = known_work("gfx942");
    rig.record("--counters all", "2").exits(0);
    let report = rig.report("--view roofline capture.wavetap");
    let matrix = &workloads(&report, "matrix")[0];
    let sets = matrix["sets"].as_array().unwrap();
    assert_eq!((sets.len(), &matrix["sets_needed"]), (2, &json!(4)));
    let rows = rig.report("--view counters --kernel matrix capture.wavetap");
    for set in sets {
        for name in set["counters"].as_array().unwrap() {
            let is_it =
                |row: &Value| row["name"] == *name && row["dispatch"] == set["first_dispatches"][0];
            assert!(rows["counters"].as_array().unwrap().iter().any(is_it), "{name}");
        }
    }
    let missing = matrix["missing"].as_array().unwrap();
    assert!(missing.contains(&json!("SQ_INSTS_VALU_MFMA_MOPS_F16")), "{matrix}");
    assert_eq!(matrix["roofline"]["flops"], Value::Null, "it is unknown, and not 0");

    let summary = text(&rig, "--kernel matrix capture.wavetap");
    assert!(summary.contains("Only 2 of the 4 sets of counters were counted"), "{summary}");
    assert!(summary.contains("A dispatch takes"), "{summary}");
    let csv = text(&rig, "--view roofline --format csv --kernel matrix capture.wavetap");
    assert!(csv.lines().nth(1).unwrap().contains("SQ_INSTS_VALU_MFMA_MOPS_F16"), "{csv}");
}

#[test]
fn amds_names_are_counted_and_what_is_not_modelled_has_no_value() {
    let rig = known_work("gfx942");
    let options = "--kernel once --pmc MemUnitBusy Wavefronts SQC_ICACHE_REQ TCA_BUSY VmemLatency";
    let not_modelled = "the simulator does not model TCA_BUSY, SQ_INST_LEVEL_VMEM_ACCUM";
    rig.record(options, "0").exits(0).says(not_modelled);
    let report = rig.report("--view counters capture.wavetap");
    let value = |name: &str| {
        let rows = report["counters"].as_array().unwrap();
        rows.iter().find(|row| row["name"] == name).map(|row| row["value"].as_f64().unwrap())
    };
    assert_eq!(value("Wavefronts"), Some(WAVES));
    assert!(value("SQC_ICACHE_REQ") >= Some(WAVES));
    assert!(value("MemUnitBusy").is_some_and(|busy| 0.0 < busy && busy < 100.0));
    assert_eq!([value("TCA_BUSY"), value("VmemLatency")], [None, None]);
}

#[test]
fn a_list_that_is_too_long_for_one_dispatch_takes_turns() {
    let rig = known_work("gfx942");
    rig.record("--kernel packed --counters FETCH_SIZE,WRITE_SIZE", "2").exits(0);
    let report = rig.report("--view counters capture.wavetap");
    assert!(names(&report).is_superset(&["FETCH_SIZE", "WRITE_SIZE"].into()), "{report}");
}

#[test]
fn a_table_that_names_no_gpu_gives_the_figures_that_every_gpu_agrees_on() {
    let rig = Rig::new("true".into());
    let mut table = "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n".to_owned();
    for (name, value) in [
        ("TCC_HIT_sum", 300),
        ("TCC_MISS_sum", 100),
        // These give FETCH_SIZE on a gfx942, and half of it on a gfx950.
        ("TCC_EA0_RDREQ_sum", 64),
        ("TCC_EA0_RDREQ_32B_sum", 0),
        ("TCC_BUBBLE_sum", 0),
    ] {
        table += &format!("1,copy,{name},{value}\n");
    }
    fs::write(rig.path("counters.csv"), table).unwrap();
    let report = rig.report("--view counters counters.csv");
    let figure = report["counters"].as_array().unwrap().last().unwrap();
    assert_eq!((&figure["name"], &figure["value"]), (&json!("L2CacheHit"), &json!(75.0)));
    assert!(!names(&report).contains("FETCH_SIZE"));
}

#[test]
fn the_list_of_counters_can_be_searched() {
    let rig = Rig::new("true".into());
    let found = run(&mut rig.wavetap("counters gfx950 --find icache")).expect(0).stdout;
    assert!(found.contains("= 100 * SQC_ICACHE_HITS / SQC_ICACHE_REQ"), "{found}");
    assert!(found.contains("event 270 of SQ") && !found.contains("TCC_HIT"), "{found}");
    run(&mut rig.wavetap("counters gfx950 --find teapot")).expect(2);
}

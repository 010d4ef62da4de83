//! The `accesses` view of kernels with known strides.

use std::fs;

use serde_json::{Value, json};
use wavetap_testkit::{build, run};

use crate::rig::Rig;

fn recorded_transposes(target: &str) -> Rig {
    let rig = Rig::new(build::hip("tests/programs/scenarios/transposes.hip", target));
    rig.record(&format!("--sim={target}"), "").ran_clean();
    rig
}

/// The one access of `kernel` whose instruction starts with `mnemonic`.
#[track_caller]
fn access<'a>(report: &'a Value, kernel: &str, mnemonic: &str) -> &'a Value {
    let is_wanted = |access: &&Value| {
        access["kernel"] == kernel && access["text"].as_str().unwrap().starts_with(mnemonic)
    };
    let found: Vec<_> = report["accesses"].as_array().unwrap().iter().filter(is_wanted).collect();
    assert_eq!(found.len(), 1, "{kernel} {mnemonic} in {report:#}");
    found[0]
}

#[test]
fn passes_and_lines_equal_those_worked_out_by_hand() {
    for (target, lines_of_a_row) in [("gfx942", 2), ("gfx90a", 4)] {
        let report = recorded_transposes(target).report("capture.wavetap --view accesses");
        assert_eq!(report["status"], "complete");
        // What one execution takes, and the least. A column of the unpadded tile lies in one bank.
        let expected = [
            ("direct", "global_load", "global", lines_of_a_row, lines_of_a_row),
            ("direct", "global_store", "global", 64, lines_of_a_row),
            ("tiled", "ds_write", "lds", 2, 2),
            ("tiled", "ds_read", "lds", 64, 2),
            ("tiled", "global_store", "global", lines_of_a_row, lines_of_a_row),
            ("padded", "ds_read", "lds", 2, 2),
        ];
        // Each of them handles every element of the matrix once, 64 at a time.
        let executions = 256 * 256 / 64;
        for (kernel, mnemonic, space, actual, ideal) in expected {
            let found = access(&report, kernel, mnemonic);
            let fields = ["space", "executions", "active_lanes", "actual", "ideal"];
            assert_eq!(
                Value::from_iter(fields.map(|field| found[field].clone())),
                json!([space, executions, 64.0, executions * actual, executions * ideal]),
                "{target} {kernel} {mnemonic}"
            );
            assert!(found["source"].as_str().unwrap().contains("transposes.hip:"));
            assert_eq!(found["cost"]["timed_on"], "simulator");
        }
        assert_eq!(access(&report, "direct", "global_load")["l1_hit_rate"], 0.0);
    }
}

#[test]
fn the_text_names_the_wasteful_access_first() {
    let rig = recorded_transposes("gfx942");
    let headline = |kernel: &str| {
        let line = format!("report capture.wavetap --view accesses --kernel {kernel}");
        run(&mut rig.wavetap(&line)).expect(0).stdout.lines().nth(1).unwrap().to_owned()
    };
    assert!(headline("direct").contains("touches 32.0x the cache lines"));
    assert!(headline("tiled").contains("takes 32.0x the fewest LDS passes"));
    assert!(headline("padded").contains("Every vector access takes the fewest"));
}

#[test]
fn beside_a_real_trace_a_simulated_run_gives_its_accesses_and_none_of_its_cycles() {
    let rig = recorded_transposes("gfx942");
    // This folder stands in for one from hardware.
    run(&mut rig.wavetap("export capture.wavetap --with-paths --to att -o real")).expect(0);
    let manifest = rig.path("real/capture.json");
    let mut fields: Value = serde_json::from_slice(&fs::read(&manifest).unwrap()).unwrap();
    fields["simulated"] = false.into();
    fs::write(&manifest, fields.to_string()).unwrap();
    let rig = rig.with("WAVETAP_SIM_SEED", 1);
    rig.record("", "").ran_clean();

    let alone = run(&mut rig.wavetap("report real --view accesses")).expect(3);
    assert!(alone.stderr.contains("only the simulator sees"), "{alone:?}");
    let real = rig.report("real --view instructions");
    let is_read = |row: &&Value| {
        row["kernel"] == "tiled" && row["text"].as_str().unwrap().starts_with("ds_read")
    };
    let real_read = real["instructions"].as_array().unwrap().iter().find(is_read).unwrap();
    for inputs in ["real capture.wavetap", "capture.wavetap real"] {
        let both = rig.report(&format!("{inputs} --view instructions"));
        assert_eq!(both["instructions"], real["instructions"]);
        assert_eq!(both["simulated"], false);
        assert!(both["notes"][0].as_str().unwrap().contains("only its accesses count"));

        let joined = rig.report(&format!("{inputs} --view accesses"));
        let read = access(&joined, "tiled", "ds_read");
        assert_eq!((&read["actual"], &read["ideal"]), (&json!(64 * 1024), &json!(2 * 1024)));
        assert_eq!(read["cost"]["timed_on"], "hardware");
        assert_eq!(read["cost"]["hits"], real_read["hits"]);
        assert_eq!(read["cost"]["latency"], real_read["latency"]);
    }

    let other_build = recorded_transposes("gfx90a");
    fs::copy(other_build.path("capture.wavetap"), rig.path("other.wavetap")).unwrap();
    let unjoined = rig.report("real other.wavetap --view accesses");
    assert_eq!(unjoined["status"], "truncated");
    assert_eq!(access(&unjoined, "tiled", "ds_read")["cost"], Value::Null);
}

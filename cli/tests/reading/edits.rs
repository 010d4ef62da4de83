//! Real edits of one kernel, against the figures that AMD's decoder gives for them.

use std::collections::HashMap;
use std::process::Command;

use serde_json::Value;
use wavetap_testkit::{needs, run};

use crate::Desk;

type Edit = HashMap<String, String>;

/// Each column of `edits.csv` that is a share of wave time, with the costs that it covers.
const SHARES: [(&str, &[&str]); 9] = [
    (
        "issue_pct",
        &["matrix_issue", "vector_issue", "scalar_issue", "memory_issue", "lds_issue", "s_nop"],
    ),
    ("wait_vmem_pct", &["memory_wait"]),
    ("stall_vmem_issue_pct", &["memory_stall"]),
    ("lds_pct", &["lds_wait", "lds_stall"]),
    ("wait_scalar_pct", &["scalar_memory_wait"]),
    ("barrier_pct", &["barrier"]),
    ("stall_alu_pct", &["matrix_stall", "vector_stall", "scalar_stall"]),
    ("endpgm_pct", &["s_endpgm"]),
    ("idle_pct", &["idle", "launch"]),
];

/// Unpacks the folders that there are, and gives their rows.
fn unpack(desk: &Desk) -> Vec<Edit> {
    let table = csv::Reader::from_path(desk.path("hardware/edits/edits.csv"));
    let mut edits: Vec<Edit> = table.unwrap().deserialize().map(Result::unwrap).collect();
    let archive = |edit: &Edit| desk.path(format!("hardware/edits/{}.tar.xz", edit["name"]));
    edits.retain(|edit| archive(edit).exists());
    for edit in &edits {
        run(Command::new("tar").current_dir(desk.path("")).arg("-xf").arg(archive(edit))).expect(0);
    }
    assert!(edits.len() >= 8);
    edits
}

fn number(edit: &Edit, column: &str) -> f64 {
    edit[column].parse().unwrap()
}

fn sum<'a>(figures: impl Iterator<Item = &'a Value>) -> f64 {
    figures.map(|figure| figure.as_f64().unwrap()).sum()
}

#[needs(corpus)]
#[test]
fn durations_peak_waves_and_costs_are_amds() {
    let desk = Desk::new();
    let mut splits_that_differ = 0;
    for edit in unpack(&desk) {
        let name = &edit["name"];
        let kernel = &desk.json(&format!("report {name}"), 0)["kernels"][0];
        assert_eq!(kernel["duration_cycles"], number(&edit, "duration"), "{name}");
        assert_eq!(kernel["measured_waves_per_simd"], number(&edit, "peak_waves_per_simd"));
        assert_eq!(kernel["occupancy_cause"], "unknown", "a viewer folder has no registers");

        let costs = kernel["costs"].as_array().unwrap();
        assert!((sum(costs.iter().map(|cost| &cost["share"])) - 1.0).abs() < 1e-9, "{name}");
        let excess = |column: &str| {
            let (_, kinds) = SHARES.iter().find(|(own, _)| *own == column).unwrap();
            let covered =
                costs.iter().filter(|cost| kinds.iter().any(|kind| cost["kind"] == *kind));
            sum(covered.map(|cost| &cost["share"])) * 100.0 - number(&edit, column)
        };
        // The table gives a wait for both memory and LDS to memory, however old the loads are. We
        // give it to LDS if they must have been done. So only that much may move, and only that way.
        let moved = excess("lds_pct").max(0.0);
        for (column, _) in SHARES {
            let expected = match column {
                "lds_pct" => moved,
                "wait_vmem_pct" => -moved,
                _ => 0.0,
            };
            assert!((excess(column) - expected).abs() < 0.25, "{name}: {column}");
        }
        splits_that_differ += usize::from(moved >= 0.25);
    }
    assert!(splits_that_differ <= 1);
}

#[needs(corpus)]
#[test]
fn each_edit_gets_its_verdict_and_its_parts_add_up_to_the_change() {
    let desk = Desk::new();
    for edit in unpack(&desk).iter().filter(|edit| !edit["before"].is_empty()) {
        let line = format!("diff {} {} --fail-above 3", edit["before"], edit["name"]);
        let diff = desk.json(&line, i32::from(edit["verdict"].ends_with("slower")));
        let kernel = &diff["kernels"][0];
        let sentence = kernel["sentences"][0].as_str().unwrap().to_lowercase();
        assert!(sentence.starts_with(&format!("{}:", edit["verdict"])), "{line}: {sentence}");
        let percent = kernel["change"].as_f64().unwrap() * 100.0;
        assert!((percent - number(edit, "duration_change_pct")).abs() <= 0.05, "{line}");

        for side in 0..2 {
            let costs = kernel["costs"].as_array().unwrap().iter();
            let parts = sum(costs.map(|cost| &cost["duration_cycles"][side]));
            assert!((parts - kernel["duration_cycles"][side].as_f64().unwrap()).abs() < 1.0);
        }
    }
}

#[needs(corpus)]
#[test]
fn twice_the_waves_with_half_the_work_each_are_not_twice_as_fast() {
    let diff = Desk::new().json("diff captures/gfx950/fp4-gemm captures/gfx950/fp4-gemm-staged", 0);
    let change = diff["kernels"][0]["change"].as_f64().unwrap();
    assert!((-0.07..-0.05).contains(&change), "{change}");
}

#[needs(corpus)]
#[test]
fn two_runs_of_one_tiny_kernel_differ_by_noise_and_pass_the_gate() {
    let [slow, fast] = ["captures/gfx1100/gemm-loop", "captures/gfx1100/gemm-three"];
    let diff = Desk::new().json(&format!("diff {fast} {slow} --kernel ^r_ --fail-above 5"), 0);
    let kernel = &diff["kernels"][0];
    assert!(kernel["change"].as_f64() > Some(0.1), "{}", kernel["change"]);
    assert_eq!(kernel["verdict"], "no_clear_change");
}

//! Exports tell apart two kernels that have the same long name.

use std::fs;

use serde_json::Value;
use wavetap_testkit::{build, run};

use crate::rig::Rig;

/// Records two builds of one kernel, and gives the kernel's name.
fn record(rig: &Rig, options: &str) -> String {
    let name = format!("tuned{}", "_MT128x64".repeat(40));
    let body = "for (int i = 0; i < STEPS; ++i) *(volatile unsigned *)count = i;";
    let source = format!(
        "#include \"hipmin.h\"\nextern \"C\" __global__ void {name}(unsigned *count, unsigned) {{ {body} }}"
    );
    fs::write(rig.path("tuned.hip"), source).unwrap();
    let mut script = "init prepare queue".to_owned();
    for steps in [1, 16] {
        let flag = format!("-DSTEPS={steps}");
        let code = build::code_object_with(rig.path("tuned.hip"), "gfx942", &[&flag]);
        fs::copy(code, rig.path(&format!("{steps}.co"))).unwrap();
        script += &format!(" load {steps}.co {name} launch sync");
    }
    rig.record(options, &script).exits(0);
    name
}

fn export(rig: &Rig, file: &str) -> String {
    run(&mut rig.wavetap(&format!("export capture.wavetap -o {file}"))).expect(0);
    String::from_utf8_lossy(&fs::read(rig.path(file)).unwrap()).into_owned()
}

/// The `id` of each of the two kernels in a report.
fn ids(report: &Value) -> Vec<&str> {
    let kernels = report["kernels"].as_array().unwrap();
    let ids: Vec<_> = kernels.iter().map(|kernel| kernel["id"].as_str().unwrap()).collect();
    assert!(ids.len() == 2 && ids[0] != ids[1], "{ids:?}");
    ids
}

#[test]
fn timelines_show_a_short_name_and_the_id() {
    let rig = Rig::hsa();
    let name = record(&rig, "--from-start");
    let report = rig.report("capture.wavetap");
    let (perfetto, page) = (export(&rig, "a.pftrace"), export(&rig, "a.html"));
    assert!(!perfetto.contains(&name));

    run(&mut rig.wavetap("export capture.wavetap --to viewer -o viewer")).expect(0);
    let occupancy = fs::read_to_string(rig.path("viewer/occupancy.json")).unwrap();
    for id in ids(&report) {
        assert!(perfetto.contains(&format!("[id {id}]")));
        assert!(page.contains(&format!("[id {id}, ")));
        assert!(occupancy.contains(&format!("{name} [id {id}]")));
    }
    ids(&rig.report("viewer"));
}

#[test]
fn exported_counters_stay_apart() {
    let rig = Rig::hsa();
    record(&rig, "--counters SQ_INSTS_VALU");
    let (table, page) = (export(&rig, "a.csv"), export(&rig, "a.html"));
    for id in ids(&rig.report("capture.wavetap --view counters")) {
        assert!(table.contains(id) && page.contains(id), "{id}");
    }
    ids(&rig.report("a.csv --view counters"));
}

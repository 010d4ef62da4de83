//! The main job: ordinary HIP programs give right results and whole traces.

use std::collections::BTreeMap;

use wavetap_testkit::{build, run};

use crate::rig::Rig;

fn program(name: &str, target: &str) -> Rig {
    Rig::new(build::hip(format!("tests/programs/{name}.hip"), target))
}

#[test]
fn each_kind_of_program_is_traced_and_still_right() {
    for name in ["elementwise", "reduce", "divergent", "mfma", "atomics", "streams"] {
        let rig = program(name, "gfx942");
        rig.record("", "").ran_clean();
        let text = run(&mut rig.wavetap("report capture.wavetap")).expect(0).stdout;
        assert!(text.contains(&format!("{name}.hip:")) && text.contains("simulated"), "{text}");
    }
}

#[test]
fn the_full_size_gpu_and_gfx90a_are_traced() {
    let rig = program("elementwise", "gfx942");
    let recorded = rig.record("--sim-full", "").ran_clean();
    assert_eq!(recorded.capture().gpus[&0].compute_units, 304);
    // Its grid is small for this GPU, so every engine is traced.
    assert_eq!(recorded.traces()[0].engines.len(), 32);
    program("reduce", "gfx90a").record("--sim=gfx90a", "").ran_clean();
}

#[test]
fn hit_counts_equal_the_simulators_own_record() {
    let rig = program("divergent", "gfx942").with("WAVETAP_SIM_WAVES", 1);
    let recorded = rig.record("", "").ran_clean();
    let delta = recorded.capture().code.values().next().unwrap().object.load_delta.unwrap();
    let mut executed = BTreeMap::new();
    for instruction in recorded.journal().waves(0).flat_map(|wave| &wave.instructions) {
        *executed.entry(instruction.pc - delta).or_insert(0u64) += 1;
    }
    let table =
        run(&mut rig.wavetap("report capture.wavetap --view instructions --format csv")).expect(0);
    let mut rows = csv::Reader::from_reader(table.stdout.as_bytes());
    let hits = rows
        .records()
        .map(|row| row.unwrap())
        .map(|row| (row[1].parse().unwrap(), row[3].parse().unwrap()));
    assert_eq!(hits.filter(|&(_, hits)| hits > 0).collect::<BTreeMap<u64, u64>>(), executed);
}

#[test]
fn kernel_and_dispatch_choose_what_is_traced() {
    let rig = Rig::hip();
    let script = "repeat 200 { launch alpha launch beta } check";
    rig.record("", script).ran_clean().traced(&[("alpha", 1), ("beta", 2)]);
    rig.record("--kernel ^b --dispatch 2,150-151", script).ran_clean().traced(&[
        ("beta", 4),
        ("beta", 300),
        ("beta", 302),
    ]);
    rig.record("--kernel-exclude-regex alp --att-serialize-all", script)
        .ran_clean()
        .traced(&[("beta", 2)]);
    let like_rocprofv3 = "--att --kernel-include-regex alpha --kernel-iteration-range [3] --att-target-cu 0 \
        --att-shader-engine-mask 0x3 --att-buffer-size 0x400000";
    let settings =
        rig.record(like_rocprofv3, script).ran_clean().traced(&[("alpha", 5)]).traces()[0].settings;
    assert_eq!((settings.target_cu, settings.se_mask, settings.buffer_bytes), (0, 3, 4 << 20));
}

#[test]
fn the_demo_needs_nothing_and_leaves_a_whole_capture() {
    let rig = Rig::new("none".into());
    let text = run(&mut rig.wavetap("demo")).expect(0).stdout;
    assert!(text.find("QueuesInterposed").unwrap() < text.find("Starting").unwrap(), "{text}");
    assert!(text.contains("matmul.hip:") && text.contains("simulated timings"), "{text}");
    assert_eq!(rig.report("demo.wavetap")["status"], "complete");
}

#[test]
fn one_run_can_trace_and_sample() {
    let rig = Rig::hip();
    let recorded =
        rig.record("--trace --samples --se-mask 3", "rounds 3000 repeat 2 { launch churn } check");
    let recorded = recorded.ran_clean().traced(&[("churn", 1)]);
    assert_eq!(recorded.traces()[0].engines.len(), 2);
    assert!(rig.report("capture.wavetap --view samples")["valid"].as_u64() > Some(0));
    rig.record("--samples --se-mask 3", "").exits(2).says("need --trace");
}

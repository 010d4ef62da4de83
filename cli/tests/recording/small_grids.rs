//! A kernel with few workgroups is traced on its first dispatch, on a unit that it reaches.

use crate::rig::{Recorded, Rig};

/// Every launch of `script` is traced at once, and has instructions.
#[track_caller]
fn trace_each_launch<'a>(rig: &'a Rig, options: &str, script: &str) -> Recorded<'a> {
    let recorded = rig.record(&format!("--dispatch 1- {options}"), &format!("{script} check"));
    let recorded = recorded.ran_clean();
    let instructions = recorded.decoded("instructions");
    assert_eq!(instructions.len(), script.matches("launch").count(), "{options}");
    assert!(!instructions.contains(&0), "{options}: {instructions:?}");
    recorded
}

/// The GPU's turn among its units moves on with every workgroup, so each grid begins elsewhere.
fn launches(grids: &[u32]) -> String {
    grids.iter().map(|blocks| format!("blocks {blocks} launch alpha ")).collect()
}

#[test]
fn f12_a_small_grid_is_traced_on_the_first_try() {
    let script = launches(&[1, 1, 2, 1, 3, 8, 1]);
    let rig = Rig::hip();
    trace_each_launch(&rig, "", &script);
    trace_each_launch(&rig, "--sim-faults fused-unit=0", &script);
    trace_each_launch(&rig, "--buffer-size 380KiB", &script);
}

#[test]
fn f12_a_small_grid_is_traced_on_the_first_try_on_a_full_size_gpu() {
    let script = launches(&[1, 2, 3, 8, 33, 1, 1, 100, 1]);
    for seed in 0..wavetap_testkit::count(2, 20) {
        let rig = Rig::hip().with("WAVETAP_SIM_FULL", 1).with("WAVETAP_SIM_SEED", seed);
        trace_each_launch(&rig, "", &script);
        trace_each_launch(&rig, "--sim-faults fused-unit=0", &script);
        // This mask has the first two units of the first XCC's engines 1 and 3, and two units of
        // other XCCs.
        let rig = rig.with("HSA_CU_MASK", "0:8,24,40,56,65,66");
        trace_each_launch(&rig, "", &launches(&[1, 1, 2, 3, 1, 8]));
    }
}

#[test]
fn a_grid_that_reaches_every_unit_is_traced_in_every_second_engine() {
    let rig = Rig::hip();
    let traces = trace_each_launch(&rig, "--sim-full", &launches(&[304])).traces();
    assert_eq!(traces[0].settings.se_mask, 0x5555_5555);
}

#[test]
fn the_queue_has_its_own_mask_again_after_a_small_grid() {
    let rig = Rig::hip();
    let script = launches(&[1, 8]);
    // Eight workgroups of one wave share all four units, or the two of the first XCC.
    assert_eq!(trace_each_launch(&rig, "", &script).decoded("waves"), [1, 2]);
    let masked = trace_each_launch(&rig, "", &format!("masked-stream 5 {script}"));
    assert_eq!(masked.decoded("waves"), [1, 4]);
}

#[test]
fn f12_a_miss_in_an_xcc_whose_units_are_not_known_is_retried() {
    // Bit 1 is the first working unit of the second XCC, and the driver does not say which that is.
    let rig = Rig::hip();
    let script = "masked-stream 2 blocks 1 repeat 3 { launch alpha } check";
    let recorded = rig.record("--kernel alpha --sim-faults fused-unit-everywhere=0", script);
    let recorded = recorded.ran_clean().traced(&[("alpha", 2)]);
    assert_eq!(recorded.traces()[0].settings.target_cu, 1);
}

#[test]
fn a_unit_that_the_user_chose_is_traced_even_if_the_grid_misses_it() {
    let rig = Rig::hip();
    let recorded = rig.record("--target-cu 1", "launch beta blocks 1 launch alpha check");
    let recorded = recorded.ran_clean().traced(&[("beta", 1)]);
    recorded.says("too small to reach the traced compute unit: alpha");
}

#[test]
fn f12_a_mask_skips_an_engine_that_has_run_out_of_units() {
    // Engine 0 has one unit, so the bits are for it, for unit 0 of engine 1, and then for unit 1.
    let rig = Rig::hip_for("gfx90a");
    let options = "--sim=gfx90a --sim-faults fused-unit=0";
    let settings =
        trace_each_launch(&rig, options, "masked-stream 4 launch alpha").traces()[0].settings;
    assert_eq!((settings.se_mask, settings.target_cu), (0b10, 1));
}

#[test]
fn f12_a_partition_does_not_take_the_fused_units_of_the_first_for_its_own() {
    // The driver's bitmap says that unit 0 works and unit 1 does not. On GPU 1 it is the reverse.
    let options = "--sim-gpus 2 --sim-faults partition,fused-unit=1@0,fused-unit=0@1";
    let rig = Rig::hip();
    let traces = trace_each_launch(&rig, options, "launch alpha gpu 1 launch alpha").traces();
    let mut units: Vec<_> = traces.iter().map(|it| (it.gpu, it.settings.target_cu)).collect();
    units.sort();
    assert_eq!(units, [(0, 0), (1, 1)]);
}

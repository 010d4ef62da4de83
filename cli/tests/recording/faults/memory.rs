//! Memory faults.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{ABORTED, CAPTURE, Scene, has_the_snapshots_compiler, steady};

#[test]
fn each_bad_pointer_gets_its_kernel_line_and_buffer() {
    let scene = Scene::new("gfx942");
    for how in ["overrun", "freed", "null", "host", "leap", "read-only", "protected", "unmapped"] {
        assert_snapshot!(how, scene.crash(how));
    }
}

#[test]
fn a_short_overrun_faults_only_with_guard() {
    let scene = Scene::new("gfx942");
    scene.run("run --sim -- ./program short-overrun", 0);
    assert_snapshot!(steady(
        &scene.run("run --sim --guard -- ./program short-overrun", ABORTED).stderr
    ));
}

#[test]
fn planted_registers_and_lds_are_read_back() {
    let mut targets = vec!["gfx90a", "gfx942"];
    // ROCr 6.3.3 does not know gfx950.
    if wavetap_testkit::debian::is_inside() {
        targets.push("gfx950");
    }
    for target in targets {
        let scene = Scene::new(target);
        scene.run(&format!("run --sim={target} -- ./program plant"), ABORTED);
        let process = scene.json();
        let [site] = &process["sites"].as_array().unwrap()[..] else { panic!("{process}") };
        let [wave] = &site["waves"].as_array().unwrap()[..] else { panic!("{site}") };
        assert_eq!(process["innocent_waves"], 5);
        assert_eq!(site["kernel"], "plant(unsigned int*, unsigned int const volatile*)");
        let place = ["dispatch", "workgroup", "wave_in_group", "exec"].map(|key| &wave[key]);
        assert_eq!(json!(place), json!([2, [2, 0, 0], 1, "0xffffffff"]), "{target}");
        assert_eq!(
            [&wave["sgprs"][40], &wave["vgprs"][20][5], &wave["agprs"][3][31]],
            [0x5eed_1234, 69 * 69, 42]
        );
        // gfx950 allocates LDS in larger pieces, so more follows the planted values.
        let lds = &wave["lds"].as_array().unwrap()[..128];
        assert_eq!(json!(lds), Value::from_iter(0xabc0_2000_u32..0xabc0_2080), "{target}");
    }
}

#[test]
fn a_gfx90a_that_tells_its_waves_nothing_gives_no_workgroup_rather_than_a_wrong_one() {
    let scene = Scene::new("gfx90a");
    scene.run("HSA_ENABLE_DEBUG=0 run --sim=gfx90a -- ./program plant", ABORTED);
    let process = scene.json();
    let wave = &process["sites"][0]["waves"][0];
    assert_eq!(
        json!([wave["dispatch"], wave["workgroup"], process["innocent_waves"]]),
        json!([2, null, 5])
    );
    assert_eq!(wave["sgprs"][40], 0x5eed_1234);
}

#[test]
fn analysis_adds_the_guilty_wave_however_it_is_asked_for() {
    let scene = Scene::new("gfx942");
    // The halves of pointers differ from run to run.
    let pointers = regex::Regex::new(r"(?m)^(    (s0|ttmp4) ).*$").unwrap();
    let text = |text: &str| pointers.replace_all(&steady(text), "$1").into_owned();
    let by_option = text(&scene.run("run --sim --analyze -- ./program plant", ABORTED).stderr);
    assert!(by_option.contains("5eed1234"), "{by_option}");
    if has_the_snapshots_compiler() {
        assert_snapshot!(by_option);
    }

    let by_variable = scene.run("HSA_DEBUG_FAULT=analyze run --sim -- ./program plant", ABORTED);
    assert_eq!(text(&by_variable.stderr), by_option);
    let later = text(&scene.run(&format!("report {CAPTURE} --view fault"), 0).stdout);
    assert!(by_option.contains(later.strip_suffix("Status: complete").unwrap()));
}

#[test]
fn among_eight_busy_gpus_only_the_guilty_wave_is_shown() {
    let scene = Scene::new("gfx942");
    assert_snapshot!(steady(
        &scene.run("run --sim --sim-gpus 8 -- ./program crowd", ABORTED).stderr
    ));
}

#[test]
fn two_faults_at_once_give_one_short_report() {
    let scene = Scene::new("gfx942");
    // Sometimes the runtime aborts over the first before the second has happened.
    let has_both = |_| {
        let report =
            steady(&scene.run("run --sim --sim-gpus 2 -- ./program together", ABORTED).stderr);
        let [lead, follow, endings] =
            ["<lead>", "<follow>", "the full state is in"].map(|text| report.matches(text).count());
        assert!(report.lines().count() <= 40 && lead.max(follow) == 1 && endings == 1, "{report}");
        lead == follow
    };
    assert!((0..20).any(has_both));
}

#[test]
fn waves_are_read_even_while_sampling() {
    let scene = Scene::new("gfx942");
    let recorded =
        steady(&scene.run("record --sim --samples -- ./program overrun", ABORTED).stderr);
    assert!(recorded.contains("in dispatch 2 on GPU 0\n  at crash.hip:<fill>"), "{recorded}");
}

#[test]
fn a_container_with_only_the_second_gpu_still_gets_the_line() {
    let scene = Scene::new("gfx942");
    for fault in ["hidden-gpu", "denied-gpu"] {
        let line = format!("run --sim --sim-gpus 2 --sim-faults {fault}@0 -- ./program overrun");
        let report = steady(&scene.run(&line, ABORTED).stderr);
        assert!(report.contains("in dispatch 2 on GPU 0\n  at crash.hip:<fill>"), "{report}");
    }
}

/// The runtime then does not announce itself to the driver, which refuses to suspend its queues.
#[test]
fn waves_are_read_with_firmware_that_does_not_support_a_debugger() {
    let scene = Scene::new("gfx90a");
    let line = "run --sim=gfx90a --sim-faults firmware=50 -- ./program overrun";
    let report = steady(&scene.run(line, ABORTED).stderr);
    assert!(report.contains("at crash.hip:<fill>"), "{report}");
}

#[test]
fn what_was_traced_before_the_fault_is_kept() {
    let scene = Scene::new("gfx942");
    let recorded = steady(&scene.run("record --sim -- ./program overrun", ABORTED).stderr);
    assert!(recorded.contains("in dispatch 2 on GPU 0\n  at crash.hip:<fill>"), "{recorded}");
    let report = scene.run(&format!("report {CAPTURE} --format json"), 3).stdout;
    let first = &serde_json::from_str::<Value>(&report).unwrap()["traces"][0];
    assert_eq!([&first["kernel"], &first["status"]], ["warm_up(unsigned int*)", "complete"]);
}

#[test]
fn each_switch_silences_its_own_kind_and_keeps_the_capture() {
    let scene = Scene::new("gfx942");
    let messages = |switch: &str, how: &str| {
        let line = format!("HSA_ENABLE_{switch}_FAULT_MESSAGE=0 run --sim -- ./program {how}");
        steady(&scene.run(&line, ABORTED).stderr)
    };
    assert_eq!(messages("VM", "null"), "");
    assert_eq!(scene.json()["faults"][0]["allocation"]["relation"], "null");
    assert_eq!(messages("QUEUE", "trap"), "");
    assert_eq!(scene.json()["sites"][0]["stop"], "trap");
    assert!(
        messages("QUEUE", "null").contains("<bump>") && messages("VM", "trap").contains("<insist>")
    );
}

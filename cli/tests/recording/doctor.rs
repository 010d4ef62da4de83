//! `wavetap doctor`, with and without a driver to find.

use wavetap_capture::open_input;
use wavetap_testkit::{Simulator, components, run};

use crate::rig::{Rig, WAVETAP, need};

#[test]
fn a_sound_machine_passes_and_each_fault_gets_its_remedy() {
    let rocm = need!(components::rocm());
    let doctor = |simulator: Simulator, variables: &[(&str, &str)]| {
        run(simulator
            .command(WAVETAP)
            .arg("doctor")
            .env("ROCM_PATH", &rocm)
            .envs(variables.iter().copied()))
    };
    let sound = doctor(Simulator::new().set("GPUS", 2), &[]).expect(0).stdout;
    assert!(sound.contains("GPU 1            gfx942, 4 compute units"), "{sound}");

    for (simulator, variables, remedy) in [
        (Simulator::new().set("FAULTS", "unknown-target"), &[][..], "leave it out with --gpu"),
        (Simulator::new(), &[("ROCR_VISIBLE_DEVICES", "")], "unset it"),
        (Simulator::new(), &[("ROCP_TOOL_LIBRARIES", "tool.so")], "unset ROCP_TOOL_LIBRARIES"),
    ] {
        let text = doctor(simulator, variables).expect(1).stdout;
        assert!(text.contains(&format!("remedy: {remedy}")), "{text}");
    }
}

#[test]
fn the_self_test_leaves_one_file_with_every_recording() {
    let rig = Rig::new("none".into()).with("ROCM_PATH", need!(components::rocm()).display());
    let text = run(&mut rig.wavetap("doctor --self-test --sim")).expect(0).stdout;
    assert!(text.contains("ok    dispatch trace"), "{text}");
    assert_eq!(rig.captures_in("."), ["self-test.wavetap"]);
    let processes = open_input(&rig.path("self-test.wavetap")).unwrap();
    assert_eq!(processes[0].traces.len(), 3);
    assert!(processes.iter().any(|process| process.counts.len() == 3), "{text}");
    assert!(
        processes.iter().flat_map(|process| &process.samples).any(|it| it.valid() > 0),
        "{text}"
    );
    assert!(processes.last().unwrap().run.command.concat().contains("start before init"));
}

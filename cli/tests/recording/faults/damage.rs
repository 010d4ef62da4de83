//! Faults of which less is known, made by editing a real capture.

use std::fs;

use insta::assert_snapshot;
use wavetap_capture::{Capture, FaultCause, SavedFault, Writer};

use super::{CAPTURE, Scene, has_the_snapshots_compiler, steady};

struct Edited {
    scene: Scene,
    original: Capture,
}

impl Edited {
    fn new() -> Self {
        let scene = Scene::new("gfx942");
        scene.crash("overrun");
        Self { original: Capture::from_bytes(fs::read(scene.capture()).unwrap()).unwrap(), scene }
    }

    fn write(&self, edit: impl FnOnce(&mut Capture)) {
        let mut capture = self.original.clone();
        edit(&mut capture);
        let mut writer = Writer::new(Vec::new(), &capture.run).unwrap();
        writer.append(&capture).unwrap();
        fs::write(self.scene.capture(), writer.finish().unwrap()).unwrap();
    }

    /// The fault view after `edit`, without registers.
    #[track_caller]
    fn report(&self, status: i32, edit: impl FnOnce(&mut Capture)) -> String {
        self.write(edit);
        let ran = self.scene.run(&format!("report {CAPTURE} --view fault --top 0"), status);
        steady(&(ran.stdout + &ran.stderr))
    }
}

fn edit_state(saved: &mut SavedFault, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut state = saved.state.read().unwrap().to_vec();
    edit(&mut state);
    saved.state = wavetap_capture::Bytes::from(state).into();
}

#[test]
fn without_readable_waves_the_report_lists_candidates_and_says_what_is_missing() {
    let edited = Edited::new();
    assert_snapshot!(
        "other_target",
        edited.report(3, |capture| {
            capture.gpus.values_mut().for_each(|gpu| gpu.target = "gfx1100".into());
        })
    );
    assert_snapshot!(
        "garbage",
        edited.report(3, |capture| edit_state(&mut capture.faults[0], |state| state.fill(0)))
    );
}

#[test]
fn when_registers_do_not_confirm_an_access_the_report_says_that_the_pc_may_be_late() {
    let edited = Edited::new();
    let report = edited.report(0, |capture| {
        capture.faults[0].fault.cause = FaultCause::Memory { address: 0x1000, reasons: 1 };
    });
    assert!(report.contains("global_store_dword") && report.contains("PC"), "{report}");
    if has_the_snapshots_compiler() {
        assert_snapshot!(report);
    }
}

#[test]
fn no_damage_to_the_saved_waves_crashes_the_report() {
    let edited = Edited::new();
    let mut seed = 1_u64;
    let mut random = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize
    };
    let mut partial = 0;
    for _ in 0..wavetap_testkit::count(300, 30_000) {
        let mut capture = edited.original.clone();
        edit_state(&mut capture.faults[0], |state| {
            // The control stack is at the start, and the PC near the end.
            let length = state.len();
            for place in [random() % 32, length - 1 - random() % 256, random() % length] {
                state[place] = random() as u8;
            }
        });
        let saved = wavetap_analysis::fault::Saved::read(&capture);
        let story = saved.explain();
        assert_eq!(story.events.len(), 1);
        partial += u32::from(!story.missing.is_empty());
    }
    assert!(partial > 0, "no damage was ever noticed");
}

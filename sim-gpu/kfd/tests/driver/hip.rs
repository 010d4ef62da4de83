use std::fs;

use wavetap_sim_gpu::Event;
use wavetap_testkit::{Simulator, build, run, workspace_root};

use crate::journal;

/// Runs a self-checking program, and returns how many waves the GPUs ran for it.
fn passes(source: &str, target: &str, simulator: Simulator) -> Option<u64> {
    let program = build::hip(source, target)?;
    let simulator = simulator.set("TARGET", target);
    run(&mut simulator.command(program)).expect(0);
    let journal = journal(&simulator);
    assert_eq!(journal.violations(), [], "{source}");
    let waves =
        |event: &Event| if let Event::DispatchEnded { waves, .. } = event { *waves } else { 0 };
    Some(journal.events().map(waves).sum())
}

#[test]
fn every_test_program_passes() {
    for entry in fs::read_dir(workspace_root().join("tests/programs")).unwrap() {
        let source = entry.unwrap().path().to_string_lossy().into_owned();
        if source.ends_with(".hip") {
            let Some(waves) = passes(&source, "gfx942", Simulator::new()) else { return };
            assert!(waves > 0, "{source}");
        }
    }
}

#[test]
fn a_program_passes_on_the_full_size_gpu() {
    let waves = passes("tests/programs/reduce.hip", "gfx942", Simulator::new().set("FULL", 1));
    assert_ne!(waves, Some(0));
}

#[test]
fn a_program_passes_on_gfx90a() {
    assert_ne!(passes("tests/programs/mfma.hip", "gfx90a", Simulator::new()), Some(0));
}

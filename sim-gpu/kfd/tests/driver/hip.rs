use std::fs;

use wavetap_sim_gpu::Event;
use wavetap_testkit::{Simulator, build, run, workspace_root};

use crate::journal;

/// Runs a self-checking program, and returns how many waves the GPUs ran for it.
fn passes(source: &str, target: &str, simulator: Simulator) -> u64 {
    let program = build::hip(source, target);
    let simulator = simulator.set("TARGET", target);
    run(&mut simulator.command(program)).expect(0);
    let journal = journal(&simulator);
    assert_eq!(journal.violations(), [], "{source}");
    let waves =
        |event: &Event| if let Event::DispatchEnded { waves, .. } = event { *waves } else { 0 };
    journal.events().map(waves).sum()
}

#[test]
fn every_test_program_passes() {
    // These take most of the time, and the interpreter's own tests run them too.
    let longest = wavetap_testkit::count(&["floating.hip", "integer.hip", "memory.hip"][..], &[]);
    for entry in fs::read_dir(workspace_root().join("tests/programs")).unwrap() {
        let source = entry.unwrap().path().to_string_lossy().into_owned();
        if source.ends_with(".hip") && !longest.iter().any(|name| source.ends_with(name)) {
            let waves = passes(&source, "gfx942", Simulator::new());
            assert!(waves > 0, "{source}");
        }
    }
}

#[test]
fn a_program_passes_on_the_full_size_gpu() {
    let waves = passes("tests/programs/reduce.hip", "gfx942", Simulator::new().set("FULL", 1));
    assert_ne!(waves, 0);
}

#[test]
fn a_program_passes_on_gfx90a() {
    assert_ne!(passes("tests/programs/mfma.hip", "gfx90a", Simulator::new()), 0);
}

#[test]
fn amds_device_libraries_compute_allocate_and_print() {
    let source = "sim-gpu/kfd/tests/programs/libraries.hip";
    let program = build::hip(source, "gfx942");
    let all = [("gfx942", "-O3"), ("gfx942", "-O0"), ("gfx90a", "-O3"), ("gfx90a", "-O0")];
    for (target, level) in wavetap_testkit::count(&all[..1], &all) {
        let simulator = Simulator::new().set("TARGET", target);
        let output = run(simulator.command(&program).arg(level)).expect(0);
        assert!(output.stdout.contains("lane 33 has 32.0 and a string\n"), "{}", output.stdout);
    }
}

fn exercise(simulator: &Simulator, names: &[&str]) {
    let program = build::hip("sim-gpu/kfd/tests/programs/features.hip", "gfx942");
    let output = run(simulator.command(program).args(names)).expect(0);
    print!("{}", output.stdout);
    assert_eq!(journal(simulator).violations(), []);
}

#[test]
fn data_passes_along_eight_gpus() {
    exercise(&Simulator::new().set("GPUS", 8), &["chain"]);
}

#[test]
fn pinned_memory_events_and_streams_that_need_each_other_work() {
    exercise(&Simulator::new(), &["pinned", "handshake"]);
}

#[test]
fn events_time_the_gpus_work_and_none_of_the_hosts_delays() {
    let program = build::hip("sim-gpu/kfd/tests/programs/features.hip", "gfx942");
    let simulator = Simulator::new();
    let output = run(simulator.command(program).arg("timed")).expect(0);
    let printed: Vec<f64> = output.stdout.lines().flat_map(str::parse).collect();
    let [copy_ms, kernel_ms] = printed[..] else { panic!("{}", output.stdout) };

    let (mut start, mut end) = (0, 0);
    for event in journal(&simulator).events() {
        match event {
            Event::DispatchStarted { cycle, .. } => start = *cycle,
            Event::DispatchEnded { cycle, .. } => end = *cycle,
            _ => {}
        }
    }
    let simulated_ms = (end - start) as f64 / 2.1e6;
    assert!((1.0..1.05).contains(&(kernel_ms / simulated_ms)), "{kernel_ms} for {simulated_ms}");
    let at_64_gb_per_s = f64::from(4 << 20) / 64e6;
    assert!((1.0..1.05).contains(&(copy_ms / at_64_gb_per_s)), "{copy_ms}");
}

#[test]
fn a_fork_harms_neither_side() {
    exercise(&Simulator::new(), &["fork-early", "fork-late"]);
}

#[test]
fn no_thread_spins_while_the_gpus_are_idle() {
    exercise(&Simulator::new().set("GPUS", 2), &["idle"]);
}

#[test]
fn a_limit_on_file_sizes_does_not_reach_gpu_memory() {
    exercise(&Simulator::new(), &["small-files"]);
}

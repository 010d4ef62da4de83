//! The frontend's tests, which need no GPU.

use std::collections::BTreeSet;

use wavetap_api::{Error, Results, Simulation, SimulationConfig, Stage, Status};
use wavetap_example_frontend::{Frontend, verdict};

/// Starts the frontend before the runtime, and stops it when the program has finished or failed.
fn profile(config: SimulationConfig, buffer_size: Option<u64>) -> (Result<(), Error>, Results) {
    let mut simulation = Simulation::new(config);
    let frontend = Frontend::begin(simulation.profiler(), buffer_size).unwrap();
    (simulation.run_to(Stage::Finished), frontend.end().unwrap())
}

fn with_faults(faults: &str) -> SimulationConfig {
    SimulationConfig { faults: faults.parse().unwrap(), ..SimulationConfig::default() }
}

#[test]
fn a_start_before_the_runtime_waits_for_it_and_traces_the_kernel() {
    let (program, results) = profile(SimulationConfig::default(), None);
    assert!(program.is_ok());
    assert!(verdict(&results).starts_with("matmul: "), "{}", verdict(&results));
    insta::assert_snapshot!(results.transition_log());
}

#[test]
fn the_seed_decides_the_timing() {
    let cycles = |seed| {
        let config = SimulationConfig { seed, ..SimulationConfig::default() };
        profile(config, None).1.profiles[0].cycles()
    };
    assert_eq!(cycles(1), cycles(1));
    assert_ne!(cycles(1), cycles(2));
}

#[test]
fn each_failure_is_explained() {
    let default = SimulationConfig::default;
    let cases = [
        ("failed init", SimulationConfig { init_fails: true, ..default() }, None),
        ("no memory", with_faults("allocation-over=1000000"), None),
        ("full buffer", SimulationConfig { order: 112, ..default() }, Some(384 << 10)),
        ("lost data", with_faults("lost-data"), None),
        ("hang", with_faults("stop-hangs"), None),
        ("memory fault", SimulationConfig { memory_fault: true, ..default() }, None),
    ];
    let mut report = String::new();
    for (name, config, buffer_size) in cases {
        let (program, results) = profile(config, buffer_size);
        assert_ne!(results.status(), Status::Complete, "{name}");
        assert_eq!(program.is_ok(), name != "memory fault", "{name}");
        report += &format!("{name}\n  {}\n", verdict(&results));
    }
    insta::assert_snapshot!(report);
}

#[test]
fn lost_samples_are_counted_and_explained() {
    let sample = |faults| {
        let mut simulation = Simulation::new(with_faults(faults));
        let frontend = Frontend::begin_sampling(simulation.profiler(), 1).unwrap();
        simulation.run_to(Stage::Finished).unwrap();
        frontend.end().unwrap()
    };
    let (whole, lossy) = (sample(""), sample("sample-overflow"));
    assert_eq!((whole.status(), lossy.status()), (Status::Complete, Status::Truncated));
    assert_eq!(lossy.samples.valid + lossy.samples.lost, whole.samples.valid);
    assert!(verdict(&lossy).contains("lost"), "{}", verdict(&lossy));
}

#[test]
fn wherever_start_and_stop_fall_the_program_is_unharmed() {
    let mut statuses = BTreeSet::new();
    for seed in 0..24 {
        let mut simulation = Simulation::new(SimulationConfig { seed, ..Default::default() });
        simulation.wander().unwrap();
        let frontend = Frontend::begin(simulation.profiler(), None).unwrap();
        simulation.wander().unwrap();
        simulation.wander().unwrap();
        let status = frontend.end().unwrap().status();
        simulation.run_to(Stage::Exited).unwrap();
        assert_ne!(status, Status::Invalid, "seed {seed}");
        statuses.insert(status);
    }
    assert!(statuses.contains(&Status::Complete) && statuses.contains(&Status::Empty));
}

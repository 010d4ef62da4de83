//! The frontend's tests, which need no GPU.

use std::collections::BTreeSet;

use wavetap_api::{
    CounterOptions, Error, Options, Results, SampleOptions, Simulation, SimulationConfig, Stage,
    Status, What,
};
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
fn samples_and_counters_that_are_collected_again_and_again_add_up_as_in_one_reading() {
    let counters = CounterOptions { names: vec!["SQ_WAVES".to_owned()], interval: None };
    let samples = SampleOptions { stochastic: false, interval: Some(1) };
    let mut simulation = Simulation::new(with_faults("sample-overflow"));
    let profiler = simulation.profiler().clone();
    simulation.run_to(Stage::Initialised).unwrap();
    let describe = |results: &Results| {
        let hits: Vec<_> = results.samples.kernels().into_iter().map(|it| it.total).collect();
        let values: Vec<_> = results.counters.iter().map(|it| it.values.clone()).collect();
        (hits, results.samples.by_input.clone(), values, results.shortfalls().to_vec())
    };
    let (mut seen, mut last_trace) = (Vec::new(), 0);
    let services = [What::Samples(samples), What::Counters(counters), What::Trace];
    for what in services.iter().cycle().take(6) {
        let context =
            profiler.context(Options { what: what.clone(), ..Options::default() }).unwrap();
        context.start().unwrap();
        simulation.run_to(Stage::Finished).unwrap();
        context.destroy().unwrap();
        simulation.repeat();

        let results = profiler.results_after(last_trace).unwrap();
        last_trace = results.last_trace;
        assert_eq!(describe(&results), describe(&Results::decode(results.capture.clone(), 0)));
        assert_eq!(results.status(), Status::Truncated);
        seen.push((results.samples.valid, results.counters.len()));
    }
    let (first, both) = (seen[0].0, seen[3].0);
    assert!(0 < first && first < both);
    assert_eq!(seen, [(first, 0), (first, 1), (first, 1), (both, 1), (both, 2), (both, 2)]);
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

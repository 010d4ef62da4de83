//! A trace that was recorded without instructions.

use wavetap_api::{Options, Simulation, SimulationConfig, Stage};

use crate::{Desk, assert_says};

fn record(desk: &Desk, name: &str, waves_only: bool) {
    let config = SimulationConfig { order: 96, ..SimulationConfig::default() };
    let mut simulation = Simulation::recording_to(config, &desk.path(name)).unwrap();
    let mut options = Options::default();
    options.trace.waves_only = waves_only;
    let context = simulation.profiler().context(options).unwrap();
    context.start().unwrap();
    simulation.run_to(Stage::Finished).unwrap();
}

#[test]
fn it_is_complete_and_gives_the_waves_that_a_full_trace_gives() {
    let desk = Desk::new();
    record(&desk, "full", false);
    record(&desk, "waves", true);
    desk.run("export waves --to att -o folder", 0);
    let full = &desk.json("report full", 0)["kernels"][0];
    for input in ["waves", "folder"] {
        let kernel = &desk.json(&format!("report {input}"), 0)["waves_only"][0];
        assert_eq!(kernel["wave_cycles"]["samples"], full["started_waves"]);
        let [median, of_full] =
            [kernel, full].map(|it| it["wave_cycles"]["median"].as_f64().unwrap());
        assert!((0.8..1.25).contains(&(median / of_full)), "{median} against {of_full}");
        let most = kernel["occupancy"]["waves_per_simd"].as_f64().unwrap();
        assert!((1.0..=most).contains(&kernel["peak_waves_per_simd"].as_f64().unwrap()));
    }
    assert!(desk.run("report waves", 0).stdout.contains("instructions were not recorded"));
    assert!(desk.run("report waves --view waves --format csv", 0).stdout.lines().count() > 1);
}

#[test]
fn what_needs_instructions_says_how_to_get_them() {
    let desk = Desk::new();
    record(&desk, "waves", true);
    for view in ["instructions", "loops", "waits"] {
        let stderr = desk.run(&format!("report waves --view {view}"), 3).stderr;
        assert_says(&stderr, &["no instructions", "without --waves-only"]);
    }
}

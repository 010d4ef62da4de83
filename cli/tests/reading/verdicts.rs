//! `diff` of recordings that have no instructions: waves alone, times, samples and counters.

use std::fs::File;

use wavetap_api::{
    CounterOptions, Options, SampleOptions, Simulation, SimulationConfig, Stage, What,
};
use wavetap_capture::{DispatchTime, Run, TimedKernel, Times, Writer};

use crate::{Desk, assert_says};

impl Desk {
    /// Records the built-in matrix multiply twice, as `small` and as `large`.
    fn with_two_sizes(options: &Options) -> Self {
        let desk = Self::new();
        for (name, order) in [("small", 32), ("large", 64)] {
            let config = SimulationConfig { order, ..SimulationConfig::default() };
            let mut simulation = Simulation::recording_to(config, &desk.path(name)).unwrap();
            let context = simulation.profiler().context(options.clone()).unwrap();
            context.start().unwrap();
            simulation.run_to(Stage::Finished).unwrap();
        }
        desk
    }

    /// Writes a capture with five dispatches for each grid and time in `launches`.
    fn write_times(&self, name: &str, launches: &[(u32, u64)]) {
        let mut writer =
            Writer::new(File::create(self.path(name)).unwrap(), &Run::default()).unwrap();
        let kernel = TimedKernel { number: 1, kernel: "scale".into(), ..TimedKernel::default() };
        writer.timed_kernel(&kernel).unwrap();
        let mut times = Times::default();
        for &(grid, ns) in launches {
            for jitter in 0..5 {
                let id = times.dispatches.len() as u64 + 1;
                let start_ns = id * 1_000_000;
                times.dispatches.push(DispatchTime {
                    id,
                    kernel: 1,
                    grid: [grid, 1, 1],
                    workgroup: [256, 1, 1],
                    start_ns,
                    end_ns: start_ns + ns + jitter * 10,
                    ..DispatchTime::default()
                });
            }
        }
        writer.times(&times).unwrap();
        writer.finish().unwrap();
    }
}

#[test]
fn traces_of_waves_alone_are_judged_by_their_duration() {
    let mut options = Options::default();
    options.trace.waves_only = true;
    let desk = Desk::with_two_sizes(&options);
    let kernel = &desk.json("diff small large --fail-above 5", 1)["kernels"][0];
    let reported = ["small", "large"].map(|name| {
        desk.json(&format!("report {name}"), 0)["waves_only"][0]["duration_cycles"].take()
    });
    assert_eq!(kernel["duration_cycles"].as_array().unwrap(), &reported);
    assert!(desk.run("diff large small --fail-above 5", 0).stdout.contains("Faster: "));
}

#[test]
fn times_are_judged_shape_by_shape() {
    let desk = Desk::new();
    desk.write_times("before", &[(256, 10_000), (1024, 20_000), (4096, 80_000)]);
    desk.write_times("after", &[(256, 10_000), (1024, 20_000), (4096, 100_000)]);
    let kernel = &desk.json("diff before after --fail-above 20", 1)["kernels"][0];
    assert_eq!(kernel["duration_ns"], serde_json::json!([80_020.0, 100_020.0]));
    assert_eq!(kernel["judgements"][0]["launch"]["grid"][0], 4096);

    // Large launches that have become the majority move the median, and are no slowdown.
    desk.write_times("more", &[(256, 10_000), (4096, 80_000), (4096, 80_000)]);
    desk.run("diff before more --fail-above 1", 0);
}

#[test]
fn a_limit_below_the_noise_fails_only_a_kernel_that_was_changed() {
    let desk = Desk::new();
    desk.write_times("before", &[(1024, 100_000)]);
    desk.write_times("again", &[(1024, 102_000)]);
    desk.write_times("retiled", &[(2048, 102_000)]);
    let text = desk.run("diff before again --fail-above 1", 0).stdout;
    assert!(text.contains("No clear change") && text.contains("within the noise"), "{text}");
    assert_says(&desk.run("diff before retiled --fail-above 1", 1).stderr, &["below the noise"]);
}

#[test]
fn counters_are_compared_and_never_pass_a_gate() {
    let names = vec!["SQ_WAVES".into()];
    let what = What::Counters(CounterOptions { names, interval: None });
    let desk = Desk::with_two_sizes(&Options { what, ..Options::default() });
    let kernel = &desk.json("diff small large", 0)["kernels"][0];
    let [before, after] = [0, 1].map(|side| kernel["counters"][0]["mean"][side].as_f64().unwrap());
    assert!(after == 4.0 * before && kernel["verdict"].is_null(), "{kernel}");
    assert_says(&desk.run("diff small large --fail-above 1000", 3).stderr, &["how long it took"]);
}

#[test]
fn samples_are_compared_and_listed_by_line() {
    let what = What::Samples(SampleOptions { stochastic: false, interval: Some(1) });
    let desk = Desk::with_two_sizes(&Options { what, ..Options::default() });
    let samples = desk.json("diff small large", 0)["kernels"][0]["samples"]["samples"].take();
    assert!(samples[1].as_u64() > samples[0].as_u64(), "{samples}");
    let lines = desk.json("report large --view lines", 0)["lines"].take();
    let by_line = lines.as_array().unwrap().iter().map(|line| line["samples"].as_u64().unwrap());
    assert_eq!(samples[1], by_line.sum::<u64>());
}

//! Makes the calls of a frontend, for `cargo xtask bench-commands api`. `calls.c` there is its twin.
//!
//! `calls frames N` prints the nanoseconds of each call in each frame; `calls decode FILE` decodes.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use wavetap_api::{Capture, Options, Results, Simulation, SimulationConfig, Stage, Status};

fn main() -> Result<(), Box<dyn Error>> {
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [mode, count] if mode == "frames" => frames(count.parse()?),
        [mode, path] if mode == "decode" => walk(&Results::decode(Capture::open(path)?, 0)),
        _ => Err("usage: calls frames N | calls decode FILE".into()),
    }
}

fn frames(count: u32) -> Result<(), Box<dyn Error>> {
    let mut simulation = Simulation::new(SimulationConfig::default());
    let (profiler, mut last_trace) = (simulation.profiler().clone(), 0);
    let mut options = Options::default();
    options.trace.buffer_size = Some(1 << 20);
    simulation.run_to(Stage::Initialised)?;
    for _ in 0..count {
        let context = timed("create", || profiler.context(options.clone()))?;
        timed("start", || context.start())?;
        timed("frame", || profiler.frame());
        timed("kernel", || simulation.run_to(Stage::Finished))?;
        timed("stop", || context.stop())?;
        timed("destroy", || context.destroy())?;
        let results = timed("collect", || profiler.results_after(last_trace))?;
        timed("instructions", || walk(&results))?;
        timed("log", || black_box(results.transition_log()));
        last_trace = results.last_trace;
        simulation.repeat();
    }
    Ok(())
}

/// Takes the text and the source of each instruction, as the C callback gets them.
fn walk(results: &Results) -> Result<(), Box<dyn Error>> {
    for row in results.profiles.iter().flat_map(|profile| &profile.rows) {
        black_box((row.location.op().map(|op| op.to_string()), row.location.source()));
    }
    let is_whole = results.status() == Status::Complete && !results.profiles.is_empty();
    if is_whole { Ok(()) } else { Err(format!("{:?}", results.shortfalls()).into()) }
}

fn timed<T>(name: &str, call: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let answer = call();
    println!("{name} {}", began.elapsed().as_nanos());
    answer
}

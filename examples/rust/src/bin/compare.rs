//! Records two programs, prints the loops of the first as JSON, and compares the two.
//!
//! ```sh
//! cargo run --package wavetap-example-frontend --bin compare -- ./before ./after
//! ```
//!
//! The programs run on the simulated GPU. Without any, it records the built-in matrix multiply at
//! two sizes, which needs no ROCm.

use std::error::Error;
use std::path::Path;

use wavetap_api::launch::{Launch, Machine, Recording, SimulatedGpus};
use wavetap_api::{
    Capture, Comparison, Options, Reader, Selection, Simulation, SimulationConfig, Stage, View,
    When,
};

const FAIL_ABOVE_PERCENT: f64 = 5.0;

fn main() -> Result<(), Box<dyn Error>> {
    let programs: Vec<_> = std::env::args_os().skip(1).collect();
    let (before, after) = match &programs[..] {
        [] => (record_matmul(48)?, record_matmul(96)?),
        [before, after] => (
            record_program(before.as_ref(), "before.wavetap")?,
            record_program(after.as_ref(), "after.wavetap")?,
        ),
        _ => return Err("give two programs, or none".into()),
    };

    let (before, after) = (Reader::of_capture(&before), Reader::of_capture(&after));
    print!("{}", View::Loops.json(&before)?);
    let comparison = Comparison::new(&before, &after, Some(FAIL_ABOVE_PERCENT))?;
    print!("{}", comparison.json());
    if let Some(regression) = &comparison.regression {
        eprintln!("{regression}");
    }
    Ok(())
}

/// Runs another program, and traces the first dispatch of each of its kernels.
fn record_program(program: &Path, output: &str) -> Result<Capture, Box<dyn Error>> {
    let mut launch = Launch::new([program]);
    launch.output = output.into();
    launch.machine = Machine::Simulated(SimulatedGpus::default());
    launch.recording = Some(Recording::of_first_dispatches());
    let ended = launch.run()?;
    if !ended.exit_status.success() {
        return Err(format!("{} ended with {}", program.display(), ended.exit_status).into());
    }
    Ok(Capture::open(output)?)
}

/// Records in this process. With `Profiler::of_this_process`, the same calls record a real GPU.
fn record_matmul(order: u32) -> Result<Capture, wavetap_api::Error> {
    let mut simulation = Simulation::new(SimulationConfig { order, ..Default::default() });
    let when = When::Dispatches(Selection::default());
    let context = simulation.profiler().context(Options { when, ..Options::default() })?;
    context.start()?;
    simulation.run_to(Stage::Finished)?;
    context.destroy()?;
    simulation.profiler().capture()
}

//! `wavetap demo`: the whole product on the simulated GPU, with nothing installed.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use wavetap_api::report::Format;
use wavetap_api::{Capture, Options, Reader, Simulation, SimulationConfig, Stage, View};

use crate::exit::{Exit, say};
use crate::output::print_view;

/// Rows and columns of each matrix.
const ORDER: u32 = 96;

#[derive(clap::Args)]
pub struct Args {
    /// The capture. An earlier one is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "demo.wavetap")]
    output: PathBuf,
}

pub fn run(Args { output }: Args) -> anyhow::Result<Exit> {
    let cannot_write = || format!("cannot write {}", output.display());
    let config = SimulationConfig { order: ORDER, ..SimulationConfig::default() };
    let mut simulation = Simulation::recording_to(config, &output).with_context(cannot_write)?;
    multiply(&mut simulation)?;
    let path = simulation.profiler().capture_path().with_context(cannot_write)?;
    let capture = Capture::open(&path).with_context(cannot_write)?;

    let reader = Reader::of_capture(&capture);
    writeln!(
        io::stdout(),
        "A trace was started before the runtime existed. It waited for queue interposition:\n"
    )?;
    print_view(View::Transitions, &reader, Format::Text, None)?;
    writeln!(
        io::stdout(),
        "\nThe simulated GPU multiplied two {ORDER}x{ORDER} matrices, and the CPU agrees.\n"
    )?;
    let exit = print_view(View::Summary, &reader, Format::Text, None)?;
    say(format_args!(
        "wrote {0}; try `wavetap report {0} --view waits`",
        output.with_file_name(path.file_name().unwrap_or_default()).display()
    ));
    Ok(exit)
}

fn multiply(simulation: &mut Simulation) -> Result<(), wavetap_api::Error> {
    let context = simulation.profiler().context(Options::default())?;
    context.start()?;
    simulation.run_to(Stage::Finished)?;
    drop(context);
    simulation.run_to(Stage::ShutDown)
}

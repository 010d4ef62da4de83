//! Developer tasks: `cargo xtask TASK`.

mod checks;
mod decoder;
mod dispatch;
mod dist;
mod frontends;
mod fuzz;
mod install;
mod isa_tables;
mod other_languages;
mod packets;
mod page;
mod process;
mod proof;
mod python;
mod reports;
mod rocm7;
mod simulator;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Developer tasks")]
enum Task {
    /// Install what the tests need and run them, with small counts.
    Test,
    /// Run the tests with their full counts and sizes: all of them, or only these stages.
    Soak { stages: Vec<checks::Stage> },
    /// Run the recording scenarios on ROCm 7, or those whose names hold FILTER.
    TestRocm7 { filter: Option<String> },
    /// Run a command inside the Debian root that has ROCm 7.
    InRoot {
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<std::ffi::OsString>,
    },
    /// Run the formatters and linters.
    Lint,
    /// Build the release archive, and print its path.
    Dist {
        /// Pack this `wavetap` program, and build only the libraries.
        #[arg(long)]
        program: Option<std::path::PathBuf>,
    },
    /// Install the last commit with Cargo and from the archive, and use both without the checkout.
    CheckInstall {
        /// Only use this archive, already unpacked.
        unpacked: Option<std::path::PathBuf>,
    },
    /// Install the Python package into a clean environment, and run its tests and its example.
    CheckPython,
    /// Generate the C header.
    Header,
    /// Run the session's loom models, or those whose names hold FILTER.
    Loom { filter: Option<String> },
    /// Run fuzz targets.
    Fuzz(fuzz::Args),
    /// Change the core and the scheduler in every small way, and list the changes that tests miss.
    Mutants,
    /// Derive the instruction tables from LLVM.
    IsaTables {
        /// Targets or formats, such as `gfx942` or `Vop3`: write nothing, and list their misfits.
        filters: Vec<String>,
    },
    /// List the instructions under PATH... that we cannot print as LLVM does, follow or execute.
    Sweep(process::Forwarded),
    /// Time the decoder beside AMD's: --peer PATH [INPUT...].
    Bench(process::Forwarded),
    /// Time a HIP program's kernels on the simulated GPU beside the same loops on the host.
    BenchWave(simulator::Args),
    /// Print what the simulator gives beside what real GPUs were measured to do.
    Calibrate(process::Forwarded),
    /// Time the adding up of PC samples beside a locked ordered map.
    BenchSamples,
    /// Time a dispatch that is not selected beside one through an empty interceptor.
    BenchDispatch {
        #[arg(default_value_t = 1_000_000)]
        dispatches: u32,
    },
    /// Check that AMD's decoder and ours give the same table: --peer PATH FOLDER.
    PeerCheck(process::Forwarded),
    /// Build the library that replaces AMD's decoder, and put it in FOLDER.
    Dropin { folder: std::path::PathBuf },
    /// Time each command, view, export and service, at the usual size and at ten times that.
    BenchCommands { parts: Vec<reports::Part> },
    /// Time how long the HTML page of ten million instructions takes to become usable.
    BenchPage(page::Args),
    /// Print the PM4 streams of a case in the form of aqlprofile's golden files.
    Packets { case: std::path::PathBuf },
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Test => checks::test(checks::Counts::Quick, &[]),
        Task::Soak { stages } => checks::test(checks::Counts::Full, &stages),
        Task::TestRocm7 { filter } => rocm7::test(checks::Counts::Quick, filter.as_deref()),
        Task::InRoot { command } => rocm7::run_inside(&command),
        Task::Lint => checks::lint(),
        Task::Dist { program } => {
            dist::build(program).map(|archive| println!("{}", archive.display()))
        }
        Task::CheckInstall { unpacked: Some(prefix) } => install::check_archive(&prefix),
        Task::CheckInstall { unpacked: None } => install::check(),
        Task::CheckPython => python::check(),
        Task::Header => frontends::write_header(),
        Task::Loom { filter } => proof::loom(checks::Counts::Quick, filter.as_deref()),
        Task::Fuzz(arguments) => fuzz::run_targets(arguments),
        Task::Mutants => proof::mutants(),
        Task::IsaTables { filters } => isa_tables::generate(&filters),
        Task::Sweep(arguments) => isa_tables::sweep(arguments),
        Task::Bench(arguments) => decoder::compare("bench", arguments),
        Task::BenchWave(arguments) => simulator::bench(&arguments),
        Task::Calibrate(arguments) => simulator::calibrate(arguments),
        Task::BenchSamples => process::run(&mut process::cargo(
            "run --quiet --release --package wavetap-session --example aggregation",
        )),
        Task::BenchDispatch { dispatches } => dispatch::bench(dispatches),
        Task::PeerCheck(arguments) => decoder::compare("peer-check", arguments),
        Task::Dropin { folder } => decoder::install_dropin(&folder),
        Task::BenchCommands { parts } => reports::bench(&parts),
        Task::BenchPage(arguments) => page::bench(arguments),
        Task::Packets { case } => packets::print(&case),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

//! `wavetap doctor`: checks that this machine can record, and says what to do if it cannot.

mod self_test;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use wavetap_api::doctor::{self, Finding, Severity};

use crate::exit::Exit;
use crate::flags::with_flags;

const EXAMPLES: &str = "\
Examples:
  wavetap doctor
  wavetap doctor --self-test      record on the GPU, and leave one file to send back";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Also record HIP's own kernels in every way, and judge the results
    #[arg(long)]
    self_test: bool,

    /// The self-test's file
    #[arg(
        short,
        long,
        value_name = "FILE",
        default_value = "self-test.wavetap",
        requires = "self_test"
    )]
    output: PathBuf,

    /// Run the self-test on the simulated GPU
    #[arg(long, requires = "self_test")]
    sim: bool,

    /// Be the program that the self-test records, for at least this many milliseconds
    #[arg(long, hide = true)]
    workload: Option<u64>,

    /// Have that program print the versions and the GPU that it finds
    #[arg(long, hide = true, requires = "workload")]
    describe: bool,
}

/// Prints the findings, and remembers exactly what the user was shown.
#[derive(Default)]
struct Transcript {
    shown: String,
    has_failure: bool,
}

impl Transcript {
    fn finding(&mut self, finding: &Finding) -> io::Result<()> {
        let Finding { topic, text, severity } = finding;
        self.has_failure |= finding.is_bad();
        match severity {
            Severity::Good => self.line(&format!("ok    {topic:<17} {text}")),
            Severity::Note => self.line(&format!("note  {topic:<17} {text}")),
            Severity::Bad { remedy } => {
                self.line(&format!("FAIL  {topic:<17} {text}"))?;
                self.line(&format!("{:23} remedy: {}", "", with_flags(remedy)))
            }
        }
    }

    fn line(&mut self, line: &str) -> io::Result<()> {
        self.shown += line;
        self.shown += "\n";
        writeln!(io::stdout(), "{line}")
    }
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    if let Some(milliseconds) = args.workload {
        doctor::run_workload(Duration::from_millis(milliseconds))?;
        if args.describe {
            doctor::describe_machine(&mut io::stdout())?;
        }
        return Ok(Exit::DONE);
    }
    let mut transcript = Transcript::default();
    let findings = if args.sim { vec![doctor::runtime()] } else { doctor::all() };
    for finding in &findings {
        transcript.finding(finding)?;
    }
    if args.self_test {
        self_test::run(&mut transcript, args.sim, &args.output)?;
    }
    Ok(if transcript.has_failure { Exit::CHECK_FAILED } else { Exit::DONE })
}

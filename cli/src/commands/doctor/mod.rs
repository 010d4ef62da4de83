//! `wavetap doctor`: checks that this machine can record, and says what to do if it cannot.

mod checks;
mod library;
mod self_test;
mod sendable;
mod workload;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use crate::exit::Exit;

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

/// What one check found.
struct Finding {
    topic: String,
    text: String,
    verdict: Verdict,
}

enum Verdict {
    Good,
    /// It is worth knowing, and does not keep the machine from recording.
    Note,
    Bad {
        remedy: String,
    },
}

impl Finding {
    fn good(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self { topic: topic.into(), text: text.into(), verdict: Verdict::Good }
    }

    fn note(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self { verdict: Verdict::Note, ..Self::good(topic, text) }
    }

    fn bad(topic: impl Into<String>, text: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { verdict: Verdict::Bad { remedy: remedy.into() }, ..Self::good(topic, text) }
    }

    fn is_bad(&self) -> bool {
        matches!(self.verdict, Verdict::Bad { .. })
    }
}

/// Prints the findings, and remembers exactly what the user was shown.
#[derive(Default)]
struct Transcript {
    shown: String,
    has_failure: bool,
}

impl Transcript {
    fn finding(&mut self, finding: &Finding) -> io::Result<()> {
        let Finding { topic, text, verdict } = finding;
        self.has_failure |= finding.is_bad();
        match verdict {
            Verdict::Good => self.line(&format!("ok    {topic:<17} {text}")),
            Verdict::Note => self.line(&format!("note  {topic:<17} {text}")),
            Verdict::Bad { remedy } => {
                self.line(&format!("FAIL  {topic:<17} {text}"))?;
                self.line(&format!("{:23} remedy: {remedy}", ""))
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
        workload::run(Duration::from_millis(milliseconds), args.describe)?;
        return Ok(Exit::DONE);
    }
    let mut transcript = Transcript::default();
    let findings = if args.sim { vec![checks::runtime()] } else { checks::all() };
    for finding in &findings {
        transcript.finding(finding)?;
    }
    if args.self_test {
        self_test::run(&mut transcript, args.sim, &args.output)?;
    }
    Ok(if transcript.has_failure { Exit::CHECK_FAILED } else { Exit::DONE })
}

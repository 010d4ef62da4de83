//! `wavetap doctor`: checks that this machine can record, and says what to do if it cannot.

mod checks;
mod library;
mod self_test;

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
}

/// What one check found.
struct Finding {
    topic: String,
    text: String,
    /// `None` if all is well.
    remedy: Option<String>,
}

impl Finding {
    fn good(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self { topic: topic.into(), text: text.into(), remedy: None }
    }

    fn bad(topic: impl Into<String>, text: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..Self::good(topic, text) }
    }

    fn lines(&self) -> String {
        let Self { topic, text, remedy } = self;
        match remedy {
            None => format!("ok    {topic:<16} {text}\n"),
            Some(remedy) => format!("FAIL  {topic:<16} {text}\n{:22} remedy: {remedy}\n", ""),
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    if let Some(milliseconds) = args.workload {
        return self_test::workload(Duration::from_millis(milliseconds)).map(|()| Exit::DONE);
    }
    let mut findings = if args.sim { vec![checks::runtime()] } else { checks::all() };
    findings.iter().try_for_each(|finding| io::stdout().write_all(finding.lines().as_bytes()))?;
    if args.self_test {
        self_test::run(&mut findings, args.sim, &args.output)?;
    }
    Ok(if findings.iter().all(|finding| finding.remedy.is_none()) {
        Exit::DONE
    } else {
        Exit::CHECK_FAILED
    })
}

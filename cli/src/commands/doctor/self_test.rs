//! Records a known workload in every way, so that the owner of a GPU can validate the hardware path.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::Context;
use tempfile::TempDir;
use wavetap_api::{Capture, doctor};

use super::{Finding, Transcript};

/// One way of recording.
struct Step {
    topic: &'static str,
    /// The options of `record`.
    options: &'static str,
    /// The view whose exit status judges the result.
    view: &'static str,
    /// How long the workload runs at least.
    milliseconds: u32,
    /// Many GPUs and drivers cannot do this, so a refusal is no failure.
    may_be_refused: bool,
}

const TRACE: Step = Step {
    topic: "dispatch trace",
    options: "--kernel rocclr_fill --dispatch 1-3",
    view: "instructions",
    milliseconds: 0,
    may_be_refused: false,
};

const STEPS: [Step; 4] = [
    TRACE,
    Step { topic: "start before init", options: "--from-start", ..TRACE },
    Step {
        topic: "counters",
        options: "--kernel rocclr_fill --counters SQ_WAVES,GRBM_COUNT",
        view: "counters",
        ..TRACE
    },
    Step {
        topic: "samples",
        options: "--kernel rocclr_fill --samples",
        view: "samples",
        milliseconds: 500,
        may_be_refused: true,
    },
];

const COMMAND_DEADLINE: Duration = Duration::from_secs(60);
/// How long a command gets to end after it was told to.
const GRACE: Duration = Duration::from_secs(5);

/// Runs every step, and writes their captures and the transcript to `output`.
pub fn run(transcript: &mut Transcript, simulated: bool, output: &Path) -> anyhow::Result<()> {
    transcript.line(&format!("\nThe self-test of wavetap {}:", env!("CARGO_PKG_VERSION")))?;
    let runner = Runner::new(simulated)?;
    let sim = if simulated { " --sim" } else { "" };
    let send_it = "send us the self-test's file";

    // This tells a machine that cannot run the workload from one that cannot record it.
    let plain = runner.run(&format!("run{sim} -- wavetap doctor --workload 0 --describe"), true)?;
    transcript.finding(&match plain.failure() {
        None => Finding::good("no recording", "the workload passes its own check"),
        Some(why) => Finding::bad("no recording", why, send_it),
    })?;
    plain.show(transcript)?;

    let mut captures = Vec::new();
    let mut has_hung = plain.status.is_none();
    for (number, step) in STEPS.iter().enumerate() {
        if has_hung {
            transcript.finding(&Finding::note(step.topic, "not tested: the GPU may have hung"))?;
            continue;
        }
        let Step { topic, options, view, milliseconds, may_be_refused } = *step;
        let file = format!("{number}.wavetap");
        let workload = format!("wavetap doctor --workload {milliseconds}");
        let mut commands =
            vec![runner.run(&format!("record{sim} {options} -o {file} -- {workload}"), true)?];
        has_hung = commands[0].status.is_none();
        if commands[0].failure().is_none() {
            commands.push(runner.run(&format!("report {file} --view {view}"), false)?);
        }
        let capture = Capture::open(runner.folder.path().join(file)).ok();
        let was_refused =
            capture.is_none() && commands[0].status.and_then(|it| it.code()) == Some(2);
        transcript.finding(&match commands.iter().find_map(Ended::failure) {
            None => Finding::good(topic, "recorded whole, and every record fits the code"),
            Some(_) if was_refused && may_be_refused => {
                Finding::note(topic, "not tested: this GPU or its driver cannot do it")
            }
            Some(why) => Finding::bad(topic, why, send_it),
        })?;
        for command in &commands {
            command.show(transcript)?;
        }
        captures.extend(capture.map(|capture| (topic, capture)));
    }

    doctor::write_self_test(output, captures, &transcript.shown, simulated)
        .with_context(|| format!("cannot write {}", output.display()))?;
    Ok(writeln!(
        io::stdout(),
        "\nWrote {}, which holds the text above and the recordings of HIP's fill kernel.\n\
         Please send it to us, whether or not all is ok.",
        output.display()
    )?)
}

/// Runs this same `wavetap` in a scratch folder.
struct Runner {
    wavetap: PathBuf,
    folder: TempDir,
    /// The GPU to test, if the program would otherwise not run on it alone.
    gpu: Option<usize>,
}

/// A command that has ended, or that was given up.
struct Ended {
    arguments: String,
    /// `None` if it missed its deadline.
    status: Option<ExitStatus>,
    duration: Duration,
    printed: String,
}

impl Runner {
    fn new(simulated: bool) -> io::Result<Self> {
        Ok(Self {
            wavetap: env::current_exe()?,
            folder: tempfile::tempdir()?,
            gpu: if simulated { None } else { doctor::first_supported_gpu() },
        })
    }

    /// The word `wavetap` in `arguments` stands for this program.
    fn run(&self, arguments: &str, keep_stdout: bool) -> io::Result<Ended> {
        let mut command = Command::new(&self.wavetap);
        for word in arguments.split(' ') {
            command.arg(if word == "wavetap" { self.wavetap.as_os_str() } else { word.as_ref() });
        }
        if let Some(gpu) = self.gpu {
            // HIP's own variables would count within the one GPU that is left.
            command.env("ROCR_VISIBLE_DEVICES", gpu.to_string());
            command.env_remove("HIP_VISIBLE_DEVICES").env_remove("CUDA_VISIBLE_DEVICES");
        }
        let log = tempfile::NamedTempFile::new()?;
        let stdout = if keep_stdout { log.as_file().try_clone()?.into() } else { Stdio::null() };
        command.current_dir(&self.folder).stdout(stdout).stderr(log.as_file().try_clone()?);

        let began = Instant::now();
        let mut child = command.spawn()?;
        let status = wait_at_most(&mut child, COMMAND_DEADLINE)?;
        if status.is_none() {
            // SAFETY: the child has not been reaped. It passes the signal on to the workload.
            unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) };
            wait_at_most(&mut child, GRACE)?;
        }
        let printed = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        Ok(Ended { arguments: arguments.to_owned(), status, duration: began.elapsed(), printed })
    }
}

impl Ended {
    fn failure(&self) -> Option<String> {
        let name = self.arguments.split(' ').next().unwrap_or_default();
        match self.status {
            Some(status) if status.success() => None,
            Some(status) => Some(format!("`{name}` ended with {status}")),
            None => Some(format!("`{name}` did not end within {COMMAND_DEADLINE:?}")),
        }
    }

    fn show(&self, transcript: &mut Transcript) -> io::Result<()> {
        let seconds = self.duration.as_secs_f64();
        transcript.line(&format!("      $ wavetap {}  ({seconds:.1} s)", self.arguments))?;
        for line in self.printed.lines() {
            transcript.line(&format!("      {line}"))?;
        }
        Ok(())
    }
}

fn wait_at_most(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let deadline = Instant::now() + limit;
    loop {
        let status = child.try_wait()?;
        if status.is_some() || Instant::now() >= deadline {
            return Ok(status);
        }
        thread::sleep(Duration::from_millis(10));
    }
}

//! Records a known workload in every way, so that the owner of a GPU can validate the hardware path.
//!
//! The workload is HIP's own fill kernel, which the runtime compiles for whatever GPU is there.

use std::ffi::{c_int, c_void};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, ptr, thread};

use anyhow::{Context, ensure};
use wavetap_capture::{Capture, Writer};
use wavetap_launch::Identity;

use super::{Finding, library};

/// What is tested, the options of `record`, and the view that judges the result.
const STEPS: &[(&str, &str, &str)] = &[
    ("dispatch trace", "--kernel rocclr_fill --dispatch 1-3", "instructions"),
    ("start before init", "--from-start", "instructions"),
    ("counters", "--kernel rocclr_fill --counters SQ_WAVES,GRBM_COUNT", "counters"),
    (SAMPLES, "--kernel rocclr_fill --samples", "samples"),
];
/// The step that many GPUs and drivers cannot do, and that needs a longer workload.
const SAMPLES: &str = "samples";
const SAMPLED_MILLISECONDS: &str = "500";
const STEP_DEADLINE: Duration = Duration::from_secs(60);
const FILLS: u8 = 3;
const FILL_BYTES: usize = 4 << 20;

/// Adds a finding for each step, and writes all captures and findings to `output`.
pub fn run(findings: &mut Vec<Finding>, simulated: bool, output: &Path) -> anyhow::Result<()> {
    let (wavetap, scratch) = (env::current_exe()?, tempfile::tempdir()?);
    let mut captures = Vec::new();
    for (number, (topic, options, view)) in STEPS.iter().enumerate() {
        let capture = scratch.path().join(format!("{number}.wavetap"));
        let mut record = Command::new(&wavetap);
        record
            .arg("record")
            .args(simulated.then_some("--sim"))
            .args(options.split(' '))
            .arg("-o")
            .arg(&capture);
        let lasts = if *topic == SAMPLES { SAMPLED_MILLISECONDS } else { "0" };
        record.arg("--").arg(&wavetap).args(["doctor", "--workload", lasts]);
        let mut judge = Command::new(&wavetap);
        judge.arg("report").arg(&capture).args(["--view", view]);
        let finding = match attempt(record)?.map_or_else(|| attempt(judge), |why| Ok(Some(why)))? {
            None => Finding::good(*topic, "recorded whole, and every record fits the code"),
            // It was refused before the workload began.
            Some(why) if *topic == SAMPLES && !capture.exists() => {
                Finding::good(*topic, format!("not tested: {why}"))
            }
            Some(why) => Finding::bad(*topic, why, format!("send us {}", output.display())),
        };
        io::stdout().write_all(finding.lines().as_bytes())?;
        findings.push(finding);
        captures.extend(Capture::open(&capture).is_ok().then_some(capture));
    }

    // The findings travel as the command line of a process that recorded nothing.
    let log = scratch.path().join("findings.wavetap");
    let lines = [format!("wavetap {} self-test", env!("CARGO_PKG_VERSION"))]
        .into_iter()
        .chain(findings.iter().map(Finding::lines));
    Writer::new(
        std::fs::File::create(&log)?,
        &Identity::of_this_process().run(lines.collect(), simulated),
    )?
    .finish()?;
    let merged = Command::new(&wavetap)
        .arg("merge")
        .args(captures)
        .arg(log)
        .arg("-o")
        .arg(output)
        .output()?;
    ensure!(merged.status.code() != Some(2), "{}", String::from_utf8_lossy(&merged.stderr).trim());
    Ok(writeln!(
        io::stdout(),
        "\nWrote {}. Please send it to us, whether or not all is ok.",
        output.display()
    )?)
}

/// Runs a command, and gives its messages if it fails.
fn attempt(mut command: Command) -> anyhow::Result<Option<String>> {
    let messages = tempfile::NamedTempFile::new()?;
    let mut child = command.stdout(Stdio::null()).stderr(messages.reopen()?).spawn()?;
    let began = Instant::now();
    while child.try_wait()?.is_none() && began.elapsed() < STEP_DEADLINE {
        thread::sleep(Duration::from_millis(10));
    }
    let status = child.try_wait()?;
    if status.is_none() {
        // SAFETY: the child has not been reaped. It passes the signal on to the workload.
        unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) };
    }
    let said = String::from_utf8_lossy(&std::fs::read(&messages)?).replace("wavetap: ", "");
    let ending = status
        .map_or_else(|| format!("no end within {STEP_DEADLINE:?}"), |status| status.to_string());
    let why = said.lines().chain([ending.as_str()]).collect::<Vec<_>>().join("; ");
    Ok(status.is_none_or(|status| !status.success()).then_some(why))
}

/// Fills a buffer on the GPU a few times, and for `least` time, and checks it on the CPU.
pub fn workload(least: Duration) -> anyhow::Result<()> {
    const DEVICE_TO_HOST: c_int = 2;
    let names = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"];
    let (hip, _) =
        library::open(&names).context("HIP cannot be loaded; install it, or set ROCM_PATH")?;
    let hip = Box::leak(Box::new(hip));
    let check = |name: &str, status: c_int| {
        (status == 0).then_some(()).with_context(|| format!("{name} gave error {status}"))
    };
    let (mut device, mut host) = (ptr::null_mut(), vec![0u8; FILL_BYTES]);
    // SAFETY: the signatures are HIP's, and both buffers have `FILL_BYTES`.
    unsafe {
        let allocate =
            hip.get::<unsafe extern "C" fn(*mut *mut c_void, usize) -> c_int>("hipMalloc")?;
        let fill =
            hip.get::<unsafe extern "C" fn(*mut c_void, c_int, usize) -> c_int>("hipMemset")?;
        let copy = hip.get::<unsafe extern "C" fn(*mut u8, *const c_void, usize, c_int) -> c_int>(
            "hipMemcpy",
        )?;
        let wait = hip.get::<unsafe extern "C" fn() -> c_int>("hipDeviceSynchronize")?;
        check("hipMalloc", allocate(&mut device, FILL_BYTES))?;
        let began = Instant::now();
        while began.elapsed() < least {
            check("hipMemset", fill(device, 0, FILL_BYTES))?;
            check("hipDeviceSynchronize", wait())?;
        }
        (1..=FILLS)
            .try_for_each(|value| check("hipMemset", fill(device, value.into(), FILL_BYTES)))?;
        check("hipMemcpy", copy(host.as_mut_ptr(), device, FILL_BYTES, DEVICE_TO_HOST))?;
    }
    ensure!(host.iter().all(|&byte| byte == FILLS), "the GPU filled the buffer wrongly");
    Ok(())
}

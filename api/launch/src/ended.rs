//! What a program left when it ended.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use wavetap_capture::{Capture, RecordingError, Shortfall, Status, StatusBuilder, Writer};

use crate::{Error, Launch, Prepared};

/// A program that has ended.
#[non_exhaustive]
pub struct Ended {
    pub exit_status: ExitStatus,
    /// One for each of its processes that launched a kernel.
    pub captures: Vec<CaptureSummary>,
    /// The status of the captures together.
    pub status: Status,
    /// Whether any of its processes loaded wavetap's library.
    pub was_watched: bool,
    /// Whether processes of the program are still running. They go on recording.
    pub has_background_jobs: bool,
    /// The rank that a rank launcher gave this process.
    pub rank: Option<u32>,
}

/// What one capture holds, as far as that is known without decoding it.
#[derive(Default)]
#[non_exhaustive]
pub struct CaptureSummary {
    pub path: PathBuf,
    pub status: Status,
    pub shortfalls: Vec<Shortfall>,
    /// Traces that hold data. This and the next three are `None` if the service gave no result.
    pub traces: Option<u64>,
    pub samples: Option<u64>,
    pub counter_readings: Option<u64>,
    pub timed_dispatches: Option<u64>,
    /// Kernels that had too few workgroups to reach the traced compute unit.
    pub small_kernels: Vec<String>,
    /// Whether it holds a GPU fault that the program did not handle itself.
    pub has_crash: bool,
}

impl Ended {
    pub(crate) fn new(
        launch: &Launch,
        prepared: Prepared,
        exit_status: ExitStatus,
    ) -> Result<Self, Error> {
        let mut paths = prepared.folder.claims();
        let was_passed_over =
            prepared.who.rank.is_some() && !prepared.handover.selects(&prepared.who);
        if paths.is_empty() && launch.recording.is_some() && !was_passed_over {
            paths.push(
                write_empty_capture(launch, &prepared).map_err(Error::writing(&launch.output))?,
            );
        }
        let captures: Vec<_> = paths.iter().map(|path| CaptureSummary::read(path)).collect();
        Ok(Self {
            exit_status,
            status: joint_status(&captures),
            captures,
            was_watched: prepared.folder.was_loaded(),
            rank: prepared.who.rank,
            has_background_jobs: prepared.scratch.finish(),
        })
    }
}

impl CaptureSummary {
    fn read(path: &Path) -> Self {
        let mut summary = Self { path: path.to_owned(), ..Self::default() };
        match Capture::open(path) {
            Ok(capture) => summary.count(&capture),
            Err(error) => {
                let (name, why) = (path.display().to_string(), error.to_string());
                summary.shortfalls.push(Shortfall::Unreadable { name, why });
            }
        }
        summary.status = Status::of(&summary.shortfalls);
        summary
    }

    fn count(&mut self, capture: &Capture) {
        self.shortfalls = capture.recorded_shortfalls();
        self.has_crash = capture.faults.iter().any(|saved| !saved.fault.silenced);
        for trace in capture.current_traces() {
            *self.traces.get_or_insert(0) += u64::from(trace.status() < Status::Empty);
            if !trace.counts_toward_status
                && let Some(dispatch) = capture.dispatch_of(&trace)
            {
                self.small_kernels.push(wavetap_codeobj::short_name(&dispatch.kernel));
            }
        }
        for samples in capture.samples.stream() {
            *self.samples.get_or_insert(0) += samples.valid();
        }
        for counts in capture.counts.stream() {
            *self.counter_readings.get_or_insert(0) += u64::from(!counts.values.is_empty());
        }
        for times in capture.times.stream().filter(|times| !times.dispatches.is_empty()) {
            *self.timed_dispatches.get_or_insert(0) += times.dispatches.len() as u64;
        }
    }

    /// In a process tree, a helper process that launched only other kernels is no failure.
    fn is_of_helper(&self) -> bool {
        let has_results =
            self.traces.is_some() || self.samples.is_some() || self.counter_readings.is_some();
        self.status == Status::Empty && !has_results
    }
}

fn joint_status(captures: &[CaptureSummary]) -> Status {
    if captures.is_empty() {
        return Status::Complete;
    }
    let mut status = StatusBuilder::default();
    for capture in captures {
        status.add_result(!capture.is_of_helper(), &capture.shortfalls);
    }
    Status::of(&status.finish())
}

/// Leaves a capture that says why there is nothing in it.
fn write_empty_capture(launch: &Launch, prepared: &Prepared) -> io::Result<PathBuf> {
    let Prepared { who, handover, folder, .. } = prepared;
    let mut claim = handover.naming.claim(who, &[])?;
    if let Some(draft) = folder.drafts().first() {
        io::copy(&mut File::open(draft)?, &mut claim.file)?;
        return Ok(claim.path);
    }
    let cause =
        if folder.was_loaded() { RecordingError::NoRuntime } else { RecordingError::NeverLoaded };
    let command = launch.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let mut writer = Writer::new(claim.file, &handover.run(who, command))?;
    writer.shortfall(&cause.into())?;
    writer.finish()?.flush()?;
    Ok(claim.path)
}

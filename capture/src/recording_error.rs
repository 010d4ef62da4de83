//! The shortfalls that only wavetap's own recorder can know of.

use serde::{Deserialize, Serialize};

use crate::Status;

/// Something that kept the recorder from getting all that was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "mishap", rename_all = "snake_case")]
pub enum RecordingError {
    #[error("the program never loaded wavetap's library")]
    NeverLoaded,
    #[error("the program never started the GPU runtime")]
    NoRuntime,
    #[error("the GPU runtime started without calling wavetap")]
    Bypassed,
    #[error("wavetap could not attach to the GPU runtime: {why}")]
    SetupFailed { why: String },
    #[error("the runtime has {present} GPUs, and none that was asked for")]
    NoSuchGpu { present: u32 },
    #[error("GPU {gpu} is a {target}, which wavetap cannot program")]
    Unsupported { gpu: u32, target: String },
    #[error("GPU {gpu} could not start: {why}")]
    NotStarted { gpu: u32, why: String, remedy: String },

    #[error("the program launched no kernel")]
    NothingLaunched,
    #[error("the program launched only the runtime's own kernels")]
    OnlyRuntimeKernels,
    #[error("no kernel matches {pattern:?}")]
    NoKernelMatched { pattern: String, ran: Vec<String> },
    #[error("dispatch {wanted} was asked for, and no kernel was dispatched more than {most} times")]
    DispatchPastLast { wanted: u64, most: u64, ran: Vec<String> },
    #[error("the program launched kernels only on GPUs that were not asked for")]
    OtherGpus { used: Vec<u32> },
    #[error("{trigger} never fired before a launch")]
    NeverTriggered { trigger: String, ran: Vec<String> },
    #[error("the program opened no range named {range:?}")]
    NoSuchRange { range: String, seen: Vec<String> },
    #[error("no wanted kernel was launched inside the range {range:?}")]
    EmptyRange { range: String },
    #[error("frame {frame} never began: the program passed {boundaries} frame boundaries")]
    NoSuchFrame { frame: u64, marker: Option<String>, boundaries: u64, seen: Vec<String> },
    #[error("no kernel was launched in frame {frame}")]
    EmptyFrame { frame: u64 },
    #[error("frame {frame} had not ended when the process did")]
    FrameUnfinished { frame: u64 },
    #[error("the recording was never resumed")]
    NeverResumed,
    #[error("no kernel ran on GPU {gpu} between start and stop")]
    NothingRan { gpu: u32 },
    /// `busy` has the units of the traced engines on which waves did run.
    #[error("no wave ran on compute unit {unit}, the one being traced")]
    MissedUnit { unit: u32, busy: Vec<u32> },

    #[error("dispatch {dispatch} had not finished when its queue or the process ended")]
    Interrupted { dispatch: u64 },
    #[error("a selected dispatch had not finished when the recording ended")]
    StillRunning,
    #[error("GPU {gpu} did not {action} within {seconds} s, and may be hung")]
    GpuHung { gpu: u32, action: String, seconds: f64 },
    #[error("GPU {gpu} faulted or hung, and the recording that was under way was lost")]
    GpuFaulted { gpu: u32 },
    #[error("what GPU {gpu} recorded could not be read: {why}")]
    NotRead { gpu: u32, why: String },
    #[error("shader engine {engine} could not write its trace buffer")]
    WriteError { engine: u32 },
    #[error("a code object was loaded or unloaded, and the trace could not be told: {why}")]
    MarkerLost { why: String },
    #[error(
        "a queue on GPU {gpu} could not be intercepted, so its dispatches were not seen: {why}"
    )]
    QueueNotIntercepted { gpu: u32, why: String },
    #[error(
        "the runtime outlived what seemed its last hsa_shut_down, and the rest went unrecorded"
    )]
    EndedEarly,
    #[error("wavetap has a bug, and lost a result")]
    Bug,
    #[error("isolation was lost: other kernels ran on the GPU at the same time")]
    IsolationLost,

    #[error("a GPU faulted during the run")]
    Crashed,
    #[error("no GPU fault was recorded")]
    NoFault,
    #[error("the fault report is partial: {why}")]
    FaultPartial { why: String },

    #[error("GPU {gpu} gave no valid sample of the chosen kernels (invalid samples: {invalid})")]
    NoSamples { gpu: u32, invalid: u64 },
    #[error("GPU {gpu} lost at least {lost} samples, which came faster than they were fetched")]
    SamplesLost { gpu: u32, lost: u64 },
    #[error(
        "{unattributed} samples of GPU {gpu} are left out, since their dispatch is not certain"
    )]
    SamplesUnattributed { gpu: u32, unattributed: u64 },
    #[error("the runtime says that GPU {gpu} lost {lost} samples, which is impossible")]
    ImpossibleLoss { gpu: u32, lost: u64 },
    #[error("GPU {gpu} faulted or hung, and its last samples were lost")]
    SamplesCut { gpu: u32 },
    #[error("{counter} on GPU {gpu} {why}, which is impossible")]
    ImpossibleCount { gpu: u32, counter: String, why: String },
    #[error("the simulator does not model {}, so there is no value", some_of(counters))]
    NotModelled { counters: Vec<String> },
    #[error("the counts of dispatch {dispatch} include other kernels that ran at the same time")]
    CountsShared { dispatch: u64 },
    #[error(
        "GPU {gpu} was held in its stable power state while it recorded, which changes its clocks"
    )]
    PowerStateFixed { gpu: u32 },
    #[error("the counters of GPU {gpu} were not locked against other profilers: {why}")]
    Unlocked { gpu: u32, why: String, remedy: String },

    #[error("some dispatches on GPU {gpu} have no time: {why}")]
    NotTimed { gpu: u32, why: String },
    #[error("{kernel} is among the hottest kernels, and has no trace: {}", why_untraced(*dispatches))]
    HotKernelNotTraced { kernel: String, dispatches: u64 },
}

impl RecordingError {
    pub fn status(&self) -> Status {
        match self {
            Self::Crashed | Self::PowerStateFixed { .. } | Self::NotModelled { .. } => {
                Status::Complete
            }
            Self::FaultPartial { .. } | Self::QueueNotIntercepted { .. } | Self::EndedEarly => {
                Status::Truncated
            }

            // Every instruction is there; only its timing includes the neighbours' effect.
            Self::IsolationLost | Self::Unlocked { .. } => Status::Complete,
            Self::SamplesLost { .. } | Self::SamplesCut { .. } => Status::Truncated,
            Self::NotTimed { .. } | Self::StillRunning => Status::Truncated,
            // Its times are all there, and nothing that could have been traced was lost.
            Self::HotKernelNotTraced { .. } => Status::Complete,
            Self::SamplesUnattributed { .. } => Status::Truncated,
            Self::ImpossibleLoss { .. }
            | Self::ImpossibleCount { .. }
            | Self::CountsShared { .. } => Status::Invalid,
            Self::Interrupted { .. } | Self::FrameUnfinished { .. } | Self::MarkerLost { .. } => {
                Status::Truncated
            }
            Self::Bug
            | Self::GpuHung { .. }
            | Self::GpuFaulted { .. }
            | Self::NotRead { .. }
            | Self::WriteError { .. } => Status::Invalid,
            _ => Status::Empty,
        }
    }

    pub fn remedy(&self) -> String {
        let advice = match self {
            Self::NeverLoaded => {
                "record a dynamically linked program that is not setuid and keeps LD_PRELOAD"
            }
            Self::NoRuntime => "record the process that uses the GPU; `wavetap doctor` checks ROCm",
            Self::Bypassed => "keep HSA_TOOLS_LIB as wavetap sets it, and run no other profiler",
            Self::SetupFailed { .. } => "run `wavetap doctor`",
            Self::NoSuchGpu { present: 0 } => {
                "check ROCR_VISIBLE_DEVICES, and that this ROCm is recent enough for the GPU"
            }
            Self::NoSuchGpu { present } => return format!("give `gpu` from 0 to {}", present - 1),
            Self::Unsupported { .. } => {
                "leave that GPU out with `gpu`; `wavetap doctor` lists them"
            }
            Self::NotStarted { remedy, .. } | Self::Unlocked { remedy, .. } => remedy,
            Self::NoSamples { invalid: 0, .. } => "record again with a shorter `sample_interval`",
            Self::NoSamples { .. } | Self::SamplesLost { .. } | Self::ImpossibleLoss { .. } => {
                "record again with a longer `sample_interval`"
            }
            Self::SamplesUnattributed { .. } => {
                "have the program wait for its kernels before it has filled a queue"
            }
            Self::SamplesCut { .. } => "fix the fault first",
            Self::ImpossibleCount { .. } => {
                "check the power state with `wavetap doctor`; device-wide, try a shorter `interval`"
            }
            Self::NotTimed { .. } => "stop other profilers, free some memory, and record again",
            Self::HotKernelNotTraced { .. } => {
                "record again with its name as `kernel`, and no `hottest`"
            }
            Self::NotModelled { .. } => "count those on a real GPU",
            Self::CountsShared { .. } => "launch it with other streams idle",
            Self::NothingLaunched => "record a program that launches a kernel",
            Self::OnlyRuntimeKernels => "to trace those, give `kernel=rocclr`",
            Self::NoKernelMatched { ran, .. } => {
                return format!("change `kernel`; these ran: {}", ran.join(", "));
            }
            Self::DispatchPastLast { most, ran, .. } => {
                return format!("give `dispatch` from 1 to {most}; these ran: {}", ran.join(", "));
            }
            Self::OtherGpus { used } => return format!("give `gpu={}`", joined(used, ",")),
            Self::NeverTriggered { ran, .. } => {
                return format!("fire it while the program runs; these ran: {}", ran.join(", "));
            }
            Self::NoSuchRange { seen, .. } if seen.is_empty() => "it used no ROCTx range; add one",
            Self::NoSuchRange { seen, .. } => {
                return format!("change `range`; the program used: {}", seen.join(", "));
            }
            Self::EmptyRange { .. } => "put the range around the launches",
            Self::NoSuchFrame { boundaries: 0, seen, .. } => {
                return format!("give `frame_marker` one of: {}", seen.join(", "));
            }
            Self::NoSuchFrame { .. } | Self::FrameUnfinished { .. } => {
                "take an earlier frame: frame N lies between boundaries N and N+1, from 0"
            }
            Self::EmptyFrame { .. } => "take another frame, or change `frame_marker`",
            Self::NeverResumed => "call roctxProfilerResume before the launches, or drop `paused`",
            Self::NothingRan { .. } => "wait for the GPU to finish before stopping the trace",
            Self::MissedUnit { busy, .. } if !busy.is_empty() => {
                return format!("record again with `target_cu={}`", joined(busy, " or "));
            }
            Self::MissedUnit { .. } => "launch more workgroups, or change `target_cu`",
            Self::Interrupted { .. } => "have the program wait for its kernels before it ends",
            Self::StillRunning => "wait for the kernels before the recording ends",
            Self::GpuHung { .. } | Self::NotRead { .. } | Self::WriteError { .. } => {
                "look for a GPU reset in `dmesg`, stop other profilers, and record again"
            }
            Self::Crashed => "a report with `view=fault` explains it",
            Self::NoFault => "give a capture that `wavetap run` or `record` wrote after a crash",
            Self::FaultPartial { .. } => "for the rest, run the program under rocgdb",
            Self::GpuFaulted { .. } => "fix the fault first, or trace an earlier dispatch",
            Self::MarkerLost { .. } => "start the trace after the code is loaded",
            Self::QueueNotIntercepted { .. } => "stop other profilers, and free some memory",
            Self::EndedEarly => "call hsa_init once before other threads call it",
            Self::PowerStateFixed { .. } => {
                "compare cycles, not seconds, with runs without wavetap"
            }
            Self::Bug => "please report it, with what was printed on standard error",
            Self::IsolationLost => "for the kernel's own timing, launch it with other streams idle",
        };
        advice.to_owned()
    }
}

fn why_untraced(dispatches: u64) -> &'static str {
    match dispatches {
        1 => "it ran only once",
        _ => "none of its dispatches could be traced once it was among them",
    }
}

fn joined(numbers: &[u32], separator: &str) -> String {
    numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(separator)
}

/// The first few of `names`, for a message.
fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 4;
    match names.split_at_checked(SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

//! Why a result holds less than was asked for, how bad that is, and what to do about it.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::RecordingError;

/// How far a result can be trusted, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Complete,
    Truncated,
    Empty,
    Invalid,
}

impl Status {
    /// The worst status among `shortfalls`, and `Complete` if there are none.
    pub fn of<'a>(shortfalls: impl IntoIterator<Item = &'a Shortfall>) -> Self {
        shortfalls.into_iter().map(Shortfall::status).max().unwrap_or_default()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Complete => "complete",
            Self::Truncated => "truncated",
            Self::Empty => "empty",
            Self::Invalid => "invalid",
        })
    }
}

/// One reason why a result is not complete. `Display` gives the reason as text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(remote = "Self", tag = "kind", rename_all = "snake_case")]
pub enum Shortfall {
    // Found while recording.
    /// `buffer_bytes` is the size for all engines together, as `--buffer-size` takes it.
    #[error("shader engine {engine} filled its trace buffer")]
    BufferFull { engine: u32, buffer_bytes: u64 },
    #[error(transparent)]
    Recorder(#[from] RecordingError),

    // Found while reading.
    #[error("the capture ends early: its process was killed, the disk filled, or a copy was cut")]
    Unfinished,
    #[error("the capture is damaged at byte {offset}")]
    Damaged { offset: u64 },
    #[error("the data of shader engine {engine} is cut short")]
    EngineCut { engine: u32 },
    #[error("the capture holds no data")]
    NoData,

    #[error("cannot read {name}: {why}")]
    Unreadable { name: String, why: String },
    #[error("{what} is missing")]
    Missing { what: String },
    #[error("{name} is {}", if *bytes == 0 { "empty".into() } else { format!("cut short, at byte {bytes}") })]
    FileCut { name: String, bytes: u64 },
    #[error("{name} is not read, because its name is not the one that it was written with")]
    Misnamed { name: String },
    #[error("{name} is not part of the run that capture.json describes")]
    Unlisted { name: String },
    #[error("{name} is a copy of {original}, which counts once")]
    Copy { name: String, original: String },
    #[error("{what} is there more than once")]
    Doubled { what: String },
    #[error("rank {rank} is left out, because it is from an earlier run than the other inputs")]
    EarlierRun { rank: u32 },
    #[error("{name} is not read, because its folder also has {chosen}, perhaps of the same run")]
    OtherKind { name: String, chosen: String },
    #[error("{dispatches} dispatches are left out, because they have no end after their start")]
    ImpossibleTimes { dispatches: u64 },
    #[error(
        "the database has neither the text nor the code of {instructions} sampled instructions"
    )]
    NotDisassembled { instructions: u64 },
    #[error("the database also has streamed counters, which wavetap does not read")]
    StreamedCounters,
    #[error("the input has no {what}")]
    NotRecorded { what: String, option: String },

    // Found while decoding.
    #[error("the data of shader engine {engine} is no thread trace: {why}")]
    NotATrace { engine: u32, why: String },
    #[error("the trace is from gfx1250, a chip whose traces wavetap does not decode yet")]
    NewerChip,
    #[error(
        "waves that started while a draw was running are left out, because the trace does not say \
         which shader they ran"
    )]
    WavesDuringDraws,
    #[error("shader engine {engine} ends in {bytes} bytes of padding")]
    OnlyPadding { engine: u32, bytes: u64 },
    #[error("the trace of shader engine {engine} is damaged: {why}")]
    BadTokens { engine: u32, why: String },
    #[error("shader engine {engine} lost trace packets, for lack of bandwidth")]
    PacketsLost { engine: u32 },
    #[error("the trace of shader engine {engine} ends while waves are running")]
    WavesCut { engine: u32 },
    #[error("waves start at GPU address {address:#x}, where no known code object fits")]
    NoCodeAt { address: u64 },
    #[error("waves start at GPU address {address:#x}, which fits {candidates} different kernels")]
    AmbiguousCode { address: u64, candidates: u32 },
    #[error("code object {id} is missing")]
    CodeMissing { id: u64 },
    #[error("code object {id} cannot be used: {why}")]
    CodeUnusable { id: u64, why: String },
    #[error("{unresolved} of {instructions} instructions could not be tied to the code")]
    Unresolved { unresolved: u64, instructions: u64 },
    #[error("the trace of shader engine {engine} does not fit its code, in {misfits} places")]
    WrongCode { engine: u32, misfits: u64 },
    #[error("{waves} waves of the runtime's own copy and fill kernels were left out")]
    RuntimeWaves { waves: u64 },
    #[error("no wave started on the traced shader engines")]
    NoWaves,
    #[error("waves ran on the traced compute unit, but the trace has none of their instructions")]
    NoInstructions,
    #[error("nothing matches {filter}")]
    NoMatch { filter: String, available: String },
    #[error("the captures are not comparable: {why}")]
    NotComparable { why: String },
    #[error("{kernel} could not be compared: {why}")]
    NotCompared { kernel: String, why: String },

    #[error("it is simulated and other inputs are real, so only its accesses count")]
    OnlyAccesses,
    #[error("{traces} of the traces lack their table of accesses")]
    AccessesMissing { traces: u64 },
    #[error("no kernel of the real trace has the code of a simulated one")]
    NoCodeInCommon,

    /// A shortfall of one among several inputs.
    #[error("{input}: {cause}")]
    In { input: String, cause: Box<Shortfall> },

    /// A shortfall in words alone, such as one that a later release stored.
    #[error("{reason}")]
    Unknown { status: Status, reason: String, remedy: String },
}

impl Shortfall {
    /// The status of a result that has this shortfall.
    pub fn status(&self) -> Status {
        match self {
            Self::BufferFull { .. } => Status::Truncated,
            Self::Recorder(error) => error.status(),

            Self::Unfinished | Self::Damaged { .. } | Self::EngineCut { .. } => Status::Truncated,
            Self::NoData | Self::NotRecorded { .. } => Status::Empty,
            Self::Unreadable { .. }
            | Self::Missing { .. }
            | Self::FileCut { .. }
            | Self::Misnamed { .. }
            | Self::Unlisted { .. }
            | Self::EarlierRun { .. }
            | Self::NotCompared { .. } => Status::Truncated,
            Self::Doubled { .. } => Status::Invalid,
            Self::Copy { .. } | Self::OtherKind { .. } | Self::StreamedCounters => Status::Complete,
            Self::ImpossibleTimes { .. }
            | Self::NotDisassembled { .. }
            | Self::WavesDuringDraws => Status::Truncated,
            Self::NewerChip => Status::Empty,

            Self::NotATrace { .. }
            | Self::OnlyPadding { .. }
            | Self::WrongCode { .. }
            | Self::NotComparable { .. } => Status::Invalid,
            Self::BadTokens { .. }
            | Self::PacketsLost { .. }
            | Self::WavesCut { .. }
            | Self::NoCodeAt { .. }
            | Self::AmbiguousCode { .. }
            | Self::CodeMissing { .. }
            | Self::CodeUnusable { .. }
            | Self::Unresolved { .. } => Status::Truncated,
            Self::NoWaves | Self::NoInstructions | Self::NoMatch { .. } => Status::Empty,

            Self::RuntimeWaves { .. } => Status::Complete,

            Self::OnlyAccesses => Status::Complete,
            Self::AccessesMissing { .. } | Self::NoCodeInCommon => Status::Truncated,

            Self::In { cause, .. } => cause.status(),
            Self::Unknown { status, .. } => *status,
        }
    }

    /// The same, with the name of the input that has it.
    pub fn within(&self, input: impl fmt::Display) -> Self {
        Self::In { input: input.to_string(), cause: Box::new(self.clone()) }
    }

    /// The name of the input that has this shortfall, if it is one among several.
    pub fn input(&self) -> Option<&str> {
        match self {
            Self::In { input, .. } => Some(input),
            _ => None,
        }
    }

    /// This shortfall without the name of its input.
    pub fn cause(&self) -> &Self {
        match self {
            Self::In { cause, .. } => cause.cause(),
            _ => self,
        }
    }

    /// Whether data may have been recorded and then lost from its file.
    pub fn is_loss(&self) -> bool {
        matches!(
            self.cause(),
            Self::Unfinished
                | Self::Damaged { .. }
                | Self::Unreadable { .. }
                | Self::Missing { .. }
                | Self::FileCut { .. }
                | Self::Misnamed { .. }
        )
    }

    /// What the user can do to get a complete result.
    pub fn remedy(&self) -> String {
        match self {
            Self::BufferFull { buffer_bytes, .. } => {
                let mib = buffer_bytes.saturating_mul(4).div_ceil(1 << 20);
                format!("record again with `buffer_size={mib}MiB`")
            }
            Self::Recorder(error) => error.remedy(),

            Self::Unfinished => "let the program end by itself, with room on the disk".into(),
            Self::Damaged { .. }
            | Self::EngineCut { .. }
            | Self::Unreadable { .. }
            | Self::Missing { .. }
            | Self::FileCut { .. }
            | Self::Doubled { .. }
            | Self::NotATrace { .. }
            | Self::BadTokens { .. } => {
                "copy it again from where it was recorded, or record again".into()
            }
            Self::Misnamed { .. } => "give it back its name, or move it out of the folder".into(),
            Self::Unlisted { .. } => "move it out of the folder, or add it to capture.json".into(),
            Self::Copy { .. } => "the copy can be deleted".into(),
            Self::OtherKind { .. } => "to read it, give it as an input of its own".into(),
            Self::ImpossibleTimes { .. } => {
                "let the program's kernels finish, and record again".into()
            }
            Self::NotDisassembled { .. } => {
                "let rocprofv3 also write JSON, which has the text, and give that".into()
            }
            Self::StreamedCounters => "count each dispatch instead, to see counters here".into(),
            Self::NewerChip => "give the ui_output folder that rocprofv3 decoded from it".into(),
            Self::WavesDuringDraws => {
                "submit the dispatches alone, or after a barrier that waits for the draws".into()
            }
            Self::EarlierRun { .. } => "delete it, or report on that run's files alone".into(),
            Self::NoData => "record a program that launches a kernel; check `kernel`".into(),

            Self::OnlyPadding { .. } => {
                "its write pointer was wrong; record again, with no other profiler running".into()
            }
            Self::PacketsLost { .. } => "record again with fewer bits in `simd_mask`".into(),
            Self::WavesCut { .. } => {
                "record again with a larger `buffer_size`, and stop after the kernel ends".into()
            }
            Self::NoCodeAt { .. } | Self::CodeMissing { .. } | Self::CodeUnusable { .. } => {
                "give the program or its code object with `code`".into()
            }
            Self::AmbiguousCode { .. } => {
                "keep only the code object that ran, or give its load_delta in capture.json".into()
            }
            Self::Unresolved { .. } => {
                "check that the code objects are those that ran; the rest is counted".into()
            }
            Self::WrongCode { .. } => {
                "use the code objects and load addresses of the run itself".into()
            }
            Self::NotRecorded { option, .. } => {
                format!("record with {option}, or see what it has with `wavetap report`")
            }
            Self::RuntimeWaves { .. } => "they are in no code object, and can be ignored".into(),
            Self::NoWaves => "launch more workgroups, or trace more engines with `se_mask`".into(),
            Self::NoInstructions => "trace a kernel that does more than end".into(),
            Self::NotComparable { .. } => "record the same kernels on the same kind of GPU".into(),
            Self::NoMatch { available, .. } => format!("the input has {available}"),

            Self::NotCompared { .. } => {
                "trace it in both runs, or choose the kernels to judge with `kernel`".into()
            }

            Self::OnlyAccesses => "report on it alone to see its simulated timings".into(),
            Self::AccessesMissing { .. } => "record again with a larger `buffer_size`".into(),
            Self::NoCodeInCommon => "simulate the same build, for the same target".into(),

            Self::In { cause, .. } => cause.remedy(),
            Self::Unknown { remedy, .. } => remedy.clone(),
        }
    }
}

/// The stored form repeats the texts, so that a release that lacks the variant can still show it.
#[derive(Serialize, Deserialize)]
struct Stored {
    status: Status,
    reason: String,
    remedy: String,
    #[serde(default)]
    cause: serde_json::Value,
}

impl Serialize for Shortfall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let cause = Self::serialize(self, serde_json::value::Serializer)
            .map_err(serde::ser::Error::custom)?;
        Stored { status: self.status(), reason: self.to_string(), remedy: self.remedy(), cause }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Shortfall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { status, reason, remedy, cause } = Stored::deserialize(deserializer)?;
        Ok(Self::deserialize(cause).unwrap_or(Self::Unknown { status, reason, remedy }))
    }
}

//! What a capture holds. Every record may gain fields, so build them with `..Default::default()`.

use serde::{Deserialize, Serialize};
use wavetap_codeobj::KernelId;

use crate::{Blob, Shortfall, Status};

/// The process that was recorded.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub command: Vec<String>,
    pub pid: u32,
    pub host: String,
    /// Under a rank launcher, the rank that it gave this process.
    pub rank: Option<u32>,
    /// When recording began, in nanoseconds since 1970; 0 when unknown. It tells apart runs that
    /// are otherwise alike.
    pub started_ns: u64,
    /// The timings come from the simulator's model, not from hardware.
    pub simulated: bool,
    /// Equal in all captures of one run: the processes under one `wavetap record`, or the ranks of
    /// one job. Empty when unknown.
    pub run_id: String,
}

impl Run {
    /// What to call it as the input at `position`, from 0: its rank, or else its process id.
    pub fn label(&self, position: usize) -> String {
        match self {
            Self { rank: Some(rank), .. } => format!("rank {rank}"),
            Self { pid: 0, .. } => format!("input {}", position + 1),
            Self { pid, .. } => format!("input {} (process {pid})", position + 1),
        }
    }
}

/// One GPU that the process could see.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gpu {
    /// The number by which other records name this GPU.
    pub index: u32,
    /// The processor name without features, such as `gfx942`.
    pub target: String,
    pub uuid: String,
    /// This and the next two count the whole GPU, and are 0 when unknown.
    pub xccs: u32,
    pub shader_engines: u32,
    pub compute_units: u32,
}

/// One load of a code object on one GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CodeObject {
    /// Unique in the process, never 0, and the id that load markers in a trace carry.
    pub id: u64,
    pub gpu: u32,
    /// GPU address minus ELF address, wrapping. `None` when only the trace knows it.
    pub load_delta: Option<u64>,
    pub load_base: u64,
    pub load_size: u64,
    pub uri: String,
}

impl CodeObject {
    /// How many bytes from `load_delta` belong to it, if both are known.
    pub fn extent(&self) -> Option<u64> {
        let first = self.load_base.wrapping_sub(self.load_delta?);
        (self.load_size > 0).then(|| first.saturating_add(self.load_size))
    }
}

/// The end of a [`CodeObject`]'s load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unload {
    pub code_object: u64,
}

/// One kernel launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dispatch {
    /// Counts all of the process's dispatches, from 1.
    pub id: u64,
    pub gpu: u32,
    pub queue: u64,
    /// The mangled name, with or without `.kd`.
    pub kernel: String,
    /// The recorder sets this whenever it knows the kernel's code. Captures of format 1 and other
    /// tools' files lack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel_id: Option<KernelId>,
    pub code_object: Option<u64>,
    /// In work-items, as in the AQL packet. Zeros when unknown.
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    /// Per workgroup, static and dynamic together.
    pub lds_bytes: u32,
    /// Per work-item.
    pub scratch_bytes: u32,
}

impl Dispatch {
    /// The kernel's mangled name without `.kd`, if it is known.
    pub fn symbol(&self) -> Option<&str> {
        Some(self.kernel.strip_suffix(".kd").unwrap_or(&self.kernel))
            .filter(|name| !name.is_empty())
    }
}

/// One thread trace of one GPU. `Data` is `&[u8]` when writing and [`Blob`] when reading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace<Data = Blob> {
    pub id: u64,
    pub gpu: u32,
    /// The dispatch that it surrounds, or `None` for a device-wide trace.
    pub dispatch: Option<u64>,
    /// The frame that it holds, counted from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<u64>,
    pub settings: TraceSettings,
    /// The code objects that were loaded on this GPU at any time during the trace. Empty if that
    /// is not known: then any of the capture's may have been.
    pub code_objects: Vec<u64>,
    /// GPU addresses at which the runtime's own copy kernels started. They are in no code object,
    /// and their waves are no shortfall.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runtime_entries: Vec<u64>,
    pub engines: Vec<Engine<Data>>,
    /// The engines came from loose files, and nothing says how long those were when they were
    /// written. Only their contents can show that one was cut.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lengths_unknown: bool,
    pub shortfalls: Vec<Shortfall>,
    /// The earlier trace of which this is a retry. Reports leave that one out.
    pub supersedes: Option<u64>,
    /// False for a trace that is only listed, such as that of an idle GPU or of a kernel that
    /// nobody named and that was too small to reach the traced compute unit.
    pub counts_toward_status: bool,
    /// The user asked for this kernel by name. If decoding finds the trace of any other to be
    /// empty, that is only listed.
    pub kernel_named: bool,
    /// The SQ counters that were sampled into it, in the order of their slots.
    pub counters: Vec<String>,
}

impl<Data> Trace<Data> {
    /// The status as recorded. Decoding may find it to be worse.
    pub fn status(&self) -> Status {
        Status::of(&self.shortfalls)
    }

    /// The same trace with each engine's data in another form.
    pub fn map_data<New>(&self, mut convert: impl FnMut(&Data) -> New) -> Trace<New> {
        let engine = |old: &Engine<Data>| Engine { index: old.index, data: convert(&old.data) };
        Trace {
            id: self.id,
            gpu: self.gpu,
            dispatch: self.dispatch,
            frame: self.frame,
            settings: self.settings,
            code_objects: self.code_objects.clone(),
            runtime_entries: self.runtime_entries.clone(),
            engines: self.engines.iter().map(engine).collect(),
            lengths_unknown: self.lengths_unknown,
            shortfalls: self.shortfalls.clone(),
            supersedes: self.supersedes,
            counts_toward_status: self.counts_toward_status,
            kernel_named: self.kernel_named,
            counters: self.counters.clone(),
        }
    }
}

impl<Data> Default for Trace<Data> {
    fn default() -> Self {
        Self {
            id: 0,
            gpu: 0,
            dispatch: None,
            frame: None,
            settings: TraceSettings::default(),
            code_objects: Vec::new(),
            runtime_entries: Vec::new(),
            engines: Vec::new(),
            lengths_unknown: false,
            shortfalls: Vec::new(),
            supersedes: None,
            counts_toward_status: true,
            kernel_named: false,
            counters: Vec::new(),
        }
    }
}

/// What one shader engine wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Engine<Data = Blob> {
    /// Counts across the whole GPU.
    pub index: u32,
    /// The bytes of a `.att` file: on gfx9, the 8-byte header and then the tokens.
    pub data: Data,
}

/// How the trace unit was programmed. All zeros when unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TraceSettings {
    pub target_cu: u32,
    pub se_mask: u64,
    pub simd_mask: u32,
    /// For all engines together.
    pub buffer_bytes: u64,
    /// No instructions were asked for.
    pub waves_only: bool,
}

/// One event that one of the recorder's state machines saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transition {
    pub sequence: u64,
    /// Which machine, such as `runtime` or `gpu 0 trace`.
    pub machine: String,
    pub from: String,
    pub event: String,
    pub outcome: Outcome,
}

/// What a state machine did with an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It moved to this state.
    To(String),
    /// It stayed where it was, for this reason.
    Refused(String),
}

/// A stretch of the transition log.
#[derive(Serialize, Deserialize)]
pub(crate) struct TransitionBatch {
    pub entries: Vec<Transition>,
    #[serde(default)]
    pub overwritten: u64,
}

/// A [`CodeObject`] with the place of its ELF bytes.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredCode {
    pub object: CodeObject,
    /// The file offset of the data chunk.
    pub elf_at: u64,
    pub elf_bytes: u64,
    /// That chunk ends a chain of compressed patches. In format 1 it is the ELF file itself.
    #[serde(default)]
    pub packed: bool,
}

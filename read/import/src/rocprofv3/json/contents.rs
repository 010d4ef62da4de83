//! The objects of `results.json`, with the members that we use and under rocprofv3's names.

use std::collections::{HashMap, HashSet};

use rangemap::RangeInclusiveSet;
use serde::{Deserialize, Deserializer};
use wavetap_capture::DispatchTime;

use super::walk::Item;
use crate::rocprofv3::description::{Agent, Handle, Launch};

/// All that the first pass keeps of one process.
#[derive(Default)]
pub struct Tables {
    pub metadata: Metadata,
    pub agents: Vec<Agent>,
    pub code_objects: Vec<CodeObject>,
    pub kernel_symbols: Vec<KernelSymbol>,
    pub strings: Strings,
    pub counter_names: HashMap<u64, String>,
    /// Each agent and counter for which some dispatch has a count above 0.
    pub nonzero_counters: HashSet<(u64, u64)>,
    /// The ids of the dispatches that were counted.
    pub counted: RangeInclusiveSet<u64>,
    pub has_dispatches: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub pid: u32,
    pub command: Vec<String>,
    pub node: Node,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub hostname: String,
}

#[derive(Deserialize)]
pub struct Counter {
    id: Handle,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CodeObject {
    pub code_object_id: u64,
    /// ROCm 7 has the first of these, and ROCm 6 the second.
    pub agent_id: Option<Handle>,
    pub rocp_agent: Option<Handle>,
    pub uri: String,
    pub load_base: u64,
    pub load_size: u64,
    pub load_delta: i128,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KernelSymbol {
    pub kernel_id: u64,
    pub code_object_id: u64,
    pub kernel_name: String,
    pub arch_vgpr_count: Option<u32>,
    pub accum_vgpr_count: Option<u32>,
    pub sgpr_count: Option<u32>,
    /// The address of the descriptor, and the distance from there to the code.
    kernel_object: u64,
    kernel_code_entry_byte_offset: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Strings {
    /// By the number of a kind of record, its name and those of its calls.
    buffer_records: Vec<RecordKind>,
    /// By correlation id, the text of a range or a mark.
    #[serde(rename = "marker_api", deserialize_with = "messages")]
    pub messages: HashMap<u64, String>,
    pub pc_sample_instructions: Vec<String>,
    pub pc_sample_comments: Vec<String>,
    pub att_filenames: Vec<String>,
}

#[derive(Deserialize)]
struct RecordKind {
    kind: String,
    #[serde(default)]
    operations: Vec<String>,
}

#[derive(Deserialize)]
pub struct DispatchRecord {
    /// A record of counters has its thread one level up, and in ROCm 6.2 no times.
    #[serde(default)]
    thread_id: u32,
    #[serde(default)]
    start_timestamp: u64,
    #[serde(default)]
    end_timestamp: u64,
    dispatch_info: DispatchInfo,
}

#[derive(Deserialize)]
struct DispatchInfo {
    agent_id: Handle,
    queue_id: Handle,
    kernel_id: u64,
    dispatch_id: u64,
    private_segment_size: u32,
    group_segment_size: u32,
    workgroup_size: Sides,
    grid_size: Sides,
}

#[derive(Clone, Copy, Deserialize)]
struct Sides {
    x: u32,
    y: u32,
    z: u32,
}

#[derive(Deserialize)]
pub struct CounterRecord {
    #[serde(default)]
    pub thread_id: u32,
    pub dispatch_data: DispatchRecord,
    /// One for each counter and each of its instances in the hardware.
    pub records: Vec<CounterValue>,
}

#[derive(Deserialize)]
pub struct CounterValue {
    pub counter_id: Handle,
    pub value: f64,
}

#[derive(Deserialize)]
pub struct MarkerRecord {
    kind: usize,
    operation: usize,
    pub correlation_id: CorrelationId,
    pub thread_id: u32,
    pub start_timestamp: u64,
    pub end_timestamp: u64,
}

#[derive(Deserialize)]
pub struct CorrelationId {
    pub internal: u64,
}

#[derive(Deserialize)]
pub struct SampleRecord {
    pub record: SampledWave,
    /// A position in the lists of instructions and comments, or -1.
    pub inst_index: i64,
}

#[derive(Deserialize)]
pub struct SampledWave {
    pub pc: Pc,
    pub exec_mask: u64,
    #[serde(default)]
    pub timestamp: u64,
    pub dispatch_id: Option<u64>,
    /// Only a stochastic sample has these three.
    pub wave_issued: Option<u8>,
    #[serde(default)]
    pub inst_type: String,
    #[serde(default)]
    pub snapshot: Snapshot,
}

#[derive(Deserialize)]
pub struct Pc {
    pub code_object_id: u64,
    pub code_object_offset: u64,
}

#[derive(Default, Deserialize)]
pub struct Snapshot {
    pub stall_reason: String,
}

impl Tables {
    pub fn add(&mut self, item: Item) {
        match item {
            Item::Metadata(metadata) => self.metadata = metadata,
            Item::Agent(agent) => self.agents.push(agent),
            Item::CodeObject(object) => self.code_objects.push(object),
            Item::KernelSymbol(symbol) => self.kernel_symbols.push(symbol),
            Item::Strings(strings) => self.strings = strings,
            Item::Counter(Counter { id, name }) => drop(self.counter_names.insert(id.handle, name)),
            Item::Counters(record) => {
                let info = &record.dispatch_data.dispatch_info;
                self.counted.insert(info.dispatch_id..=info.dispatch_id);
                for value in record.records.iter().filter(|value| value.value > 0.0) {
                    self.nonzero_counters.insert((info.agent_id.handle, value.counter_id.handle));
                }
            }
            Item::SkippedDispatch => self.has_dispatches = true,
            Item::Process | Item::Dispatch(_) | Item::Marker(_) | Item::Sample(_) => {}
        }
    }
}

impl KernelSymbol {
    /// The GPU address of its first instruction, or 0 if that is not known.
    pub fn address(&self) -> u64 {
        let offset = self.kernel_code_entry_byte_offset;
        offset.map_or(0, |offset| self.kernel_object.wrapping_add_signed(offset))
    }
}

impl Strings {
    /// The name of the call, unless the record is one of ROCTx's controls and names.
    pub fn marker_call(&self, record: &MarkerRecord) -> Option<&str> {
        let kind = self.buffer_records.get(record.kind)?;
        let call = kind.operations.get(record.operation)?;
        kind.kind.starts_with("MARKER_CORE").then_some(call)
    }
}

impl DispatchRecord {
    pub fn launch(&self) -> Launch {
        let info = &self.dispatch_info;
        let [grid, workgroup] = [info.grid_size, info.workgroup_size].map(|it| [it.x, it.y, it.z]);
        let time = DispatchTime {
            id: info.dispatch_id,
            queue: info.queue_id.handle,
            thread: self.thread_id,
            start_ns: self.start_timestamp,
            end_ns: self.end_timestamp,
            grid,
            workgroup,
            lds_bytes: info.group_segment_size,
            scratch_bytes: info.private_segment_size,
            ..DispatchTime::default()
        };
        Launch { agent: info.agent_id.handle, symbol: info.kernel_id, time }
    }
}

/// A map is written as a list of its entries.
fn messages<'de, D: Deserializer<'de>>(input: D) -> Result<HashMap<u64, String>, D::Error> {
    #[derive(Deserialize)]
    struct Entry {
        key: u64,
        value: String,
    }
    let entries = Vec::<Entry>::deserialize(input)?;
    Ok(entries.into_iter().map(|entry| (entry.key, entry.value)).collect())
}

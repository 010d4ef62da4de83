//! `capture.json`: what a folder of `.att` files cannot say for itself.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use wavetap_capture::{ListedKernel, Shortfall};

pub const FILE_NAME: &str = "capture.json";

/// Every part but an `id` is optional.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub arch: Option<String>,
    pub simulated: bool,
    /// Those of the capture as a whole.
    pub shortfalls: Vec<Shortfall>,
    pub code_objects: Vec<CodeObject>,
    pub dispatches: Vec<Dispatch>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CodeObject {
    #[serde(deserialize_with = "number")]
    pub id: u64,
    /// GPU address minus ELF address.
    #[serde(default, deserialize_with = "optional_number")]
    pub load_delta: Option<u64>,
    /// How many bytes from `load_delta` belong to it.
    #[serde(default, deserialize_with = "optional_number")]
    pub load_size: Option<u64>,
    /// Needed only for a listing, which has no symbols.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<ListedKernel>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Dispatch {
    #[serde(deserialize_with = "number")]
    pub id: u64,
    pub kernel: Option<String>,
    #[serde(default, deserialize_with = "optional_number")]
    pub code_object: Option<u64>,
    /// The files of its trace. If there is a list, each file in it must be there, and no other.
    pub traces: Option<Vec<EngineFile>>,
    /// Those that were loaded during its trace.
    pub code_objects: Option<Vec<u64>>,
    #[serde(default)]
    pub grid: [u32; 3],
    #[serde(default)]
    pub workgroup: [u32; 3],
    #[serde(default)]
    pub lds_bytes: u32,
    /// The counters sampled inside the trace, in the order of their slots.
    #[serde(default)]
    pub counters: Vec<String>,
    /// The GPU addresses of the runtime's own kernels, whose waves are left out.
    #[serde(default)]
    pub runtime_entries: Vec<u64>,
    /// The id stands for a trace of the whole GPU, and for no dispatch.
    #[serde(default)]
    pub device_wide: bool,
    /// Its trace has the starts and ends of waves, and no instructions.
    #[serde(default)]
    pub waves_only: bool,
    /// Its trace does not count toward the status.
    #[serde(default)]
    pub only_listed: bool,
    #[serde(default)]
    pub shortfalls: Vec<Shortfall>,
}

/// One `.att` file.
#[derive(Debug, Serialize, Deserialize)]
pub struct EngineFile {
    pub shader_engine: u32,
    pub file: Option<String>,
    /// The length with which it was written.
    pub bytes: Option<u64>,
}

/// JSON has no hexadecimal, in which addresses are usually given, so a number may also be a string.
fn optional_number<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    let value = Value::deserialize(input)?;
    // A larger one with a point has been rounded.
    let is_exact = |number: &f64| number.fract() == 0.0 && (0.0..2f64.powi(53)).contains(number);
    let number = match value.as_str().map(|text| text.trim().to_ascii_lowercase()) {
        _ if value.is_null() => return Ok(None),
        None => value.as_u64().or(value.as_f64().filter(is_exact).map(|number| number as u64)),
        Some(text) => wavetap_isa::parse_integer(&text).ok(),
    };
    let expected = "a whole number such as 4096 or \"0x1000\"";
    number.map(Some).ok_or_else(|| Error::custom(format_args!("{value} is not {expected}")))
}

fn number<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    optional_number(input)?.ok_or_else(|| Error::custom("an id is null"))
}

//! `capture.json`: what a folder of `.att` files cannot say for itself.

use serde::{Deserialize, Serialize};

use crate::{ListedKernel, Shortfall};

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
    pub id: u64,
    /// GPU address minus ELF address.
    pub load_delta: Option<u64>,
    /// How many bytes from `load_delta` belong to it.
    pub load_size: Option<u64>,
    /// Needed only for a listing, which has no symbols.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<ListedKernel>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Dispatch {
    pub id: u64,
    pub kernel: Option<String>,
    pub code_object: Option<u64>,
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

//! `capture.json`: what a folder of `.att` files cannot say for itself.

use serde::Deserialize;

use super::ListedKernel;

pub const FILE_NAME: &str = "capture.json";

/// Every part is optional.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub arch: Option<String>,
    pub simulated: bool,
    pub code_objects: Vec<CodeObject>,
    pub dispatches: Vec<Dispatch>,
    /// What the capture that the folder was exported from lacked.
    pub shortfalls: Vec<crate::Shortfall>,
}

#[derive(Deserialize)]
pub struct CodeObject {
    pub id: u64,
    pub load_delta: Option<u64>,
    pub load_size: Option<u64>,
    #[serde(default)]
    pub kernels: Vec<ListedKernel>,
}

#[derive(Deserialize)]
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
    /// The id stands for a trace of the whole GPU, and for no dispatch.
    #[serde(default)]
    pub device_wide: bool,
    #[serde(default)]
    pub shortfalls: Vec<crate::Shortfall>,
}

//! Traces that another tool has already decoded.

use std::collections::HashMap;
use std::path::PathBuf;

/// The waves of one trace, which stay on disk until they are read.
#[derive(Clone, Debug, Default)]
pub struct DecodedTrace {
    /// 9 for gfx9, and so on.
    pub generation: u32,
    /// The code object and ELF address of each line that waves refer to.
    pub lines: HashMap<i64, (u64, u64)>,
    pub engines: Vec<DecodedEngine>,
    /// The frequency of the reference clock.
    pub realtime_hz: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct DecodedEngine {
    pub index: u32,
    /// In the order in which they began.
    pub waves: Vec<WaveFile>,
    /// Starts and ends on all compute units.
    pub occupancy: Vec<OccupancyEvent>,
    /// Readings of the shader clock and of the reference clock, each pair at one moment.
    pub realtime: Vec<[u64; 2]>,
    /// The file of the counters that were sampled inside the trace.
    pub counters: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct WaveFile {
    pub path: PathBuf,
    pub simd: u8,
    pub slot: u8,
    pub begin: u64,
    pub end: u64,
}

/// The start or the end of a wave.
#[derive(Clone, Copy, Debug)]
pub struct OccupancyEvent {
    pub time: u64,
    pub cu: u8,
    pub simd: u8,
    pub slot: u8,
    pub start: bool,
    /// The code object and ELF address of the wave's kernel.
    pub entry: Option<(u64, u64)>,
}

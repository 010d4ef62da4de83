//! The `.rgp` file of Radeon GPU Profiler, as RADV and tinygrad write it.

mod chips;
mod counters;
mod dispatches;

use std::collections::{BTreeMap, HashMap, HashSet};

use wavetap_capture::{Blob, Bytes, Capture, Code, CodeFormat, CodeObject, Engine, Gpu};
use wavetap_capture::{Counts, OpenError, Shortfall, Trace};
use wavetap_codeobj::{Pipeline, set_target};

use crate::ImportError;

pub const MAGIC: &[u8; 4] = b"B00P";
pub const FILE_HEADER_BYTES: usize = 56;
const CHUNK_HEADER_BYTES: usize = 16;

/// The kinds of chunk that we read or write.
pub mod kind {
    pub const ASIC_INFO: u8 = 0;
    pub const TRACE_DESCRIPTOR: u8 = 1;
    pub const TRACE_DATA: u8 = 2;
    pub const API_INFO: u8 = 3;
    pub const CPU_INFO: u8 = 7;
    pub const CODE_OBJECTS: u8 = 9;
    pub const LOAD_EVENTS: u8 = 10;
    pub const CORRELATION: u8 = 11;
    pub const DERIVED_COUNTERS: u8 = 128;
}

/// Where the GPU's name lies in its chunk. Ours is the target, then [`INCOMPLETE`] and
/// [`SIMULATED`] if they apply.
pub const GPU_NAME: std::ops::Range<usize> = 152..408;
pub const INCOMPLETE: &str = " (incomplete trace)";
pub const SIMULATED: &str = " (simulated)";
/// Starts the name of each pipeline that we write, and is followed by the code object's id.
pub const PIPELINE_NAME: &str = "code object ";
pub const GFX9_TRACE_VERSION: u32 = 6;
/// The header that recorders put before a gfx9 trace, for all SIMDs of compute unit 0.
const GFX9_HEADER: u32 = 0x000f_8011;
const HEADER_BYTES: usize = 8;
const BLOCK_BYTES: usize = 32;

/// What the chunks so far have said.
#[derive(Default)]
struct Reader {
    gpu_name: String,
    shader_engines: u32,
    compute_units: u32,
    counts: Option<Counts>,
    elfs: Vec<Bytes>,
    /// The hash and the base address of each load.
    loads: Vec<(u128, u64)>,
    /// By load, the ids that the trace's markers use, if the file is ours.
    ids: Vec<Option<u64>>,
    descriptor: Option<Descriptor>,
    /// Each engine's buffers. The first of each make one trace, the second another.
    buffers: BTreeMap<u32, Vec<Blob>>,
}

#[derive(Clone, Copy)]
struct Descriptor {
    engine: u32,
    version: u32,
    traced_cu: u32,
}

/// Reads a file that starts with [`MAGIC`]. A cut or damaged one opens as far as it goes.
pub fn read(file: &Bytes) -> Result<Capture, ImportError> {
    let header = file.get(..FILE_HEADER_BYTES).ok_or(OpenError::NoHeader { len: file.len() })?;
    let mut offset = word(header, 16).unwrap_or(0) as usize;
    let (mut reader, mut shortfalls) = (Reader::default(), Vec::new());
    while offset != file.len() {
        let size = word(file, offset + 8).map(|size| size as usize);
        let Some(size) = size.filter(|&size| size >= CHUNK_HEADER_BYTES) else {
            shortfalls.push(Shortfall::Damaged { offset: offset as u64 });
            break;
        };
        let end = file.len().min(offset + size);
        if reader.chunk(&file.slice(offset..end), offset).is_none() || end < offset + size {
            shortfalls.push(Shortfall::Damaged { offset: offset as u64 });
        }
        offset = end;
    }
    shortfalls.truncate(1);
    let mut capture = reader.finish();
    capture.shortfalls.extend(shortfalls);
    Ok(capture)
}

impl Reader {
    /// `None` if the chunk, which is at `offset` in the file, contradicts its own size.
    fn chunk(&mut self, chunk: &Bytes, offset: usize) -> Option<()> {
        match chunk[0] {
            kind::ASIC_INFO => {
                self.gpu_name = text(chunk.get(GPU_NAME)?);
                self.shader_engines = word(chunk, 56)?;
                self.compute_units = self.shader_engines.saturating_mul(word(chunk, 60)?);
            }
            kind::DERIVED_COUNTERS => self.counts = counters::read(chunk)?,
            kind::CODE_OBJECTS => {
                let mut at = 32;
                for _ in 0..word(chunk, 28)? {
                    let elf = at + 4..at + 4 + word(chunk, at)? as usize;
                    at = chunk.get(elf.clone()).map(|_| elf.end)?;
                    self.elfs.push(chunk.slice(elf));
                }
            }
            kind::LOAD_EVENTS => {
                for record in records(chunk, 40)?.filter(|record| word(record, 0) == Some(0)) {
                    let base = u64::from_le_bytes(field(record, 8)?);
                    self.loads.push((u128::from_le_bytes(field(record, 16)?), base));
                }
            }
            kind::CORRELATION => self.ids.extend(records(chunk, 88)?.map(|record| {
                text(&record[24..]).strip_prefix(PIPELINE_NAME)?.parse().ok().filter(|&id| id != 0)
            })),
            kind::TRACE_DESCRIPTOR => {
                let [engine, version, traced_cu] = [16, 20, 28].map(|at| word(chunk, at));
                self.descriptor =
                    Some(Descriptor { engine: engine?, version: version?, traced_cu: traced_cu? });
            }
            kind::TRACE_DATA => {
                let start = (word(chunk, 16)? as usize).checked_sub(offset)?;
                let end = start + word(chunk, 20)? as usize;
                let data = chunk.slice(start.min(chunk.len())..end.min(chunk.len()));
                let descriptor = self.descriptor.take()?;
                self.buffers.entry(descriptor.engine).or_default().extend(descriptor.split(data));
                chunk.get(start..end)?;
            }
            _ => {}
        }
        Some(())
    }

    fn finish(self) -> Capture {
        let mut capture = Capture::default();
        capture.run.simulated = self.gpu_name.ends_with(SIMULATED);
        let name = self.gpu_name.trim_end_matches(SIMULATED);
        if name.ends_with(INCOMPLETE) {
            capture.shortfalls.push(wavetap_capture::Shortfall::Unknown {
                status: wavetap_capture::Status::Truncated,
                reason: "the file was exported from a trace that was not complete".to_owned(),
                remedy: "`wavetap report` on the original says what it lacks".to_owned(),
            });
        }
        let name = name.trim_end_matches(INCOMPLETE);
        let mut gpu = Gpu { target: chips::target_of(name), ..Gpu::default() };
        capture.code = self.code(&gpu.target);
        let is_of_a_driver = self.elfs.iter().any(|elf| Pipeline::is_pipeline(elf));
        // Other writers fill in nominal sizes.
        if is_of_a_driver {
            (gpu.shader_engines, gpu.compute_units) = (self.shader_engines, self.compute_units);
        }
        capture.gpus.insert(0, gpu);
        capture.counts = Vec::from_iter(self.counts).into();
        for (index, buffers) in self.buffers {
            for (number, data) in buffers.into_iter().enumerate() {
                if number == capture.traces.len() {
                    capture.traces.push(Trace { id: number as u64 + 1, ..Trace::default() });
                }
                capture.traces[number].engines.push(Engine { index, data });
            }
        }
        if is_of_a_driver {
            dispatches::add(&mut capture);
        }
        capture
    }

    /// A pipeline states the hash by which its loads name it. Other writers each hash an ELF in
    /// their own way, but all store them in the order of first loading.
    fn code(&self, target: &str) -> BTreeMap<u64, Code> {
        let mut stated = HashMap::new();
        for (position, elf) in self.elfs.iter().enumerate() {
            stated.extend(pipeline_hash(elf).map(|hash| (hash, position)));
        }
        let (mut by_order, mut entries) = (HashMap::new(), Vec::new());
        for &(hash, base) in &self.loads {
            let next = by_order.len();
            let in_order = *by_order.entry(hash).or_insert(next);
            entries.push((stated.get(&(hash as u64)).copied().unwrap_or(in_order), Some(base)));
        }
        let loaded: HashSet<usize> = entries.iter().map(|&(position, _)| position).collect();
        entries.extend((0..self.elfs.len()).filter(|it| !loaded.contains(it)).map(|it| (it, None)));
        let elfs: Vec<_> = self.elfs.iter().map(|elf| for_target(elf, target)).collect();

        let mut code = BTreeMap::new();
        for (number, (position, load_delta)) in entries.into_iter().enumerate() {
            let Some(elf) = elfs.get(position) else { continue };
            let id = self.ids.get(number).copied().flatten().unwrap_or(number as u64 + 1);
            let load_base = load_delta.unwrap_or(0);
            let object = CodeObject { id, load_delta, load_base, ..CodeObject::default() };
            let contents = elf.clone().into();
            code.insert(id, Code { object, format: CodeFormat::Elf, contents, unloaded: false });
        }
        code
    }
}

fn pipeline_hash(elf: &[u8]) -> Option<u64> {
    if !Pipeline::is_pipeline(elf) {
        return None;
    }
    Some(wavetap_codeobj::CodeObject::parse(elf).ok()?.pipeline()?.hash)
}

/// Mesa names one chip of each generation in every ELF header, and the others differ from it in
/// how many registers they have.
fn for_target(elf: &Bytes, target: &str) -> Bytes {
    if !Pipeline::is_pipeline(elf) {
        return elf.clone();
    }
    let mut copy = elf.to_vec();
    set_target(&mut copy, target);
    copy.into()
}

impl Descriptor {
    /// The buffers in `data`, each as a `.att` file would hold it.
    fn split(self, mut data: Bytes) -> Vec<Blob> {
        let is_gfx9 = self.version <= GFX9_TRACE_VERSION;
        let has_header = word(&data, 0).is_some_and(|first| first & 0xf_ffff == GFX9_HEADER)
            && word(&data, 4) == Some(0);
        if is_gfx9 && !has_header && !data.is_empty() {
            let header = u64::from(GFX9_HEADER | (self.traced_cu & 31) << 20);
            return vec![Blob::with_header(header.to_le_bytes(), data)];
        }
        // tinygrad joins the buffers of several dispatches, each with the same header.
        let mut buffers = Vec::new();
        while let Some(header) =
            field::<HEADER_BYTES>(&data, 0).filter(|header| header[0] & 0x7f == 0x11)
        {
            let second_block = if is_gfx9 { HEADER_BYTES } else { BLOCK_BYTES };
            let mut blocks = (second_block..data.len()).step_by(BLOCK_BYTES);
            let Some(end) = blocks.find(|&at| data[at..].starts_with(&header)) else { break };
            buffers.push(data.slice(0..end).into());
            data = data.slice(end..data.len());
        }
        buffers.push(data.into());
        buffers
    }
}

/// The records of a table, which are at least `least_bytes` long.
fn records(chunk: &[u8], least_bytes: usize) -> Option<impl Iterator<Item = &[u8]>> {
    let (size, count) = (word(chunk, 24)? as usize, word(chunk, 28)? as usize);
    let table = chunk.get(32..)?.get(..size.checked_mul(count)?)?;
    (size >= least_bytes).then(|| table.chunks_exact(size))
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    field(bytes, at).map(u32::from_le_bytes)
}

fn text(padded: &[u8]) -> String {
    String::from_utf8_lossy(padded.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

//! The ROCprof Compute Viewer's `ui_output` folder: waves that AMD's decoder has already decoded.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{ListedKernel, ListedLine, Listing, file_name, parse_json, read_json};
use crate::{Blob, Bytes, Capture, Code, CodeFormat, CodeObject, Dispatch, Gpu, OpenError, Trace};

/// The waves of one trace, which stay on disk until they are read.
#[derive(Clone, Debug, Default)]
pub struct DecodedTrace {
    /// 9 for gfx9, and so on.
    pub generation: u32,
    /// The code object and ELF address of each line that waves refer to.
    pub lines: HashMap<i64, (u64, u64)>,
    pub engines: Vec<DecodedEngine>,
}

#[derive(Clone, Debug, Default)]
pub struct DecodedEngine {
    pub index: u32,
    /// In the order in which they began.
    pub waves: Vec<WaveFile>,
    /// Starts and ends on all compute units.
    pub occupancy: Vec<OccupancyEvent>,
}

#[derive(Clone, Debug)]
pub struct WaveFile {
    pub path: PathBuf,
    pub simd: u8,
    pub slot: u8,
    pub begin: u64,
    pub end: u64,
}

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

/// The contents of a [`WaveFile`].
#[derive(Clone, Debug, Deserialize)]
pub struct DecodedWave {
    pub cu: u8,
    pub instructions: Option<Vec<DecodedInstruction>>,
    /// Pairs of a state's number and its cycles.
    #[serde(default)]
    pub timeline: Option<Vec<(u32, i32)>>,
    /// Unresolved instructions that the file counts and does not list.
    #[serde(skip)]
    pub unlisted: u32,
}

/// Stored as an array in this order.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct DecodedInstruction {
    pub time: i64,
    pub category: u8,
    pub stall: i32,
    pub duration: i32,
    /// A key of [`DecodedTrace::lines`], unless the instruction is unresolved.
    pub line: i64,
}

impl WaveFile {
    pub fn read(&self) -> Result<DecodedWave, OpenError> {
        let bytes = Bytes::map(&self.path).map_err(OpenError::in_file(&self.path))?;
        DecodedWave::parse(&bytes).map_err(OpenError::in_file(&self.path))
    }
}

impl DecodedWave {
    pub fn parse(json: &[u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct File {
            wave: DecodedWave,
            num_insts: Option<u32>,
            num_stitched: Option<u32>,
        }
        let File { wave, num_insts, num_stitched } = parse_json(json)?;
        let listed = wave.instructions.as_ref().map_or(0, Vec::len) as u32;
        let unlisted = num_insts
            .zip(num_stitched)
            .map_or(0, |(all, stitched)| all.saturating_sub(stitched.max(listed)));
        Ok(Self { unlisted, ..wave })
    }
}

const INDEX_NAME: &str = "filenames.json";
/// A listing gives no size for its last instruction, or for one before a gap.
const SMALLEST_INSTRUCTION: u64 = 4;
const LARGEST_INSTRUCTION: u64 = 20;

/// By engine, SIMD, slot and turn: the file, and the wave's begin and end.
type WaveNames = BTreeMap<u32, BTreeMap<u8, BTreeMap<u8, BTreeMap<u64, (PathBuf, u64, u64)>>>>;

#[derive(Deserialize)]
struct Index {
    gfxip: u32,
    wave_filenames: Option<WaveNames>,
    /// Only our own exports have this.
    #[serde(default)]
    simulated: bool,
}

#[derive(Deserialize)]
struct CodeFile {
    code: Option<Vec<Vec<Value>>>,
}

#[derive(Deserialize)]
struct OccupancyFile {
    #[serde(default)]
    dispatches: HashMap<String, String>,
    #[serde(flatten)]
    engines: BTreeMap<String, OccupancyEntry>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OccupancyEntry {
    Events(Vec<Vec<u64>>),
    Other(IgnoredAny),
}

pub(super) fn is_viewer_folder(folder: &Path) -> bool {
    folder.join(INDEX_NAME).is_file()
}

pub(super) fn read(folder: &Path) -> Result<Capture, OpenError> {
    let index: Index = read_json(&folder.join(INDEX_NAME))?;
    let mut decoded = DecodedTrace { generation: index.gfxip, ..DecodedTrace::default() };
    let mut capture = Capture::default();
    capture.run.simulated = index.simulated;
    add_code(&folder.join("code.json"), &mut capture, &mut decoded)?;

    let mut engines = BTreeMap::<u32, DecodedEngine>::new();
    for (engine, simds) in index.wave_filenames.unwrap_or_default() {
        let waves = &mut engines.entry(engine).or_default().waves;
        for (&simd, slots) in &simds {
            for (&slot, turns) in slots {
                waves.extend(turns.values().map(|&(ref name, begin, end)| {
                    // The index may name only files of its own folder.
                    let path = folder.join(name.file_name().unwrap_or_default());
                    WaveFile { path, simd, slot, begin, end }
                }));
            }
        }
        waves.sort_by_key(|wave| wave.begin);
    }
    let occupancy_path = folder.join("occupancy.json");
    if occupancy_path.exists() {
        add_occupancy(read_json(&occupancy_path)?, &capture, &mut engines);
    }
    decoded.engines =
        engines.into_iter().map(|(index, engine)| DecodedEngine { index, ..engine }).collect();

    let (gpu, dispatch) = parse_name(&file_name(&folder.canonicalize()?)).unzip();
    let gpu = gpu.unwrap_or(0);
    capture.gpus.insert(gpu, Gpu { index: gpu, ..Gpu::default() });
    capture.dispatches.extend(dispatch.map(|id| (id, Dispatch { id, gpu, ..Dispatch::default() })));
    capture.traces.push(Trace { id: 1, gpu, dispatch, ..Trace::default() });
    capture.decoded.insert(1, decoded);
    Ok(capture)
}

/// The GPU and the dispatch in `ui_output_agent_GPU_dispatch_DISPATCH`.
fn parse_name(name: &str) -> Option<(u32, u64)> {
    let (gpu, dispatch) = name.split_once("_agent_")?.1.split_once("_dispatch_")?;
    Some((gpu.parse::<u64>().ok()? as u32, dispatch.parse().ok()?))
}

fn add_code(path: &Path, capture: &mut Capture, trace: &mut DecodedTrace) -> Result<(), OpenError> {
    let mut listings = BTreeMap::<u64, Listing>::new();
    for row in read_json::<CodeFile>(path)?.code.unwrap_or_default() {
        let text = |column: usize| row.get(column).and_then(Value::as_str);
        let number = |column: usize| row.get(column).and_then(Value::as_u64);
        let (Some(instruction), Some(line), Some(id @ 1..), Some(vaddr)) =
            (text(0), number(2), number(4), number(5))
        else {
            continue;
        };
        let listing = listings.entry(id).or_default();
        if let Some(name) = instruction.strip_prefix("; ") {
            listing.kernels.push(ListedKernel { name: name.to_owned(), vaddr });
        } else {
            let source = text(3).unwrap_or_default().to_owned();
            listing.lines.push(ListedLine { vaddr, size: 0, text: instruction.to_owned(), source });
            trace.lines.insert(line as i64, (id, vaddr));
        }
    }
    let contents = Blob::of_file(path)?;
    for (id, Listing { lines, kernels, .. }) in listings {
        let mut listing = Listing::new(lines, kernels);
        let mut next = 0u64;
        for line in listing.lines.iter_mut().rev() {
            let distance = next.checked_sub(line.vaddr).filter(|&d| d <= LARGEST_INSTRUCTION);
            (line.size, next) = (distance.unwrap_or(SMALLEST_INSTRUCTION) as u32, line.vaddr);
        }
        let object = CodeObject { id, ..CodeObject::default() };
        let format = CodeFormat::Listing(Arc::new(listing));
        capture
            .code
            .insert(id, Code { object, format, contents: contents.clone(), unloaded: false });
    }
    Ok(())
}

fn add_occupancy(
    file: OccupancyFile,
    capture: &Capture,
    engines: &mut BTreeMap<u32, DecodedEngine>,
) {
    let mut by_name = HashMap::new();
    for (&id, code) in &capture.code {
        if let CodeFormat::Listing(listing) = &code.format {
            by_name.extend(listing.kernels.iter().map(|k| (k.name.as_str(), (id, k.vaddr))));
        }
    }
    // This file has demangled names and the listing mangled ones, so they need not match.
    let only = by_name.values().next().filter(|_| by_name.len() == 1 && file.dispatches.len() == 2);
    let entries: HashMap<u64, (u64, u64)> = (file.dispatches.iter())
        .filter_map(|(number, name)| {
            let number = number.parse().ok().filter(|&number| number != 0)?;
            Some((number, *by_name.get(name.as_str()).or(only)?))
        })
        .collect();
    for (engine, entry) in file.engines {
        let (Ok(engine), OccupancyEntry::Events(rows)) = (engine.parse(), entry) else { continue };
        engines.entry(engine).or_default().occupancy.extend(rows.iter().filter_map(|row| {
            let &[time, cu, simd, slot, start, kernel] = row.first_chunk()?;
            let (cu, simd, slot) = (cu as u8, simd as u8, slot as u8);
            let entry = entries.get(&kernel).copied();
            Some(OccupancyEvent { time, cu, simd, slot, start: start != 0, entry })
        }));
    }
}

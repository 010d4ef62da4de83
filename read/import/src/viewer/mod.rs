//! The ROCprof Compute Viewer's `ui_output` folder: waves that AMD's decoder has already decoded.

mod code;
mod occupancy;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use wavetap_capture::{
    Bytes, Capture, DecodedEngine, DecodedTrace, Dispatch, Gpu, RecordingError, SampleSite,
    Samples, Shortfall, Trace, WaveFile,
};

use self::occupancy::OccupancyFile;
use crate::folder::stray;
use crate::{ImportError, file_name, parse_json, read_json};

/// The contents of a [`WaveFile`].
#[derive(Clone, Debug, Deserialize)]
pub struct DecodedWave {
    pub cu: u8,
    begin: Option<u64>,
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

/// One sample of four counters, stored as an array in this order.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct CounterRow {
    pub time: i64,
    pub first: u16,
    pub second: u16,
    pub third: u16,
    pub fourth: u16,
    pub cu: u8,
    pub bank: u8,
}

impl DecodedWave {
    pub fn read(file: &WaveFile) -> Result<Self, ImportError> {
        let bytes = Bytes::map(&file.path).map_err(ImportError::in_file(&file.path))?;
        let wave = Self::parse(&bytes).map_err(ImportError::in_file(&file.path))?;
        if wave.begin.is_some_and(|begin| begin != file.begin) {
            let error = format!("it holds another wave than {INDEX_NAME} says").into();
            return Err(ImportError::InFile { path: file.path.clone(), error });
        }
        Ok(wave)
    }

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
const CODE_NAME: &str = "code.json";
const OCCUPANCY_NAME: &str = "occupancy.json";
const SOURCES_NAME: &str = "snapshots.json";
const CLOCKS_NAME: &str = "realtime.json";

/// By engine, SIMD, slot and turn: the file, and the wave's begin and end.
type WaveNames = BTreeMap<u32, BTreeMap<u8, BTreeMap<u8, BTreeMap<u64, (PathBuf, u64, u64)>>>>;

#[derive(Deserialize)]
struct Index {
    gfxip: u32,
    wave_filenames: Option<WaveNames>,
    /// The counters that were sampled inside the trace, in the order of their slots.
    counter_names: Option<Vec<String>>,
    /// A folder that has only a thread trace need not have these two.
    thread_trace: Option<bool>,
    #[serde(default)]
    pc_sampling: bool,
    /// Only our own exports have this and the next.
    #[serde(default)]
    simulated: bool,
    #[serde(default)]
    shortfalls: Vec<Shortfall>,
}

/// A viewer folder, as a capture with one trace, or with none if it has only PC samples.
pub(super) struct ViewerFolder {
    pub path: PathBuf,
    pub capture: Capture,
}

impl ViewerFolder {
    pub fn trace(&self) -> &Trace {
        &self.capture.traces[0]
    }

    pub fn engines(&self) -> impl Iterator<Item = u32> {
        self.capture.decoded.values().flat_map(|trace| &trace.engines).map(|engine| engine.index)
    }

    pub fn is_whole(&self) -> bool {
        self.engines().next().is_some() && !self.trace().shortfalls.iter().any(Shortfall::is_loss)
    }
}

/// The index is written last, so a folder that was left half written has only its name or its code.
pub(super) fn is_viewer_folder(folder: &Path) -> bool {
    folder.join(INDEX_NAME).is_file()
        || folder.join(CODE_NAME).is_file()
        || parse_name(&file_name(folder)).is_some()
}

/// `paths` are the entries of `folder`.
pub(super) fn read(folder: &Path, paths: &[PathBuf]) -> Result<ViewerFolder, ImportError> {
    let index: Index = read_json(&folder.join(INDEX_NAME))?;
    let mut decoded = DecodedTrace { generation: index.gfxip, ..DecodedTrace::default() };
    let mut capture = Capture::default();
    capture.run.simulated = index.simulated;
    let sites = code::add_code(&folder.join(CODE_NAME), &mut capture, &mut decoded)?;
    let (gpu, dispatch) = parse_name(&file_name(&folder.canonicalize()?)).unzip();
    let gpu = gpu.unwrap_or(0);
    capture.gpus.insert(gpu, Gpu { index: gpu, ..Gpu::default() });
    if index.pc_sampling || !sites.is_empty() {
        capture.samples.push(samples(gpu, sites));
    }
    // Without its sources, every figure of the folder is still right.
    if let Ok(tree) = read_json(&folder.join(SOURCES_NAME)) {
        capture.source_copies = code::source_copies(folder, &tree);
    }
    if !index.thread_trace.unwrap_or(!index.pc_sampling) && index.wave_filenames.is_none() {
        capture.shortfalls = index.shortfalls;
        return Ok(ViewerFolder { path: folder.to_owned(), capture });
    }

    let mut engines = listed_waves(folder, index.wave_filenames.unwrap_or_default());
    let mut shortfalls = index.shortfalls;
    shortfalls.extend(account_for_waves(&mut engines, paths));
    let occupancy_path = folder.join(OCCUPANCY_NAME);
    match read_json::<OccupancyFile>(&occupancy_path) {
        Ok(file) => {
            for (index, events) in file.events(&capture) {
                engines.entry(index).or_default().occupancy = events;
            }
        }
        // A trace without waves leaves no such file.
        Err(_) if engines.is_empty() && !occupancy_path.exists() => {}
        Err(error) => shortfalls.push(error.into_shortfall(&occupancy_path)),
    }
    for (number, engine) in &mut engines {
        let path = folder.join(format!("se{number}_perfcounter.json"));
        engine.counters = path.is_file().then_some(path);
    }
    if let Ok(clocks) = read_json(&folder.join(CLOCKS_NAME)) {
        decoded.realtime_hz = add_clocks(&clocks, &mut engines);
    }
    decoded.engines =
        engines.into_iter().map(|(index, engine)| DecodedEngine { index, ..engine }).collect();

    capture.dispatches.extend(dispatch.map(|id| (id, Dispatch { id, gpu, ..Dispatch::default() })));
    let counters = index.counter_names.unwrap_or_default();
    capture.traces.push(Trace { id: 1, gpu, dispatch, shortfalls, counters, ..Trace::default() });
    capture.decoded.insert(1, decoded);
    Ok(ViewerFolder { path: folder.to_owned(), capture })
}

/// The index's `is_pcs_stochastic` is false even in a real folder of stochastic samples, so the
/// reasons for stalls decide. A host-trap sample says nothing about its wave.
fn samples(gpu: u32, mut sites: Vec<SampleSite>) -> Samples {
    let stochastic = sites.iter().any(|site| site.stalled.keys().any(|reason| reason != "NONE"));
    if !stochastic {
        for site in &mut sites {
            (site.issued, site.stalled) = Default::default();
        }
    }
    let mut samples = Samples { gpu, stochastic, sites, ..Samples::default() };
    if samples.sites.is_empty() {
        samples.shortfalls.push(RecordingError::NoSamples { gpu, invalid: 0 }.into());
    }
    samples
}

/// Gives each engine its readings of the two clocks, and returns the reference clock's frequency.
fn add_clocks(clocks: &Value, engines: &mut BTreeMap<u32, DecodedEngine>) -> Option<u64> {
    for (number, engine) in engines {
        engine.realtime = Vec::deserialize(&clocks[format!("SE{number}")]).unwrap_or_default();
    }
    clocks["metadata"]["frequency"].as_u64().filter(|&hz| hz > 0)
}

/// The samples in an engine's file of counters.
pub fn read_counters(path: &Path) -> Result<Vec<CounterRow>, ImportError> {
    #[derive(Deserialize)]
    struct File {
        data: Option<Vec<CounterRow>>,
    }
    Ok(read_json::<File>(path)?.data.unwrap_or_default())
}

fn listed_waves(folder: &Path, names: WaveNames) -> BTreeMap<u32, DecodedEngine> {
    let mut engines = BTreeMap::<u32, DecodedEngine>::new();
    for (engine, simds) in names {
        let waves = &mut engines.entry(engine).or_default().waves;
        for (simd, slots) in simds {
            for (slot, turns) in slots {
                for (name, begin, end) in turns.into_values() {
                    // The index may name only files of its own folder.
                    let path = folder.join(name.file_name().unwrap_or_default());
                    waves.push(WaveFile { path, simd, slot, begin, end });
                }
            }
        }
        waves.sort_by_key(|wave| wave.begin);
    }
    engines
}

/// Takes out the waves whose files are missing or empty, and names those and the unlisted files.
fn account_for_waves(
    engines: &mut BTreeMap<u32, DecodedEngine>,
    paths: &[PathBuf],
) -> Vec<Shortfall> {
    let (mut shortfalls, mut listed) = (Vec::new(), HashSet::new());
    for engine in engines.values_mut() {
        engine.waves.retain(|wave| {
            listed.insert(wave.path.clone());
            let name = wave.path.display().to_string();
            match wave.path.metadata() {
                Ok(file) if file.len() > 0 => return true,
                Ok(_) => shortfalls.push(Shortfall::FileCut { name, bytes: 0 }),
                Err(_) => shortfalls.push(Shortfall::Missing { what: name }),
            }
            false
        });
    }
    for path in paths {
        let name = file_name(path);
        if name.starts_with("se") && name.contains("_wv") && !listed.contains(path) {
            shortfalls.push(stray(path, paths.iter().filter(|other| listed.contains(*other))));
        }
    }
    shortfalls
}

/// The GPU and the dispatch in `ui_output_agent_GPU_dispatch_DISPATCH`, whatever follows them.
pub(super) fn parse_name(name: &str) -> Option<(u32, u64)> {
    let (gpu, rest) = name.split_once("_agent_")?.1.split_once("_dispatch_")?;
    let dispatch = rest.split(|next: char| !next.is_ascii_digit()).next()?;
    Some((gpu.parse::<u64>().ok()? as u32, dispatch.parse().ok()?))
}

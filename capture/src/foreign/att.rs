//! The folder that `rocprofv3 --att` leaves: raw traces and code objects, told apart by name.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::manifest::{self, Manifest};
use super::{Listing, file_name, read_json, sorted_entries};
use crate::{
    Blob, Capture, Code, CodeFormat, CodeObject, Dispatch, Engine, Gpu, OpenError, Run, Trace,
};

/// `PREFIX_GPU_shader_engine_ENGINE_DISPATCH.att`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceName<'a> {
    /// The process id, unless the user chose another.
    pub prefix: &'a str,
    pub gpu: u64,
    pub engine: u32,
    pub dispatch: u64,
}

/// `PREFIX_TARGET_code_object_id_ID.out`, or `.listing.csv` for disassembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeName<'a> {
    pub prefix: &'a str,
    pub target: &'a str,
    pub id: u64,
    pub is_listing: bool,
}

const ELF_SUFFIX: &str = ".out";
const LISTING_SUFFIX: &str = ".listing.csv";

impl<'a> TraceName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (before, after) = name.strip_suffix(".att")?.rsplit_once("_shader_engine_")?;
        let (prefix, gpu) = before.rsplit_once('_').unwrap_or(("", before));
        let (engine, dispatch) = after.split_once('_')?;
        let (gpu, engine) = (gpu.parse().ok()?, engine.parse().ok()?);
        Some(Self { prefix, gpu, engine, dispatch: dispatch.parse().ok()? })
    }
}

impl<'a> CodeName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let listing = name.strip_suffix(LISTING_SUFFIX);
        let stem = listing.or_else(|| name.strip_suffix(ELF_SUFFIX))?;
        let (before, id) = stem.rsplit_once("_code_object_id_")?;
        let (prefix, target) = before.rsplit_once('_').unwrap_or(("", before));
        Some(Self { prefix, target, id: id.parse().ok()?, is_listing: listing.is_some() })
    }
}

impl fmt::Display for TraceName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { prefix, gpu, engine, dispatch } = self;
        write!(f, "{prefix}_{gpu}_shader_engine_{engine}_{dispatch}.att")
    }
}

impl fmt::Display for CodeName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if self.is_listing { LISTING_SUFFIX } else { ELF_SUFFIX };
        write!(f, "{}_{}_code_object_id_{}{suffix}", self.prefix, self.target, self.id)
    }
}

/// One engine's trace, with the code objects that lie beside it.
pub(super) fn read_one(file: &Path) -> Result<Vec<Capture>, OpenError> {
    let name = file_name(file);
    TraceName::parse(&name).ok_or(OpenError::AttName)?;
    let folder = file.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    let mut paths = sorted_entries(folder)?;
    paths.retain(|path| file_name(path) == name || TraceName::parse(&file_name(path)).is_none());
    read(folder, &paths)
}

/// A capture for each prefix that the traces among `paths` have.
pub(super) fn read(folder: &Path, paths: &[PathBuf]) -> Result<Vec<Capture>, OpenError> {
    let names: Vec<_> = paths.iter().map(|path| (file_name(path), path.as_path())).collect();
    let mut processes = BTreeMap::<&str, Files>::new();
    for (name, path) in &names {
        if let Some(name) = TraceName::parse(name) {
            let traces = &mut processes.entry(name.prefix).or_default().traces;
            traces.entry((name.dispatch, name.gpu)).or_default().insert(name.engine, path);
        }
    }
    if processes.is_empty() {
        return Ok(Vec::new());
    }
    for (name, path) in &names {
        if let Some(name) = CodeName::parse(name).filter(|name| name.id != 0) {
            processes.entry(name.prefix).and_modify(|files| files.code.push((name, path)));
        }
    }
    let manifest_path = folder.join(manifest::FILE_NAME);
    let manifest =
        if manifest_path.exists() { read_json(&manifest_path)? } else { Manifest::default() };
    processes.iter().map(|(prefix, files)| files.to_capture(prefix, &manifest)).collect()
}

/// The files of one process.
#[derive(Default)]
struct Files<'a> {
    /// By dispatch and GPU, then by engine.
    traces: BTreeMap<(u64, u64), BTreeMap<u32, &'a Path>>,
    code: Vec<(CodeName<'a>, &'a Path)>,
}

impl Files<'_> {
    fn to_capture(&self, prefix: &str, manifest: &Manifest) -> Result<Capture, OpenError> {
        let pid = prefix.parse().unwrap_or(0);
        let mut capture = Capture {
            run: Run { pid, simulated: manifest.simulated, ..Run::default() },
            shortfalls: manifest.shortfalls.clone(),
            ..Capture::default()
        };
        let described: BTreeMap<_, _> = manifest.code_objects.iter().map(|o| (o.id, o)).collect();
        for (name, path) in &self.code {
            capture.code.insert(name.id, code(name, path, described.get(&name.id).copied())?);
        }
        let target = manifest.arch.as_deref().or_else(|| self.only_target()).unwrap_or_default();
        let described: BTreeMap<_, _> = manifest.dispatches.iter().map(|d| (d.id, d)).collect();
        for (&(id, handle), engines) in &self.traces {
            // The handle is opaque. Keeping it lets people match a result to its file.
            let gpu = handle as u32;
            let new_gpu = || Gpu { index: gpu, target: target.to_owned(), ..Gpu::default() };
            capture.gpus.entry(gpu).or_insert_with(new_gpu);
            let engines = engines.iter().map(|(&index, path)| {
                Ok(Engine { index, data: Blob::of_file(path).map_err(OpenError::in_file(path))? })
            });
            let engines = engines.collect::<Result<_, OpenError>>()?;
            add_trace(&mut capture, id, gpu, engines, described.get(&id).copied());
        }
        Ok(capture)
    }

    fn only_target(&self) -> Option<&str> {
        let first = self.code.first()?.0.target;
        self.code.iter().all(|(name, _)| name.target == first).then_some(first)
    }
}

fn add_trace(
    capture: &mut Capture,
    id: u64,
    gpu: u32,
    engines: Vec<Engine>,
    described: Option<&manifest::Dispatch>,
) {
    let mut dispatch = Dispatch { id, gpu, ..Dispatch::default() };
    let mut trace = Trace { id: capture.traces.len() as u64 + 1, gpu, engines, ..Trace::default() };
    if let Some(described) = described {
        dispatch.kernel = described.kernel.clone().unwrap_or_default();
        dispatch.code_object = described.code_object;
        (dispatch.grid, dispatch.workgroup) = (described.grid, described.workgroup);
        dispatch.lds_bytes = described.lds_bytes;
        trace.shortfalls = described.shortfalls.clone();
        trace.runtime_entries = described.runtime_entries.clone();
        trace.settings.waves_only = described.waves_only;
        trace.counters = described.counters.clone();
        trace.counts_toward_status = !described.only_listed;
        trace.code_objects = described.code_objects.clone().unwrap_or_default();
    }
    if !described.is_some_and(|described| described.device_wide) {
        trace.dispatch = Some(id);
        capture.dispatches.insert(id, dispatch);
    }
    capture.traces.push(trace);
}

fn code(
    name: &CodeName,
    path: &Path,
    described: Option<&manifest::CodeObject>,
) -> Result<Code, OpenError> {
    let contents = Blob::of_file(path).map_err(OpenError::in_file(path))?;
    let format = if name.is_listing {
        let kernels = described.map(|object| object.kernels.clone()).unwrap_or_default();
        let csv = contents.read().map_err(OpenError::in_file(path))?;
        let listing = Listing::from_csv(&csv, kernels).map_err(OpenError::in_file(path))?;
        CodeFormat::Listing(Arc::new(listing))
    } else {
        CodeFormat::Elf
    };
    let load_delta = described.and_then(|object| object.load_delta);
    let object = CodeObject {
        id: name.id,
        load_delta,
        load_base: load_delta.unwrap_or(0),
        load_size: described.and_then(|object| object.load_size).unwrap_or(0),
        uri: path.to_string_lossy().into_owned(),
        ..CodeObject::default()
    };
    Ok(Code { object, format, contents, unloaded: false })
}

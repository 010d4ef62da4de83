//! The folder that `rocprofv3 --att` leaves: raw traces and code objects, told apart by name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::manifest::{self, Manifest};
use super::{ImportError, file_name, folder_of, read_json, read_listing, sorted_entries};
use wavetap_capture::{
    Blob, Capture, Code, CodeFormat, CodeObject, Dispatch, Engine, Gpu, Run, Shortfall, Trace,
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
pub(super) fn read_one(file: &Path) -> Result<Vec<Capture>, ImportError> {
    let name = file_name(file);
    let wanted = TraceName::parse(&name).ok_or(ImportError::AttName)?;
    let folder = folder_of(file);
    let mut paths = sorted_entries(folder)?;
    paths.retain(|path| file_name(path) == name || TraceName::parse(&file_name(path)).is_none());

    // The user asked for one file, so the others that the manifest lists are not missing.
    let mut manifest = read_manifest(folder)?;
    manifest.dispatches.retain(|dispatch| dispatch.id == wanted.dispatch);
    for listed in manifest.dispatches.iter_mut().filter_map(|dispatch| dispatch.traces.as_mut()) {
        listed.retain(|listed| listed.shader_engine == wanted.engine);
    }
    captures(folder, &paths, &manifest)
}

/// A capture for each prefix that the traces among `paths` have.
pub(super) fn read(folder: &Path, paths: &[PathBuf]) -> Result<Vec<Capture>, ImportError> {
    let has_traces = paths.iter().any(|path| TraceName::parse(&file_name(path)).is_some());
    match read_manifest(folder) {
        Ok(manifest) if has_traces => captures(folder, paths, &manifest),
        Err(error) if has_traces => Err(error),
        Ok(manifest) if lists_every_file(&manifest) => {
            let error = "the folder has none of the traces that this file lists".into();
            Err(ImportError::InFile { path: folder.join(manifest::FILE_NAME), error })
        }
        _ => Ok(Vec::new()),
    }
}

fn read_manifest(folder: &Path) -> Result<Manifest, ImportError> {
    let path = folder.join(manifest::FILE_NAME);
    if path.exists() { read_json(&path) } else { Ok(Manifest::default()) }
}

/// A manifest that someone typed may describe just one of the folder's dispatches.
fn lists_every_file(manifest: &Manifest) -> bool {
    !manifest.dispatches.is_empty() && manifest.dispatches.iter().all(|it| it.traces.is_some())
}

fn captures(
    folder: &Path,
    paths: &[PathBuf],
    manifest: &Manifest,
) -> Result<Vec<Capture>, ImportError> {
    let names: Vec<_> = paths.iter().map(|path| (file_name(path), path.as_path())).collect();
    let mut processes = BTreeMap::<&str, Files>::new();
    for (name, path) in &names {
        if let Some(name) = TraceName::parse(name) {
            let files = processes.entry(name.prefix).or_default();
            files.traces.entry((name.dispatch, name.gpu)).or_default().insert(name.engine, path);
            files.engines.entry(name.gpu).or_default().insert(name.engine);
        }
    }
    for (name, path) in &names {
        if let Some(name) = CodeName::parse(name).filter(|name| name.id != 0) {
            processes.entry(name.prefix).and_modify(|files| files.code.push((name, path)));
        }
    }
    add_vanished_dispatches(&mut processes, manifest);
    processes.iter().map(|(prefix, files)| files.to_capture(folder, prefix, manifest)).collect()
}

/// A dispatch that the manifest describes and no file belongs to becomes a trace without engines.
fn add_vanished_dispatches(processes: &mut BTreeMap<&str, Files>, manifest: &Manifest) {
    let keys = processes.values().flat_map(|files| files.traces.keys());
    let present: BTreeSet<u64> = keys.map(|&(dispatch, _)| dispatch).collect();
    let Some(files) = processes.values_mut().next() else { return };
    let Some(&gpu) = files.engines.keys().next() else { return };
    for dispatch in &manifest.dispatches {
        if !present.contains(&dispatch.id) {
            files.traces.insert((dispatch.id, gpu), BTreeMap::new());
        }
    }
}

/// The files of one process.
#[derive(Default)]
struct Files<'a> {
    /// By dispatch and GPU, then by engine.
    traces: BTreeMap<(u64, u64), BTreeMap<u32, &'a Path>>,
    /// By GPU, the engines that any of its traces has. rocprofv3 traces the same ones every time.
    engines: BTreeMap<u64, BTreeSet<u32>>,
    code: Vec<(CodeName<'a>, &'a Path)>,
}

/// A file that a trace should have, with its length if that is known.
struct Expected {
    path: PathBuf,
    bytes: Option<u64>,
}

impl Files<'_> {
    fn to_capture(
        &self,
        folder: &Path,
        prefix: &str,
        manifest: &Manifest,
    ) -> Result<Capture, ImportError> {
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
        let lists_every_file = lists_every_file(manifest);
        for (&(id, handle), found) in &self.traces {
            // The handle is opaque. Keeping it lets people match a result to its file.
            let gpu = handle as u32;
            let new_gpu = || Gpu { index: gpu, target: target.to_owned(), ..Gpu::default() };
            capture.gpus.entry(gpu).or_insert_with(new_gpu);

            let described = described.get(&id).copied();
            let usual_name = |engine| TraceName { prefix, gpu: handle, engine, dispatch: id };
            let mut expected = BTreeMap::new();
            if let Some(listed) = described.and_then(|dispatch| dispatch.traces.as_ref()) {
                for &manifest::EngineFile { shader_engine, ref file, bytes } in listed {
                    let name =
                        file.clone().unwrap_or_else(|| usual_name(shader_engine).to_string());
                    expected.insert(shader_engine, Expected { path: folder.join(name), bytes });
                }
            } else if !lists_every_file {
                for &engine in &self.engines[&handle] {
                    let path = folder.join(usual_name(engine).to_string());
                    expected.insert(engine, Expected { path, bytes: None });
                }
            }
            let trace = Trace { gpu, ..trace_of(found, expected)? };
            add_trace(&mut capture, id, trace, described);
        }
        Ok(capture)
    }

    fn only_target(&self) -> Option<&str> {
        let first = self.code.first()?.0.target;
        self.code.iter().all(|(name, _)| name.target == first).then_some(first)
    }
}

/// The engines that were `found`, with a shortfall for each way in which they are not as `expected`.
fn trace_of(
    found: &BTreeMap<u32, &Path>,
    mut expected: BTreeMap<u32, Expected>,
) -> Result<Trace, ImportError> {
    let mut trace = Trace::default();
    for (&index, path) in found {
        let data = Blob::of_file(path).map_err(ImportError::in_file(path))?;
        let (name, bytes) = (path.display().to_string(), data.len());
        match expected.remove(&index).map(|expected| expected.bytes) {
            Some(Some(written)) if bytes == written => {}
            Some(Some(written)) if bytes < written => {
                trace.shortfalls.push(Shortfall::FileCut { name, bytes });
            }
            Some(None) if bytes == 0 => trace.shortfalls.push(Shortfall::FileCut { name, bytes }),
            Some(None) => trace.lengths_unknown = true,
            Some(Some(_)) | None => trace.shortfalls.push(Shortfall::Unlisted { name }),
        }
        trace.engines.push(Engine { index, data });
    }
    for Expected { path, .. } in expected.into_values() {
        trace.shortfalls.push(Shortfall::Missing { what: path.display().to_string() });
    }
    Ok(trace)
}

fn add_trace(
    capture: &mut Capture,
    id: u64,
    mut trace: Trace,
    described: Option<&manifest::Dispatch>,
) {
    let mut dispatch = Dispatch { id, gpu: trace.gpu, ..Dispatch::default() };
    trace.id = capture.traces.len() as u64 + 1;
    if let Some(described) = described {
        dispatch.kernel = described.kernel.clone().unwrap_or_default();
        dispatch.code_object = described.code_object;
        (dispatch.grid, dispatch.workgroup) = (described.grid, described.workgroup);
        dispatch.lds_bytes = described.lds_bytes;
        trace.counts_toward_status = !described.only_listed || !trace.shortfalls.is_empty();
        trace.shortfalls.extend_from_slice(&described.shortfalls);
        trace.runtime_entries = described.runtime_entries.clone();
        trace.settings.waves_only = described.waves_only;
        trace.counters = described.counters.clone();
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
) -> Result<Code, ImportError> {
    let contents = Blob::of_file(path).map_err(ImportError::in_file(path))?;
    let format = if name.is_listing {
        let kernels = described.map(|object| object.kernels.clone()).unwrap_or_default();
        let csv = contents.read().map_err(ImportError::in_file(path))?;
        let listing = read_listing(&csv, kernels).map_err(ImportError::in_file(path))?;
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

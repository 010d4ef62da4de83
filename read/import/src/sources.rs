//! Chooses between a dispatch's raw trace and the viewer folder that rocprofv3 decoded from it.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::file_name;
use super::rocprofv3::Traced;
use super::viewer::{self, ViewerFolder};
use wavetap_capture::{Bytes, Capture, Code, CodeFormat, Shortfall, Trace};
use wavetap_codeobj::CodeObject;
use wavetap_isa::Arch;

/// Which source to take where a folder has a dispatch both raw and decoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Prefer {
    /// The raw trace, unless a part of it or its code is missing and the viewer folder is whole.
    #[default]
    Whole,
    /// The raw trace always, because the caller needs its bytes or has its code.
    Raw,
}

/// Gives the raw captures, and the viewer folders that stand in for traces which those lack.
pub(super) fn choose(
    mut raw: Vec<Capture>,
    viewers: Vec<ViewerFolder>,
    prefer: Prefer,
) -> Vec<Capture> {
    // By GPU and dispatch, the positions of the process and of the trace.
    let (mut traces, mut gpus) = (HashMap::new(), HashMap::new());
    for (process, capture) in raw.iter().enumerate() {
        for (position, trace) in capture.traces.iter().enumerate() {
            traces.insert((trace.gpu, trace.dispatch), (process, position));
            gpus.insert(trace.gpu, process);
        }
    }
    let (mut stand_ins, mut replaced) = (Vec::new(), HashSet::new());
    let mut usable = UsableCode::default();
    for mut viewer in viewers {
        let key = (viewer.trace().gpu, viewer.trace().dispatch);
        if let Some(&(process, position)) = traces.get(&key) {
            let capture = &mut raw[process];
            add_missing_engines(&mut capture.traces[position], &viewer);
            // Only the viewer folder has the names of the counters and the copies of the sources.
            if capture.traces[position].counters.is_empty() {
                capture.traces[position].counters = viewer.trace().counters.clone();
            }
            capture.source_copies.extend(viewer.capture.source_copies.clone());
            let lacks_files = capture.traces[position].shortfalls.iter().any(Shortfall::is_loss);
            let mut needed = viewer.capture.code.keys();
            let lacks_code = needed.any(|&id| usable.get(process, capture, id).is_none());
            if prefer == Prefer::Raw || !viewer.is_whole() || !(lacks_files || lacks_code) {
                continue;
            }
            replaced.insert((process, capture.traces[position].id));
        } else if prefer == Prefer::Raw && !raw.is_empty() {
            let what = format!("the raw trace of {}", viewer.path.display());
            raw[0].shortfalls.push(Shortfall::Missing { what });
            continue;
        }
        if let Some(&process) = gpus.get(&key.0) {
            // The code object says more than its listing does: registers, LDS and the kernel's id.
            viewer.capture.run = raw[process].run.clone();
            for (&id, code) in &mut viewer.capture.code {
                if let Some(better) = usable.get(process, &raw[process], id) {
                    code.clone_from(better);
                }
            }
        }
        stand_ins.push(viewer.capture);
    }

    let mut chosen = Vec::new();
    for (process, mut capture) in raw.into_iter().enumerate() {
        capture.traces.retain(|trace| !replaced.contains(&(process, trace.id)));
        match stand_ins.first_mut() {
            Some(stand_in) if capture.traces.is_empty() => {
                stand_in.shortfalls.extend(capture.shortfalls);
            }
            _ => chosen.push(capture),
        }
    }
    chosen.extend(stand_ins);
    chosen
}

/// A shortfall for each dispatch of which only rocprofv3's file of `statistics` is left.
pub(super) fn missing_traces(present: &Traced, statistics: &[PathBuf]) -> Vec<Shortfall> {
    let mut shortfalls = Vec::new();
    for path in statistics {
        // `export --to csv` writes statistics into a folder that is not meant to hold any trace.
        if let Some((gpu, dispatch)) = viewer::parse_name(&file_name(path))
            && !present.is_empty()
            && !present.contains(&(gpu, dispatch))
        {
            shortfalls
                .push(Shortfall::Missing { what: format!("the trace of {}", path.display()) });
        }
    }
    shortfalls
}

/// The viewer folder names each engine that rocprofv3 had a raw trace of.
fn add_missing_engines(trace: &mut Trace, viewer: &ViewerFolder) {
    if trace.shortfalls.iter().any(Shortfall::is_loss) {
        return;
    }
    for index in viewer.engines() {
        if !trace.engines.iter().any(|engine| engine.index == index) {
            let what =
                format!("the raw trace of shader engine {index} of {}", viewer.path.display());
            trace.shortfalls.push(Shortfall::Missing { what });
        }
    }
}

/// Remembers, by process and id, which code objects can be opened.
#[derive(Default)]
struct UsableCode(HashMap<(usize, u64), bool>);

impl UsableCode {
    fn get<'a>(&mut self, process: usize, capture: &'a Capture, id: u64) -> Option<&'a Code> {
        let code = capture.code.get(&id)?;
        let is_decodable = |elf: Bytes| {
            let target = CodeObject::parse(&elf).map(|object| object.target());
            target.is_ok_and(|target| target.is_none_or(|it| Arch::from_name(it).is_some()))
        };
        let opens =
            || code.format != CodeFormat::Elf || code.contents.read().is_ok_and(is_decodable);
        self.0.entry((process, id)).or_insert_with(opens).then_some(code)
    }
}

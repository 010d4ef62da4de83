//! The raw files of `rocprofv3 --att`, which AMD's decoder and the Compute Viewer open.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};

use wavetap_analysis::{Analyzer, StatusOnly};
use wavetap_capture::{Capture, Code, CodeFormat, Trace};
use wavetap_import::att::{CodeName, TraceName};
use wavetap_import::manifest::{self, EngineFile, Manifest};

use crate::{Disclosure, Folder};

/// Writes the selected traces, their code objects, and a `capture.json` with what the files'
/// names cannot say.
pub fn write(
    analyzer: &mut Analyzer,
    capture: &Capture,
    folder: &Folder,
    disclosure: &mut Disclosure,
) -> io::Result<()> {
    crate::traces::require_raw(capture)?;
    let (prefix, dispatch_id) = (&capture.run.pid.to_string(), file_dispatch_ids(capture));
    let mut manifest = Manifest {
        simulated: capture.run.simulated,
        shortfalls: capture.shortfalls.clone(),
        ..Manifest::default()
    };
    let mut code = BTreeMap::new();
    analyzer.run_each(capture, &mut StatusOnly, |trace, _, _| {
        let mut described = describe_trace(capture, trace, dispatch_id(trace));
        let mut files = Vec::new();
        for engine in &trace.engines {
            let (gpu, dispatch) = (trace.gpu.into(), described.id);
            let name = TraceName { prefix, gpu, engine: engine.index, dispatch }.to_string();
            match engine.data.read() {
                Ok(bytes) => {
                    folder.write(&name, |out| out.write_all(&bytes))?;
                    // Stating the length of an imported file would hide that it had been cut.
                    let bytes = if trace.lengths_unknown { None } else { Some(bytes.len() as u64) };
                    files.push(EngineFile { shader_engine: engine.index, file: Some(name), bytes });
                }
                Err(error) => described.shortfalls.push(error.into()),
            }
        }
        described.traces = Some(files);
        manifest.dispatches.push(described);
        let target = capture.gpus.get(&trace.gpu).map_or("", |gpu| &gpu.target);
        manifest.arch.get_or_insert_with(|| target.to_owned());
        code.extend(capture.code_during(trace).map(|code| (code.object.id, (code, target))));
        io::Result::Ok(())
    })?;
    for (id, (code, target)) in code {
        // The analyzer has reported unreadable code, if a trace needed it.
        let Ok(bytes) = code.contents.read() else { continue };
        let name = CodeName { prefix, target, id, is_listing: code.format != CodeFormat::Elf };
        let bytes = disclosure.code(&bytes, &code.format);
        folder.write(&name.to_string(), |out| out.write_all(&bytes))?;
        manifest.code_objects.push(describe_code(code));
    }
    // Its shortfalls may name files.
    let mut manifest = serde_json::to_value(manifest)?;
    disclosure.messages_in(&mut manifest);
    folder.write(manifest::FILE_NAME, |out| Ok(serde_json::to_writer_pretty(out, &manifest)?))
}

/// Gives the dispatch id for a trace's file names. A device-wide trace has none, and a trace may
/// share its dispatch with another, so those get numbers after the last dispatch's.
pub fn file_dispatch_ids(capture: &Capture) -> impl Fn(&Trace) -> u64 + use<> {
    let last = capture.traces.stream().filter_map(|trace| trace.dispatch).max().unwrap_or(0);
    let (mut taken, mut spare) = (HashSet::new(), last);
    let renumbered = capture.current_traces().filter_map(|trace| {
        let has_own = trace.dispatch.is_some_and(|id| taken.insert((trace.gpu, id)));
        spare = spare.wrapping_add(u64::from(!has_own));
        (!has_own).then_some((trace.id, spare))
    });
    let ids: HashMap<u64, u64> = renumbered.collect();
    move |trace| ids.get(&trace.id).copied().or(trace.dispatch).unwrap_or(0)
}

fn describe_trace(capture: &Capture, trace: &Trace, id: u64) -> manifest::Dispatch {
    let dispatch = capture.dispatch_of(trace).unwrap_or_default().into_owned();
    manifest::Dispatch {
        id,
        kernel: Some(dispatch.kernel).filter(|name| !name.is_empty()),
        code_object: dispatch.code_object,
        traces: None,
        code_objects: Some(trace.code_objects.clone()),
        grid: dispatch.grid,
        workgroup: dispatch.workgroup,
        lds_bytes: dispatch.lds_bytes,
        counters: trace.counters.clone(),
        runtime_entries: trace.runtime_entries.clone(),
        device_wide: trace.dispatch.is_none(),
        waves_only: trace.settings.waves_only,
        only_listed: !trace.counts_toward_status,
        shortfalls: trace.shortfalls.clone(),
    }
}

fn describe_code(code: &Code) -> manifest::CodeObject {
    let kernels = match &code.format {
        CodeFormat::Elf => Vec::new(),
        CodeFormat::Listing(listing) => listing.kernels.clone(),
    };
    let object = &code.object;
    manifest::CodeObject {
        id: object.id,
        load_delta: object.load_delta,
        load_size: object.extent(),
        kernels,
    }
}

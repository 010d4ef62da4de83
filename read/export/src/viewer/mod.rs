//! The folder of JSON files that the ROCprof Compute Viewer opens.

mod states;
mod streamed;
mod wave;

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};
use wavetap_analysis::{Analyzer, Hotspots, Kernel};
use wavetap_capture::Capture;
use wavetap_decode::Generation;

use self::streamed::{Streamed, write_json};
use crate::listing::{self, Line};
use crate::timelines::{Timeline, Timelines};
use crate::traces::{self, Places};
use crate::{Disclosure, Folder, source_files};

const VERSION: &str = "3.0.0";
const CODE_HEADER: &str = "ISA, _, LineNumber, Source, Codeobj, Vaddr, Hit, Latency, Stall, Idle";
const UNKNOWN_KERNEL: &str = "0 / 0x0";
const COUNTERS_PER_BANK: i64 = 4;

/// Writes the selected trace, or if there are several, a folder for each under rocprofv3's name.
pub fn write(
    analyzer: &mut Analyzer,
    capture: &Capture,
    folder: &Folder,
    disclosure: &mut Disclosure,
) -> io::Result<()> {
    let places = Places::new(analyzer, capture, folder);
    let mut measures = (Hotspots::default(), Timelines::default());
    analyzer.run_each(capture, &mut measures, |trace, reports, (hotspots, timelines)| {
        let lines = listing::lines(&std::mem::take(hotspots).finish());
        let (folder, engines) = (places.folder(trace, "ui_output_")?, timelines.take()?);
        write_code(&folder, &lines, disclosure)?;
        write_sources(&folder, &lines, disclosure)?;
        write_occupancy(&folder, &engines)?;
        write_realtime(&folder, &engines)?;
        states::write(&folder, &engines)?;

        let generation = engines.first().map_or(Generation::Gfx9, |engine| engine.generation);
        let mut index = json!({
            "counter_names": counter_names(&trace.counters, &engines),
            "gfxip": generation as u8,
            "gfxv": if generation == Generation::Gfx9 { "vega" } else { "navi" },
            "global_begin_time": 0,
            "version": VERSION,
            "wave_filenames": wave::write_all(&folder, &engines, &lines)?,
        });
        if capture.run.simulated {
            index["simulated"] = true.into();
        }
        let shortfalls = traces::shortfalls(capture, reports);
        if !shortfalls.is_empty() {
            index["shortfalls"] = serde_json::to_value(shortfalls)?;
            disclosure.messages_in(&mut index["shortfalls"]);
        }
        for engine in &engines {
            write_samples(&folder, engine, &mut index)?;
            engine.spool.check()?;
        }
        // The file that makes this a viewer's folder comes last.
        write_json(&folder, "filenames.json", &index)
    })
}

/// The viewer draws only counters that have a name, and a raw trace of rocprofv3 has none.
fn counter_names(known: &[String], engines: &[Timeline]) -> Vec<String> {
    if !known.is_empty() {
        return known.to_vec();
    }
    let samples = engines.iter().flat_map(|engine| engine.counters.records(&engine.spool));
    let banks = samples.map(|[.., bank]| bank + 1).max().unwrap_or(0);
    (0..banks * COUNTERS_PER_BANK).map(|slot| format!("COUNTER_{slot}")).collect()
}

fn write_code(folder: &Folder, lines: &[Line], disclosure: &mut Disclosure) -> io::Result<()> {
    #[derive(Serialize)]
    struct CodeFile<Rows> {
        code: Rows,
        header: &'static str,
        version: &'static str,
    }
    let mut code = Vec::new();
    for (number, line) in lines.iter().enumerate() {
        let Line { location, text, totals: t, .. } = line;
        let source = line.source_for_export(disclosure);
        let (id, vaddr) = (location.image.id(), location.vaddr);
        code.push((text, 0, number, source, id, vaddr, t.hits, t.latency, t.stall, t.idle));
    }
    write_json(folder, "code.json", &CodeFile { code, header: CODE_HEADER, version: VERSION })
}

/// Copies the source files of the instructions that ran, and writes the tree of their paths.
fn write_sources(folder: &Folder, lines: &[Line], disclosure: &mut Disclosure) -> io::Result<()> {
    let instructions = lines.iter().filter(|line| line.totals.hits > 0);
    let paths = instructions.flat_map(|line| {
        source_files::frames(&line.source).map(|(path, _)| (path, &line.location.image))
    });
    let mut found = Vec::new();
    for (path, image) in BTreeMap::from_iter(paths) {
        if let (Some(contents), _) = disclosure.sources.read(image, path) {
            found.push((disclosure.path(path), contents));
        }
    }
    let mut tree = json!({});
    for (number, (path, contents)) in found.into_iter().enumerate() {
        let file_name = path.rsplit('/').next().unwrap_or(&path).replace(char::is_control, "_");
        let name = format!("source_{number}_{file_name}");
        folder.write(&name, |out| out.write_all(&contents))?;
        let root = path.starts_with('/').then_some("/");
        let parts = root.into_iter().chain(path.split('/').filter(|part| !part.is_empty()));
        *parts.fold(&mut tree, |branch, part| &mut branch[part]) = name.into();
    }
    write_json(folder, "snapshots.json", &tree)
}

fn write_occupancy(folder: &Folder, engines: &[Timeline]) -> io::Result<()> {
    #[derive(Serialize)]
    struct OccupancyFile<Rows> {
        #[serde(flatten)]
        engines: BTreeMap<String, Rows>,
        dispatches: BTreeMap<usize, String>,
        version: &'static str,
    }
    let mut numbers = BTreeMap::from([(UNKNOWN_KERNEL.to_owned(), 0)]);
    // For each engine, the number that the file gives each of its kernels.
    let mut numbered = Vec::new();
    for engine in engines {
        let mut kernels = Vec::new();
        for kernel in &engine.kernels {
            let next = numbers.len();
            kernels.push(*numbers.entry(occupancy_name(kernel, engines)).or_insert(next));
        }
        numbered.push(kernels);
    }
    let mut rows_by_engine = BTreeMap::new();
    for (engine, kernels) in engines.iter().zip(&numbered) {
        let rows = move || {
            engine.occupancy().map(move |change| {
                let (place, kernel) = (change.place, change.kernel.map_or(0, |at| kernels[at]));
                (change.time, place.cu, place.simd, place.slot, u8::from(change.start), kernel)
            })
        };
        rows_by_engine.insert(engine.engine.to_string(), Streamed(rows));
    }
    let dispatches = numbers.into_iter().map(|(name, number)| (number, name)).collect();
    let file = OccupancyFile { engines: rows_by_engine, dispatches, version: VERSION };
    write_json(folder, "occupancy.json", &file)
}

/// The kernel's name. If another kernel of the trace has the same, its id and its place follow.
fn occupancy_name(kernel: &Kernel, engines: &[Timeline]) -> String {
    let mut all = engines.iter().flat_map(|engine| &engine.kernels);
    let has_namesake = all.any(|other| other.symbol == kernel.symbol && other.id != kernel.id);
    match (kernel.id, &kernel.start) {
        (Some(id), Some(start)) if has_namesake => {
            format!("{} [id {id}] {} / {:#x}", kernel.name(), start.image.id(), start.vaddr)
        }
        _ => kernel.name(),
    }
}

fn write_realtime(folder: &Folder, engines: &[Timeline]) -> io::Result<()> {
    let mut clocks = Value::Null;
    for engine in engines.iter().filter(|engine| !engine.realtime.is_empty()) {
        let pairs = engine.realtime.iter().map(|pair| json!([pair.time, pair.ticks]));
        clocks[format!("SE{}", engine.engine)] = pairs.collect();
    }
    if clocks.is_null() {
        return Ok(());
    }
    let frequency = engines.iter().find_map(|engine| engine.realtime_hz).unwrap_or(0);
    clocks["metadata"] =
        json!({"descriptor": "[gfx_clock, realtime_clock]", "frequency": frequency});
    write_json(folder, "realtime.json", &clocks)
}

/// Writes the counters and the `s_ttracedata` values that an engine's trace holds.
fn write_samples(folder: &Folder, engine: &Timeline, index: &mut Value) -> io::Result<()> {
    #[derive(Serialize)]
    struct CounterFile<Rows> {
        data: Rows,
        version: &'static str,
    }
    #[derive(Serialize)]
    struct ShaderDataFile<Rows> {
        records: Rows,
        records_count: usize,
    }
    let number = engine.engine;
    if !engine.counters.is_empty() {
        let data = Streamed(|| engine.counters.records(&engine.spool));
        let name = format!("se{number}_perfcounter.json");
        write_json(folder, &name, &CounterFile { data, version: VERSION })?;
    }
    let records = || engine.shader_data.records(&engine.spool);
    let times = || records().map(|[time, ..]| time);
    if let Some((begin, end)) = times().min().zip(times().max()) {
        let name = format!("shaderdata_{number}_0.json");
        let records_count = times().count();
        write_json(folder, &name, &ShaderDataFile { records: Streamed(records), records_count })?;
        index["shaderdata_filenames"][number.to_string()] = json!([[name, begin, end]]);
    }
    Ok(())
}

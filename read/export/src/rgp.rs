//! The `.rgp` file of Radeon GPU Profiler: one trace, with its code objects and their loads.

use std::collections::BTreeMap;
use std::io::{self, Write};

use wavetap_analysis::{Analyzer, Engine, Measure, Overview, TraceReport};
use wavetap_capture::{Bytes, Capture, CodeFormat, Gpu, Status, Trace};
use wavetap_decode::{Generation, Load, Outcome, Sink};
use wavetap_import::rgp::{self, FILE_HEADER_BYTES, kind};

use crate::{Disclosure, Folder, Stream, traces};

/// Sizes and offsets in the file are signed 32-bit numbers.
const MAX_FILE_BYTES: u64 = i32::MAX as u64;
const GFX9_HEADER_BYTES: usize = 8;
const API_HIP: u32 = 5;
/// The format needs clock rates, which a capture does not record. Times in cycles are unaffected.
const NOMINAL_CLOCK_HZ: u64 = 1_000_000_000;
const REFERENCE_CLOCK_HZ: u64 = 100_000_000;

/// Writes a file for each selected trace.
pub fn write(
    analyzer: &mut Analyzer,
    capture: &Capture,
    folder: &Folder,
    disclosure: &mut Disclosure,
) -> io::Result<()> {
    traces::require_raw(capture)?;
    let (label, mut recent) = (traces::labels(capture), RecentCode::new());
    analyzer.run_each(capture, &mut Markers::default(), |trace, reports, markers| {
        let contents =
            Contents::of(capture, trace, reports, std::mem::take(markers), &mut recent, disclosure);
        folder.write(&format!("{}.rgp", label(trace)), |out| contents.write(out))
    })
}

/// Writes the selected trace. It is an error if there are several.
pub struct Writer<W> {
    out: W,
    is_written: bool,
}

impl<W: Write> Stream<W> for Writer<W> {
    fn new(out: W) -> io::Result<Self> {
        Ok(Self { out, is_written: false })
    }

    fn add(
        &mut self,
        analyzer: &mut Analyzer,
        capture: &Capture,
        disclosure: &mut Disclosure,
    ) -> io::Result<()> {
        traces::require_raw(capture)?;
        analyzer.run_each(capture, &mut Markers::default(), |trace, reports, markers| {
            if std::mem::replace(&mut self.is_written, true) {
                let advice = "choose it with `dispatch_id`, or name a folder";
                return Err(io::Error::other(format!("an .rgp file holds one trace; {advice}")));
            }
            Contents::of(
                capture,
                trace,
                reports,
                std::mem::take(markers),
                &mut RecentCode::new(),
                disclosure,
            )
            .write(&mut self.out)
        })
    }

    fn finish(self, _: &Overview, _: &mut Disclosure) -> io::Result<Option<W>> {
        Ok(self.is_written.then_some(self.out))
    }
}

/// The [`Measure`] that notes where a trace's markers put each code object, by id.
#[derive(Default)]
struct Markers(BTreeMap<u64, u64>);

/// By id, the code objects of the trace before, which the next one will most likely have too.
type RecentCode = BTreeMap<u64, Loaded>;

struct Contents {
    gpu: Gpu,
    simulated: bool,
    is_complete: bool,
    generation: Generation,
    engines: Vec<(u32, Bytes)>,
    /// Those with a known address first.
    code: Vec<Loaded>,
}

#[derive(Clone)]
struct Loaded {
    id: u64,
    base: Option<u64>,
    /// tinygrad's files name a code object by this.
    hash: u64,
    elf: Bytes,
}

/// A header or a record of fixed size, filled in by offset.
struct Record(Vec<u8>);

/// The file, with how much of it is written.
struct Output<W> {
    out: W,
    offset: u64,
}

impl Contents {
    /// What cannot be read is left out; the analyzer has reported it.
    fn of(
        capture: &Capture,
        trace: &Trace,
        reports: &[TraceReport],
        Markers(markers): Markers,
        recent: &mut RecentCode,
        disclosure: &mut Disclosure,
    ) -> Self {
        let engines = trace.engines.iter().filter_map(|e| Some((e.index, e.data.read().ok()?)));
        let engines: Vec<_> =
            engines.filter(|(_, data)| wavetap_decode::generation_of(data).is_ok()).collect();
        let generation =
            engines.first().and_then(|(_, data)| wavetap_decode::generation_of(data).ok());

        let objects = capture.code_during(trace).filter(|code| code.format == CodeFormat::Elf);
        let objects: BTreeMap<_, _> = objects.map(|code| (code.object.id, code)).collect();
        recent.retain(|id, _| objects.contains_key(id));
        for (id, code) in objects {
            if !recent.contains_key(&id)
                && let Ok(elf) = code.contents.read()
            {
                let elf = Bytes::from(disclosure.code(&elf, &code.format).into_owned());
                let hash = u128::from_le_bytes(md5::compute(&elf).0) as u64;
                recent.insert(id, Loaded { id, base: code.object.load_delta, hash, elf });
            }
        }
        let mut code: Vec<_> = recent.values().cloned().collect();
        for loaded in &mut code {
            loaded.base = markers.get(&loaded.id).copied().or(loaded.base);
        }
        code.sort_by_key(|loaded| loaded.base.is_none());
        Self {
            gpu: capture.gpus.get(&trace.gpu).cloned().unwrap_or_default(),
            simulated: capture.run.simulated,
            is_complete: Status::of(&traces::shortfalls(capture, reports)) == Status::Complete,
            generation: generation.unwrap_or(Generation::Gfx9),
            engines,
            code,
        }
    }

    fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = Output { out, offset: 0 };
        let header = Record::new(FILE_HEADER_BYTES).bytes(0, rgp::MAGIC);
        out.put(&header.words(4, &[1, 5, 1, FILE_HEADER_BYTES as u32]).0)?;
        out.chunk(kind::CPU_INFO, 0, (0, 0), Record::new(112).long(88, NOMINAL_CLOCK_HZ), &[])?;
        out.chunk(kind::ASIC_INFO, 0, (0, 5), self.asic_info(), &[])?;
        let traced = self.engines.iter().filter_map(|(index, _)| 1_u32.checked_shl(*index));
        let api = Record::new(560).words(16, &[API_HIP]).words(544, &[1, 0, traced.sum()]);
        out.chunk(kind::API_INFO, 0, (0, 2), api, &[])?;
        self.write_code(&mut out)?;
        self.engines.iter().try_for_each(|(index, data)| self.write_engine(&mut out, *index, data))
    }

    fn asic_info(&self) -> Record {
        let Gpu { target, shader_engines, compute_units, .. } = &self.gpu;
        let last_engine = self.engines.iter().map(|(index, _)| index.saturating_add(1)).max();
        let engines = last_engine.unwrap_or(1).max(*shader_engines);
        // The generation's number, SIMDs for each CU, waves for each SIMD, VGPRs and SGPRs.
        let (level, simds, waves, vgprs, sgprs) = match self.generation {
            Generation::Gfx9 if target.as_str() >= "gfx90a" => (5, 4, 8, 512, 800),
            Generation::Gfx9 => (5, 4, 10, 256, 800),
            Generation::Gfx10 if target.starts_with("gfx101") => (7, 2, 20, 1024, 2560),
            Generation::Gfx10 => (9, 2, 16, 1024, 2048),
            Generation::Gfx11 if target.starts_with("gfx115") => (13, 2, 16, 1536, 2048),
            Generation::Gfx11 => (12, 2, 16, 1536, 2048),
            Generation::Gfx12 => (16, 2, 16, 1536, 2048),
        };
        let units = if *compute_units > 0 { compute_units.div_ceil(engines) } else { 16 };
        let simulated = if self.simulated { rgp::SIMULATED } else { "" };
        let incomplete = if self.is_complete { "" } else { rgp::INCOMPLETE };
        Record::new(768)
            .long(24, NOMINAL_CLOCK_HZ)
            .long(32, NOMINAL_CLOCK_HZ)
            .words(48, &[vgprs, sgprs, engines, units, simds, waves, 4, 8, 16, 16, 8, 2, level])
            .words(148, &[64 << 10])
            .bytes(rgp::GPU_NAME.start, format!("{target:.32}{incomplete}{simulated}").as_bytes())
            .long(424, REFERENCE_CLOCK_HZ)
    }

    fn write_code(&self, out: &mut Output<impl Write>) -> io::Result<()> {
        let mut seen = std::collections::HashSet::new();
        let distinct: Vec<_> = self.code.iter().filter(|code| seen.insert(code.hash)).collect();
        let padded = |code: &Loaded| code.elf.len().next_multiple_of(4);
        let lengths: Vec<_> =
            distinct.iter().map(|code| (padded(code) as u32).to_le_bytes()).collect();
        let records = distinct.iter().zip(&lengths).flat_map(|(code, length)| {
            [length, &code.elf[..], &[0; 3][..padded(code) - code.elf.len()]]
        });
        let size = 32 + distinct.iter().map(|code| 4 + padded(code)).sum::<usize>();
        let head = out.table_head(size, distinct.len());
        out.chunk(kind::CODE_OBJECTS, 0, (0, 0), head, &records.collect::<Vec<_>>())?;

        let loads = self.code.iter().filter_map(|code| {
            Some(Record::new(40).long(8, code.base?).long(16, code.hash).long(24, code.hash))
        });
        out.table(kind::LOAD_EVENTS, (1, 0), 40, loads)?;
        let pipelines = self.code.iter().map(|Loaded { id, hash, .. }| {
            let hashes = Record::new(88).long(0, *hash).long(8, *hash).long(16, *hash);
            hashes.bytes(24, format!("{}{id}", rgp::PIPELINE_NAME).as_bytes())
        });
        out.table(kind::CORRELATION, (0, 0), 88, pipelines)
    }

    fn write_engine(
        &self,
        out: &mut Output<impl Write>,
        index: u32,
        data: &[u8],
    ) -> io::Result<()> {
        // The format holds what the hardware wrote, and on gfx9 the header is the recorder's.
        let header = data.first_chunk().map_or(0, |first| u32::from_le_bytes(*first));
        let (version, traced_cu, data) = match self.generation {
            Generation::Gfx9 => {
                (rgp::GFX9_TRACE_VERSION, header >> 20 & 31, &data[GFX9_HEADER_BYTES..])
            }
            Generation::Gfx10 => (7, header >> 15 & 7, data),
            later => (later as u32, header >> 15 & 7, data),
        };
        let descriptor = Record::new(32).words(16, &[index, version, 1, traced_cu]);
        out.chunk(kind::TRACE_DESCRIPTOR, index as u8, (0, 2), descriptor, &[])?;
        let head = Record::new(24).words(16, &[out.offset as u32 + 24, data.len() as u32]);
        let padding = &[0; 3][..data.len().next_multiple_of(4) - data.len()];
        out.chunk(kind::TRACE_DATA, index as u8, (0, 0), head, &[data, padding])
    }
}

impl<W: Write> Output<W> {
    /// `head` leaves room for the chunk's header. `version` is the major and the minor.
    fn chunk(
        &mut self,
        kind: u8,
        index: u8,
        version: (u32, u32),
        head: Record,
        tail: &[&[u8]],
    ) -> io::Result<()> {
        let size = head.0.len() + tail.iter().map(|part| part.len()).sum::<usize>();
        if self.offset + size as u64 > MAX_FILE_BYTES {
            return Err(io::Error::other("an .rgp file holds at most 2 GiB; try `to=att`"));
        }
        self.put(
            &head.bytes(0, &[kind, index]).words(4, &[version.0 << 16 | version.1, size as u32]).0,
        )?;
        tail.iter().try_for_each(|part| self.put(part))
    }

    fn table(
        &mut self,
        kind: u8,
        version: (u32, u32),
        record_bytes: usize,
        records: impl Iterator<Item = Record>,
    ) -> io::Result<()> {
        let records: Vec<u8> = records.flat_map(|record| record.0).collect();
        let head = self.table_head(record_bytes, records.len() / record_bytes);
        self.chunk(kind, 0, version, head, &[&records])
    }

    fn table_head(&self, size: usize, count: usize) -> Record {
        Record::new(32).words(16, &[self.offset as u32, 0, size as u32, count as u32])
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.offset += bytes.len() as u64;
        self.out.write_all(bytes)
    }
}

impl Record {
    fn new(size: usize) -> Self {
        Self(vec![0; size])
    }

    fn bytes(mut self, at: usize, bytes: &[u8]) -> Self {
        self.0[at..][..bytes.len()].copy_from_slice(bytes);
        self
    }

    fn words(self, at: usize, words: &[u32]) -> Self {
        self.bytes(at, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())))
    }

    fn long(self, at: usize, value: u64) -> Self {
        self.bytes(at, &value.to_le_bytes())
    }
}

impl Measure for Markers {
    type Probe<'a> = Self;

    fn probe<'a>(_: &'a Engine<'a>) -> Self {
        Self::default()
    }

    fn absorb(&mut self, probe: Self) {
        self.0.extend(probe.0);
    }
}

impl Sink for Markers {
    type Wave = ();

    fn load(&mut self, load: Load) {
        self.0.insert(load.code_object, load.base);
    }

    fn finish(&mut self, outcome: &Outcome) {
        outcome.preloaded.iter().for_each(|&load| self.load(load));
    }
}

//! A trace for Perfetto: the times of dispatches and ranges, and after them the thread traces.
//!
//! In a thread trace, a nanosecond stands for a shader cycle. Each is a group of tracks, with a group for each engine: its occupancy, and a track for
//! each wave slot on which instructions nest inside waves.

mod schema;
mod slices;
mod times;

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use prost::Message;
use wavetap_analysis::{Analyzer, Location, Overview};
use wavetap_capture::Capture;
use wavetap_decode::{Category, WaveSlot};

use self::schema::*;
use self::slices::Slices;
use crate::timelines::{Timeline, Timelines, WaveTimeline};
use crate::{Disclosure, Stream, source_files, traces};

/// The arguments of events. Each one's id is its position plus one.
const ARGUMENTS: [&str; 7] =
    ["stall", "duration", "value", "dispatch", "grid", "workgroup", "disturbed"];
const STALL: u64 = 1;
const DURATION: u64 = 2;
const VALUE: u64 = 3;
const DISPATCH: u64 = 4;
const GRID: u64 = 5;
const WORKGROUP: u64 = 6;
const DISTURBED: u64 = 7;
/// The gap that is left between one trace and the next.
const GAP_CYCLES: u64 = 1000;

/// Writes the traces of any number of captures, one after the other on the time axis.
pub struct Writer<W> {
    out: W,
    packet: Vec<u8>,
    /// The last id given to a track or an interned value.
    last_id: u64,
    names: HashMap<String, u64>,
    /// The ids of each instruction's text and source location.
    sites: HashMap<Location, (u64, u64)>,
    /// Where time 0 of the current trace lies, and the earliest and latest times written.
    origin: u64,
    earliest: Option<u64>,
    latest: u64,
}

impl<W: Write> Stream<W> for Writer<W> {
    fn new(out: W) -> io::Result<Self> {
        let (packet, names, sites) = Default::default();
        let mut writer =
            Self { out, packet, last_id: 0, names, sites, origin: 0, earliest: None, latest: 0 };
        let names = (1..).zip(ARGUMENTS).map(|(iid, name)| interned_name(iid, name));
        let data = InternedData { debug_annotation_names: names.collect(), ..Default::default() };
        writer.put(TracePacket {
            interned_data: Some(data.into()),
            sequence_flags: Some(SEQ_INCREMENTAL_STATE_CLEARED),
            ..Default::default()
        })?;
        Ok(writer)
    }

    fn add(
        &mut self,
        analyzer: &mut Analyzer,
        capture: &Capture,
        disclosure: &mut Disclosure,
    ) -> io::Result<()> {
        let mut visit = analyzer.begin(capture);
        self.times(&mut visit, capture)?;
        visit.each_trace(&mut Timelines::default(), |trace, reports, timelines| {
            if self.latest > 0 {
                self.origin = self.latest.saturating_add(GAP_CYCLES);
            }
            let group = self.track(0, traces::title(capture, trace, reports), None)?;
            let engines = timelines.take()?;
            for engine in &engines {
                self.engine(group, engine, disclosure)?;
                engine.spool.check()?;
            }
            Ok(())
        })
    }

    fn finish(mut self, overview: &Overview, disclosure: &mut Disclosure) -> io::Result<Option<W>> {
        let reasons = traces::reasons(overview, disclosure);
        if !reasons.is_empty() {
            let track = self.track(0, format!("status: {}", overview.status()), None)?;
            let earliest = self.earliest.unwrap_or(0);
            for reason in reasons {
                let name_iid = Some(self.name(&reason)?);
                self.event_at(earliest, TrackEvent { name_iid, ..event(TYPE_INSTANT, track) })?;
            }
        }
        Ok(Some(self.out))
    }
}

impl<W: Write> Writer<W> {
    fn engine(
        &mut self,
        group: u64,
        engine: &Timeline,
        disclosure: &mut Disclosure,
    ) -> io::Result<()> {
        if engine.occupancy().next().is_none() && engine.waves.is_empty() {
            return Ok(());
        }
        let group = self.track(group, format!("shader engine {}", engine.engine), None)?;
        let track = self.track(group, "waves, all units".into(), Some(CounterDescriptor {}))?;
        let mut waves = 0;
        for change in engine.occupancy() {
            waves += if change.start { 1 } else { -1 };
            let count = TrackEvent { counter_value: Some(waves), ..event(TYPE_COUNTER, track) };
            self.event(change.time, count)?;
        }

        let mut tracks = HashMap::new();
        for place in engine.waves.iter().map(|kept| kept.wave.place).collect::<BTreeSet<_>>() {
            let WaveSlot { cu, simd, slot } = place;
            let name = format!("CU {cu} SIMD {simd} slot {slot:02}");
            tracks.insert(place, self.track(group, name, None)?);
        }
        let sites = engine
            .sites
            .iter()
            .map(|site| site.as_ref().map(|at| self.site(at, disclosure)).transpose());
        let sites: Vec<_> = sites.collect::<io::Result<_>>()?;
        let kernels =
            engine.kernels.iter().map(|kernel| self.name(&traces::kernel_label(&kernel.key())));
        let kernels: Vec<_> = kernels.collect::<io::Result<_>>()?;
        for kept in &engine.waves {
            let track = tracks[&kept.wave.place];
            let begin = TrackEvent {
                name_iid: Some(kernels[kept.kernel]),
                ..event(TYPE_SLICE_BEGIN, track)
            };
            self.event(kept.wave.begin as i64, begin)?;
            self.instructions(track, engine, kept, &sites)?;
            self.event(kept.wave.end.max(kept.wave.begin) as i64, event(TYPE_SLICE_END, track))?;
        }

        if !engine.shader_data.is_empty() {
            let track = self.track(group, "s_ttracedata".into(), None)?;
            for [time, value, cu, simd, slot, _] in engine.shader_data.records(&engine.spool) {
                let name_iid = Some(self.name(&format!("CU {cu} SIMD {simd} slot {slot:02}"))?);
                let debug_annotations = vec![argument(VALUE, value)];
                self.event(
                    time,
                    TrackEvent { name_iid, debug_annotations, ..event(TYPE_INSTANT, track) },
                )?;
            }
        }
        Ok(())
    }

    /// Slices must nest, so an instruction's ends where the next begins, or where its wave ends.
    fn instructions(
        &mut self,
        track: u64,
        engine: &Timeline,
        kept: &WaveTimeline,
        sites: &[Option<(u64, u64)>],
    ) -> io::Result<()> {
        let (mut now, last) = (kept.wave.begin as i64, kept.wave.end.max(kept.wave.begin) as i64);
        let mut slices = Slices::new(track);
        let mut steps = engine.steps(kept).peekable();
        while let Some(step) = steps.next() {
            let begin = step.time.max(now).min(last);
            let limit = steps.peek().map_or(last, |next| next.time.min(last));
            now = step.time.saturating_add(step.duration).min(limit).max(begin);

            let (name, source) = match step.site.and_then(|site| sites[site]) {
                Some((text, source)) => (text, Some(source)),
                None if step.category == Category::Context as i64 => {
                    (self.name("(context switch)")?, None)
                }
                None => (self.name("(unresolved)")?, None),
            };
            let stall = (step.stall != 0).then_some((STALL, step.stall));
            let whole_duration =
                (now - begin != step.duration).then_some((DURATION, step.duration));
            let times = [begin, now].map(|time| self.origin.saturating_add_signed(time));
            slices.add(times, name, source, [stall, whole_duration]);
            if slices.is_full() {
                slices.move_to(&mut self.out)?;
            }
        }
        slices.move_to(&mut self.out)
    }

    /// The address goes where a function's name would, so that instructions can be told apart.
    fn site(&mut self, location: &Location, disclosure: &mut Disclosure) -> io::Result<(u64, u64)> {
        if let Some(&ids) = self.sites.get(location) {
            return Ok(ids);
        }
        let text = self.name(&location.op().map(|op| op.to_string()).unwrap_or_default())?;
        let (iid, source) = (self.new_id(), location.source());
        let frame = source_files::frames(&source).next();
        let source_locations = vec![SourceLocation {
            iid: Some(iid),
            file_name: frame.map(|(path, _)| disclosure.path(path)),
            function_name: Some(format!(
                "{:#x} in code object {}",
                location.vaddr,
                location.image.id()
            )),
            line_number: frame.map(|(_, line)| line),
        }];
        self.intern(InternedData { source_locations, ..Default::default() })?;
        self.sites.insert(location.clone(), (text, iid));
        Ok((text, iid))
    }

    fn name(&mut self, name: &str) -> io::Result<u64> {
        if let Some(&iid) = self.names.get(name) {
            return Ok(iid);
        }
        let iid = self.new_id();
        self.names.insert(name.to_owned(), iid);
        self.intern(InternedData {
            event_names: vec![interned_name(iid, name)],
            ..Default::default()
        })?;
        Ok(iid)
    }

    fn intern(&mut self, data: InternedData) -> io::Result<()> {
        self.put(TracePacket { interned_data: Some(data.into()), ..Default::default() })
    }

    /// Declares a track inside `parent`, or at the top if that is 0.
    fn track(
        &mut self,
        parent: u64,
        name: String,
        counter: Option<CounterDescriptor>,
    ) -> io::Result<u64> {
        let (uuid, parent_uuid) = (self.new_id(), (parent != 0).then_some(parent));
        let track = TrackDescriptor { uuid: Some(uuid), name: Some(name), parent_uuid, counter };
        self.put(TracePacket { track_descriptor: Some(track.into()), ..Default::default() })?;
        Ok(uuid)
    }

    fn event(&mut self, time: i64, event: TrackEvent) -> io::Result<()> {
        self.event_at(self.origin.saturating_add_signed(time), event)
    }

    fn event_at(&mut self, timestamp: u64, event: TrackEvent) -> io::Result<()> {
        self.earliest = Some(self.earliest.unwrap_or(timestamp).min(timestamp));
        self.latest = self.latest.max(timestamp);
        self.put(TracePacket {
            timestamp: Some(timestamp),
            sequence_flags: event.name_iid.map(|_| SEQ_NEEDS_INCREMENTAL_STATE),
            track_event: Some(event),
            ..Default::default()
        })
    }

    /// A file is one `Trace` message, whose first field repeats.
    fn put(&mut self, packet: TracePacket) -> io::Result<()> {
        self.packet.clear();
        self.packet.push(0x0a);
        TracePacket { trusted_packet_sequence_id: Some(1), ..packet }
            .encode_length_delimited(&mut self.packet)?;
        self.out.write_all(&self.packet)
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

fn event(kind: i32, track: u64) -> TrackEvent {
    TrackEvent { r#type: Some(kind), track_uuid: Some(track), ..Default::default() }
}

fn argument(name: u64, value: i64) -> DebugAnnotation {
    DebugAnnotation { name_iid: Some(name), int_value: Some(value) }
}

fn interned_name(iid: u64, name: &str) -> InternedName {
    InternedName { iid: Some(iid), name: Some(name.to_owned()) }
}

//! One use of a GPU's trace unit, from its buffers' allocation to their release.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use wavetap_capture::{Engine, RecordingError};
use wavetap_core::Permit;
use wavetap_hw::aql::Packet;
use wavetap_hw::trace::{Buffers, Counters, Marker, Plan, Readout};

use super::fetch::Fetcher;
use super::steer::Reach;
use super::{Advice, judge, not_started};
use crate::backend::FRESH;
use crate::code::Code;
use crate::pending_result::PendingResult;
use crate::service::{self, Measurement};
use crate::staging::{Held, stage};
use crate::{Backend, BackendError, Hardware, Memory, MemoryKind, Signal};

/// An indirect buffer's length has 20 bits, and a marker is at most 63 dwords.
const MARKERS_PER_STREAM: usize = 16_000;
/// If memory is short, a default buffer is halved down to this much for each engine.
const SMALLEST_FALLBACK: u64 = 1 << 20;

/// One engine's bytes, and what its registers said.
pub(super) type Fetched = (Engine<Vec<u8>>, Readout);

pub(crate) struct TraceRun {
    hardware: Hardware,
    plan: Plan,
    /// What the plan was made with.
    advice: Advice,
    held: Held,
    buffers: Buffers,
    done: Signal,
    stop: Vec<Packet>,
    /// Every code object that was loaded at some time during the run, and whether it still is.
    code: BTreeMap<u64, (Arc<Code>, bool)>,
    /// The streams of the last update, which the next one frees.
    update: Option<Box<dyn Memory>>,
    marker_lost: Option<BackendError>,
    fetched: Vec<Fetched>,
    counters: Vec<String>,
}

/// The control records' place in [`Held`]: after the data, and before the command streams.
const CONTROL: usize = 1;

impl TraceRun {
    /// Sends the start stream. If this fails, nothing has reached the GPU and nothing is kept.
    pub fn start(
        backend: &dyn Backend,
        permit: &Permit,
        hardware: Hardware,
        pending: &PendingResult,
        advice: Advice,
        loaded: Vec<Arc<Code>>,
    ) -> Result<Self, RecordingError> {
        let (settings, counters) = pending
            .options
            .what
            .counters_in_trace(hardware.topology.target, pending.options.trace)
            .map_err(|why| RecordingError::NotStarted {
                gpu: pending.gpu.0.into(),
                why: why.to_string(),
                remedy: "change `counters`".to_owned(),
            })?;
        let reach = Reach::of(pending, hardware);
        let (plan, data) = allocate_data(backend, hardware, pending, &reach, advice, settings)?;
        // The driver preempts the GPU's queues to change a mask, so this comes before the start.
        // The mask is restored when the turn ends, however it ends.
        if let (Reach::Narrowed(mask), Some(selected)) = (&reach, &pending.selected) {
            backend.narrow_cu_mask(permit, selected.queue, mask);
        }
        let mut held = Held::default();
        let data = held.keep(data).address();
        let mut send = || {
            let control =
                held.keep(backend.allocate(pending.gpu, MemoryKind::Host, plan.control_size())?);
            control.write(0, &vec![0; plan.control_size() as usize])?;
            let buffers = Buffers { data, control: control.address() };
            let done = held.create_signal(backend)?;

            // The stop is built now, so that nothing can keep a running trace from stopping.
            let (memory, stop) = stage(backend, permit, hardware, &[plan.stop(buffers)], done)?;
            held.keep(memory);
            let markers: Vec<_> = loaded.iter().map(|code| load_marker(code, true)).collect();
            let streams = [vec![plan.start(buffers)], marker_streams(hardware, &markers)].concat();
            let (memory, start) = stage(backend, permit, hardware, &streams, done)?;
            held.keep(memory);
            backend.submit(permit, &start).map(|()| (buffers, done, stop))
        };
        match send() {
            Ok((buffers, done, stop)) => {
                let code = loaded.into_iter().map(|code| (code.record.id, (code, true))).collect();
                Ok(Self {
                    hardware,
                    plan,
                    advice,
                    held,
                    buffers,
                    done,
                    stop,
                    code,
                    update: None,
                    marker_lost: None,
                    fetched: Vec::new(),
                    counters,
                })
            }
            Err(error) => {
                held.free(backend);
                Err(not_started(pending.gpu, &error))
            }
        }
    }

    fn send(
        &self,
        backend: &dyn Backend,
        permit: &Permit,
        packets: &[Packet],
    ) -> Result<(), BackendError> {
        backend.set_signal(self.done, FRESH);
        backend.submit(permit, packets)
    }
}

impl Measurement for TraceRun {
    fn has_answered(&self, backend: &dyn Backend) -> bool {
        backend.signal_value(self.done) < FRESH
    }

    /// Tells the trace what has been loaded and unloaded. Says whether the GPU was sent anything.
    fn update(&mut self, backend: &dyn Backend, permit: &Permit, loaded: Vec<Arc<Code>>) -> bool {
        let loaded: BTreeMap<_, _> =
            loaded.into_iter().map(|code| (code.record.id, code)).collect();
        let mut markers = Vec::new();
        self.code.retain(|&id, (code, announced)| {
            if *announced && !loaded.contains_key(&id) {
                *announced = false;
                markers.push(Marker::Unload { id, from_start: false });
            }
            *announced || code.used.load(std::sync::atomic::Ordering::Relaxed)
        });
        for (id, code) in loaded {
            self.code.entry(id).or_insert_with(|| {
                markers.push(load_marker(&code, false));
                (code, true)
            });
        }
        self.update.take().into_iter().for_each(Memory::free);
        let streams = marker_streams(self.hardware, &markers);
        let sent = stage(backend, permit, self.hardware, &streams, self.done).and_then(
            |(memory, packets)| {
                self.update = Some(memory);
                self.send(backend, permit, &packets)
            },
        );
        sent.map_err(|error| self.marker_lost = Some(error)).is_ok()
    }

    fn stop(&mut self, backend: &dyn Backend, permit: &Permit) -> Result<(), BackendError> {
        self.send(backend, permit, &self.stop)
    }

    fn fetch(
        &mut self,
        backend: &dyn Backend,
        permit: &Permit,
        deadline: Duration,
    ) -> Result<(), BackendError> {
        let fetcher =
            Fetcher { backend, permit, hardware: self.hardware, done: self.done, deadline };
        let mut control = vec![0; self.plan.control_size() as usize];
        self.held.memory[CONTROL].read(0, &mut control)?;
        for engine in self.plan.traced() {
            let readout = self.plan.readout(self.buffers, &control, engine);
            let mut data =
                self.plan.header(engine).map_or(Vec::new(), |word| word.to_le_bytes().into());
            let header = data.len();
            data.try_reserve_exact(readout.length as usize)
                .map_err(|error| BackendError::new("allocate host memory", error))?;
            data.resize(header + readout.length as usize, 0);
            fetcher.fetch(self.buffers.data + engine.offset, &mut data[header..])?;
            self.fetched.push((Engine { index: engine.se, data }, readout));
        }
        Ok(())
    }

    fn read(self: Box<Self>, backend: &dyn Backend, pending: &PendingResult) -> service::Reading {
        self.held.free(backend);
        self.update.into_iter().for_each(Memory::free);
        let code = self.code.into_values().map(|(code, _)| code).collect();
        let mut reading =
            judge::judge(pending, self.advice, self.hardware, &self.plan, self.fetched, code);
        let lost =
            self.marker_lost.map(|error| RecordingError::MarkerLost { why: error.to_string() });
        reading.trace.shortfalls.extend(lost.map(Into::into));
        reading.trace.counters = self.counters;
        service::Reading::Trace(reading)
    }
}

fn allocate_data(
    backend: &dyn Backend,
    hardware: Hardware,
    pending: &PendingResult,
    reach: &Reach,
    mut advice: Advice,
    counters: Option<Counters>,
) -> Result<(Plan, Box<dyn Memory>), RecordingError> {
    loop {
        let plan = pending.options.trace.plan(hardware, reach, advice, counters.clone()).map_err(
            |why| RecordingError::NotStarted {
                gpu: pending.gpu.0.into(),
                why: why.to_string(),
                remedy: format!("change {}", why.setting()),
            },
        )?;
        let half = plan.traced().next().map_or(0, |engine| engine.capacity / 2);
        match backend.allocate(pending.gpu, MemoryKind::Device, plan.settings().buffer_size) {
            Ok(data) => return Ok((plan, data)),
            Err(_) if pending.options.trace.buffer_size.is_none() && half >= SMALLEST_FALLBACK => {
                advice = Advice { slice: Some(half), ..advice };
            }
            Err(error) => return Err(not_started(pending.gpu, &error)),
        }
    }
}

fn load_marker(code: &Code, from_start: bool) -> Marker {
    let record = &code.record;
    let address = record.load_delta.unwrap_or(record.load_base);
    let size = record.load_base.wrapping_sub(address).wrapping_add(record.load_size);
    Marker::Load { id: record.id, address, size, from_start }
}

fn marker_streams(hardware: Hardware, markers: &[Marker]) -> Vec<Vec<u32>> {
    let stream =
        |markers: &[Marker]| markers.iter().flat_map(|m| m.stream(&hardware.topology)).collect();
    markers.chunks(MARKERS_PER_STREAM).map(stream).collect()
}

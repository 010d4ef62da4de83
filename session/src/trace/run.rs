//! One use of a GPU's trace unit, from its buffers' allocation to their release.

use std::collections::BTreeMap;
use std::sync::Arc;

use wavetap_capture::{Engine, Mishap};
use wavetap_core::Permit;
use wavetap_hw::aql::{BARRIER, Packet, SYSTEM_FENCES};
use wavetap_hw::trace::{Buffers, Marker, Plan, Readout};

use super::{Advice, Order, Reading, judge, not_started};
use crate::bracket::FRESH;
use crate::code::Code;
use crate::{Backend, BackendError, Hardware, Memory, Place, Signal};

/// An indirect buffer's length has 20 bits, and a marker is at most 63 dwords.
const MARKERS_PER_STREAM: usize = 16_000;
/// If memory is short, a default buffer is halved down to this much for each engine.
const SMALLEST_FALLBACK: u64 = 1 << 20;

/// One engine's bytes, and what its registers said.
pub(super) type Fetched = (Engine<Vec<u8>>, Readout);

pub(crate) struct TraceRun {
    hardware: Hardware,
    plan: Plan,
    held: Held,
    buffers: Buffers,
    done: Signal,
    stop: Vec<Packet>,
    /// Every code object that was loaded at some time during the run, and whether it still is.
    code: BTreeMap<u64, (Arc<Code>, bool)>,
    /// The streams of the last update, which the next one frees.
    update: Option<Box<dyn Memory>>,
    marker_lost: Option<BackendError>,
}

/// What a run has allocated: data, control records, and command streams, in that order.
#[derive(Default)]
struct Held {
    memory: Vec<Box<dyn Memory>>,
    signal: Option<Signal>,
}

impl Held {
    const DATA: usize = 0;
    const CONTROL: usize = 1;

    fn keep(&mut self, memory: Box<dyn Memory>) -> &mut dyn Memory {
        &mut **self.memory.push_mut(memory)
    }

    fn free(self, backend: &dyn Backend) {
        self.memory.into_iter().for_each(Memory::free);
        self.signal.into_iter().for_each(|signal| backend.destroy_signal(signal));
    }
}

impl TraceRun {
    /// Sends the start stream. If this fails, nothing has reached the GPU and nothing is kept.
    pub fn start(
        backend: &dyn Backend,
        permit: &Permit,
        hardware: Hardware,
        order: &Order,
        loaded: Vec<Arc<Code>>,
    ) -> Result<Self, Mishap> {
        let (plan, data) = allocate_data(backend, hardware, order)?;
        let mut held = Held::default();
        let data = held.keep(data).address();
        let mut send = || {
            let control =
                held.keep(backend.allocate(order.gpu, Place::Host, plan.control_size())?);
            control.write(0, &vec![0; plan.control_size() as usize])?;
            let buffers = Buffers { data, control: control.address() };
            let done = *held.signal.insert(backend.create_signal(FRESH)?);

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
                    held,
                    buffers,
                    done,
                    stop,
                    code,
                    update: None,
                    marker_lost: None,
                })
            }
            Err(error) => {
                held.free(backend);
                Err(not_started(order.gpu, &error))
            }
        }
    }

    /// The GPU has finished what it was last sent.
    pub fn has_answered(&self, backend: &dyn Backend) -> bool {
        backend.signal_value(self.done) < FRESH
    }

    /// Tells the trace what has been loaded and unloaded. Says whether the GPU was sent anything.
    pub fn update(
        &mut self,
        backend: &dyn Backend,
        permit: &Permit,
        loaded: Vec<Arc<Code>>,
    ) -> bool {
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

    pub fn stop(&mut self, backend: &dyn Backend, permit: &Permit) -> Result<(), BackendError> {
        self.send(backend, permit, &self.stop)
    }

    /// Fetches and judges what the stopped hardware wrote.
    pub fn read(self, backend: &dyn Backend, order: &Order) -> Reading {
        let engines = match self.fetch() {
            Ok(engines) => engines,
            // The copy may still be running, so the memory is leaked.
            Err(error) => {
                return Reading::failed(Mishap::NotRead {
                    gpu: order.gpu.0.into(),
                    why: error.to_string(),
                });
            }
        };
        self.held.free(backend);
        self.update.into_iter().for_each(Memory::free);
        let code = self.code.into_values().map(|(code, _)| code).collect();
        let mut reading = judge::judge(order, self.hardware, &self.plan, engines, code);
        let lost = self.marker_lost.map(|error| Mishap::MarkerLost { why: error.to_string() });
        reading.trace.shortfalls.extend(lost.map(Into::into));
        reading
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

    fn fetch(&self) -> Result<Vec<Fetched>, BackendError> {
        let mut control = vec![0; self.plan.control_size() as usize];
        self.held.memory[Held::CONTROL].read(0, &mut control)?;
        let fetch = |engine| {
            let readout = self.plan.readout(self.buffers, &control, engine);
            let mut data =
                self.plan.header(engine).map_or(Vec::new(), |word| word.to_le_bytes().into());
            let header = data.len();
            data.try_reserve_exact(readout.length as usize)
                .map_err(|error| BackendError::new("allocate host memory", error))?;
            data.resize(header + readout.length as usize, 0);
            self.held.memory[Held::DATA].read(engine.offset, &mut data[header..])?;
            Ok((Engine { index: engine.se, data }, readout))
        };
        self.plan.traced().map(fetch).collect()
    }
}

fn allocate_data(
    backend: &dyn Backend,
    hardware: Hardware,
    order: &Order,
) -> Result<(Plan, Box<dyn Memory>), Mishap> {
    let cu_mask = order.subject.as_ref().and_then(|subject| subject.cu_mask.as_deref());
    let mut advice = order.advice;
    loop {
        let plan =
            order.options.plan(hardware, cu_mask, advice).map_err(|why| Mishap::NotStarted {
                gpu: order.gpu.0.into(),
                why: why.to_string(),
                remedy: format!("change {}", why.option()),
            })?;
        let half = plan.traced().next().map_or(0, |engine| engine.capacity / 2);
        match backend.allocate(order.gpu, Place::Device, plan.settings().buffer_size) {
            Ok(data) => return Ok((plan, data)),
            Err(_) if order.options.buffer_size.is_none() && half >= SMALLEST_FALLBACK => {
                advice = Advice { slice: Some(half), ..advice };
            }
            Err(error) => return Err(not_started(order.gpu, &error)),
        }
    }
}

/// Puts `streams` where the GPU can read them, and gives the packets that run them in order and
/// then complete `done`. The last one also writes the GPU's caches back.
fn stage(
    backend: &dyn Backend,
    permit: &Permit,
    hardware: Hardware,
    streams: &[Vec<u32>],
    done: Signal,
) -> Result<(Box<dyn Memory>, Vec<Packet>), BackendError> {
    const ALIGNMENT: usize = 256;
    let (mut bytes, mut places) = (Vec::new(), Vec::new());
    for stream in streams {
        places.push((bytes.len() as u64, stream.len() as u32));
        bytes.extend(stream.iter().flat_map(|dword| dword.to_le_bytes()));
        bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
    }
    let mut memory =
        backend.allocate(permit.gpu(), Place::Host, bytes.len().max(ALIGNMENT) as u64)?;
    if let Err(error) = memory.write(0, &bytes) {
        memory.free();
        return Err(error);
    }
    let (family, base) = (hardware.topology.target.family, memory.address());
    let run =
        |(offset, dwords)| Packet::pm4(family, base + offset, dwords).with_header_bits(BARRIER);
    let fence =
        Packet::barrier(0).with_header_bits(BARRIER | SYSTEM_FENCES).with_completion_signal(done.0);
    Ok((memory, places.into_iter().map(run).chain([fence]).collect()))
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

//! One AQL queue.

use std::collections::BTreeMap;
use std::ops::Range;

use wavetap_hw::aql::{self, Packet, kind};
use wavetap_sim_wave::Dispatch;

use super::stream::Stream;
use super::{Halt, QueueId, Ring, blit};
use crate::clock::Clock;
use crate::compute::{Grid, Owner};
use crate::gpu::Hardware;
use crate::{Event, Host, MemoryFault, QueueError, signal};

/// The format of AMD's vendor packet that waits for a signal to meet a condition.
const FORMAT_BARRIER_VALUE: u8 = 2;

#[derive(Debug)]
pub(crate) struct Queue {
    id: QueueId,
    ring: Ring,
    pub cu_mask: Option<Vec<u32>>,
    pub suspended: bool,
    pub failed: bool,
    /// Its `COMPUTE_PERFCOUNT_ENABLE`.
    is_counted: bool,
    /// The number of the packet to start next.
    next: u64,
    /// How many packets the doorbell has announced.
    announced: u64,
    /// How many of them came before queues were interposed.
    early: u64,
    /// The stream of packet `next`, if that is waiting in its middle.
    stream: Option<Stream>,
    /// Dispatches that have not ended, oldest first.
    running: Vec<Started>,
    /// Each address that a packet before number `indexed` names, with the latest packet that does.
    /// A ring may hold thousands of packets, which would be slow to search at each unmapping.
    named: BTreeMap<u64, u64>,
    indexed: u64,
}

#[derive(Clone, Copy, Debug)]
struct Started {
    index: u64,
    signal: u64,
    realtime: u64,
}

impl Queue {
    pub fn new(id: QueueId, ring: Ring) -> Self {
        Self {
            id,
            ring,
            cu_mask: None,
            suspended: false,
            failed: false,
            is_counted: false,
            next: 0,
            announced: 0,
            early: 0,
            stream: None,
            running: Vec::new(),
            named: BTreeMap::new(),
            indexed: 0,
        }
    }

    pub fn announce(&mut self, index: u64, host: &dyn Host) {
        if index >= self.announced {
            self.announced = index.saturating_add(1);
            if !host.queues_interposed() {
                self.early = self.announced;
            }
        }
    }

    pub fn has_work(&self) -> bool {
        self.next < self.announced || !self.running.is_empty()
    }

    /// Whether the ring, or a signal or stream that an unfinished packet names, lies in `range`.
    pub fn uses(&mut self, host: &mut dyn Host, range: &Range<u64>) -> bool {
        self.index_waiting_packets(host);
        range.contains(&self.ring.base)
            || self.running.iter().any(|started| range.contains(&started.signal))
            || self.named.range(range.clone()).any(|(_, &index)| index >= self.next)
    }

    fn index_waiting_packets(&mut self, host: &mut dyn Host) {
        const MOST_OPERANDS: u64 = 6;
        if self.named.len() as u64 > 2 * MOST_OPERANDS * self.ring.slots {
            self.named.retain(|_, index| *index >= self.next);
        }
        self.indexed = self.indexed.max(self.next);
        while self.indexed < self.announced.min(self.next + self.ring.slots)
            && let Ok(Some(packet)) = self.fetch(host, self.indexed)
        {
            let operands = match packet.kind() {
                kind::VENDOR => &[8, 56][..],
                kind::KERNEL_DISPATCH => &[32, 40, 56],
                _ => &[8, 16, 24, 32, 40, 56],
            };
            for &offset in operands {
                self.named.insert(quad(&packet, offset), self.indexed);
            }
            self.indexed += 1;
        }
    }

    /// Works on the next packet, and says whether that got anywhere.
    pub fn advance(&mut self, hardware: &mut Hardware, host: &mut dyn Host) -> Result<bool, Halt> {
        if self.next >= self.announced || self.suspended || self.failed {
            return Ok(false);
        }
        let Some(packet) = self.fetch(host, self.next)? else { return Ok(false) };
        let must_wait = !self.running.is_empty()
            && (packet.header() & aql::BARRIER != 0 || hardware.compute.is_placing(self.id));
        if must_wait {
            return Ok(false);
        }
        let realtime = hardware.clock.realtime();
        let started = Started { index: self.next, signal: packet.completion_signal(), realtime };
        let is_done = match (packet.kind(), packet.0[2]) {
            (kind::KERNEL_DISPATCH, _) => {
                self.dispatch(hardware, host, &packet)?;
                self.running.push(started);
                self.consume(host)?;
                return Ok(true);
            }
            (kind::BARRIER_AND, _) => dependencies(host, &packet)?.iter().all(|&met| met),
            (kind::BARRIER_OR, _) => {
                let met = dependencies(host, &packet)?;
                met.is_empty() || met.contains(&true)
            }
            (kind::VENDOR, FORMAT_BARRIER_VALUE) => condition_holds(host, &packet)?,
            (kind::VENDOR, aql::FORMAT_PM4) => self.run_stream(hardware, host, &packet)?,
            (kind::VENDOR, _) => return Err(QueueError::VendorPacket.into()),
            (kind, _) => return Err(QueueError::PacketType { kind }.into()),
        };
        if is_done {
            self.consume(host)?;
            self.complete(host, started, realtime + 1)?;
        }
        Ok(is_done)
    }

    pub fn finish_dispatch(
        &mut self,
        host: &mut dyn Host,
        grid: &Grid,
        end: Clock,
    ) -> Result<(), MemoryFault> {
        let &Grid { owner: Owner { queue, index, .. }, waves, instructions, .. } = grid;
        let Some(at) = self.running.iter().position(|started| started.index == index) else {
            return Ok(());
        };
        let started = self.running.remove(at);
        host.report(Event::DispatchEnded { queue, index, waves, instructions, cycle: end.cycle });
        self.complete(host, started, end.realtime())
    }

    /// The packet, once its producer has published it.
    fn fetch(&self, host: &mut dyn Host, index: u64) -> Result<Option<Packet>, MemoryFault> {
        // The header is read first and alone: only a valid one vouches for the rest.
        let header: [u8; 4] = signal::load(host, self.ring.slot(index))?;
        if header[0] == kind::INVALID {
            return Ok(None);
        }
        signal::load(host, self.ring.slot(index)).map(|bytes| Some(Packet(bytes)))
    }

    fn dispatch(
        &self,
        hardware: &mut Hardware,
        host: &mut dyn Host,
        packet: &Packet,
    ) -> Result<(), Halt> {
        let fields = packet.as_dispatch().filter(|fields| fields.kernel_object != 0);
        let fields = fields.ok_or(QueueError::NoKernel)?;
        let (queue, index, kernel_object) = (self.id, self.next, fields.kernel_object);
        let dispatch = Dispatch {
            kernel_object,
            kernarg_address: fields.kernarg_address,
            grid_size: fields.grid,
            workgroup_size: fields.workgroup,
            private_segment_size: fields.private_segment_size,
            group_segment_size: fields.group_segment_size,
            packet_address: self.ring.slot(index),
            queue_address: self.ring.descriptor,
            dispatch_id: index,
        };
        let cycle = hardware.clock.cycle;
        let is_counted = self.is_counted || hardware.instruments.counts_all_queues;
        let owner = Owner { queue, index, ring_slot: (index % self.ring.slots) as u32, is_counted };
        hardware.compute.launch(host, owner, dispatch, self.cu_mask.as_deref(), cycle)?;
        hardware.compute.invalidate_caches(&mut hardware.instruments);
        if !hardware.compute.executes() && !blit::imitate(host, &fields)? {
            hardware.instruments.tracer.note_dispatch();
            if is_counted && hardware.instruments.is_counting() {
                hardware.instruments.count_skipped_waves(skipped_waves(host, &fields)?);
            }
        }
        host.report(Event::DispatchStarted { queue, index, kernel_object, cycle });
        Ok(())
    }

    fn run_stream(
        &mut self,
        hardware: &mut Hardware,
        host: &mut dyn Host,
        packet: &Packet,
    ) -> Result<bool, Halt> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => Stream::read(host, packet, self.id, self.next < self.early)?,
        };
        let is_done = stream.run(hardware, host, self.running.is_empty())?;
        self.is_counted = stream.effects.count_waves.unwrap_or(self.is_counted);
        self.stream = (!is_done).then_some(stream);
        Ok(is_done)
    }

    fn consume(&mut self, host: &mut dyn Host) -> Result<(), MemoryFault> {
        host.write(self.ring.slot(self.next), &u16::from(kind::INVALID).to_le_bytes())?;
        self.next += 1;
        Ok(())
    }

    fn complete(&self, host: &mut dyn Host, started: Started, end: u64) -> Result<(), MemoryFault> {
        // A kernel may read its own packet, so its slot is held until it ends.
        let read_index = self.running.first().map_or(self.next, |oldest| oldest.index);
        let properties = signal::load(host, self.ring.descriptor + Ring::PROPERTIES)?;
        host.write(self.ring.descriptor + Ring::READ_INDEX, &read_index.to_le_bytes())?;
        if started.signal == 0 {
            return Ok(());
        }
        if u32::from_le_bytes(properties) & Ring::PROFILING != 0 {
            for (offset, time) in signal::TIMES.into_iter().zip([started.realtime, end]) {
                host.write(started.signal.wrapping_add(offset), &time.to_le_bytes())?;
            }
        }
        signal::update(host, started.signal, &|value| value.wrapping_sub(1))
    }
}

fn quad(packet: &Packet, offset: usize) -> u64 {
    u64::from_le_bytes(packet.get(offset))
}

/// For each signal that a barrier names, whether it is 0.
fn dependencies(host: &mut dyn Host, packet: &Packet) -> Result<Vec<bool>, MemoryFault> {
    let signals = (1..=5).map(|field| quad(packet, 8 * field)).filter(|&signal| signal != 0);
    signals.map(|handle| Ok(signal::value(host, handle)? == 0)).collect()
}

fn condition_holds(host: &mut dyn Host, packet: &Packet) -> Result<bool, Halt> {
    let [handle, operand, mask] = [8, 16, 24].map(|offset| quad(packet, offset));
    if handle == 0 {
        return Ok(true);
    }
    let (value, operand) = (signal::value(host, handle)? & mask as i64, operand as i64);
    // `hsa_signal_condition_t`.
    match u32::from_le_bytes(packet.get(32)) {
        0 => Ok(value == operand),
        1 => Ok(value != operand),
        2 => Ok(value < operand),
        3 => Ok(value >= operand),
        _ => Err(QueueError::VendorPacket.into()),
    }
}

/// How many waves a dispatch would start, on a target whose kernels are not executed.
fn skipped_waves(host: &mut dyn Host, dispatch: &aql::Dispatch) -> Result<u64, Halt> {
    // `kernel_code_properties` of the kernel descriptor.
    const PROPERTIES: u64 = 56;
    const WAVE32: u16 = 1 << 10;
    let properties = u16::from_le_bytes(signal::load(host, dispatch.kernel_object + PROPERTIES)?);
    let lanes = if properties & WAVE32 != 0 { 32 } else { 64 };
    let (mut workgroups, mut work_items) = (1u64, 1u64);
    for (grid, size) in dispatch.grid.into_iter().zip(dispatch.workgroup) {
        workgroups = workgroups.saturating_mul(grid.div_ceil(size.max(1).into()).into());
        work_items *= u64::from(size);
    }
    Ok(workgroups.saturating_mul(work_items.div_ceil(lanes)))
}

//! Copies the stopped queues' waves and packets.
//!
//! All of it is read through `/proc/self/mem`, so that a bad address is an error and no crash.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use wavetap_capture::{Dispatch, Fault, FaultCause, QueuedDispatch, SavedArea, SavedQueue};
use wavetap_hw::aql::{self, Packet};
use wavetap_hw::save::{self, Layout};
use wavetap_kfd_abi::kfd::QueueSnapshotEntry;
use wavetap_session::{Evidence, GpuId};

use super::QueueWatch;
use super::debugger::Debugger;
use crate::abi;
use crate::agents::Gpu;

/// How many packets that are not dispatches may lie between a queue's place and its last dispatch.
const LOOK_BACK: u64 = 16;

pub fn evidence(fault: Fault, gpus: &[Gpu], watches: &[Arc<QueueWatch>]) -> Evidence {
    let mut evidence = Evidence { fault, ..Evidence::default() };
    if let Err(error) = from_driver(&mut evidence, gpus, watches) {
        let hint = if error.kind() == io::ErrorKind::ResourceBusy
            || error.raw_os_error() == Some(libc::EALREADY)
        {
            ", as happens under a debugger or with another tool's PC sampling"
        } else {
            ""
        };
        evidence
            .fault
            .missing
            .push(format!("the driver did not give up the saved waves: {error}{hint}"));
        let gpu = evidence.fault.gpu;
        for watch in watches.iter().filter(|watch| u32::from(watch.id.gpu().0) == gpu) {
            let mut queue = SavedQueue { gpu, id: watch.id.serial(), ..SavedQueue::default() };
            if let Some((id, fields)) = watch.recent().next() {
                queue.dispatches.push(QueuedDispatch {
                    dispatch: describe(id, &queue, &fields),
                    ..Default::default()
                });
                evidence.kernel_objects.push(fields.kernel_object);
            }
            evidence.fault.queues.push(queue);
        }
    }
    evidence
}

fn from_driver(
    evidence: &mut Evidence,
    gpus: &[Gpu],
    watches: &[Arc<QueueWatch>],
) -> io::Result<()> {
    let (memory, debugger) = (Memory(File::open("/proc/self/mem")?), Debugger::attach()?);
    let queues = debugger.queues()?;
    // A reset destroys the waves. A save area then holds at most what an earlier preemption left.
    let saved = match evidence.fault.cause {
        FaultCause::Reset { .. } => vec![false; queues.len()],
        _ => debugger.save_waves(&queues),
    };
    // The runtime reports only the first of several faults, so every GPU is looked at.
    for (queue, has_saved_waves) in queues.iter().zip(saved) {
        let Some(index) = gpus
            .iter()
            .position(|gpu| gpu.node.as_ref().is_some_and(|node| node.gpu_id == queue.gpu_id))
        else {
            continue;
        };
        let runtime_queue = queue.read_pointer_address.wrapping_sub(abi::QUEUE_READ_INDEX as u64);
        let runtime_id =
            memory.number(runtime_queue.wrapping_add(offset_of!(abi::Queue, id) as u64));
        let watch =
            runtime_id.ok().and_then(|id| watches.iter().find(|watch| watch.has_runtime_id(id)));
        let stopped = Stopped {
            memory: &memory,
            queue,
            gpu: GpuId(index as u8),
            watch: watch.map(|watch| &**watch),
            has_ttmp_setup: debugger.has_ttmp_setup,
        };
        stopped.add_to(evidence, &gpus[index], has_saved_waves);
    }
    Ok(())
}

struct Stopped<'a> {
    memory: &'a Memory,
    queue: &'a QueueSnapshotEntry,
    gpu: GpuId,
    watch: Option<&'a QueueWatch>,
    has_ttmp_setup: bool,
}

impl Stopped<'_> {
    fn add_to(&self, evidence: &mut Evidence, gpu: &Gpu, has_saved_waves: bool) {
        let layout = Layout::of(&gpu.info.target);
        let is_placed = self.has_ttmp_setup || layout.is_none_or(Layout::always_places_waves);
        let mut saved = SavedQueue {
            waves_are_unplaced: !is_placed,
            gpu: self.gpu.0.into(),
            id: self.watch.map_or(0, |watch| watch.id.serial()),
            ring: self.queue.ring_base_address,
            ..SavedQueue::default()
        };
        let (is_reported, state_before) = (saved.gpu == evidence.fault.gpu, evidence.state.len());
        let mut lacks = |why: &dyn Error| {
            let text = format!("the saved waves of a queue of GPU {} were lost: {why}", saved.gpu);
            evidence.fault.missing.extend(is_reported.then_some(text));
        };
        if has_saved_waves {
            for xcc in 0..gpu.xcc_count {
                match self.copy_area(xcc, &mut evidence.state) {
                    Ok(area) => saved.areas.extend((!area.waves.is_empty()).then_some(area)),
                    Err(error) => lacks(&*error),
                }
            }
        } else if !matches!(evidence.fault.cause, FaultCause::Reset { .. }) {
            lacks(&io::Error::other("the driver could not suspend it"));
        }

        let read = |area: &SavedArea| {
            let (stack, records) = (area.control_stack.clone(), area.waves.clone());
            Some(layout?.waves(&evidence.state[stack], &evidence.state[records]).0)
        };
        let waves: Vec<_> = saved.areas.iter().filter_map(read).flatten().collect();
        let guilty_slot =
            waves.iter().find(|wave| wave.stop().is_some()).map(|wave| wave.ring_slot);
        if !is_reported && guilty_slot.is_none() {
            return evidence.state.truncate(state_before);
        }
        evidence.pcs.extend(waves.iter().map(|wave| (self.gpu, wave.pc)).collect::<BTreeSet<_>>());

        let slots = waves.iter().filter(|_| is_placed).map(|wave| wave.ring_slot).collect();
        let cause = &evidence.fault.cause;
        let is_named = match *cause {
            FaultCause::Queue { queue, .. } => queue == saved.id,
            _ => is_reported,
        };
        for (mut queued, id, fields) in self.dispatches(&slots).unwrap_or_default() {
            let at_fault = if cause.is_refused_packet() {
                queued.is_next
            } else {
                is_placed && queued.slot == guilty_slot
            };
            if is_named && at_fault {
                evidence.culprit.get_or_insert(evidence.kernel_objects.len());
            }
            queued.dispatch = describe(id, &saved, &fields);
            saved.dispatches.push(queued);
            evidence.kernel_objects.push(fields.kernel_object);
        }
        evidence.fault.queues.push(saved);
    }

    /// Appends the used part of one XCC's area to `state`.
    fn copy_area(&self, xcc: u32, state: &mut Vec<u8>) -> Result<SavedArea, Box<dyn Error>> {
        let bytes = self.queue.ctx_save_restore_area_size;
        let base = self.queue.ctx_save_restore_address + u64::from(xcc) * u64::from(bytes);
        let [stack, waves] = save::locate(self.memory.array(base)?, bytes)?;
        let (start, middle) = (state.len(), state.len() + stack.len());
        state.try_reserve(stack.len() + waves.len())?;
        state.resize(middle + waves.len(), 0);
        self.memory.0.read_exact_at(&mut state[start..], base + u64::from(stack.start))?;
        Ok(SavedArea { control_stack: start..middle, waves: middle..state.len() })
    }

    /// The dispatches in `slots`, the one that the queue stopped at, and the one before that; each
    /// with its id, or 0.
    fn dispatches(
        &self,
        slots: &BTreeSet<u32>,
    ) -> io::Result<Vec<(QueuedDispatch, u64, aql::Dispatch)>> {
        let mut ring = vec![[0; 64]; self.queue.ring_size as usize / 64];
        self.memory.0.read_exact_at(ring.as_flattened_mut(), self.queue.ring_base_address)?;
        let read = self.memory.number(self.queue.read_pointer_address)?;
        let written = self.memory.number(self.queue.write_pointer_address)?;

        let history: Vec<_> = self.watch.into_iter().flat_map(QueueWatch::recent).collect();
        let (mut unmatched, mut found, mut has_previous) = (&history[..], Vec::new(), false);
        // Newest first, in step with the history: equal packets then get their own ids.
        for index in (written.saturating_sub(ring.len() as u64)..written).rev() {
            let slot = (index % ring.len() as u64) as u32;
            let Some(fields) = once_a_dispatch(Packet(ring[slot as usize])) else { continue };
            let key = |fields: &aql::Dispatch| (fields.kernel_object, fields.kernarg_address);
            let place = unmatched.iter().position(|(_, seen)| key(seen) == key(&fields));
            let id = place.map_or(0, |place| unmatched[place].0);
            unmatched = &unmatched[place.map_or(0, |place| place + 1)..];

            let is_previous = !has_previous && index < read && read - index <= LOOK_BACK;
            has_previous |= is_previous;
            if index == read || is_previous || slots.contains(&slot) {
                let queued = QueuedDispatch {
                    slot: Some(slot),
                    is_next: index == read,
                    ..Default::default()
                };
                found.push((queued, id, fields));
            }
        }
        Ok(found)
    }
}

/// The command processor marks a packet invalid once it has taken it, and leaves the rest. Where
/// a dispatch has its workgroup size and its kernel, the packets that ROCm sends have a zero.
fn once_a_dispatch(mut packet: Packet) -> Option<aql::Dispatch> {
    if packet.kind() != aql::kind::INVALID {
        return packet.as_dispatch();
    }
    packet.0[0] = aql::kind::KERNEL_DISPATCH;
    packet
        .as_dispatch()
        .filter(|fields| fields.kernel_object != 0 && !fields.workgroup.contains(&0))
}

fn describe(id: u64, queue: &SavedQueue, fields: &aql::Dispatch) -> Dispatch {
    Dispatch { id, gpu: queue.gpu, queue: queue.id, ..wavetap_session::dispatch_shape(fields) }
}

struct Memory(File);

impl Memory {
    fn array<const N: usize>(&self, address: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact_at(&mut bytes, address).map(|()| bytes)
    }

    fn number(&self, address: u64) -> io::Result<u64> {
        self.array(address).map(u64::from_le_bytes)
    }
}

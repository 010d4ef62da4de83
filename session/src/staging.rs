//! The memory and the packets with which a run sends streams to its GPU.

use wavetap_core::Permit;
use wavetap_hw::aql::{BARRIER, Packet, SYSTEM_FENCES};

use crate::backend::FRESH;
use crate::{Backend, BackendError, Hardware, Memory, MemoryKind, Signal};

/// What a run has allocated, in that order.
#[derive(Default)]
pub(crate) struct Held {
    pub memory: Vec<Box<dyn Memory>>,
    signals: Vec<Signal>,
}

impl Held {
    pub fn keep(&mut self, memory: Box<dyn Memory>) -> &mut dyn Memory {
        &mut **self.memory.push_mut(memory)
    }

    pub fn create_signal(&mut self, backend: &dyn Backend) -> Result<Signal, BackendError> {
        Ok(*self.signals.push_mut(backend.create_signal(FRESH)?))
    }

    pub fn free(self, backend: &dyn Backend) {
        self.memory.into_iter().for_each(Memory::free);
        self.signals.into_iter().for_each(|signal| backend.destroy_signal(signal));
    }
}

/// Puts `streams` where the GPU can read them, and gives the packets that run them in order and
/// then complete `done`. The last one also writes the GPU's caches back.
pub(crate) fn stage(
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
        backend.allocate(permit.gpu(), MemoryKind::Host, bytes.len().max(ALIGNMENT) as u64)?;
    if let Err(error) = memory.write(0, &bytes) {
        memory.free();
        return Err(error);
    }
    let (generation, base) = (hardware.topology.target.generation, memory.address());
    let run =
        |(offset, dwords)| Packet::pm4(generation, base + offset, dwords).with_header_bits(BARRIER);
    let fence =
        Packet::barrier(0).with_header_bits(BARRIER | SYSTEM_FENCES).with_completion_signal(done.0);
    Ok((memory, places.into_iter().map(run).chain([fence]).collect()))
}

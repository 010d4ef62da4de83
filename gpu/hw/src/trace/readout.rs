//! The control records that a stop stream fills, and what they say about each engine's data.

use super::{Buffers, Engine, Plan};
use crate::pm4::Stream;
use crate::reg::{self, gfx9, rdna};
use crate::{Generation, Target};

/// Bytes of control record for each shader engine.
pub const CONTROL_RECORD: u64 = 32;
const STATUS: u64 = 0;
const CNTR: u64 = 4;
const WPTR: u64 = 8;
const STATUS2: u64 = 12;
pub(super) const START_CLOCK: u64 = 16;
pub(super) const END_CLOCK: u64 = 24;

/// The write pointer counts units of this many bytes, and stops at the last one.
const WPTR_UNIT: u64 = 32;

/// What a stopped engine left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Readout {
    /// Bytes of data at the start of its slice.
    pub length: u64,
    pub full: bool,
    /// The GPU could not write the buffer, so the data is not to be trusted.
    pub write_error: bool,
    pub packets_lost: bool,
}

impl Plan {
    pub fn control_size(&self) -> u64 {
        CONTROL_RECORD * u64::from(self.gpu.se_count)
    }

    /// Reads `engine`'s record in `control`, a copy of the control buffer after the stop.
    pub fn readout(&self, buffers: Buffers, control: &[u8], engine: &Engine) -> Readout {
        let generation = self.gpu.target.generation;
        let registers = reg::Trace::of(generation);
        let [status, wptr, status2] = [STATUS, WPTR, STATUS2].map(|field| {
            let at = (CONTROL_RECORD * u64::from(engine.se) + field) as usize;
            u32::from_le_bytes(std::array::from_fn(|byte| control[at + byte]))
        });
        let mut length = u64::from(wptr & registers.wptr_offset) * WPTR_UNIT;
        if self.gpu.target.write_pointer_includes_base() {
            // The pointer includes the base, but reads 0 on an engine that never traced.
            let written = length.wrapping_sub(buffers.data + engine.offset) % (1 << 29);
            length = if wptr == 0 && written > engine.capacity { 0 } else { written };
        }
        let flagged = match generation {
            Generation::Gfx9 => status & gfx9::STATUS_FULL != 0,
            _ => status2 & rdna::STATUS2_FULL != 0,
        };
        Readout {
            length: length.min(engine.capacity),
            full: flagged || length >= engine.capacity - WPTR_UNIT,
            write_error: status & registers.status_error != 0,
            packets_lost: status2 & rdna::STATUS2_PACKET_LOST != 0,
        }
    }

    /// The word that goes before an engine's data on gfx9, whose tokens do not say what was traced.
    pub fn header(&self, engine: &Engine) -> Option<u64> {
        let target = self.gpu.target;
        let version = match target {
            Target::GFX942 => 5,
            Target::GFX950 => 6,
            _ => 4,
        };
        let word = 0x11
            | version << 13
            | self.settings.simd << 16
            | engine.unit.index << 20
            | engine.unit.array << 25
            | engine.se << 26;
        (target.generation == Generation::Gfx9).then_some(word.into())
    }
}

pub(super) fn record_address(buffers: Buffers, index: u32) -> u64 {
    buffers.control + CONTROL_RECORD * u64::from(index)
}

/// Copies the selected engine's registers to its record.
pub(super) fn save_registers(stream: &mut Stream, buffers: Buffers, se: u32) {
    let (registers, record) = (reg::Trace::of(stream.generation()), record_address(buffers, se));
    stream.read_trace_register(registers.status, record + STATUS);
    stream.read_trace_register(registers.cntr, record + CNTR);
    stream.read_trace_register(registers.wptr, record + WPTR);
    if let (Generation::Gfx12, Some(status2)) = (stream.generation(), registers.status2) {
        stream.read_trace_register(status2, record + STATUS2);
    }
}

//! An SDMA queue: the copy engine. Its pointers count bytes.

use wavetap_hw::chip::Chip;

use super::{Halt, join, unsupported};
use crate::{Host, MemoryFault, signal};

const NOP: u8 = 0;
const COPY: u8 = 1;
const FENCE: u8 = 5;
const TRAP: u8 = 6;
const POLL_REGMEM: u8 = 8;
const ATOMIC: u8 = 10;
const CONSTANT_FILL: u8 = 11;
const TIMESTAMP: u8 = 13;
const GCR: u8 = 17;
const ATOMIC_ADD64: u32 = 47;

/// Copies go through a buffer of this size.
const CHUNK: u64 = 64 << 10;

/// Where an SDMA queue lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyRing {
    pub base: u64,
    /// Not zero.
    pub bytes: u64,
    /// The address of its read pointer.
    pub read_pointer: u64,
}

#[derive(Debug)]
pub(crate) struct CopyQueue {
    ring: CopyRing,
    read: u64,
    pub written: u64,
    pub failed: bool,
    /// How long its latest copy still takes. The bytes have moved already.
    pub cycles_left: u64,
    chip: &'static Chip,
}

impl CopyQueue {
    pub fn new(ring: CopyRing, chip: &'static Chip) -> Self {
        Self { ring, read: 0, written: 0, failed: false, cycles_left: 0, chip }
    }

    pub fn has_work(&self) -> bool {
        self.read < self.written
    }

    /// Runs packets until one has to wait, and says whether any ran or a copy is under way.
    pub fn advance(&mut self, host: &mut dyn Host, realtime: u64) -> Result<bool, Halt> {
        let before = self.read;
        while self.has_work() && !self.failed && self.cycles_left == 0 {
            let Some(dwords) = self.execute(host, realtime)? else { break };
            self.read += 4 * dwords;
            host.write(self.ring.read_pointer, &self.read.to_le_bytes())?;
        }
        Ok(self.read > before || self.cycles_left > 0)
    }

    /// Returns the packet's length in dwords, or `None` if it has to wait.
    fn execute(&mut self, host: &mut dyn Host, realtime: u64) -> Result<Option<u64>, Halt> {
        let [header] = self.dwords(host)?;
        Ok(Some(match (header as u8, (header >> 8) as u8) {
            (NOP, _) => 1 + u64::from(header >> 16 & 0x3fff),
            (COPY, 0) => {
                let [_, last, _, from_low, from_high, to_low, to_high] = self.dwords(host)?;
                let bytes = u64::from(last & 0x3fff_ffff) + 1;
                copy(host, join(from_low, from_high), join(to_low, to_high), bytes)?;
                self.take_time_for(bytes);
                7
            }
            (COPY, 4) => {
                let packet = self.dwords(host)?;
                let bytes = copy_box(host, packet)?;
                self.take_time_for(bytes);
                13
            }
            (FENCE, _) => {
                let [_, low, high, value] = self.dwords(host)?;
                host.write(join(low, high), &value.to_le_bytes())?;
                4
            }
            (TRAP, _) => {
                let [_, event_id] = self.dwords(host)?;
                host.interrupt(event_id);
                2
            }
            (POLL_REGMEM, _) => {
                // The runtime polls memory only for equality, and a register only to flush HDP.
                let [_, low, high, wanted, mask] = self.dwords(host)?;
                if header >> 31 == 1
                    && u32::from_le_bytes(signal::load(host, join(low, high))?) & mask != wanted
                {
                    return Ok(None);
                }
                6
            }
            (ATOMIC, _) if header >> 25 == ATOMIC_ADD64 => {
                let [_, low, high, add_low, add_high] = self.dwords(host)?;
                host.update(join(low, high), 8, &|old| old.wrapping_add(join(add_low, add_high)))?;
                8
            }
            (CONSTANT_FILL, _) => {
                let [_, low, high, value, last] = self.dwords(host)?;
                let count = (last & 0x3f_ffff) as usize / 4 + 1;
                host.write(join(low, high), &value.to_le_bytes().repeat(count))?;
                5
            }
            (TIMESTAMP, _) => {
                let [_, low, high] = self.dwords(host)?;
                host.write(join(low, high), &realtime.to_le_bytes())?;
                3
            }
            (GCR, _) => 5,
            _ => return Err(unsupported(format!("the SDMA packet {header:#010x}"))),
        }))
    }

    /// The runtime gives the copy engine only copies that leave the GPU.
    fn take_time_for(&mut self, bytes: u64) {
        self.cycles_left = bytes * self.chip.clock_mhz / (1000 * self.chip.host_link_gb_per_s);
    }

    fn dwords<const N: usize>(&self, host: &mut dyn Host) -> Result<[u32; N], MemoryFault> {
        let mut bytes = [[0; 4]; N];
        host.read(self.ring.base + self.read % self.ring.bytes, bytes.as_flattened_mut())?;
        Ok(bytes.map(u32::from_le_bytes))
    }
}

pub(super) fn copy(host: &mut dyn Host, from: u64, to: u64, bytes: u64) -> Result<(), MemoryFault> {
    let mut buffer = vec![0; bytes.min(CHUNK) as usize];
    for done in (0..bytes).step_by(CHUNK as usize) {
        let part = &mut buffer[..(bytes - done).min(CHUNK) as usize];
        host.read(from.wrapping_add(done), part)?;
        host.write(to.wrapping_add(done), part)?;
    }
    Ok(())
}

/// `COPY_LINEAR_RECT`, as laid out before gfx12. Sizes and pitches are stored less one.
/// Returns how many bytes it copied.
fn copy_box(host: &mut dyn Host, packet: [u32; 13]) -> Result<u64, MemoryFault> {
    let element = packet[0] >> 29;
    let field = |dword: usize, low: u32, width: u32| u64::from(packet[dword] >> low) % (1 << width);
    let row = |side: usize, y: u64, z: u64| {
        let (pitch, slice) = (field(side + 3, 13, 19) + 1, field(side + 4, 0, 28) + 1);
        let (y, z) = (y + field(side + 2, 16, 14), z + field(side + 3, 0, 11));
        let offset = field(side + 2, 0, 14) + y * pitch + z * slice;
        join(packet[side], packet[side + 1]).wrapping_add(offset << element)
    };
    let (row_bytes, mut copied) = ((field(11, 0, 14) + 1) << element, 0);
    for z in 0..=field(12, 0, 11) {
        for y in 0..=field(11, 16, 14) {
            copy(host, row(1, y, z), row(6, y, z), row_bytes)?;
            copied += row_bytes;
        }
    }
    Ok(copied)
}

//! An address space that stores only the pages that were written.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::{FaultCause, MemoryFault, MemoryView};

const PAGE: u64 = 4096;
const FIRST_ADDRESS: u64 = 0x7f00_0000_0000;
/// An MI300X's memory.
const LARGEST_BUFFER: u64 = 192 << 30;

#[derive(Debug, Default)]
pub(super) struct SparseMemory {
    buffers: BTreeMap<u64, Buffer>,
}

#[derive(Debug)]
struct Buffer {
    bytes: u64,
    pages: FxHashMap<u64, Box<[u8]>>,
}

impl SparseMemory {
    /// Takes the lowest gap that leaves an unmapped page after the buffer.
    pub fn allocate(&mut self, bytes: u64) -> Option<u64> {
        let bytes = (bytes <= LARGEST_BUFFER).then(|| bytes.max(1).next_multiple_of(PAGE))?;
        let mut address = FIRST_ADDRESS;
        for (&base, buffer) in &self.buffers {
            if address + bytes < base {
                break;
            }
            address = base + buffer.bytes + PAGE;
        }
        (address + bytes <= 1 << 47).then_some(())?;
        self.buffers.insert(address, Buffer { bytes, pages: FxHashMap::default() });
        Some(address)
    }

    /// The addresses of the buffer that starts at `base`.
    pub fn range_of(&self, base: u64) -> Result<Range<u64>, MemoryFault> {
        self.buffers.get(&base).map(|buffer| base..base + buffer.bytes).ok_or(missing(base))
    }

    pub fn free(&mut self, base: u64) {
        self.buffers.remove(&base);
    }

    pub fn count(&self) -> usize {
        self.buffers.len()
    }

    pub fn read(&self, address: u64, into: &mut [u8]) -> Result<(), MemoryFault> {
        let (base, buffer) = self.buffers.range(..=address).next_back().ok_or(missing(address))?;
        for (page, offset, part) in buffer.pieces(*base, address, into.len())? {
            let into = &mut into[part];
            match buffer.pages.get(&page) {
                Some(page) => into.copy_from_slice(&page[offset..][..into.len()]),
                None => into.fill(0),
            }
        }
        Ok(())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryFault> {
        let found = self.buffers.range_mut(..=address).next_back();
        let (base, buffer) = found.ok_or(missing(address))?;
        for (page, offset, part) in buffer.pieces(*base, address, bytes.len())? {
            let page = buffer.pages.entry(page).or_insert_with(|| vec![0; PAGE as usize].into());
            page[offset..][..part.len()].copy_from_slice(&bytes[part]);
        }
        Ok(())
    }
}

impl MemoryView for &SparseMemory {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), MemoryFault> {
        SparseMemory::read(self, address, into)
    }

    fn is_writable(&mut self, address: u64, bytes: usize) -> bool {
        let found = self.buffers.range(..=address).next_back();
        found.is_some_and(|(&base, buffer)| buffer.pieces(base, address, bytes).is_ok())
    }
}

impl Buffer {
    /// Splits an access into pages: the page's number, the offset in it, and the part of the data.
    fn pieces(
        &self,
        base: u64,
        address: u64,
        length: usize,
    ) -> Result<impl Iterator<Item = (u64, usize, Range<usize>)> + use<>, MemoryFault> {
        let end = base + self.bytes;
        if address.saturating_add(length as u64) > end {
            return Err(missing(address.max(end)));
        }
        let mut done = 0;
        Ok(std::iter::from_fn(move || {
            let at = address + done as u64;
            let offset = (at % PAGE) as usize;
            let part = done..length.min(done + PAGE as usize - offset);
            done = part.end;
            (!part.is_empty()).then_some((at / PAGE, offset, part))
        }))
    }
}

fn missing(address: u64) -> MemoryFault {
    MemoryFault { address, cause: FaultCause::NotPresent }
}

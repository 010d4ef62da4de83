//! Memory as an XCC sees it while it [runs ahead](super::ahead): nothing in it changes.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::{FaultCause, Memory, MemoryFault, MemoryView};

/// A block of memory has a dword for each bit of a `u64`.
const BLOCK_BYTES: u64 = 256;

/// The stores that one XCC has made, in their order.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(super) struct HeldStores {
    addresses: Vec<Range<u64>>,
    bytes: Vec<u8>,
    /// From the lowest address that was stored to the highest. Most loads lie outside it.
    span: Range<u64>,
    /// By block, the dwords that the first `indexed` stores touch. It is filled only on demand.
    dwords: FxHashMap<u64, u64>,
    indexed: usize,
}

pub(super) struct IsolatedMemory<'a> {
    pub view: &'a mut dyn MemoryView,
    pub stores: &'a mut HeldStores,
}

impl HeldStores {
    pub fn carry_out(&mut self, memory: &mut dyn Memory) {
        let mut rest = &self.bytes[..];
        for addresses in self.addresses.drain(..) {
            let bytes;
            (bytes, rest) = rest.split_at((addresses.end - addresses.start) as usize);
            // Each store was checked when it was made, and nothing has been unmapped since.
            let _ = memory.write(addresses.start, bytes);
        }
        self.bytes.clear();
        self.dwords.clear();
        (self.span, self.indexed) = (0..0, 0);
    }

    fn add(&mut self, address: u64, bytes: &[u8]) {
        let addresses = address..address + bytes.len() as u64;
        self.span = match self.addresses.is_empty() {
            true => addresses.clone(),
            false => self.span.start.min(addresses.start)..self.span.end.max(addresses.end),
        };
        self.addresses.push(addresses);
        self.bytes.extend_from_slice(bytes);
    }

    fn touch(&mut self, addresses: Range<u64>) -> bool {
        if addresses.end <= self.span.start || self.span.end <= addresses.start {
            return false;
        }
        for stored in &self.addresses[self.indexed..] {
            for (block, dwords) in dwords_by_block(stored.clone()) {
                *self.dwords.entry(block).or_default() |= dwords;
            }
        }
        self.indexed = self.addresses.len();
        dwords_by_block(addresses)
            .any(|(block, dwords)| self.dwords.get(&block).is_some_and(|held| held & dwords != 0))
    }
}

/// Each block that `addresses` reaches, with a bit for each of its dwords that they touch.
fn dwords_by_block(addresses: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    let (first, last) = (addresses.start, addresses.end.saturating_sub(1));
    (first / BLOCK_BYTES..=last / BLOCK_BYTES).map(move |block| {
        let start = block * BLOCK_BYTES;
        let lowest = first.saturating_sub(start) / 4;
        let highest = (last - start).min(BLOCK_BYTES - 1) / 4;
        (block, u64::MAX << lowest & u64::MAX >> (63 - highest))
    })
}

/// What it says does not matter, since the instruction is tried again on the memory itself.
fn refusal(address: u64) -> MemoryFault {
    MemoryFault { address, cause: FaultCause::NotPresent }
}

impl Memory for IsolatedMemory<'_> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), MemoryFault> {
        if self.stores.touch(address..address.saturating_add(into.len() as u64)) {
            return Err(refusal(address));
        }
        self.view.read(address, into)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryFault> {
        if !self.view.is_writable(address, bytes.len()) {
            return Err(refusal(address));
        }
        self.stores.add(address, bytes);
        Ok(())
    }

    fn update(
        &mut self,
        address: u64,
        _: usize,
        _: &dyn Fn(u64) -> u64,
    ) -> Result<u64, MemoryFault> {
        Err(refusal(address))
    }
}

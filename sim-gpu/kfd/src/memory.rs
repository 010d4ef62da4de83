//! The buffers of a process, and each GPU's page table. Every GPU access goes through here.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

use wavetap_kfd_abi::kfd::{self, AllocateMemory};
use wavetap_sim_gpu::{FaultCause, Memory, MemoryFault};

use crate::mapping::Mapping;
use crate::prefetch::Prefetcher;
use crate::svm::SharedRanges;
use crate::topology::{VRAM_BYTES, gpu_of};
use crate::{Errno, protection};

/// A buffer's `mmap` offset is its handle, shifted by this much.
const OFFSET_SHIFT: u32 = 32;
const PAGE: u64 = 4096;
const RECENT_SPANS: usize = 8;

#[derive(Debug, Default)]
pub struct Buffers {
    by_handle: BTreeMap<u64, Buffer>,
    last_handle: u64,
    /// By GPU, the mapped buffers by their first address.
    page_tables: Vec<BTreeMap<u64, Span>>,
    vram_used: Vec<u64>,
    /// What a GPU reaches where no buffer is mapped.
    pub shared: SharedRanges,
}

#[derive(Debug, Default)]
struct Buffer {
    span: Span,
    /// `None` for the program's own memory.
    backing: Option<Mapping>,
    /// The GPU whose memory it takes.
    owner: Option<usize>,
    /// A bit for each GPU that has it at its own address.
    mapped_on: u64,
    /// The render node has mapped it too, at addresses that the program chose.
    is_placed: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Span {
    address: u64,
    bytes: u64,
    /// Where the host has the same bytes.
    host: usize,
    is_writable: bool,
}

/// What one GPU can reach. While it lives, no buffer can be freed.
#[derive(Clone)]
pub struct View<'a> {
    gpu: usize,
    page_table: &'a BTreeMap<u64, Span>,
    shared: &'a SharedRanges,
    /// A kernel goes back and forth among its arguments and a few arrays.
    recent: [Span; RECENT_SPANS],
    /// One for each of those.
    prefetchers: [Prefetcher; RECENT_SPANS],
    misses: usize,
}

impl Buffers {
    pub fn new(gpus: usize) -> Self {
        Self {
            page_tables: vec![BTreeMap::new(); gpus],
            vram_used: vec![0; gpus],
            ..Self::default()
        }
    }

    pub fn view(&self, gpu: usize) -> View<'_> {
        View {
            gpu,
            page_table: &self.page_tables[gpu],
            shared: &self.shared,
            recent: Default::default(),
            prefetchers: Default::default(),
            misses: 0,
        }
    }

    pub fn vram_free(&self, gpu: usize) -> u64 {
        self.vram_used.get(gpu).map_or(0, |used| VRAM_BYTES - used)
    }

    /// Fills in the handle and the `mmap` offset.
    pub fn allocate(&mut self, request: &mut AllocateMemory) -> Result<(), Errno> {
        let bytes = request.size.checked_next_multiple_of(PAGE).ok_or(libc::EINVAL)?;
        let owner = (request.flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_VRAM != 0)
            .then(|| gpu_of(request.gpu_id));
        if owner.is_some_and(|gpu| bytes > self.vram_free(gpu)) {
            return Err(libc::ENOMEM);
        }
        let is_ours = request.flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_USERPTR == 0;
        let backing = is_ours.then(|| Mapping::new(bytes as usize)).transpose()?;
        let host = backing.as_ref().map_or(request.mmap_offset as usize, Mapping::address);
        let is_writable = request.flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE != 0;
        let span = Span { address: request.va_addr, bytes, host, is_writable };
        // The runtime has just reserved these addresses, so what was shared there has been unmapped.
        self.shared.remove(span.address..span.address.saturating_add(bytes));
        owner.into_iter().for_each(|gpu| self.vram_used[gpu] += bytes);
        request.handle = self.insert(Buffer { span, backing, owner, ..Buffer::default() });
        request.mmap_offset = mmap_offset(request.handle);
        Ok(())
    }

    /// Memory that the runtime can map and that no GPU sees. Returns its `mmap` offset.
    pub fn add_registers(&mut self, mapping: Mapping) -> u64 {
        let buffer = Buffer { backing: Some(mapping), ..Buffer::default() };
        mmap_offset(self.insert(buffer))
    }

    pub fn free(&mut self, handle: u64) -> Result<(), Errno> {
        for gpu in 0..self.page_tables.len() {
            self.unmap(handle, gpu)?;
        }
        let Buffer { span, owner, is_placed, .. } =
            self.by_handle.remove(&handle).ok_or(libc::EINVAL)?;
        owner.into_iter().for_each(|gpu| self.vram_used[gpu] -= span.bytes);
        for page_table in self.page_tables.iter_mut().filter(|_| is_placed) {
            page_table.retain(|_, placed| !span.host_range().contains(&(placed.host as u64)));
        }
        Ok(())
    }

    pub fn map(&mut self, handle: u64, gpu: usize) -> Result<(), Errno> {
        self.unmap(handle, gpu)?;
        let buffer = self.by_handle.get_mut(&handle).ok_or(libc::EINVAL)?;
        buffer.mapped_on |= 1 << gpu;
        self.page_tables[gpu].extend(buffer.spans().into_iter().map(|span| (span.address, span)));
        Ok(())
    }

    /// Follows a change to the protection of the host's pages in `range`, as the driver does.
    pub fn host_protected(&mut self, range: &Range<u64>) -> Result<(), Errno> {
        self.shared.forget_host_pages();
        let is_affected = |buffer: &Buffer| {
            let pinned = buffer.span.host_range();
            buffer.backing.is_none() && pinned.start < range.end && range.start < pinned.end
        };
        let affected = self.by_handle.iter().filter(|(_, buffer)| is_affected(buffer));
        let affected: Vec<_> =
            affected.map(|(&handle, buffer)| (handle, buffer.mapped_on)).collect();
        for (handle, mapped_on) in affected {
            for gpu in (0..self.page_tables.len()).filter(|gpu| mapped_on >> gpu & 1 == 1) {
                self.map(handle, gpu)?;
            }
        }
        Ok(())
    }

    /// Maps a buffer, from `offset` on, at `addresses`.
    pub fn place(
        &mut self,
        handle: u64,
        gpu: usize,
        offset: u64,
        addresses: Range<u64>,
        is_writable: bool,
    ) -> Result<(), Errno> {
        let bytes = addresses.end - addresses.start;
        let buffer = self.by_handle.get_mut(&handle);
        let buffer = buffer
            .filter(|buffer| offset.saturating_add(bytes) <= buffer.span.bytes)
            .ok_or(libc::EINVAL)?;
        buffer.is_placed = true;
        let (address, host) = (addresses.start, buffer.span.host + offset as usize);
        self.page_tables[gpu].insert(address, Span { address, bytes, host, is_writable });
        Ok(())
    }

    pub fn clear(&mut self, gpu: usize, addresses: Range<u64>) {
        self.page_tables[gpu].extract_if(addresses, |_, _| true).for_each(drop);
    }

    pub fn unmap(&mut self, handle: u64, gpu: usize) -> Result<(), Errno> {
        if let Some(range) = self.mapped_range(handle, gpu)? {
            self.clear(gpu, range);
            self.by_handle.entry(handle).and_modify(|buffer| buffer.mapped_on &= !(1 << gpu));
        }
        Ok(())
    }

    /// The buffer's addresses, if it is mapped on `gpu`.
    pub fn mapped_range(&self, handle: u64, gpu: usize) -> Result<Option<Range<u64>>, Errno> {
        let buffer = self.by_handle.get(&handle).filter(|_| gpu < self.page_tables.len());
        let Buffer { span, mapped_on, .. } = buffer.ok_or(libc::EINVAL)?;
        Ok((mapped_on >> gpu & 1 == 1).then(|| span.address..span.address + span.bytes))
    }

    pub fn backing(&self, mmap_offset: u64) -> Option<&Mapping> {
        self.by_handle.get(&(mmap_offset >> OFFSET_SHIFT))?.backing.as_ref()
    }

    fn insert(&mut self, buffer: Buffer) -> u64 {
        self.last_handle += 1;
        self.by_handle.insert(self.last_handle, buffer);
        self.last_handle
    }
}

pub fn mmap_offset(handle: u64) -> u64 {
    handle << OFFSET_SHIFT
}

impl Buffer {
    /// The program's own pages keep their protection, as with the driver's shared virtual memory.
    fn spans(&self) -> Vec<Span> {
        let whole = self.span;
        if self.backing.is_some() {
            return vec![whole];
        }
        let span = |(part, is_writable): (Range<u64>, bool)| Span {
            address: whole.address + (part.start - whole.host as u64),
            bytes: part.end - part.start,
            host: part.start as usize,
            is_writable: is_writable && whole.is_writable,
        };
        protection::accessible(whole.host_range()).into_iter().map(span).collect()
    }
}

impl Span {
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.bytes
    }

    fn host_range(&self) -> Range<u64> {
        self.host as u64..self.host as u64 + self.bytes
    }
}

impl View<'_> {
    /// Call this when new work starts, since the host may have unmapped shared pages before that.
    pub fn forget_host_pages(&mut self) {
        self.shared.forget_host_pages();
        self.recent = Default::default();
    }

    fn shared_span(&self, address: u64) -> Option<Span> {
        let (Range { start, end }, is_writable) = self.shared.reachable(address, self.gpu)?;
        Some(Span { address: start, bytes: end - start, host: start as usize, is_writable })
    }

    #[inline(always)]
    fn translate(&mut self, address: u64, writes: bool) -> Result<Translation<'_>, MemoryFault> {
        let index = match self.recent.iter().position(|span| span.holds(address)) {
            Some(index) => index,
            None => self.look_up(address)?,
        };
        let span = &self.recent[index];
        if writes && !span.is_writable {
            return Err(MemoryFault { address, cause: FaultCause::ReadOnly });
        }
        let offset = address - span.address;
        Ok(Translation {
            host: (span.host + offset as usize) as *mut u8,
            available: (span.bytes - offset) as usize,
            prefetcher: &mut self.prefetchers[index],
        })
    }

    /// Puts the span that holds `address` among the recent ones, and gives its index there.
    #[cold]
    fn look_up(&mut self, address: u64) -> Result<usize, MemoryFault> {
        let nearest = self.page_table.range(..=address).next_back().map(|(_, span)| *span);
        let missing = MemoryFault { address, cause: FaultCause::NotPresent };
        let buffer = nearest.filter(|span| span.holds(address));
        let index = self.misses % RECENT_SPANS;
        self.recent[index] = buffer.or_else(|| self.shared_span(address)).ok_or(missing)?;
        self.misses += 1;
        Ok(index)
    }
}

/// Where the host has a GPU's address.
struct Translation<'a> {
    host: *mut u8,
    /// How many bytes the buffer has from there on.
    available: usize,
    prefetcher: &'a mut Prefetcher,
}

/// Whether the access is one word, which the host's threads must see whole and in order.
fn is_word(host: *mut u8, bytes: usize) -> bool {
    matches!(bytes, 2 | 4 | 8) && (host as usize).is_multiple_of(bytes)
}

impl wavetap_sim_gpu::MemoryView for View<'_> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), MemoryFault> {
        Memory::read(self, address, into)
    }

    /// A store that spans two buffers is rare, and is left to [`Memory::write`].
    fn is_writable(&mut self, address: u64, bytes: usize) -> bool {
        self.translate(address, true).is_ok_and(|it| bytes <= it.available)
    }
}

impl Memory for View<'_> {
    fn read(&mut self, mut address: u64, mut into: &mut [u8]) -> Result<(), MemoryFault> {
        while !into.is_empty() {
            let Translation { host, available, prefetcher } = self.translate(address, false)?;
            let part;
            (part, into) = into.split_at_mut(available.min(into.len()));
            prefetcher.note(host, part.len());
            // SAFETY: `part` is no longer than the mapped buffer, and words are aligned. A program
            // that races with its own kernel gets torn data, as on hardware.
            unsafe {
                if is_word(host, part.len()) {
                    let word = match part.len() {
                        2 => AtomicU16::from_ptr(host.cast()).load(SeqCst).into(),
                        4 => AtomicU32::from_ptr(host.cast()).load(SeqCst).into(),
                        _ => AtomicU64::from_ptr(host.cast()).load(SeqCst),
                    };
                    part.copy_from_slice(&word.to_le_bytes()[..part.len()]);
                } else {
                    ptr::copy_nonoverlapping(host, part.as_mut_ptr(), part.len());
                }
            }
            address += part.len() as u64;
        }
        Ok(())
    }

    fn write(&mut self, mut address: u64, mut bytes: &[u8]) -> Result<(), MemoryFault> {
        use std::sync::atomic::Ordering::Release;
        while !bytes.is_empty() {
            let Translation { host, available, prefetcher } = self.translate(address, true)?;
            let part;
            (part, bytes) = bytes.split_at(available.min(bytes.len()));
            prefetcher.note(host, part.len());
            // SAFETY: as in `read`.
            unsafe {
                if is_word(host, part.len()) {
                    let word = part.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                    match part.len() {
                        2 => AtomicU16::from_ptr(host.cast()).store(word as u16, Release),
                        4 => AtomicU32::from_ptr(host.cast()).store(word as u32, Release),
                        _ => AtomicU64::from_ptr(host.cast()).store(word, Release),
                    }
                } else {
                    ptr::copy_nonoverlapping(part.as_ptr(), host, part.len());
                }
            }
            address += part.len() as u64;
        }
        Ok(())
    }

    fn update(
        &mut self,
        address: u64,
        bytes: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, MemoryFault> {
        let host = self.translate(address, true)?.host;
        if bytes < 4 || !is_word(host, bytes) {
            return Err(MemoryFault { address, cause: FaultCause::Misaligned });
        }
        // SAFETY: an aligned word lies within one page, and so within the mapped buffer.
        Ok(unsafe {
            if bytes == 4 {
                let change = |old: u32| change(old.into()) as u32;
                AtomicU32::from_ptr(host.cast()).update(SeqCst, SeqCst, change).into()
            } else {
                AtomicU64::from_ptr(host.cast()).update(SeqCst, SeqCst, change)
            }
        })
    }
}

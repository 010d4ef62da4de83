//! The cache of decoded instructions.

use std::collections::HashMap;
use std::fmt;

use crate::access::Staging;
use crate::instruction::Instruction;
use crate::vector::Workspace;
use crate::{AccessKind, Arch, Exception, Memory, MemoryFault};

const PAGE_BYTES: u64 = 4096;
const SLOTS_IN_PAGE: usize = PAGE_BYTES as usize / 4;
const NOT_DECODED: u32 = u32::MAX;

/// Instructions that waves have reached, each decoded once.
///
/// Like an instruction cache, it does not notice stores: call [`Self::invalidate`] when code may
/// have changed.
pub struct Program {
    pub(crate) code: Code,
    // Kept here so that no instruction has to allocate or clear its temporaries.
    pub(crate) workspace: Box<Workspace>,
    pub(crate) staging: Box<Staging>,
}

impl Program {
    pub fn new(arch: Arch) -> Self {
        Self { code: Code::new(arch), workspace: Box::default(), staging: Box::default() }
    }

    pub fn arch(&self) -> Arch {
        self.code.arch
    }

    /// Forgets every instruction.
    pub fn invalidate(&mut self) {
        self.code = Code::new(self.arch());
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} instructions", self.code.instructions.len(), self.arch().name())
    }
}

pub(crate) struct Code {
    arch: Arch,
    instructions: Vec<Instruction>,
    /// For each dword of each page, its index in `instructions`.
    slots: Vec<u32>,
    /// Where each page starts in `slots`.
    pages: HashMap<u64, usize>,
    /// The entry of `pages` that was used last.
    current: (u64, usize),
}

impl Code {
    fn new(arch: Arch) -> Self {
        let (instructions, slots, pages) = Default::default();
        Self { arch, instructions, slots, pages, current: (u64::MAX, 0) }
    }

    #[inline(always)]
    pub fn at(&mut self, pc: u64, memory: &mut dyn Memory) -> Result<&Instruction, Exception> {
        if self.current.0 != pc / PAGE_BYTES {
            self.turn_to(pc / PAGE_BYTES);
        }
        let slot = self.current.1 + (pc % PAGE_BYTES / 4) as usize;
        if self.slots[slot] == NOT_DECODED {
            self.decode(slot, pc, memory)?;
        }
        Ok(&self.instructions[self.slots[slot] as usize])
    }

    #[cold]
    fn turn_to(&mut self, page: u64) {
        let start = *self.pages.entry(page).or_insert(self.slots.len());
        self.slots.resize(self.slots.len().max(start + SLOTS_IN_PAGE), NOT_DECODED);
        self.current = (page, start);
    }

    #[cold]
    fn decode(&mut self, slot: usize, pc: u64, memory: &mut dyn Memory) -> Result<(), Exception> {
        // The length is known only afterwards, so a fault counts only if it lies within it.
        let mut code = [0; 16];
        let mut cut: Option<(u8, MemoryFault)> = None;
        for (offset, dword) in (0..).step_by(4).zip(code.as_chunks_mut::<4>().0) {
            if let Err(fault) = memory.fetch(pc.wrapping_add(offset.into()), dword) {
                cut = Some((offset, fault));
                break;
            }
        }
        let decoded = Instruction::decode(self.arch, &code);
        let size = decoded.as_ref().map_or(4, |instruction| instruction.size);
        if let Some((_, fault)) = cut.filter(|&(fetched, _)| fetched < size) {
            return Err(Exception::Memory { fault, kind: AccessKind::Fetch });
        }
        self.instructions.push(decoded?);
        self.slots[slot] = self.instructions.len() as u32 - 1;
        Ok(())
    }
}

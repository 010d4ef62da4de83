//! The cache of decoded instructions.

use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::access::Staging;
use crate::instruction::Instruction;
use crate::vector::Workspace;
use crate::{AccessKind, Arch, Event, Exception, Memory, MemoryFault, Step, Stretch};

/// Bounds the accesses that a stretch has to list, at 128 for an instruction.
const MOST_MEMORY_INSTRUCTIONS: usize = 16;

/// Code that waves have reached, decoded.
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
        self.code.blocks.clear();
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} blocks of {} code", self.code.blocks.len(), self.arch().name())
    }
}

pub(crate) struct Code {
    arch: Arch,
    /// By the address at which each starts. They can overlap.
    blocks: FxHashMap<u64, Block>,
}

/// The longest [`Stretch`] from some address: what runs if each branch goes as its step says. None
/// is taken, but for those that repeat a short loop. It is never empty.
pub(crate) struct Block {
    pub instructions: Vec<Instruction>,
    pub steps: Arc<[Step]>,
}

impl Code {
    fn new(arch: Arch) -> Self {
        Self { arch, blocks: FxHashMap::default() }
    }

    /// The block at `pc`. If it has to be decoded, it gets no more than `most` instructions.
    #[inline]
    pub fn at(
        &mut self,
        pc: u64,
        most: usize,
        memory: &mut dyn Memory,
    ) -> Result<&Block, Exception> {
        Ok(match self.blocks.entry(pc) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Block::decode(self.arch, pc, most, memory)?),
        })
    }
}

impl Block {
    #[cold]
    fn decode(
        arch: Arch,
        pc: u64,
        most: usize,
        memory: &mut dyn Memory,
    ) -> Result<Self, Exception> {
        let most = most.min(Stretch::LONGEST);
        let mut instructions = vec![fetch(arch, pc, memory)?];
        let reaches_memory = |it: &&Instruction| matches!(it.step.event, Event::Memory(_));
        let mut lap = None;
        while let length = instructions.len()
            && length < most
            && instructions.iter().filter(reaches_memory).count() < MOST_MEMORY_INSTRUCTIONS
            && let Some(last) = instructions.last_mut().filter(|last| !last.ends_stretch())
        {
            let mut address = last.step.next_pc();
            if last.branches_to(pc) && length + *lap.get_or_insert(length) <= most {
                (last.step.event, address) = (Event::Branch { taken: true }, pc);
            }
            match fetch(arch, address, memory) {
                Ok(next) if !next.starts_stretch() => instructions.push(next),
                _ => break,
            }
        }
        let steps = instructions.iter().map(|instruction| instruction.step).collect();
        Ok(Self { instructions, steps })
    }
}

fn fetch(arch: Arch, pc: u64, memory: &mut dyn Memory) -> Result<Instruction, Exception> {
    // The length is known only afterwards, so a fault counts only if it lies within it.
    let mut code = [0; 16];
    let mut cut: Option<(u8, MemoryFault)> = None;
    for (offset, dword) in (0..).step_by(4).zip(code.as_chunks_mut::<4>().0) {
        if let Err(fault) = memory.read(pc.wrapping_add(offset.into()), dword) {
            cut = Some((offset, fault));
            break;
        }
    }
    let decoded = Instruction::decode(arch, pc, &code);
    let size = decoded.as_ref().map_or(4, |instruction| instruction.step.size);
    match cut.filter(|&(fetched, _)| fetched < size) {
        Some((_, fault)) => Err(Exception::Memory { fault, kind: AccessKind::Fetch }),
        None => decoded,
    }
}

//! The cache of decoded instructions.

use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::access::Staging;
use crate::instruction::Instruction;
use crate::mode::Mode;
use crate::vector::{Matrices, Workspace};
use crate::{AccessKind, Arch, Event, Exception, Memory, MemoryFault, Pipe, Step, Stretch};

/// Bounds the accesses that a stretch has to list, at 256 for an instruction.
const MOST_MEMORY_INSTRUCTIONS: usize = 16;

/// A profiler invalidates the code around each dispatch, and to compare it with memory is much
/// quicker than to decode it anew. So an invalidation keeps up to this many blocks.
const MOST_BLOCKS_KEPT: usize = 4096;

/// Code that waves have reached, decoded.
///
/// Like an instruction cache, it does not notice stores: call [`Self::invalidate`] when code may
/// have changed.
pub struct Program {
    pub(crate) code: Code,
    // Kept here so that no instruction has to allocate or clear its temporaries.
    pub(crate) workspace: Box<Workspace>,
    pub(crate) matrices: Box<Matrices>,
    pub(crate) staging: Box<Staging>,
}

impl Program {
    pub fn new(arch: Arch) -> Self {
        let staging = Box::new(Staging::new(arch));
        Self { code: Code::new(arch), workspace: Box::default(), matrices: Box::default(), staging }
    }

    pub fn arch(&self) -> Arch {
        self.code.arch
    }

    /// Has every instruction read from memory again before it next runs.
    pub fn invalidate(&mut self) {
        self.code.invalidations += 1;
        if self.code.blocks.len() > MOST_BLOCKS_KEPT {
            self.code.blocks.clear();
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} blocks of {} code", self.code.blocks.len(), self.arch().name())
    }
}

pub(crate) struct Code {
    arch: Arch,
    /// By the address at which each starts, and the mode that it was decoded for. They can overlap.
    blocks: FxHashMap<(u64, Mode), Block>,
    invalidations: u64,
}

/// The longest [`Stretch`] from some address: what runs if each branch goes as its step says. None
/// is taken, but for those that repeat a short loop. It is never empty.
pub(crate) struct Block {
    pub instructions: Vec<Instruction>,
    pub steps: Arc<[Step]>,
    /// The bytes that it was decoded from, and the number of invalidations when they were last read.
    source: Vec<u8>,
    read_at: u64,
}

impl Code {
    fn new(arch: Arch) -> Self {
        Self { arch, blocks: FxHashMap::default(), invalidations: 0 }
    }

    /// The block at `pc`. If it has to be decoded, it gets no more than `most` instructions.
    #[inline]
    pub fn at(
        &mut self,
        pc: u64,
        mode: Mode,
        most: usize,
        memory: &mut dyn Memory,
    ) -> Result<&Block, Exception> {
        let block = match self.blocks.entry((pc, mode)) {
            Entry::Occupied(entry) => {
                let block = entry.into_mut();
                if block.read_at != self.invalidations && !block.is_in_memory(pc, memory) {
                    *block = Block::decode(self.arch, mode, pc, most, memory)?;
                }
                block
            }
            Entry::Vacant(entry) => entry.insert(Block::decode(self.arch, mode, pc, most, memory)?),
        };
        block.read_at = self.invalidations;
        Ok(block)
    }
}

impl Block {
    #[cold]
    fn is_in_memory(&self, pc: u64, memory: &mut dyn Memory) -> bool {
        let mut present = vec![0; self.source.len()];
        memory.read(pc, &mut present).is_ok() && present == self.source
    }

    #[cold]
    fn decode(
        arch: Arch,
        mode: Mode,
        pc: u64,
        most: usize,
        memory: &mut dyn Memory,
    ) -> Result<Self, Exception> {
        let most = most.min(Stretch::LONGEST);
        let mut instructions = vec![fetch(arch, mode, pc, memory)?];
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
            match fetch(arch, mode, address, memory) {
                Ok(next) if !next.starts_stretch() => instructions.push(next),
                _ => break,
            }
        }
        let mut steps: Vec<_> = instructions.iter().map(|instruction| instruction.step).collect();
        measure_vector_runs(&mut steps);
        let length = steps.iter().map(|step| step.next_pc().wrapping_sub(pc)).max().unwrap_or(0);
        let mut source = vec![0; length as usize];
        let read = memory.read(pc, &mut source);
        read.map_err(|fault| Exception::Memory { fault, kind: AccessKind::Fetch })?;
        Ok(Self { instructions, steps: steps.into(), source, read_at: 0 })
    }
}

fn measure_vector_runs(steps: &mut [Step]) {
    for index in (1..steps.len()).rev() {
        let next = steps[index];
        let step = &mut steps[index - 1];
        if step.pipe == Pipe::Vector && !step.writes_scalar_register && next.pipe == Pipe::Vector {
            step.vector_run = next.vector_run + 1;
        }
    }
}

/// The first instruction from `pc` on that issues. One that is skipped takes no time, and nothing
/// traces or counts it.
fn fetch(
    arch: Arch,
    mode: Mode,
    mut pc: u64,
    memory: &mut dyn Memory,
) -> Result<Instruction, Exception> {
    loop {
        let (code, cut) = read_code(pc, memory);
        if mode.skips_vector_instructions()
            && let Some(size) = Instruction::skippable_size(arch, &code)
        {
            check_fetched(size as u8, cut)?;
            pc = pc.wrapping_add(size as u64);
            continue;
        }
        let decoded = Instruction::decode(arch, mode, pc, &code);
        check_fetched(decoded.as_ref().map_or(4, |instruction| instruction.step.size), cut)?;
        return decoded;
    }
}

/// As many bytes as the longest instruction has, or those up to a fault, which comes with its offset.
fn read_code(pc: u64, memory: &mut dyn Memory) -> ([u8; 16], Option<(u8, MemoryFault)>) {
    let mut code = [0; 16];
    for (offset, dword) in (0..).step_by(4).zip(code.as_chunks_mut::<4>().0) {
        if let Err(fault) = memory.read(pc.wrapping_add(offset.into()), dword) {
            return (code, Some((offset, fault)));
        }
    }
    (code, None)
}

/// An instruction's size is known only once it is read, and a fault counts only within that size.
fn check_fetched(size: u8, cut: Option<(u8, MemoryFault)>) -> Result<(), Exception> {
    match cut {
        Some((offset, fault)) if offset < size => {
            Err(Exception::Memory { fault, kind: AccessKind::Fetch })
        }
        _ => Ok(()),
    }
}

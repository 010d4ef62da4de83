//! The cache of decoded instructions.

use crate::{AccessKind, Arch, Exception, Memory, Step};

/// Instructions that waves have reached, each decoded once.
///
/// Like an instruction cache, it does not notice stores: call [`Self::invalidate`] when code may
/// have changed.
#[derive(Debug)]
pub struct Program {
    arch: Arch,
}

impl Program {
    pub fn new(arch: Arch) -> Self {
        Self { arch }
    }

    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Forgets every instruction.
    pub fn invalidate(&mut self) {}

    pub(crate) fn at(&mut self, pc: u64, memory: &mut dyn Memory) -> Result<Step, Exception> {
        let mut word = [0; 4];
        let fetched = memory.fetch(pc, &mut word);
        fetched.map_err(|fault| Exception::Memory { fault, kind: AccessKind::Fetch })?;
        Err(Exception::Unsupported { name: format!("{:#010x}", u32::from_le_bytes(word)).into() })
    }
}

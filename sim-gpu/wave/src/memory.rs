//! What a wave needs of the GPU's memory.

/// The address space that all waves share.
///
/// Lanes that touch neighbouring bytes arrive as one call.
pub trait Memory {
    /// Fills `into` from `address`.
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), MemoryFault>;

    /// Stores `bytes` at `address`.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryFault>;

    /// Replaces the `bytes` (4 or 8) at the aligned `address` by `change(old)`, and returns `old`.
    ///
    /// The default is right when nothing else runs at the same time. Memory that other threads
    /// share must make it atomic, and may call `change` more than once.
    fn update(
        &mut self,
        address: u64,
        bytes: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, MemoryFault> {
        let mut buffer = [0; 8];
        self.read(address, &mut buffer[..bytes])?;
        let old = u64::from_le_bytes(buffer);
        self.write(address, &change(old).to_le_bytes()[..bytes])?;
        Ok(old)
    }
}

/// An access that was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("address {address:#x} {cause}")]
pub struct MemoryFault {
    /// The first byte that could not be reached.
    pub address: u64,
    pub cause: FaultCause,
}

impl MemoryFault {
    /// An address whose top 17 bits differ is refused before any page table sees it.
    pub(crate) fn as_seen_by_wave(self) -> Self {
        let is_canonical = matches!(self.address as i64 >> 47, 0 | -1);
        if is_canonical || self.cause != FaultCause::NotPresent {
            self
        } else {
            Self { cause: FaultCause::Aperture, ..self }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum FaultCause {
    #[error("is not mapped")]
    NotPresent,
    #[error("is read-only")]
    ReadOnly,
    /// Raised by the wave itself, for addresses past the largest stack or beyond 48 bits.
    #[error("lies outside its aperture")]
    Aperture,
    /// Raised by the wave itself, for atomics.
    #[error("is not aligned")]
    Misaligned,
}

/// One block of memory at a fixed address: enough to run a kernel without a GPU around it.
#[derive(Debug, Clone, Default)]
pub struct FlatMemory {
    pub base: u64,
    pub bytes: Vec<u8>,
}

impl FlatMemory {
    /// Appends `contents` on a page of its own, and returns its address.
    pub fn place(&mut self, contents: &[u8]) -> u64 {
        let start = self.bytes.len().next_multiple_of(4096);
        self.bytes.resize(start, 0);
        self.bytes.extend_from_slice(contents);
        self.bytes.resize(self.bytes.len().next_multiple_of(4096), 0);
        self.base + start as u64
    }

    fn span(&mut self, address: u64, length: usize) -> Result<&mut [u8], MemoryFault> {
        let missing = |address| MemoryFault { address, cause: FaultCause::NotPresent };
        let end = self.base.wrapping_add(self.bytes.len() as u64);
        let start = address.wrapping_sub(self.base) as usize;
        let rest = self.bytes.get_mut(start..).ok_or(missing(address))?;
        rest.get_mut(..length).ok_or(missing(end))
    }
}

impl Memory for FlatMemory {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), MemoryFault> {
        into.copy_from_slice(self.span(address, into.len())?);
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryFault> {
        self.span(address, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }
}

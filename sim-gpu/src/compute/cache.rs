//! Decides whether an access hits. Data always comes from memory.

pub(super) const LINE_BYTES: u64 = 128;
pub(super) const SCALAR_BYTES: u64 = 16 << 10;
pub(super) const L1_BYTES: u64 = 32 << 10;
pub(super) const L2_BYTES: u64 = 4 << 20;

/// A direct-mapped cache with a hashed index.
#[derive(Debug)]
pub(super) struct Cache {
    lines: u64,
    /// Allocated at the first access, since most GPUs of a test stay idle.
    tags: Vec<u32>,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        Self { lines: bytes / LINE_BYTES, tags: Vec::new() }
    }

    /// Says whether `line` was present, and makes it so.
    pub fn touch(&mut self, line: u64) -> bool {
        if self.tags.is_empty() {
            self.tags = vec![0; self.lines as usize];
        }
        let tag = (line >> self.lines.trailing_zeros()) as u32;
        // Without the hash, arrays a power of two apart would always evict each other.
        let index = (line ^ u64::from(tag.wrapping_mul(0x9e37_79b1) >> 16)) & (self.lines - 1);
        let tag = tag.wrapping_add(1);
        std::mem::replace(&mut self.tags[index as usize], tag) == tag
    }
}

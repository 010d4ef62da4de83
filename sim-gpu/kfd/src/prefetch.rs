//! Fetches into the host's cache what a kernel will soon want of one buffer.
//!
//! Waves come to a buffer too seldom for the processor to see a pattern, and an XCC skips the parts
//! that belong to the workgroups of other XCCs. But the pattern repeats with each workgroup.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

/// The most waves in a workgroup. The usual numbers of waves all divide it.
const PERIOD: usize = 16;
/// A longer stride is that of a loop over the whole grid, whose next pass comes too much later.
const LONGEST_STRIDE: usize = 256 << 10;
const LINE_BYTES: usize = 64;
const MOST_BYTES: usize = 1024;

#[derive(Clone, Copy, Default)]
pub struct Prefetcher {
    /// Where the latest accesses began, as a ring.
    starts: [usize; PERIOD],
    accesses: usize,
    /// How far the latest access lay past the one a period before it.
    stride: usize,
}

impl Prefetcher {
    /// Notes an access. While the stride stays the same, another is expected a stride ahead.
    /// Otherwise the best guess is that the next wave wants the bytes that follow.
    #[inline(always)]
    pub fn note(&mut self, host: *const u8, bytes: usize) {
        if bytes < LINE_BYTES {
            return;
        }
        let earlier = std::mem::replace(&mut self.starts[self.accesses % PERIOD], host.addr());
        self.accesses += 1;
        let stride = host.addr().wrapping_sub(earlier);
        let is_regular =
            std::mem::replace(&mut self.stride, stride) == stride && stride <= LONGEST_STRIDE;
        let expected = host.wrapping_add(if is_regular { stride } else { bytes });
        for line in 0..bytes.min(MOST_BYTES) / LINE_BYTES {
            // SAFETY: a prefetch reads nothing and cannot fault, whatever its address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(expected.wrapping_add(LINE_BYTES * line).cast()) };
        }
    }
}

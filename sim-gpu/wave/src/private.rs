//! Scratch memory. Each wave keeps its own, laid out as on hardware: a row holds one dword of
//! every lane.

/// The buffer resource through which gfx90a code reaches scratch: base 0, swizzled, no bound,
/// with the lane number added to the index and an index stride of 64.
pub const BUFFER_RESOURCE: [u32; 4] = [0, 1 << 31, u32::MAX, 1 << 23 | 3 << 21];

//! AQL: the 64-byte packets of a user-mode queue.

use crate::Generation;
use crate::pm4::{self, opcode};

/// Values of a header's low byte.
pub mod kind {
    pub const VENDOR: u8 = 0;
    pub const INVALID: u8 = 1;
    pub const KERNEL_DISPATCH: u8 = 2;
    pub const BARRIER_AND: u8 = 3;
    pub const BARRIER_OR: u8 = 5;
}

/// Header bit: wait for every earlier packet of the queue to complete.
pub const BARRIER: u16 = 1 << 8;
/// Header bits: system-scope acquire and release fences.
pub const SYSTEM_FENCES: u16 = 2 << 9 | 2 << 11;
/// The format, at byte 2, of a vendor packet that points to a PM4 stream.
pub const FORMAT_PM4: u8 = 1;

/// The format of a vendor packet that ROCr's interception takes out of the stream.
const FORMAT_INTERCEPT_MARKER: u8 = 0xfe;

/// One packet, as it lies in a queue's ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Packet(pub [u8; 64]);

/// The fields of a kernel dispatch packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dispatch {
    pub workgroup: [u16; 3],
    /// In work-items.
    pub grid: [u32; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub kernel_object: u64,
    pub kernarg_address: u64,
}

impl Packet {
    const KERNEL_OBJECT: usize = 32;
    const COMPLETION_SIGNAL: usize = 56;

    /// Has the command processor run the `dwords` of PM4 at `address`.
    pub fn pm4(generation: Generation, address: u64, dwords: u32) -> Self {
        const VALID: u32 = 1 << 23;
        const DWORDS_LEFT_IN_PACKET: u32 = 10;
        let cache_policy = if generation == Generation::Gfx12 { 3 } else { 1 };
        Self::of_kind(kind::VENDOR)
            .put(2, [FORMAT_PM4])
            .put(4, pm4::header(opcode::INDIRECT_BUFFER, 3).to_le_bytes())
            .put(8, address.to_le_bytes())
            .put(16, (dwords | VALID | cache_policy << 28).to_le_bytes())
            .put(20, DWORDS_LEFT_IN_PACKET.to_le_bytes())
    }

    /// Holds the queue until `signal` is 0. With no signal, 0, it waits for nothing.
    pub fn barrier(signal: u64) -> Self {
        Self::of_kind(kind::BARRIER_AND).put(8, signal.to_le_bytes())
    }

    /// Holds the queue until either signal is 0.
    pub fn barrier_on_either(first: u64, second: u64) -> Self {
        Self::of_kind(kind::BARRIER_OR).put(8, first.to_le_bytes()).put(16, second.to_le_bytes())
    }

    /// Never reaches the GPU: ROCr calls `callback` with it, and with the place in the hardware's queue
    /// that the next packet gets.
    pub fn intercept_marker(callback: u64, [first, second]: [u64; 2]) -> Self {
        Self::of_kind(kind::VENDOR)
            .put(2, [FORMAT_INTERCEPT_MARKER])
            .put(8, callback.to_le_bytes())
            .put(16, first.to_le_bytes())
            .put(24, second.to_le_bytes())
    }

    pub fn intercept_marker_data(&self) -> Option<[u64; 2]> {
        let is_marker = self.kind() == kind::VENDOR && self.0[2] == FORMAT_INTERCEPT_MARKER;
        is_marker.then(|| [16, 24].map(|offset| u64::from_le_bytes(self.get(offset))))
    }

    pub fn intercept_marker_callback(&self) -> Option<u64> {
        self.intercept_marker_data().map(|_| u64::from_le_bytes(self.get(8)))
    }

    pub fn dispatch(dispatch: &Dispatch) -> Self {
        const DIMENSIONS: u8 = 3;
        let mut packet = Self::of_kind(kind::KERNEL_DISPATCH).put(2, [DIMENSIONS]);
        for axis in 0..3 {
            packet = packet
                .put(4 + 2 * axis, dispatch.workgroup[axis].to_le_bytes())
                .put(12 + 4 * axis, dispatch.grid[axis].to_le_bytes());
        }
        packet
            .put(24, dispatch.private_segment_size.to_le_bytes())
            .put(28, dispatch.group_segment_size.to_le_bytes())
            .put(Self::KERNEL_OBJECT, dispatch.kernel_object.to_le_bytes())
            .put(40, dispatch.kernarg_address.to_le_bytes())
    }

    #[inline]
    pub fn kind(&self) -> u8 {
        self.0[0]
    }

    pub fn header(&self) -> u16 {
        u16::from_le_bytes(self.get(0))
    }

    /// The same packet with `bits`, such as [`BARRIER`], set in its header.
    pub fn with_header_bits(self, bits: u16) -> Self {
        self.put(0, (self.header() | bits).to_le_bytes())
    }

    pub fn completion_signal(&self) -> u64 {
        u64::from_le_bytes(self.get(Self::COMPLETION_SIGNAL))
    }

    pub fn with_completion_signal(self, signal: u64) -> Self {
        self.put(Self::COMPLETION_SIGNAL, signal.to_le_bytes())
    }

    /// The address of the kernel's descriptor, if this is a kernel dispatch.
    #[inline]
    pub fn kernel_object(&self) -> Option<u64> {
        (self.kind() == kind::KERNEL_DISPATCH)
            .then(|| u64::from_le_bytes(self.get(Self::KERNEL_OBJECT)))
    }

    #[inline]
    pub fn as_dispatch(&self) -> Option<Dispatch> {
        Some(Dispatch {
            kernel_object: self.kernel_object()?,
            workgroup: [4, 6, 8].map(|at| u16::from_le_bytes(self.get(at))),
            grid: [12, 16, 20].map(|at| u32::from_le_bytes(self.get(at))),
            private_segment_size: u32::from_le_bytes(self.get(24)),
            group_segment_size: u32::from_le_bytes(self.get(28)),
            kernarg_address: self.kernarg_address(),
        })
    }

    /// This has a meaning only in a dispatch.
    #[inline]
    pub fn kernarg_address(&self) -> u64 {
        u64::from_le_bytes(self.get(40))
    }

    /// The `N` bytes at `offset`.
    #[inline]
    pub fn get<const N: usize>(&self, offset: usize) -> [u8; N] {
        std::array::from_fn(|index| self.0[offset + index])
    }

    fn of_kind(kind: u8) -> Self {
        Self([0; 64]).put(0, [kind])
    }

    fn put<const N: usize>(mut self, offset: usize, bytes: [u8; N]) -> Self {
        self.0[offset..offset + N].copy_from_slice(&bytes);
        self
    }
}

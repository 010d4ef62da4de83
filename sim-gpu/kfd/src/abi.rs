//! The arguments of the driver's ioctls, as in Linux's `kfd_ioctl.h`. Trailing fields that the
//! simulator does not use are left out.

use std::ffi::c_void;
use std::marker::PhantomData;

use crate::Errno;

/// One ioctl in progress.
pub struct Call {
    request: u32,
    argument: *mut c_void,
}

/// A structure of which any bytes are a valid value.
pub trait Plain {}

/// A pointer within an ioctl's argument. Only a [`Call`] can give one.
#[repr(transparent)]
pub struct Array<T>(u64, PhantomData<T>);

impl Call {
    /// # Safety
    ///
    /// `argument` is what `request` asks for: aligned, of the size that it encodes, and with each
    /// pointer in it valid for the count beside it, all for the life of the call.
    pub unsafe fn new(request: u32, argument: *mut c_void) -> Self {
        Self { request, argument }
    }

    pub fn number(&self) -> u8 {
        self.request as u8
    }

    pub fn arguments<T: Plain>(&mut self) -> Result<&mut T, Errno> {
        if (self.request >> 16 & 0x3fff) < size_of::<T>() as u32 {
            return Err(libc::EINVAL);
        }
        // SAFETY: by the contract of `new`, and `T` is plain and fits.
        unsafe { self.argument.cast::<T>().as_mut() }.ok_or(libc::EFAULT)
    }
}

impl<T: Plain> Array<T> {
    /// `count` is the one that the argument gives for this pointer. Null gives no items.
    pub fn items(&mut self, count: impl Into<u64>) -> &mut [T] {
        if self.0 == 0 {
            return &mut [];
        }
        // SAFETY: by the contract of `Call::new`.
        unsafe { std::slice::from_raw_parts_mut(self.0 as *mut T, count.into() as usize) }
    }
}

impl Plain for u8 {}
impl Plain for u32 {}
impl Plain for u64 {}

macro_rules! structures {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[repr(C)]
        pub struct $name { $(pub $field: $type),* }
        impl $crate::abi::Plain for $name {}
    )*};
}
pub(crate) use structures;

structures! {
    Version { major: u32, minor: u32 }
    ClockCounters { gpu: u64, cpu: u64, system: u64, system_hz: u64 }
    Apertures { list: Array<Aperture>, count: u32 }
    /// Each pair is a base and a last address.
    Aperture { lds: [u64; 2], scratch: [u64; 2], gpuvm: [u64; 2], gpu_id: u32, pad: u32 }
    RuntimeEnable { r_debug: u64, mode: u32, capabilities: u32 }
    AvailableMemory { bytes: u64, gpu_id: u32 }
    Allocate { address: u64, bytes: u64, handle: u64, mmap_offset: u64, gpu_id: u32, flags: u32 }
    Map { handle: u64, gpu_ids: Array<u32>, count: u32, done: u32 }
    Export { handle: u64, flags: u32, descriptor: u32 }
    CreateQueue {
        ring: u64,
        write_pointer: u64,
        read_pointer: u64,
        doorbell_offset: u64,
        ring_bytes: u32,
        gpu_id: u32,
        kind: u32,
        percentage: u32,
        priority: u32,
        queue_id: u32,
        eop_buffer: [u64; 2],
        save_area: u64,
        save_area_bytes: u32,
        control_stack_bytes: u32,
    }
    TileConfig { tables: [u64; 2], table_lengths: [u32; 2], gpu_id: u32, gb_addr_config: u32 }
    SetTrapHandler { code: u64, memory: u64, gpu_id: u32 }
    /// For the version, the answer takes the place of `gpu_id`.
    Profiler { op: u32, pad: u32, gpu_id: u32, lock: u32, count_all_queues: u32 }
    UpdateQueue { ring: u64, queue_id: u32, ring_bytes: u32, percentage: u32 }
    SetCuMask { queue_id: u32, bits: u32, mask: Array<u32> }
    CreateEvent {
        page_offset: u64,
        trigger_data: u32,
        kind: u32,
        auto_reset: u32,
        node_id: u32,
        event_id: u32,
        slot: u32,
    }
    WaitEvents { events: Array<EventData>, count: u32, all: u32, timeout_ms: u32, result: u32 }
    /// `data` is a signal's age, or a memory fault's details.
    EventData { data: [u64; 4], extension: u64, event_id: u32, pad: u32 }
}

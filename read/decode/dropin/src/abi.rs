//! The types of AMD's decoder ABI, as release 0.2 lays them out.
//!
//! Release 0.1.6 has the same layout, but for fields that it reserves and for [`Dispatch`].

use std::ffi::{c_char, c_void};

pub type Status = u32;
pub const SUCCESS: Status = 0;
pub const ERROR: Status = 1;
pub const OUT_OF_RESOURCES: Status = 2;
pub const INVALID_ARGUMENT: Status = 3;
pub const INVALID_SHADER_DATA: Status = 4;
pub const NOT_IMPLEMENTED: Status = 5;

pub type RecordType = u32;
/// The record is the pointer's value, not something that it points to.
pub const GFXIP: RecordType = 0;
pub const OCCUPANCY: RecordType = 1;
pub const PERFEVENT: RecordType = 2;
pub const WAVE: RecordType = 3;
pub const INFO: RecordType = 4;
pub const SHADERDATA: RecordType = 6;
pub const REALTIME: RecordType = 7;
pub const RT_FREQUENCY: RecordType = 8;
pub const INST_OTHER_SIMD: RecordType = 9;
pub const DISPATCH: RecordType = 10;

/// The flags of a [`Dispatch`].
pub const SCALAR_CACHE_INVALIDATE: i32 = 1;
pub const VECTOR_CACHE_INVALIDATE: i32 = 2;
pub const IS_CTX_RESTORE: i32 = 4;
pub const SCRATCH_ENABLED: i32 = 8;

pub type Info = u32;
pub const DATA_LOST: Info = 1;
pub const STITCH_INCOMPLETE: Info = 2;
pub const WAVE_INCOMPLETE: Info = 3;

pub type DataCallback =
    unsafe extern "C" fn(buffer: *mut *mut u8, size: *mut u64, user: *mut c_void) -> u64;

pub type RecordCallback =
    unsafe extern "C" fn(RecordType, records: *mut c_void, count: u64, user: *mut c_void) -> Status;

pub type IsaCallback = unsafe extern "C" fn(
    text: *mut c_char,
    instruction_bytes: *mut u64,
    text_bytes: *mut u64,
    pc: Pc,
    user: *mut c_void,
) -> Status;

pub type ParseData = unsafe extern "C" fn(
    Option<DataCallback>,
    Option<RecordCallback>,
    Option<IsaCallback>,
    user: *mut c_void,
) -> Status;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Handle {
    pub handle: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Version {
    /// The size of this record.
    pub size: u64,
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

/// All zero if unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Pc {
    pub address: u64,
    pub code_object_id: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Occupancy {
    pub pc: Pc,
    pub time: u64,
    pub reserved: u8,
    pub cu: u8,
    pub simd: u8,
    pub wave_id: u8,
    /// Bit 0. The bits above it name the pipe and the workgroup, and we leave them 0.
    pub start: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct PerfEvent {
    pub time: i64,
    pub events: [u16; 4],
    pub cu: u8,
    pub bank: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct WaveState {
    pub state: i32,
    pub duration: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Inst {
    /// The category in the low 8 bits, and the stall above it.
    pub category_and_stall: u32,
    pub duration: i32,
    pub time: i64,
    pub pc: Pc,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Wave {
    pub cu: u8,
    pub simd: u8,
    pub wave_id: u8,
    pub contexts: u8,
    /// The pipe, the workgroup and the cluster, which we leave 0.
    pub origin: [u8; 4],
    /// The size of this record.
    pub size: u64,
    pub begin_time: i64,
    pub end_time: i64,
    pub timeline_size: u64,
    pub instructions_size: u64,
    pub timeline: *const WaveState,
    pub instructions: *const Inst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Realtime {
    pub shader_clock: i64,
    pub realtime_clock: u64,
    pub reserved: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ShaderData {
    pub time: i64,
    pub value: u64,
    pub cu: u8,
    pub simd: u8,
    pub wave_id: u8,
    /// Bit 0: an immediate. Bit 1: from a trap handler.
    pub flags: u8,
    pub reserved: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct OtherSimd {
    /// The size of this record.
    pub size: u64,
    pub time: i64,
    pub cycles: u16,
    pub wgp: u8,
    pub category: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Dispatch {
    /// The size of this record.
    pub size: u64,
    pub time: i64,
    pub me_id: u8,
    pub pipe_id: u8,
    pub user_sgprs: u16,
    pub flags: i32,
    /// Accumulation registers included.
    pub vgprs: u32,
    pub sgprs: u32,
    pub lds_size: u32,
    /// The work-items of a workgroup.
    pub thread_dim: [u32; 3],
    pub dispatch_pkt_addr: u64,
    /// Where the trace has the dispatch. We leave it 0.
    pub byte_offset: u64,
    pub entry_point: Pc,
}

const _: () = {
    assert!(size_of::<Dispatch>() == 80);
    assert!(size_of::<Occupancy>() == 32 && size_of::<Inst>() == 32 && size_of::<Wave>() == 64);
    assert!(size_of::<PerfEvent>() == 24 && size_of::<Realtime>() == 24);
    assert!(size_of::<ShaderData>() == 24 && size_of::<OtherSimd>() == 24);
    assert!(size_of::<WaveState>() == size_of::<wavetap_decode::StateSpan>());
};

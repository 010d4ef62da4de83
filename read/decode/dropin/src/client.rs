//! The caller's three callbacks, behind safe methods.

use std::cell::RefCell;
use std::ffi::c_void;
use std::{ptr, slice};

use wavetap_decode::{Code, Generation, Line, Pc};

use crate::abi;

/// Far above the longest instruction with its comment.
const TEXT_LIMIT: u64 = 1 << 20;

/// Where the buffers of a trace come from.
pub struct DataSource {
    on_data: abi::DataCallback,
    user: *mut c_void,
}

/// Where the records go.
pub struct RecordSink {
    on_records: abi::RecordCallback,
    user: *mut c_void,
}

/// Where the text of instructions comes from.
pub struct IsaSource {
    on_isa: abi::IsaCallback,
    user: *mut c_void,
    text: RefCell<Vec<u8>>,
}

/// A type that the ABI delivers in arrays.
pub trait Record {
    const TYPE: abi::RecordType;
}

macro_rules! records {
    ($($record:ty = $number:expr),* $(,)?) => {
        $(impl Record for $record { const TYPE: abi::RecordType = $number; })*
    };
}

records! {
    abi::Occupancy = abi::OCCUPANCY,
    abi::PerfEvent = abi::PERFEVENT,
    abi::Wave = abi::WAVE,
    abi::Info = abi::INFO,
    abi::ShaderData = abi::SHADERDATA,
    abi::Realtime = abi::REALTIME,
    u64 = abi::RT_FREQUENCY,
    abi::OtherSimd = abi::INST_OTHER_SIMD,
    abi::Dispatch = abi::DISPATCH,
}

impl DataSource {
    /// # Safety
    ///
    /// The callback must keep the contract of AMD's header when given `user`, while the result lives.
    pub unsafe fn new(on_data: abi::DataCallback, user: *mut c_void) -> Self {
        Self { on_data, user }
    }

    /// Lends the next buffer to `read`, which must not ask for another. `None` at the end.
    pub fn with_next_buffer<T>(&self, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let (mut buffer, mut size) = (ptr::null_mut(), 0);
        // SAFETY: both pointers are to live locals.
        let returned = unsafe { (self.on_data)(&mut buffer, &mut size, self.user) };
        if returned == 0 || buffer.is_null() {
            return None;
        }
        // SAFETY: the client keeps `size` bytes there readable until it is asked for more.
        Some(read(unsafe { slice::from_raw_parts(buffer, size as usize) }))
    }
}

impl RecordSink {
    /// # Safety
    ///
    /// The callback must keep the contract of AMD's header when given `user`, while the result lives.
    pub unsafe fn new(on_records: abi::RecordCallback, user: *mut c_void) -> Self {
        Self { on_records, user }
    }

    pub fn send_generation(&self, generation: Generation) {
        let major = ptr::without_provenance_mut(generation as usize);
        // SAFETY: for this record type the client reads only the pointer's value.
        unsafe { (self.on_records)(abi::GFXIP, major, 0, self.user) };
    }

    pub fn send<R: Record>(&self, records: &mut [R]) {
        if !records.is_empty() {
            let (first, count) = (records.as_mut_ptr().cast(), records.len() as u64);
            // SAFETY: the array has the layout that `R::TYPE` names, and outlives the call.
            unsafe { (self.on_records)(R::TYPE, first, count, self.user) };
        }
    }
}

impl IsaSource {
    /// # Safety
    ///
    /// The callback must keep the contract of AMD's header when given `user`, while the result lives.
    pub unsafe fn new(on_isa: abi::IsaCallback, user: *mut c_void) -> Self {
        Self { on_isa, user, text: RefCell::new(vec![0; 256]) }
    }
}

impl Code for IsaSource {
    fn line(&self, pc: Pc) -> Option<Line> {
        let mut text = self.text.borrow_mut();
        for _ in 0..2 {
            let (mut size, mut length) = (0, text.len() as u64);
            let room = text.as_mut_ptr().cast();
            // SAFETY: `length` says how much the client may write at `room`.
            match unsafe { (self.on_isa)(room, &mut size, &mut length, pc.into(), self.user) } {
                abi::SUCCESS => {
                    let written = text.get(..length as usize)?;
                    return Line::from_text(written, size.try_into().ok()?);
                }
                abi::OUT_OF_RESOURCES if length < TEXT_LIMIT => text.resize(length as usize + 1, 0),
                _ => break,
            }
        }
        None
    }
}

impl From<Pc> for abi::Pc {
    #[inline]
    fn from(pc: Pc) -> Self {
        Self { address: pc.address, code_object_id: pc.code_object }
    }
}

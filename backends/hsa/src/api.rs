//! Our copy of the runtime's functions, which bypasses our own hooks.

use std::ffi::{CStr, c_char};
use std::ptr;

use wavetap_session::BackendError;

use crate::abi::{self, AmdExtTable, CoreApiTable, Data, Loader, Status, Table};
use crate::described;
use crate::sampler::SamplingApi;

pub(crate) struct Api {
    pub core: CoreApiTable,
    pub amd: AmdExtTable,
    pub create_described: Option<described::Create>,
    pub loader: Loader,
    pub sampling: Option<SamplingApi>,
}

impl Api {
    pub fn copy(core: Table, amd: Table, sampling: Option<Table>) -> Result<Self, BackendError> {
        let too_old = |name| {
            BackendError::new(
                "use this runtime",
                format!("it lacks {name}; ROCm 6.0 or later is needed"),
            )
        };
        let mut api = Self {
            core: CoreApiTable::copy(core).map_err(too_old)?,
            amd: AmdExtTable::copy(amd).map_err(too_old)?,
            // SAFETY: the runtime's ABI fixes this slot's signature.
            create_described: amd
                .function(described::SLOT)
                .map(|address| unsafe { std::mem::transmute::<usize, described::Create>(address) }),
            loader: Loader::default(),
            sampling: sampling.and_then(|sampling| SamplingApi::copy(amd, sampling)),
        };
        let (extension, loader) =
            (abi::HSA_EXTENSION_AMD_LOADER as u16, ptr::from_mut(&mut api.loader));
        // SAFETY: the runtime fills at most the size that it is given.
        let status = unsafe {
            (api.core.hsa_system_get_major_extension_table)(
                extension,
                1,
                size_of::<Loader>(),
                loader.cast(),
            )
        };
        api.check("get the loader's functions", status).map(|()| api)
    }

    pub fn check(&self, action: &str, status: Status) -> Result<(), BackendError> {
        if status == abi::HSA_STATUS_SUCCESS {
            return Ok(());
        }
        let text = self.describe(status);
        let name = text.as_deref().and_then(|text| text.split(':').next());
        Err(BackendError::new(
            action,
            name.map_or_else(|| format!("status {status:#x}"), str::to_owned),
        ))
    }

    /// The runtime's name for `status`, a colon, and what it means.
    pub fn describe(&self, status: Status) -> Option<String> {
        let mut text: *const c_char = ptr::null();
        // SAFETY: on success the runtime points `text` at a static string.
        unsafe {
            let known = (self.core.hsa_status_string)(status, &mut text) == abi::HSA_STATUS_SUCCESS;
            (known && !text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    }

    pub fn create_signal(&self, value: i64) -> Result<abi::Signal, BackendError> {
        // We poll, so the signal needs none of the process's few thousand interrupt events.
        let attributes = abi::HSA_AMD_SIGNAL_AMD_GPU_ONLY.into();
        let mut signal = 0;
        // SAFETY: there are no consumers to read, and `signal` is a place for the handle.
        let status = unsafe {
            (self.amd.hsa_amd_signal_create)(value, 0, ptr::null(), attributes, &mut signal)
        };
        self.check("create a signal", status).map(|()| signal)
    }
}

/// One of the runtime's `get_info` functions.
pub(crate) type GetInfo = unsafe extern "C" fn(u64, u32, Data) -> Status;

/// An attribute of the object behind `handle`.
///
/// # Safety
///
/// The handle is live and of the function's kind, and the attribute fits in a `T`.
pub(crate) unsafe fn attribute<T: Default>(
    get_info: GetInfo,
    handle: u64,
    attribute: u32,
) -> Option<T> {
    let mut value = T::default();
    // SAFETY: the caller vouches for the handle and the size.
    let status = unsafe { get_info(handle, attribute, ptr::from_mut(&mut value).cast()) };
    (status == abi::HSA_STATUS_SUCCESS).then_some(value)
}

/// A text attribute of at most `length` bytes.
///
/// # Safety
///
/// As for [`attribute`].
pub(crate) unsafe fn text(
    get_info: GetInfo,
    handle: u64,
    attribute: u32,
    length: u32,
) -> Option<String> {
    let mut bytes = vec![0u8; length as usize + 1];
    // SAFETY: the caller vouches for the handle and the length.
    let status = unsafe { get_info(handle, attribute, bytes.as_mut_ptr().cast()) };
    let text =
        CStr::from_bytes_until_nul(&bytes).ok().filter(|_| status == abi::HSA_STATUS_SUCCESS)?;
    Some(text.to_string_lossy().into_owned())
}

/// The handles that `iterate` visits, when given a callback and its data.
pub(crate) fn collect(iterate: impl FnOnce(abi::Visit, Data) -> Status) -> Vec<u64> {
    let mut handles = Vec::new();
    iterate(push, ptr::from_mut(&mut handles).cast());
    handles
}

/// The same for the parts of an executable.
pub(crate) fn collect_in(iterate: impl FnOnce(abi::VisitIn, Data) -> Status) -> Vec<u64> {
    unsafe extern "C" fn push_part(_: abi::Executable, handle: u64, handles: Data) -> Status {
        // SAFETY: `handles` comes from `collect`.
        unsafe { push(handle, handles) }
    }
    collect(|_, handles| iterate(push_part, handles))
}

unsafe extern "C" fn push(handle: u64, handles: Data) -> Status {
    // SAFETY: `handles` is the vector in `collect`, which outlives the iteration.
    unsafe { (*handles.cast::<Vec<u64>>()).push(handle) };
    abi::HSA_STATUS_SUCCESS
}

//! Version 2 of the ABI, in which a handle keeps the code objects and the callbacks.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{ptr, slice};

use wavetap_decode::{Code, Load};

use crate::client::{DataSource, IsaSource, RecordSink};
use crate::code::{LoadedCode, LoadedObject};
use crate::{Parser, abi, guarded};

static HANDLES: Mutex<Handles> = Mutex::new(Handles { created: 0, decoders: BTreeMap::new() });

struct Handles {
    /// No number is given twice, so a handle that was destroyed stays invalid.
    created: u64,
    decoders: BTreeMap<u64, Decoder>,
}

/// A parse works on a copy. It therefore holds no lock while it calls the client, and threads can
/// parse with one handle at the same time.
#[derive(Clone, Default)]
struct Decoder {
    code: BTreeMap<u64, Arc<LoadedObject>>,
    /// Each callback, with the address of its user data.
    on_isa: Option<(abi::IsaCallback, usize)>,
    on_data: Option<(abi::DataCallback, usize)>,
}

fn handles() -> MutexGuard<'static, Handles> {
    HANDLES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn change(handle: abi::Handle, edit: impl FnOnce(&mut Decoder) -> abi::Status) -> abi::Status {
    handles().decoders.get_mut(&handle.handle).map_or(abi::INVALID_ARGUMENT, edit)
}

/// Creates a decoder, and stores its handle in `handle`.
#[unsafe(no_mangle)]
pub extern "C" fn rocprof_trace_decoder_create_handle(
    handle: Option<&mut MaybeUninit<abi::Handle>>,
) -> abi::Status {
    let Some(handle) = handle else { return abi::INVALID_ARGUMENT };
    let mut handles = handles();
    handles.created += 1;
    let handle = handle.write(abi::Handle { handle: handles.created });
    handles.decoders.insert(handle.handle, Decoder::default());
    abi::SUCCESS
}

/// Frees a decoder and its copies of code objects.
#[unsafe(no_mangle)]
pub extern "C" fn rocprof_trace_decoder_destroy_handle(handle: abi::Handle) -> abi::Status {
    match handles().decoders.remove(&handle.handle) {
        Some(_) => abi::SUCCESS,
        None => abi::INVALID_ARGUMENT,
    }
}

/// Copies the machine code of an ELF file, which replaces any other of the same `load_id`.
///
/// # Safety
///
/// `data` must be null, or else `data_size` bytes must be readable there during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_trace_decoder_codeobj_load(
    handle: abi::Handle,
    load_id: u64,
    load_addr: u64,
    load_size: u64,
    data: *const c_void,
    data_size: u64,
) -> abi::Status {
    if data.is_null() || data_size == 0 || load_addr.checked_add(load_size).is_none() {
        return abi::INVALID_ARGUMENT;
    }
    // SAFETY: the caller vouches for the bytes.
    let elf = unsafe { slice::from_raw_parts(data.cast(), data_size as usize) };
    let load = Load { code_object: load_id, base: load_addr, size: load_size };
    guarded(|| {
        let object = LoadedObject::new(load, elf);
        change(handle, |decoder| {
            let Some(object) = object else { return abi::ERROR };
            decoder.code.insert(load_id, Arc::new(object));
            abi::SUCCESS
        })
    })
}

/// Forgets a code object. It is an error if none has `load_id`.
#[unsafe(no_mangle)]
pub extern "C" fn rocprof_trace_decoder_codeobj_unload(
    handle: abi::Handle,
    load_id: u64,
) -> abi::Status {
    change(handle, |decoder| match decoder.code.remove(&load_id) {
        Some(_) => abi::SUCCESS,
        None => abi::ERROR,
    })
}

/// Takes instructions from `callback`, or again from the loaded code objects if it is null.
///
/// # Safety
///
/// The callback must keep the contract of AMD's header when given `user`, until it is replaced.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_trace_decoder_set_isa_callback(
    handle: abi::Handle,
    callback: Option<abi::IsaCallback>,
    user: *mut c_void,
) -> abi::Status {
    change(handle, |decoder| {
        decoder.on_isa = callback.map(|callback| (callback, user.expose_provenance()));
        abi::SUCCESS
    })
}

/// Takes buffers from `callback`, or again from the arguments of each parse if it is null.
///
/// # Safety
///
/// The callback must keep the contract of AMD's header when given `user`, until it is replaced.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_trace_decoder_set_se_data_callback(
    handle: abi::Handle,
    callback: Option<abi::DataCallback>,
    user: *mut c_void,
) -> abi::Status {
    change(handle, |decoder| {
        decoder.on_data = callback.map(|callback| (callback, user.expose_provenance()));
        abi::SUCCESS
    })
}

/// Decodes the buffer of one shader engine, and passes the results to `on_records`.
///
/// # Safety
///
/// `data` must be null, or else `data_size` bytes must be readable there during the call.
/// `on_records` must keep the contract of AMD's header when given `user`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_trace_decoder_parse(
    handle: abi::Handle,
    data: *const c_void,
    data_size: u64,
    on_records: Option<abi::RecordCallback>,
    user: *mut c_void,
) -> abi::Status {
    let decoder = handles().decoders.get(&handle.handle).cloned();
    let (Some(decoder), Some(on_records)) = (decoder, on_records) else {
        return abi::INVALID_ARGUMENT;
    };
    // SAFETY: the caller vouches for its callback, as it did for the other two when it set them.
    let (records, isa, source) = unsafe {
        let user_at = ptr::with_exposed_provenance_mut;
        (
            RecordSink::new(on_records, user),
            decoder.on_isa.map(|(callback, user)| IsaSource::new(callback, user_at(user))),
            decoder.on_data.map(|(callback, user)| DataSource::new(callback, user_at(user))),
        )
    };
    guarded(|| {
        let loaded = LoadedCode::new(decoder.code.values().map(Arc::as_ref));
        let code: &dyn Code = match &isa {
            Some(isa) => isa,
            None => &loaded,
        };
        let mut parser = Parser::new(&records, code, loaded.target());
        if let Some(source) = &source {
            return parser.parse_all(source);
        }
        if data_size == 0 {
            return abi::SUCCESS;
        }
        if data.is_null() {
            return abi::INVALID_ARGUMENT;
        }
        // SAFETY: the caller vouches for the bytes.
        parser.parse(unsafe { slice::from_raw_parts(data.cast(), data_size as usize) })
    })
}

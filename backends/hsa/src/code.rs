//! The hooks that follow code objects from load to unload.

use std::ffi::c_char;
use std::slice;
use std::sync::{Arc, Mutex, Weak};

use wavetap_session::CodeLoad;

use crate::abi::{self, Agent, Executable, HSA_STATUS_SUCCESS, Status};
use crate::api::{Api, attribute, collect_in, text};
use crate::tool::Tool;

/// Copies the ELF at once: the program may free it as soon as this returns.
pub(crate) unsafe extern "C" fn load(
    executable: Executable,
    agent: Agent,
    reader: u64,
    options: *const c_char,
    loaded: *mut u64,
) -> Status {
    let (tool, mut handle) = (Tool::get(), 0);
    let api = &tool.backend.api;
    // SAFETY: these are the program's own arguments, and `loaded` is null or a place for a handle.
    let status = unsafe {
        let status = (api.core.hsa_executable_load_agent_code_object)(
            executable,
            agent,
            reader,
            options,
            &mut handle,
        );
        if let Some(loaded) = loaded.as_mut().filter(|_| status == HSA_STATUS_SUCCESS) {
            *loaded = handle;
        }
        status
    };
    if status == HSA_STATUS_SUCCESS {
        tool.observe(|| {
            let elf = copy_elf(api, handle)?;
            wavetap_session::lock(&tool.unfrozen).insert(handle, elf)
        });
    }
    status
}

pub(crate) unsafe extern "C" fn freeze(executable: Executable, options: *const c_char) -> Status {
    let tool = Tool::get();
    // SAFETY: these are the program's own arguments.
    let status = unsafe { (tool.backend.api.core.hsa_executable_freeze)(executable, options) };
    if status == HSA_STATUS_SUCCESS {
        tool.observe(|| {
            let kernels = kernels(&tool.backend.api, executable);
            let parts = code_objects(&tool.backend.api, executable).into_iter();
            let loads = parts.filter_map(|handle| describe(tool, handle, &kernels));
            let ids = loads.filter_map(|load| tool.session.code_loaded(load)).collect();
            wavetap_session::lock(&tool.executables).insert(executable, ids);
        });
    }
    status
}

pub(crate) unsafe extern "C" fn destroy(executable: Executable) -> Status {
    let tool = Tool::get();
    tool.observe(|| {
        let ids = wavetap_session::lock(&tool.executables).remove(&executable);
        match ids {
            Some(ids) => ids.into_iter().for_each(|id| tool.session.code_unloading(id)),
            None => code_objects(&tool.backend.api, executable)
                .into_iter()
                .for_each(|handle| drop(take_elf(tool, handle))),
        }
    });
    // SAFETY: this is the program's own argument.
    unsafe { (tool.backend.api.core.hsa_executable_destroy)(executable) }
}

fn code_objects(api: &Api, executable: Executable) -> Vec<u64> {
    let Some(iterate) = api.loader.iterate_loaded_code_objects else { return Vec::new() };
    // SAFETY: the runtime checks the handle, and `collect_in` passes a matching callback and data.
    collect_in(|visit, data| unsafe { iterate(executable, visit, data) })
}

/// Each kernel's descriptor address and name.
fn kernels(api: &Api, executable: Executable) -> Vec<(u64, String)> {
    let get_info = api.core.hsa_executable_symbol_get_info;
    // SAFETY: the symbol is the runtime's, and each attribute is read as its documented type.
    let kernel = |symbol| unsafe {
        let kind: u32 = attribute(get_info, symbol, abi::HSA_EXECUTABLE_SYMBOL_INFO_TYPE)?;
        (kind == abi::HSA_SYMBOL_KIND_KERNEL).then_some(())?;
        let length = attribute(get_info, symbol, abi::HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH)?;
        let name = text(get_info, symbol, abi::HSA_EXECUTABLE_SYMBOL_INFO_NAME, length)?;
        let descriptor =
            attribute(get_info, symbol, abi::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)?;
        Some((descriptor, name.strip_suffix(".kd").unwrap_or(&name).to_owned()))
    };
    // SAFETY: as in `code_objects`.
    let symbols = collect_in(|visit, data| unsafe {
        (api.core.hsa_executable_iterate_symbols)(executable, visit, data)
    });
    symbols.into_iter().filter_map(kernel).collect()
}

fn describe(tool: &Tool, handle: u64, kernels: &[(u64, String)]) -> Option<CodeLoad> {
    let api = &tool.backend.api;
    let elf = take_elf(tool, handle).or_else(|| copy_elf(api, handle))?;
    let base = number(api, handle, abi::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE)?;
    let size = number(api, handle, abi::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE)?;
    let uri_length =
        number(api, handle, abi::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI_LENGTH)? as u32;
    let (get_info, uri) = (
        api.loader.loaded_code_object_get_info?,
        abi::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI,
    );
    Some(CodeLoad {
        gpu: tool.backend.gpu_of(number(
            api,
            handle,
            abi::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT,
        )?)?,
        delta: number(api, handle, abi::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA)?,
        base,
        size,
        // SAFETY: the handle is the runtime's, and so is the length.
        uri: unsafe { text(get_info, handle, uri, uri_length) }?,
        elf,
        kernels: kernels
            .iter()
            .filter(|(address, _)| (base..base + size).contains(address))
            .cloned()
            .collect(),
    })
}

fn take_elf(tool: &Tool, handle: u64) -> Option<Arc<[u8]>> {
    wavetap_session::lock(&tool.unfrozen).remove(&handle)
}

fn copy_elf(api: &Api, handle: u64) -> Option<Arc<[u8]>> {
    let start = number(
        api,
        handle,
        abi::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE,
    )?;
    let size = number(
        api,
        handle,
        abi::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE,
    )?;
    // SAFETY: the loader has just read these bytes; it maps a file that it is given.
    let elf = (start != 0)
        .then(|| unsafe { slice::from_raw_parts(start as *const u8, size as usize) })?;
    Some(shared_copy(elf))
}

/// A program loads each library once for each GPU, and all those loads share one copy.
fn shared_copy(elf: &[u8]) -> Arc<[u8]> {
    static COPIES: Mutex<Vec<Weak<[u8]>>> = Mutex::new(Vec::new());
    let known: Vec<Arc<[u8]>> = {
        let mut copies = wavetap_session::lock(&COPIES);
        copies.retain(|copy| copy.strong_count() > 0);
        copies.iter().filter_map(Weak::upgrade).collect()
    };
    if let Some(same) = known.into_iter().find(|copy| **copy == *elf) {
        return same;
    }
    let copy: Arc<[u8]> = elf.into();
    wavetap_session::lock(&COPIES).push(Arc::downgrade(&copy));
    copy
}

/// An attribute of a loaded code object, of 32 or 64 bits.
fn number(api: &Api, handle: u64, name: u32) -> Option<u64> {
    // SAFETY: the handle is the runtime's, and every caller names a number or a handle.
    unsafe { attribute(api.loader.loaded_code_object_get_info?, handle, name) }
}

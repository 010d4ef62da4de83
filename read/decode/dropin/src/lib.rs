//! wavetap's decoder behind version 1 of AMD's decoder ABI.
//!
//! Under the name `librocprof-trace-decoder.so` it takes the place of AMD's library.

pub mod abi;
mod client;
mod records;
mod spare;

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use client::Client;
use records::Delivery;
use wavetap_decode::{AddressMap, Generation, decode};

/// Decodes each buffer that `on_data` gives, and passes the results to `on_records`.
///
/// # Safety
///
/// The callbacks must keep the contract of AMD's `rocprof_trace_decoder.h` when given `user`. In
/// particular, a buffer must stay readable until `on_data` is called again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_trace_decoder_parse_data(
    on_data: Option<abi::DataCallback>,
    on_records: Option<abi::RecordCallback>,
    on_isa: Option<abi::IsaCallback>,
    user: *mut c_void,
) -> abi::Status {
    let (Some(on_data), Some(on_records), Some(on_isa)) = (on_data, on_records, on_isa) else {
        return abi::INVALID_ARGUMENT;
    };
    // SAFETY: the caller vouches for the callbacks.
    let client = unsafe { Client::new(on_data, on_records, on_isa, user) };
    // rocprofv3 decodes inside the profiled process, which a panic must not end.
    catch_unwind(AssertUnwindSafe(|| parse(&client))).unwrap_or(abi::ERROR)
}

fn parse(client: &Client) -> abi::Status {
    let (mut delivery, mut first) = (Delivery::new(client), true);
    let mut parse_buffer = |bytes: &[u8]| {
        let generation = wavetap_decode::generation_of(bytes).ok()?;
        // AMD's decoder refuses a recorder's header with nothing after it.
        if generation == Generation::Gfx9 && bytes.len() == 8 {
            return None;
        }
        if std::mem::take(&mut first) {
            client.send_generation(generation);
        }
        decode(bytes, client, &AddressMap::default(), &mut delivery).ok()
    };
    loop {
        match client.with_next_buffer(&mut parse_buffer) {
            Some(Some(_)) => {}
            Some(None) => return abi::INVALID_SHADER_DATA,
            None => return abi::SUCCESS,
        }
    }
}

/// A static description of a warning.
#[unsafe(no_mangle)]
pub extern "C" fn rocprof_trace_decoder_get_info_string(info: abi::Info) -> *const c_char {
    match info {
        0 => c"NONE",
        abi::DATA_LOST => c"Data Lost: the GPU dropped tokens, or the trace is damaged.",
        abi::STITCH_INCOMPLETE => {
            c"Stitch Incomplete: some instructions were not found in the code."
        }
        abi::WAVE_INCOMPLETE => c"Wave incomplete: the trace ends before its last wave does.",
        _ => c"INFO_LAST",
    }
    .as_ptr()
}

/// The static name of a status, as AMD's header spells it.
#[unsafe(no_mangle)]
pub extern "C" fn rocprof_trace_decoder_get_status_string(status: abi::Status) -> *const c_char {
    match status {
        abi::SUCCESS => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_SUCCESS",
        abi::ERROR => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR",
        abi::OUT_OF_RESOURCES => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR_OUT_OF_RESOURCES",
        abi::INVALID_ARGUMENT => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR_INVALID_ARGUMENT",
        abi::INVALID_SHADER_DATA => {
            c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR_INVALID_SHADER_DATA"
        }
        _ => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_LAST",
    }
    .as_ptr()
}

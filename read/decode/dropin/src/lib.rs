//! wavetap's decoder behind AMD's decoder ABI: the one call of version 1, and the handles of version 2.
//!
//! Under the name `librocprof-trace-decoder.so` it takes the place of AMD's library.

pub mod abi;
mod client;
mod code;
mod dispatch;
mod handles;
mod records;
mod spare;

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use client::{DataSource, IsaSource, RecordSink};
pub use handles::*;
use records::Delivery;
use wavetap_decode::{AddressMap, Code, Generation, NotATrace, decode};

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
    let (source, records, isa) = unsafe {
        let source = DataSource::new(on_data, user);
        (source, RecordSink::new(on_records, user), IsaSource::new(on_isa, user))
    };
    guarded(|| Parser::new(&records, &isa, None).parse_all(&source))
}

/// rocprofv3 decodes inside the profiled process, which a panic must not end.
fn guarded(call: impl FnOnce() -> abi::Status) -> abi::Status {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or(abi::ERROR)
}

/// Decodes the buffers of one call.
struct Parser<'a> {
    records: &'a RecordSink,
    code: &'a dyn Code,
    target: Option<&'a str>,
    delivery: Delivery<'a>,
    has_sent_generation: bool,
}

impl<'a> Parser<'a> {
    fn new(records: &'a RecordSink, code: &'a dyn Code, target: Option<&'a str>) -> Self {
        Self { records, code, target, delivery: Delivery::new(records), has_sent_generation: false }
    }

    fn parse_all(&mut self, source: &DataSource) -> abi::Status {
        while let Some(status) = source.with_next_buffer(|bytes| self.parse(bytes)) {
            if status != abi::SUCCESS {
                return status;
            }
        }
        abi::SUCCESS
    }

    fn parse(&mut self, bytes: &[u8]) -> abi::Status {
        let generation = match wavetap_decode::generation_of(bytes) {
            // AMD's decoder refuses a recorder's header with nothing after it.
            Ok(Generation::Gfx9) if bytes.len() == 8 => return abi::INVALID_SHADER_DATA,
            Ok(generation) => generation,
            Err(NotATrace::NewerChip) => return abi::NOT_IMPLEMENTED,
            Err(_) => return abi::INVALID_SHADER_DATA,
        };
        if !std::mem::replace(&mut self.has_sent_generation, true) {
            self.records.send_generation(generation);
        }
        self.delivery.unit = dispatch::compute_unit(bytes, generation, self.target);
        match decode(bytes, self.code, &AddressMap::default(), &mut self.delivery) {
            Ok(_) => abi::SUCCESS,
            Err(_) => abi::INVALID_SHADER_DATA,
        }
    }
}

/// Stores the release of AMD's decoder whose calls this library has.
#[unsafe(no_mangle)]
pub extern "C" fn rocprof_trace_decoder_get_version(
    version: Option<&mut MaybeUninit<abi::Version>>,
) -> abi::Status {
    let Some(version) = version else { return abi::INVALID_ARGUMENT };
    let size = size_of::<abi::Version>() as u64;
    version.write(abi::Version { size, major: 0, minor: 2, patch: 2 });
    abi::SUCCESS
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
        abi::NOT_IMPLEMENTED => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR_NOT_IMPLEMENTED",
        _ => c"ROCPROFILER_THREAD_TRACE_DECODER_STATUS_LAST",
    }
    .as_ptr()
}

//! Calls a decoder through version 1 of AMD's ABI.

use std::ffi::{c_char, c_void};
use std::path::Path;
use std::{ptr, slice};

use wavetap_decode::Pc;

use crate::{Listing, Record, Transcript, WaveRecord, abi};

/// A decoder with AMD's ABI: ours, or one in a shared library.
pub struct Library {
    parse: abi::ParseData,
    _loaded: Option<libloading::Library>,
}

struct Call<'a> {
    unread: &'a [u8],
    listing: &'a Listing,
    /// `None` if the records are only counted.
    records: Option<Vec<Record>>,
    instructions: u64,
}

impl Library {
    /// wavetap's drop-in library, linked into this program.
    pub fn ours() -> Self {
        Self { parse: rocprof_trace_decoder::rocprof_trace_decoder_parse_data, _loaded: None }
    }

    /// Loads, and so runs, the library at `path`.
    pub fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the developer names a library with this ABI, and `_loaded` keeps it mapped.
        unsafe {
            let library = libloading::Library::new(path)?;
            let parse = *library.get::<abi::ParseData>("rocprof_trace_decoder_parse_data")?;
            Ok(Self { parse, _loaded: Some(library) })
        }
    }

    /// Decodes one buffer and keeps every record.
    pub fn transcript(&self, bytes: &[u8], listing: &Listing) -> Transcript {
        let mut call = Call { unread: bytes, listing, records: Some(Vec::new()), instructions: 0 };
        let status = self.run(&mut call);
        Transcript { status, records: call.records.unwrap_or_default() }
    }

    /// Decodes one buffer with callbacks that only count the instructions.
    pub fn count(&self, bytes: &[u8], listing: &Listing) -> u64 {
        let mut call = Call { unread: bytes, listing, records: None, instructions: 0 };
        self.run(&mut call);
        call.instructions
    }

    fn run(&self, call: &mut Call) -> abi::Status {
        let user = ptr::from_mut(call).cast();
        // SAFETY: the three callbacks take `user` for the `Call` that it is.
        unsafe { (self.parse)(Some(on_data), Some(on_records), Some(on_isa), user) }
    }
}

unsafe extern "C" fn on_data(buffer: *mut *mut u8, size: *mut u64, user: *mut c_void) -> u64 {
    // SAFETY: `user` comes from `run`, and the library passes two writable places.
    unsafe {
        let bytes = std::mem::take(&mut (*user.cast::<Call>()).unread);
        (*buffer, *size) = (bytes.as_ptr().cast_mut(), bytes.len() as u64);
        *size
    }
}

unsafe extern "C" fn on_isa(
    room: *mut c_char,
    instruction_bytes: *mut u64,
    text_bytes: *mut u64,
    pc: abi::Pc,
    user: *mut c_void,
) -> abi::Status {
    let pc = Pc { code_object: pc.code_object_id, address: pc.address };
    // SAFETY: `user` comes from `run`, and `room` has the `*text_bytes` bytes checked here.
    unsafe {
        let Some((size, text)) = (*user.cast::<Call>()).listing.get(pc) else {
            return abi::INVALID_ARGUMENT;
        };
        if text_bytes.replace(text.len() as u64) < text.len() as u64 {
            return abi::OUT_OF_RESOURCES;
        }
        ptr::copy_nonoverlapping(text.as_ptr(), room.cast(), text.len());
        *instruction_bytes = size.into();
    }
    abi::SUCCESS
}

unsafe extern "C" fn on_records(
    kind: abi::RecordType,
    first: *mut c_void,
    count: u64,
    user: *mut c_void,
) -> abi::Status {
    // SAFETY: `user` comes from `run`, and `kind` says what the `count` records at `first` are.
    unsafe {
        let call = &mut *user.cast::<Call>();
        let waves = if kind == abi::WAVE { array::<abi::Wave>(first, count) } else { &[] };
        call.instructions += waves.iter().map(|wave| wave.instructions_size).sum::<u64>();
        let Some(records) = &mut call.records else { return abi::SUCCESS };
        macro_rules! keep {
            ($wrap:expr) => {
                records.extend(array(first, count).iter().copied().map($wrap))
            };
        }
        match kind {
            abi::GFXIP => records.push(Record::Generation(first.addr())),
            abi::OCCUPANCY => keep!(|event: abi::Occupancy| {
                Record::Occupancy(abi::Occupancy { reserved: 0, start: event.start & 1, ..event })
            }),
            abi::PERFEVENT => keep!(Record::PerfEvent),
            abi::INFO => keep!(Record::Info),
            abi::SHADERDATA => keep!(Record::ShaderData),
            abi::REALTIME => keep!(Record::Realtime),
            abi::RT_FREQUENCY => keep!(Record::Frequency),
            abi::INST_OTHER_SIMD => keep!(Record::OtherSimd),
            abi::WAVE => keep!(|wave: abi::Wave| Record::Wave(WaveRecord {
                place: [wave.cu, wave.simd, wave.wave_id],
                contexts: wave.contexts,
                begin: wave.begin_time,
                end: wave.end_time,
                instructions: array(wave.instructions.cast(), wave.instructions_size).to_vec(),
                states: array(wave.timeline.cast(), wave.timeline_size).to_vec(),
            })),
            _ => {}
        }
    }
    abi::SUCCESS
}

/// # Safety
///
/// Unless `count` is 0, that many values must lie at `first` for as long as the result is used.
unsafe fn array<'a, T>(first: *const c_void, count: u64) -> &'a [T] {
    // SAFETY: see above.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(first.cast(), count as usize) } }
}

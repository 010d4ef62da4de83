//! The calls that `wavetap_api::Profiler` needs beside those of the header. They are not for C.

use std::ffi::c_char;
use std::os::unix::ffi::OsStrExt;

use wavetap_api::Options;

use crate::{Error, Process, answer, place, read_text, wavetap_status};

/// Like `wavetap_context_create`, with the JSON of an [`Options`].
///
/// # Safety
///
/// `options` is null or a C string, and `context` is null or writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn wavetap_rust_context_create(
    options: *const c_char,
    keeps_capture: bool,
    context: *mut u64,
) -> wavetap_status {
    answer(|| {
        // SAFETY: as the caller says.
        let (json, context) = unsafe { (read_text(options).unwrap_or_default(), place(context)?) };
        let options: Options =
            serde_json::from_str(&json).map_err(|error| Error::Text(error.to_string()))?;
        Process::addressed(|process| {
            process.check_in_time()?;
            let mut profiler = process.profiler.clone();
            if !keeps_capture {
                profiler = profiler.keeping_no_capture();
            }
            *context = process.contexts.insert(profiler.context(options)?.into())?;
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn wavetap_rust_has_all_its_frames(context: u64) -> bool {
    let mut has_all = false;
    answer(|| {
        has_all = Process::addressed(|process| process.contexts.get(context))?.has_all_its_frames();
        Ok(())
    });
    has_all
}

/// Copies the capture's path, and gives its length. That is 0 if it has none, or does not fit.
///
/// # Safety
///
/// `buffer` has `room` writable bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn wavetap_rust_capture_path(buffer: *mut u8, room: usize) -> usize {
    let mut length = 0;
    answer(|| {
        let path = Process::addressed(|process| Ok(process.profiler.capture_path()))?;
        let path = path.unwrap_or_default();
        let bytes = path.as_os_str().as_bytes();
        if bytes.len() <= room {
            // SAFETY: as the caller says, and the path fits.
            unsafe { buffer.copy_from(bytes.as_ptr(), bytes.len()) };
            length = bytes.len();
        }
        Ok(())
    });
    length
}

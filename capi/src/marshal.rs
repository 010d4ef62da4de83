//! Reads and writes what C callers point to.
//!
//! A struct that crosses the boundary begins with its size as a `u32`, so that it can grow: the
//! fields that one side lacks count as zero.

use std::ffi::{CStr, CString, c_char};
use std::{mem, ptr, slice};

use crate::Error;

/// Null gives all zeros.
///
/// # Safety
///
/// `given` is null or has as many bytes as its size says. Any bytes are a valid `T`.
pub unsafe fn read_sized<T>(given: *const T) -> Result<T, Error> {
    // SAFETY: as the caller says; no more than `size` bytes are read.
    unsafe {
        let mut value: T = mem::zeroed();
        if !given.is_null() {
            let size = size_at(given)?;
            let bytes = slice::from_raw_parts(given.cast::<u8>(), size);
            let (known, newer) = bytes.split_at(size.min(size_of::<T>()));
            if newer.iter().any(|&byte| byte != 0) {
                return Err(Error::Argument("the options use a field that this release lacks"));
            }
            ptr::from_mut(&mut value).cast::<u8>().copy_from(known.as_ptr(), known.len());
        }
        Ok(value)
    }
}

/// Writes all of `value` but its size, as far as the caller's struct has room.
///
/// # Safety
///
/// `place` is null or has as many writable bytes as its size says.
pub unsafe fn write_sized<T>(place: *mut T, value: T) -> Result<(), Error> {
    if place.is_null() {
        return Err(NO_PLACE);
    }
    // SAFETY: as the caller says; no more than `size` bytes are written.
    unsafe {
        let size = size_at(place)?;
        place.cast::<u8>().write_bytes(0, size);
        place.cast::<u8>().copy_from(ptr::from_ref(&value).cast(), size.min(size_of::<T>()));
        place.cast::<u32>().write(size as u32);
    }
    Ok(())
}

/// # Safety
///
/// `pointer` is null, or writable and not otherwise used while the result lives.
pub unsafe fn place<'a, T>(pointer: *mut T) -> Result<&'a mut T, Error> {
    // SAFETY: as the caller says.
    unsafe { pointer.as_mut() }.ok_or(NO_PLACE)
}

/// # Safety
///
/// `text` is null or a C string.
pub unsafe fn read_text(text: *const c_char) -> Option<String> {
    // SAFETY: as the caller says.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

const NO_PLACE: Error = Error::Argument("the place for the answer is null");

/// A size that was left uninitialised is likely to be above this.
const LARGEST_STRUCT: usize = 4096;

/// # Safety
///
/// `sized` points to a readable `u32`.
unsafe fn size_at<T>(sized: *const T) -> Result<usize, Error> {
    // SAFETY: as the caller says.
    let size = unsafe { sized.cast::<u32>().read() } as usize;
    if (1..=LARGEST_STRUCT).contains(&size) && size.is_multiple_of(size_of::<u64>()) {
        return Ok(size);
    }
    Err(Error::Argument("the struct's size must be set to its sizeof"))
}

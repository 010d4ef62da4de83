//! Reaches the argument of an ioctl, and the arrays that the argument points to.

use std::ffi::c_void;
use std::{ptr, slice};

use wavetap_kfd_abi::{Plain, Pointer, Request};

use crate::Errno;

/// No argument that the simulator knows is longer, unless an array follows it.
const LONGEST_ARGUMENT_BYTES: usize = 128;

/// One ioctl in progress.
///
/// Like the real driver, it works on a copy of the argument that is padded with zeros, since an
/// older program sends a shorter one. Dropping it copies the answer back, also after an error.
pub struct Call {
    request: Request,
    argument: *mut c_void,
    copy: Vec<u64>,
}

impl Call {
    /// # Safety
    ///
    /// `argument` has the size that `request` encodes, and each pointer in it is valid for the
    /// count beside it, all for the life of the call.
    pub unsafe fn new(request: Request, argument: *mut c_void) -> Result<Self, Errno> {
        let bytes = request.argument_bytes();
        if argument.is_null() {
            return Err(libc::EFAULT);
        }
        let mut copy = vec![0u64; bytes.max(LONGEST_ARGUMENT_BYTES).div_ceil(8)];
        if request.copies_to_driver() {
            // SAFETY: the caller vouches for the source, and the copy is at least as long.
            unsafe { ptr::copy_nonoverlapping(argument, copy.as_mut_ptr().cast(), bytes) };
        }
        Ok(Self { request, argument, copy })
    }

    /// Finds the request among `known` by its number alone, as the real driver does.
    pub fn request_among(&self, known: &[(&str, Request)]) -> Option<Request> {
        let mut requests = known.iter().map(|&(_, request)| request);
        requests.find(|request| request.number() == self.request.number())
    }

    pub fn arguments<T: Plain>(&mut self) -> &mut T {
        const { assert!(size_of::<T>() <= LONGEST_ARGUMENT_BYTES && align_of::<T>() <= 8) };
        // SAFETY: the copy is long enough and aligned, and any bytes are a valid `T`.
        unsafe { &mut *self.copy.as_mut_ptr().cast() }
    }

    /// The `count` items that follow an argument of type `Head`.
    pub fn array_after<Head, T: Plain>(&mut self, count: u32) -> Result<&mut [T], Errno> {
        const { assert!(size_of::<Head>().is_multiple_of(8) && align_of::<T>() <= 8) };
        let count = count as usize;
        if size_of::<Head>() + count * size_of::<T>() > self.request.argument_bytes() {
            return Err(libc::EINVAL);
        }
        let first = self.copy[size_of::<Head>() / 8..].as_mut_ptr();
        // SAFETY: the items lie within the copy and are aligned, and any bytes are a valid `T`.
        Ok(unsafe { slice::from_raw_parts_mut(first.cast(), count) })
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.request.copies_from_driver() {
            let bytes = self.request.argument_bytes();
            // SAFETY: by the contract of `new`.
            unsafe { ptr::copy_nonoverlapping(self.copy.as_ptr().cast(), self.argument, bytes) };
        }
    }
}

/// Follows a pointer in the argument of a [`Call`]. This crate makes no other [`Pointer`].
pub trait Items<T> {
    /// `count` is the one that the argument gives for this pointer. Null gives no items.
    fn items(&mut self, count: impl Into<u64>) -> &mut [T];

    /// Copies as much of `value` as fits in `room` bytes, `offset` bytes into the array.
    fn write_cut(&mut self, offset: usize, value: &T, room: usize);
}

impl<T: Plain> Items<T> for Pointer<T> {
    fn items(&mut self, count: impl Into<u64>) -> &mut [T] {
        if self.address().is_null() {
            return &mut [];
        }
        // SAFETY: by the contract of `Call::new`.
        unsafe { slice::from_raw_parts_mut(self.address(), count.into() as usize) }
    }

    fn write_cut(&mut self, offset: usize, value: &T, room: usize) {
        if self.address().is_null() {
            return;
        }
        let (from, to) = (ptr::from_ref(value).cast::<u8>(), self.address().cast::<u8>());
        // SAFETY: by the contract of `Call::new`, the program has room for these bytes.
        unsafe { ptr::copy_nonoverlapping(from, to.add(offset), room.min(size_of::<T>())) };
    }
}

//! The host memory behind GPU buffers.

use std::ffi::{c_int, c_void};
use std::{io, ptr};

use crate::Errno;

/// Zeroed memory that costs nothing until it is touched, and that the runtime can map too.
///
/// It is anonymous and no file, so that a limit on file sizes does not reach it.
#[derive(Debug)]
pub struct Mapping {
    address: usize,
    bytes: usize,
}

impl Mapping {
    pub fn new(bytes: usize) -> Result<Self, Errno> {
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let address =
            checked(unsafe { libc::mmap(ptr::null_mut(), bytes, protection, flags, -1, 0) })?;
        // SAFETY: the range is the new mapping. The real driver's memory is not inherited either.
        unsafe { libc::madvise(address, bytes, libc::MADV_DONTFORK) };
        Ok(Self { address: address as usize, bytes })
    }

    pub fn address(&self) -> usize {
        self.address
    }

    /// Maps the first `bytes` a second time.
    ///
    /// # Safety
    ///
    /// Whatever lies at `fixed` is replaced, as by `MAP_FIXED`.
    pub unsafe fn share(
        &self,
        fixed: Option<*mut c_void>,
        bytes: usize,
        protection: c_int,
    ) -> Result<*mut c_void, Errno> {
        if bytes > self.bytes {
            return Err(libc::EINVAL);
        }
        let flags = libc::MREMAP_MAYMOVE | fixed.map_or(0, |_| libc::MREMAP_FIXED);
        let (source, target) = (self.address as *mut c_void, fixed.unwrap_or_default());
        // SAFETY: an old size of 0 leaves the source in place, and the caller gave up the target.
        unsafe {
            let copy = checked(libc::mremap(source, 0, bytes, flags, target))?;
            // Not through our own `mprotect`, which takes the lock that the caller holds.
            libc::syscall(libc::SYS_mprotect, copy, bytes, i64::from(protection));
            Ok(copy)
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this value owns the range. The runtime's own mappings of it stay.
        unsafe { libc::munmap(self.address as *mut c_void, self.bytes) };
    }
}

fn checked(address: *mut c_void) -> Result<*mut c_void, Errno> {
    if address == libc::MAP_FAILED {
        return Err(io::Error::last_os_error().raw_os_error().unwrap_or(libc::ENOMEM));
    }
    Ok(address)
}

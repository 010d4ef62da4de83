//! Tells the loaded libraries apart.

use std::ffi::c_void;
use std::mem::MaybeUninit;

/// Whether the two addresses lie in one library.
pub fn same_library(one: *const c_void, other: *const c_void) -> bool {
    let base = |function: *const c_void| {
        let mut info = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` fills `info` when it returns nonzero.
        unsafe {
            (libc::dladdr(function, info.as_mut_ptr()) != 0).then(|| info.assume_init().dli_fbase)
        }
    };
    base(one) == base(other)
}

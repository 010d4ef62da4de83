//! What the host may do with its own pages, which bounds what a GPU may do with them once pinned.

use std::fs;
use std::ops::Range;

/// The readable parts of `range`, each with whether it is writable too.
pub fn accessible(range: Range<u64>) -> Vec<(Range<u64>, bool)> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let part = |line: &str| {
        let (start, rest) = line.split_once('-')?;
        let (end, access) = rest.split_once(' ')?;
        let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).ok());
        let part = start?.max(range.start)..end?.min(range.end);
        (!part.is_empty() && access.starts_with('r')).then(|| (part, access.starts_with("rw")))
    };
    String::from_utf8_lossy(&maps).lines().filter_map(part).collect()
}

/// Whether the host has something mapped at every page of `range`, whatever its protection.
pub fn is_mapped(range: &Range<u64>) -> bool {
    let bytes = (range.end - range.start) as usize;
    // SAFETY: with `MS_ASYNC` this does nothing but fail on a page that is not mapped.
    unsafe { libc::msync(range.start as *mut libc::c_void, bytes, libc::MS_ASYNC) == 0 }
}

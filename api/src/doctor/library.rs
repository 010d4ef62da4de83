//! Finds ROCm's libraries where a program would.

use std::env;
use std::path::PathBuf;

use libloading::Library;

/// The first of `names` that loads: from the loader's path, `ROCM_PATH` or `/opt/rocm`.
pub fn open(names: &[&str]) -> Option<(Library, PathBuf)> {
    let prefixes = env::var_os("ROCM_PATH").into_iter().chain(["/opt/rocm".into()]);
    let folders = [PathBuf::new()]
        .into_iter()
        .chain(prefixes.map(|prefix| PathBuf::from(prefix).join("lib")));
    let mut paths = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    // SAFETY: these are the libraries that any GPU program loads, with the same initialisers.
    paths.find_map(|path| Some((unsafe { Library::new(&path) }.ok()?, path)))
}

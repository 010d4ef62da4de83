//! The source files that debug information names.

use std::fs;
use std::path::Path;

use wavetap_analysis::Image;

/// A capture may come from anyone and name any path, and exports get passed on. So only files
/// that are named as source code are copied into one.
const ENDINGS: &str =
    "hip cpp cc cxx c h hpp hh hxx cu cuh cl inc inl ipp tpp py s asm ll mlir f90 jl rs mojo";
const MAX_BYTES: u64 = 4 << 20;

/// The path and line of each frame of an instruction's source, the innermost first.
pub fn frames(source: &str) -> impl Iterator<Item = (&str, u32)> {
    source.split(" -> ").filter_map(|frame| {
        let (path, line) = frame.rsplit_once(':')?;
        Some((path, line.parse().ok()?))
    })
}

/// The contents of the source file at `path`, if `image` or this machine has it.
pub fn read(image: &Image, path: &str) -> Option<Vec<u8>> {
    let embedded = image.embedded_source(path).filter(|text| text.len() as u64 <= MAX_BYTES);
    embedded.map(<[u8]>::to_vec).or_else(|| read_file(path))
}

fn read_file(path: &str) -> Option<Vec<u8>> {
    let path = Path::new(path).canonicalize().ok()?;
    let ending = path.extension()?;
    let is_source = ENDINGS.split(' ').any(|known| ending.eq_ignore_ascii_case(known));
    path.metadata().ok().filter(|file| is_source && file.is_file() && file.len() <= MAX_BYTES)?;
    fs::read(path).ok()
}

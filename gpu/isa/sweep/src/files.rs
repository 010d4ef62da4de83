//! Finds the code objects under a path.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;
use wavetap_codeobj::{CodeObject, Error, find_code_objects};

/// How a 64-bit ELF file, an offload bundle and a compressed bundle begin.
const MAGICS: [&[u8]; 3] = [b"\x7fELF\x02\x01", b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"];

/// Calls `visit` with each code object in the file or folder at `path`, and with its file.
///
/// A file that should hold code and cannot be read is an error, since nothing vouches for its code.
/// Links within a folder are not followed, so a library is read under one name only.
pub fn for_each_code_object(
    path: &Path,
    mut visit: impl FnMut(&Path, &CodeObject) -> Result<()>,
) -> Result<()> {
    for entry in WalkDir::new(path).sort_by_file_name() {
        let entry = entry?;
        // The path itself may be a link, and the user then means its target.
        let is_file = entry.file_type().is_file() || entry.depth() == 0 && path.is_file();
        if is_file {
            let file = entry.path();
            visit_file(file, &mut visit)
                .with_context(|| format!("cannot sweep {}", file.display()))?;
        }
    }
    Ok(())
}

fn visit_file(file: &Path, visit: &mut impl FnMut(&Path, &CodeObject) -> Result<()>) -> Result<()> {
    let mut start = Vec::new();
    File::open(file)?.take(32).read_to_end(&mut start)?;
    if !MAGICS.iter().any(|magic| start.starts_with(magic)) {
        return Ok(());
    }
    let bytes = fs::read(file)?;
    let objects = match find_code_objects(&bytes) {
        Err(Error::NoCode) => return Ok(()),
        found => found?,
    };
    for object in objects {
        visit(file, &CodeObject::parse(&object.elf)?)?;
    }
    Ok(())
}

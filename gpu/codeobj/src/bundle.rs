//! Code objects inside offload bundles and host executables.
//!
//! The layout is that of clang's "Clang Offload Bundler" page.

use std::borrow::Cow;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use crate::{CodeObject, Error, compressed};

/// A code object found in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Embedded<'a> {
    /// Such as `gfx942`.
    pub target: Option<&'static str>,
    /// A part of the file, unless it was compressed.
    pub elf: Cow<'a, [u8]>,
}

const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// Every AMD GPU code object in `file`: a code object itself, an offload bundle, or a host
/// executable or library built from HIP.
pub fn find_code_objects(file: &[u8]) -> Result<Vec<Embedded<'_>>, Error> {
    let found = if file.starts_with(BUNDLE_MAGIC) || file.starts_with(compressed::MAGIC) {
        unbundle_all(file)?
    } else {
        match CodeObject::parse(file) {
            Ok(object) => vec![Embedded { target: object.target(), elf: file.into() }],
            Err(Error::NotAmdGpu { .. }) => {
                let host = ElfFile64::<LittleEndian>::parse(file)?;
                unbundle_all(host.section_by_name(".hip_fatbin").ok_or(Error::NoCode)?.data()?)?
            }
            Err(error) => return Err(error),
        }
    };
    if found.is_empty() { Err(Error::NoCode) } else { Ok(found) }
}

/// The linker joins one bundle for each source file, with zeros between them.
fn unbundle_all(bytes: &[u8]) -> Result<Vec<Embedded<'_>>, Error> {
    let (mut found, mut offset, mut allowance) = (Vec::new(), 0, compressed::MAX_BYTES);
    while let Some(padding) = bytes[offset..].iter().position(|&byte| byte != 0) {
        offset += padding;
        if bytes[offset..].starts_with(compressed::MAGIC) {
            let (bundle, length) = compressed::unpack(bytes, offset, &mut allowance)?;
            let mut inside = Vec::new();
            unbundle(&bundle, &mut inside).ok_or(Error::Bundle { offset })?;
            let own =
                |it: Embedded| Embedded { target: it.target, elf: it.elf.into_owned().into() };
            found.extend(inside.into_iter().map(own));
            offset += length;
            continue;
        }
        offset += unbundle(&bytes[offset..], &mut found).ok_or(Error::Bundle { offset })?;
    }
    Ok(found)
}

/// Adds the GPU entries of the bundle that starts `bundle`, and gives its length.
fn unbundle<'a>(bundle: &'a [u8], found: &mut Vec<Embedded<'a>>) -> Option<usize> {
    let mut table = bundle.strip_prefix(BUNDLE_MAGIC)?;
    let (mut end, mut claimed) = (0, 0usize);
    for _ in 0..take_length(&mut table)? {
        let (offset, size) = (take_length(&mut table)?, take_length(&mut table)?);
        let id_length = take_length(&mut table)?;
        let id = table.split_off(..id_length)?;
        let elf = bundle.get(offset..)?.get(..size)?;
        // Entries do not overlap, which bounds the parsing by the size of the file.
        claimed = claimed.checked_add(size).filter(|&claimed| claimed <= bundle.len())?;
        end = end.max(offset + size);
        if size > 0 && !id.starts_with(b"host-") {
            // An entry may also be bitcode or SPIR-V.
            found.extend(
                CodeObject::parse(elf).map(|o| Embedded { target: o.target(), elf: elf.into() }),
            );
        }
    }
    Some(end.max(bundle.len() - table.len()))
}

fn take_length(bytes: &mut &[u8]) -> Option<usize> {
    u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?).try_into().ok()
}

//! Removes the names of the builder's folders from a copy of a code object.

use std::cmp::Reverse;
use std::collections::BTreeSet;

/// Overwrites each of `folders` wherever it appears in `bytes`.
///
/// A folder becomes a numbered name of the same length, such as `/2______`. So no offset moves,
/// and files of one name in different folders stay apart.
pub fn hide_folders(bytes: &mut [u8], folders: &BTreeSet<&[u8]>) {
    // A shorter name, or one without a slash, could also be part of a symbol or of a number.
    const SHORTEST: usize = 5;
    let mut replacements = Vec::new();
    for &folder in folders {
        if folder.len() < SHORTEST || !folder.contains(&b'/') {
            continue;
        }
        let root = if folder.starts_with(b"/") { "/" } else { "" };
        let mut name = format!("{root}{}", replacements.len() + 1).into_bytes();
        name.resize(folder.len(), b'_');
        if folder.ends_with(b"/") {
            name[folder.len() - 1] = b'/';
        }
        replacements.push((folder, name));
    }
    replacements.sort_by_key(|(folder, _)| Reverse(folder.len()));
    let first_bytes: BTreeSet<u8> = replacements.iter().map(|(folder, _)| folder[0]).collect();
    if first_bytes.is_empty() {
        return;
    }
    for at in 0..bytes.len() {
        let rest = &mut bytes[at..];
        if first_bytes.contains(&rest[0])
            && let Some((_, name)) = replacements.iter().find(|(it, _)| rest.starts_with(it))
        {
            rest[..name.len()].copy_from_slice(name);
        }
    }
}

//! Names that fit on a line of text. JSON and CSV always hold the whole name.
//!
//! A long name first loses its parameters and its return type. If it is still too long, it keeps
//! its beginning and the words at which it differs from the other names, and `…` stands for the
//! rest. It then ends in a tag such as `#3fa9c1`, which is a hash of the name. The tag makes every
//! shortened name distinct, and lets a [`KernelPattern`](super::KernelPattern) that was copied
//! from a report select exactly one name.

use std::collections::HashMap;
use std::ops::Range;

use twox_hash::XxHash64;

use super::without_signature;

/// No shortened name has more characters than this.
const LONGEST: usize = 100;
/// The words that tell names apart leave at least this much of the beginning.
const SHORTEST_BEGINNING: usize = 32;
/// How far a word extends on each side of the byte at which two names differ.
const WORD_REACH: usize = 12;
/// No more words than this could fit.
const MOST_WORDS: usize = 24;

pub(super) const GAP: char = '…';
pub(super) const TAG_MARK: char = '#';
pub(super) const TAG_DIGITS: usize = 6;

/// A demangled name in at most 100 characters. For names that appear together, use [`shorten_all`].
pub fn shorten(name: &str) -> String {
    shorten_all(&[name]).remove(0)
}

/// Each of the demangled `names` in at most 100 characters, in the same order. Different names stay
/// different, and equal names stay equal.
pub fn shorten_all(names: &[impl AsRef<str>]) -> Vec<String> {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    let mut overloads: HashMap<&str, usize> = HashMap::new();
    for name in sorted_once(&names) {
        *overloads.entry(without_signature(name)).or_default() += 1;
    }
    // The parameters are needed only where nothing else tells two names apart.
    let essential = |name| {
        let bare = without_signature(name);
        if overloads[bare] == 1 { bare } else { name }
    };
    let all = sorted_once(&names.iter().map(|&name| essential(name)).collect::<Vec<_>>());

    let mut shortened = Vec::new();
    for &name in &names {
        shortened.push(if name.len() <= LONGEST {
            name.to_owned()
        } else if essential(name).len() <= LONGEST {
            essential(name).to_owned()
        } else {
            elide(essential(name), &all)
        });
    }
    shortened
}

pub(super) fn tag(name: &str) -> String {
    let hash = XxHash64::oneshot(0, name.as_bytes());
    format!("{:0TAG_DIGITS$x}", hash >> (64 - 4 * TAG_DIGITS))
}

fn sorted_once<'a>(names: &[&'a str]) -> Vec<&'a str> {
    let mut sorted = names.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    sorted
}

/// `all` is sorted, and has `name` in it.
fn elide(name: &str, all: &[&str]) -> String {
    // The name ends in a gap, the mark and the tag.
    let mut room = LONGEST - 2 - TAG_DIGITS - SHORTEST_BEGINNING;
    let mut words = Vec::new();
    for position in branch_points(name, all) {
        let word = word_at(name, position);
        if word.end > SHORTEST_BEGINNING && word.len() < room && words.last() != Some(&word) {
            room -= word.len() + 1;
            words.push(word);
        }
    }
    let mut written = name.floor_char_boundary(SHORTEST_BEGINNING + room);
    let mut text = name[..written].to_owned();
    for word in words {
        if word.start > written {
            text.push(GAP);
        }
        if word.end > written {
            text.push_str(&name[word.start.max(written)..word.end]);
            written = word.end;
        }
    }
    if written < name.len() {
        text.push(GAP);
    }
    format!("{text}{TAG_MARK}{}", tag(name))
}

/// Each position at which `name` first differs from some other name of `all`, in rising order.
fn branch_points(name: &str, mut all: &[&str]) -> Vec<usize> {
    let mut positions = Vec::new();
    // In a sorted list, what the first and the last name have in common is common to all.
    while let [first, .., last] = all
        && positions.len() < MOST_WORDS
    {
        let position = first.bytes().zip(last.bytes()).take_while(|(a, b)| a == b).count();
        let own = name.as_bytes().get(position);
        let start = all.partition_point(|other| other.as_bytes().get(position) < own);
        let end = all.partition_point(|other| other.as_bytes().get(position) <= own);
        all = &all[start..end];
        positions.push(position);
    }
    positions
}

/// The letters and digits around `position`. Tensile joins its parameters with `_`, so that
/// character divides words.
fn word_at(name: &str, position: usize) -> Range<usize> {
    let (before, after) = name.as_bytes().split_at(position);
    let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric();
    let back = before.iter().rev().take(WORD_REACH).take_while(is_in_word).count();
    let forward = after.iter().take(WORD_REACH).take_while(is_in_word).count();
    name.floor_char_boundary(position - back)..name.ceil_char_boundary(position + forward.max(1))
}

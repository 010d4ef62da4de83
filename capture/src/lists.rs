//! Lists of records that stay in their file until they are needed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use crate::chunk::{self, HEADER_LEN, Header};
use crate::{Bytes, Dispatch};

/// The records of one kind, of which a long run has millions.
///
/// [`Self::stream`] reads one at a time. Using this as a `Vec` reads them all, and keeps them.
#[derive(Clone)]
pub struct Records<T> {
    shelf: Option<Shelf<T>>,
    all: OnceLock<Vec<T>>,
}

/// The dispatches of a process, by id.
///
/// [`Self::find`] reads one. Using this as a map reads them all, and keeps them.
#[derive(Clone, Default)]
pub struct Dispatches {
    /// In the order of the file, in which ids rarely go back.
    stored: Records<Dispatch>,
    /// By id, the position in `stored`.
    positions: Vec<(u64, usize)>,
    all: OnceLock<BTreeMap<u64, Dispatch>>,
}

/// Where a reader found a record's chunk.
#[derive(Clone, Copy)]
pub(crate) struct Found<'a> {
    pub file: &'a Bytes,
    pub at: u64,
    /// It is the index's copy, and so follows the offset of the original.
    pub is_copy: bool,
}

/// Gives the records in a chunk's JSON, given the file and the offset of the next chunk.
pub(crate) type Parse<T> = fn(&[u8], &Bytes, u64) -> Option<Vec<T>>;

#[derive(Clone)]
struct Shelf<T> {
    file: Bytes,
    are_copies: bool,
    parse: Parse<T>,
    chunks: Vec<u64>,
    len: usize,
}

impl<T: Clone> Records<T> {
    pub fn len(&self) -> usize {
        self.unread().map_or_else(|| self.deref().len(), |shelf| shelf.len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each record in turn, in memory that does not grow with their number.
    pub fn stream(&self) -> impl Iterator<Item = Cow<'_, T>> {
        let stored = self.unread().into_iter().flat_map(Shelf::records).map(Cow::Owned);
        let is_stored = self.unread().is_some();
        stored.chain(self.all.get().filter(|_| !is_stored).into_iter().flatten().map(Cow::Borrowed))
    }

    /// Notes a chunk that is known to parse, and to hold `count` records.
    pub(crate) fn shelve(&mut self, found: Found, count: usize, parse: Parse<T>) {
        let shelf = self.shelf.get_or_insert_with(|| {
            let (file, are_copies) = (found.file.clone(), found.is_copy);
            Shelf { file, are_copies, parse, chunks: Vec::new(), len: 0 }
        });
        shelf.chunks.push(found.at);
        shelf.len += count;
    }

    fn unread(&self) -> Option<&Shelf<T>> {
        self.shelf.as_ref().filter(|_| self.all.get().is_none())
    }
}

impl<T> Shelf<T> {
    fn records(&self) -> impl Iterator<Item = T> {
        self.chunks.iter().filter_map(|&at| self.read(at)).flatten()
    }

    fn read(&self, at: u64) -> Option<Vec<T>> {
        let (before, chunk) = self.file.split_at(at as usize);
        let offset = if self.are_copies { u64::from_le_bytes(*before.last_chunk()?) } else { at };
        let len = Header::decode(chunk, offset)?.len;
        self.file.note_read(HEADER_LEN + len as usize);
        let json = &self.file[chunk::payload_range(&self.file, at, len)];
        (self.parse)(json, &self.file, chunk::end_of(offset, len))
    }
}

impl Dispatches {
    pub fn find(&self, id: u64) -> Option<Cow<'_, Dispatch>> {
        if let Some(all) = self.all.get() {
            return all.get(&id).map(Cow::Borrowed);
        }
        let after = self.positions.partition_point(|&(known, _)| known <= id);
        let &(_, position) = self.positions[..after].last().filter(|(known, _)| *known == id)?;
        let shelf = self.stored.shelf.as_ref()?;
        shelf.read(shelf.chunks[position])?.pop().map(Cow::Owned)
    }

    /// Each dispatch in turn, in memory that does not grow with their number.
    pub fn stream(&self) -> impl Iterator<Item = Cow<'_, Dispatch>> {
        let all = self.all.get();
        let stored = self.stored.stream().take_while(move |_| all.is_none());
        stored.chain(all.into_iter().flat_map(BTreeMap::values).map(Cow::Borrowed))
    }

    /// Notes a chunk that is known to parse. Call [`Self::sort`] after the last.
    pub(crate) fn shelve(&mut self, found: Found, id: u64, parse: Parse<Dispatch>) {
        self.positions.push((id, self.positions.len()));
        self.stored.shelve(found, 1, parse);
    }

    pub(crate) fn sort(&mut self) {
        self.positions.sort_unstable();
    }
}

impl<T> Deref for Records<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        self.all.get_or_init(|| self.shelf.iter().flat_map(Shelf::records).collect())
    }
}

impl<T> DerefMut for Records<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        let _ = (*self).deref();
        self.all.get_mut().expect("they were just read")
    }
}

impl Deref for Dispatches {
    type Target = BTreeMap<u64, Dispatch>;

    fn deref(&self) -> &Self::Target {
        self.all.get_or_init(|| self.stored.stream().map(|it| (it.id, it.into_owned())).collect())
    }
}

impl DerefMut for Dispatches {
    fn deref_mut(&mut self) -> &mut Self::Target {
        let _ = (*self).deref();
        self.all.get_mut().expect("they were just read")
    }
}

impl<T> Default for Records<T> {
    fn default() -> Self {
        Self { shelf: None, all: OnceLock::new() }
    }
}

impl<T> From<Vec<T>> for Records<T> {
    fn from(all: Vec<T>) -> Self {
        Self { shelf: None, all: all.into() }
    }
}

impl<'a, T> IntoIterator for &'a Records<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: fmt::Debug> fmt::Debug for Records<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

impl fmt::Debug for Dispatches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

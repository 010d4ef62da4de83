//! Lists of records that are not made until they are needed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use crate::{Dispatch, Trace};

/// The records of one kind, of which a long run has millions.
///
/// [`Self::stream`] reads one at a time. Using this as a `Vec` reads them all, and keeps them.
#[derive(Clone)]
pub struct Records<T> {
    entries: Arc<Vec<Entry>>,
    source: Option<Source<T>>,
    /// Once it is set, the other two no longer count.
    all: OnceLock<Vec<T>>,
}

/// The dispatches of a process, by id.
///
/// [`Self::find`] reads one. Using this as a map reads them all, and keeps them.
#[derive(Clone, Default)]
pub struct Dispatches {
    pub(crate) stored: Records<Dispatch>,
    all: OnceLock<BTreeMap<u64, Dispatch>>,
}

/// All that stays in memory of a record, or of a batch of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// 0 for a kind that has none.
    id: u64,
    place: u64,
}

/// Makes the records that lie at a place.
type Source<T> = Arc<dyn Fn(u64) -> Option<Vec<T>> + Send + Sync>;

impl<T: Clone> Records<T> {
    pub fn is_empty(&self) -> bool {
        self.stream().next().is_none()
    }

    /// Each record in turn, in memory that does not grow with their number.
    pub fn stream(&self) -> impl Iterator<Item = Cow<'_, T>> {
        let all = self.all.get();
        let unread = self.read(if all.is_none() { &self.entries } else { &[] });
        unread.map(Cow::Owned).chain(all.into_iter().flatten().map(Cow::Borrowed))
    }
}

impl<T> Records<T> {
    /// Notes that the source has a record, or a batch, at `place`.
    pub(crate) fn note(&mut self, id: u64, place: u64) {
        Arc::make_mut(&mut self.entries).push(Entry { id, place });
    }

    pub(crate) fn set_source(
        &mut self,
        source: impl Fn(u64) -> Option<Vec<T>> + Send + Sync + 'static,
    ) {
        self.source = Some(Arc::new(source));
    }

    /// How many places have been noted.
    pub(crate) fn places(&self) -> usize {
        self.entries.len()
    }

    /// Drops the records that `earlier` has too. Both must be as they were read from one file.
    pub(crate) fn drop_those_of(&mut self, earlier: &Self) {
        self.entries = Arc::new(self.entries[earlier.places()..].to_vec());
        self.all = OnceLock::new();
    }

    /// The records at all but the first `places`.
    pub(crate) fn since(&self, places: usize) -> impl Iterator<Item = T> {
        self.read(&self.entries[places..])
    }

    fn read(&self, entries: &[Entry]) -> impl Iterator<Item = T> {
        entries.iter().filter_map(|entry| self.source.as_ref()?(entry.place)).flatten()
    }
}

impl Records<Trace> {
    /// Keeps those whose ids are above `id`, without reading the others.
    pub fn retain_after(&mut self, id: u64) {
        self.entries = Arc::new(self.entries.iter().filter(|it| it.id > id).copied().collect());
        self.all.get_mut().into_iter().for_each(|all| all.retain(|trace| trace.id > id));
    }
}

impl Dispatches {
    pub fn find(&self, id: u64) -> Option<Cow<'_, Dispatch>> {
        if let Some(all) = self.all.get() {
            return all.get(&id).map(Cow::Borrowed);
        }
        // Of two with one id, the later counts.
        let entries = &self.stored.entries;
        let last = entries[..entries.partition_point(|it| it.id <= id)].last();
        let entry = last.filter(|entry| entry.id == id)?;
        self.stored.read(&[*entry]).next().map(Cow::Owned)
    }

    /// Each dispatch in turn, in memory that does not grow with their number.
    pub fn stream(&self) -> impl Iterator<Item = Cow<'_, Dispatch>> {
        let all = self.all.get();
        let stored = self.stored.stream().take_while(move |_| all.is_none());
        stored.chain(all.into_iter().flat_map(BTreeMap::values).map(Cow::Borrowed))
    }

    /// To be called after the last has been noted.
    pub(crate) fn sort(&mut self) {
        if !self.stored.entries.is_sorted() {
            Arc::make_mut(&mut self.stored.entries).sort();
        }
    }
}

impl<T> Deref for Records<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        self.all.get_or_init(|| self.read(&self.entries).collect())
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
        Self { entries: Arc::default(), source: None, all: OnceLock::new() }
    }
}

impl<T> From<Vec<T>> for Records<T> {
    fn from(all: Vec<T>) -> Self {
        Self { all: all.into(), ..Self::default() }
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

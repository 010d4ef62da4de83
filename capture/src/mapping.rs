//! Mapped files that another program may cut while they are read.
//!
//! A trace can be larger than memory, and the decoder needs it as one slice, so inputs are mapped.
//! Where a mapped file has been cut, [`bus_error`](crate::bus_error) lets the reader go on over
//! zeros. What it then works out is worthless, so whoever reads a file asks afterwards whether it
//! was cut, and gives an error in place of the result.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use memmap2::{Mmap, UncheckedAdvice};

use crate::bus_error::Guard;

/// A cut within the last page raises no signal, so this much of a file's end is compared instead.
const TAIL_BYTES: usize = 4096;

/// A file that was cut or overwritten while it was being read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{} was cut short while it was being read; read it again once nothing writes to it", path.display())]
pub struct FileCut {
    pub path: PathBuf,
}

/// Finds out whether any file that this process opened since the watch began has been cut.
/// Take one before opening an input, and check it after the last use of what was read.
#[derive(Clone, Copy, Debug)]
pub struct CutWatch {
    first_serial: u64,
}

pub(crate) struct Mapping {
    // This is dropped first, since the addresses may serve something else once they are unmapped.
    guard: Guard,
    map: Mmap,
    path: PathBuf,
    serial: u64,
    tail_checksum: u32,
}

struct Registry {
    next_serial: u64,
    mapped: Vec<Weak<Mapping>>,
    /// The files that were found to be cut when they were unmapped, with their serial numbers.
    cut: Vec<(u64, FileCut)>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> =
        Mutex::new(Registry { next_serial: 0, mapped: Vec::new(), cut: Vec::new() });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl CutWatch {
    pub fn begin() -> Self {
        Self { first_serial: registry().next_serial }
    }

    pub fn check(&self) -> Result<(), FileCut> {
        // A mapping takes the lock when it is dropped, so none is held under the lock.
        let mapped = registry().mapped.clone();
        for mapping in mapped.iter().filter_map(Weak::upgrade) {
            if mapping.serial >= self.first_serial {
                mapping.check()?;
            }
        }
        match registry().cut.iter().find(|(serial, _)| *serial >= self.first_serial) {
            Some((_, cut)) => Err(cut.clone()),
            None => Ok(()),
        }
    }
}

impl Mapping {
    pub fn new(file: &File, path: PathBuf) -> io::Result<Arc<Self>> {
        // SAFETY: the map is read-only, and every parser treats it as untrusted. If another program
        // cuts the file, the guard keeps the addresses readable.
        #[allow(unsafe_code)]
        let map = unsafe { Mmap::map(file)? };
        let guard = Guard::new(&map)?;
        let tail_checksum = tail_checksum(&map);

        let mut registry = registry();
        let serial = registry.next_serial;
        let mapping = Arc::new(Self { guard, map, path, serial, tail_checksum });
        registry.next_serial += 1;
        registry.mapped.retain(|known| known.strong_count() > 0);
        registry.mapped.push(Arc::downgrade(&mapping));
        Ok(mapping)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    pub fn check(&self) -> Result<(), FileCut> {
        // Reading the tail comes first, since that trips the guard if whole pages are gone.
        if tail_checksum(&self.map) != self.tail_checksum || self.guard.has_tripped() {
            return Err(FileCut { path: self.path.clone() });
        }
        Ok(())
    }

    /// Gives back the memory of the pages that have been read.
    pub fn drop_pages(&self) {
        // SAFETY: the map is shared and read-only, so dropped pages come back from the file,
        // unchanged, if anyone reads them again.
        #[allow(unsafe_code)]
        let _ = unsafe { self.map.unchecked_advise(UncheckedAdvice::DontNeed) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if let Err(cut) = self.check() {
            registry().cut.push((self.serial, cut));
        }
    }
}

fn tail_checksum(bytes: &[u8]) -> u32 {
    crc32fast::hash(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..])
}

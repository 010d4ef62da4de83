//! Keeps one [`Image`] for each distinct code object.

use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};
use wavetap_capture::{Bytes, Listing};

use super::{CodeError, Image};

#[derive(Default)]
pub struct Library {
    by_checksum: Mutex<FxHashMap<u32, Vec<Arc<Image>>>>,
}

impl Library {
    /// `target` stands in for an ELF header that names none.
    pub fn elf(&self, bytes: Bytes, target: &str) -> Result<Arc<Image>, CodeError> {
        let checksum = crc32fast::hash(&bytes);
        let is_same = |image: &Image| image.elf().is_some_and(|known| **known == *bytes);
        self.intern(checksum, is_same, || Image::of_elf(bytes.clone(), target, checksum))
    }

    pub fn listing(&self, listing: &Arc<Listing>) -> Result<Arc<Image>, CodeError> {
        let checksum = short_hash(listing);
        let is_same = |image: &Image| image.listing() == Some(listing);
        self.intern(checksum, is_same, || Ok(Image::of_listing(listing.clone(), checksum)))
    }

    fn intern(
        &self,
        checksum: u32,
        is_same: impl Fn(&Image) -> bool,
        new: impl FnOnce() -> Result<Image, CodeError>,
    ) -> Result<Arc<Image>, CodeError> {
        let mut by_checksum = self.by_checksum.lock().unwrap_or_else(PoisonError::into_inner);
        let images = by_checksum.entry(checksum).or_default();
        if let Some(known) = images.iter().find(|image| is_same(image)) {
            return Ok(known.clone());
        }
        let image = Arc::new(new()?);
        images.push(image.clone());
        Ok(image)
    }
}

fn short_hash(value: impl Hash) -> u32 {
    FxBuildHasher.hash_one(value) as u32
}

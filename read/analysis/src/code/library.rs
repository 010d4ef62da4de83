//! Keeps one [`Image`] for each distinct code object, and one place for each distinct function.

use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};
use wavetap_capture::{Bytes, Listing};
use wavetap_codeobj::KernelId;

use super::{CodeError, Image, Location};

#[derive(Default)]
pub struct Library {
    by_checksum: Mutex<FxHashMap<u32, Vec<Arc<Image>>>>,
    /// By id, name and size, where a function was first seen.
    first_copies: Mutex<FxHashMap<(KernelId, String, u64), Location>>,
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

    /// Where the function at `index` of `image` starts, in the first code object that had it.
    ///
    /// Two builds of a program differ as code objects, and still share each kernel that was not
    /// edited. Results use the first copy's addresses, so that the copies add up.
    pub fn first_copy(&self, image: &Arc<Image>, index: usize) -> Location {
        let function = &image.functions()[index];
        let own = Location { image: image.clone(), vaddr: function.vaddr };
        if function.name.is_empty() {
            return own;
        }
        let key = (image.function_id(index), function.name.clone(), function.size);
        let mut first_copies = self.first_copies.lock().unwrap_or_else(PoisonError::into_inner);
        first_copies.entry(key).or_insert(own).clone()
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

//! Source lines for many instructions.

use rustc_hash::FxHashMap;

use super::{Image, Location};

/// Looks up source lines, and parses each image's debug information only once.
#[derive(Default)]
pub struct Sources<'a> {
    by_image: FxHashMap<&'a Image, Box<dyn Fn(u64) -> String + 'a>>,
}

impl<'a> Sources<'a> {
    /// `path:line`, with inlined frames joined by ` -> `, innermost first; or an empty string.
    pub fn at(&mut self, image: &'a Image, vaddr: u64) -> String {
        self.by_image.entry(image).or_insert_with(|| Box::new(image.sources()))(vaddr)
    }

    pub fn of(&mut self, location: &'a Location) -> String {
        self.at(&location.image, location.vaddr)
    }
}

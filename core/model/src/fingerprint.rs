//! Hashes a state.

use std::hash::{DefaultHasher, Hash, Hasher};

pub(crate) fn of(value: impl Hash) -> u64 {
    let mut bytes = Collected(Vec::with_capacity(1024));
    value.hash(&mut bytes);
    bytes.finish()
}

/// Gathers a value's many small fields, so that they are hashed in one pass.
struct Collected(Vec<u8>);

impl Hasher for Collected {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Derived hashes write every enum's variant as a whole word.
    fn write_isize(&mut self, variant: isize) {
        self.0.push(variant as u8);
    }

    fn finish(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write(&self.0);
        hasher.finish()
    }
}

//! Hashes a state.

use std::hash::{Hash, Hasher};

pub(crate) fn of(value: impl Hash) -> u64 {
    let mut hasher = Packer { digest: DIGITS_OF_PI, word: 1 };
    value.hash(&mut hasher);
    hasher.finish()
}

const DIGITS_OF_PI: u64 = 0x243f_6a88_85a3_08d3;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// A state is a hundred fields of a few bits each. They are packed into words before being mixed,
/// which is several times as fast as a general hasher.
struct Packer {
    digest: u64,
    /// Bytes that wait to be mixed, under a leading 1.
    word: u64,
}

impl Packer {
    /// Each step is invertible, so states that differ in one word never collide.
    fn mix(digest: u64, word: u64) -> u64 {
        let spread = |value: u64| (value ^ value >> 32).wrapping_mul(GOLDEN_RATIO);
        spread(spread(digest ^ word))
    }
}

impl Hasher for Packer {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u8(byte));
    }

    #[inline]
    fn write_u8(&mut self, byte: u8) {
        self.word = self.word << 8 | u64::from(byte);
        if self.word >> 56 != 0 {
            *self = Self { digest: Self::mix(self.digest, self.word), word: 1 };
        }
    }

    fn write_u64(&mut self, word: u64) {
        self.digest = Self::mix(self.digest, word);
    }

    /// Derived hashes write an enum's variant as a whole word.
    fn write_isize(&mut self, variant: isize) {
        self.write_u8(variant as u8);
    }

    /// Only the lengths of arrays, which never change.
    fn write_usize(&mut self, _: usize) {}

    fn finish(&self) -> u64 {
        Self::mix(self.digest, self.word)
    }
}

//! Picks out the encodings that have not been seen before. Libraries repeat each one hundreds of
//! times, and looking one up costs far less than decoding it.

use rustc_hash::FxHashSet;
use wavetap_isa::{Arch, Encoding};
use wavetap_llvm::Code;

/// The encodings seen so far, kept apart by size since most are short.
#[derive(Default)]
pub struct Encodings {
    one_word: FxHashSet<u32>,
    two_words: FxHashSet<u64>,
    longer: FxHashSet<Code>,
}

impl Encodings {
    pub fn count(&self) -> usize {
        self.one_word.len() + self.two_words.len() + self.longer.len()
    }

    /// Adds to `new` each instruction of `code` that is new, and returns how many `code` has in all.
    pub fn add(&mut self, arch: Arch, mut code: &[u8], new: &mut Vec<Code>) -> u64 {
        let mut instructions = 0;
        while let Some(size) = self.known_size(code).or_else(|| self.add_one(arch, code, new)) {
            code = &code[size..];
            instructions += 1;
        }
        instructions
    }

    fn known_size(&self, code: &[u8]) -> Option<usize> {
        if self.one_word.contains(&u32::from_le_bytes(*code.first_chunk()?)) {
            return Some(4);
        }
        self.two_words.contains(&u64::from_le_bytes(*code.first_chunk()?)).then_some(8)
    }

    /// Returns the size of the instruction that starts `code`, or `None` at the end of the code.
    fn add_one(&mut self, arch: Arch, code: &[u8], new: &mut Vec<Code>) -> Option<usize> {
        let instruction = arch.decode(code)?;
        let size = instruction.size();
        // LLVM may find a longer instruction in what is data to us, so it gets the next words too.
        let is_data = instruction.encoding() == Encoding::Data;
        let mut padded = Code::default();
        let length = if is_data { code.len().min(padded.len()) } else { size };
        padded[..length].copy_from_slice(&code[..length]);

        let is_new = match size {
            4 => self.one_word.insert(u32::from_le_bytes(*code.first_chunk()?)),
            8 => self.two_words.insert(u64::from_le_bytes(*code.first_chunk()?)),
            _ => self.longer.insert(padded),
        };
        if is_new {
            new.push(padded);
        }
        Some(size)
    }
}

//! Compressed runs of bytes, which wait in a temporary file until their engine is written.

use std::cell::RefCell;
use std::io::{self, Read, Seek, Write};

use flate2::Compression;
use flate2::write::DeflateEncoder;
use tempfile::SpooledTempFile;

use crate::blocks::{SPOOL_MEMORY_BYTES, temporary_file_error};

/// Bytes are added to `open`, and [`Self::seal`] makes them a chunk.
pub struct Chunks {
    pub open: Vec<u8>,
    file: SpooledTempFile,
    lengths: Vec<usize>,
    /// The decoder's callbacks cannot fail, so the first error waits here.
    error: Option<io::Error>,
}

thread_local! {
    /// Making an encoder takes longer than decoding a small trace.
    static ENCODER: RefCell<DeflateEncoder<Vec<u8>>> =
        RefCell::new(DeflateEncoder::new(Vec::new(), Compression::fast()));
}

impl Default for Chunks {
    fn default() -> Self {
        let file = SpooledTempFile::new(SPOOL_MEMORY_BYTES);
        Self { open: Vec::new(), file, lengths: Vec::new(), error: None }
    }
}

impl Chunks {
    /// The number that the open chunk will have.
    pub fn next_number(&self) -> usize {
        self.lengths.len()
    }

    pub fn seal(&mut self) {
        let stored = compress(&self.open).and_then(|chunk| {
            self.lengths.push(chunk.len());
            self.file.write_all(&chunk)
        });
        if let Err(error) = stored {
            self.error.get_or_insert(error);
        }
        self.open.clear();
    }

    /// Hands each chunk to `write`, with its number. The open bytes are the last chunk.
    pub fn finish(
        mut self,
        mut write: impl FnMut(usize, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        if let Some(error) = self.error {
            return Err(temporary_file_error(error));
        }
        self.file.rewind().map_err(temporary_file_error)?;
        for (number, &length) in self.lengths.iter().enumerate() {
            let mut chunk = vec![0; length];
            self.file.read_exact(&mut chunk).map_err(temporary_file_error)?;
            write(number, &chunk)?;
        }
        if !self.open.is_empty() {
            write(self.lengths.len(), &compress(&self.open)?)?;
        }
        Ok(())
    }

    /// How many chunks [`Self::finish`] will give.
    pub fn count(&self) -> usize {
        self.lengths.len() + usize::from(!self.open.is_empty())
    }
}

fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    ENCODER.with_borrow_mut(|encoder| {
        encoder.write_all(bytes)?;
        encoder.reset(Vec::new())
    })
}

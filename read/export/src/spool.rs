//! Lists of numbers that move to a temporary file as they grow.

use std::cell::RefCell;
use std::io::{self, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;

/// A spool stays in memory up to this size.
const MEMORY_BYTES: usize = 1 << 20;
/// A log is moved to its spool in pieces of about this size.
const PIECE_BYTES: usize = 32 << 10;

/// The storage that several [`Log`]s share. The decoder's callbacks cannot fail, so the first
/// error is kept for [`Self::check`].
#[derive(Debug)]
pub struct Spool {
    file: RefCell<SpooledTempFile>,
    len: u64,
    error: RefCell<Option<io::Error>>,
}

/// Records of `N` numbers, of which the first is a time.
///
/// Each number is a zigzag varint, and a time is stored as the step from the one before.
#[derive(Debug, Default)]
pub struct Log<const N: usize> {
    /// The offset and length of each piece in the spool.
    pieces: Vec<(u64, usize)>,
    tail: Vec<u8>,
    time: i64,
    count: u64,
}

impl Default for Spool {
    fn default() -> Self {
        Self { file: SpooledTempFile::new(MEMORY_BYTES).into(), len: 0, error: RefCell::default() }
    }
}

impl Spool {
    /// Whether everything so far was stored and read back.
    pub fn check(&self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), |error| {
            let advice = "set TMPDIR to a folder with room";
            Err(io::Error::other(format!("cannot use a temporary file ({error}); {advice}")))
        })
    }

    fn at(&self, offset: u64, access: impl FnOnce(&mut SpooledTempFile) -> io::Result<()>) -> bool {
        let file = &mut *self.file.borrow_mut();
        let Err(error) = file.seek(SeekFrom::Start(offset)).and_then(|_| access(file)) else {
            return true;
        };
        self.error.borrow_mut().get_or_insert(error);
        false
    }
}

impl<const N: usize> Log<N> {
    #[inline]
    pub fn push(&mut self, spool: &mut Spool, mut record: [i64; N]) {
        (record[0], self.time) = (record[0].wrapping_sub(self.time), record[0]);
        self.count += 1;
        let numbers = record.map(|number| (number << 1 ^ number >> 63).cast_unsigned());
        // In most records, each number but the last takes one byte.
        let (last, others) = numbers.split_last().expect("a record has a time");
        if others.iter().fold(0, |bits, number| bits | number) < 0x80 {
            self.tail.extend(others.iter().map(|&number| number as u8));
            write_number(&mut self.tail, *last);
        } else {
            for number in numbers {
                write_number(&mut self.tail, number);
            }
        }
        if self.tail.len() >= PIECE_BYTES {
            self.flush(spool);
        }
    }

    /// Moves the latest records to the spool. Only those that are there can be read.
    pub fn flush(&mut self, spool: &mut Spool) {
        let tail = std::mem::take(&mut self.tail);
        if !tail.is_empty() && spool.at(spool.len, |file| file.write_all(&tail)) {
            self.pieces.reserve_exact(usize::from(self.pieces.is_empty()));
            self.pieces.push((spool.len, tail.len()));
            spool.len += tail.len() as u64;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The stored bytes, a whole number of records at a time.
    pub fn pieces<'a>(&'a self, spool: &'a Spool) -> impl Iterator<Item = Vec<u8>> + 'a {
        self.pieces.iter().map_while(|&(offset, len)| {
            let mut piece = vec![0; len];
            spool.at(offset, |file| file.read_exact(&mut piece)).then_some(piece)
        })
    }

    pub fn records<'a>(&'a self, spool: &'a Spool) -> impl Iterator<Item = [i64; N]> + 'a {
        let (mut pieces, mut piece, mut offset) = (self.pieces(spool), Vec::new(), 0);
        let mut time = 0_i64;
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if offset >= piece.len() {
                    (piece, offset) = (pieces.next()?, 0);
                }
                let mut record = [0; N];
                for number in &mut record {
                    *number = read_number(&piece, &mut offset);
                }
                time = time.wrapping_add(record[0]);
                record[0] = time;
                Some(record)
            },
        )
    }
}

#[inline(always)]
fn write_number(bytes: &mut Vec<u8>, mut zigzag: u64) {
    while zigzag >= 0x80 {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    bytes.push(zigzag as u8);
}

#[inline(always)]
fn read_number(bytes: &[u8], offset: &mut usize) -> i64 {
    let (mut zigzag, mut shift) = (0_u64, 0);
    while let Some(&byte) = bytes.get(*offset) {
        *offset += 1;
        zigzag |= u64::from(byte & 0x7f).wrapping_shl(shift);
        if byte < 0x80 {
            break;
        }
        shift += 7;
    }
    (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_that_share_a_spool_and_outgrow_memory_read_back_equal() {
        let record = |index: i64| [index * 7 % 1000, i64::MIN + index, i64::MAX >> (index % 64)];
        let (mut spool, mut logs) = (Spool::default(), [Log::default(), Log::default()]);
        for index in 0..100_000 {
            logs[index as usize % 2].push(&mut spool, record(index));
        }
        logs.iter_mut().for_each(|log| log.flush(&mut spool));
        assert!(spool.file.borrow().is_rolled());
        assert!(logs[1].records(&spool).eq((1..100_000).step_by(2).map(record)));
        spool.check().unwrap();
    }
}

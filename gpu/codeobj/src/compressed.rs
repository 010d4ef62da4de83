//! Bundles that `clang --offload-compress` packed.

use std::io::Read;

use crate::Error;

pub const MAGIC: &[u8] = b"CCOB";
/// What all the bundles of one file may unpack to.
pub const MAX_BYTES: u64 = 4 << 30;

const ZLIB: u64 = 0;
const ZSTD: u64 = 1;
const HASH_BYTES: usize = 8;

/// Unpacks the bundle at `offset`, and gives it with its length in `file`. It may come to
/// `allowance` bytes, which that is then reduced by.
pub fn unpack(file: &[u8], offset: usize, allowance: &mut u64) -> Result<(Vec<u8>, usize), Error> {
    let damaged = || Error::Bundle { offset };
    let mut rest = &file[offset + MAGIC.len()..];
    let mut number = |width: usize| {
        let bytes = rest.split_off(..width).ok_or_else(damaged)?;
        Ok::<_, Error>(bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    };
    let (version, method) = (number(2)?, number(2)?);
    // The first version does not state its own length.
    let (stated, size) = match version {
        1 => (None, number(4)?),
        2 => (Some(number(4)?), number(4)?),
        3 => (Some(number(8)?), number(8)?),
        _ => return Err(Error::Compression { version, method }),
    };
    number(HASH_BYTES)?;
    *allowance = allowance.checked_sub(size).ok_or(Error::TooLarge)?;

    // Memory is taken as data comes, never on the header's word.
    let mut bundle = Vec::new();
    let mut read = |packed: &mut dyn Read| packed.take(size + 1).read_to_end(&mut bundle).ok();
    let unpacked = match method {
        ZLIB => read(&mut flate2::bufread::ZlibDecoder::new(&mut rest)),
        ZSTD => {
            ruzstd::decoding::StreamingDecoder::new(&mut rest).ok().and_then(|mut it| read(&mut it))
        }
        _ => return Err(Error::Compression { version, method }),
    };
    let (available, used) = (file.len() - offset, file.len() - offset - rest.len());
    let length = stated.map_or(used, |length| length as usize);
    let is_whole = unpacked == Some(size as usize) && (used..=available).contains(&length);
    is_whole.then_some((bundle, length)).ok_or_else(damaged)
}

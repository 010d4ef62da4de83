//! ELF files as a capture stores them: compressed patches, in a chain of chunks that can grow.

use std::io::{self, BufRead, Read, Write};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use memmap2::MmapMut;
use wavetap_codeobj::Patch;

use crate::chunk::{self, Header};
use crate::{BlobError, Bytes};

/// A few bytes can state a file of any length, which a reader would then have to go through.
pub const LARGEST_ELF_BYTES: u64 = 2 << 30;
/// Runs of zeros are left out in blocks of this size.
const BLOCK_BYTES: usize = 4096;

/// The payload of a chunk that adds `patches` to the chain that ends at `previous`, or 0 for none.
pub fn pack(previous: u64, patches: &[Patch]) -> io::Result<Vec<u8>> {
    // A queue of the program may be held meanwhile, so speed counts for more than size.
    let encoder = DeflateEncoder::new(previous.to_le_bytes().to_vec(), Compression::fast());
    let mut out = io::BufWriter::new(encoder);
    for patch in patches {
        out.write_all(&patch.offset.to_le_bytes())?;
        out.write_all(&(patch.bytes.len() as u64).to_le_bytes())?;
        out.write_all(&patch.bytes)?;
    }
    out.into_inner()?.finish()
}

/// The patches that make `elf` of zeros. An excerpt that is copied from another capture is mostly zeros.
pub fn patches_of(elf: &[u8]) -> Vec<Patch<'_>> {
    let mut patches = Vec::new();
    for (start, block) in (0..).step_by(BLOCK_BYTES).zip(elf.chunks(BLOCK_BYTES)) {
        if *block != [0; BLOCK_BYTES][..block.len()] {
            patches.push(Patch::copy(elf, start..start + block.len()));
        }
    }
    patches
}

/// The ELF file of `len` bytes that the chain which ends at `last` makes.
pub fn unpack(file: &Bytes, last: u64, len: u64) -> Result<Bytes, BlobError> {
    if len > LARGEST_ELF_BYTES {
        return Err(BlobError::TooLarge { len });
    }
    let mut chain = Vec::new();
    let (mut offset, mut limit) = (last, file.len() as u64);
    while offset != 0 {
        let (previous, packed) = link(file, offset, limit).ok_or(BlobError::Damaged { offset })?;
        chain.push((offset, packed));
        (offset, limit) = (previous, offset);
    }
    // Pages that no patch touches take no memory.
    let mut elf = MmapMut::map_anon(len as usize).map_err(|_| BlobError::NoMemory { len })?;
    for (offset, packed) in chain.into_iter().rev() {
        apply(packed, &mut elf).ok_or(BlobError::Damaged { offset })?;
        file.note_read(packed.len());
    }
    Ok(elf.make_read_only().map_err(|_| BlobError::NoMemory { len })?.into())
}

/// The offset of the chunk before the one at `offset`, and this one's compressed patches. It must
/// end by `limit`, so that a chain has no loop and is no longer than the file.
fn link(file: &[u8], offset: u64, limit: u64) -> Option<(u64, &[u8])> {
    let header = Header::at(file, offset).filter(|header| header.kind == chunk::DATA)?;
    let payload = header.payload(file.get(offset as usize..limit as usize)?)?;
    let (previous, packed) = payload.split_first_chunk()?;
    Some((u64::from_le_bytes(*previous), packed))
}

fn apply(packed: &[u8], elf: &mut [u8]) -> Option<()> {
    let mut patches = io::BufReader::new(DeflateDecoder::new(packed));
    while !patches.fill_buf().ok()?.is_empty() {
        let (offset, len) = (read_length(&mut patches)?, read_length(&mut patches)?);
        patches.read_exact(elf.get_mut(offset..)?.get_mut(..len)?).ok()?;
    }
    Some(())
}

fn read_length(input: &mut impl Read) -> Option<usize> {
    let mut bytes = [0; size_of::<u64>()];
    input.read_exact(&mut bytes).ok()?;
    u64::from_le_bytes(bytes).try_into().ok()
}

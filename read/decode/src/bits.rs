//! Bit fields of tokens.

/// Bits `low` to `high` of `word`, both included.
#[inline(always)]
pub(crate) const fn field(word: u64, low: u32, high: u32) -> u64 {
    (word >> low) & (u64::MAX >> (63 - (high - low)))
}

#[inline(always)]
pub(crate) const fn flag(word: u64, bit: u32) -> bool {
    (word >> bit) & 1 != 0
}

/// The `N` bytes at `offset`, with zeros in place of those past the end.
#[inline(always)]
pub(crate) fn padded<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    let rest = bytes.get(offset..).unwrap_or_default();
    rest.first_chunk().copied().unwrap_or_else(|| {
        let mut chunk = [0; N];
        chunk[..rest.len()].copy_from_slice(rest);
        chunk
    })
}

/// The positions of the set bits of `mask`, lowest first.
#[inline(always)]
pub(crate) fn ones(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}

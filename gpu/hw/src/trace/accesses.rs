//! The table of accesses with which the simulated GPU ends a trace. No real GPU writes one.
//!
//! The table travels in the trace so that it reaches a capture by the same path as on hardware. Its
//! words are register tokens for `SQ_THREAD_TRACE_USERDATA_0`, which decoders pass over. They are the
//! numbers of each row, then the count of those words, then a signature. Only zeros follow, so a
//! reader finds the table from the end of the buffer, without decoding the trace.
//!
//! A number takes 31 bits of a word at a time, the lowest first. The top bit says that more follow.

use std::ops::AddAssign;

/// The register that the table's tokens name.
pub const REGISTER: u32 = 0xc340;
/// Its last byte is not zero, which tells it from the padding.
const SIGNATURE: u32 = u32::from_le_bytes(*b"ACC1");
const MORE: u32 = 1 << 31;
const TOKEN_BYTES: usize = 8;

/// One memory instruction, as the waves of one kernel executed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AccessSite {
    /// The GPU address at which the waves started.
    pub entry: u64,
    pub pc: u64,
    /// A `flat_` instruction can reach several, and has a site for each.
    pub space: Space,
}

/// Where an access goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    Lds,
    Global,
    Scratch,
    /// Global memory, through the scalar cache.
    Scalar,
    /// No memory. The site is the first vector arithmetic after a branch or a change of the
    /// execution mask, and has only `executions` and `lanes`.
    Arithmetic,
}

/// Sums over the executions of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccessTotals {
    /// One for each wave and time that it touched its space.
    pub executions: u64,
    /// The active lanes. A scalar access has one.
    pub lanes: u64,
    /// The passes of LDS, or the lines of the first cache.
    pub actual: u64,
    /// The fewest that the same bytes need: a pass for each phase with an active lane, or the lines
    /// that the bytes would fill.
    pub ideal: u64,
    /// The distinct bytes of each execution. It is 0 for LDS.
    pub bytes: u64,
    /// The lanes of an atomic whose address an earlier lane has too.
    pub collisions: u64,
    /// The lanes whose address in LDS is not a multiple of their size.
    pub misaligned: u64,
    /// The lines that loads looked for in L1 or in the scalar cache, and those that they found.
    pub l1_requests: u64,
    pub l1_hits: u64,
    pub l2_requests: u64,
    pub l2_hits: u64,
}

pub type AccessRow = (AccessSite, AccessTotals);

impl Space {
    const ALL: [Self; 5] = [Self::Lds, Self::Global, Self::Scratch, Self::Scalar, Self::Arithmetic];

    pub fn name(self) -> &'static str {
        match self {
            Self::Lds => "lds",
            Self::Global => "global",
            Self::Scratch => "scratch",
            Self::Scalar => "scalar",
            Self::Arithmetic => "arithmetic",
        }
    }
}

impl AccessTotals {
    /// How many times the fewest passes or lines it took.
    pub fn ratio(&self) -> f64 {
        self.actual as f64 / self.ideal.max(1) as f64
    }

    /// In the order of the table.
    #[inline]
    fn fields(&mut self) -> [&mut u64; 11] {
        [
            &mut self.executions,
            &mut self.lanes,
            &mut self.actual,
            &mut self.ideal,
            &mut self.bytes,
            &mut self.collisions,
            &mut self.misaligned,
            &mut self.l1_requests,
            &mut self.l1_hits,
            &mut self.l2_requests,
            &mut self.l2_hits,
        ]
    }
}

impl AddAssign for AccessTotals {
    /// Only the numbers of a damaged table can wrap.
    #[inline]
    fn add_assign(&mut self, mut other: Self) {
        for (sum, amount) in self.fields().into_iter().zip(other.fields()) {
            *sum = sum.wrapping_add(*amount);
        }
    }
}

/// The words to write to [`REGISTER`], as the last tokens of a trace.
pub fn table_words(rows: &[AccessRow]) -> Vec<u32> {
    let mut words = Vec::new();
    for &(site, mut totals) in rows {
        for number in [site.entry, site.pc, site.space as u64] {
            push_number(&mut words, number);
        }
        for number in totals.fields() {
            push_number(&mut words, *number);
        }
    }
    words.extend([words.len() as u32, SIGNATURE]);
    words
}

/// The table at the end of one engine's trace. `None` if there is no whole one.
pub fn read_table(trace: &[u8]) -> Option<Vec<AccessRow>> {
    let end = trace.iter().rposition(|&byte| byte != 0)? + 1;
    let (_, tokens) = trace[..end].as_rchunks::<TOKEN_BYTES>();
    let [tokens @ .., count, signature] = tokens else { return None };
    if word_of(signature)? != SIGNATURE {
        return None;
    }
    let first = tokens.len().checked_sub(word_of(count)? as usize)?;
    let mut tokens = tokens[first..].iter();

    let mut rows = Vec::new();
    while tokens.len() > 0 {
        let entry = take_number(&mut tokens)?;
        let pc = take_number(&mut tokens)?;
        let space = *Space::ALL.get(take_number(&mut tokens)? as usize)?;
        let mut totals = AccessTotals::default();
        for field in totals.fields() {
            *field = take_number(&mut tokens)?;
        }
        rows.push((AccessSite { entry, pc, space }, totals));
    }
    Some(rows)
}

fn push_number(words: &mut Vec<u32>, mut number: u64) {
    while number >= MORE.into() {
        words.push(number as u32 | MORE);
        number >>= 31;
    }
    words.push(number as u32);
}

fn take_number(tokens: &mut std::slice::Iter<[u8; TOKEN_BYTES]>) -> Option<u64> {
    let mut number = 0;
    for shift in [0, 31, 62] {
        let word = word_of(tokens.next()?)?;
        number |= u64::from(word & !MORE) << shift;
        if word & MORE == 0 {
            return Some(number);
        }
    }
    None
}

/// What `token` writes to [`REGISTER`], if it is such a token.
fn word_of(token: &[u8; TOKEN_BYTES]) -> Option<u32> {
    const REGISTER_TOKEN: u64 = 2;
    let bits = u64::from_le_bytes(*token);
    let is_ours = bits & 0xf == REGISTER_TOKEN && bits >> 16 & 0xffff == u64::from(REGISTER);
    is_ours.then_some((bits >> 32) as u32)
}

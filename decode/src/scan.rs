//! Finds the common tokens of a stream without branching on them.
//!
//! Reading token by token, each load must wait for the size of the token before, and most tokens
//! only pass time. This automaton takes one symbol (a byte, or a word on gfx9) at a time instead, so
//! its loads are independent and its state takes one shift. It sums the deltas of the tokens that
//! only pass time, marks the others, and stops at the first rare token.

/// The most symbols in one scan, which keeps each sum within its field of a [`Step`].
pub(crate) const SYMBOLS: usize = 255;

/// What one symbol adds, or the sum up to a symbol.
///
/// The low half adds up: marks (8 bits), time (13) and the sizes of the tokens begun (11). The high
/// half describes the token that the symbol marks, and is dropped before the next one.
#[derive(Clone, Copy)]
pub(crate) struct Step(u64);

impl Step {
    pub const NONE: Self = Self(0);
    /// A rare token begins.
    pub const STOP: Self = Self(1 << 63);

    /// A token of `size` that only passes `time`.
    pub const fn pass(size: u8, time: u8) -> Self {
        Self((size as u64) << 21 | (time as u64) << 8)
    }

    /// A token that does more. `note` comes back with the mark.
    pub const fn mark(size: u8, time: u8, note: u8) -> Self {
        Self(Self::pass(size, time).0 | 1 | (size as u64) << 32 | (note as u64) << 40)
    }

    pub const fn then(self, next: Self) -> Self {
        Self(self.0 + next.0)
    }

    #[inline(always)]
    pub fn time(self) -> i64 {
        (self.0 >> 8 & 0x1fff) as i64
    }

    /// Where the last token ends, from the start of the scan.
    #[inline(always)]
    pub fn end(self) -> usize {
        (self.0 as u32 >> 21) as usize
    }

    /// Where the marked token begins.
    #[inline(always)]
    pub fn start(self) -> usize {
        self.end().wrapping_sub(usize::from((self.0 >> 32) as u8))
    }

    #[inline(always)]
    pub fn note(self) -> u8 {
        (self.0 >> 40) as u8
    }
}

/// What one symbol does in each of `N` states, of which there are 2 or 8.
#[derive(Clone, Copy)]
pub(crate) struct Row<const N: usize> {
    /// Byte `n` is eight times the state that follows state `n`, and so the next shift.
    next: u64,
    steps: [Step; N],
}

impl<const N: usize> Row<N> {
    pub const EMPTY: Self = Self { next: 0, steps: [Step::NONE; N] };

    pub const fn set(&mut self, state: usize, step: Step, next: usize) {
        self.steps[state] = step;
        self.next |= (8 * next as u64) << (8 * state);
    }
}

pub(crate) struct Scanner {
    marks: [Step; SYMBOLS + 1],
}

pub(crate) struct Scan<'a> {
    pub marks: &'a [Step],
    pub total: Step,
    /// The state after the last symbol, or `None` if a rare token stopped the scan.
    pub state: Option<usize>,
}

impl Scanner {
    pub fn new() -> Self {
        Self { marks: [Step::NONE; SYMBOLS + 1] }
    }

    /// Runs from `state` over at most [`SYMBOLS`] symbols.
    #[inline(always)]
    pub fn scan<'r, T, const N: usize>(
        &mut self,
        state: usize,
        symbols: &[T],
        row: impl Fn(&T) -> &'r Row<N>,
    ) -> Scan<'_> {
        let (mut shift, mut sum) = (8 * state as u64, 0);
        let mut go_on = |symbol: &T| {
            let row = row(symbol);
            let slot = usize::from(sum as u8);
            sum = u64::from(sum as u32) + row.steps[shift as usize / 8 % N].0;
            self.marks[slot] = Step(sum);
            shift = row.next.wrapping_shr(shift as u32);
            sum as i64 >= 0
        };
        let (groups, rest) = symbols.as_chunks::<5>();
        let whole =
            groups.iter().all(|group| group.iter().all(&mut go_on)) && rest.iter().all(go_on);
        Scan {
            marks: &self.marks[..usize::from(sum as u8)],
            total: Step(sum),
            state: whole.then_some(shift as usize / 8 % N),
        }
    }
}

//! Tokens on their way into the order of time. Waves make them out of order, and ahead of the clock.

use std::collections::VecDeque;

use super::Token;

/// A token's time is in units of this many cycles.
const TICK: u64 = 4;

#[derive(Debug, Default)]
pub(super) struct Pending {
    /// The tokens of each tick from `first` on, as they came.
    ticks: VecDeque<Vec<Token>>,
    first: u64,
}

impl Pending {
    /// A token from before the last `end` of [`Self::drain`] is dated to that end. The command
    /// processor makes such tokens while the XCC has run ahead of it.
    #[inline(always)]
    pub fn push(&mut self, time: u64, token: Token) {
        let index = (time / TICK).saturating_sub(self.first) as usize;
        if index >= self.ticks.len() {
            self.grow(index);
        }
        self.ticks[index].push(token);
    }

    /// Hands over the tokens before `end`, with their times.
    #[inline(always)]
    pub fn drain(&mut self, end: u64, mut take: impl FnMut(u64, Token)) {
        let due = (end / TICK).saturating_sub(self.first).min(self.ticks.len() as u64) as usize;
        for (tokens, tick) in self.ticks.range_mut(..due).zip(self.first..) {
            tokens.iter().for_each(|&token| take(tick * TICK, token));
            tokens.clear();
        }
        self.ticks.rotate_left(due);
        self.first = self.first.max(end / TICK);
    }

    /// Drops the tokens after `time` that are not `wanted`.
    pub fn cut_after(&mut self, time: u64, wanted: impl Fn(&Token) -> bool) {
        let kept = (time / TICK + 1).saturating_sub(self.first) as usize;
        self.ticks.iter_mut().skip(kept).for_each(|tokens| tokens.retain(&wanted));
    }

    #[cold]
    fn grow(&mut self, index: usize) {
        self.ticks.resize_with(index + 1, Vec::new);
    }
}

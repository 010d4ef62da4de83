//! Finds what two long sequences share, in time that grows no faster than their length.
//!
//! Myers' algorithm takes the product of their length and their distance, so it gets only short
//! pieces. Runs that occur exactly once on each side say where the pieces are, as in patience diff.

use std::collections::hash_map::Entry;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput, Token};
use rustc_hash::FxHashMap;

/// The longest piece that Myers' algorithm gets.
const PIECE: usize = 1024;
/// One instruction is rarely unique, and this many in a row mostly are.
const RUN: usize = 8;

/// The positions of the items that are kept from `before` to `after`, in order.
pub fn matches(before: Vec<String>, after: Vec<String>) -> Vec<[usize; 2]> {
    let mut input = InternedInput::default();
    input.update_before(before.into_iter());
    input.update_after(after.into_iter());
    let mut matcher = Matcher { input: &input, diff: Diff::default(), matches: Vec::new() };

    let (mut old, mut new) = (0, 0);
    if input.before.len().max(input.after.len()) > PIECE {
        for anchor in longest_rising(unique_runs(&input.before, &input.after)) {
            matcher.match_gap(old..anchor[0], new..anchor[1]);
            matcher.matches.push(anchor);
            (old, new) = (anchor[0] + 1, anchor[1] + 1);
        }
    }
    matcher.match_gap(old..input.before.len(), new..input.after.len());
    matcher.matches
}

struct Matcher<'a> {
    input: &'a InternedInput<String>,
    diff: Diff,
    matches: Vec<[usize; 2]>,
}

impl Matcher<'_> {
    /// Matches the equal starts and ends of a stretch without anchors, and the rest in pieces.
    fn match_gap(&mut self, mut old: Range<usize>, mut new: Range<usize>) {
        let (before, after) = (&self.input.before, &self.input.after);
        while !old.is_empty() && !new.is_empty() && before[old.start] == after[new.start] {
            self.matches.push([old.start, new.start]);
            (old.start, new.start) = (old.start + 1, new.start + 1);
        }
        let mut equal_ends = 0;
        while !old.is_empty() && !new.is_empty() && before[old.end - 1] == after[new.end - 1] {
            (old.end, new.end, equal_ends) = (old.end - 1, new.end - 1, equal_ends + 1);
        }
        let pieces = old.len().max(new.len()).div_ceil(PIECE);
        for index in 0..pieces {
            let piece = |all: &Range<usize>| {
                all.start + all.len() * index / pieces..all.start + all.len() * (index + 1) / pieces
            };
            self.match_piece(piece(&old), piece(&new));
        }
        self.matches.extend((0..equal_ends).map(|offset| [old.end + offset, new.end + offset]));
    }

    fn match_piece(&mut self, old: Range<usize>, new: Range<usize>) {
        if old.is_empty() || new.is_empty() {
            return;
        }
        let (before, after) = (&self.input.before[old.clone()], &self.input.after[new.clone()]);
        self.diff.compute_with(Algorithm::Myers, before, after, self.input.interner.num_tokens());
        let kept_old = old.clone().filter(|at| !self.diff.is_removed((at - old.start) as u32));
        let kept_new = new.clone().filter(|at| !self.diff.is_added((at - new.start) as u32));
        self.matches.extend(kept_old.zip(kept_new).map(|(old, new)| [old, new]));
    }
}

/// Where each run that both sides have exactly once begins, in the order of `before`.
fn unique_runs(before: &[Token], after: &[Token]) -> Vec<[usize; 2]> {
    let [in_before, in_after] = [before, after].map(|tokens| {
        let mut only_at = FxHashMap::<&[Token], Option<usize>>::default();
        for (position, run) in tokens.windows(RUN).enumerate() {
            match only_at.entry(run) {
                Entry::Vacant(entry) => _ = entry.insert(Some(position)),
                Entry::Occupied(mut entry) => _ = entry.insert(None),
            }
        }
        only_at
    });
    let in_both = |run| Some([in_before[run]?, (*in_after.get(run)?)?]);
    before.windows(RUN).filter_map(in_both).collect()
}

/// The longest choice of `pairs` whose second positions rise, as their first ones already do.
fn longest_rising(pairs: Vec<[usize; 2]>) -> Vec<[usize; 2]> {
    // For each length, the pair that ends a chain of that length earliest.
    let mut chain_ends: Vec<usize> = Vec::new();
    let mut predecessors = Vec::new();
    for (index, pair) in pairs.iter().enumerate() {
        let length = chain_ends.partition_point(|&end| pairs[end][1] < pair[1]);
        predecessors.push(length.checked_sub(1).map(|shorter| chain_ends[shorter]));
        match chain_ends.get_mut(length) {
            Some(end) => *end = index,
            None => chain_ends.push(index),
        }
    }
    let backwards = std::iter::successors(chain_ends.last().copied(), |&index| predecessors[index]);
    let mut chain: Vec<_> = backwards.map(|index| pairs[index]).collect();
    chain.reverse();
    chain
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Seeded words from a small vocabulary, as a kernel's instructions are.
    fn words(mut seed: u64, count: usize) -> Vec<String> {
        let mut word = || {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 59).to_string()
        };
        (0..count).map(|_| word()).collect()
    }

    fn checked_matches(before: &[String], after: &[String]) -> usize {
        let found = matches(before.to_vec(), after.to_vec());
        assert!(found.iter().all(|&[old, new]| before[old] == after[new]));
        assert!(found.windows(2).all(|two| two[0][0] < two[1][0] && two[0][1] < two[1][1]));
        found.len()
    }

    #[test]
    fn edits_longer_than_a_piece_do_not_shift_what_follows() {
        let before = words(1, 8000);
        let parts = [&before[..1000], &words(2, 3000), &before[1000..4000], &before[6000..]];
        assert!(checked_matches(&before, &parts.concat()) >= 6000);
    }

    #[test]
    fn unrolled_code_matches_around_an_edit_although_no_run_is_unique() {
        let before = vec![words(1, 5); 1000].concat();
        let after = [&before[..2500], &words(2, 3), &before[2500..]].concat();
        assert_eq!(checked_matches(&before, &after), 5000);
    }

    #[test]
    fn unrelated_sequences_share_little() {
        assert!(checked_matches(&words(1, 3000), &words(2, 2000)) < 1000);
        assert_eq!(checked_matches(&words(1, 3000), &[]), 0);
    }
}

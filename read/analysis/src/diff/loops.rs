//! Pairs the loops of two builds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::align::Pair;
use crate::Loop;
use crate::loops::Key;

/// Each loop with its counterpart, if it has one. Two loops are counterparts if they share more
/// aligned instructions with each other than with any loop that is still free.
pub fn pair<'a>(loops: [&'a [Loop]; 2], aligned: &[Pair]) -> Vec<[Option<&'a Loop>; 2]> {
    let mut votes = BTreeMap::<[usize; 2], u64>::new();
    let by_key = loops.map(|loops| {
        FxHashMap::from_iter(loops.iter().enumerate().map(|(index, found)| (found.key(), index)))
    });
    for pair in aligned {
        let innermost = |side: usize| {
            let mut holding = Key::holding(&pair[side].as_ref()?.location);
            holding.find_map(|key| by_key[side].get(&key).copied())
        };
        if let (Some(before), Some(after)) = (innermost(0), innermost(1)) {
            *votes.entry([before, after]).or_default() += 1;
        }
    }
    let mut votes: Vec<_> = votes.into_iter().collect();
    votes.sort_by_key(|&(_, count)| Reverse(count));

    let mut free = loops.map(|loops| loops.iter().map(Some).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for ([before, after], _) in votes {
        if free[0][before].is_some() && free[1][after].is_some() {
            pairs.push([free[0][before].take(), free[1][after].take()]);
        }
    }
    let [gone, new] = free.map(|loops| loops.into_iter().flatten());
    pairs.extend(gone.map(|found| [Some(found), None]).chain(new.map(|found| [None, Some(found)])));
    pairs.sort_by_key(|[before, after]| after.or(*before).map(|l| (l.start.sort_key(), l.depth)));
    pairs
}

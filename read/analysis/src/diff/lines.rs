//! Sums aligned instructions by source line, although an edit moves the lines after it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::align::Pair;

/// The source of each instruction of `aligned`, with the earlier build's lines called by their
/// names in the later one.
pub fn sources(aligned: &[Pair]) -> Vec<[Option<String>; 2]> {
    let of_pair = |pair: &Pair| pair.each_ref().map(|line| Some(line.as_ref()?.location.source()));
    let mut sources: Vec<_> = aligned.iter().map(of_pair).collect();
    let renamed = renamed_lines(&sources);
    for old in sources.iter_mut().filter_map(|[old, _]| old.as_mut()) {
        if let Some(new) = renamed.get(old) {
            old.clone_from(new);
        }
    }
    sources
}

/// The cycles of each line, before and after. `sources` are those of `aligned`.
pub fn sums<'a>(
    aligned: &[Pair],
    sources: &'a [[Option<String>; 2]],
) -> BTreeMap<&'a str, [u64; 2]> {
    let mut sums = BTreeMap::<&str, [u64; 2]>::new();
    for (pair, sources) in aligned.iter().zip(sources) {
        for side in 0..2 {
            if let (Some(line), Some(source)) = (&pair[side], &sources[side]) {
                let sum = &mut sums.entry(source).or_default()[side];
                *sum = sum.saturating_add(line.cycles);
            }
        }
    }
    sums.remove("");
    sums
}

/// An old line became the new line that most of its instructions were aligned with, unless another
/// old line has more there. Any other alignment is chance, and the line keeps its name.
fn renamed_lines(sources: &[[Option<String>; 2]]) -> BTreeMap<String, String> {
    let mut sizes = BTreeMap::<&String, usize>::new();
    let mut votes = BTreeMap::<[&String; 2], usize>::new();
    for [old, new] in sources {
        let Some(old) = old else { continue };
        *sizes.entry(old).or_default() += 1;
        if let Some(new) = new {
            *votes.entry([old, new]).or_default() += 1;
        }
    }
    let mut votes: Vec<_> = votes.into_iter().collect();
    votes.sort_by_key(|&(_, count)| Reverse(count));
    let (mut renamed, mut taken) = (BTreeMap::new(), BTreeSet::new());
    for ([old, new], count) in votes {
        if count * 2 >= sizes[old] && !renamed.contains_key(old) && taken.insert(new) {
            renamed.insert(old.clone(), new.clone());
        }
    }
    renamed
}

//! Decides which kernel of the earlier capture became which of the later one.
//!
//! An edit changes a kernel's id, so the name has to serve. But autotuners build many kernels of
//! one name, and a comparison of two different variants says nothing. Those are paired only on
//! further evidence, and are otherwise left without a partner.

use std::collections::BTreeMap;

use super::Side;
use super::align::align;
use crate::{LaunchShape, Summary};

/// Kernels of different names are one kernel if this much of their code lines up.
const RENAMED_SHARE: f64 = 0.6;
/// Each variant is aligned with each on the other side, which is too slow for more than these.
const MOST_ALIGNED_VARIANTS: usize = 16;

pub struct Pairing<'a> {
    pub pairs: Vec<Paired<'a>>,
    /// Those without a partner, before and after.
    pub left: [Vec<&'a Summary>; 2],
    sides: [Side<'a>; 2],
}

pub struct Paired<'a> {
    pub summaries: [&'a Summary; 2],
    /// For variants of one name whose code differs, what they were paired by.
    pub evidence: Option<&'static str>,
}

impl<'a> Pairing<'a> {
    pub fn new(sides: [Side<'a>; 2]) -> Self {
        let left = sides.map(|side| side.summaries.iter().collect());
        let mut pairing = Self { pairs: Vec::new(), left, sides };
        let symbol = |summary: &Summary| summary.profile.kernel.symbol.clone();
        let id = |summary: &Summary| summary.profile.kernel.id;

        pairing.pair_unique(|summary| Some((symbol(summary), id(summary)?)), None);
        pairing.pair_namesakes(symbol);
        // The kernel was renamed, or its parameters changed.
        pairing.pair_unique(id, None);
        pairing.pair_namesakes(|summary| summary.profile.kernel.short_name());
        if let ([old], [new]) = (sides[0].summaries, sides[1].summaries)
            && pairing.pairs.is_empty()
            && sides.iter().all(|side| side.overview.reported_kernels().count() == 1)
            && likeness([old, new]) >= RENAMED_SHARE
        {
            pairing.pair_unique(|_| Some(()), None);
        }
        pairing
    }

    fn pair_namesakes(&mut self, name: impl Fn(&Summary) -> String) {
        let sides = self.sides;
        let has_variants = |summary: &Summary| {
            let name = summary.profile.kernel.name();
            sides.iter().any(|side| side.overview.titles.variants(&name) > 1)
        };
        self.pair_unique(|summary| (!has_variants(summary)).then(|| name(summary)), None);

        let by_shape = |summary: &Summary| Some((name(summary), shapes(summary)?));
        self.pair_unique(by_shape, Some("the shape of their launches"));

        for mut group in self.groups(|summary| Some(name(summary))) {
            for (variants, side) in group.iter_mut().zip(sides) {
                variants.sort_by_key(|it| side.overview.launch_order(&it.profile.kernel.key()));
            }
            if !are_alike_in_order(&group) {
                self.put_back(group);
                continue;
            }
            let evidence = Some("the order of their launches and the likeness of their code");
            for (&old, &new) in group[0].iter().zip(&group[1]) {
                self.pairs.push(Paired { summaries: [old, new], evidence });
            }
        }
    }

    /// Pairs the kernels whose `key` exactly one kernel on each side has.
    fn pair_unique<Key: Ord>(
        &mut self,
        key: impl Fn(&Summary) -> Option<Key>,
        evidence: Option<&'static str>,
    ) {
        for group in self.groups(key) {
            match (&group[0][..], &group[1][..]) {
                (&[old], &[new]) => self.pairs.push(Paired { summaries: [old, new], evidence }),
                _ => self.put_back(group),
            }
        }
    }

    /// Takes out the kernels that have a `key`, grouped by it.
    fn groups<Key: Ord>(
        &mut self,
        key: impl Fn(&Summary) -> Option<Key>,
    ) -> Vec<[Vec<&'a Summary>; 2]> {
        let mut groups = BTreeMap::<Key, [Vec<&Summary>; 2]>::new();
        for (side, left) in self.left.iter_mut().enumerate() {
            for summary in std::mem::take(left) {
                match key(summary) {
                    Some(key) => groups.entry(key).or_default()[side].push(summary),
                    None => left.push(summary),
                }
            }
        }
        groups.into_values().collect()
    }

    fn put_back(&mut self, [before, after]: [Vec<&'a Summary>; 2]) {
        self.left[0].extend(before);
        self.left[1].extend(after);
    }
}

/// The grids and workgroups of a kernel's launches, if they are known. An edit may change its LDS.
fn shapes(summary: &Summary) -> Option<Vec<LaunchShape>> {
    let launches = summary.coverage.launches.shapes.iter();
    let mut shapes: Vec<_> =
        launches.map(|&(shape, _)| LaunchShape { lds_bytes: 0, ..shape }).collect();
    shapes.sort();
    if shapes.is_empty() { None } else { Some(shapes) }
}

/// Whether each variant has the launch shape of the one at the same position on the other side,
/// and is no more like any other variant of that shape.
fn are_alike_in_order([before, after]: &[Vec<&Summary>; 2]) -> bool {
    if before.len() != after.len() || before.len() > MOST_ALIGNED_VARIANTS {
        return false;
    }
    for (&old, &new) in before.iter().zip(after) {
        if shapes(old) != shapes(new) {
            return false;
        }
        let own = likeness([old, new]);
        let is_closer =
            |pair: [&Summary; 2]| shapes(pair[0]) == shapes(pair[1]) && likeness(pair) > own;
        if after.iter().any(|&other| is_closer([old, other]))
            || before.iter().any(|&other| is_closer([other, new]))
        {
            return false;
        }
    }
    true
}

/// The part of two kernels' instructions that lines up.
fn likeness(summaries: [&Summary; 2]) -> f64 {
    let aligned = align(summaries.map(|summary| &summary.profile));
    let shared = aligned.iter().filter(|pair| pair.iter().all(Option::is_some)).count();
    shared as f64 / aligned.len().max(1) as f64
}

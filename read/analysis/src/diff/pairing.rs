//! Decides which kernel of the earlier capture became which of the later one.
//!
//! An edit changes a kernel's id, so the name has to serve. But autotuners build many kernels of
//! one name, and a comparison of two different variants says nothing. Those are paired only on
//! further evidence, and are otherwise left without a partner.

use std::collections::BTreeMap;

use super::Side;
use super::align::align;
use super::measured::Measured;
use crate::LaunchShape;

/// Kernels of different names are one kernel if this much of their code lines up.
const RENAMED_SHARE: f64 = 0.6;
/// Each variant is aligned with each on the other side, which is too slow for more than these.
const MOST_ALIGNED_VARIANTS: usize = 16;

pub struct Pairing<'a> {
    pub pairs: Vec<Paired<'a>>,
    /// Those without a partner, before and after.
    pub left: [Vec<&'a Measured<'a>>; 2],
    sides: [Side<'a>; 2],
}

pub struct Paired<'a> {
    pub kernels: [&'a Measured<'a>; 2],
    /// For variants of one name whose code differs, what they were paired by.
    pub evidence: Option<&'static str>,
}

impl<'a> Pairing<'a> {
    pub fn new(sides: [Side<'a>; 2], measured: &'a [Vec<Measured<'a>>; 2]) -> Self {
        let left = measured.each_ref().map(|kernels| kernels.iter().collect());
        let mut pairing = Self { pairs: Vec::new(), left, sides };
        let name = |kernel: &Measured| kernel.key.name.clone();
        let id = |kernel: &Measured| kernel.key.id;

        pairing.pair_unique(|kernel| Some((name(kernel), id(kernel)?)), None);
        pairing.pair_namesakes(name);
        // The kernel was renamed, or its parameters changed.
        pairing.pair_unique(id, None);
        pairing.pair_namesakes(|kernel| kernel.short_name.clone());
        if let ([old], [new]) = (&measured[0][..], &measured[1][..])
            && pairing.pairs.is_empty()
            && sides.iter().all(|side| side.overview.reported_kernels().count() <= 1)
            && likeness([old, new]) >= RENAMED_SHARE
        {
            pairing.pair_unique(|_| Some(()), None);
        }
        pairing
    }

    fn pair_namesakes(&mut self, name: impl Fn(&Measured) -> String) {
        let sides = self.sides;
        let has_variants = |kernel: &Measured| {
            sides.iter().any(|side| side.overview.titles.variants(&kernel.key.name) > 1)
        };
        self.pair_unique(|kernel| (!has_variants(kernel)).then(|| name(kernel)), None);

        let by_shape = |kernel: &Measured| Some((name(kernel), shapes(kernel)?));
        self.pair_unique(by_shape, Some("the shape of their launches"));

        for mut group in self.groups(|kernel| Some(name(kernel))) {
            for (variants, side) in group.iter_mut().zip(sides) {
                variants.sort_by_key(|it| side.overview.launch_order(&it.key));
            }
            if !are_alike_in_order(&group) {
                self.put_back(group);
                continue;
            }
            let evidence = Some("the order of their launches and the likeness of their code");
            for (&old, &new) in group[0].iter().zip(&group[1]) {
                self.pairs.push(Paired { kernels: [old, new], evidence });
            }
        }
    }

    /// Pairs the kernels whose `key` exactly one kernel on each side has.
    fn pair_unique<Key: Ord>(
        &mut self,
        key: impl Fn(&Measured) -> Option<Key>,
        evidence: Option<&'static str>,
    ) {
        for group in self.groups(key) {
            match (&group[0][..], &group[1][..]) {
                (&[old], &[new]) => self.pairs.push(Paired { kernels: [old, new], evidence }),
                _ => self.put_back(group),
            }
        }
    }

    /// Takes out the kernels that have a `key`, grouped by it.
    fn groups<Key: Ord>(
        &mut self,
        key: impl Fn(&Measured) -> Option<Key>,
    ) -> Vec<[Vec<&'a Measured<'a>>; 2]> {
        let mut groups = BTreeMap::<Key, [Vec<&Measured>; 2]>::new();
        for (side, left) in self.left.iter_mut().enumerate() {
            for kernel in std::mem::take(left) {
                match key(kernel) {
                    Some(key) => groups.entry(key).or_default()[side].push(kernel),
                    None => left.push(kernel),
                }
            }
        }
        groups.into_values().collect()
    }

    fn put_back(&mut self, [before, after]: [Vec<&'a Measured<'a>>; 2]) {
        self.left[0].extend(before);
        self.left[1].extend(after);
    }
}

/// The grids and workgroups of a kernel's launches, if they are known. An edit may change its LDS.
fn shapes(kernel: &Measured) -> Option<Vec<LaunchShape>> {
    let mut shapes: Vec<_> = kernel.shapes().into_iter().map(LaunchShape::without_lds).collect();
    shapes.sort();
    if shapes.is_empty() { None } else { Some(shapes) }
}

/// Whether each variant has the launch shape of the one at the same position on the other side,
/// and is no more like any other variant of that shape.
fn are_alike_in_order([before, after]: &[Vec<&Measured>; 2]) -> bool {
    if before.len() != after.len() || before.len() > MOST_ALIGNED_VARIANTS {
        return false;
    }
    for (&old, &new) in before.iter().zip(after) {
        if shapes(old) != shapes(new) {
            return false;
        }
        let own = likeness([old, new]);
        let is_closer =
            |pair: [&Measured; 2]| shapes(pair[0]) == shapes(pair[1]) && likeness(pair) > own;
        if after.iter().any(|&other| is_closer([old, other]))
            || before.iter().any(|&other| is_closer([other, new]))
        {
            return false;
        }
    }
    true
}

/// The part of two kernels' instructions that lines up.
fn likeness(kernels: [&Measured; 2]) -> f64 {
    let aligned = align(kernels.map(Measured::rows));
    let shared = aligned.iter().filter(|pair| pair.iter().all(Option::is_some)).count();
    shared as f64 / aligned.len().max(1) as f64
}

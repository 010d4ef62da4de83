//! Names the place at which most of a cost arises.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{Charge, Cost};
use crate::{Kernel, Location};

/// An instruction with less of a cost than this does not stand for it.
const LEADING_SHARE: f64 = 0.5;

/// The instruction, source line, label or function with most of a [`Cost`].
#[derive(Clone, Debug)]
pub struct CostPlace {
    /// As the kernel's author knows it, such as `s_barrier at 0x22c8 (gemm.py:97)`.
    pub text: String,
    /// The costliest instruction there.
    pub location: Location,
    /// Its part of the cost.
    pub cycles: u64,
}

impl Cost {
    /// One instruction if it has most of the cost. If the cost is spread, the source line, label
    /// or called function with most. `None` for a cost that belongs to no instruction.
    pub fn place(&self, kernel: &Kernel) -> Option<CostPlace> {
        let (location, cycles) = largest_group(&self.charges, |location| location)?;
        if (cycles as f64) < self.cycles as f64 * LEADING_SHARE {
            let (first, cycles) = largest_group(&self.charges, |location| {
                let function = location.function().map(|function| function.vaddr);
                (location.source(), location.label(), function)
            })?;
            let text = kernel.place(first);
            if !text.is_empty() {
                return Some(CostPlace { text, location: first.clone(), cycles });
            }
        }
        let name = location.op().map_or("the instruction", |op| op.mnemonic());
        let mut text = format!("{name} at {:#x}", location.vaddr);
        let place = kernel.place(location);
        if !place.is_empty() {
            text += &format!(" ({place})");
        }
        Some(CostPlace { text, location: location.clone(), cycles })
    }
}

/// Groups `charges`, which have the largest first, by `key`. Gives the costliest instruction and
/// the cycles of the largest group.
fn largest_group<'a, Key: Eq + Hash>(
    charges: &'a [Charge],
    key: impl Fn(&'a Location) -> Key,
) -> Option<(&'a Location, u64)> {
    let mut groups = FxHashMap::<Key, (&Location, u64)>::default();
    for charge in charges {
        let (_, cycles) = groups.entry(key(&charge.location)).or_insert((&charge.location, 0));
        *cycles = cycles.saturating_add(charge.cycles);
    }
    groups.into_values().min_by_key(|&(first, cycles)| (Reverse(cycles), first.sort_key()))
}

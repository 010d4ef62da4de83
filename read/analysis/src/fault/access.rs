//! Finds the access behind a memory fault.
//!
//! A wave runs on while its accesses are under way, so its PC may be well past the one that
//! faults. It cannot be past an `s_waitcnt` that waited for it.

use std::collections::{HashMap, HashSet, VecDeque};

use serde::Serialize;
use wavetap_hw::save::{LANES, Wave};
use wavetap_isa::{Encoding, Flow, Instruction, Operation, Transfer};

use super::listing::Placed;

/// The largest `vmcnt`.
const MOST_OUTSTANDING: u32 = 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AccessKind {
    Read,
    Write,
    Atomic,
    Execute,
}

impl AccessKind {
    /// `None` unless the instruction reaches memory through the page tables.
    pub(super) fn of(instruction: &Instruction) -> Option<Self> {
        match instruction.operation().transfer()? {
            Transfer::Load => Some(Self::Read),
            Transfer::Store => Some(Self::Write),
            Transfer::Atomic => Some(Self::Atomic),
            _ => None,
        }
    }
}

/// The accesses that may be unfinished when a gfx9 wave is at `pc`, the nearest first.
pub fn outstanding(function: &[Placed], pc: u64) -> Vec<Placed> {
    let mut branches_to = HashMap::<u64, Vec<usize>>::new();
    for (index, (vaddr, instruction)) in function.iter().enumerate() {
        if let Some(target) = instruction.branch_target(*vaddr) {
            branches_to.entry(target).or_default().push(index);
        }
    }
    let before = |index: usize| {
        let falls_through = |&previous: &usize| {
            !matches!(function[previous].1.flow(), Flow::Jump | Flow::IndirectJump | Flow::End)
        };
        let jumps = function.get(index).and_then(|(vaddr, _)| branches_to.get(vaddr));
        index
            .checked_sub(1)
            .filter(falls_through)
            .into_iter()
            .chain(jumps.into_iter().flatten().copied())
    };

    // Walks back with how many more vector accesses can be unfinished, and whether scalar ones can.
    let start = function.partition_point(|&(vaddr, _)| vaddr < pc);
    let mut pending: VecDeque<_> =
        before(start).map(|index| (index, MOST_OUTSTANDING, true)).collect();
    let (mut visited, mut listed, mut found) = (HashSet::new(), HashSet::new(), Vec::new());
    while let Some((index, mut vector, mut scalar)) = pending.pop_front() {
        if vector == 0 && !scalar || !visited.insert((index, vector, scalar)) {
            continue;
        }
        let instruction = function[index].1;
        if instruction.operation() == Operation::Wait {
            let counts = instruction.words()[0];
            vector = vector.min(counts & 0xf | counts >> 10 & 0x30);
            scalar &= counts >> 8 & 0xf != 0;
        } else if AccessKind::of(&instruction).is_some() {
            let is_scalar = instruction.encoding() == Encoding::Smem;
            let may_be_unfinished = if is_scalar { scalar } else { vector > 0 };
            if may_be_unfinished && listed.insert(index) {
                found.push(function[index]);
            }
            vector = vector.saturating_sub(u32::from(!is_scalar));
        }
        pending.extend(before(index).map(|index| (index, vector, scalar)));
    }
    // With precise faults, the wave has not moved.
    let own = function.get(start).filter(|(_, instruction)| AccessKind::of(instruction).is_some());
    found.extend(own.filter(|_| !listed.contains(&start)));
    found
}

/// What a gfx9 `global_*`, `flat_*` or `s_load_*` makes of the wave's registers as they are now.
/// They may have changed since it ran.
pub fn addresses(instruction: &Instruction, wave: &Wave) -> Vec<u64> {
    const OFF: usize = 0x7f;
    let compute = || {
        let &[first, second] = instruction.words() else { return None };
        let join = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let pair =
            |number: usize| Some(join(wave.sgprs().nth(number)?, wave.sgprs().nth(number + 1)?));
        let row = |offset: usize| wave.vgprs().nth((second & 0xff) as usize + offset);
        let (base, offset) = match instruction.encoding() {
            Encoding::Global => ((second >> 16) as usize & OFF, (first << 19) as i32 >> 19),
            Encoding::Flat => (OFF, first as i32 & 0xfff),
            // With an immediate offset alone.
            Encoding::Smem
                if instruction.mnemonic().starts_with("s_load") && first & 0x2_4000 == 0x2_0000 =>
            {
                let offset = (second << 11) as i32 >> 11;
                return Some(vec![
                    pair(2 * (first as usize & 0x3f))?.wrapping_add_signed(offset.into()),
                ]);
            }
            _ => return None,
        };
        let (low, high, base) =
            if base == OFF { (row(0)?, row(1)?, 0) } else { (row(0)?, [0; LANES], pair(base)?) };
        let active = (0..LANES).filter(|lane| wave.exec >> lane & 1 == 1);
        let address = |lane: usize| {
            base.wrapping_add(join(low[lane], high[lane])).wrapping_add_signed(offset.into())
        };
        Some(active.map(address).collect())
    };
    compute().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use wavetap_isa::Arch;

    use super::*;

    const LOAD: [u32; 2] = [0xdc50_8000, 0x007f_0000];
    const SCALAR_LOAD: [u32; 2] = [0xc002_0000, 0];
    const NOP: u32 = 0xbf80_0000;

    /// The addresses of the accesses that may be unfinished at `pc`.
    fn found(code: &[&[u32]], pc: u64) -> Vec<u64> {
        let bytes: Vec<u8> = code.concat().into_iter().flat_map(u32::to_le_bytes).collect();
        let function: Vec<_> = Arch::GFX942.instructions(&bytes, 0).collect();
        outstanding(&function, pc).into_iter().map(|(vaddr, _)| vaddr).collect()
    }

    #[test]
    fn a_wait_clears_the_accesses_that_it_waited_for() {
        let (vmcnt_1, lgkmcnt_0) = (0xbf8c_0f71, 0xbf8c_c07f);
        let code: &[&[u32]] = &[&SCALAR_LOAD, &LOAD, &LOAD, &[vmcnt_1, lgkmcnt_0, NOP]];
        assert_eq!(found(code, 24), [16, 8, 0]);
        assert_eq!(found(code, 28), [16, 0]);
        assert_eq!(found(code, 32), [16]);
    }

    #[test]
    fn an_access_later_in_a_loop_counts_and_one_on_another_path_does_not() {
        let (maybe_forward_3, end, maybe_back_4) = (0xbf85_0003, 0xbf81_0000, 0xbf85_fffc);
        let code: &[&[u32]] = &[&[maybe_forward_3], &LOAD, &[end, NOP], &LOAD, &[maybe_back_4]];
        assert_eq!(found(code, 16), [20]);
    }
}

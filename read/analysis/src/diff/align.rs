//! Lines up the instructions of two builds of one kernel.

use imara_diff::{Algorithm, Diff, InternedInput};
use wavetap_decode::Totals;

use crate::{Class, Location, Op, Profile, Row};

/// One instruction of one build.
#[derive(Clone, Debug)]
pub struct Line {
    pub location: Location,
    pub totals: Totals,
}

/// An instruction in both builds, or in only one.
pub type Pair = [Option<Line>; 2];

/// The instructions that ran in either build, in the order of the code.
pub fn align(profiles: [&Profile; 2]) -> Vec<Pair> {
    let [(before, old_shapes), (after, new_shapes)] = profiles.map(listing);
    let mut input = InternedInput::default();
    input.update_before(old_shapes.into_iter());
    input.update_after(new_shapes.into_iter());
    let diff = Diff::compute(Algorithm::Myers, &input);

    let (mut before, mut after) = ((0..).zip(before).peekable(), (0..).zip(after).peekable());
    let pairs = std::iter::from_fn(|| {
        let pair = match before.next_if(|&(index, _)| diff.is_removed(index)) {
            removed @ Some(_) => [removed, None],
            None => match after.next_if(|&(index, _)| diff.is_added(index)) {
                added @ Some(_) => [None, added],
                None => [Some(before.next()?), Some(after.next()?)],
            },
        };
        Some(pair.map(|side| side.map(|(_, line)| line)))
    });
    pairs.filter(|pair| pair.iter().flatten().any(|line| line.totals.hits > 0)).collect()
}

fn listing(profile: &Profile) -> (Vec<Line>, Vec<String>) {
    let lines = Row::functions(&profile.rows).flat_map(|listed| {
        listed.instructions().into_iter().map(|(op, totals)| {
            let location = Location { image: listed.image.clone(), vaddr: op.vaddr };
            (Line { location, totals }, shape(&op))
        })
    });
    lines.unzip()
}

/// An instruction's text without what any rebuild changes: register numbers, branch distances,
/// 32-bit literals such as addresses, and the choice of encoding.
fn shape(op: &Op) -> String {
    let mut shape = op.mnemonic().trim_end_matches("_e32").trim_end_matches("_e64").to_owned();
    if op.class() != Class::Branch {
        for operand in op.operands() {
            let bare = operand.trim_start_matches(['-', '|']);
            let is_register = bare.starts_with(['v', 's', 'a'])
                && bare[1..].starts_with(|next: char| next == '[' || next.is_ascii_digit());
            shape.push(' ');
            shape.push_str(if is_register || bare.starts_with("0x") { &bare[..1] } else { bare });
        }
    }
    shape
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same(a: &str, b: &str) -> bool {
        shape(&Op::listed(0, 4, a)) == shape(&Op::listed(0, 4, b))
    }

    #[test]
    fn registers_and_distances_do_not_tell_instructions_apart() {
        assert!(same("v_add_f32_e32 v1, s2, v3", "v_add_f32_e64 v17, s9, -v0"));
        assert!(same("global_load_dword v1, v[2:3], off", "global_load_dword v9, v[10:11], off"));
        assert!(same("s_cbranch_scc1 65530", "s_cbranch_scc1 65001"));
        assert!(!same("s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(2)"));
        assert!(!same("ds_read_b32 v0, v1 offset:4", "ds_read_b32 v0, v1 offset:8"));
    }
}

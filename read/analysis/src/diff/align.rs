//! Lines up the instructions of two builds of one kernel.

use rustc_hash::FxHashMap;

use super::matching::matches;
use crate::{Class, Location, Op, Row};

/// One instruction of one build.
#[derive(Clone, Debug)]
pub struct Line {
    pub location: Location,
    pub hits: u64,
    /// Its part of wave time.
    pub cycles: u64,
}

/// An instruction in both builds, or in only one.
pub type Pair = [Option<Line>; 2];

/// The instructions that ran in either build, in the order of the code.
pub fn align(rows: [&[Row]; 2]) -> Vec<Pair> {
    let [(before, old_shapes), (after, new_shapes)] = rows.map(listing);
    let mut pairs = Vec::new();
    let (mut before, mut after) = (before.into_iter(), after.into_iter());
    let (mut next_old, mut next_new) = (0, 0);
    for [old, new] in matches(old_shapes, new_shapes) {
        pairs.extend(before.by_ref().take(old - next_old).map(|line| [Some(line), None]));
        pairs.extend(after.by_ref().take(new - next_new).map(|line| [None, Some(line)]));
        pairs.push([before.next(), after.next()]);
        (next_old, next_new) = (old + 1, new + 1);
    }
    pairs.extend(before.map(|line| [Some(line), None]));
    pairs.extend(after.map(|line| [None, Some(line)]));
    pairs.retain(|pair| pair.iter().flatten().any(|line| line.hits > 0));
    pairs
}

/// Every instruction of the functions that `rows` lie in, and the shape of each.
fn listing(rows: &[Row]) -> (Vec<Line>, Vec<String>) {
    let cycles: FxHashMap<_, _> = rows.iter().map(|row| (&row.location, row.cycles())).collect();
    let (mut lines, mut shapes) = (Vec::new(), Vec::new());
    for listed in Row::functions(rows) {
        for (op, totals) in listed.instructions() {
            let location = listed.location(op.vaddr);
            let cycles = cycles.get(&location).copied().unwrap_or(0);
            lines.push(Line { location, hits: totals.hits, cycles });
            shapes.push(shape(&op));
        }
    }
    (lines, shapes)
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

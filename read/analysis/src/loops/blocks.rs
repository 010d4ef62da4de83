//! A function's basic blocks, and the jumps between them.

use rustc_hash::FxHashMap;
use wavetap_isa::{Flow, parse_integer};

use crate::Op;

/// Instructions that always run together.
#[derive(Debug)]
pub struct Block {
    pub start: u64,
    /// Its first instruction that is sure to show in a trace, unlike `s_delay_alu`.
    pub landmark: u64,
    /// The address of its last instruction, and the one after that.
    pub last: u64,
    pub end: u64,
    /// Positions in the list of blocks.
    pub successors: Vec<usize>,
}

/// Splits `ops` into blocks, by address. A call counts as an instruction that returns.
pub fn split(ops: &[Op]) -> Vec<Block> {
    let exits = exits(ops);
    let mut targets: Vec<u64> = exits.iter().filter_map(|exit| exit.target).collect();
    targets.sort_unstable();

    let (mut spans, mut first) = (Vec::new(), 0);
    let mut targets = targets.into_iter().peekable();
    for (index, (op, exit)) in ops.iter().zip(&exits).enumerate() {
        while targets.next_if(|&target| target < op.end()).is_some() {}
        let runs_on = ops.get(index + 1).is_some_and(|next| next.vaddr == op.end());
        if !runs_on || !exit.falls || exit.target.is_some() || targets.peek() == Some(&op.end()) {
            spans.push((first, index));
            first = index + 1;
        }
    }
    let block_at = |vaddr| spans.binary_search_by_key(&vaddr, |&(first, _)| ops[first].vaddr).ok();
    let block = |&(first, last): &(usize, usize)| {
        let (op, exit) = (&ops[last], &exits[last]);
        let next = [exit.falls.then(|| op.end()), exit.target];
        let successors = next.into_iter().flatten().filter_map(block_at).collect();
        let start = ops[first].vaddr;
        let landmark =
            ops[first..=last].iter().find(|op| op.is_always_traced()).map_or(start, |op| op.vaddr);
        Block { start, landmark, last: op.vaddr, end: op.end(), successors }
    };
    spans.iter().map(block).collect()
}

struct Exit {
    /// Whether the next instruction in memory may run next.
    falls: bool,
    target: Option<u64>,
}

fn exits(ops: &[Op]) -> Vec<Exit> {
    let mut addresses = Addresses::default();
    let exit = |op: &Op| {
        addresses.follow(op);
        match op.flow() {
            Flow::Next | Flow::Call | Flow::IndirectCall => Exit { falls: true, target: None },
            Flow::Branch => Exit { falls: true, target: op.target() },
            Flow::Jump => Exit { falls: false, target: op.target() },
            Flow::IndirectJump => Exit { falls: false, target: addresses.target_of(op) },
            Flow::End => Exit { falls: false, target: None },
        }
    };
    ops.iter().map(exit).collect()
}

/// Follows `s_getpc_b64`, plus a constant, to `s_setpc_b64`: a branch too long for 16 bits.
#[derive(Default)]
struct Addresses {
    /// The code address in each register pair, by the pair's first register.
    known: FxHashMap<u32, u64>,
}

impl Addresses {
    fn follow(&mut self, op: &Op) {
        let name = op.mnemonic();
        if name == "s_getpc_b64" {
            self.known.extend(op.operands().first().and_then(|r| Some((register(r)?, op.end()))));
        }
        let may_write =
            name.starts_with("s_") && !name.ends_with("pc_b64") && !name.starts_with("s_cmp");
        if self.known.is_empty() || !may_write {
            return;
        }
        let operands = op.operands();
        let Some(written) = operands.first().and_then(|first| register(first)) else { return };
        let Some(address) = self.known.remove(&written) else { return };
        if let [to, from, constant] = &operands[..]
            && to == from
            && let Ok(constant) =
                parse_integer::<i64>(constant).map(|value| i64::from(value as i32))
        {
            if name.starts_with("s_add_") {
                self.known.insert(written, address.wrapping_add_signed(constant));
            } else if name.starts_with("s_sub_") {
                self.known.insert(written, address.wrapping_add_signed(-constant));
            }
        }
    }

    fn target_of(&self, op: &Op) -> Option<u64> {
        self.known.get(&register(op.operands().first()?)?).copied()
    }
}

/// The number of a scalar register such as `s4`, or of the first of `s[4:5]`.
fn register(operand: &str) -> Option<u32> {
    operand.strip_prefix('s')?.trim_start_matches('[').split(':').next()?.parse().ok()
}

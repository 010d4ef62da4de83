//! Finds a function's loops from its control flow alone.
//!
//! A loop is a strongly connected set of blocks, and its headers are those that can be entered
//! from outside. Without the jumps to its headers, what is still connected is an inner loop. This
//! copes with loops that are entered in the middle or at several places, and with backward
//! branches that close no loop.

use super::blocks::{self, Block};
use crate::Op;

/// Deeper loops count as part of the one round them, which keeps the search linear.
const MAX_DEPTH: u32 = 32;

/// The loops of one function.
#[derive(Debug)]
pub struct Nest {
    blocks: Vec<Block>,
    /// For each block, the innermost loop that holds it.
    innermost: Vec<Option<usize>>,
    /// Each comes after the one that holds it.
    pub loops: Vec<Shape>,
}

/// One loop of a [`Nest`].
#[derive(Debug)]
pub struct Shape {
    pub parent: Option<usize>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The addresses of its lowest and its highest instruction.
    pub start: u64,
    pub end: u64,
    /// Its last branch that leads out of it, if any does.
    pub exit: Option<u64>,
    /// Where a pass begins, by address.
    pub headers: Vec<u64>,
    /// Where passes are timed: its lowest block if every pass runs that, else a header.
    pub anchor: u64,
}

impl Nest {
    pub fn new<'a>(ops: impl Iterator<Item = Op<'a>>) -> Self {
        let blocks = blocks::split(&ops.collect::<Vec<_>>());
        let mut search = Search::new(&blocks);
        let (mut loops, mut innermost) = (Vec::<Shape>::new(), vec![None; blocks.len()]);
        let mut regions = vec![((0..blocks.len()).collect::<Vec<_>>(), None)];
        while let Some((region, parent)) = regions.pop() {
            let depth = parent.map_or(0, |parent: usize| loops[parent].depth) + 1;
            for members in search.cycles(&region) {
                members.iter().for_each(|&block| innermost[block] = Some(loops.len()));
                let is_outside = |&block: &usize| innermost[block] != Some(loops.len());
                let is_entered =
                    |&b: &usize| b == 0 || search.predecessors[b].iter().any(is_outside);
                let mut headers: Vec<_> = members.iter().copied().filter(is_entered).collect();
                if headers.is_empty() {
                    headers.push(members[0]);
                }
                let on_every_pass = !search
                    .cycles(&members[1..])
                    .iter()
                    .flatten()
                    .any(|block| headers.binary_search(block).is_ok());
                let exit =
                    members.iter().rfind(|&&block| blocks[block].successors.iter().any(is_outside));
                headers.iter().for_each(|&header| search.closed[header] = true);
                loops.push(Shape {
                    parent,
                    depth,
                    start: blocks[members[0]].start,
                    end: blocks[members[members.len() - 1]].last,
                    exit: exit.map(|&block| blocks[block].last),
                    anchor: blocks[if on_every_pass { members[0] } else { headers[0] }].landmark,
                    headers: headers.iter().map(|&header| blocks[header].landmark).collect(),
                });
                if depth < MAX_DEPTH {
                    regions.push((members, Some(loops.len() - 1)));
                }
            }
        }
        Self { blocks, innermost, loops }
    }

    /// The innermost loop that holds the instruction at `vaddr`.
    pub fn loop_at(&self, vaddr: u64) -> Option<usize> {
        let block = self.blocks.partition_point(|block| block.start <= vaddr).checked_sub(1)?;
        self.innermost[block].filter(|_| vaddr < self.blocks[block].end)
    }

    /// The loops that hold the instruction at `vaddr`, from the innermost outwards.
    pub fn loops_at(&self, vaddr: u64) -> impl Iterator<Item = usize> {
        std::iter::successors(self.loop_at(vaddr), |&inner| self.loops[inner].parent)
    }

    /// A test of whether an address can be reached from a loop.
    pub fn after_loops(&self) -> impl Fn(u64) -> bool {
        let mut reached: Vec<bool> = self.innermost.iter().map(Option::is_some).collect();
        let mut pending: Vec<usize> = (0..reached.len()).filter(|&block| reached[block]).collect();
        while let Some(block) = pending.pop() {
            let successors = self.blocks[block].successors.iter();
            pending
                .extend(successors.filter(|&&next| !std::mem::replace(&mut reached[next], true)));
        }
        move |vaddr| {
            let block = self.blocks.partition_point(|block| block.start <= vaddr).checked_sub(1);
            block.is_some_and(|block| reached[block])
        }
    }
}

/// Kosaraju's algorithm, on any part of the graph, in time proportional to that part.
struct Search<'a> {
    blocks: &'a [Block],
    predecessors: Vec<Vec<usize>>,
    /// Headers of loops already found, to which no jump counts any more.
    closed: Vec<bool>,
    marks: Vec<Mark>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Outside,
    Unseen,
    Ordered,
}

impl<'a> Search<'a> {
    fn new(blocks: &'a [Block]) -> Self {
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (index, block) in blocks.iter().enumerate() {
            block.successors.iter().for_each(|&next| predecessors[next].push(index));
        }
        let (closed, marks) = (vec![false; blocks.len()], vec![Mark::Outside; blocks.len()]);
        Self { blocks, predecessors, closed, marks }
    }

    /// The strongly connected sets within `region` that hold a cycle, each sorted.
    fn cycles(&mut self, region: &[usize]) -> Vec<Vec<usize>> {
        let open: Vec<_> = region.iter().copied().filter(|&block| !self.closed[block]).collect();
        open.iter().for_each(|&block| self.marks[block] = Mark::Unseen);
        let mut cycles = Vec::new();
        for root in self.finishing_order(&open).into_iter().rev() {
            let mut members = Vec::from_iter(self.claim(root, Mark::Ordered, Mark::Outside));
            let mut next = 0;
            while let Some(&block) = members.get(next) {
                for index in 0..self.predecessors[block].len() {
                    let before = self.predecessors[block][index];
                    members.extend(self.claim(before, Mark::Ordered, Mark::Outside));
                }
                next += 1;
            }
            if members.len() > 1
                || members.len() == 1 && self.blocks[root].successors.contains(&root)
            {
                members.sort_unstable();
                cycles.push(members);
            }
        }
        cycles
    }

    fn finishing_order(&mut self, region: &[usize]) -> Vec<usize> {
        let (mut order, mut path) = (Vec::new(), Vec::new());
        for &root in region {
            path.extend(self.claim(root, Mark::Unseen, Mark::Ordered));
            while let Some(&block) = path.last() {
                let mut successors = self.blocks[block].successors.iter();
                match successors.find_map(|&next| self.claim(next, Mark::Unseen, Mark::Ordered)) {
                    Some(next) => path.push(next),
                    None => order.extend(path.pop()),
                }
            }
        }
        order
    }

    fn claim(&mut self, block: usize, from: Mark, to: Mark) -> Option<usize> {
        (self.marks[block] == from).then(|| {
            self.marks[block] = to;
            block
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One instruction at every fourth address.
    fn nest(code: &[&str]) -> Nest {
        Nest::new((0..).step_by(4).zip(code).map(|(vaddr, text)| Op::listed(vaddr, 4, text)))
    }

    fn shapes(code: &[&str]) -> Vec<(u64, u64, u32, Vec<u64>)> {
        let loops = nest(code).loops.into_iter();
        let mut shapes: Vec<_> = loops.map(|l| (l.start, l.end, l.depth, l.headers)).collect();
        shapes.sort();
        shapes
    }

    #[test]
    fn an_inner_loop_lies_in_its_outer_one() {
        let code =
            ["v_nop", "v_nop", "v_nop", "s_cbranch_scc1 -2", "s_cbranch_scc1 65532", "s_endpgm"];
        assert_eq!(shapes(&code), [(4, 16, 1, vec![4]), (8, 12, 2, vec![8])]);
        assert_eq!(nest(&code).loops_at(8).count(), 2);
        assert_eq!(nest(&code).loops_at(20).count(), 0);
    }

    #[test]
    fn a_backward_branch_that_cannot_run_twice_is_no_loop() {
        assert_eq!(shapes(&["s_branch 2", "v_nop", "s_endpgm", "s_branch -3"]), []);
    }

    #[test]
    fn a_loop_entered_in_the_middle_is_timed_at_its_top() {
        let code = ["s_branch 2", "v_nop", "s_cbranch_scc0 2", "v_nop", "s_branch -4", "s_endpgm"];
        assert_eq!(shapes(&code), [(4, 16, 1, vec![12])]);
        assert_eq!(nest(&code).loops[0].anchor, 4);
    }

    #[test]
    fn a_top_that_some_passes_skip_does_not_time_them() {
        let code = ["s_branch 1", "v_nop", "s_cbranch_scc0 -2", "s_cbranch_scc1 -2", "s_endpgm"];
        assert_eq!(nest(&code).loops[0].anchor, 8);
    }

    #[test]
    fn a_loop_with_two_ways_in_is_one_loop() {
        let code = ["s_cbranch_scc0 1", "v_nop", "v_nop", "s_cbranch_scc1 -3", "s_endpgm"];
        assert_eq!(shapes(&code), [(4, 12, 1, vec![4, 8])]);
    }

    #[test]
    fn a_long_branch_closes_a_loop_and_a_return_does_not() {
        let mut code = [
            "v_nop",
            "s_cbranch_scc0 4",
            "s_getpc_b64 s[6:7]",
            "s_add_u32 s6, s6, 0xfffffff4",
            "s_addc_u32 s7, s7, -1",
            "s_setpc_b64 s[6:7]",
            "s_endpgm",
        ];
        assert_eq!(shapes(&code), [(0, 20, 1, vec![0])]);
        code[4] = "s_load_dwordx2 s[6:7], s[6:7], 0x0";
        assert_eq!(shapes(&code), []);
    }
}

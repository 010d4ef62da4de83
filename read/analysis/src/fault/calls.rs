//! Finds the calls that led a wave into the function in which it stopped.
//!
//! LLVM writes no unwind tables for these GPUs, so this follows its calling convention: a call
//! leaves the return address in `s[30:31]`, and a function that needs those registers first moves
//! it to two lanes of a vector register. Scratch memory is not saved, so a chain can end early.

use std::collections::HashMap;
use std::rc::Rc;

use wavetap_capture::Fault;
use wavetap_hw::save::Wave;
use wavetap_isa::{Flow, Instruction};

use super::listing::{Line, Loaded, Placed};

const RETURN_REGISTERS: [usize; 2] = [30, 31];
const MOST_FRAMES: usize = 8;

/// Unwinds the waves of one GPU.
pub struct Unwinder<'a> {
    code: &'a [Loaded<'a>],
    fault: &'a Fault,
    gpu: u32,
    /// By an address within each. Thousands of waves ask for the same few.
    functions: HashMap<u64, Rc<[Placed]>>,
}

impl<'a> Unwinder<'a> {
    pub fn new(code: &'a [Loaded<'a>], fault: &'a Fault, gpu: u32) -> Self {
        Self { code, fault, gpu, functions: HashMap::new() }
    }

    /// The addresses of the call instructions, the innermost first.
    pub fn calls(&mut self, wave: &Wave) -> Vec<u64> {
        let (mut calls, mut pc) = (Vec::new(), wave.stopped_at());
        while calls.len() < MOST_FRAMES
            && let Some(call) = self.caller(wave, pc, calls.is_empty())
            // An inner function may have put its own return address in the same place.
            && !calls.contains(&call)
        {
            calls.push(call);
            pc = call;
        }
        calls
    }

    pub fn line(&mut self, call: u64) -> Option<Line> {
        self.holder(call)?.lines(&[self.call_at(call)?]).pop()
    }

    fn caller(&mut self, wave: &Wave, pc: u64, is_innermost: bool) -> Option<u64> {
        let holder = self.holder(pc);
        if holder.is_some_and(|holder| holder.kernel_at(pc).is_some()) {
            return None;
        }
        let (function, vaddr) = (self.function(pc), holder.map_or(0, |holder| holder.vaddr(pc)));
        let half = |register| {
            let mut so_far = function.iter().take_while(|&&(found, _)| found < vaddr);
            match so_far.find_map(|(_, instruction)| lane_written_from(instruction, register)) {
                Some((vgpr, lane)) => wave.vgprs().nth(vgpr)?.get(lane).copied(),
                None => wave.sgprs().nth(register).filter(|_| is_innermost),
            }
        };
        let [low, high] = RETURN_REGISTERS.map(half);
        let call = (u64::from(low?) | u64::from(high?) << 32).checked_sub(4)?;
        self.call_at(call).map(|_| call)
    }

    fn call_at(&mut self, pc: u64) -> Option<Placed> {
        let (vaddr, function) = (self.holder(pc)?.vaddr(pc), self.function(pc));
        let found = function[function.binary_search_by_key(&vaddr, |&(at, _)| at).ok()?];
        matches!(found.1.flow(), Flow::Call | Flow::IndirectCall).then_some(found)
    }

    fn function(&mut self, pc: u64) -> Rc<[Placed]> {
        let holder = self.holder(pc);
        let decode = || holder.map(|it| it.function_at(it.vaddr(pc))).unwrap_or_default().into();
        self.functions.entry(pc).or_insert_with(decode).clone()
    }

    fn holder(&self, pc: u64) -> Option<&'a Loaded<'a>> {
        Loaded::holding(self.code, self.fault, self.gpu, pc)
    }
}

/// The vector register and lane, if this is a gfx9 `v_writelane_b32` from scalar `register`.
fn lane_written_from(instruction: &Instruction, register: usize) -> Option<(usize, usize)> {
    /// The operand code of the constant 0.
    const ZERO: usize = 128;
    let &[first, second] = instruction.words() else { return None };
    let [vgpr, source, lane] =
        [first & 0xff, second & 0x1ff, second >> 9 & 0x1ff].map(|it| it as usize);
    let is_match = instruction.mnemonic() == "v_writelane_b32" && source == register;
    is_match.then_some(vgpr).zip(lane.checked_sub(ZERO))
}

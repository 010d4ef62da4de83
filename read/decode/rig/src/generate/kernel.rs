//! A random kernel, and a wave's way through it.

use fastrand::Rng;
use wavetap_decode::{AddressMap, Generation, Pc};

use super::{LOAD, Recipe};
use crate::Listing;

pub const ENTRY: u64 = 0x1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Valu,
    Salu,
    Smem,
    Buffer,
    Global,
    Flat,
    Lds,
    Wait,
    Barrier,
    /// gfx12's `s_barrier_signal`, which `BarrierWait` follows.
    Signal,
    BarrierWait,
    ScaledMatrix,
    Silent,
    /// Passes over the next instructions, or not.
    Skip(usize),
    /// Goes back to the start, until the passes are done.
    Loop,
    Call,
    Return,
    End,
}

/// Every instruction takes four bytes.
pub struct Kernel {
    ops: Vec<Op>,
    function: usize,
}

/// An instruction as a wave runs it.
#[derive(Clone, Copy)]
pub struct Step {
    pub op: Op,
    pub pc: Pc,
    /// The GPU address that it jumps to, if it does.
    pub target: Option<u64>,
}

pub struct Cursor {
    index: usize,
    passes_left: usize,
    caller: usize,
}

impl Kernel {
    pub fn new(recipe: &Recipe, rng: &mut Rng) -> Self {
        let mut ops = vec![Op::Smem, Op::Wait];
        for _ in 0..rng.usize(4..24) {
            let block = block(recipe, rng);
            match rng.u8(..8) {
                0 | 1 => ops.push(Op::Skip(block.len())),
                2 if recipe.rarities => ops.push(Op::Call),
                _ => {}
            }
            ops.extend(block);
        }
        ops.extend([Op::Salu, Op::Loop, Op::Global, Op::End]);
        let function = ops.len();
        ops.extend([Op::Salu]);
        ops.extend(block(recipe, rng));
        ops.push(Op::Return);
        Self { ops, function }
    }

    pub fn listing(&self) -> Listing {
        let mut listing = Listing::default();
        listing.loads = AddressMap::from_iter([LOAD]);
        for (index, op) in self.ops.iter().enumerate() {
            let text = match op {
                Op::Valu => "v_add_f32_e32 v0, v1, v2",
                Op::Salu => "s_add_u32 s0, s1, s2",
                Op::Smem => "s_load_dword s0, s[4:5], 0x0",
                Op::Buffer => "buffer_load_dword v0, off, s[0:3], 0",
                Op::Global => "global_store_dword v0, v1, s[0:1]",
                Op::Flat => "flat_load_dword v0, v[2:3]",
                Op::Lds => "ds_read_b32 v0, v1",
                Op::Wait => "s_waitcnt lgkmcnt(0)",
                Op::Barrier => "s_barrier",
                Op::Signal => "s_barrier_signal -1",
                Op::BarrierWait => "s_barrier_wait 0xffff",
                Op::ScaledMatrix => "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[12:19]",
                Op::Silent => "s_delay_alu instid0(VALU_DEP_1)",
                Op::Skip(count) => &format!("s_cbranch_execz {count}"),
                Op::Loop => &format!("s_cbranch_scc1 {}", 0xffff - index),
                Op::Call => "s_swappc_b64 s[30:31], s[4:5]",
                Op::Return => "s_setpc_b64 s[30:31]",
                Op::End => "s_endpgm",
            };
            listing.insert(pc(index), 4, text.to_owned());
        }
        listing
    }

    pub fn start(&self, passes: usize) -> Cursor {
        Cursor { index: 0, passes_left: passes, caller: 0 }
    }

    /// The next instruction that leaves a trace.
    pub fn step(&self, cursor: &mut Cursor, rng: &mut Rng) -> Step {
        while self.ops[cursor.index] == Op::Silent {
            cursor.index += 1;
        }
        let index = cursor.index;
        let target = match self.ops[index] {
            Op::Skip(count) => rng.bool().then_some(index + 1 + count),
            Op::Loop => {
                cursor.passes_left -= 1;
                (cursor.passes_left > 0).then_some(0)
            }
            Op::Call => {
                cursor.caller = index;
                Some(self.function)
            }
            Op::Return => Some(cursor.caller + 1),
            _ => None,
        };
        cursor.index = target.unwrap_or(index + 1);
        let target = target.map(|index| LOAD.base + pc(index).address);
        Step { op: self.ops[index], pc: pc(index), target }
    }
}

fn pc(index: usize) -> Pc {
    Pc { code_object: LOAD.code_object, address: ENTRY + 4 * index as u64 }
}

/// A few instructions without a jump, mostly vector arithmetic.
fn block(recipe: &Recipe, rng: &mut Rng) -> Vec<Op> {
    let pick = |_| -> &[Op] {
        match (rng.u8(..32), recipe.generation) {
            (0..=3, _) => &[Op::Salu],
            (4, _) => &[Op::Smem],
            (5, _) => &[Op::Buffer],
            (6, _) => &[Op::Global],
            (7, _) => &[Op::Flat],
            (8 | 9, _) => &[Op::Lds],
            (10 | 11, _) => &[Op::Wait],
            (12, Generation::Gfx12) => &[Op::Signal, Op::BarrierWait, Op::Valu],
            (12, _) => &[Op::Barrier],
            (13, Generation::Gfx9) if recipe.rarities => &[Op::ScaledMatrix],
            (13, Generation::Gfx11 | Generation::Gfx12) => &[Op::Silent],
            _ => &[Op::Valu],
        }
    };
    (0..12).flat_map(pick).copied().collect()
}

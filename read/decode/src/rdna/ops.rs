//! What each op of an INST token means.

use crate::Category::{self, *};
use crate::Generation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Ignored,
    /// It gives a record and nothing else.
    Plain,
    /// It also writes the PC, which a NEW_PC token then reports.
    Jump,
    Barrier,
    TrapEntry,
    TrapReturn,
    /// It belongs to the neighbouring SIMD.
    OtherSimd,
}

#[derive(Clone, Copy)]
pub struct Op {
    pub effect: Effect,
    pub category: Category,
    /// For a wave of 32 lanes.
    pub cycles: u32,
}

/// An op that means the same as a VALU token.
pub const PLAIN_VALU: u64 = 10;

pub struct Ops(pub [Op; 256]);

impl Ops {
    /// Double precision takes `fp64` cycles, and the slowest such ops `derate` times as many.
    pub fn new(generation: Generation, fp64: u32, derate: u32) -> Self {
        let mut ops = Self([Op { effect: Effect::Ignored, category: None, cycles: 0 }; 256]);
        ops.add_shared();
        match generation {
            Generation::Gfx12 => ops.add_gfx12(fp64, derate),
            Generation::Gfx11 => ops.add_gfx11(),
            _ => ops.add_gfx10(fp64),
        }
        ops
    }

    fn add_shared(&mut self) {
        self.plain(0, Salu, [1]);
        self.plain(1, Smem, [1, 1]);
        self.plain(3, Jump, [1]);
        self.plain(4, Next, [1]);
        self.set(5, Effect::Jump, Salu, [1]);
        self.set(6, Effect::TrapEntry, None, [0]);
        self.plain(7, Salu, [1]);
        self.plain(8, Context, [1]);
        self.plain(9, Message, [1]);
        self.plain(10, Valu, [1, 4, 1, 2, 4, 16]);
        self.plain(18, Valu, [1]);
        self.set(19, Effect::Barrier, Immed, [1]);
        self.plain(41, Lds, [1, 1, 2, 3, 4, 5]);
        self.plain(47, Vmem, [1, 2, 1, 2, 3, 4, 5, 6]);
        self.plain(55, Vmem, 1..=12);
        self.plain(68, Vmem, (1..=4).chain(2..=8));
        self.plain(103, Bvh, [8, 9, 11, 12]);
        self.plain(110, Lds, [1, 1]);
        self.set(117, Effect::TrapReturn, None, [0]);
    }

    fn add_gfx10(&mut self, fp64: u32) {
        self.plain(12, Valu, [1, 2, 4, 16, 1, 1].map(|cycles| cycles * fp64));
        self.plain(30, Flat, 1..=5);
        self.plain(35, Vmem, [1, 1, 2, 3, 4, 5]);
        self.plain(112, Salu, [1, 1]);
    }

    fn add_since_gfx11(&mut self) {
        self.plain(28, Flat, 2..=6);
        self.plain(33, Vmem, [1, 2, 1, 2, 3, 4, 5, 6]);
        self.plain(114, Salu, [1]);
        self.plain(115, Valu, [1, 2]);
        self.set(80, Effect::OtherSimd, Lds, 1..=5);
        self.set(119, Effect::OtherSimd, Lds, [6]);
    }

    fn add_gfx11(&mut self) {
        self.add_since_gfx11();
        self.plain(16, Valu, [1, 1]);
        self.plain(112, Salu, [1, 1]);
        self.plain(118, Lds, [6]);
        self.set(85, Effect::OtherSimd, Flat, 2..=6);
        self.set(90, Effect::OtherSimd, Vmem, 1..=13);
    }

    fn add_gfx12(&mut self, fp64: u32, derate: u32) {
        self.add_since_gfx11();
        self.plain(118, Bvh, [6]);
        self.plain(121, Bvh, [10]);
        self.plain(122, Message, [1]);
        self.plain(135, Salu, [1, 1, 1]);
        self.plain(138, Message, [1]);
        self.plain(140, Valu, [8, 16, 32, 64]);
        self.plain(146, Valu, [fp64, fp64 * derate]);
        self.plain(150, Smem, [1, 1]);
        self.plain(152, Salu, [3]);
        self.plain(153, Valu, [1]);
        self.plain(155, Salu, [2, 5]);
        self.plain(222, Vmem, 1..=34);
        self.set(85, Effect::OtherSimd, Lds, 2..=6);
        self.set(120, Effect::OtherSimd, Lds, [10]);
        self.set(188, Effect::OtherSimd, Vmem, 1..=34);
    }

    fn plain(&mut self, first: usize, category: Category, cycles: impl IntoIterator<Item = u32>) {
        self.set(first, Effect::Plain, category, cycles);
    }

    /// Defines the ops from `first` on, one for each item of `cycles`.
    fn set(
        &mut self,
        first: usize,
        effect: Effect,
        category: Category,
        cycles: impl IntoIterator<Item = u32>,
    ) {
        for (op, cycles) in self.0[first..].iter_mut().zip(cycles) {
            *op = Op { effect, category, cycles };
        }
    }
}

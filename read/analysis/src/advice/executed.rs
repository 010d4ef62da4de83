//! All that is known of one instruction that ran.

use std::cell::OnceCell;

use wavetap_hw::trace::accesses::AccessTotals;

use super::dataflow::Operands;
use crate::{Class, Location, Op, Row, Unit};

/// Cycles are summed over the traced waves. Every cycle is in the [`Self::cost`] of one instruction.
pub struct Executed<'a> {
    pub location: &'a Location,
    pub op: Op<'a>,
    /// `Scratch` also for a `buffer_*` instruction that reaches scratch memory.
    pub class: Class,
    pub hits: f64,
    /// The position of the first executed instruction of its function.
    pub function: usize,
    /// The innermost loop around it, as a position in the kernel's outline.
    pub in_loop: Option<usize>,

    pub issue: f64,
    /// Waiting to issue it, or at a barrier. For a wait, how long waves stood there: those cycles
    /// are also in `waited` of the accesses that they waited for, and count as their cost.
    pub stall: f64,
    /// The gap before it.
    pub idle: f64,
    /// For an access, its part of the waits for it, and of the wait at the end of the wave.
    pub waited: f64,
    pub drained: f64,
    /// The part of [`Self::delay`] in which the same SIMD worked for another wave.
    pub hidden: f64,

    /// What the simulator saw of its addresses.
    pub accessed: Option<AccessTotals>,
    pub lanes: Option<Lanes>,
    /// Whether a rule has already given advice about its cost.
    pub is_explained: bool,
    operands: OnceCell<Operands>,
}

/// How many lanes were active.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub mean: f64,
    /// Whether that comes from samples, and not from the simulator.
    pub is_sampled: bool,
}

impl<'a> Executed<'a> {
    /// Its cycles are left at zero.
    pub fn new(row: &'a Row, function: usize, in_loop: Option<usize>) -> Option<Self> {
        let (location, op) = (&row.location, row.location.op()?);
        let class = op.class();
        let is_scratch = class.is_vector_memory() && location.is_scratch();
        Some(Self {
            location,
            op,
            class: if is_scratch { Class::Scratch } else { class },
            hits: row.totals.hits.max(1) as f64,
            function,
            in_loop,
            issue: 0.0,
            stall: 0.0,
            idle: 0.0,
            waited: 0.0,
            drained: 0.0,
            hidden: 0.0,
            accessed: None,
            lanes: None,
            is_explained: false,
            operands: OnceCell::new(),
        })
    }

    /// All the cycles that it causes.
    pub fn cost(&self) -> f64 {
        self.issue + self.idle + self.delay()
    }

    /// The cycles for which it holds waves up.
    pub fn delay(&self) -> f64 {
        let stall = if self.class == Class::Wait { 0.0 } else { self.stall };
        stall + self.waited + self.drained
    }

    /// The waits that it causes and no other wave fills. A stall at issue is left out, since that
    /// is a queue for a unit, which more waves would only lengthen.
    pub fn exposed_wait(&self) -> f64 {
        let at_barrier = if self.class == Class::Barrier { self.stall } else { 0.0 };
        let exposed_share = 1.0 - self.hidden / self.delay().max(1.0);
        (self.waited + self.drained + at_barrier) * exposed_share.max(0.0)
    }

    pub fn unit(&self) -> Option<Unit> {
        match self.class {
            Class::Matrix => Some(Unit::Matrix),
            Class::Vector | Class::Transcendental => Some(Unit::Vector),
            Class::Scalar | Class::ScalarMemory => Some(Unit::Scalar),
            Class::Lds => Some(Unit::Lds),
            class if class.is_vector_memory() => Some(Unit::Memory),
            _ => None,
        }
    }

    /// Its work, for comparison with the other instructions of its unit.
    pub fn work(&self) -> f64 {
        match self.unit() {
            Some(Unit::Lds | Unit::Memory) => {
                self.hits * f64::from(self.op.bytes_per_lane().max(4))
            }
            _ => self.issue,
        }
    }

    pub fn operands(&self) -> &Operands {
        self.operands.get_or_init(|| Operands::of(&self.op))
    }

    /// The mangled name, which is empty for code without a symbol.
    pub fn function_name(&self) -> &'a str {
        self.location.function().map_or("", |function| &function.name)
    }

    /// How many times the fewest LDS passes or cache lines the simulator saw it take.
    pub fn ratio(&self) -> Option<f64> {
        self.accessed.as_ref().map(AccessTotals::ratio)
    }

    /// Whether it loads or stores global memory.
    pub fn is_load_or_store(&self) -> bool {
        matches!(self.class, Class::VectorLoad | Class::VectorStore)
    }

    /// Whether the simulator saw its lanes share their bytes, as when all read one scale factor.
    pub fn is_broadcast(&self) -> bool {
        let per_lane = u64::from(self.op.bytes_per_lane());
        self.accessed
            .is_some_and(|it| it.bytes.saturating_mul(2) <= it.lanes.saturating_mul(per_lane))
    }

    pub fn is_floating_point(&self) -> bool {
        let name = self.op.mnemonic();
        self.class.is_vector_alu() && ["_f32", "_f64"].iter().any(|format| name.contains(format))
    }

    pub fn writes_exec(&self) -> bool {
        match self.class {
            Class::Scalar => {
                self.op.mnemonic().contains("exec_")
                    || self.operands().written.as_ref().is_some_and(|it| it.is_exec())
            }
            Class::Vector => self.op.mnemonic().starts_with("v_cmpx"),
            _ => false,
        }
    }
}

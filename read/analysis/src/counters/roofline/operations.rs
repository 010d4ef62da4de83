//! The operations of the vector and matrix units, by the format of their inputs.

use serde::Serialize;
use wavetap_hw::chip::Flops;
use wavetap_isa::{Arithmetic, FloatOperation, Operation, Precision};

use super::{Means, Peaks, Roof, Roofline};
use crate::Kernel;

const LANES: f64 = 64.0;

/// A multiply-add counts as two.
#[derive(Clone, Debug, Serialize)]
pub struct Operations {
    /// [`Roof::Vector`] or [`Roof::Matrix`].
    pub unit: Roof,
    pub format: &'static str,
    pub count: f64,
    /// More than `count` if packed instructions may be hidden in it.
    pub count_at_most: f64,
    pub per_second: f64,
    pub peak_per_second: Option<f64>,
}

struct Kind {
    unit: Roof,
    format: &'static str,
    figure: &'static str,
    peak: fn(Flops) -> u32,
    /// Set where the counters take a packed instruction for a plain one.
    packed: Option<Precision>,
}

const KINDS: [Kind; 10] = [
    Kind::vector("f64", "VectorFlopsF64", |rates| rates.f64, None),
    Kind::vector("f32", "VectorFlopsF32", |rates| rates.f32, Some(Precision::F32)),
    Kind::vector("f16", "VectorFlopsF16", |rates| rates.f16, Some(Precision::F16)),
    Kind::matrix("f64", "MfmaFlopsF64", |rates| rates.f64),
    Kind::matrix("f32", "MfmaFlopsF32", |rates| rates.f32),
    Kind::matrix("f16", "MfmaFlopsF16", |rates| rates.f16),
    Kind::matrix("bf16", "MfmaFlopsBF16", |rates| rates.bf16),
    Kind::matrix("i8", "MfmaOpsI8", |rates| rates.i8),
    Kind::matrix("f8", "MfmaFlopsF8", |rates| rates.f8),
    Kind::matrix("f6/f4", "MfmaFlopsF6F4", |rates| rates.f6_f4),
];

impl Kind {
    const fn vector(
        format: &'static str,
        figure: &'static str,
        peak: fn(Flops) -> u32,
        packed: Option<Precision>,
    ) -> Self {
        Self { unit: Roof::Vector, format, figure, peak, packed }
    }

    const fn matrix(format: &'static str, figure: &'static str, peak: fn(Flops) -> u32) -> Self {
        Self { unit: Roof::Matrix, format, figure, peak, packed: None }
    }
}

impl Roofline {
    pub(super) fn add_operations(
        &mut self,
        means: &Means,
        peaks: Option<&Peaks>,
        kernel: Option<&Kernel>,
    ) {
        let matrix_cycles = means.value("SQ_VALU_MFMA_BUSY_CYCLES");
        for unit in [Roof::Vector, Roof::Matrix] {
            let kinds = KINDS.iter().filter(|kind| kind.unit == unit);
            let (mut counted, mut possible) = (0, 0);
            for kind in kinds.filter(|kind| means.figure(kind.figure).is_some()) {
                possible += 1;
                if let Some(count) = means.value(kind.figure) {
                    counted += 1;
                    self.add_kind(kind, count, means, peaks, kernel);
                }
            }
            let did_any = self.operations.iter().any(|operations| operations.unit == unit);
            let is_known = match (unit, matrix_cycles) {
                (Roof::Matrix, Some(0.0)) => true,
                // gfx942 has no published counter for xf32, so there the unit can work unseen.
                (Roof::Matrix, Some(_)) if !did_any => false,
                _ => counted > 0 && counted == possible,
            };
            if !is_known {
                self.uncounted.push(unit);
            }
        }
        if self.operations.is_empty() && !self.uncounted.is_empty() {
            return;
        }
        let total =
            |of: fn(&Operations) -> f64| self.operations.iter().map(of).fold(0.0, |a, b| a + b);
        let (flops, at_most) = (total(|it| it.count), total(|it| it.count_at_most));
        (self.flops, self.flops_at_most) = (Some(flops), Some(at_most));
        self.flops_per_second = Some(self.per_second(flops));
        // The two units work side by side, so the busier one sets the least time.
        let share = self.share_of_unit(Roof::Vector).max(self.share_of_unit(Roof::Matrix));
        self.peak_flops_per_second = (share > 0.0).then(|| self.per_second(flops) / share);
    }

    /// The fraction of the duration that `unit` would need for its operations, at its peak rates.
    pub(super) fn share_of_unit(&self, unit: Roof) -> f64 {
        let own = self.operations.iter().filter(|operations| operations.unit == unit);
        own.filter_map(|it| Some(it.per_second / it.peak_per_second?)).sum()
    }

    fn add_kind(
        &mut self,
        kind: &Kind,
        counted: f64,
        means: &Means,
        peaks: Option<&Peaks>,
        kernel: Option<&Kernel>,
    ) {
        if counted == 0.0 {
            return;
        }
        let hidden = match kind.packed {
            Some(precision) => Hidden::of(precision, means, kernel),
            None => Hidden::default(),
        };
        let count = counted + hidden.surely;
        self.operations.push(Operations {
            unit: kind.unit,
            format: kind.format,
            count,
            count_at_most: counted + hidden.at_most,
            per_second: self.per_second(count),
            peak_per_second: peaks.and_then(|it| it.operations_per_second(kind.unit, kind.peak)),
        });
    }
}

/// The operations on the second halves of packed instructions, which the counters do not see.
#[derive(Default)]
struct Hidden {
    surely: f64,
    at_most: f64,
}

impl Hidden {
    /// If all of a kernel's multiply-adds are packed, or none is, its code settles their count.
    fn of(precision: Precision, means: &Means, kernel: Option<&Kernel>) -> Self {
        let code = kernel.and_then(arithmetic_of);
        let mut hidden = Self::default();
        for (operation, name, operations_each) in [
            (FloatOperation::Add, "ADD", 1.0),
            (FloatOperation::Multiply, "MUL", 1.0),
            (FloatOperation::MultiplyAdd, "FMA", 2.0),
        ] {
            let may_have = |is_packed| {
                let wanted = Arithmetic::Float { operation, precision, is_packed };
                code.as_ref().is_none_or(|code| code.contains(&wanted))
            };
            let instructions = means.value(&format!("SQ_INSTS_VALU_{name}_{precision:?}"));
            let second_halves = instructions.unwrap_or(0.0) * operations_each * LANES;
            if may_have(true) {
                hidden.at_most += second_halves;
                if !may_have(false) {
                    hidden.surely += second_halves;
                }
            }
        }
        hidden
    }
}

/// The kinds of arithmetic that `kernel` can do. `None` if its code is unknown, or calls other code.
fn arithmetic_of(kernel: &Kernel) -> Option<Vec<Arithmetic>> {
    let (function, image) = (kernel.function()?, &kernel.start.as_ref()?.image);
    let mut kinds = Vec::new();
    for op in image.ops(function.vaddr..function.vaddr.saturating_add(function.size)) {
        if op.operation() == Operation::Jump {
            return None;
        }
        kinds.extend(Arithmetic::of(op.mnemonic()).filter(|kind| !kinds.contains(kind)));
    }
    Some(kinds)
}

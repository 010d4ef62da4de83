//! Turns the arithmetic of one lane into a loop over a wave, which the compiler vectorises.

use crate::value::{Kind, Value};
use crate::{LANES, Row, join, mask, split};

/// Each source as its low and high dwords.
pub type Inputs<'a> = [[&'a Row; 2]; 4];

#[repr(C)]
pub struct Outputs {
    pub rows: [Row; 2],
    /// A comparison's result, or a carry.
    pub flags: [u8; LANES],
}

type LaneLoop = dyn Fn(&Inputs, &mut Outputs) + Send + Sync;

pub struct Kernel {
    pub sources: [Kind; 4],
    pub result: Kind,
    pub has_flag: bool,
    pub run: Box<LaneLoop>,
}

/// What one lane computes: a value, or a value with a flag.
pub trait Outcome {
    type Value: Value;
    const HAS_FLAG: bool;

    fn parts(self) -> (Self::Value, bool);
}

impl<T: Value> Outcome for T {
    type Value = T;
    const HAS_FLAG: bool = false;

    #[inline(always)]
    fn parts(self) -> (T, bool) {
        (self, false)
    }
}

impl<T: Value> Outcome for (T, bool) {
    type Value = T;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn parts(self) -> (T, bool) {
        self
    }
}

impl Kernel {
    /// Runs `usual` instead if `is_usual`, a comparison, holds in every lane. A loop with a call in
    /// it is not vectorised, however seldom the call is made.
    pub fn with_shortcut(self, is_usual: Self, usual: Self) -> Self {
        let general = self.run;
        let run = move |inputs: &Inputs, outputs: &mut Outputs| {
            (is_usual.run)(inputs, outputs);
            let all = mask::gather(&outputs.flags) == u64::MAX;
            if all { (usual.run)(inputs, outputs) } else { general(inputs, outputs) }
        };
        Self { run: Box::new(run), ..self }
    }
}

pub fn unary<A: Value, R: Outcome>(lane: impl Fn(A) -> R + Send + Sync + 'static) -> Kernel {
    quaternary(
        #[inline(always)]
        move |a, (), (), ()| lane(a),
    )
}

pub fn binary<A: Value, B: Value, R: Outcome>(
    lane: impl Fn(A, B) -> R + Send + Sync + 'static,
) -> Kernel {
    quaternary(
        #[inline(always)]
        move |a, b, (), ()| lane(a, b),
    )
}

pub fn ternary<A: Value, B: Value, C: Value, R: Outcome>(
    lane: impl Fn(A, B, C) -> R + Send + Sync + 'static,
) -> Kernel {
    quaternary(
        #[inline(always)]
        move |a, b, c, ()| lane(a, b, c),
    )
}

pub fn quaternary<A: Value, B: Value, C: Value, D: Value, R: Outcome>(
    lane: impl Fn(A, B, C, D) -> R + Send + Sync + 'static,
) -> Kernel {
    Kernel {
        sources: [A::KIND, B::KIND, C::KIND, D::KIND],
        result: R::Value::KIND,
        has_flag: R::HAS_FLAG,
        run: Box::new(move |inputs, outputs| each_lane(&lane, inputs, outputs)),
    }
}

crate::vectorised! {
    fn each_lane<A: Value, B: Value, C: Value, D: Value, R: Outcome, F: Fn(A, B, C, D) -> R>(
        lane: &F,
        inputs: &Inputs,
        outputs: &mut Outputs,
    ) {
        let [a, b, c, d] = *inputs;
        for n in 0..LANES {
            let (value, flag) = lane(read(a, n), read(b, n), read(c, n), read(d, n)).parts();
            let [low, high] = split(value.to_raw());
            if R::Value::KIND != Kind::None {
                outputs.rows[0][n] = low;
            }
            if R::Value::KIND.is_wide() {
                outputs.rows[1][n] = high;
            }
            if R::HAS_FLAG {
                outputs.flags[n] = flag.into();
            }
        }
    }
}

#[inline(always)]
fn read<T: Value>([low, high]: [&Row; 2], lane: usize) -> T {
    T::from_raw(if T::KIND.is_wide() { join(low[lane], high[lane]) } else { low[lane].into() })
}

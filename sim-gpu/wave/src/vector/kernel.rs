//! Turns the arithmetic of one lane into a loop over a wave, which the compiler vectorises.

use crate::operand::ZEROS;
use crate::value::{Kind, Value};
use crate::wave::AlignedRow;
use crate::{LANES, Row, join, mask, split};

/// A wave's vector registers, and then the temporaries of an instruction.
pub type Files<'a> = [&'a mut [AlignedRow]; 2];

/// A row of the [`Files`]. A wide value has its high dwords in the next. Past the end of its file,
/// it reads as zero and ignores writes.
#[derive(Clone, Copy, Default)]
pub struct RegisterRow {
    pub is_temporary: bool,
    pub row: u16,
}

/// Where a kernel's four sources are, and where its result goes.
#[derive(Clone, Copy, Default)]
pub struct Places {
    pub sources: [RegisterRow; 4],
    pub result: RegisterRow,
}

/// Returns the lanes' flags: a comparison's result, or a carry.
type LaneLoop = dyn Fn(&mut Files, &Places) -> u64 + Send + Sync;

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
        let run = move |files: &mut Files, places: &Places| match (is_usual.run)(files, places) {
            u64::MAX => (usual.run)(files, places),
            _ => general(files, places),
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
        run: Box::new(move |files, places| each_lane(&lane, files, places)),
    }
}

crate::vectorised! {
    fn each_lane<A: Value, B: Value, C: Value, D: Value, R: Outcome, F: Fn(A, B, C, D) -> R>(
        lane: &F,
        files: &mut Files,
        places: &Places,
    ) -> u64 {
        let [a, b, c, d] = places.sources;
        let sources = [rows(files, a), rows(files, b), rows(files, c), rows(files, d)];
        let (mut low, mut high, mut flags) = (BLANK, BLANK, BLANK);
        compute(lane, &sources, &mut low.0, &mut high.0, &mut flags.0);
        let (file, row) = (&mut *files[usize::from(places.result.is_temporary)], usize::from(places.result.row));
        if R::Value::KIND != Kind::None && let Some(row) = file.get_mut(row) {
            *row = low;
        }
        if R::Value::KIND.is_wide() && let Some(row) = file.get_mut(row + 1) {
            *row = high;
        }
        if R::HAS_FLAG { mask::gather(&flags.0) } else { 0 }
    }
}

const BLANK: AlignedRow = AlignedRow([0; LANES]);

/// As parameters, the results are known not to overlap the sources.
#[inline(always)]
fn compute<A: Value, B: Value, C: Value, D: Value, R: Outcome>(
    lane: &impl Fn(A, B, C, D) -> R,
    &[a, b, c, d]: &[[&Row; 2]; 4],
    low: &mut Row,
    high: &mut Row,
    flags: &mut Row,
) {
    for n in 0..LANES {
        let (value, flag) = lane(read(a, n), read(b, n), read(c, n), read(d, n)).parts();
        [low[n], high[n]] = split(value.to_raw());
        flags[n] = mask::bit(n, flag);
    }
}

#[inline(always)]
fn rows<'a>(files: &'a Files, place: RegisterRow) -> [&'a Row; 2] {
    let (file, first) = (&*files[usize::from(place.is_temporary)], usize::from(place.row));
    let row = |index: usize| file.get(index).map_or(&ZEROS, |row| &row.0);
    [row(first), row(first + 1)]
}

#[inline(always)]
fn read<T: Value>([low, high]: [&Row; 2], lane: usize) -> T {
    T::from_raw(if T::KIND.is_wide() { join(low[lane], high[lane]) } else { low[lane].into() })
}

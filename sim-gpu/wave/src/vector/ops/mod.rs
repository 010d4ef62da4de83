//! The arithmetic of each vector instruction, by its mnemonic without `v_`.

mod compare;
mod convert;
mod divide;
mod dot;
mod float;
mod integer;
mod rounding;
mod trig;

pub use integer::next_random;

use super::kernel::Kernel;
use crate::instruction::Fields;

/// `clamp` makes integer arithmetic saturate. Floating-point results are clamped elsewhere.
pub fn kernel(name: &str, fields: &Fields, clamp: bool) -> Option<Kernel> {
    rounding::in_mode(name, usual_kernel(name, fields, clamp)?, fields.mode)
}

fn usual_kernel(name: &str, fields: &Fields, clamp: bool) -> Option<Kernel> {
    match name.split_once('_')? {
        ("cmp" | "cmpx", rest) => compare::kernel(rest),
        ("cvt", rest) => convert::kernel(rest, fields.arch),
        ("div", rest) => divide::kernel(rest),
        ("bitop3", width) => integer::truth_table(width, fields),
        (stem, _) if stem.starts_with("dot") => dot::kernel(name, clamp),
        _ => (clamp.then(|| integer::saturating(name)).flatten())
            .or_else(|| integer::kernel(name))
            .or_else(|| float::kernel(name)),
    }
}

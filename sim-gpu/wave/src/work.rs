//! The arithmetic of an instruction, as the performance counters see it.

use wavetap_isa::Arithmetic;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    None,
    Vector(Arithmetic),
    /// The counters count a matrix instruction's multiplications and additions in units of 512.
    Matrix {
        format: MatrixFormat,
        units_of_512: u16,
    },
}

/// The format of a matrix instruction's wider input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MatrixFormat {
    F64,
    F32,
    Xf32,
    F16,
    Bf16,
    I8,
    F8,
    F6OrF4,
}

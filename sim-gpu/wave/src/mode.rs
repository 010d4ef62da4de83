//! The MODE register, which changes what vector instructions do.

use wavetap_codeobj::Descriptor;

use crate::bits;
use crate::minifloat::Rounding;
use crate::value::Kind;

const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;
const FP16_OVFL: u32 = 1 << 23;
/// M0 is an index into the vector registers.
pub const GPR_IDX_EN: u32 = 1 << 27;
/// Vector instructions are skipped.
pub const VSKIP: u32 = 1 << 28;

/// MODE as it bears on decoding. Code is decoded afresh for each such value that a wave runs it
/// with, so that no instruction has to look at MODE when it executes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mode(u32);

impl Mode {
    /// What compilers ask for: denormals, rounding to nearest, and IEEE's rules for NaNs.
    pub const USUAL: Self = Self(0xf0 | DX10_CLAMP | IEEE);

    /// Kernels switch indexing on and off around single instructions, so that is left out.
    #[inline]
    pub fn of_register(register: u32) -> Self {
        Self(register & !GPR_IDX_EN)
    }

    /// The register's value when a wave starts.
    pub fn initial_register(descriptor: &Descriptor) -> u32 {
        let rsrc1 = descriptor.compute_pgm_rsrc1;
        let flag = |bit, in_mode| bits(rsrc1, bit, 1) * in_mode;
        // The rounding and denormal modes have the same order in both.
        bits(rsrc1, 12, 8) | flag(21, DX10_CLAMP) | flag(23, IEEE) | flag(26, FP16_OVFL)
    }

    pub fn skips_vector_instructions(self) -> bool {
        self.0 & VSKIP != 0
    }

    /// Whether a result too large for a narrow format becomes that format's largest number.
    pub fn clamps_overflow(self) -> bool {
        self.0 & FP16_OVFL != 0
    }

    /// Whether the CLAMP bit of an instruction turns a NaN into zero.
    pub fn clamps_nan(self) -> bool {
        self.0 & DX10_CLAMP != 0
    }

    pub fn rounding(self, result: Kind) -> Rounding {
        match self.field(0, result) {
            1 if result.is_float() => Rounding::Up,
            2 if result.is_float() => Rounding::Down,
            3 if result.is_float() => Rounding::TowardZero,
            _ => Rounding::Nearest,
        }
    }

    pub fn flushes_source(self, kind: Kind) -> bool {
        kind.is_float() && self.field(4, kind) & 1 == 0
    }

    pub fn flushes_result(self, kind: Kind) -> bool {
        kind.is_float() && self.field(4, kind) & 2 == 0
    }

    /// The hardware ignores OMOD in IEEE mode, and while results may be denormal.
    pub fn allows_output_modifier(self, result: Kind) -> bool {
        self.0 & IEEE == 0 && self.flushes_result(result)
    }

    /// Of the four bits from `low`, two are for single precision and two for half and double.
    fn field(self, low: u32, kind: Kind) -> u32 {
        bits(self.0, if kind == Kind::F32 { low } else { low + 2 }, 2)
    }
}

//! Executes gfx90a, gfx942 and gfx950 machine code, one wave at a time.
//!
//! A [`Launch`] turns a dispatch into [`Wave`]s. Each then runs against a [`Context`]: the shared
//! [`Memory`], its workgroup's LDS and a [`Program`] that caches decoded instructions.
//! [`Wave::run`] executes a [`Stretch`] of instructions and describes each, for timing and tracing.
//! Scheduling, barriers and time belong to the caller.

#![forbid(unsafe_code)]

mod access;
mod float;
mod global_sync;
mod instruction;
mod launch;
mod mask;
mod memory;
mod minifloat;
mod mode;
mod operand;
mod program;
mod scalar;
mod step;
mod stretch;
mod value;
mod vector;
mod wave;
mod work;

use wavetap_hw::chip::ComputeUnit;

pub use global_sync::GlobalSync;
pub use launch::{Dispatch, Launch, LaunchError, read_descriptor};
pub use memory::{FaultCause, FlatMemory, Memory, MemoryFault};
pub use program::Program;
pub use step::{Access, AccessKind, Event, Exception, LaneRun, LdsPasses, Pipe, Space, Step};
pub use stretch::{Context, Stretch};
pub use wave::Wave;
pub use work::{MatrixFormat, Work};

/// Work-items in a wave.
pub const LANES: usize = 64;

/// One vector register: a dword for each lane.
pub type Row = [u32; LANES];

/// Where LDS appears among flat addresses, for 4 GiB. The driver must report the same.
pub const SHARED_APERTURE: u64 = 1 << 48;

/// Where scratch appears among flat addresses, for 4 GiB. The driver must report the same.
pub const PRIVATE_APERTURE: u64 = 2 << 48;

/// The instruction sets that can be executed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arch {
    Gfx90a,
    Gfx942,
    Gfx950,
}

impl Arch {
    pub const ALL: [Self; 3] = [Self::Gfx90a, Self::Gfx942, Self::Gfx950];

    pub fn isa(self) -> wavetap_isa::Arch {
        match self {
            Self::Gfx90a => wavetap_isa::Arch::GFX90A,
            Self::Gfx942 => wavetap_isa::Arch::GFX942,
            Self::Gfx950 => wavetap_isa::Arch::GFX950,
        }
    }

    /// LLVM's name for the target, such as `gfx942`.
    pub fn name(self) -> &'static str {
        self.isa().name()
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|arch| arch.name() == name)
    }

    /// The units and rates of the chip that has this instruction set.
    pub fn rates(self) -> &'static wavetap_hw::chip::Rates {
        let target = self.name().parse().expect("each instruction set is a target");
        wavetap_hw::chip::Chip::of(target).rates.expect("the chips that execute have rates")
    }

    /// Whether the interpreter has the instruction that starts `code`, with those operands.
    pub fn check(self, code: &[u8]) -> Result<(), Exception> {
        let mut padded = [0; 16];
        let length = code.len().min(padded.len());
        padded[..length].copy_from_slice(&code[..length]);
        instruction::Instruction::decode(self, mode::Mode::USUAL, 0, &padded).map(drop)
    }

    /// The LDS of one compute unit.
    pub fn lds_bytes(self) -> u32 {
        let unit = if self == Self::Gfx950 { ComputeUnit::GFX950 } else { ComputeUnit::GFX90A };
        unit.lds_bytes
    }
}

/// Compiles a function, and all that is inlined into it, for wider vector units too. Baseline x86-64
/// has no fused multiply-add, no rounding and no shifts that differ by lane.
macro_rules! vectorised {
    ($function:item) => {
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt",
            "x86_64+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt",
        ))]
        $function
    };
}
use vectorised;

/// Like `array::map`, which is not always inlined, and then not compiled for the wider vector units.
#[inline(always)]
fn each_lane<T: Copy, U: Copy + Default>(
    values: &[T; LANES],
    change: impl Fn(T) -> U,
) -> [U; LANES] {
    let mut changed = [U::default(); LANES];
    for lane in 0..LANES {
        changed[lane] = change(values[lane]);
    }
    changed
}

/// The `width` bits of `word` that start at bit `low`.
const fn bits(word: u32, low: u32, width: u32) -> u32 {
    word >> low & ((1 << width) - 1)
}

const fn join(low: u32, high: u32) -> u64 {
    low as u64 | (high as u64) << 32
}

const fn split(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

//! The GPUs that can be programmed, and the shape of one.

use std::fmt;
use std::str::FromStr;

/// GPUs whose profiling hardware is programmed alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// A processor, such as gfx942.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub name: &'static str,
    pub family: Family,
    /// What the header word of a gfx9 trace calls this processor.
    pub(crate) trace_version: u8,
}

impl Target {
    pub const GFX900: Self = Self::gfx9("gfx900", 4);
    pub const GFX90A: Self = Self::gfx9("gfx90a", 4);
    pub const GFX942: Self = Self::gfx9("gfx942", 5);
    pub const GFX950: Self = Self::gfx9("gfx950", 6);
    pub const GFX1030: Self = Self::rdna("gfx1030", Family::Gfx10);
    pub const GFX1100: Self = Self::rdna("gfx1100", Family::Gfx11);
    pub const GFX1200: Self = Self::rdna("gfx1200", Family::Gfx12);
    pub const GFX1201: Self = Self::rdna("gfx1201", Family::Gfx12);

    pub const ALL: [Self; 8] = [
        Self::GFX900,
        Self::GFX90A,
        Self::GFX942,
        Self::GFX950,
        Self::GFX1030,
        Self::GFX1100,
        Self::GFX1200,
        Self::GFX1201,
    ];

    const fn gfx9(name: &'static str, trace_version: u8) -> Self {
        Self { name, family: Family::Gfx9, trace_version }
    }

    const fn rdna(name: &'static str, family: Family) -> Self {
        Self { name, family, trace_version: 0 }
    }
}

impl FromStr for Target {
    type Err = UnknownTarget;

    /// Takes the name in either case, with or without features such as `:xnack-`.
    fn from_str(name: &str) -> Result<Self, UnknownTarget> {
        let processor = name.split(':').next().unwrap_or(name).trim();
        let known =
            Self::ALL.into_iter().find(|target| target.name.eq_ignore_ascii_case(processor));
        known.ok_or_else(|| UnknownTarget(name.to_owned()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name)
    }
}

/// A processor name that is not among [`Target::ALL`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown target {0:?}; the targets are {names}", names = Target::ALL.map(|t| t.name).join(", "))]
pub struct UnknownTarget(pub String);

/// One GPU, or one partition of it, as the runtime describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topology {
    pub target: Target,
    pub xcc_count: u32,
    /// Of all XCCs together.
    pub se_count: u32,
    pub sa_per_se: u32,
    pub cu_count: u32,
    pub timestamp_hz: u64,
}

impl Topology {
    pub fn se_per_xcc(&self) -> u32 {
        (self.se_count / self.xcc_count.max(1)).max(1)
    }

    /// The XCC that holds shader engine `se`, and the engine's number within it.
    pub fn locate(&self, se: u32) -> (u32, u32) {
        (se / self.se_per_xcc(), se % self.se_per_xcc())
    }

    /// A mask with a bit for each shader engine.
    pub fn se_mask(&self) -> u64 {
        u64::MAX.checked_shl(self.se_count).map_or(u64::MAX, |above| !above)
    }
}

//! The GPUs that can be programmed, and the shape of one.

use std::fmt;
use std::str::FromStr;

use wavetap_isa::Generation::{self, *};

use self::CounterGroup::*;

/// GPUs that number their counter events alike, and for which AMD defines the same figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CounterGroup {
    Vega,
    Cdna1,
    Cdna2,
    Cdna3,
    Cdna4,
    Rdna2,
    Rdna3,
    /// gfx1103.
    Rdna3Apu,
    Rdna35,
    Rdna4,
}

pub(crate) const COUNTER_GROUPS: usize = Rdna4 as usize + 1;

/// A processor, such as gfx942.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub name: &'static str,
    pub generation: Generation,
    pub(crate) counter_group: CounterGroup,
    /// Instances of the L2 cache's counter block in one XCC.
    pub(crate) l2_channels: u32,
}

impl Target {
    pub const GFX900: Self = Self::new("gfx900", Gfx9, Vega, 16);
    pub const GFX908: Self = Self::new("gfx908", Gfx9, Cdna1, 32);
    pub const GFX90A: Self = Self::new("gfx90a", Gfx9, Cdna2, 32);
    pub const GFX942: Self = Self::new("gfx942", Gfx9, Cdna3, 16);
    pub const GFX950: Self = Self::new("gfx950", Gfx9, Cdna4, 16);
    pub const GFX1030: Self = Self::new("gfx1030", Gfx10, Rdna2, 32);
    pub const GFX1031: Self = Self::new("gfx1031", Gfx10, Rdna2, 32);
    pub const GFX1032: Self = Self::new("gfx1032", Gfx10, Rdna2, 32);
    pub const GFX1100: Self = Self::new("gfx1100", Gfx11, Rdna3, 32);
    pub const GFX1101: Self = Self::new("gfx1101", Gfx11, Rdna3, 32);
    pub const GFX1102: Self = Self::new("gfx1102", Gfx11, Rdna3, 32);
    pub const GFX1103: Self = Self::new("gfx1103", Gfx11, Rdna3Apu, 32);
    // aqlprofile 7.2 reads only 4 channels of these two, which halves FETCH_SIZE on a gfx1151.
    // Later versions read 8.
    pub const GFX1150: Self = Self::new("gfx1150", Gfx11, Rdna35, 8);
    pub const GFX1151: Self = Self::new("gfx1151", Gfx11, Rdna35, 8);
    pub const GFX1200: Self = Self::new("gfx1200", Gfx12, Rdna4, 16);
    pub const GFX1201: Self = Self::new("gfx1201", Gfx12, Rdna4, 32);

    pub const ALL: [Self; 16] = [
        Self::GFX900,
        Self::GFX908,
        Self::GFX90A,
        Self::GFX942,
        Self::GFX950,
        Self::GFX1030,
        Self::GFX1031,
        Self::GFX1032,
        Self::GFX1100,
        Self::GFX1101,
        Self::GFX1102,
        Self::GFX1103,
        Self::GFX1150,
        Self::GFX1151,
        Self::GFX1200,
        Self::GFX1201,
    ];

    const fn new(
        name: &'static str,
        generation: Generation,
        counter_group: CounterGroup,
        l2_channels: u32,
    ) -> Self {
        Self { name, generation, counter_group, l2_channels }
    }

    /// Whether a trace's write pointer is an address, and not an offset into the buffer. That is
    /// so on gfx11.0, but not on gfx11.5.
    pub fn write_pointer_includes_base(self) -> bool {
        self.name.starts_with("gfx110")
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

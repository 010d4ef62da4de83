//! Fills in the settings that the user left open.

use wavetap_hw::trace::{Counters, Plan, Refusal, Settings, Unit};
use wavetap_hw::{Family, Target, Topology, Units};

use crate::{Hardware, TraceOptions};

const DEFAULT_UNIT: u32 = 1;
const DEFAULT_ENGINES: u64 = 0x5555_5555;
const DEFAULT_SLICE: u64 = 32 << 20;
const ALL_SIMDS: u32 = 0xf;

/// What earlier traces of a kernel have taught. It never outweighs the user's options.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Advice {
    pub unit: Option<u32>,
    pub every_engine: bool,
    /// Bytes for each traced engine.
    pub slice: Option<u64>,
}

/// Trace options that a GPU cannot follow.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Impossible {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the shader-engine mask is 0, which selects no engine")]
    NoEngine,
    #[error("{target} traces one SIMD at a time, so the SIMD mask {mask:#x} must be 1, 2, 4 or 8")]
    SeveralSimds { target: Target, mask: u32 },
}

impl Impossible {
    /// The command-line option that is at fault.
    pub fn option(&self) -> &'static str {
        match self {
            Self::NoEngine | Self::Refused(Refusal::NoEngine { .. }) => "--se-mask",
            Self::SeveralSimds { .. } | Self::Refused(Refusal::NoSimd(_)) => "--simd-mask",
            Self::Refused(Refusal::NoSuchUnit(_)) => "--target-cu",
            Self::Refused(Refusal::BufferTooSmall { .. } | Refusal::BufferTooLarge { .. }) => {
                "--buffer-size"
            }
            Self::Refused(Refusal::TooManyCounters(_) | Refusal::CountersUnsupported) => {
                "--counters"
            }
        }
    }
}

impl TraceOptions {
    /// Checks the options against one GPU.
    pub fn check(&self, hardware: Hardware) -> Result<(), Impossible> {
        self.plan(hardware, None, Advice::default(), None).map(drop)
    }

    /// Refuses what no GPU would take.
    pub(crate) fn check_anywhere(&self) -> Result<(), Impossible> {
        if self.se_mask == Some(0) {
            return Err(Impossible::NoEngine);
        }
        let (target, se_count, cu_count) = (Target::GFX942, 1, 16);
        let topology =
            Topology { target, xcc_count: 1, se_count, sa_per_se: 1, cu_count, timestamp_hz: 0 };
        // A buffer may be too large for one engine and right for many.
        let buffer_size = self.buffer_size.map(|size| size.min(DEFAULT_SLICE));
        Self { se_mask: None, simd_select: None, buffer_size, ..*self }
            .check(Hardware { topology, units: Units::new(topology, None) })
    }

    pub(super) fn plan(
        &self,
        hardware: Hardware,
        cu_mask: Option<&[u32]>,
        advice: Advice,
        counters: Option<Counters>,
    ) -> Result<Plan, Impossible> {
        let Hardware { topology, units } = hardware;
        let engines = || 0..topology.se_count.min(u64::BITS);
        let reachable: u64 = engines()
            .filter(|&se| !units.available(se, cu_mask).is_empty())
            .map(|se| 1 << se)
            .sum();
        let preferred = if advice.every_engine { u64::MAX } else { DEFAULT_ENGINES };
        let chosen = [preferred & reachable, reachable].into_iter().find(|&mask| mask != 0);
        let se_mask = self.se_mask.or(chosen).unwrap_or(DEFAULT_ENGINES);

        let target_cu = self.target_cu.or(advice.unit).unwrap_or(DEFAULT_UNIT);
        let asked = Unit { array: 0, index: target_cu };
        let substitutes = engines().filter_map(|se| {
            if units.available(se, None).is_empty() {
                return Some((se, None));
            }
            let allowed = units.available(se, cu_mask);
            let other =
                allowed.first().filter(|_| self.target_cu.is_none() && !allowed.contains(&asked));
            other.map(|&unit| (se, Some(unit)))
        });

        let traced = (se_mask & topology.se_mask()).count_ones();
        let default_size = Plan::buffer_size_for(
            traced,
            advice.slice.or(self.first_slice).unwrap_or(DEFAULT_SLICE),
        );
        let settings = Settings {
            target_cu,
            se_mask,
            simd: self.simd(topology.target)?,
            buffer_size: self.buffer_size.unwrap_or(default_size),
            occupancy_only: self.waves_only,
            substitutes: substitutes.collect(),
            counters: counters.map(|it| Counters {
                cu_mask: if self.count_target_only { 1 << target_cu.min(31) } else { it.cu_mask },
                ..it
            }),
            ..Settings::default()
        };
        Ok(Plan::new(topology, settings)?)
    }

    fn simd(&self, target: Target) -> Result<u32, Impossible> {
        match (target.family, self.simd_mask) {
            (Family::Gfx9, mask) => Ok(mask.or(self.simd_select).unwrap_or(ALL_SIMDS)),
            // rocprofv3's default, 0xf, also comes down to its low two bits.
            (_, None) => Ok(self.simd_select.unwrap_or(0) & 3),
            (_, Some(mask @ (1 | 2 | 4 | 8))) => Ok(mask.trailing_zeros()),
            (_, Some(mask)) => Err(Impossible::SeveralSimds { target, mask }),
        }
    }
}

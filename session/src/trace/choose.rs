//! Fills in the settings that the user left open.

use std::collections::BTreeMap;

use wavetap_hw::trace::{Counters, Plan, Refusal, Settings, Unit};
use wavetap_hw::{Generation, Target, Topology, Units};

use super::steer::Reach;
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
    #[error("there is no compute unit {unit}: a shader engine has units 0 to {highest}")]
    NoSuchUnit { unit: u32, highest: u32 },
    #[error("{target} traces one SIMD at a time, so the SIMD mask {mask:#x} must be 1, 2, 4 or 8")]
    SeveralSimds { target: Target, mask: u32 },
}

impl Impossible {
    /// The setting that is at fault.
    pub fn setting(&self) -> &'static str {
        match self {
            Self::NoEngine | Self::Refused(Refusal::NoEngine { .. }) => "`se_mask`",
            Self::SeveralSimds { .. } | Self::Refused(Refusal::NoSimd(_)) => "`simd_mask`",
            Self::NoSuchUnit { .. } | Self::Refused(Refusal::NoSuchUnit(_)) => "`target_cu`",
            Self::Refused(Refusal::BufferTooSmall { .. } | Refusal::BufferTooLarge { .. }) => {
                "`buffer_size`"
            }
            Self::Refused(Refusal::TooManyCounters(_) | Refusal::CountersUnsupported) => {
                "`counters`"
            }
        }
    }
}

impl TraceOptions {
    /// Checks the options against one GPU.
    pub fn check(&self, hardware: Hardware) -> Result<(), Impossible> {
        self.plan(hardware, &Reach::Queue(None), Advice::default(), None).map(drop)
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
        reach: &Reach,
        advice: Advice,
        counters: Option<Counters>,
    ) -> Result<Plan, Impossible> {
        let Hardware { topology, units } = hardware;
        self.check_unit(hardware)?;
        let usual_unit = self.target_cu.or(advice.unit).unwrap_or(DEFAULT_UNIT);
        let mut substitutes = BTreeMap::new();
        let mut reachable_engines = 0;
        for se in 0..topology.se_count.min(u64::BITS) {
            let allowed = units.available(se, reach.cu_mask());
            let Some(&first) = allowed.first() else {
                if units.available(se, None).is_empty() {
                    substitutes.insert(se, None);
                }
                continue;
            };
            reachable_engines |= 1 << se;
            let takes_first = match reach {
                Reach::Narrowed(_) => true,
                Reach::Queue(_) => !allowed.contains(&Unit { array: 0, index: usual_unit }),
            };
            // Where the driver does not say which units work, an earlier trace knows better than we.
            let is_advised = advice.unit.is_some() && !units.is_known(se);
            if takes_first && !is_advised && self.target_cu.is_none() {
                substitutes.insert(se, Some(first));
            }
        }

        let mut counters = counters;
        if let Some(counters) = &mut counters
            && self.count_target_only
        {
            counters.cu_mask = 1 << usual_unit.min(31);
            for unit in substitutes.values().flatten() {
                counters.cu_mask |= 1 << unit.index;
            }
        }
        let settings = Settings {
            target_cu: usual_unit,
            simd: self.simd(topology.target)?,
            occupancy_only: self.waves_only,
            substitutes,
            counters,
            ..Settings::default()
        };
        let slice = advice.slice.or(self.first_slice).unwrap_or(DEFAULT_SLICE);
        let plan_for = |se_mask: u64| {
            let traced = (se_mask & topology.se_mask()).count_ones();
            let buffer_size = self.buffer_size.unwrap_or(Plan::buffer_size_for(traced, slice));
            Plan::new(topology, Settings { se_mask, buffer_size, ..settings.clone() })
        };

        if let Some(se_mask) = self.se_mask {
            return Ok(plan_for(se_mask)?);
        }
        // The user's buffer may be too small for every engine, and right for the default ones.
        let wants_every_engine = advice.every_engine || matches!(reach, Reach::Narrowed(_));
        if wants_every_engine && let Ok(plan) = plan_for(reachable_engines) {
            return Ok(plan);
        }
        let choices = [DEFAULT_ENGINES & reachable_engines, reachable_engines];
        Ok(plan_for(choices.into_iter().find(|&mask| mask != 0).unwrap_or(DEFAULT_ENGINES))?)
    }

    /// Without the driver's list of units, their numbers could have gaps, so any may exist.
    fn check_unit(&self, Hardware { topology, units }: Hardware) -> Result<(), Impossible> {
        let (Some(unit), Some(_)) = (self.target_cu, units.bitmap()) else { return Ok(()) };
        let existing = (0..topology.se_count).flat_map(|se| units.available(se, None));
        match existing.map(|unit| unit.index).max() {
            Some(highest) if unit > highest => Err(Impossible::NoSuchUnit { unit, highest }),
            _ => Ok(()),
        }
    }

    fn simd(&self, target: Target) -> Result<u32, Impossible> {
        match (target.generation, self.simd_mask) {
            (Generation::Gfx9, mask) => Ok(mask.or(self.simd_select).unwrap_or(ALL_SIMDS)),
            // rocprofv3's default, 0xf, also comes down to its low two bits.
            (_, None) => Ok(self.simd_select.unwrap_or(0) & 3),
            (_, Some(mask @ (1 | 2 | 4 | 8))) => Ok(mask.trailing_zeros()),
            (_, Some(mask)) => Err(Impossible::SeveralSimds { target, mask }),
        }
    }
}

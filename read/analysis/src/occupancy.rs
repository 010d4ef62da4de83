//! How many waves of a kernel fit on a SIMD, and what kept more of them off it.

use serde::Serialize;
use wavetap_decode::Launch;
use wavetap_hw::chip::ComputeUnit;
use wavetap_isa::{Arch, Generation};

use crate::{ByLaunch, Grouped, Kernel, LaunchShape, Residency};

/// The most waves of one kernel that a SIMD can hold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Occupancy {
    /// An average over a compute unit's SIMDs, where LDS decides.
    pub waves_per_simd: f64,
    pub max_waves_per_simd: u32,
    pub limit: Limit,
    /// As allocated to each wave, accumulation registers included.
    pub vgprs: u32,
    pub sgprs: Option<u32>,
    /// For each workgroup. If the launch is not known, neither is any LDS that it added.
    pub lds_bytes: u32,
    /// Whether a dispatch record or the trace gave the workgroup's size and LDS.
    pub from_dispatch: bool,
    /// The waves that the registers alone would allow, and those that the LDS alone would.
    pub by_registers: f64,
    pub by_lds: Option<f64>,
    pub workgroup_waves: Option<u32>,
}

/// What keeps more waves off a SIMD.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    WaveSlots,
    Vgprs,
    Sgprs,
    Lds,
}

/// Why a SIMD held no more waves than it was seen to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OccupancyCause {
    /// The launch had no more waves to give it.
    SmallLaunch,
    /// There was room, and waves ended before more had been launched.
    ShortWaves,
    /// The input lacks the registers or the LDS.
    Unknown,
    #[serde(untagged)]
    Resource(Limit),
}

/// What a launch takes of a compute unit, as the tokens of a trace give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    pub workgroup: [u32; 3],
    pub wave_size: u32,
    pub vgpr_granules: u32,
    pub lds_granules: u32,
}

/// All that decides a kernel's occupancy.
struct Demand<'a> {
    target: &'a str,
    wave_size: u32,
    vgpr_granules: u32,
    sgprs: Option<u32>,
    lds_bytes: u32,
    workgroup_threads: Option<u32>,
    from_dispatch: bool,
}

const SIMDS: f64 = 4.0;

impl Resources {
    /// `None` if the trace began after the launch's registers were written.
    pub(crate) fn of(launch: &Launch, generation: Generation) -> Option<Self> {
        if launch.workgroup.contains(&0) {
            return None;
        }
        let is_wave32 = generation != Generation::Gfx9 && launch.is_wave32();
        Some(Self {
            workgroup: launch.workgroup,
            wave_size: if is_wave32 { 32 } else { 64 },
            vgpr_granules: launch.vgpr_granules(),
            lds_granules: launch.lds_granules(),
        })
    }
}

impl Occupancy {
    /// `None` if the kernel has no descriptor.
    pub fn of(kernel: &Kernel, launch: Option<LaunchShape>) -> Option<Self> {
        let (image, descriptor) = (&kernel.start.as_ref()?.image, kernel.function()?.descriptor?);
        let metadata = image.metadata(&kernel.symbol);
        let shape = launch.map(|it| it.workgroup).or(metadata.and_then(|m| m.reqd_workgroup_size));
        let most_threads = metadata.and_then(|metadata| metadata.max_flat_workgroup_size);
        Self::of_demand(Demand {
            target: image.target()?,
            wave_size: kernel.wave_size()?,
            vgpr_granules: descriptor.vgpr_granules(),
            sgprs: metadata.and_then(|metadata| metadata.sgpr_count),
            lds_bytes: descriptor.group_segment_fixed_size.max(launch.map_or(0, |it| it.lds_bytes)),
            workgroup_threads: shape.map(threads).or(most_threads),
            from_dispatch: launch.is_some(),
        })
    }

    /// The occupancy of all of `launches`. It is `None` if they differ in it.
    pub fn of_all<T>(kernel: &Kernel, launches: &ByLaunch<T>) -> Option<Self> {
        let mut each = launches.shapes.iter().map(|&(shape, _)| Self::of(kernel, Some(shape)));
        let first = each.next().unwrap_or_else(|| Self::of(kernel, None));
        let common = |it: Option<Self>| it.map(|it| Self { workgroup_waves: None, ..it });
        let all_agree = each.all(|other| common(other) == common(first));
        if launches.others == 0 && all_agree { first } else { None }
    }

    /// As [`Self::of_all`], but by the trace's own tokens where it has them. They hold what the
    /// hardware was given, which neither a code object nor another tool's record need.
    pub(crate) fn of_traced<T>(
        kernel: &Kernel,
        launches: &ByLaunch<T>,
        residency: &Residency,
    ) -> Option<Self> {
        let recorded = Self::of_all(kernel, launches);
        let (Some(resources), Some(target)) = (residency.resources, &residency.target) else {
            return recorded;
        };
        let Some(unit) = ComputeUnit::of(target) else { return recorded };
        // The tokens round the LDS up, so a figure that agrees with them is the better one.
        let lds_bytes = match recorded {
            Some(it) if it.lds_bytes.div_ceil(unit.lds_granule) == resources.lds_granules => {
                it.lds_bytes
            }
            _ => resources.lds_granules * unit.lds_granule,
        };
        Self::of_demand(Demand {
            target,
            wave_size: resources.wave_size,
            vgpr_granules: resources.vgpr_granules,
            sgprs: recorded.and_then(|it| it.sgprs),
            lds_bytes,
            workgroup_threads: Some(threads(resources.workgroup)),
            from_dispatch: true,
        })
    }

    fn of_demand(demand: Demand) -> Option<Self> {
        let Demand { target, wave_size, sgprs, lds_bytes, from_dispatch, .. } = demand;
        let unit = ComputeUnit::of(target)?.for_wave_size(wave_size);
        let vgprs = demand.vgpr_granules * unit.vgpr_encoding_granule;
        let vgprs = vgprs.next_multiple_of(unit.vgpr_allocation_granule);
        let workgroup_waves = demand.workgroup_threads.map(|threads| threads.div_ceil(wave_size));

        let (mut waves, mut limit) = (f64::from(unit.wave_slots), Limit::WaveSlots);
        let mut lower_to = |bound: f64, resource| {
            if bound < waves {
                (waves, limit) = (bound, resource);
            }
            waves
        };
        let mut by_registers = lower_to((unit.vgprs / vgprs).max(1).into(), Limit::Vgprs);
        if let Some(sgprs) = sgprs
            && Arch::from_name(target)?.generation() == Generation::Gfx9
        {
            by_registers = lower_to(waves_by_sgprs(sgprs), Limit::Sgprs);
        }
        let mut by_lds = None;
        if let Some(workgroup_waves) = workgroup_waves
            && lds_bytes > 0
        {
            let granules = unit.lds_bytes / unit.lds_granule;
            let workgroups = granules / lds_bytes.div_ceil(unit.lds_granule);
            let bound = f64::from(workgroups) * f64::from(workgroup_waves) / SIMDS;
            lower_to(bound, Limit::Lds);
            by_lds = Some(bound.min(unit.wave_slots.into()));
        }
        Some(Self {
            waves_per_simd: waves,
            max_waves_per_simd: unit.wave_slots,
            limit,
            vgprs,
            sgprs,
            lds_bytes,
            from_dispatch,
            by_registers,
            by_lds,
            workgroup_waves,
        })
    }

    /// [`Self::waves_per_simd`], less the waves for which only part of a workgroup would fit.
    pub fn in_whole_workgroups(&self) -> f64 {
        match self.workgroup_waves {
            Some(waves) if self.from_dispatch && waves > 0 => {
                let per_workgroup = f64::from(waves) / SIMDS;
                (self.waves_per_simd / per_workgroup).floor().max(1.0) * per_workgroup
            }
            _ => self.waves_per_simd,
        }
    }

    /// What the registers and the LDS allow. It names both, since it is no use to cut the one that
    /// does not decide.
    pub(crate) fn sentence(&self) -> String {
        let Self { waves_per_simd: waves, max_waves_per_simd: max, by_registers, .. } = *self;
        let lds = format!("{} bytes of LDS a workgroup", Grouped(self.lds_bytes.into()));
        let vgprs = format!("{} vector registers a wave", self.vgprs);
        let sgprs = format!("{} scalar registers a wave", self.sgprs.unwrap_or(0));
        let limits =
            |what: &str| format!("{what} limit occupancy to {waves} of {max} waves per SIMD");
        let mut sentence = match self.limit {
            Limit::WaveSlots => format!("Registers and LDS allow all {max} waves per SIMD"),
            Limit::Lds => format!("{}; the registers would allow {by_registers}", limits(&lds)),
            Limit::Vgprs => limits(&vgprs),
            Limit::Sgprs => limits(&sgprs),
        };
        if matches!(self.limit, Limit::Vgprs | Limit::Sgprs) {
            match self.by_lds {
                Some(by_lds) if by_lds == waves => sentence += &format!(", and so do {lds}"),
                Some(by_lds) => sentence += &format!("; the LDS would allow {by_lds}"),
                None => {}
            }
        }
        sentence += ".";
        if self.in_whole_workgroups() < waves {
            sentence += &format!(" Whole workgroups fill {} of those.", self.in_whole_workgroups());
        }
        if !self.from_dispatch {
            sentence += " Any LDS that the launch added is not known.";
        }
        sentence
    }
}

impl OccupancyCause {
    pub(crate) fn of(residency: &Residency, occupancy: Option<&Occupancy>) -> Self {
        let (peak, given) = (residency.peak_waves_per_simd, residency.most_waves_given_to_a_simd);
        let allowed = occupancy.map_or(0.0, Occupancy::in_whole_workgroups);
        match occupancy {
            _ if peak == 0 => Self::Unknown,
            Some(it) if peak >= it.max_waves_per_simd => Self::Resource(Limit::WaveSlots),
            // Where the launch had no more waves, room for more would change nothing.
            _ if given == peak => Self::SmallLaunch,
            Some(it) if f64::from(peak) >= allowed.floor() => Self::Resource(it.limit),
            Some(it) if it.from_dispatch => Self::ShortWaves,
            _ => Self::Unknown,
        }
    }
}

fn threads(workgroup: [u32; 3]) -> u32 {
    workgroup.into_iter().fold(1, u32::saturating_mul)
}

/// LLVM's figures for gfx9.
fn waves_by_sgprs(sgprs: u32) -> f64 {
    match sgprs {
        ..=80 => 10.0,
        81..=88 => 9.0,
        89..=100 => 8.0,
        _ => 7.0,
    }
}

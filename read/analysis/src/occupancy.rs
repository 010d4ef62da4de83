//! How many waves of a kernel fit on a SIMD, and which resource decides that.

use serde::Serialize;
use wavetap_hw::chip::ComputeUnit;
use wavetap_isa::Generation;

use crate::{ByLaunch, Grouped, Kernel, LaunchShape};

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
    /// For each workgroup. Without a dispatch record, dynamic LDS is unknown and not counted.
    pub lds_bytes: u32,
    /// Whether a dispatch record gave the workgroup's size and LDS.
    pub from_dispatch: bool,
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

impl Occupancy {
    /// `None` if the kernel has no descriptor.
    pub fn of(kernel: &Kernel, launch: Option<LaunchShape>) -> Option<Self> {
        let (image, descriptor) = (&kernel.start.as_ref()?.image, kernel.function()?.descriptor?);
        let (arch, wave_size) = (image.arch()?, kernel.wave_size()?);
        let metadata = image.metadata(&kernel.symbol);
        let unit = ComputeUnit::of(image.target()?)?.for_wave_size(wave_size);

        let vgprs = descriptor.vgpr_granules() * unit.vgpr_encoding_granule;
        let vgprs = vgprs.next_multiple_of(unit.vgpr_allocation_granule);
        let sgprs = metadata.and_then(|metadata| metadata.sgpr_count);
        let lds_bytes =
            descriptor.group_segment_fixed_size.max(launch.map_or(0, |it| it.lds_bytes));
        let shape = launch.map(|it| it.workgroup).or(metadata.and_then(|m| m.reqd_workgroup_size));
        let threads = shape.map(|shape| shape.into_iter().fold(1, u32::saturating_mul));
        let threads = threads.or(metadata.and_then(|metadata| metadata.max_flat_workgroup_size));

        let by_sgprs = sgprs.filter(|_| arch.generation() == Generation::Gfx9).map(|n| match n {
            ..=80 => 10,
            81..=88 => 9,
            89..=100 => 8,
            _ => 7,
        });
        let by_lds = threads.filter(|_| lds_bytes > 0).map(|threads| {
            let workgroups =
                unit.lds_bytes / unit.lds_granule / lds_bytes.div_ceil(unit.lds_granule);
            f64::from(workgroups) * f64::from(threads.div_ceil(wave_size)) / f64::from(unit.simds)
        });
        let bounds = [
            (Some(f64::from(unit.wave_slots)), Limit::WaveSlots),
            (Some(f64::from((unit.vgprs / vgprs).max(1))), Limit::Vgprs),
            (by_sgprs.map(f64::from), Limit::Sgprs),
            (by_lds, Limit::Lds),
        ];
        let bounds = bounds.into_iter().filter_map(|(waves, limit)| Some((waves?, limit)));
        let (waves_per_simd, limit) = bounds.min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Self {
            waves_per_simd,
            max_waves_per_simd: unit.wave_slots,
            limit,
            vgprs,
            sgprs,
            lds_bytes,
            from_dispatch: launch.is_some(),
        })
    }

    /// The occupancy of all of `launches`. It is `None` if they differ in it.
    pub fn of_all<T>(kernel: &Kernel, launches: &ByLaunch<T>) -> Option<Self> {
        let mut each = launches.shapes.iter().map(|&(shape, _)| Self::of(kernel, Some(shape)));
        let first = each.next().unwrap_or_else(|| Self::of(kernel, None));
        if launches.others == 0 && each.all(|other| other == first) { first } else { None }
    }

    pub(crate) fn sentence(&self) -> String {
        let Self { waves_per_simd: waves, max_waves_per_simd: max, .. } = *self;
        let lds = match self.from_dispatch {
            true => "",
            false => " Any LDS that the launch added is not known.",
        };
        let cause = match self.limit {
            Limit::WaveSlots => {
                return format!("Registers and LDS allow all {max} waves per SIMD.{lds}");
            }
            Limit::Vgprs => format!("{} vector registers a wave", self.vgprs),
            Limit::Sgprs => format!("{} scalar registers a wave", self.sgprs.unwrap_or(0)),
            Limit::Lds => format!("{} bytes of LDS a workgroup", Grouped(self.lds_bytes.into())),
        };
        format!("{cause} limit occupancy to {waves} of {max} waves per SIMD.{lds}")
    }
}

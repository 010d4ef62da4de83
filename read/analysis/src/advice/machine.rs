//! The few figures of a GPU against which the rules judge what they see.

use wavetap_hw::Target;
use wavetap_hw::chip::{Chip, ComputeUnit};
use wavetap_isa::Generation;

use crate::Summary;

/// From gfx10 on, "compute unit" here means a workgroup processor, which also has four SIMDs.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub simds: f64,
    pub wave_slots: f64,
    pub wave_size: f64,
    /// Those of the whole GPU, if the input says.
    pub compute_units: Option<u32>,
    /// How many of the compute units that a data sheet counts make one of these.
    pub paired_units: u32,
    pub lds_latency: f64,
    pub lds_bytes_per_cycle: f64,
    pub memory_latency: f64,
    /// One compute unit's share of the bandwidth that a streaming kernel reaches.
    pub memory_bytes_per_cycle: f64,
}

impl Machine {
    /// An MI300X stands in for a GPU that the input does not name, and for latencies that nobody
    /// has published. The rules leave margins that are wider than the differences between chips.
    pub fn of(summary: &Summary) -> Self {
        let stand_in = Chip::of(Target::GFX942);
        let name = summary.residency.target.as_deref().unwrap_or_default();
        let chip = name.parse().map_or(stand_in, Chip::of);
        let rates = chip.rates.or(stand_in.rates).expect("the MI300X has rates");
        let unit = ComputeUnit::of(name).unwrap_or(ComputeUnit::GFX90A);

        let is_gfx9 = summary.profile.generation == Generation::Gfx9;
        let paired = if is_gfx9 { 1 } else { 2 };
        let gb_per_s = chip.rates.map_or(chip.memory_gb_per_s, |it| it.memory.sustained_gb_per_s);
        let bytes_per_cycle = gb_per_s as f64 * 1000.0 / chip.clock_mhz as f64;
        let usual_wave_size = if is_gfx9 { 64 } else { 32 };
        Self {
            simds: unit.simds.into(),
            wave_slots: unit.wave_slots.into(),
            wave_size: summary.profile.kernel.wave_size().unwrap_or(usual_wave_size).into(),
            compute_units: summary.residency.gpu_compute_units.map(|units| units.div_ceil(paired)),
            paired_units: paired,
            lds_latency: rates.lds.latency as f64,
            lds_bytes_per_cycle: rates.lds.bytes_per_cycle as f64,
            memory_latency: rates.memory.latency as f64,
            memory_bytes_per_cycle: bytes_per_cycle / f64::from(chip.compute_units() / paired),
        }
    }
}

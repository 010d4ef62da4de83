//! The most that one GPU can do in a second: its chip's rates, times the units that it has.

use wavetap_hw::Topology;
use wavetap_hw::chip::{Chip, Flops, Rates};

use super::Roof;

pub(super) struct Peaks {
    pub product: &'static str,
    /// The chip's highest.
    pub clock_hz: f64,
    rates: Option<&'static Rates>,
    compute_units: f64,
    xccs: f64,
    memory_bytes_per_second: f64,
}

impl Peaks {
    pub fn new(gpu: &Topology, is_simulated: bool) -> Self {
        let chip = Chip::of(gpu.target);
        let compute_units = f64::from(gpu.cu_count);
        // The small simulated GPU has its compute units' share of the memory system.
        let share =
            if is_simulated { compute_units / f64::from(chip.compute_units()) } else { 1.0 };
        Self {
            product: chip.product,
            clock_hz: chip.clock_mhz as f64 * 1e6,
            rates: chip.rates,
            compute_units,
            xccs: if is_simulated {
                share * f64::from(chip.layout.xccs)
            } else {
                gpu.xcc_count.into()
            },
            memory_bytes_per_second: share * chip.memory_gb_per_s as f64 * 1e9,
        }
    }

    /// `of_format` picks one format's rate.
    pub fn operations_per_second(&self, unit: Roof, of_format: fn(Flops) -> u32) -> Option<f64> {
        let rates = self.rates?;
        let flops = if unit == Roof::Matrix { rates.matrix_flops } else { rates.vector_flops };
        self.per_second(f64::from(of_format(flops)) * self.compute_units)
    }

    pub fn bytes_per_second(&self, level: Roof) -> Option<f64> {
        let per_cycle = match level {
            Roof::Memory => return Some(self.memory_bytes_per_second).filter(|&peak| peak > 0.0),
            Roof::L2 => self.rates?.l2.bytes_per_cycle as f64 * self.xccs,
            Roof::L1 => self.rates?.l1.bytes_per_cycle as f64 * self.compute_units,
            Roof::Lds => self.rates?.lds.bytes_per_cycle as f64 * self.compute_units,
            Roof::Vector | Roof::Matrix => return None,
        };
        self.per_second(per_cycle)
    }

    /// A rate of 0 means that the chip lacks the unit, or that the file does not give the GPU's size.
    fn per_second(&self, per_cycle: f64) -> Option<f64> {
        (per_cycle > 0.0).then_some(per_cycle * self.clock_hz)
    }
}

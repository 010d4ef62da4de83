//! Each chip's units and rates: the one table that the simulator and the analysis both use.
//!
//! Times are in shader cycles. A comment gives the source of each figure:
//!
//! | Name | Source |
//! |---|---|
//! | data sheet | AMD's data sheet of the product, and its CDNA 2, 3 and 4 white papers |
//! | manual | AMD's instruction set manual |
//! | LLVM | LLVM's AMDGPU back end |
//! | peaks | The peak formulas and the pipeline descriptions of rocprof-compute |
//! | roofline | rocprof-compute's roofline benchmark, on an MI210 |
//! | mt4g | The sample results of the mt4g benchmarks (github.com/caps-tum/mt4g) |
//! | traces | Public thread traces of real GPUs, which docs/simulator.md lists |

mod banks;
mod compute_unit;
mod matrix;
pub mod pipeline;
mod rates;

pub use self::banks::{LdsBanks, Phases};
pub use self::compute_unit::ComputeUnit;
pub use self::matrix::matrix_cycles;
pub use self::rates::{Bandwidth, Cache, Flops, Lds, Memory, Rates};
use crate::Target;

/// One product that has a target's instruction set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chip {
    pub target: Target,
    pub product: &'static str,
    /// The highest shader clock.
    pub clock_mhz: u64,
    pub layout: Layout,
    /// The peak bandwidth of its memory.
    pub memory_gb_per_s: u64,
    /// The peak in one direction of sixteen lanes of its PCIe generation. An APU counts as PCIe 4.
    pub host_link_gb_per_s: u64,
    /// Known for gfx90a, gfx942 and gfx950.
    pub rates: Option<&'static Rates>,
}

/// How a chip's compute units are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub xccs: u32,
    pub engines_per_xcc: u32,
    pub arrays_per_engine: u32,
    /// Fused-off units included.
    pub units_per_array: u32,
    pub fused_per_xcc: u32,
}

/// From the data sheets. A layout is XCCs, engines, arrays, units and fused-off units.
static CHIPS: [Chip; Target::ALL.len()] = [
    chip(Target::GFX900, "RX Vega 64", 1546, [1, 4, 1, 16, 0], 484).pcie(3),
    chip(Target::GFX908, "MI100", 1502, [1, 8, 1, 16, 8], 1229),
    chip(Target::GFX90A, "MI210", 1700, [1, 8, 1, 14, 8], 1638).with(&rates::MI210),
    chip(Target::GFX942, "MI300X", 2100, [8, 4, 1, 10, 2], 5300).pcie(5).with(&rates::MI300X),
    chip(Target::GFX950, "MI350X", 2200, [8, 4, 1, 9, 4], 8000).pcie(5).with(&rates::MI350X),
    chip(Target::GFX1030, "RX 6900 XT", 2250, [1, 4, 2, 10, 0], 512),
    chip(Target::GFX1031, "RX 6700 XT", 2581, [1, 2, 2, 10, 0], 384),
    chip(Target::GFX1032, "RX 6600 XT", 2589, [1, 2, 2, 8, 0], 256),
    chip(Target::GFX1100, "RX 7900 XTX", 2500, [1, 6, 2, 8, 0], 960),
    chip(Target::GFX1101, "RX 7800 XT", 2430, [1, 3, 2, 10, 0], 624),
    chip(Target::GFX1102, "RX 7600", 2655, [1, 2, 2, 8, 0], 288),
    chip(Target::GFX1103, "Radeon 780M", 2700, [1, 1, 2, 6, 0], 120),
    chip(Target::GFX1150, "Radeon 890M", 2900, [1, 1, 2, 8, 0], 128),
    chip(Target::GFX1151, "Radeon 8060S", 2900, [1, 2, 2, 10, 0], 256),
    chip(Target::GFX1200, "RX 9060 XT", 3130, [1, 2, 2, 8, 0], 320).pcie(5),
    chip(Target::GFX1201, "RX 9070 XT", 2970, [1, 4, 2, 8, 0], 640).pcie(5),
];

const fn chip(
    target: Target,
    product: &'static str,
    clock_mhz: u64,
    [xccs, engines_per_xcc, arrays_per_engine, units_per_array, fused_per_xcc]: [u32; 5],
    memory_gb_per_s: u64,
) -> Chip {
    let layout =
        Layout { xccs, engines_per_xcc, arrays_per_engine, units_per_array, fused_per_xcc };
    Chip {
        target,
        product,
        clock_mhz,
        layout,
        memory_gb_per_s,
        host_link_gb_per_s: 32,
        rates: None,
    }
}

impl Chip {
    pub fn of(target: Target) -> &'static Self {
        CHIPS.iter().find(|chip| chip.target == target).expect("every target has a chip")
    }

    /// The compute units that work.
    pub fn compute_units(&self) -> u32 {
        let layout = self.layout;
        let per_xcc = layout.engines_per_xcc * layout.arrays_per_engine * layout.units_per_array;
        layout.xccs * (per_xcc - layout.fused_per_xcc)
    }

    /// Sixteen lanes of this generation, in place of the fourth.
    const fn pcie(self, generation: u32) -> Self {
        Self { host_link_gb_per_s: 2 << generation, ..self }
    }

    const fn with(self, rates: &'static Rates) -> Self {
        Self { rates: Some(rates), ..self }
    }
}

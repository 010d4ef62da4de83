//! What a compute unit has to give its waves. The sizes are the manuals' and LLVM's.

use wavetap_isa::{Arch, Processor};

/// Four SIMDs and the LDS that they share. From gfx10 on, AMD calls this a workgroup processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ComputeUnit {
    pub simds: u32,
    /// Of one SIMD.
    pub wave_slots: u32,
    /// Of one SIMD, accumulation registers included.
    pub vgprs: u32,
    /// The unit of the kernel descriptor's register count.
    pub vgpr_encoding_granule: u32,
    /// A wave's registers are rounded up to a multiple of this.
    pub vgpr_allocation_granule: u32,
    pub lds_bytes: u32,
    /// A workgroup's LDS is rounded up to a multiple of this.
    pub lds_granule: u32,
    /// The lanes of the registers that the figures above count.
    lanes: u32,
}

impl ComputeUnit {
    pub const GFX90A: Self = Self {
        wave_slots: 8,
        vgprs: 512,
        vgpr_encoding_granule: 8,
        vgpr_allocation_granule: 8,
        ..Self::GFX900
    };
    pub const GFX950: Self = Self { lds_bytes: 160 << 10, lds_granule: 1280, ..Self::GFX90A };
    const GFX900: Self = Self {
        simds: 4,
        wave_slots: 10,
        vgprs: 256,
        vgpr_encoding_granule: 4,
        vgpr_allocation_granule: 4,
        lds_bytes: 64 << 10,
        lds_granule: 512,
        lanes: 64,
    };
    const GFX1010: Self = Self { wave_slots: 20, vgpr_allocation_granule: 8, ..Self::GFX1030 };
    const GFX1030: Self = Self {
        simds: 4,
        wave_slots: 16,
        vgprs: 1024,
        vgpr_encoding_granule: 8,
        vgpr_allocation_granule: 16,
        lds_bytes: 128 << 10,
        lds_granule: 512,
        lanes: 32,
    };
    const GFX1100: Self = Self { vgprs: 1536, vgpr_allocation_granule: 24, ..Self::GFX1030 };

    /// Takes any name that [`Arch::from_name`] takes. Registers are counted for the target's usual
    /// wave size.
    pub fn of(target: &str) -> Option<Self> {
        use Processor::*;
        let with_more_vgprs = ["gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201"];
        Some(match Arch::from_name(target)?.processor() {
            Gfx900 | Gfx906 | Gfx908 => Self::GFX900,
            Gfx90a | Gfx942 => Self::GFX90A,
            Gfx950 => Self::GFX950,
            Gfx1010 => Self::GFX1010,
            _ if with_more_vgprs.iter().any(|name| target.contains(name)) => Self::GFX1100,
            _ => Self::GFX1030,
        })
    }

    /// The same unit, with its registers counted for waves of `lanes`.
    pub fn for_wave_size(self, lanes: u32) -> Self {
        let width = (lanes / self.lanes).max(1);
        Self {
            vgprs: self.vgprs / width,
            vgpr_encoding_granule: self.vgpr_encoding_granule / width,
            vgpr_allocation_granule: self.vgpr_allocation_granule / width,
            lanes: self.lanes * width,
            ..self
        }
    }
}

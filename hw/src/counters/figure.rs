//! Figures derived from counters. Their names and definitions are rocprofv3's.

use crate::{Family, Target, Topology};

/// A figure, as some targets define it.
#[derive(Debug, PartialEq)]
pub struct Figure {
    pub name: &'static str,
    /// `%` or `KiB`.
    pub unit: &'static str,
    pub description: &'static str,
    numerator: Terms,
    denominator: Denominator,
}

/// A weighted sum of counters.
type Terms = &'static [(f64, &'static str)];

#[derive(Debug, PartialEq)]
enum Denominator {
    Constant(f64),
    Sum(Terms),
    /// The cycles for which the GPU was active, times its compute units.
    UnitCycles,
}

use Denominator::{Constant, Sum, UnitCycles};

const ACTIVE: &str = "GRBM_GUI_ACTIVE";
const KIB: Denominator = Constant(1024.);

/// Defines a figure by its variants. A target has the first whose counters it has.
macro_rules! figures {
    ($($name:literal $unit:literal $description:literal $($numerator:tt / $denominator:expr),+;)+) => {
        &[$($(Figure {
            name: $name,
            unit: $unit,
            description: $description,
            numerator: &$numerator,
            denominator: $denominator,
        },)+)+]
    };
}

const FIGURES: &[Figure] = figures! {
    "GPU_UTIL" "%" "Share of the time in which the GPU had work"
        [(100., ACTIVE)] / Sum(&[(1., "GRBM_COUNT")]);
    "OccupancyPercent" "%" "Waves resident, as a share of 32 for each compute unit"
        [(100. / 32., "SQ_WAVE_CYCLES")] / UnitCycles;
    "VALUBusy" "%" "Share of the time in which the vector ALUs worked"
        [(100., "SQ_ACTIVE_INST_VALU")] / UnitCycles;
    "VALUUtilization" "%" "Share of lanes that were active in vector instructions"
        [(100. / 64., "SQ_THREAD_CYCLES_VALU")] / Sum(&[(1., "SQ_ACTIVE_INST_VALU")]);
    "SALUBusy" "%" "Share of the time in which the scalar ALUs worked"
        [(100., "SQ_INST_CYCLES_SALU")] / UnitCycles;
    "MfmaUtil" "%" "Share of the time in which the matrix cores worked"
        [(100. / 4., "SQ_VALU_MFMA_BUSY_CYCLES")] / UnitCycles;
    "LDSBankConflict" "%" "Share of the time lost to LDS bank conflicts; on RDNA, of LDS time"
        [(100., "SQ_LDS_BANK_CONFLICT")] / UnitCycles,
        [(100., "SQC_LDS_BANK_CONFLICT")] / Sum(&[(1., "SQC_LDS_IDX_ACTIVE")]);
    "L2CacheHit" "%" "Share of L2 requests that hit"
        [(100., "TCC_HIT")] / Sum(&[(1., "TCC_HIT"), (1., "TCC_MISS")]),
        [(100., "GL2C_HIT")] / Sum(&[(1., "GL2C_HIT"), (1., "GL2C_MISS")]);
    "FETCH_SIZE" "KiB" "Data that L2 read from memory"
        [(64., "TCC_EA0_RDREQ"), (64., "TCC_BUBBLE"), (-32., "TCC_EA0_RDREQ_32B")] / KIB,
        [(64., "TCC_EA_RDREQ"), (-32., "TCC_EA_RDREQ_32B")] / KIB,
        [
            (32., "GL2C_EA_RDREQ_32B"),
            (64., "GL2C_EA_RDREQ_64B"),
            (96., "GL2C_EA_RDREQ_96B"),
            (128., "GL2C_EA_RDREQ_128B"),
        ] / KIB,
        [(32., "GL2C_EA_RDREQ_32B"), (64., "GL2C_EA_RDREQ_64B"), (128., "GL2C_EA_RDREQ_128B")] / KIB;
    "WRITE_SIZE" "KiB" "Data that L2 wrote to memory"
        [(32., "TCC_EA0_WRREQ"), (32., "TCC_EA0_WRREQ_64B")] / KIB,
        [(32., "TCC_EA_WRREQ"), (32., "TCC_EA_WRREQ_64B")] / KIB,
        [(32., "GL2C_MC_WRREQ"), (32., "GL2C_EA_WRREQ_64B")] / KIB;
};

impl Figure {
    /// The figures that `target` has.
    pub fn all(target: Target) -> impl Iterator<Item = &'static Self> {
        let mut last = "";
        let defined = FIGURES.iter().filter(move |figure| figure.is_defined_on(target));
        defined.filter(move |figure| std::mem::replace(&mut last, figure.name) != figure.name)
    }

    /// The unit of the figure called `name`, on any target.
    pub fn unit_of(name: &str) -> Option<&'static str> {
        FIGURES.iter().find(|figure| figure.name == name).map(|figure| figure.unit)
    }

    /// The counters that it is worked out from. One may come twice.
    pub fn inputs(&self) -> impl Iterator<Item = &'static str> {
        let below: Terms = match self.denominator {
            Constant(_) => &[],
            Sum(terms) => terms,
            UnitCycles => &[(1., ACTIVE)],
        };
        self.numerator.iter().chain(below).map(|&(_, name)| name)
    }

    /// `total` gives a counter's sum over all its instances. There is no value if one is missing,
    /// or if the counts give none that is possible.
    pub fn value(&self, gpu: &Topology, total: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        // gfx9 counts this one in units of four cycles.
        let scale = |name| match (name, gpu.target.family) {
            ("SQ_WAVE_CYCLES", Family::Gfx9) => 4.,
            _ => 1.,
        };
        let sum = |terms: Terms| -> Option<f64> {
            terms.iter().map(|&(weight, name)| Some(weight * scale(name) * total(name)?)).sum()
        };
        let denominator = match self.denominator {
            Constant(value) => value,
            Sum(terms) => sum(terms)?,
            UnitCycles => total(ACTIVE)? / f64::from(gpu.xcc_count) * f64::from(gpu.cu_count),
        };
        Some(sum(self.numerator)? / denominator).filter(|value| value.is_finite() && *value >= 0.)
    }

    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        FIGURES.iter().map(|figure| figure.name)
    }

    fn is_defined_on(&self, target: Target) -> bool {
        // AMD gives no unit for gfx12's wave cycles, and so no occupancy.
        let is_excluded = self.name == "OccupancyPercent" && target.family == Family::Gfx12;
        !is_excluded && self.inputs().all(|name| super::Counter::find(target, name).is_some())
    }
}

//! Figures derived from counters. Their names and definitions are rocprofv3's.

use self::Denominator::{Constant, Sum, UnitCycles};
use crate::target::CounterSet::{self, *};
use crate::{Target, Topology};

/// A figure, as one target defines it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    pub name: &'static str,
    /// `%` or `KiB`.
    pub unit: &'static str,
    pub description: &'static str,
    formula: &'static Formula,
}

/// A figure, with its formula on each target that has one.
struct Definition {
    name: &'static str,
    unit: &'static str,
    description: &'static str,
    formulas: &'static [Formula],
}

/// The GPUs that it holds for, its numerator, and its denominator.
#[derive(Debug, PartialEq)]
struct Formula(&'static [CounterSet], Terms, Denominator);

/// A weighted sum of counters.
type Terms = &'static [(f64, &'static str)];

#[derive(Debug, PartialEq)]
enum Denominator {
    Constant(f64),
    Sum(Terms),
    /// The cycles for which the GPU was active, times its compute units.
    UnitCycles,
}

const ACTIVE: &str = "GRBM_GUI_ACTIVE";
const KIB: Denominator = Constant(1024.);

const GFX9: &[CounterSet] = &[Vega, Cdna1, Cdna2, Cdna3, Cdna4];
const BEFORE_CDNA3: &[CounterSet] = &[Vega, Cdna1, Cdna2];
const FROM_CDNA2: &[CounterSet] = &[Cdna2, Cdna3, Cdna4];
const RDNA: &[CounterSet] = &[Rdna2, Rdna3, Rdna3Apu, Rdna35, Rdna4];
const BEFORE_RDNA4: &[CounterSet] = &[Rdna2, Rdna3, Rdna3Apu, Rdna35];

#[rustfmt::skip]
const DEFINITIONS: &[Definition] = &[
    Definition {
        name: "GPU_UTIL",
        unit: "%",
        description: "Share of the time in which the GPU had work",
        formulas: &[
            Formula(GFX9, &[(100., ACTIVE)], Sum(&[(1., "GRBM_COUNT")])),
            Formula(RDNA, &[(100., ACTIVE)], Sum(&[(1., "GRBM_COUNT")])),
        ],
    },
    Definition {
        name: "OccupancyPercent",
        unit: "%",
        description: "Waves resident, as a share of 32 for each compute unit",
        formulas: &[
            // gfx9 counts in units of four cycles.
            Formula(FROM_CDNA2, &[(400. / 32., "SQ_WAVE_CYCLES")], UnitCycles),
            Formula(RDNA, &[(100. / 32., "SQ_WAVE_CYCLES")], UnitCycles),
        ],
    },
    Definition {
        name: "VALUBusy",
        unit: "%",
        description: "Share of the time in which the vector ALUs worked",
        formulas: &[
            Formula(GFX9, &[(100., "SQ_ACTIVE_INST_VALU")], UnitCycles),
            // AMD divides by the workgroup processors, which have two compute units each.
            Formula(&[Rdna3, Rdna4], &[(200., "SQ_INST_CYCLES_VALU")], UnitCycles),
        ],
    },
    Definition {
        name: "VALUUtilization",
        unit: "%",
        description: "Share of lanes that were active in vector instructions",
        formulas: &[
            Formula(GFX9, &[(100., "SQ_THREAD_CYCLES_VALU")], Sum(&[(64., "SQ_ACTIVE_INST_VALU")])),
        ],
    },
    Definition {
        name: "SALUBusy",
        unit: "%",
        description: "Share of the time in which the scalar ALUs worked",
        formulas: &[Formula(GFX9, &[(100., "SQ_INST_CYCLES_SALU")], UnitCycles)],
    },
    Definition {
        name: "MfmaUtil",
        unit: "%",
        description: "Share of the time in which the matrix cores worked",
        formulas: &[Formula(FROM_CDNA2, &[(100. / 4., "SQ_VALU_MFMA_BUSY_CYCLES")], UnitCycles)],
    },
    Definition {
        name: "LDSBankConflict",
        unit: "%",
        description: "Share of the time lost to LDS bank conflicts; on RDNA, of LDS time",
        formulas: &[
            Formula(GFX9, &[(100., "SQ_LDS_BANK_CONFLICT")], UnitCycles),
            Formula(RDNA, &[(100., "SQC_LDS_BANK_CONFLICT")], Sum(&[(1., "SQC_LDS_IDX_ACTIVE")])),
        ],
    },
    Definition {
        name: "L2CacheHit",
        unit: "%",
        description: "Share of L2 requests that hit",
        formulas: &[
            Formula(GFX9, &[(100., "TCC_HIT")], Sum(&[(1., "TCC_HIT"), (1., "TCC_MISS")])),
            Formula(RDNA, &[(100., "GL2C_HIT")], Sum(&[(1., "GL2C_HIT"), (1., "GL2C_MISS")])),
        ],
    },
    Definition {
        name: "FETCH_SIZE",
        unit: "KiB",
        description: "Data that L2 read from memory",
        formulas: &[
            Formula(BEFORE_CDNA3, &[(64., "TCC_EA_RDREQ"), (-32., "TCC_EA_RDREQ_32B")], KIB),
            Formula(&[Cdna3], &[
                (64., "TCC_EA0_RDREQ"), (64., "TCC_BUBBLE"), (-32., "TCC_EA0_RDREQ_32B"),
            ], KIB),
            Formula(&[Cdna4], &[
                (32., "TCC_EA0_RDREQ_32B"), (64., "TCC_EA0_RDREQ_64B"), (128., "TCC_EA0_RDREQ_128B"),
            ], KIB),
            Formula(BEFORE_RDNA4, &[
                (32., "GL2C_EA_RDREQ_32B"), (64., "GL2C_EA_RDREQ_64B"),
                (96., "GL2C_EA_RDREQ_96B"), (128., "GL2C_EA_RDREQ_128B"),
            ], KIB),
            Formula(&[Rdna4], &[
                (32., "GL2C_EA_RDREQ_32B"), (64., "GL2C_EA_RDREQ_64B"),
                (128., "GL2C_EA_RDREQ_128B"), (256., "GL2C_EA_RDREQ_256B"),
            ], KIB),
        ],
    },
    Definition {
        name: "WRITE_SIZE",
        unit: "KiB",
        description: "Data that L2 wrote to memory",
        formulas: &[
            Formula(BEFORE_CDNA3, &[(32., "TCC_EA_WRREQ"), (32., "TCC_EA_WRREQ_64B")], KIB),
            Formula(&[Cdna3, Cdna4], &[(32., "TCC_EA0_WRREQ"), (32., "TCC_EA0_WRREQ_64B")], KIB),
            Formula(BEFORE_RDNA4, &[(32., "GL2C_MC_WRREQ"), (32., "GL2C_EA_WRREQ_64B")], KIB),
        ],
    },
];

impl Figure {
    /// The figures that `target` has.
    pub fn all(target: Target) -> impl Iterator<Item = Self> {
        DEFINITIONS.iter().filter_map(move |&Definition { name, unit, description, formulas }| {
            let formula =
                formulas.iter().find(|Formula(sets, ..)| sets.contains(&target.counter_set))?;
            Some(Self { name, unit, description, formula })
        })
    }

    /// The unit of the figure called `name`, on any target.
    pub fn unit_of(name: &str) -> Option<&'static str> {
        DEFINITIONS.iter().find(|figure| figure.name == name).map(|figure| figure.unit)
    }

    /// The counters that it is worked out from. One may come twice.
    pub fn inputs(self) -> impl Iterator<Item = &'static str> {
        let Formula(_, numerator, denominator) = self.formula;
        let divisors: Terms = match denominator {
            Constant(_) => &[],
            Sum(terms) => terms,
            UnitCycles => &[(1., ACTIVE)],
        };
        numerator.iter().chain(divisors).map(|&(_, name)| name)
    }

    /// `total` gives a counter's sum over all its instances. There is no value if one is missing,
    /// or if the counts give none that is possible.
    pub fn value(self, gpu: &Topology, total: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        let Formula(_, numerator, denominator) = self.formula;
        let sum = |terms: Terms| -> Option<f64> {
            terms.iter().map(|&(weight, name)| Some(weight * total(name)?)).sum()
        };
        let divisor = match *denominator {
            Constant(value) => value,
            Sum(terms) => sum(terms)?,
            UnitCycles => total(ACTIVE)? / f64::from(gpu.xcc_count) * f64::from(gpu.cu_count),
        };
        let value = sum(numerator)? / divisor;
        (value.is_finite() && value >= 0.).then_some(value)
    }

    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        DEFINITIONS.iter().map(|figure| figure.name)
    }
}

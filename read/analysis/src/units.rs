//! How busy each execution unit was while the traced waves ran.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::Serialize;
use wavetap_decode::Generation;
use wavetap_hw::Target;
use wavetap_hw::chip::Chip;
use wavetap_hw::trace::accesses::Space;

use crate::{Accesses, Class, Profile, Residency};

/// For a chip whose rates are not known, the highest of any chip of its kind, so that a unit is
/// never said to be busier than it was.
const CDNA_LDS_BYTES_PER_CYCLE: u64 = 256;
const RDNA_LDS_BYTES_PER_CYCLE: u64 = 128;
const L1_BYTES_PER_CYCLE: u64 = 128;

/// The busy fraction of each unit, of the time in which it had a traced wave to work for.
///
/// A trace shows neither addresses nor lanes. So `lds` and `memory` are what the instructions'
/// bytes take with all lanes active, and with no bank conflict, scattered access or cache miss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Units {
    pub matrix: f64,
    pub vector: f64,
    pub scalar: f64,
    pub lds: f64,
    /// The compute unit's path to its L1 cache.
    pub memory: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Matrix,
    Vector,
    Scalar,
    Lds,
    Memory,
}

impl Units {
    pub(crate) fn new(profile: &Profile, residency: &Residency) -> Self {
        let is_gfx9 = profile.generation == Generation::Gfx9;
        let target = residency.target.as_ref().and_then(|name| name.parse::<Target>().ok());
        let (lds_rate, l1_rate) = match target.and_then(|target| Chip::of(target).rates) {
            Some(rates) => (rates.lds.bytes_per_cycle, rates.l1.bytes_per_cycle),
            None if is_gfx9 => (CDNA_LDS_BYTES_PER_CYCLE, L1_BYTES_PER_CYCLE),
            None => (RDNA_LDS_BYTES_PER_CYCLE, L1_BYTES_PER_CYCLE),
        };
        let lanes = profile.kernel.wave_size().unwrap_or(if is_gfx9 { 64 } else { 32 });
        // A gfx9 SIMD has its turn at the scalar and the memory unit once in four cycles.
        let turn = if is_gfx9 { 4.0 } else { 1.0 };

        let mut cycles = Self::default();
        for row in &profile.rows {
            let Some(op) = row.location.op() else { continue };
            let hits = row.totals.hits as f64;
            let issue = row.totals.latency.saturating_sub(row.totals.stall) as f64;
            let bytes = || f64::from(op.bytes_per_lane() * lanes);
            match op.class() {
                Class::Matrix => {
                    let each = op.matrix_cycles(&row.location.image, profile.generation);
                    cycles.matrix += each.map_or(issue, |each| hits * f64::from(each));
                }
                Class::Vector | Class::Transcendental => cycles.vector += issue,
                Class::Scalar | Class::ScalarMemory => cycles.scalar += hits * turn,
                Class::Lds => {
                    cycles.lds += hits * (bytes() / lds_rate as f64).max(f64::from(lanes / 32));
                }
                class if class.is_vector_memory() => {
                    cycles.memory += hits * (bytes() / l1_rate as f64).max(turn);
                }
                _ => {}
            }
        }

        let of_simd = |cycles: f64| (cycles / residency.traced_simd_cycles.max(1) as f64).min(1.0);
        // From gfx10 on, only one of the two SIMDs that share these units is traced. The other is
        // taken to do the same.
        let sharers = if is_gfx9 { 1.0 } else { 2.0 };
        let of_unit =
            |cycles: f64| (cycles * sharers / residency.traced_unit_cycles.max(1) as f64).min(1.0);
        Self {
            matrix: of_simd(cycles.matrix),
            vector: of_simd(cycles.vector),
            scalar: of_simd(cycles.scalar),
            lds: of_unit(cycles.lds),
            memory: of_unit(cycles.memory),
        }
    }

    /// Adds the further passes that bank conflicts took, if the simulator saw the addresses.
    pub(crate) fn with_conflicts(
        self,
        profile: &Profile,
        residency: &Residency,
        accesses: &Accesses,
    ) -> Self {
        let mut extra_passes = FxHashMap::default();
        for access in accesses.of(&profile.kernel) {
            let totals = access.totals;
            if access.space == Space::Lds && totals.actual > totals.ideal {
                let each = (totals.actual - totals.ideal) as f64 / totals.executions as f64;
                extra_passes.insert(access.location, each);
            }
        }
        let mut cycles = 0.0;
        for row in &profile.rows {
            cycles += row.totals.hits as f64 * extra_passes.get(&row.location).unwrap_or(&0.0);
        }
        let lds = self.lds + cycles / residency.traced_unit_cycles.max(1) as f64;
        Self { lds: lds.min(1.0), ..self }
    }

    pub fn all(&self) -> [(Unit, f64); 5] {
        [
            (Unit::Matrix, self.matrix),
            (Unit::Vector, self.vector),
            (Unit::Scalar, self.scalar),
            (Unit::Lds, self.lds),
            (Unit::Memory, self.memory),
        ]
    }

    pub fn busiest(&self) -> (Unit, f64) {
        let busier = |a: (Unit, f64), b: (Unit, f64)| if b.1 > a.1 { b } else { a };
        self.all().into_iter().fold((Unit::Matrix, 0.0), busier)
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Matrix => "matrix",
            Self::Vector => "vector",
            Self::Scalar => "scalar",
            Self::Lds => "LDS",
            Self::Memory => "memory",
        })
    }
}

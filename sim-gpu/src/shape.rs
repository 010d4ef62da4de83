//! Which shader engines and compute units a GPU has.

use wavetap_hw::chip::{Chip, Layout};
use wavetap_hw::{Generation, Target, Topology};

use crate::random::Random;
use crate::{Config, Fault, REALTIME_HZ};

/// The layout of one GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub topology: Topology,
    /// Compute units in each shader array, fused-off ones included.
    pub units_per_array: u32,
    /// By shader engine, a bit for each unit that works. All arrays of an engine are alike.
    working: Vec<u32>,
}

/// Where a compute unit is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnitPosition {
    pub xcc: u32,
    /// Among the engines of all XCCs.
    pub engine: u32,
    pub array: u32,
    /// The physical index, which counts fused-off units too.
    pub unit: u32,
}

/// The real part's layout, or a small one of the same kind.
fn layout(target: Target, full_size: bool) -> Layout {
    let full = Chip::of(target).layout;
    let small = Layout { units_per_array: 2, fused_per_xcc: 0, ..full };
    if full_size {
        full
    } else if full.xccs > 1 {
        Layout { xccs: 2, engines_per_xcc: 1, ..small }
    } else if target.generation == Generation::Gfx9 {
        Layout { engines_per_xcc: 2, ..small }
    } else {
        Layout { engines_per_xcc: full.engines_per_xcc.min(2), units_per_array: 4, ..small }
    }
}

impl Shape {
    /// The layout of the machine's GPU number `gpu`. The seed picks the fused-off units.
    pub fn new(config: &Config, gpu: usize) -> Self {
        let Layout {
            xccs: xcc_count,
            engines_per_xcc: engines,
            arrays_per_engine: sa_per_se,
            units_per_array,
            fused_per_xcc: fused,
        } = layout(config.target, config.full_size);
        let mut random = Random::new(config.seed, !(gpu as u64));
        let mut working = vec![(1u32 << units_per_array) - 1; (xcc_count * engines) as usize];
        for xcc in working.chunks_mut(engines as usize) {
            let first_loser = random.below(engines);
            for loser in first_loser..first_loser + fused {
                xcc[(loser % engines) as usize] &= !(1 << random.below(units_per_array));
            }
        }
        for fault in config.faults.on(gpu) {
            let (engines, unit) = match fault {
                Fault::FusedUnit(unit @ 0..16) => (&mut working[..1], unit),
                Fault::FusedUnitEverywhere(unit @ 0..16) => (&mut working[..], unit),
                _ => continue,
            };
            let is_gfx9 = config.target.generation == Generation::Gfx9;
            let compute_units = if is_gfx9 { 1 << unit } else { 0b11 << (2 * unit) };
            for engine in engines {
                *engine &= !compute_units;
            }
        }
        let topology = Topology {
            target: config.target,
            xcc_count,
            se_count: xcc_count * engines,
            sa_per_se,
            cu_count: sa_per_se * working.iter().map(|units| units.count_ones()).sum::<u32>(),
            timestamp_hz: REALTIME_HZ,
        };
        Self { topology, units_per_array, working }
    }

    /// The real part, whose clock and rates a small GPU has too.
    pub fn chip(&self) -> &'static Chip {
        Chip::of(self.topology.target)
    }

    /// A bit for each working unit of any one array of `engine`.
    pub fn working_units(&self, engine: u32) -> u32 {
        self.working.get(engine as usize).copied().unwrap_or(0)
    }

    /// The `cu_bitmap` of the driver's `AMDGPU_INFO_DEV_INFO`, which shows the first XCC only.
    pub fn cu_bitmap(&self) -> [[u32; 4]; 4] {
        let mut bitmap = [[0; 4]; 4];
        let arrays = self.topology.sa_per_se as usize;
        for (engine, &units) in
            self.working[..self.topology.se_per_xcc() as usize].iter().enumerate()
        {
            bitmap[engine % 4][engine / 4 * arrays..][..arrays].fill(units);
        }
        bitmap
    }

    /// The working units: the first of every array, then the second of every array, and so on.
    /// Among those of one XCC, this is the order of a CU mask's bits and of their turns for a
    /// workgroup.
    pub fn places(&self) -> Vec<UnitPosition> {
        let Topology { xcc_count, sa_per_se, .. } = self.topology;
        let engines = self.topology.se_per_xcc();
        let mut places = Vec::with_capacity(self.topology.cu_count as usize);
        for rank in 0..self.units_per_array as usize {
            for index in 0..xcc_count * engines * sa_per_se {
                let (xcc, rest) = (index % xcc_count, index / xcc_count);
                let (engine, array) = (xcc * engines + rest % engines, rest / engines);
                let mut units = (0..32).filter(|unit| self.working_units(engine) >> unit & 1 == 1);
                places.extend(units.nth(rank).map(|unit| UnitPosition {
                    xcc,
                    engine,
                    array,
                    unit,
                }));
            }
        }
        places
    }
}

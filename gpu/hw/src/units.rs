//! Which compute units exist, and which of them a queue may use.

use std::ops::Range;

use crate::trace::Unit;
use crate::{Generation, Topology};

/// `cu_bitmap` of the driver's `AMDGPU_INFO_DEV_INFO`. It shows only the first XCC of the package,
/// so it says nothing about a partition that does not have that XCC.
pub type CuBitmap = [[u32; 4]; 4];

/// The units of one GPU that are not fused off, as far as the driver tells.
#[derive(Clone, Copy, Debug)]
pub struct Units {
    gpu: Topology,
    bitmap: Option<CuBitmap>,
}

/// A unit, and the bits of a CU mask that stand for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MaskEntry {
    pub se: u32,
    pub unit: Unit,
    /// One bit for a compute unit, and two for a workgroup processor.
    pub bits: Range<u32>,
}

impl Units {
    /// A `bitmap` whose bits do not add up to the GPU's units is not trusted.
    pub fn new(gpu: Topology, bitmap: Option<CuBitmap>) -> Self {
        let count =
            |bitmap: &CuBitmap| bitmap.as_flattened().iter().map(|a| a.count_ones()).sum::<u32>();
        // One XCC may be short of a unit that the others have.
        let adds_up = |bitmap: &CuBitmap| {
            count(bitmap) > 0
                && (count(bitmap) * gpu.xcc_count).abs_diff(gpu.cu_count) < gpu.xcc_count
        };
        Self { gpu, bitmap: bitmap.filter(adds_up) }
    }

    /// The driver's bitmap, if it was trusted.
    pub fn bitmap(&self) -> Option<CuBitmap> {
        self.bitmap
    }

    /// Whether the driver has told which units of shader engine `se` work. If it has not, they are
    /// taken to be numbered from 0 without a gap.
    pub fn is_known(&self, se: u32) -> bool {
        self.bitmap.is_some() && self.gpu.locate(se).0 == 0
    }

    /// The units of shader engine `se` on which a queue with `cu_mask` can run waves.
    pub fn available(&self, se: u32, cu_mask: Option<&[u32]>) -> Vec<Unit> {
        let entries = self.in_mask_order(self.gpu.locate(se).0, cu_mask);
        entries.into_iter().filter(|entry| entry.se == se).map(|entry| entry.unit).collect()
    }

    /// The units of one XCC that `cu_mask` allows, in the order of their bits.
    ///
    /// The driver deals a mask's bits to the XCCs in turn. An XCC gives its bits to the first
    /// working unit of every array, then to the second of every array, and so on. An array that has
    /// run out of units takes no bit (`mqd_symmetrically_map_cu_mask` in Linux).
    pub fn in_mask_order(&self, xcc: u32, cu_mask: Option<&[u32]>) -> Vec<MaskEntry> {
        let Topology { xcc_count, sa_per_se, target, .. } = self.gpu;
        let cus_per_unit = if target.generation == Generation::Gfx9 { 1 } else { 2 };
        let engines = xcc * self.gpu.se_per_xcc()..(xcc + 1) * self.gpu.se_per_xcc();

        // Each unit comes with its rank among the working units of its array.
        let mut units = Vec::new();
        for array in 0..sa_per_se {
            for se in engines.clone() {
                let working = self.working(se, array);
                let works = |index: &u32| working >> (index * cus_per_unit) & 1 == 1;
                for (rank, index) in (0..u32::BITS / cus_per_unit).filter(works).enumerate() {
                    units.push((rank, se, Unit { array, index }));
                }
            }
        }
        units.sort_by_key(|&(rank, ..)| rank);

        let mut allowed = Vec::new();
        for (position, (_, se, unit)) in (0..).zip(units) {
            let bit = position * cus_per_unit * xcc_count + xcc;
            if cu_mask.is_none_or(|mask| has_bit(mask, bit)) {
                allowed.push(MaskEntry { se, unit, bits: bit..bit + cus_per_unit });
            }
        }
        allowed
    }

    /// A bit for each working compute unit of one array.
    fn working(&self, se: u32, array: u32) -> u32 {
        let Topology { se_count, sa_per_se, cu_count, target, .. } = self.gpu;
        let (row, column) = match target.generation {
            Generation::Gfx9 => (se % 4, array + se / 4),
            Generation::Gfx10 => (se, array),
            Generation::Gfx11 | Generation::Gfx12 => (se % 4, array + 2 * (se / 4)),
        };
        if self.is_known(se)
            && let Some(bitmap) = self.bitmap
            && let Some(&listed) = bitmap.get(row as usize).and_then(|row| row.get(column as usize))
        {
            return listed;
        }
        let units_per_array = cu_count.div_ceil((se_count * sa_per_se).max(1));
        (1 << units_per_array.min(31)) - 1
    }
}

fn has_bit(mask: &[u32], bit: u32) -> bool {
    mask.get(bit as usize / 32).is_some_and(|word| word >> (bit % 32) & 1 == 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Target;

    const MI300X: Topology = Topology {
        target: Target::GFX942,
        xcc_count: 8,
        se_count: 32,
        sa_per_se: 1,
        cu_count: 304,
        timestamp_hz: 100_000_000,
    };
    /// The first engine lacks unit 1, and the third unit 9.
    const BITMAP: CuBitmap =
        [[0x3fd, 0, 0, 0], [0x3ff, 0, 0, 0], [0x1ff, 0, 0, 0], [0x3ff, 0, 0, 0]];

    fn indices(units: Vec<Unit>) -> Vec<u32> {
        units.iter().map(|unit| unit.index).collect()
    }

    #[test]
    fn fused_units_are_known_in_the_first_xcc_only() {
        let units = Units::new(MI300X, Some(BITMAP));
        assert_eq!(indices(units.available(0, None)), [0, 2, 3, 4, 5, 6, 7, 8, 9]);
        assert_eq!(units.available(4, None).len(), 10);
    }

    #[test]
    fn a_bitmap_that_does_not_add_up_is_ignored() {
        let units = Units::new(MI300X, Some([[1, 0, 0, 0]; 4]));
        assert_eq!(units.available(0, None).len(), 10);
    }

    #[test]
    fn a_mask_counts_working_units_across_xccs_and_then_engines() {
        let units = Units::new(MI300X, Some(BITMAP));
        let mask = [1 << 9, 1];
        let allowed: Vec<_> =
            (0..32).map(|se| (se, indices(units.available(se, Some(&mask))))).collect();
        let allowed: Vec<_> = allowed.into_iter().filter(|(_, units)| !units.is_empty()).collect();
        assert_eq!(allowed, [(0, vec![2]), (5, vec![0])]);
    }

    #[test]
    fn an_array_that_has_run_out_of_units_takes_no_bit_of_a_mask() {
        // Engines 0 and 2 have nine units, so the first XCC's last two bits are for engines 1 and 3.
        let units = Units::new(MI300X, Some(BITMAP));
        let mut mask = [0; 10];
        mask[288 / 32] = 1 << (288 % 32);
        let entries = units.in_mask_order(0, Some(&mask));
        let unit = Unit { array: 0, index: 9 };
        assert_eq!(entries, [MaskEntry { se: 1, unit, bits: 288..289 }]);
    }

    #[test]
    fn a_workgroup_processor_takes_two_bits_and_engines_come_before_arrays() {
        let target = Target::GFX1151;
        let gpu =
            Topology { target, xcc_count: 1, se_count: 2, sa_per_se: 2, cu_count: 14, ..MI300X };
        let bitmap = [[0b1100, 0b1111, 0, 0], [0b1111, 0b1111, 0, 0], [0; 4], [0; 4]];
        let entries = Units::new(gpu, Some(bitmap)).in_mask_order(0, None);
        let order: Vec<_> =
            entries.iter().map(|it| (it.bits.start, it.se, it.unit.array, it.unit.index)).collect();
        let first_units = [(0, 0, 0, 1), (2, 1, 0, 0), (4, 0, 1, 0), (6, 1, 1, 0)];
        assert_eq!(order[..4], first_units);
        assert_eq!(order[4..], [(8, 1, 0, 1), (10, 0, 1, 1), (12, 1, 1, 1)]);
    }
}

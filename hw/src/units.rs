//! Which compute units exist, and which of them a queue may use.

use crate::trace::Unit;
use crate::{Family, Topology};

/// `cu_bitmap` of the driver's `AMDGPU_INFO_DEV_INFO`. It shows the first XCC only.
pub type CuBitmap = [[u32; 4]; 4];

/// The units of one GPU that are not fused off, as far as the driver tells.
#[derive(Clone, Copy, Debug)]
pub struct Units {
    gpu: Topology,
    bitmap: Option<CuBitmap>,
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

    /// The units of shader engine `se` on which a queue with `cu_mask` can run waves.
    pub fn available(&self, se: u32, cu_mask: Option<&[u32]>) -> Vec<Unit> {
        let Topology { xcc_count, sa_per_se, target, .. } = self.gpu;
        let (xcc, local) = self.gpu.locate(se);
        let cus_per_unit = if target.family == Family::Gfx9 { 1 } else { 2 };
        let mut units = Vec::new();
        for array in 0..sa_per_se {
            let working = self.working(se, array);
            let indices =
                (0..u32::BITS / cus_per_unit).filter(|i| working >> (i * cus_per_unit) & 1 == 1);
            for (rank, index) in (0..).zip(indices) {
                // The driver deals a mask's bits to XCCs first, then engines, then arrays.
                let turn = (rank * sa_per_se + array) * self.gpu.se_per_xcc() + local;
                let bit = turn * cus_per_unit * xcc_count + xcc;
                let allows = |mask: &[u32]| {
                    mask.get(bit as usize / 32).is_some_and(|word| word >> (bit % 32) & 1 == 1)
                };
                if cu_mask.is_none_or(allows) {
                    units.push(Unit { array, index });
                }
            }
        }
        units
    }

    /// A bit for each working compute unit of one array. Where the driver is silent, all may work.
    fn working(&self, se: u32, array: u32) -> u32 {
        let Topology { se_count, sa_per_se, cu_count, target, .. } = self.gpu;
        let (row, column) = match target.family {
            Family::Gfx9 => (se % 4, array + se / 4),
            Family::Gfx10 => (se, array),
            Family::Gfx11 | Family::Gfx12 => (se % 4, array + 2 * (se / 4)),
        };
        let shown = self.bitmap.filter(|_| self.gpu.locate(se).0 == 0);
        let listed =
            shown.and_then(|bitmap| bitmap.get(row as usize)?.get(column as usize).copied());
        listed.unwrap_or((1 << cu_count.div_ceil((se_count * sa_per_se).max(1)).min(31)) - 1)
    }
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
}

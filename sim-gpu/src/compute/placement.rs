//! Which compute unit gets which workgroup.
//!
//! As in captures of real GPUs, workgroups are dealt to the XCCs in turn, from the first on and
//! whatever their load. Within an XCC they go round-robin over the units that have room, from the
//! unit after the last one that any dispatch used. An XCC that the CU mask leaves out gets none.

use wavetap_sim_wave::Launch;

use super::unit::Unit;

/// The workgroups of a dispatch that have not started.
#[derive(Debug, Default)]
pub(super) struct Placement {
    shares: Vec<Share>,
    counts: [u64; 3],
    /// Workgroups that have not ended, whether they have started or not.
    pub unfinished: u64,
    unplaced: u64,
}

/// One XCC's part.
#[derive(Debug)]
struct Share {
    xcc: usize,
    /// The number of its next workgroup, with x counting fastest.
    next: u64,
    /// Indices of the units that it may use, in ascending order.
    units: Vec<usize>,
}

impl Placement {
    pub fn new(launch: &Launch, units: &[Unit], cu_mask: Option<&[u32]>) -> Self {
        let xcc_count = units.iter().map(|unit| unit.place.xcc as usize + 1).max().unwrap_or(0);
        let mut shares = Vec::new();
        for xcc in 0..xcc_count {
            let of_xcc = (0..units.len()).filter(|&index| units[index].place.xcc as usize == xcc);
            let mut allowed = Vec::new();
            for (position, index) in of_xcc.enumerate() {
                // The driver deals a mask's bits to the XCCs in turn.
                let bit = position * xcc_count + xcc;
                let has_bit = |mask: &[u32]| {
                    mask.get(bit / 32).is_some_and(|word| word >> (bit % 32) & 1 == 1)
                };
                if cu_mask.is_none_or(has_bit) {
                    allowed.push(index);
                }
            }
            if !allowed.is_empty() {
                shares.push(Share { xcc, next: shares.len() as u64, units: allowed });
            }
        }
        let counts = launch.workgroups().map(u64::from);
        let total = counts.into_iter().fold(1, u64::saturating_mul);
        Self { shares, counts, unfinished: total, unplaced: total }
    }

    pub fn is_done(&self) -> bool {
        self.unplaced == 0
    }

    /// Starts the workgroups that fit. `admit` offers one, by its id, to the unit with an index.
    /// `cursors` has, for each XCC, the index from which to look for the next unit.
    pub fn place(&mut self, cursors: &mut [usize], mut admit: impl FnMut(usize, [u32; 3]) -> bool) {
        let ([width, height, depth], stride) = (self.counts, self.shares.len() as u64);
        for share in &mut self.shares {
            while self.unplaced > 0 && share.next / width / height < depth {
                let id =
                    [share.next % width, share.next / width % height, share.next / width / height];
                let id = id.map(|it| it as u32);
                let passed = share.units.partition_point(|&unit| unit < cursors[share.xcc]);
                let (earlier, later) = share.units.split_at(passed);
                let Some(&chosen) = later.iter().chain(earlier).find(|&&unit| admit(unit, id))
                else {
                    break;
                };
                cursors[share.xcc] = chosen + 1;
                share.next += stride;
                self.unplaced -= 1;
            }
        }
    }
}

//! Which compute unit gets which workgroup.
//!
//! As on hardware, workgroups are dealt to the XCCs in turn, whatever their load. Within an XCC they
//! go round-robin over the units that have room. An XCC that the CU mask leaves out gets none.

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
    /// The number of its next workgroup, with x counting fastest.
    next: u64,
    /// Indices of the units that it may use, and which of those to try first.
    units: Vec<usize>,
    cursor: usize,
}

impl Placement {
    pub fn new(launch: &Launch, units: &[Unit], cu_mask: Option<&[u32]>) -> Self {
        let allowed = |unit: &usize| {
            let bit = |mask: &[u32]| mask.get(unit / 32).map(|word| word >> (unit % 32) & 1);
            cu_mask.is_none_or(|mask| bit(mask) == Some(1))
        };
        let mut usable: Vec<usize> = (0..units.len()).filter(allowed).collect();
        usable.sort_by_key(|&unit| units[unit].place.xcc);
        let xccs = usable.chunk_by(|&a, &b| units[a].place.xcc == units[b].place.xcc);
        let shares =
            xccs.zip(0..).map(|(units, next)| Share { next, units: units.into(), cursor: 0 });
        let counts = launch.workgroups().map(u64::from);
        let total = counts.into_iter().fold(1, u64::saturating_mul);
        Self { shares: shares.collect(), counts, unfinished: total, unplaced: total }
    }

    pub fn is_done(&self) -> bool {
        self.unplaced == 0
    }

    /// Starts the workgroups that fit. `admit` offers one, by its id, to the unit with an index.
    pub fn place(&mut self, mut admit: impl FnMut(usize, [u32; 3]) -> bool) {
        let ([width, height, depth], stride) = (self.counts, self.shares.len() as u64);
        for share in &mut self.shares {
            while self.unplaced > 0 && share.next / width / height < depth {
                let id =
                    [share.next % width, share.next / width % height, share.next / width / height];
                let mut candidates = (share.cursor..share.units.len()).chain(0..share.cursor);
                let id = id.map(|it| it as u32);
                let Some(chosen) = candidates.find(|&index| admit(share.units[index], id)) else {
                    break;
                };
                share.cursor = chosen + 1;
                share.next += stride;
                self.unplaced -= 1;
            }
        }
    }
}

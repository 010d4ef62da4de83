//! Which compute unit gets which workgroup.
//!
//! As in captures of real GPUs, workgroups are dealt to the XCCs in turn, from the first on and
//! whatever their load. Within an XCC they go round-robin over the units that have room, from the
//! unit after the last one that any dispatch used. An XCC that the CU mask leaves out gets none.

use std::sync::Arc;

use wavetap_sim_wave::Launch;

use super::resident::Owner;
use super::xcc::Xcc;

/// One XCC's part of a dispatch.
#[derive(Debug)]
pub(super) struct Share {
    pub owner: Owner,
    pub launch: Arc<Launch>,
    pub is_suspended: bool,
    /// A bit for each shader engine on which a workgroup has started.
    pub reached_engines: u64,
    /// Its workgroups that have not ended, whether they have started or not.
    pub unfinished: u64,
    /// Of the waves that have ended: how many, their instructions, and the latest end.
    pub waves: u64,
    pub instructions: u64,
    pub end_cycle: u64,
    /// The numbers of its next workgroup and of the first past the grid, with x counting fastest.
    next: u64,
    end: u64,
    /// How many XCCs have a share.
    stride: u64,
    /// Indices of the XCC's units that it may use, in ascending order.
    units: Vec<usize>,
}

/// Gives each XCC its share of a dispatch.
pub(super) fn deal(owner: Owner, launch: &Arc<Launch>, cu_mask: Option<&[u32]>, xccs: &mut [Xcc]) {
    let xcc_count = xccs.len();
    let mut takers = Vec::new();
    for (index, xcc) in xccs.iter_mut().enumerate() {
        // The driver deals a mask's bits to the XCCs in turn.
        let is_allowed = |unit: &usize| {
            let bit = unit * xcc_count + index;
            cu_mask
                .is_none_or(|mask| mask.get(bit / 32).is_some_and(|it| it >> (bit % 32) & 1 == 1))
        };
        let units: Vec<_> = (0..xcc.units.len()).filter(is_allowed).collect();
        takers.push((xcc, units));
    }
    // If the mask allows no unit at all, the dispatch waits for ever, as it does on hardware.
    if takers.iter().any(|(_, units)| !units.is_empty()) {
        takers.retain(|(_, units)| !units.is_empty());
    }

    let end = launch.workgroups().map(u64::from).into_iter().fold(1, u64::saturating_mul);
    let stride = takers.len() as u64;
    for (first, (xcc, units)) in (0..end).zip(takers) {
        xcc.shares.push(Share {
            owner,
            launch: launch.clone(),
            is_suspended: false,
            reached_engines: 0,
            unfinished: (end - first).div_ceil(stride),
            waves: 0,
            instructions: 0,
            end_cycle: 0,
            next: first,
            end,
            stride,
            units,
        });
    }
}

impl Share {
    /// Whether it has workgroups that have not started.
    pub fn is_placing(&self) -> bool {
        self.next < self.end
    }

    /// Starts the workgroups that fit. `admit` offers one, by its id, to the unit with an index.
    /// `cursor` is the index from which to look for the next unit.
    pub fn place(
        &mut self,
        cursor: &mut usize,
        mut admit: impl FnMut(&Launch, usize, [u32; 3]) -> bool,
    ) {
        let [width, height, _] = self.launch.workgroups().map(u64::from);
        while self.is_placing() {
            let id = [self.next % width, self.next / width % height, self.next / width / height];
            let id = id.map(|it| it as u32);
            let passed = self.units.partition_point(|unit| unit < cursor);
            let (earlier, later) = self.units.split_at(passed);
            let Some(&chosen) =
                later.iter().chain(earlier).find(|&&unit| admit(&self.launch, unit, id))
            else {
                break;
            };
            *cursor = chosen + 1;
            self.next = self.next.saturating_add(self.stride);
        }
    }
}

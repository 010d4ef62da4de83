//! Instructions that reach memory.
//!
//! Each format works out the [`Addresses`] of its lanes. A [`transfer::Transfer`] then moves the
//! data between registers and whichever of the three spaces they lie in.

mod atomic;
mod banks;
mod buffer;
mod lds;
mod listing;
mod private;
mod scalar;
mod spaces;
mod transfer;
mod transpose;
mod vector;

pub use buffer::SCRATCH_RESOURCE;
pub use lds::LdsAccess;
pub use scalar::ScalarAccess;
pub use spaces::Staging;
pub use vector::VectorAccess;

use crate::{LANES, LaneRun, Space};

/// Where each lane of an instruction reads or writes.
#[repr(C, align(64))]
pub struct Addresses {
    /// For [`Space::Private`], offsets in the lane's own stack.
    pub of_lane: [u64; LANES],
    /// A lane that is active and in no group loads zeros and stores nothing.
    pub groups: [Group; 4],
}

/// Lanes that reach the same space, and may touch the same number of bytes.
#[derive(Clone, Copy)]
pub struct Group {
    pub space: Space,
    pub lanes: u64,
    pub max_bytes: usize,
}

impl Addresses {
    #[inline(always)]
    fn all_in(space: Space, lanes: u64, address: impl Fn(usize) -> u64) -> Self {
        let none = Group::whole(space, 0);
        let mut of_lane = [0; LANES];
        for (lane, place) in of_lane.iter_mut().enumerate() {
            *place = address(lane);
        }
        Self { of_lane, groups: [Group::whole(space, lanes), none, none, none] }
    }

    /// The access of all 64 lanes, if each has `bytes` of global memory just after the lane before.
    #[inline(always)]
    fn as_one_run(&self, bytes: usize) -> Option<LaneRun> {
        let (Group { space, lanes, max_bytes }, address) = (self.groups[0], self.of_lane[0]);
        if space != Space::Global || lanes != u64::MAX || max_bytes < bytes {
            return None;
        }
        let mut strays = 0;
        for lane in 0..LANES {
            strays |= self.of_lane[lane].wrapping_sub((lane * bytes) as u64) ^ address;
        }
        let (lanes, bytes_per_lane) = (LANES as u8, bytes as u8);
        let run = LaneRun { address, first_lane: 0, lanes, bytes_per_lane, is_scratch: false };
        (strays == 0).then_some(run)
    }

    #[inline]
    fn groups(&self) -> impl Iterator<Item = Group> {
        self.groups.iter().copied().filter(|group| group.lanes != 0)
    }
}

impl Group {
    #[inline]
    fn whole(space: Space, lanes: u64) -> Self {
        Self { space, lanes, max_bytes: usize::MAX }
    }
}

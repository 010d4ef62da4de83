//! Instructions that reach memory.
//!
//! Each format works out the [`Addresses`] of its lanes. A [`transfer::Transfer`] then moves the
//! data between registers and whichever of the three spaces they lie in.

mod atomic;
mod buffer;
mod lds;
mod private;
mod scalar;
mod spaces;
mod transfer;
mod vector;

pub use buffer::SCRATCH_RESOURCE;
pub use lds::LdsAccess;
pub use scalar::ScalarAccess;
pub use spaces::Staging;
pub use vector::VectorAccess;

use crate::{LANES, Space};

/// Where each lane of an instruction reads or writes.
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
        Self {
            of_lane: std::array::from_fn(address),
            groups: [Group::whole(space, lanes), none, none, none],
        }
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

//! The waves and workgroups that a compute unit holds.

use wavetap_sim_wave::{Exception, Step, Wave};

use super::probe::Probe;
use super::timing::Outstanding;
use crate::QueueId;

#[derive(Debug)]
pub(super) struct Resident {
    pub wave: Wave,
    /// Its workgroup's index in the unit, and its own in the workgroup.
    pub group: usize,
    pub index: u32,
    pub outstanding: Outstanding,
    pub probe: Option<Probe>,
    pub current: Current,
    /// It has executed `s_endpgm`, and waits for its stores.
    pub is_ending: bool,
    /// Why it cannot go on.
    pub exception: Option<Exception>,
    /// The turn that it had when its queue was suspended.
    pub suspended_turn: Option<u64>,
}

/// The instruction that a wave is at. The interpreter has already executed it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Current {
    /// `None` before the first.
    pub step: Option<Step>,
    /// The execution mask that it ran with.
    pub exec: u64,
    /// When the previous instruction was done, and when this one is.
    pub since: u64,
    pub done: u64,
}

#[derive(Debug)]
pub(super) struct Group {
    pub owner: Owner,
    pub id: [u32; 3],
    pub lds: Vec<u8>,
    pub vgprs_per_wave: u32,
    pub sgprs_per_wave: u32,
    /// Bits by slot: the waves that are resident, those that have not ended, and those at the
    /// barrier.
    pub members: u32,
    pub running: u32,
    pub waiting: u32,
}

/// The dispatch that a workgroup belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Owner {
    pub queue: QueueId,
    /// The packet's number in the queue, and its place in the ring.
    pub index: u64,
    pub ring_slot: u32,
    /// Whether the SQ counters see its waves.
    pub is_counted: bool,
}

//! Finds the dispatch that a sample was taken in.
//!
//! A sample names a hardware queue and a slot of that queue's ring, and it has a time. The ring
//! wraps, so many dispatches use one slot before their samples are delivered. For each of them we
//! keep the earliest time at which it can have started, and the time by which it had ended.
//!
//! The end is known because a packet keeps its slot until its last wave is gone: the queue's read
//! index passes it only then. AMD's debugger library relies on the same rule.
//!
//! The two times come from the host's clock, and a sample's time is translated from the GPU's
//! clock, with an error. The time at which a packet is written into its slot would be a poor place
//! to divide two dispatches: in a full ring the earlier one has only just ended, and in an empty
//! ring the later one is about to start. But a whole ring of packets runs between the two, so we
//! divide them in the middle of that gap. If the gap is narrower than the error, the samples in it
//! are left unattributed.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;
use wavetap_hw::sample::RingSlot;

/// Where and when a dispatch was written to a hardware queue. Times are on the samples' clock.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The address of the hardware queue's doorbell.
    pub doorbell: u64,
    /// How many packets the queue's ring holds.
    pub ring_slots: u64,
    /// The packet's number in the hardware queue.
    pub index: u64,
    /// The queue's read index: every packet with a lower number has ended.
    pub read_index: u64,
    /// A time before the read index was loaded, and one after that. The GPU gets the packet later.
    pub observed: Range<u64>,
    /// How far a sample's time may be from the truth.
    pub clock_error: u64,
    /// No dispatch takes less time than this.
    pub shortest_dispatch: u64,
}

/// What the session knows of a dispatch that is being placed.
#[derive(Clone, Copy, Debug)]
pub struct PlacedDispatch {
    /// The serial number of its queue. A later queue may get the same doorbell.
    pub queue: u64,
    /// Its id, if its samples are wanted.
    pub selected: Option<u64>,
    /// It has the barrier bit, so it starts only when all packets before it have ended.
    pub is_serial: bool,
}

/// Whom a sample counts for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    Dispatch(u64),
    Unselected,
    Unknown,
}

/// The dispatches of one GPU whose samples may still be delivered.
#[derive(Debug, Default)]
pub(super) struct Attribution {
    /// By doorbell id.
    rings: FxHashMap<u32, Ring>,
}

#[derive(Debug)]
struct Ring {
    queue: u64,
    is_destroyed: bool,
    /// Packets with lower numbers than this one were written before sampling began.
    first_index: u64,
    /// When the packet at `first_index` was placed.
    watched_since: u64,
    clock_error: u64,
    /// The dispatches that have used each slot, the oldest first.
    slots: FxHashMap<u32, VecDeque<Occupant>>,
    /// The dispatches that the read index has not been seen to pass, the oldest first.
    unfinished: VecDeque<Unfinished>,
    /// How many of those are serial.
    unfinished_serial: u64,
}

#[derive(Debug)]
struct Unfinished {
    index: u64,
    slot: u32,
    is_serial: bool,
}

/// One dispatch in one slot.
#[derive(Debug)]
struct Occupant {
    owner: Owner,
    earliest_start: u64,
    ended_by: Option<u64>,
    /// Earlier samples are the previous occupant's, and later ones are this one's. Samples within
    /// this span could be of either. It is empty unless the two ran very close together.
    handover: Range<u64>,
    /// It had ended when the latest flush began, so that flush delivers its last samples.
    is_being_flushed: bool,
}

impl Attribution {
    pub fn place(&mut self, dispatch: PlacedDispatch, placement: &Placement) {
        let at = RingSlot::new(placement.doorbell, placement.index, placement.ring_slots);
        let ring = self.rings.entry(at.doorbell).or_insert_with(|| Ring::new(dispatch, placement));
        if ring.queue != dispatch.queue {
            // The doorbell's last queue is gone. Creating this one took many system calls.
            let destroyed_by = placement.observed.end.saturating_sub(2 * placement.clock_error);
            ring.retire(u64::MAX, destroyed_by, placement.shortest_dispatch);
            ring.queue = dispatch.queue;
            ring.is_destroyed = false;
            ring.first_index = 0;
        }
        ring.retire(placement.read_index, placement.observed.end, placement.shortest_dispatch);

        // The serial dispatches ahead run one after another. The first may be about to end, and
        // the last may run beside this dispatch.
        let wait = ring.unfinished_serial.saturating_sub(2) * placement.shortest_dispatch;
        let earliest_start = placement.observed.end.max(placement.observed.start + wait);
        let owner = dispatch.selected.map_or(Owner::Unselected, Owner::Dispatch);
        let packet =
            Unfinished { index: placement.index, slot: at.slot, is_serial: dispatch.is_serial };
        ring.occupy(packet, owner, earliest_start);
    }

    /// The owner of a sample, and the span of time in which the slot's samples have that owner.
    pub fn owner(&self, at: RingSlot, time: u64) -> (Owner, Range<u64>) {
        let Some(ring) = self.rings.get(&at.doorbell) else {
            // The runtime runs its copy kernels on queues of its own.
            return (Owner::Unselected, 0..u64::MAX);
        };
        let Some(occupants) = ring.slots.get(&at.slot) else {
            let first_placement = ring.watched_since + ring.clock_error;
            if time < first_placement {
                return (Owner::Unselected, 0..first_placement);
            }
            return (Owner::Unknown, first_placement..u64::MAX);
        };
        let next = occupants.partition_point(|occupant| occupant.handover.start <= time);
        let until = occupants.get(next).map_or(u64::MAX, |occupant| occupant.handover.start);
        if next == 0 {
            // This dispatch was launched before sampling began.
            return (Owner::Unselected, 0..until);
        }
        let Occupant { owner, handover, .. } = &occupants[next - 1];
        if time < handover.end {
            return (Owner::Unknown, handover.start..handover.end.min(until));
        }
        (*owner, handover.end..until)
    }

    /// Call this before a flush begins.
    pub fn begin_flush(&mut self) {
        for ring in self.rings.values_mut() {
            for occupant in ring.slots.values_mut().flatten() {
                occupant.is_being_flushed = occupant.ended_by.is_some();
            }
        }
    }

    /// Forgets the dispatches whose last samples the flush has delivered, and passes the ids of
    /// the selected ones to `forgotten`. This is what bounds the memory.
    pub fn end_flush(&mut self, mut forgotten: impl FnMut(u64)) {
        self.rings.retain(|_, ring| {
            let is_destroyed = ring.is_destroyed;
            ring.slots.retain(|_, occupants| {
                while let Some(oldest) =
                    occupants.pop_front_if(|oldest| oldest.is_being_flushed || is_destroyed)
                {
                    if let Owner::Dispatch(id) = oldest.owner {
                        forgotten(id);
                    }
                    if let Some(next) = occupants.front_mut() {
                        next.handover = 0..0;
                    }
                }
                !occupants.is_empty()
            });
            !is_destroyed
        });
    }

    /// Has the next flush forget the queues that no longer exist, since the runtime may give their
    /// doorbells to queues of its own. Call this only while no flush is under way.
    pub fn note_destroyed_queues(&mut self, exists: impl Fn(u64) -> bool) {
        for ring in self.rings.values_mut() {
            ring.is_destroyed = !exists(ring.queue);
        }
    }
}

impl Ring {
    /// The ring as it is just before the first dispatch that we see in it.
    fn new(dispatch: PlacedDispatch, placement: &Placement) -> Self {
        let mut ring = Self {
            queue: dispatch.queue,
            is_destroyed: false,
            first_index: placement.index,
            watched_since: placement.observed.end,
            clock_error: placement.clock_error,
            slots: FxHashMap::default(),
            unfinished: VecDeque::new(),
            unfinished_serial: 0,
        };
        // Dispatches that were launched before sampling began may still be running.
        for index in placement.read_index..placement.index {
            let slot = RingSlot::new(placement.doorbell, index, placement.ring_slots).slot;
            ring.occupy(Unfinished { index, slot, is_serial: false }, Owner::Unselected, 0);
        }
        ring
    }

    fn occupy(&mut self, packet: Unfinished, owner: Owner, earliest_start: u64) {
        let occupants = self.slots.entry(packet.slot).or_default();
        let handover = match occupants.back() {
            Some(previous) => handover(previous.ended_by, earliest_start, self.clock_error),
            None if u64::from(packet.slot) < self.first_index => {
                // The slot was used before sampling began, by a packet that we did not see.
                let since = earliest_start.min(self.watched_since).saturating_sub(self.clock_error);
                since..since
            }
            None => 0..0,
        };
        occupants.push_back(Occupant {
            owner,
            earliest_start,
            ended_by: None,
            handover,
            is_being_flushed: false,
        });
        self.unfinished_serial += u64::from(packet.is_serial);
        self.unfinished.push_back(packet);
    }

    /// Takes in that every packet below `read_index` had ended by `time`.
    fn retire(&mut self, read_index: u64, time: u64, shortest_dispatch: u64) {
        let ended = self.unfinished.partition_point(|packet| packet.index < read_index);
        let mut serial_after =
            self.unfinished.range(..ended).filter(|packet| packet.is_serial).count() as u64;
        self.unfinished_serial -= serial_after;
        for packet in self.unfinished.drain(..ended) {
            // Each serial dispatch after this one began when this one was over, and has ended too.
            serial_after -= u64::from(packet.is_serial);
            let ended_by = Some(time.saturating_sub(serial_after * shortest_dispatch));
            let Some(occupants) = self.slots.get_mut(&packet.slot) else { continue };
            let position = occupants.partition_point(|occupant| occupant.ended_by.is_some());
            occupants[position].ended_by = ended_by;
            if let Some(next) = occupants.get_mut(position + 1) {
                next.handover = handover(ended_by, next.earliest_start, self.clock_error);
            }
        }
    }
}

/// See [`Occupant::handover`].
fn handover(previous_ended_by: Option<u64>, earliest_start: u64, clock_error: u64) -> Range<u64> {
    let first_of_next = earliest_start.saturating_sub(clock_error);
    let last_of_previous = previous_ended_by.map_or(u64::MAX, |time| time + clock_error);
    if last_of_previous > first_of_next {
        return first_of_next..last_of_previous;
    }
    let middle = last_of_previous.midpoint(first_of_next);
    middle..middle
}

#[cfg(test)]
mod tests;

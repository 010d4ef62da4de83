//! Follows timed dispatches to their ends, and holds up no queue to do so.
//!
//! A GPU stamps a dispatch's start and end into its completion signal, so each timed dispatch gets
//! a signal of ours as a *stand-in*. No packet is added. If the dispatch had a signal of the
//! program's, the host completes that one afterwards, with the same stamps.
//!
//! A barrier after the dispatch could complete the program's signal without the host. But the
//! program would then read the barrier's stamps as its kernel's, and the barrier would hold back a
//! later kernel for which the dispatch may be waiting.
//!
//! A program that sees a packet end may rely on the earlier packets of that queue having ended too,
//! and may free their signals. So while we owe a queue one signal, each later packet with a signal
//! gets a stand-in as well, and the host completes them in the queue's order.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

use wavetap_core::{GpuId, GpuSet};

use crate::messages::{Command, Commons};
use crate::{Observation, PlantedFault, QueueId, Signal};

/// A queue may hold thousands of dispatches. One observation reads this many of their signals.
const LOOK_AHEAD: usize = 64;

/// The signal that a packet completes in place of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StandIn {
    pub signal: Signal,
    /// False if it only keeps the program's signals in order.
    pub is_timed: bool,
}

/// A timed dispatch that has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ended {
    /// The stand-in that holds its stamps.
    pub signal: Signal,
    /// It ran during a window's turn, so it was recorded, or may have waited for work that we held.
    pub is_disturbed: bool,
}

/// A packet with a stand-in.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Followed {
    pub stand_in: StandIn,
    /// The program's own signal.
    pub withheld: Option<Signal>,
    /// For a bystander, the signal that counts those which have finished.
    pub finished: Option<Signal>,
    pub overlaps: bool,
    pub is_disturbed: bool,
}

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Timer {
    queues: BTreeMap<QueueId, Queue>,
}

#[derive(Clone, Debug, Default, Hash)]
struct Queue {
    /// In the queue's order.
    packets: VecDeque<Followed>,
    /// The program's signals that have not been completed. Those that the last observation asked to
    /// have delivered still count, since the session may not have got to them.
    owed: usize,
    delivering: usize,
    /// How many packets the last observation found to have ended.
    just_ended: usize,
}

impl Timer {
    pub fn follow(&mut self, queue: QueueId, packet: Followed) {
        let queue = self.queues.entry(queue).or_default();
        queue.owed += usize::from(packet.withheld.is_some());
        queue.packets.push_back(packet);
    }

    pub fn owes_signal_on(&self, queue: QueueId) -> bool {
        self.queues.get(&queue).is_some_and(|queue| queue.owed > 0)
    }

    pub fn gpus_owed_signals(&self) -> GpuSet {
        let owed = self.queues.iter().filter(|(_, queue)| queue.owed > 0);
        owed.map(|(id, _)| id.gpu).collect()
    }

    pub fn has_unfinished(&self) -> bool {
        self.queues.values().any(|queue| !queue.packets.is_empty())
    }

    pub fn has_unfinished_on(&self, queue: QueueId) -> bool {
        self.queues.get(&queue).is_some_and(|queue| !queue.packets.is_empty())
    }

    /// Whether the last observation found an end on this queue, so that its time is still unread.
    pub fn has_just_seen_end_on(&self, queue: QueueId) -> bool {
        self.queues.get(&queue).is_some_and(|queue| queue.just_ended > 0)
    }

    /// Whether more packets may have ended than the last observation looked at.
    pub fn is_behind(&self) -> bool {
        self.queues.values().any(|queue| queue.just_ended >= LOOK_AHEAD)
    }

    /// Later packets come first, so that none is seen to end before one that it waited for.
    pub fn list_watched_signals(&self, signals: &mut Vec<Signal>) {
        for Queue { packets, .. } in self.queues.values() {
            let overlapping = packets.iter().skip(LOOK_AHEAD).take_while(|packet| packet.overlaps);
            let watched = packets.iter().take(LOOK_AHEAD + overlapping.count());
            signals.extend(watched.rev().map(|packet| packet.stand_in.signal));
        }
    }

    /// `turns` has the GPUs on which a window has had its turn since the last observation.
    pub fn observe(&mut self, seen: &Observation, turns: GpuSet, commons: &mut Commons) {
        let (mut times, mut spent) = (Vec::new(), Vec::new());
        for (id, queue) in &mut self.queues {
            queue.owed -= core::mem::take(&mut queue.delivering);
            let ended = queue.take_ended(seen, id.gpu, turns);
            queue.just_ended = ended.len();
            for Followed { stand_in, withheld, finished, is_disturbed, .. } in ended {
                let StandIn { signal, is_timed } = stand_in;
                for programs in withheld.into_iter().chain(finished) {
                    commons.ask(Command::Deliver { ours: signal, programs });
                }
                queue.delivering += usize::from(withheld.is_some());
                times.extend(is_timed.then_some(Ended { signal, is_disturbed }));
                spent.push(signal);
            }
            if commons.has_planted(PlantedFault::DebtForgottenEarly) {
                queue.owed -= core::mem::take(&mut queue.delivering);
            }
        }
        if !times.is_empty() {
            commons.ask(Command::ReadTimes(times));
        }
        if !spent.is_empty() {
            commons.ask(Command::Recycle(spent));
        }
    }

    /// The queue has been destroyed, and what it still held will never end.
    pub fn forget_queue(&mut self, id: QueueId, commons: &mut Commons) {
        let Some(queue) = self.queues.remove(&id) else { return };
        let signals: Vec<_> = queue.packets.iter().map(|packet| packet.stand_in.signal).collect();
        if !signals.is_empty() {
            commons.ask(Command::AbandonTimes(signals.clone()));
            commons.ask(Command::Recycle(signals));
        }
    }
}

impl Queue {
    /// Takes out the packets whose ends the program may see now.
    fn take_ended(&mut self, seen: &Observation, gpu: GpuId, turns: GpuSet) -> Vec<Followed> {
        let (mut ended, mut running) = (Vec::new(), Vec::new());
        // A packet that keeps its order cannot have started while an earlier one runs.
        while let Some(mut packet) =
            self.packets.pop_front_if(|it| running.is_empty() || it.overlaps)
        {
            if seen.is_complete(packet.stand_in.signal) {
                packet.is_disturbed |= turns.contains(gpu);
                ended.push(packet);
            } else {
                // A collective kernel on one GPU spins while another GPU's queues are held.
                packet.is_disturbed |= !turns.is_empty();
                running.push(packet);
            }
        }
        for packet in running.into_iter().rev() {
            self.packets.push_front(packet);
        }
        ended
    }
}

//! A GPU's two queues and its signals, as the HSA specification describes them.

use std::collections::{BTreeMap, VecDeque};

use wavetap_schedule::Signal;

/// One packet of a queue.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Packet {
    /// It waits for every earlier packet of its queue to complete.
    pub is_ordered: bool,
    /// It waits until one of these is 0, if there are any.
    pub waits_for: [Option<Signal>; 2],
    /// The number of the dispatch, unless it is a barrier.
    pub dispatch: Option<usize>,
    pub completes: Option<Signal>,
}

impl Packet {
    pub const BARRIER: Self =
        Self { is_ordered: false, waits_for: [None; 2], dispatch: None, completes: None };
}

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Queue {
    pub waiting: VecDeque<Packet>,
    pub running: Vec<Packet>,
    pub is_destroyed: bool,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.running.is_empty()
    }
}

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Queues {
    pub queues: [Queue; 2],
    /// The value of each signal that exists.
    pub signals: BTreeMap<Signal, i64>,
}

impl Queues {
    /// Starts the queue's next packet, if nothing holds it. Gives that packet.
    pub fn advance(&mut self, index: usize) -> Option<Packet> {
        let queue = &mut self.queues[index];
        let packet = *queue.waiting.front()?;
        let mut awaited = packet.waits_for.iter().flatten();
        let is_open = packet.waits_for == [None; 2]
            || awaited.any(|signal| self.signals.get(signal) == Some(&0));
        if !is_open || (packet.is_ordered && !queue.running.is_empty()) {
            return None;
        }
        queue.waiting.pop_front();
        match packet.dispatch {
            Some(_) => queue.running.push(packet),
            None => self.complete(packet.completes),
        }
        Some(packet)
    }

    pub fn end_dispatch(&mut self, queue: usize, dispatch: usize) {
        let running = &mut self.queues[queue].running;
        if let Some(place) = running.iter().position(|packet| packet.dispatch == Some(dispatch)) {
            let packet = running.remove(place);
            self.complete(packet.completes);
        }
    }

    pub fn complete(&mut self, signal: Option<Signal>) {
        if let Some(value) = signal.and_then(|signal| self.signals.get_mut(&signal)) {
            *value -= 1;
        }
    }

    /// Whether a packet that has not completed names the signal.
    pub fn name(&self, signal: Signal) -> bool {
        let mut packets = self.queues.iter().flat_map(|it| it.waiting.iter().chain(&it.running));
        packets.any(|it| it.completes == Some(signal) || it.waits_for.contains(&Some(signal)))
    }
}

//! Keeps the packets for which a queue's hardware ring has no room yet.
//!
//! An intercepted queue has two rings of one size. The program writes to the first, and the
//! interceptor writes to the second, which the GPU reads. If the interceptor writes more than fits,
//! ROCr keeps the rest, and lets the program's packets pile up meanwhile. That path is not safe:
//! ROCr 7.2 copies such a pile into a buffer of 256 packets with no check. It would also show us
//! the piled-up dispatches long after their launch, inside the wrong range or frame. So ROCr is
//! never given more than fits.
//!
//! Simply waiting for room could deadlock. We add packets of our own, so the hardware ring fills
//! sooner than it would have, and a program may queue thousands of kernels behind a gate that the
//! same thread opens later. What does not fit is therefore kept here, and a thread feeds it to the
//! ring. The launching thread waits only once the program's own packets would have filled the ring,
//! which is exactly when it would have had to wait without us.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{ptr, slice, thread};

use wavetap_hw::aql::Packet;
use wavetap_session::lock;

use crate::abi::{MarkerCallback, Queue};
use crate::ring::Ring;
use crate::spawn_without_signals;
use crate::tool::Tool;

const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// The feeding thread ends after this many polls with nothing to do.
const IDLE_POLLS_BEFORE_EXIT: u32 = 500;

/// ROCr takes packets only if a slot stays free for its own retry barrier.
const SLOTS_KEPT_FREE: u64 = 1;

/// One queue's backlog. The runtime calls a queue's interceptor on one thread at a time.
#[derive(Default)]
pub(crate) struct Backlog {
    /// Null until the first launch.
    hardware_queue: AtomicPtr<Queue>,
    /// The hardware ring is known to have room for packets below this index. Asking the GPU's read
    /// index again at each launch would cost a cache miss.
    room_ends_at: AtomicU64,
    /// While this is set, the ring is written only under the lock.
    has_packets: AtomicBool,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    packets: VecDeque<Packet>,
    /// How many of them need a slot. A marker needs none.
    slots: u64,
    /// For each launch to which we added packets and which the GPU has not read yet: the ring
    /// index at which it ends, and how many slots we added.
    additions: VecDeque<(u64, u64)>,
    added_slots: u64,
    has_feeder: bool,
    /// The queue is going, and its ring must not be touched.
    is_closed: bool,
}

impl Backlog {
    /// Sends `packets`, which stand for `program_packets` of the program's own, towards the GPU.
    /// `write` is the runtime's writer, which is valid only during this call.
    #[inline]
    pub fn send(
        self: &Arc<Self>,
        packets: &[Packet],
        program_packets: usize,
        write: &impl Fn(&[Packet]),
    ) {
        if packets.len() == program_packets && self.has_room_for(packets.len() as u64) {
            return write(packets);
        }
        self.send_with_care(packets, program_packets as u64, write);
    }

    /// Whether the interceptor may give the runtime this many of the program's packets at once.
    #[inline]
    pub fn has_room_for(&self, count: u64) -> bool {
        let hardware_queue = self.hardware_queue.load(Relaxed);
        if hardware_queue.is_null() || self.has_packets.load(Acquire) {
            return false;
        }
        // SAFETY: the queue is live while its interceptor runs.
        let ring = unsafe { Ring::new(hardware_queue) };
        let end = ring.write_index() + count;
        end <= self.room_ends_at.load(Relaxed) || end <= self.look_for_room(ring)
    }

    /// Call this before the queue is destroyed. What is still kept will never run.
    pub fn close(&self) {
        let mut kept = lock(&self.kept);
        kept.is_closed = true;
        kept.packets.clear();
    }

    #[cold]
    fn send_with_care(
        self: &Arc<Self>,
        packets: &[Packet],
        program_packets: u64,
        write: &dyn Fn(&[Packet]),
    ) {
        let Some(ring) = self.find_ring(write) else { return write(packets) };
        let mut kept = lock(&self.kept);
        if kept.is_closed {
            drop(kept);
            return write(packets);
        }
        kept.append(ring, packets, program_packets);
        loop {
            self.feed(&mut kept, ring, write);
            if kept.packets.is_empty() {
                return;
            }
            if !kept.has_feeder {
                let backlog = self.clone();
                kept.has_feeder = spawn_without_signals(move || backlog.feed_until_idle()).is_ok();
            }
            if kept.has_feeder && kept.unread_program_packets(ring) <= ring.slots() {
                return;
            }
            // This is the program's own wait for its own GPU work, so it has no deadline of ours.
            drop(kept);
            thread::sleep(POLL_INTERVAL);
            kept = lock(&self.kept);
            if kept.is_closed {
                return;
            }
        }
    }

    /// The runtime tells a marker's callback which hardware queue it would have gone to.
    fn find_ring(&self, write: &dyn Fn(&[Packet])) -> Option<Ring> {
        unsafe extern "C" fn note_queue(marker: *const Packet, queue: *mut Queue, _index: u64) {
            // SAFETY: this is the marker below, whose backlog outlives the call that wrote it.
            unsafe {
                if let Some([place, _]) = (*marker).intercept_marker_data() {
                    (*(place as *const AtomicPtr<Queue>)).store(queue, Relaxed);
                }
            }
        }
        if self.hardware_queue.load(Relaxed).is_null() {
            let callback: MarkerCallback = note_queue;
            let place = ptr::from_ref(&self.hardware_queue) as u64;
            write(&[Packet::intercept_marker(callback as usize as u64, [place, 0])]);
        }
        let queue = self.hardware_queue.load(Relaxed);
        // SAFETY: the queue is live until `close`, which each user of the ring checks for.
        (!queue.is_null()).then(|| unsafe { Ring::new(queue) })
    }

    /// Gives the index at which the ring's room ends now.
    #[inline]
    fn look_for_room(&self, ring: Ring) -> u64 {
        let room_ends_at = ring.read_index() + ring.slots() - SLOTS_KEPT_FREE;
        self.room_ends_at.store(room_ends_at, Relaxed);
        room_ends_at
    }

    /// Writes as many of the kept packets as fit.
    fn feed(&self, kept: &mut Kept, ring: Ring, write: &dyn Fn(&[Packet])) {
        let mut room = self.look_for_room(ring).saturating_sub(ring.write_index());
        let mut fitting = Vec::new();
        while room > 0
            && let Some(packet) = kept.packets.pop_front()
        {
            room -= slots_of(&[packet]);
            fitting.push(packet);
        }
        if !fitting.is_empty() {
            kept.slots -= slots_of(&fitting);
            write(&fitting);
        }
        self.has_packets.store(!kept.packets.is_empty(), Release);
    }

    /// The life of the feeding thread. It has no writer of the runtime's, so it does what that does.
    fn feed_until_idle(&self) {
        let mut idle_polls = 0;
        loop {
            thread::sleep(POLL_INTERVAL);
            let mut kept = lock(&self.kept);
            idle_polls = if kept.packets.is_empty() { idle_polls + 1 } else { 0 };
            if kept.is_closed || idle_polls == IDLE_POLLS_BEFORE_EXIT {
                kept.has_feeder = false;
                return;
            }
            if idle_polls == 0 {
                // SAFETY: the queue has not been closed, and cannot be while the lock is held.
                let ring = unsafe { Ring::new(self.hardware_queue.load(Relaxed)) };
                self.feed(&mut kept, ring, &|packets| write_to_ring(ring, packets));
            }
        }
    }
}

impl Kept {
    fn append(&mut self, ring: Ring, packets: &[Packet], program_packets: u64) {
        self.forget_what_was_read(ring);
        let slots = slots_of(packets);
        self.packets.extend(packets);
        self.slots += slots;
        let added = slots.saturating_sub(program_packets);
        if added > 0 {
            self.additions.push_back((ring.write_index() + self.slots, added));
            self.added_slots += added;
        }
    }

    /// How full the program's ring would be without us.
    fn unread_program_packets(&mut self, ring: Ring) -> u64 {
        let read_index = self.forget_what_was_read(ring);
        let unread_slots = ring.write_index() + self.slots - read_index;
        unread_slots.saturating_sub(self.added_slots)
    }

    /// Gives the read index that it went by.
    fn forget_what_was_read(&mut self, ring: Ring) -> u64 {
        let read_index = ring.read_index();
        while let Some((_, added)) = self.additions.pop_front_if(|(end, _)| *end <= read_index) {
            self.added_slots -= added;
        }
        read_index
    }
}

fn slots_of(packets: &[Packet]) -> u64 {
    packets.iter().filter(|packet| packet.intercept_marker_data().is_none()).count() as u64
}

fn write_to_ring(ring: Ring, packets: &[Packet]) {
    let backend = &Tool::get().backend;
    for packet in packets {
        match packet.intercept_marker_callback() {
            // SAFETY: a marker holds a function of this type, which the runtime would call thus.
            Some(address) => unsafe {
                let callback = std::mem::transmute::<usize, MarkerCallback>(address as usize);
                callback(packet, ring.queue(), ring.write_index());
            },
            // SAFETY: `feed` saw room, and nothing else writes while the backlog has packets.
            None => unsafe { ring.publish(&backend.api, backend.fences, slice::from_ref(packet)) },
        }
    }
}

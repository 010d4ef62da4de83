//! The two queues in which a compute unit's memory instructions wait: for LDS, and for L1. A wave
//! stalls on issue only when the queue is full.

use std::collections::VecDeque;

use wavetap_hw::chip::Rates;
use wavetap_hw::chip::pipeline::{
    BYTES_IN_FLIGHT, ISSUE, L1_BYTES_PER_CYCLE, LDS_QUEUE, MEMORY_QUEUE,
};

use super::occupy;
use super::xcc::XccTiming;
use crate::compute::caches::Traffic;

#[derive(Debug, Default)]
pub(super) struct LdsQueue {
    departures: Departures<LDS_QUEUE>,
    /// When the banks are next free. A pass takes one cycle, so this is no multiple of 4.
    banks: u64,
}

impl LdsQueue {
    /// When there is room for another instruction.
    #[inline(always)]
    pub fn room(&self) -> u64 {
        self.departures.oldest()
    }

    /// Takes an instruction whose operands are complete at `now`, and returns when its data arrives.
    #[inline(always)]
    pub fn take(&mut self, rates: &Rates, now: u64, passes: u64) -> u64 {
        let start = occupy(&mut self.banks, now, passes);
        self.departures.push(start / ISSUE * ISSUE);
        // The published latency includes the first issue slot of passes.
        self.banks.next_multiple_of(ISSUE) + rates.lds.latency - ISSUE
    }
}

/// L1 serves the instructions of all waves in order, so a hit behind a miss waits for the miss.
#[derive(Debug, Default)]
pub(super) struct MemoryQueue {
    departures: Departures<MEMORY_QUEUE>,
    /// When L1 can next look up tags, and when it has handed over the latest instruction's data.
    tags: u64,
    latest_arrival: u64,
    /// The requests to L2 that have not been answered. Their limit bounds what one compute unit can
    /// draw from memory.
    in_flight: VecDeque<InFlight>,
    bytes_in_flight: u64,
}

#[derive(Clone, Copy, Debug)]
struct InFlight {
    bytes: u64,
    arrival: u64,
}

impl MemoryQueue {
    /// When there is room for another instruction.
    #[inline(always)]
    pub fn room(&self) -> u64 {
        self.departures.oldest()
    }

    /// Takes an instruction that issued at `issue`, and returns when its data arrives.
    #[inline(always)]
    pub fn take(
        &mut self,
        xcc: &mut XccTiming,
        traffic: &Traffic,
        address: u64,
        issue: u64,
    ) -> u64 {
        let data_cycles = u64::from(traffic.bytes) / L1_BYTES_PER_CYCLE;
        let cycles = data_cycles.max(traffic.lookups.into()).max(1).next_multiple_of(ISSUE);
        let bytes = u64::from(traffic.l2_read_bytes + traffic.l2_write_bytes);

        let mut earliest = issue;
        self.bytes_in_flight += bytes;
        while self.bytes_in_flight > BYTES_IN_FLIGHT
            && let Some(oldest) = self.in_flight.pop_front()
        {
            self.bytes_in_flight -= oldest.bytes;
            earliest = earliest.max(oldest.arrival);
        }
        let start = occupy(&mut self.tags, earliest, cycles);
        self.departures.push(start);

        let first_data = if bytes == 0 {
            start + xcc.rates.l1.latency
        } else {
            xcc.serve(traffic, address, start)
        };
        let arrival = (first_data - ISSUE).max(self.latest_arrival) + cycles;
        self.latest_arrival = arrival;
        if bytes > 0 {
            self.in_flight.push_back(InFlight { bytes, arrival });
        }
        arrival
    }
}

/// When the latest `N` instructions left a queue of that depth.
#[derive(Debug)]
struct Departures<const N: usize> {
    next: usize,
    times: [u64; N],
}

impl<const N: usize> Departures<N> {
    #[inline(always)]
    fn oldest(&self) -> u64 {
        self.times[self.next]
    }

    #[inline(always)]
    fn push(&mut self, time: u64) {
        self.times[self.next] = time;
        self.next = if self.next + 1 == N { 0 } else { self.next + 1 };
    }
}

impl<const N: usize> Default for Departures<N> {
    fn default() -> Self {
        Self { next: 0, times: [0; N] }
    }
}

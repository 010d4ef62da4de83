//! Lets the XCCs run ahead of the GPU's clock, each on a thread of its own.
//!
//! A step takes the host a few microseconds, which is too short to hand to another thread. So while
//! one long dispatch has the GPU to itself, each XCC takes hundreds of steps without the others.
//!
//! The outcome must not depend on the number of threads, nor on which of them is quicker. So
//! meanwhile no XCC changes memory. Its stores are [held back](super::held_stores), and carried out
//! afterwards in the order of the XCCs. An instruction that needs more than that fails: an atomic, a
//! load of what its own XCC has just stored, and an access that faults. Its wave is then postponed,
//! and its XCC stops at the end of that step. The clock goes on from the XCC that stopped first, and
//! in an ordinary step the wave tries again, at its own cycle and on the memory itself.
//!
//! Hardware promises no more, since the L2 caches of different XCCs are not coherent either.

use std::sync::{Mutex, PoisonError};
use std::thread;

use super::held_stores::{HeldStores, IsolatedMemory};
use super::xcc::Xcc;
use super::{Compute, STEP_CYCLES};
use crate::clock::Clock;
use crate::instruments::{Instruments, XccInstruments};
use crate::{Host, MemoryView};

/// A shorter dispatch is over before a thread has started.
pub(super) const FIRST_CYCLES_IN_STEP: u64 = 16 * STEP_CYCLES;
/// An XCC runs ahead until the steps of its compute units add up to this. That takes the host several
/// milliseconds, so starting a thread and refilling the host's caches cost little.
const STEPS_OF_UNITS: usize = 4096;

/// All that one thread needs.
struct Job<'a> {
    xcc: &'a mut Xcc,
    instruments: XccInstruments<'a>,
    memory: Box<dyn MemoryView + 'a>,
    stores: &'a mut HeldStores,
}

impl Compute {
    pub(super) fn can_run_ahead(&self, instruments: &Instruments, cycle: u64) -> bool {
        let is_running =
            |xcc: &&Xcc| xcc.shares.iter().any(|it| it.unfinished > 0 && !it.is_suspended);
        cycle >= self.in_step_until
            && self.grids.len() == 1
            && self.xccs.iter().filter(is_running).count() > 1
            && !instruments.looks_at_waves()
    }

    /// Returns the cycle at which the GPU's next ordinary step starts.
    pub(super) fn run_ahead(
        &mut self,
        host: &mut dyn Host,
        instruments: &mut Instruments,
        clock: Clock,
    ) -> u64 {
        let length = STEPS_OF_UNITS.div_ceil(self.xccs[0].units.len()) as u64 * STEP_CYCLES;
        let mut jobs = Vec::new();
        let of_each = self.xccs.iter_mut().zip(instruments.by_xcc().0).zip(&mut self.held_stores);
        for ((xcc, instruments), stores) in of_each {
            if xcc.has_unfinished_work() {
                jobs.push(Job { xcc, instruments, memory: host.view(), stores });
            }
        }
        let threads = self.threads.get().min(jobs.len());
        on_threads(jobs, threads, |job| job.run(clock, clock.cycle + length));

        for (xcc, stores) in self.xccs.iter_mut().zip(&mut self.held_stores) {
            stores.carry_out(host);
            // A kernel that has used one atomic will soon use another.
            if std::mem::take(&mut xcc.reports.has_postponed_a_wave) {
                self.in_step_until = clock.cycle + length;
            }
        }
        let working = self.xccs.iter().filter(|xcc| xcc.has_unfinished_work());
        let first_stop = working.map(|xcc| xcc.step_end).min();
        let last_end = self.xccs.iter().map(|xcc| xcc.step_end).max();
        first_stop.or(last_end).unwrap_or(0).saturating_sub(STEP_CYCLES).max(clock.cycle)
    }
}

impl Job<'_> {
    /// Takes steps from `clock` on, until cycle `horizon` or until the rest of the GPU must act.
    fn run(mut self, clock: Clock, horizon: u64) {
        let (xcc, instruments) = (self.xcc, &mut self.instruments);
        let mut memory = IsolatedMemory { view: &mut *self.memory, stores: self.stores };
        xcc.reports.is_ahead = true;
        // Once every workgroup has started, the queue may start its next dispatch.
        let was_placing = xcc.shares[0].is_placing();

        // A wave that was postponed last time may not have had its turn yet.
        let mut start = clock.cycle.max(xcc.step_end);
        xcc.run_units(&mut memory, instruments, None, clock.at(start));
        while start < horizon
            && !xcc.reports.has_postponed_a_wave
            && xcc.shares[0].is_placing() == was_placing
        {
            instruments.engines.encode_before(start);
            if !xcc.begin_step(&mut memory, instruments, clock.at(start)) {
                break;
            }
            start += STEP_CYCLES;
            xcc.run_units(&mut memory, instruments, None, clock.at(start));
        }
        xcc.reports.is_ahead = false;
    }
}

/// This thread is one of them. If no other can be started, it does all the jobs.
fn on_threads<T: Send>(jobs: Vec<T>, threads: usize, work: impl Fn(T) + Sync) {
    let jobs = Mutex::new(jobs);
    let take_job = || jobs.lock().unwrap_or_else(PoisonError::into_inner).pop();
    let serve = || {
        while let Some(job) = take_job() {
            work(job);
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            let _ = thread::Builder::new().spawn_scoped(scope, serve);
        }
        serve();
    });
}

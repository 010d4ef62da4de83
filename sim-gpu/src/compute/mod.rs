//! The shader array: the dispatches that are running, and the XCCs that run them.

mod access_log;
mod ahead;
mod cache;
mod caches;
mod coalescer;
mod global_sync;
mod held_stores;
mod l2;
mod placement;
mod probe;
mod resident;
mod resources;
mod save;
mod timing;
mod turns;
mod unit;
mod waves;
mod xcc;

use std::num::NonZero;
use std::ops::Range;
use std::sync::Arc;

use wavetap_hw::trace::accesses::AccessRow;
use wavetap_sim_wave::{Arch, Dispatch, Launch};

use self::access_log::AccessLog;
use self::held_stores::HeldStores;
pub(crate) use self::resident::Owner;
use self::resources::Resources;
pub use self::save::{SaveArea, SaveError};
use self::xcc::Xcc;
use crate::clock::Clock;
use crate::counters::Quantity;
use crate::instruments::Instruments;
use crate::processor::Halt;
use crate::random::Random;
use crate::trace::Tracer;
use crate::{Event, Host, QueueError, QueueId, Shape};

/// Cycles in one step. Compute units see each other's stores, and get new work, this often.
pub(crate) const STEP_CYCLES: u64 = 256;

#[derive(Debug)]
pub(crate) struct Compute {
    /// On a target whose code cannot be executed, this is `None` and there are no XCCs.
    arch: Option<Arch>,
    xccs: Vec<Xcc>,
    /// Oldest first.
    grids: Vec<Grid>,
    /// One for each XCC. They are kept so that their room is used again.
    held_stores: Vec<HeldStores>,
    threads: NonZero<usize>,
    /// The XCCs do not [run ahead](ahead) before this cycle.
    in_step_until: u64,
}

/// A dispatch that has started. Its totals are known when it has finished.
#[derive(Debug)]
pub(crate) struct Grid {
    pub owner: Owner,
    pub waves: u64,
    pub instructions: u64,
    pub end_cycle: u64,
    kernel_object: u64,
}

/// What came of one step.
#[derive(Default)]
pub(crate) struct Outcome {
    /// How many cycles have passed. It is 0 if nothing advanced.
    pub cycles: u64,
    pub finished: Vec<Grid>,
    pub stopped: Vec<(QueueId, Halt)>,
}

impl Compute {
    pub fn new(shape: &Shape, mut random: Random, threads: NonZero<usize>) -> Self {
        let (arch, seed) = (Arch::from_name(shape.topology.target.name), random.next());
        let mut xccs = Vec::new();
        if let Some(arch) = arch {
            for index in 0..shape.topology.xcc_count {
                xccs.push(Xcc::new(shape, arch, index, Random::new(seed, index.into())));
            }
        }
        let held_stores = xccs.iter().map(|_| HeldStores::default()).collect();
        Self { arch, xccs, grids: Vec::new(), held_stores, threads, in_step_until: 0 }
    }

    /// Whether waves run on this target.
    pub fn executes(&self) -> bool {
        self.arch.is_some()
    }

    pub fn has_work(&self) -> bool {
        !self.grids.is_empty()
    }

    /// Whether a dispatch of `queue` has workgroups that have not started.
    pub fn is_placing(&self, queue: QueueId) -> bool {
        let mut shares = self.xccs.iter().flat_map(|xcc| &xcc.shares);
        shares.any(|share| share.owner.queue == queue && share.is_placing())
    }

    /// Whether a running kernel lies in `range`.
    pub fn uses(&self, range: &Range<u64>) -> bool {
        self.executes() && self.grids.iter().any(|grid| range.contains(&grid.kernel_object))
    }

    pub fn forget_instructions(&mut self) {
        for xcc in &mut self.xccs {
            xcc.executor.program.invalidate();
        }
    }

    /// What the fence at the start of a dispatch does to the data caches.
    pub fn invalidate_caches(&mut self, instruments: &mut Instruments) {
        for (xcc, counters) in self.xccs.iter_mut().zip(&mut instruments.counters) {
            xcc.caches.begin_dispatch(
                xcc.units.iter().map(|unit| unit.row()),
                &mut counters.event_counts,
            );
        }
    }

    /// Adds up the accesses of each memory instruction from now on, unless it does already.
    pub fn log_accesses(&mut self) {
        for xcc in &mut self.xccs {
            xcc.caches.log.get_or_insert_default();
        }
    }

    /// Ends the log of accesses, if there is one.
    pub fn take_accesses(&mut self) -> Option<Vec<AccessRow>> {
        let logs: Vec<_> = self.xccs.iter_mut().filter_map(|xcc| xcc.caches.log.take()).collect();
        (!logs.is_empty()).then(|| AccessLog::rows(logs))
    }

    pub fn launch(
        &mut self,
        host: &mut dyn Host,
        owner: Owner,
        dispatch: Dispatch,
        cu_mask: Option<&[u32]>,
        cycle: u64,
    ) -> Result<(), Halt> {
        let kernel_object = dispatch.kernel_object;
        if let Some(arch) = self.arch {
            let launch = Launch::new(arch, dispatch, host)?;
            if Resources::new(usize::MAX).claim(&launch, [0; 3]).is_none() {
                return Err(QueueError::Registers.into());
            }
            placement::deal(owner, &Arc::new(launch), cu_mask, &mut self.xccs);
        }
        for xcc in &mut self.xccs {
            xcc.timing.begin_dispatch(cycle);
        }
        let end_cycle = cycle + timing::DISPATCH;
        self.grids.push(Grid { owner, waves: 0, instructions: 0, end_cycle, kernel_object });
        self.in_step_until = cycle + ahead::FIRST_CYCLES_IN_STEP;
        Ok(())
    }

    /// Stops the waves of `queue` where they are, or lets them go on from `cycle`.
    pub fn suspend(&mut self, queue: QueueId, suspended: bool, cycle: u64) {
        for xcc in &mut self.xccs {
            for share in xcc.shares.iter_mut().filter(|share| share.owner.queue == queue) {
                share.is_suspended = suspended;
            }
            for unit in &mut xcc.units {
                unit.suspend(queue, suspended, cycle);
            }
        }
    }

    /// Removes the waves of `queue`.
    pub fn kill(&mut self, queue: QueueId, tracer: &mut Tracer, cycle: u64) {
        if self.grids.extract_if(.., |grid| grid.owner.queue == queue).count() == 0 {
            return;
        }
        for xcc in &mut self.xccs {
            xcc.shares.retain(|share| share.owner.queue != queue);
            for unit in &mut xcc.units {
                unit.kill(queue, tracer.session(unit.place.engine), cycle);
            }
        }
    }

    /// Places the workgroups that fit, and runs every wave for a step. If nothing else on the GPU
    /// needs the clock soon, the step `may_be_long`.
    pub fn run(
        &mut self,
        host: &mut dyn Host,
        instruments: &mut Instruments,
        clock: Clock,
        may_be_long: bool,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        if self.grids.is_empty() {
            return outcome;
        }
        let mut start = clock.cycle;
        if may_be_long && self.can_run_ahead(instruments, start) {
            start = self.run_ahead(host, instruments, clock);
        }
        let end = start + STEP_CYCLES;
        let has_run = self.step(host, instruments, clock.at(start));
        for xcc in &mut self.xccs {
            outcome.stopped.append(&mut xcc.reports.stopped);
            for record in xcc.reports.waves.drain(..) {
                host.report(Event::Wave(record));
            }
        }

        outcome.finished = self.take_finished(end);
        if !outcome.finished.is_empty() {
            instruments.drain_into_trace(clock.at(end));
        }
        if has_run {
            for counters in &mut instruments.counters {
                counters.event_counts.add(0, Quantity::ActiveCycles, end - clock.cycle);
            }
        }
        if has_run || !outcome.finished.is_empty() {
            outcome.cycles = end - clock.cycle;
        }
        outcome
    }

    /// Takes all XCCs through one step together. Says whether any has work in it.
    fn step(&mut self, host: &mut dyn Host, instruments: &mut Instruments, clock: Clock) -> bool {
        let (mut now, end) = (clock.cycle, clock.cycle + STEP_CYCLES);
        let mut has_work = false;
        for (xcc, mut own) in self.xccs.iter_mut().zip(instruments.by_xcc().0) {
            has_work |= xcc.has_begun_step(now) || xcc.begin_step(host, &mut own, clock);
        }
        while has_work && now < end {
            now = instruments.next_tick(now).min(end);
            let (of_each, mut sampler) = instruments.by_xcc();
            for (xcc, mut own) in self.xccs.iter_mut().zip(of_each) {
                xcc.run_units(host, &mut own, sampler.as_deref_mut(), clock.at(now));
            }
            let units = self.xccs.iter().flat_map(|xcc| &xcc.units);
            instruments.tick(host, clock.at(now), units.flat_map(|unit| unit.glimpses(now)));
        }
        has_work
    }

    /// The dispatches whose last wave has ended by cycle `end`.
    fn take_finished(&mut self, end: u64) -> Vec<Grid> {
        let xccs = &mut self.xccs;
        let is_finished = |grid: &mut Grid| {
            let shares = xccs.iter().flat_map(|xcc| &xcc.shares);
            let mut own = shares.filter(|share| share.owner == grid.owner);
            own.all(|share| share.unfinished == 0 && share.end_cycle <= end)
        };
        let mut finished: Vec<_> = self.grids.extract_if(.., is_finished).collect();
        for grid in &mut finished {
            for xcc in xccs.iter_mut() {
                for share in xcc.shares.extract_if(.., |share| share.owner == grid.owner) {
                    grid.waves += share.waves;
                    grid.instructions += share.instructions;
                    grid.end_cycle = grid.end_cycle.max(share.end_cycle);
                }
            }
        }
        finished
    }
}

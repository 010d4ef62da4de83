//! The shader array: hands the workgroups of running dispatches to compute units.

mod access_log;
mod cache;
mod caches;
mod coalescer;
mod global_sync;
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

use std::ops::Range;

use wavetap_hw::chip::Chip;
use wavetap_hw::trace::accesses::AccessRow;
use wavetap_sim_wave::{Arch, Dispatch, Launch, Program};

use self::access_log::AccessLog;
use self::caches::Caches;
use self::placement::Placement;
use self::resident::Executor;
pub(crate) use self::resident::Owner;
use self::resources::Resources;
pub use self::save::{SaveArea, SaveError};
use self::timing::XccTiming;
use self::unit::{Arrival, Unit};
use self::waves::Surroundings;
use crate::clock::Clock;
use crate::counters::{Quantity, UNITS_PER_ENGINE};
use crate::instruments::Instruments;
use crate::processor::Halt;
use crate::random::Random;
use crate::trace::Tracer;
use crate::{Host, QueueError, QueueId, Shape};

#[derive(Debug)]
pub(crate) struct Compute {
    /// `None` on a target whose code cannot be executed.
    executor: Option<Executor>,
    /// In the order of [`Shape::places`].
    units: Vec<Unit>,
    /// For each XCC, the index of the unit whose turn it is to get a workgroup.
    cursors: Vec<usize>,
    /// One for each XCC, on a target whose code is executed.
    caches: Vec<Caches>,
    xccs: Vec<XccTiming>,
    /// Oldest first.
    grids: Vec<Grid>,
}

/// A dispatch that has started.
#[derive(Debug)]
pub(crate) struct Grid {
    pub owner: Owner,
    pub waves: u64,
    pub instructions: u64,
    pub end_cycle: u64,
    launch: Option<Launch>,
    placement: Placement,
    /// A bit for each shader engine on which a workgroup has started.
    reached_engines: u64,
    is_suspended: bool,
}

/// What came of one step.
#[derive(Default)]
pub(crate) struct Outcome {
    pub advanced: bool,
    pub finished: Vec<Grid>,
    pub stopped: Vec<(QueueId, Halt)>,
}

impl Compute {
    pub fn new(shape: &Shape, mut random: Random) -> Self {
        let (places, seed) = (shape.places(), random.next());
        let xccs = (0..shape.topology.xcc_count).filter_map(|xcc| {
            let units = places.iter().filter(|place| place.xcc == xcc).count();
            XccTiming::new(shape.chip(), units, Random::new(seed, xcc.into()))
        });
        let arch = Arch::from_name(shape.topology.target.name);
        let lds_bytes = arch.map_or(0, Arch::lds_bytes) as usize;
        Self {
            executor: arch.map(Program::new).map(Executor::new),
            units: places.iter().map(|&at| Unit::new(shape, at, lds_bytes)).collect(),
            cursors: vec![0; shape.topology.xcc_count as usize],
            caches: Caches::of_each_xcc(Chip::of(shape.topology.target), shape.topology.xcc_count),
            xccs: xccs.collect(),
            grids: Vec::new(),
        }
    }

    /// Whether waves run on this target.
    pub fn executes(&self) -> bool {
        self.executor.is_some()
    }

    fn arch(&self) -> Option<Arch> {
        self.executor.as_ref().map(|executor| executor.program.arch())
    }

    pub fn has_work(&self) -> bool {
        !self.grids.is_empty()
    }

    /// Whether a dispatch of `queue` has workgroups that have not started.
    pub fn is_placing(&self, queue: QueueId) -> bool {
        self.grids.iter().any(|grid| grid.owner.queue == queue && !grid.placement.is_done())
    }

    /// Whether a running kernel lies in `range`.
    pub fn uses(&self, range: &Range<u64>) -> bool {
        let mut launches = self.grids.iter().filter_map(|grid| grid.launch.as_ref());
        launches.any(|launch| range.contains(&launch.dispatch().kernel_object))
    }

    pub fn forget_instructions(&mut self) {
        self.executor.iter_mut().for_each(|executor| executor.program.invalidate());
    }

    /// What the fence at the start of a dispatch does to the data caches.
    pub fn invalidate_caches(&mut self, instruments: &mut Instruments) {
        for (xcc, caches) in self.caches.iter_mut().enumerate() {
            let units = self.units.iter().filter(|unit| unit.place.xcc as usize == xcc);
            caches.begin_dispatch(units.map(Unit::row), &mut instruments.counters[xcc].tally);
        }
    }

    /// Adds up the accesses of each memory instruction from now on, unless it does already.
    pub fn log_accesses(&mut self) {
        for caches in &mut self.caches {
            caches.log.get_or_insert_default();
        }
    }

    /// Ends the log of accesses, if there is one.
    pub fn take_accesses(&mut self) -> Option<Vec<AccessRow>> {
        let logs: Vec<_> = self.caches.iter_mut().filter_map(|caches| caches.log.take()).collect();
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
        let launch = self.arch().map(|arch| Launch::new(arch, dispatch, host)).transpose()?;
        let fits = |launch: &Launch| Resources::new(usize::MAX).claim(launch, [0; 3]).is_some();
        if !launch.as_ref().is_none_or(fits) {
            return Err(QueueError::Registers.into());
        }
        let placement = launch.as_ref().map(|launch| Placement::new(launch, &self.units, cu_mask));
        for xcc in &mut self.xccs {
            xcc.begin_dispatch(cycle);
        }
        self.grids.push(Grid {
            owner,
            waves: 0,
            instructions: 0,
            end_cycle: cycle + timing::DISPATCH,
            launch,
            placement: placement.unwrap_or_default(),
            reached_engines: 0,
            is_suspended: false,
        });
        Ok(())
    }

    /// Stops the waves of `queue` where they are, or lets them go on from `cycle`.
    pub fn suspend(&mut self, queue: QueueId, suspended: bool, cycle: u64) {
        let grids = self.grids.iter_mut().filter(|grid| grid.owner.queue == queue);
        grids.for_each(|grid| grid.is_suspended = suspended);
        self.units.iter_mut().for_each(|unit| unit.suspend(queue, suspended, cycle));
    }

    /// Removes the waves of `queue`.
    pub fn kill(&mut self, queue: QueueId, tracer: &mut Tracer, cycle: u64) {
        if self.grids.extract_if(.., |grid| grid.owner.queue == queue).count() > 0 {
            for unit in &mut self.units {
                unit.kill(queue, tracer.session(unit.place.engine), cycle);
            }
        }
    }

    /// Places the workgroups that fit, and runs every wave for `cycles`.
    pub fn run(
        &mut self,
        host: &mut dyn Host,
        instruments: &mut Instruments,
        clock: Clock,
        cycles: u64,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        if self.grids.is_empty() {
            return outcome;
        }
        for xcc in &mut self.xccs {
            xcc.step_start = clock.cycle;
        }
        let is_launching = self.place(host, instruments, clock, cycles);
        outcome.advanced = is_launching || self.units.iter().any(Unit::is_active);
        self.count_busy_time(instruments, cycles);
        let (mut now, end) = (clock.cycle, clock.cycle + cycles);
        while outcome.advanced && now < end {
            now = instruments.next_tick(now).min(end);
            self.run_units(host, instruments, clock, now, &mut outcome.stopped);
            let waves = self.units.iter().flat_map(|unit| unit.glimpses(now));
            instruments.tick(host, clock.at(now), waves);
        }
        let is_finished = |grid: &mut Grid| grid.placement.unfinished == 0;
        outcome.finished.extend(self.grids.extract_if(.., is_finished));
        if !outcome.finished.is_empty() {
            outcome.advanced = true;
            instruments.drain_into_trace(clock.at(end));
        }
        outcome
    }

    /// Starts the workgroups that fit within the next `cycles`. Returns whether any has to wait only
    /// because workgroups cannot be launched faster.
    fn place(
        &mut self,
        host: &mut dyn Host,
        instruments: &mut Instruments,
        clock: Clock,
        cycles: u64,
    ) -> bool {
        let Some(executor) = &mut self.executor else { return false };
        let mut is_launching = false;
        for grid in self.grids.iter_mut().filter(|grid| !grid.is_suspended) {
            let Grid { owner, launch: Some(ref launch), .. } = *grid else { continue };
            grid.placement.place(&mut self.cursors, |unit, id| {
                let unit = &mut self.units[unit];
                let xcc = &mut self.xccs[unit.place.xcc as usize];
                let start = xcc.next_launch();
                if start >= clock.cycle + cycles {
                    is_launching = true;
                    return false;
                }
                let session = instruments.tracer.session(unit.place.engine);
                let tally = &mut instruments.counters[unit.place.xcc as usize].tally;
                let engine_bit = 1 << unit.place.engine;
                let is_first_on_engine = grid.reached_engines & engine_bit == 0;
                let arrival =
                    Arrival { owner, launch, id, clock: clock.at(start), is_first_on_engine };
                let is_admitted = unit.admit(&arrival, host, executor, session, tally);
                if is_admitted {
                    grid.reached_engines |= engine_bit;
                    xcc.launch_workgroup(launch.waves_in(id));
                }
                is_admitted
            });
        }
        is_launching
    }

    fn run_units(
        &mut self,
        host: &mut dyn Host,
        Instruments { tracer, counters, sampler, .. }: &mut Instruments,
        clock: Clock,
        end: u64,
        stopped: &mut Vec<(QueueId, Halt)>,
    ) {
        let Some(executor) = &mut self.executor else { return };
        for unit in self.units.iter_mut().filter(|unit| unit.is_active()) {
            let xcc = unit.place.xcc as usize;
            let mut surroundings = Surroundings {
                host,
                executor,
                clock,
                caches: &mut self.caches[xcc],
                xcc: &mut self.xccs[xcc],
                session: tracer.session(unit.place.engine),
                tally: &mut counters[xcc].tally,
                sampler: sampler.as_mut(),
                grids: &mut self.grids,
                stopped,
            };
            unit.run(&mut surroundings, end);
        }
    }

    fn count_busy_time(&self, instruments: &mut Instruments, cycles: u64) {
        if !instruments.is_counting() || !self.units.iter().any(Unit::is_active) {
            return;
        }
        let mut seen_engines = 0u64;
        for unit in self.units.iter().filter(|unit| unit.is_active()) {
            let tally = &mut instruments.counters[unit.place.xcc as usize].tally;
            tally.add(unit.row(), Quantity::UnitBusyCycles, cycles);
            if seen_engines >> unit.place.engine & 1 == 0 {
                let first_row = unit.local_engine as usize * UNITS_PER_ENGINE;
                tally.add(first_row, Quantity::EngineBusyCycles, cycles);
            }
            seen_engines |= 1 << unit.place.engine;
        }
        for counters in &mut instruments.counters {
            counters.tally.add(0, Quantity::ActiveCycles, cycles);
        }
    }
}

//! One XCC: its compute units, its caches, and its shares of the running dispatches.
//!
//! XCCs have nothing in common but memory, so each can be simulated apart from the others.

use wavetap_sim_wave::{Arch, Memory, Program};

use super::STEP_CYCLES;
use super::caches::Caches;
use super::placement::Share;
use super::resident::Executor;
use super::timing::XccTiming;
use super::unit::{Arrival, Unit};
use super::waves::Surroundings;
use crate::clock::Clock;
use crate::counters::{EventCounts, Quantity, UNITS_PER_ENGINE};
use crate::instruments::XccInstruments;
use crate::processor::Halt;
use crate::random::Random;
use crate::sampler::Sampler;
use crate::{QueueId, Shape, WaveRecord};

/// Threads write to neighbouring XCCs at once, so no two of them lie in one of the host's cache lines.
#[derive(Debug)]
#[repr(align(128))]
pub(super) struct Xcc {
    pub executor: Executor,
    /// In the order of [`Shape::places`].
    pub units: Vec<Unit>,
    pub caches: Caches,
    pub timing: XccTiming,
    /// Oldest first.
    pub shares: Vec<Share>,
    pub reports: Reports,
    /// The end of the latest step in which it had work.
    pub step_end: u64,
    /// The index of the unit whose turn it is to get a workgroup.
    cursor: usize,
}

/// What the waves have to tell the rest of the GPU.
#[derive(Debug, Default)]
pub(super) struct Reports {
    pub stopped: Vec<(QueueId, Halt)>,
    pub waves: Vec<WaveRecord>,
    /// While the XCC [runs ahead](super::ahead), a wave whose instruction fails is only postponed.
    pub is_ahead: bool,
    pub has_postponed_a_wave: bool,
}

impl Xcc {
    pub fn new(shape: &Shape, arch: Arch, index: u32, random: Random) -> Self {
        let mut units = Vec::new();
        for place in shape.places().into_iter().filter(|place| place.xcc == index) {
            units.push(Unit::new(shape, place, arch.lds_bytes() as usize));
        }
        Self {
            executor: Executor::new(Program::new(arch)),
            caches: Caches::new(shape.chip(), arch.rates()),
            timing: XccTiming::new(shape.chip(), arch.rates(), units.len(), random),
            units,
            shares: Vec::new(),
            reports: Reports::default(),
            step_end: 0,
            cursor: 0,
        }
    }

    pub fn has_unfinished_work(&self) -> bool {
        self.shares.iter().any(|share| share.unfinished > 0)
    }

    pub fn has_begun_step(&self, start: u64) -> bool {
        self.step_end > start
    }

    /// Starts the workgroups that fit in the step from `clock` on. Says whether it has work in it.
    pub fn begin_step(
        &mut self,
        memory: &mut dyn Memory,
        instruments: &mut XccInstruments,
        clock: Clock,
    ) -> bool {
        self.timing.step_start = clock.cycle;
        let is_launching = self.place(memory, instruments, clock);
        if instruments.event_counts.is_running {
            self.count_busy_time(instruments.event_counts);
        }
        let has_work = is_launching || self.units.iter().any(Unit::is_active);
        if has_work {
            self.step_end = clock.cycle + STEP_CYCLES;
        }
        has_work
    }

    /// Gives each wave its turns before `end`.
    pub fn run_units(
        &mut self,
        memory: &mut dyn Memory,
        instruments: &mut XccInstruments,
        mut sampler: Option<&mut Sampler>,
        end: Clock,
    ) {
        for unit in self.units.iter_mut().filter(|unit| unit.has_turn_before(end.cycle)) {
            let mut surroundings = Surroundings {
                memory,
                executor: &mut self.executor,
                clock: end,
                caches: &mut self.caches,
                xcc: &mut self.timing,
                session: instruments.engines.session(unit.local_engine),
                event_counts: instruments.event_counts,
                sampler: sampler.as_deref_mut(),
                shares: &mut self.shares,
                reports: &mut self.reports,
            };
            unit.run(&mut surroundings, end.cycle);
        }
    }

    /// Returns whether a workgroup has to wait only because they cannot be launched faster.
    fn place(
        &mut self,
        memory: &mut dyn Memory,
        instruments: &mut XccInstruments,
        clock: Clock,
    ) -> bool {
        let mut is_launching = false;
        for share in self.shares.iter_mut().filter(|it| it.is_placing() && !it.is_suspended) {
            let (owner, mut reached_engines) = (share.owner, share.reached_engines);
            share.place(&mut self.cursor, |launch, unit, id| {
                let unit = &mut self.units[unit];
                let start = self.timing.next_launch();
                if start >= clock.cycle + STEP_CYCLES {
                    is_launching = true;
                    return false;
                }
                let session = instruments.engines.session(unit.local_engine);
                let engine_bit = 1 << unit.place.engine;
                let is_first_on_engine = reached_engines & engine_bit == 0;
                let clock = clock.at(start);
                let arrival = Arrival { owner, launch, id, clock, is_first_on_engine };
                let is_admitted = unit.admit(
                    &arrival,
                    memory,
                    &mut self.executor,
                    session,
                    instruments.event_counts,
                );
                if is_admitted {
                    reached_engines |= engine_bit;
                    self.timing.launch_workgroup(launch.waves_in(id));
                }
                is_admitted
            });
            share.reached_engines = reached_engines;
        }
        is_launching
    }

    fn count_busy_time(&self, event_counts: &mut EventCounts) {
        let mut seen_engines = 0u64;
        for unit in self.units.iter().filter(|unit| unit.is_active()) {
            event_counts.add(unit.row(), Quantity::UnitBusyCycles, STEP_CYCLES);
            if seen_engines >> unit.local_engine & 1 == 0 {
                let first_row = unit.local_engine as usize * UNITS_PER_ENGINE;
                event_counts.add(first_row, Quantity::EngineBusyCycles, STEP_CYCLES);
            }
            seen_engines |= 1 << unit.local_engine;
        }
    }
}

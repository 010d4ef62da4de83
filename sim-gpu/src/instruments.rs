//! The profiling hardware of one GPU: trace units, counters and the sampler.

use wavetap_hw::Generation;

use crate::clock::Clock;
use crate::counters::{Counters, EventCounts, Quantity, UNITS_PER_ENGINE};
use crate::sampler::{Glimpse, Sampler};
use crate::trace::{Engines, Tracer};
use crate::{Config, Fault, Host, Shape};

#[derive(Debug)]
pub(crate) struct Instruments {
    pub tracer: Tracer,
    /// One for each XCC.
    pub counters: Vec<Counters>,
    /// Count the waves of every queue, and not only of those that asked for it.
    pub counts_all_queues: bool,
    pub has_stable_power: bool,
    /// Without a stable power state, RDNA gates the clocks of most counters.
    needs_stable_power: bool,
    pub sampler: Option<Sampler>,
    shape: Shape,
    /// How many waves a desktop starts beside each kernel.
    desktop_waves: u64,
}

/// The instruments that only one XCC's waves reach.
pub(crate) struct XccInstruments<'a> {
    pub engines: Engines<'a>,
    pub event_counts: &'a mut EventCounts,
}

impl Instruments {
    pub fn new(config: &Config, shape: &Shape, gpu: usize) -> Self {
        let mut desktop_waves = 0;
        for fault in config.faults.on(gpu) {
            if let Fault::DesktopWaves(waves) = fault {
                desktop_waves = waves;
            }
        }
        Self {
            desktop_waves,
            tracer: Tracer::new(config, shape, gpu),
            counters: (0..shape.topology.xcc_count).map(|_| Counters::new(config.target)).collect(),
            counts_all_queues: false,
            has_stable_power: false,
            needs_stable_power: config.target.generation != Generation::Gfx9,
            sampler: None,
            shape: shape.clone(),
        }
    }

    /// The instruments of each XCC, and the sampler that all of them share.
    pub fn by_xcc(&mut self) -> (impl Iterator<Item = XccInstruments<'_>>, Option<&mut Sampler>) {
        let engines = self.tracer.in_groups_of(self.shape.topology.se_per_xcc());
        let of_each = engines.zip(&mut self.counters);
        (
            of_each.map(|(engines, counters)| XccInstruments {
                engines,
                event_counts: &mut counters.event_counts,
            }),
            self.sampler.as_mut(),
        )
    }

    /// Whether an instrument has ticks, at which it looks at the waves of all XCCs at once.
    pub fn looks_at_waves(&self) -> bool {
        self.sampler.is_some() || self.trace_interval().is_some()
    }

    pub fn is_counting(&self) -> bool {
        self.counters.iter().any(|counters| counters.event_counts.is_running)
    }

    /// Counts the waves of a kernel that is not executed, all on the first unit.
    pub fn count_skipped_waves(&mut self, waves: u64) {
        const DESKTOP_VMID: u32 = 7;
        let is_gfx9 = self.shape.topology.target.generation == Generation::Gfx9;
        let first_cu = self.shape.working_units(0).trailing_zeros() as usize;
        let row = if is_gfx9 { first_cu } else { first_cu / 2 };
        let counters = &mut self.counters[0];
        counters.event_counts.add(row, Quantity::Waves, waves);
        if counters.counts_vmid(DESKTOP_VMID) {
            counters.event_counts.add(row, Quantity::Waves, self.desktop_waves);
        }
    }

    /// The first cycle after `now` at which an instrument looks at the waves.
    pub fn next_tick(&mut self, now: u64) -> u64 {
        let sample = self.sampler.as_mut().map(|sampler| {
            // Ticks pass unseen while no wave runs.
            while sampler.due <= now {
                sampler.schedule();
            }
            sampler.due
        });
        let counters = self.trace_interval().map(|interval| (now + 1).next_multiple_of(interval));
        sample.into_iter().chain(counters).min().unwrap_or(u64::MAX)
    }

    pub fn tick<'a>(
        &mut self,
        host: &mut dyn Host,
        clock: Clock,
        waves: impl Iterator<Item = Glimpse<'a>>,
    ) {
        if let Some(sampler) = self.sampler.as_mut().filter(|it| it.due == clock.cycle) {
            waves.for_each(|wave| host.deliver(sampler.record(&wave, clock.realtime())));
        }
        if self.trace_interval().is_some_and(|interval| clock.cycle.is_multiple_of(interval)) {
            self.drain_into_trace(clock);
        }
    }

    /// Writes what has been counted since the last time into the traces that take counters.
    pub fn drain_into_trace(&mut self, clock: Clock) {
        if self.trace_interval().is_none() {
            return;
        }
        for engine in 0..self.shape.topology.se_count {
            let (xcc, local) = self.shape.topology.locate(engine);
            if let Some(session) = self.tracer.session(engine) {
                let units = self.shape.working_units(engine);
                self.counters[xcc as usize].sample_into(
                    session,
                    local as usize,
                    units,
                    clock.cycle,
                );
            }
        }
    }

    /// Ends a step of `cycles`, at `clock`.
    pub fn finish_step(&mut self, host: &mut dyn Host, clock: Clock, cycles: u64) {
        self.tracer.flush(host, clock.cycle);
        self.count_cycles(cycles, 0);
    }

    /// `active_cycles` are those in which no wave ran, and the GPU was active all the same.
    pub fn count_cycles(&mut self, cycles: u64, active_cycles: u64) {
        if self.needs_stable_power && !self.has_stable_power {
            return;
        }
        for event_counts in self.counters.iter_mut().map(|counters| &mut counters.event_counts) {
            for engine in 0..self.shape.topology.se_per_xcc() as usize {
                event_counts.add(engine * UNITS_PER_ENGINE, Quantity::Cycles, cycles);
                event_counts.add(engine * UNITS_PER_ENGINE, Quantity::ActiveCycles, active_cycles);
            }
        }
    }

    fn trace_interval(&self) -> Option<u64> {
        let is_on = self.is_counting() && self.tracer.takes_counters();
        is_on.then(|| self.counters[0].trace_interval(&self.shape))
    }
}

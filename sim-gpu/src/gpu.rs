//! One GPU: its queues in front, and the hardware that they drive.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::clock::Clock;
use crate::compute::{Compute, Outcome};
use crate::instruments::Instruments;
use crate::processor::{CopyQueue, Halt, Queue, Registers};
use crate::random::Random;
use crate::sampler::Sampler;
use crate::{
    Config, CopyRing, Event, FaultCause, Host, QueueId, REALTIME_HZ, Ring, Sampling, SaveArea,
    SaveError, Shape, Violation,
};

/// Cycles in a step in which no wave runs. They are few, so that the time between two markers is
/// that of the kernels between them.
const PACKET_CYCLES: u64 = 32;
/// In how many of a million GPUs early programming wedges: one machine of eight in four.
const WEDGE_PER_MILLION: u32 = 35_321;

/// A simulated GPU. It acts only inside [`Self::step`].
#[derive(Debug)]
pub struct Gpu {
    queues: BTreeMap<QueueId, Queue>,
    copy_queues: BTreeMap<QueueId, CopyQueue>,
    hardware: Hardware,
    condition: Condition,
    /// A profiler holds the driver's lock on its counters.
    is_locked: bool,
    config: Config,
    index: usize,
}

/// What one step achieved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// There is no work.
    Idle,
    /// There is work, and none of it advanced.
    Stalled,
    Advanced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Condition {
    Working,
    Wedged,
    Faulted,
}

/// What all queues share.
#[derive(Debug)]
pub(crate) struct Hardware {
    pub shape: Shape,
    pub clock: Clock,
    pub compute: Compute,
    pub instruments: Instruments,
    pub registers: Registers,
    /// Whether starting a trace before interposition wedges this GPU. The mechanism on real
    /// hardware is unpublished, so only the rate is modelled.
    pub wedges_if_early: bool,
}

impl Gpu {
    /// The machine's GPU number `index`.
    pub fn new(config: &Config, index: usize) -> Self {
        let shape = Shape::new(config, index);
        let mut random = Random::new(config.seed, index as u64);
        let hardware = Hardware {
            wedges_if_early: random.below(1_000_000) < WEDGE_PER_MILLION,
            clock: Clock::new(shape.chip().clock_mhz),
            compute: Compute::new(&shape, random, config.threads),
            instruments: Instruments::new(config, &shape, index),
            registers: Registers::new(&shape),
            shape,
        };
        let (queues, copy_queues) = Default::default();
        Self {
            queues,
            copy_queues,
            hardware,
            condition: Condition::Working,
            is_locked: false,
            config: config.clone(),
            index,
        }
    }

    pub fn shape(&self) -> &Shape {
        &self.hardware.shape
    }

    pub fn is_wedged(&self) -> bool {
        self.condition == Condition::Wedged
    }

    pub fn is_tracing(&self) -> bool {
        self.hardware.instruments.tracer.running() != 0
    }

    pub fn is_counting(&self) -> bool {
        self.hardware.instruments.is_counting()
    }

    pub fn is_sampling(&self) -> bool {
        self.hardware.instruments.sampler.is_some()
    }

    /// In ticks of [`REALTIME_HZ`].
    pub fn realtime(&self) -> u64 {
        self.hardware.clock.realtime()
    }

    /// Moves the real-time clock forward, unless that would stretch a kernel or a trace.
    pub fn catch_up(&mut self, realtime: u64) {
        if !self.is_tracing() && !self.hardware.compute.has_work() {
            self.hardware.clock.skip_to(realtime);
        }
    }

    /// Lets the cycle counters run on for `ticks` of the real-time clock in which nothing advanced.
    /// A queue that is waiting on a barrier keeps the command processor, and so the GPU, active.
    pub fn count_waiting_time(&mut self, ticks: u64) {
        let cycles = ticks * self.shape().chip().clock_mhz / (REALTIME_HZ / 1_000_000);
        let is_active = self.queues.values().any(Queue::has_work);
        self.hardware.instruments.count_cycles(cycles, if is_active { cycles } else { 0 });
    }

    /// Takes the lowest id that is free.
    pub fn create_queue(&mut self, host: &mut dyn Host, ring: Ring) -> QueueId {
        let queue = self.free_id();
        self.queues.insert(queue, Queue::new(queue, ring));
        host.report(Event::QueueCreated { queue });
        queue
    }

    /// Creates an SDMA queue, which leaves no mark in the journal.
    pub fn create_copy_queue(&mut self, ring: CopyRing) -> QueueId {
        let queue = self.free_id();
        self.copy_queues.insert(queue, CopyQueue::new(ring, self.shape().chip()));
        queue
    }

    /// Drops the queue with its waves.
    pub fn destroy_queue(&mut self, host: &mut dyn Host, queue: QueueId) {
        self.copy_queues.remove(&queue);
        if self.queues.remove(&queue).is_some() {
            let Hardware { compute, instruments, clock, .. } = &mut self.hardware;
            compute.kill(queue, &mut instruments.tracer, clock.cycle);
            host.report(Event::QueueDestroyed { queue });
        }
    }

    /// A suspended queue starts no packet, and its waves stand still.
    pub fn suspend_queue(&mut self, id: QueueId, suspended: bool) {
        if let Some(queue) = self.queues.get_mut(&id) {
            queue.suspended = suspended;
            self.hardware.compute.suspend(id, suspended || queue.failed, self.hardware.clock.cycle);
        }
    }

    /// Writes the waves of a queue that is suspended, or that a memory fault has stopped. Returns the
    /// bytes of control stack and of wave state that the first XCC uses.
    pub fn save_waves(
        &self,
        host: &mut dyn Host,
        queue: QueueId,
        area: SaveArea,
    ) -> Result<[u32; 2], SaveError> {
        let is_suspended = self.queues.get(&queue).is_some_and(|queue| queue.suspended);
        if !is_suspended && self.condition != Condition::Faulted {
            return Err(SaveError::Running);
        }
        self.hardware.compute.save(host, queue, area)
    }

    pub fn start_sampling(&mut self, host: &mut dyn Host, sampling: Sampling) {
        let rules = [
            (!host.queues_interposed(), Violation::ProgrammedEarly),
            (self.is_sampling(), Violation::DoubleStart),
            (self.is_counting(), Violation::SamplingWithCounters),
        ];
        let sampler = Sampler::new(sampling, &self.config, self.index, self.hardware.clock.cycle);
        self.hardware.instruments.sampler = Some(sampler);
        host.report(Event::SamplingStarted);
        report_broken(host, rules);
    }

    /// Takes back the last `count` samples, whose waves were still waiting to store them.
    pub fn retract_samples(&mut self, count: u64) {
        if let Some(sampler) = &mut self.hardware.instruments.sampler {
            sampler.samples -= count;
        }
    }

    pub fn stop_sampling(&mut self, host: &mut dyn Host) {
        if let Some(Sampler { samples, invalid, residency, .. }) =
            self.hardware.instruments.sampler.take()
        {
            let mut residency: Vec<_> = residency.into_iter().flatten().collect();
            residency.sort_unstable();
            host.report(Event::SamplingStopped { samples, invalid, residency });
        }
    }

    /// With `all_queues`, the SQ counters see the waves of every queue, and not only of those that ask.
    pub fn lock_counters(&mut self, host: &mut dyn Host, locked: bool, all_queues: bool) {
        host.report(if locked { Event::CountersLocked } else { Event::CountersUnlocked });
        self.is_locked = locked;
        self.hardware.instruments.counts_all_queues = all_queues;
    }

    pub fn is_locked(&self) -> bool {
        self.is_locked
    }

    pub fn has_stable_power(&self) -> bool {
        self.hardware.instruments.has_stable_power
    }

    pub fn set_stable_power(&mut self, host: &mut dyn Host, is_stable: bool) {
        self.hardware.instruments.has_stable_power = is_stable;
        host.report(Event::PowerState { is_stable });
    }

    /// Restricts later dispatches to the units whose bits are set, in the order of
    /// [`Shape::places`].
    pub fn set_cu_mask(&mut self, queue: QueueId, mask: &[u32]) {
        self.queues.entry(queue).and_modify(|queue| queue.cu_mask = Some(mask.into()));
    }

    /// Announces the packets up to and including number `index`, or on an SDMA queue the bytes
    /// before it.
    pub fn ring_doorbell(&mut self, host: &mut dyn Host, queue: QueueId, index: u64) {
        self.queues.entry(queue).and_modify(|queue| queue.announce(index, host));
        self.copy_queues.entry(queue).and_modify(|queue| queue.written = queue.written.max(index));
    }

    /// Gives notice that `range` is about to be unmapped.
    pub fn release(&mut self, host: &mut dyn Host, range: &Range<u64>) {
        let Hardware { compute, instruments, .. } = &mut self.hardware;
        compute.forget_instructions();
        let in_use = instruments.tracer.writes_to(range)
            || compute.uses(range)
            || self.queues.values_mut().any(|queue| queue.uses(host, range));
        report_broken(host, [(in_use, Violation::FreedInUse { address: range.start })]);
    }

    /// Reports hardware that is still running. A GPU that has stopped for good is excused.
    pub fn audit(&self, host: &mut dyn Host) {
        if self.condition == Condition::Working {
            let rules = [
                (self.is_tracing(), Violation::TraceLeftRunning),
                (self.is_counting() || self.is_locked, Violation::CountersLeftRunning),
                (self.is_sampling(), Violation::SamplerLeftRunning),
            ];
            report_broken(host, rules);
        }
    }

    /// Lets each queue start a packet, and the waves run for a few hundred cycles. In a long
    /// dispatch they may run for a hundred thousand.
    pub fn step(&mut self, host: &mut dyn Host) -> Progress {
        self.advance(host, true)
    }

    /// Like [`Self::step`], but the waves and the clock stand still.
    pub fn step_queues(&mut self, host: &mut dyn Host) -> Progress {
        self.advance(host, false)
    }

    fn advance(&mut self, host: &mut dyn Host, with_waves: bool) -> Progress {
        let (mut advanced, mut cycles_of_waves) = (false, 0);
        let mut halts = Vec::new();
        if self.condition == Condition::Working {
            let mut note = |id, result| match result {
                Ok(progressed) => advanced |= progressed,
                Err(halt) => halts.push((id, halt)),
            };
            for (&id, queue) in &mut self.copy_queues {
                note(id, queue.advance(host, self.hardware.clock.realtime()));
            }
            for (&id, queue) in &mut self.queues {
                note(id, queue.advance(&mut self.hardware, host));
            }
            if with_waves {
                let may_be_long = !advanced && !self.copy_queues.values().any(CopyQueue::has_work);
                cycles_of_waves = self.run_waves(host, may_be_long, &mut halts);
            }
        }
        advanced |= cycles_of_waves > 0 || !halts.is_empty();
        for (queue, halt) in halts {
            self.halt(host, queue, halt);
        }
        if advanced {
            let cycles = if with_waves { self.step_length(cycles_of_waves) } else { 0 };
            for queue in self.copy_queues.values_mut() {
                // While the clock is held, a copy must not wait for it.
                let passed = if with_waves { cycles } else { u64::MAX };
                queue.cycles_left = queue.cycles_left.saturating_sub(passed);
            }
            let Hardware { clock, instruments, .. } = &mut self.hardware;
            clock.cycle += cycles;
            instruments.finish_step(host, *clock, cycles);
            Progress::Advanced
        } else if self.queues.values().any(Queue::has_work)
            || self.copy_queues.values().any(CopyQueue::has_work)
        {
            Progress::Stalled
        } else {
            Progress::Idle
        }
    }

    /// With no wave to run, the clock goes straight to the end of the first copy.
    fn step_length(&self, cycles_of_waves: u64) -> u64 {
        if cycles_of_waves > 0 {
            return cycles_of_waves;
        }
        let copies = self.copy_queues.values().map(|queue| queue.cycles_left);
        let first_end = copies.filter(|&cycles| cycles > 0).min();
        first_end.unwrap_or(1).next_multiple_of(PACKET_CYCLES)
    }

    fn free_id(&self) -> QueueId {
        let mut id = QueueId(0);
        while self.queues.contains_key(&id) || self.copy_queues.contains_key(&id) {
            id.0 += 1;
        }
        id
    }

    /// Returns for how many cycles they ran.
    fn run_waves(
        &mut self,
        host: &mut dyn Host,
        may_be_long: bool,
        halts: &mut Vec<(QueueId, Halt)>,
    ) -> u64 {
        let Hardware { compute, instruments, clock, .. } = &mut self.hardware;
        let Outcome { cycles, finished, stopped } =
            compute.run(host, instruments, *clock, may_be_long);
        halts.extend(stopped);
        for grid in finished {
            let Some(queue) = self.queues.get_mut(&grid.owner.queue) else { continue };
            if let Some(sampler) = &mut instruments.sampler {
                let (queue, index) = (grid.owner.queue, grid.owner.index);
                let samples = sampler.end_dispatch(queue, index);
                if samples > 0 {
                    host.report(Event::DispatchSampled { queue, index, samples });
                }
            }
            let end = clock.at(grid.end_cycle);
            if let Err(fault) = queue.finish_dispatch(host, &grid, end) {
                halts.push((grid.owner.queue, fault.into()));
            }
        }
        cycles
    }

    fn halt(&mut self, host: &mut dyn Host, id: QueueId, halt: Halt) {
        match halt {
            _ if self.condition != Condition::Working => {}
            Halt::Wedge => {
                self.condition = Condition::Wedged;
                host.report(Event::Wedged);
            }
            Halt::Fault(fault) => {
                self.condition = Condition::Faulted;
                host.report(Event::MemoryFault {
                    address: fault.address,
                    read_only: fault.cause == FaultCause::ReadOnly,
                });
            }
            Halt::Error(error) => {
                let failed = self.queues.get_mut(&id).map(|queue| &mut queue.failed);
                let failed =
                    failed.or(self.copy_queues.get_mut(&id).map(|queue| &mut queue.failed));
                if failed.is_some_and(|failed| !std::mem::replace(failed, true)) {
                    self.hardware.compute.suspend(id, true, self.hardware.clock.cycle);
                    host.report(Event::QueueError { queue: id, error });
                }
            }
        }
    }
}

fn report_broken(host: &mut dyn Host, rules: impl IntoIterator<Item = (bool, Violation)>) {
    for (_, rule) in rules.into_iter().filter(|&(is_broken, _)| is_broken) {
        host.report(Event::Violation { rule });
    }
}

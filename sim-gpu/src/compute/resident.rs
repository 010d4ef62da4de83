//! The waves and workgroups that a compute unit holds.
//!
//! A wave executes a stretch of instructions at once, and then takes turns to issue them. Its registers
//! are therefore ahead of its place in time.

use wavetap_sim_wave::{Context, Event, Exception, Program, Step, Stretch, Wave};

use super::global_sync::{GlobalBarriers, Ticket};
use super::probe::Probe;
use super::timing::{Interlocks, Outstanding};
use crate::clock::Clock;
use crate::{Memory, QueueId};

/// A wave's state, which it gives up once it has executed `s_endpgm`.
#[derive(Debug, Default)]
pub(super) struct Resident {
    pub wave: Wave,
    /// Its index in the workgroup.
    pub index: u32,
    /// Why it cannot go on.
    pub exception: Option<Exception>,
}

/// A wave's place in time. What most turns need comes first, in few cache lines.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub(super) struct Occupant {
    /// How many instructions of `stretch` have issued.
    pub timed: usize,
    /// When the instruction before the latest was done, and when the latest is.
    pub since: u64,
    pub done: u64,
    pub interlocks: Interlocks,
    /// The block of code that it has fetched last.
    pub code_block: u64,

    pub is_counted: bool,
    pub resident: Option<Box<Resident>>,
    /// Its workgroup's index in the unit, and its own in the workgroup.
    pub index: u32,
    pub group: usize,
    pub executed: u64,
    pub probe: Option<Probe>,
    pub stretch: Stretch,
    pub outstanding: Outstanding,
    /// The turn that it had when its queue was suspended.
    pub suspended_turn: Option<u64>,
    /// Set if its latest stretch ended in a wait for the waves of other workgroups.
    ticket: Option<Ticket>,
}

/// Where a wave is in one issue slot.
pub(super) struct Moment<'a> {
    pub pc: u64,
    pub exec: u64,
    /// The instruction, unless the wave is still fetching it.
    pub step: Option<&'a Step>,
    pub is_issuing: bool,
}

impl Occupant {
    /// Reads what its next turn will need. A full-size GPU's waves outgrow the host's nearer caches,
    /// and misses overlap only if they come together.
    #[inline(always)]
    pub fn warm(&self) {
        let access = self
            .stretch
            .accesses_from(self.timed)
            .first()
            .map_or(0, |it| it.run().map_or(0, |run| run.address));
        let returned = self.outstanding.all_returned(0);
        std::hint::black_box(access ^ returned ^ self.stretch.len() as u64);
    }

    /// In the last slot before `cycle`, which lies between the wave's latest turn and its next.
    /// `None` if it was not running then, or took that turn before the sampler started.
    pub fn at(&self, cycle: u64) -> Option<Moment<'_>> {
        if self.suspended_turn.is_some() || cycle <= self.since {
            return None;
        }

        let is_fetching = cycle > self.done;
        let index = self.timed.checked_sub(usize::from(!is_fetching))?;
        if index == self.stretch.len() {
            let wave = &self.resident.as_ref()?.wave;
            return Some(Moment {
                pc: wave.pc(),
                exec: wave.exec(),
                step: None,
                is_issuing: false,
            });
        }
        let step = self.stretch.step(index);
        Some(Moment {
            pc: step.pc,
            exec: self.stretch.exec(index),
            step: (!is_fetching).then_some(step),
            is_issuing: cycle == self.done,
        })
    }
}

/// Executes waves, and keeps the state of those that have ended for the next to start.
#[derive(Debug)]
pub(super) struct Executor {
    pub program: Program,
    #[expect(clippy::vec_box, reason = "the boxes move in and out")]
    spare: Vec<Box<Resident>>,
    global_barriers: GlobalBarriers,
}

impl Executor {
    pub fn new(program: Program) -> Self {
        Self { program, spare: Vec::new(), global_barriers: GlobalBarriers::new() }
    }

    /// The one that was used last, which the host still has in its cache.
    pub fn take_spare(&mut self) -> Box<Resident> {
        self.spare.pop().unwrap_or_default()
    }

    pub fn is_at_global_barrier(&self, occupant: &Occupant) -> bool {
        // The ending lies in a cache line that the turn has read already, and the ticket does not.
        matches!(occupant.stretch.ending(), Event::GlobalSync(_))
            && occupant.ticket.is_some_and(|ticket| self.global_barriers.holds(ticket))
    }

    /// Gives `occupant` its next stretch, unless it has ended.
    pub fn advance(
        &mut self,
        memory: &mut dyn Memory,
        occupant: &mut Occupant,
        lds: &mut [u8],
        clock: Clock,
    ) -> Result<(), Exception> {
        let Occupant { resident: Some(resident), stretch, .. } = occupant else { return Ok(()) };
        let (program, cycle, realtime) = (&mut self.program, clock.cycle, clock.realtime());
        let mut context = Context { program, memory, lds, cycle, realtime };
        occupant.timed = 0;

        resident.wave.run(&mut context, Stretch::LONGEST, stretch)?;
        occupant.executed += stretch.len() as u64;
        match stretch.ending() {
            Event::End => self.spare.extend(occupant.resident.take()),
            Event::GlobalSync(request) => occupant.ticket = self.global_barriers.serve(request),
            _ => {}
        }
        Ok(())
    }
}

#[derive(Debug)]
pub(super) struct Group {
    pub owner: Owner,
    pub id: [u32; 3],
    pub lds: Vec<u8>,
    pub vgprs_per_wave: u32,
    pub sgprs_per_wave: u32,
    /// Bits by slot: the waves that are resident, those that have not ended, and those at the
    /// barrier.
    pub members: u32,
    pub running: u32,
    pub waiting: u32,
    /// When the last wave so far reached a barrier or its end.
    pub latest_arrival: u64,
}

/// The dispatch that a workgroup belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Owner {
    pub queue: QueueId,
    /// The packet's number in the queue, and its place in the ring.
    pub index: u64,
    pub ring_slot: u32,
    /// Whether the SQ counters see its waves.
    pub is_counted: bool,
}

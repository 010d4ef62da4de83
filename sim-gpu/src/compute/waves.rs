//! What happens in a wave's turn: its instructions issue, and it meets barriers and its end.

use wavetap_sim_wave::{Event, Memory};

use super::caches::Caches;
use super::placement::Share;
use super::resident::{Executor, Group, Occupant, Owner};
use super::resources::{Resources, SIMDS, slots_of};
use super::timing::{CODE_BLOCK_BYTES, ISSUE, Lookup, Pipes, Request, Schedule, TURN, XccTiming};
use super::turns::{Agenda, NEVER};
use super::xcc::Reports;
use crate::clock::Clock;
use crate::counters::{EventCounts, Quantity};
use crate::sampler::Sampler;
use crate::trace::Session;

/// All of a unit that a turn can change.
#[derive(Debug)]
pub(super) struct Waves {
    /// The unit's row in the XCC's [`EventCounts`].
    pub row: usize,
    /// By slot, up to the highest that has been used. Those that no group has are stale.
    pub occupants: Vec<Occupant>,
    pub groups: Vec<Option<Group>>,
    pub free: Resources,
    pub pipes: Pipes,
    /// The slots and cycles of the turns that were put off, since the XCC is running ahead.
    pub postponed: Vec<(usize, u64)>,
}

/// What a unit works with besides its own state.
pub(super) struct Surroundings<'a> {
    pub memory: &'a mut dyn Memory,
    pub executor: &'a mut Executor,
    pub clock: Clock,
    pub caches: &'a mut Caches,
    pub xcc: &'a mut XccTiming,
    pub session: Option<&'a mut Session>,
    pub event_counts: &'a mut EventCounts,
    pub sampler: Option<&'a mut Sampler>,
    pub shares: &'a mut [Share],
    pub reports: &'a mut Reports,
}

impl Waves {
    /// Issues the instructions that the wave reaches within [`TURN`], and after that those which
    /// leave their execution unit no gap that another wave could have used.
    ///
    /// If the unit `is_watched` by an instrument, a turn is one instruction, so that each gets its
    /// own share of the waiting. A longer turn would put all of it on the first.
    #[inline(always)]
    pub fn take_turn(
        &mut self,
        around: &mut Surroundings,
        agenda: &mut Agenda,
        (at, now): (usize, u64),
        is_watched: bool,
    ) {
        let occupant = &self.occupants[at];
        if occupant.timed == occupant.stretch.len() {
            if around.executor.is_at_global_barrier(occupant) {
                // The wave that opens the barrier is on another unit, so this one looks again soon.
                return agenda.set(at, now + TURN);
            }
            if !self.go_on(around, at, now) {
                return agenda.set(at, NEVER);
            }
        }
        let (occupant, row, simd) = (&mut self.occupants[at], self.row, at % SIMDS);
        if occupant.timed == 0
            && let block = occupant.stretch.step(0).pc / CODE_BLOCK_BYTES
            && std::mem::replace(&mut occupant.code_block, block) != block
            && let (fetched, lookup) = around.xcc.fetch_code(row, block, now)
            && lookup != Lookup::Hit
        {
            let quantity = match lookup {
                Lookup::Duplicate => Quantity::InstructionDuplicates,
                _ => Quantity::InstructionMisses,
            };
            around.event_counts.add(row, quantity, occupant.is_counted.into());
            return agenda.set(at, fetched);
        }
        let ending = occupant.stretch.ending();
        let is_watched = is_watched || matches!(ending, Event::TraceData(_));
        let is_counted = is_watched && occupant.is_counted && around.event_counts.is_running;

        let (mut reached, mut index, mut done) = (now, occupant.timed, occupant.done);
        let length = occupant.stretch.len();
        while index < length {
            let stretch = &occupant.stretch;
            let run = usize::from(stretch.step(index).vector_run).min(length - 1 - index);
            if run > 0 && !is_watched {
                let interlocks = &occupant.interlocks;
                let Some(next) =
                    self.pipes.schedule_vector_run(simd, [now, reached], interlocks, run)
                else {
                    return agenda.set(at, reached);
                };
                (reached, done) = (next, next);
                index += run;
            }
            let request = Request {
                now: reached,
                turn_start: now,
                simd,
                step: stretch.step(index),
                stretch,
                index,
                interlocks: &mut occupant.interlocks,
                outstanding: &mut occupant.outstanding,
                caches: around.caches,
                xcc: around.xcc,
                event_counts: around.event_counts,
                row,
                is_counted,
            };
            let Some(schedule) = self.pipes.schedule(request) else {
                return agenda.set(at, reached);
            };
            index += 1;
            (occupant.timed, occupant.since, occupant.done) = (index, done, schedule.done);
            if is_watched {
                around.watch(occupant, row, schedule);
                if index < length {
                    return agenda.set(at, schedule.next);
                }
            }
            (reached, done) = (schedule.next, schedule.done);
        }
        match ending {
            Event::Barrier | Event::End => self.arrive(around, agenda, at, reached),
            _ => agenda.set(at, reached),
        }
    }

    /// Executes the wave's next stretch. Returns false if the wave has ended or failed instead.
    #[inline(never)]
    fn go_on(&mut self, around: &mut Surroundings, at: usize, now: u64) -> bool {
        let occupant = &mut self.occupants[at];
        let Some(group) = &mut self.groups[occupant.group] else { return false };
        if let Some(log) = &mut around.caches.log {
            log.add_lanes(&occupant.stretch);
        }
        if occupant.resident.is_none() {
            self.retire(around, at, now);
            return false;
        }
        let clock = around.clock.at(now);
        let outcome = around.executor.advance(around.memory, occupant, &mut group.lds, clock);
        let Err(exception) = outcome else { return true };
        if around.reports.is_ahead {
            around.reports.has_postponed_a_wave = true;
            self.postponed.push((at, now));
        } else if let Some(resident) = &mut occupant.resident {
            resident.exception = Some(exception.clone());
            around.reports.stopped.push((group.owner.queue, exception.into()));
        }
        false
    }

    /// Has the wave wait at a barrier or for its stores, and opens the barrier if no other wave is
    /// still to come.
    #[inline(never)]
    fn arrive(&mut self, around: &mut Surroundings, agenda: &mut Agenda, at: usize, cycle: u64) {
        let occupant = &mut self.occupants[at];
        let Some(group) = &mut self.groups[occupant.group] else { return };
        if occupant.stretch.ending() == Event::Barrier {
            group.waiting |= 1 << at;
            occupant.done = NEVER;
        } else {
            group.running &= !(1 << at);
            around.note_time_spent(occupant, self.row);
        }
        agenda.set(at, occupant.done);
        group.latest_arrival = group.latest_arrival.max(cycle);
        if group.waiting != group.running {
            return;
        }
        let cycle = group.latest_arrival;
        for at in slots_of(std::mem::take(&mut group.waiting)) {
            let occupant = &mut self.occupants[at];
            occupant.done = cycle + ISSUE;
            agenda.set(at, occupant.done);
            around.note_time_spent(occupant, self.row);
            if occupant.is_counted {
                around.event_counts.add(
                    self.row,
                    Quantity::WaitQuads,
                    (cycle - occupant.since) / ISSUE,
                );
            }
            if let (Some(probe), Some(session)) = (&mut occupant.probe, &mut around.session) {
                probe.leave_barrier(session, cycle);
            }
        }
    }

    fn retire(&mut self, around: &mut Surroundings, at: usize, now: u64) {
        let Some(Departure { owner, was_last }) = self.evict(at) else { return };
        let occupant = &mut self.occupants[at];
        if let Some(session) = &mut around.session
            && let Some(probe) = occupant.probe.take()
        {
            around.reports.waves.extend(probe.end(session, now));
        }
        if let Some(share) = around.shares.iter_mut().find(|share| share.owner == owner) {
            share.waves += 1;
            share.instructions += occupant.executed;
            share.end_cycle = share.end_cycle.max(now);
            share.unfinished -= u64::from(was_last);
        }
    }

    /// Frees a slot, and with a workgroup's last wave its LDS.
    pub fn evict(&mut self, at: usize) -> Option<Departure> {
        let place = &mut self.groups[self.occupants[at].group];
        let group = place.as_mut()?;
        self.free.release_wave(at, group.vgprs_per_wave);
        group.members &= !(1 << at);
        let (owner, was_last) = (group.owner, group.members == 0);
        if was_last {
            self.free.lds_bytes += group.lds.len();
            *place = None;
        }
        Some(Departure { owner, was_last })
    }
}

pub(super) struct Departure {
    owner: Owner,
    /// It was the last wave of its workgroup.
    was_last: bool,
}

impl Surroundings<'_> {
    /// Tells the instruments of the instruction that `occupant` has just issued.
    #[inline(never)]
    fn watch(&mut self, occupant: &mut Occupant, row: usize, schedule: Schedule) {
        let index = occupant.timed - 1;
        let step = occupant.stretch.step(index);
        if occupant.is_counted && self.event_counts.is_running {
            let lanes = occupant.stretch.exec(index).count_ones();
            self.event_counts.add_instruction(row, step, lanes, schedule.issue - schedule.ready);
        }
        if let (Some(probe), Some(session)) = (&mut occupant.probe, &mut self.session) {
            let next_pc = || occupant.resident.as_ref().map_or(0, |resident| resident.wave.pc());
            probe.execute(session, step, schedule, next_pc);
        }

        if !matches!(step.event, Event::Barrier | Event::End) {
            self.note_time_spent(occupant, row);
        }
    }

    /// Counts the time of the wave's latest instruction, once it is known when that is done.
    #[inline(always)]
    fn note_time_spent(&mut self, occupant: &Occupant, row: usize) {
        let spent = occupant.done - occupant.since;
        if let Some(Sampler { residency: Some(residency), .. }) = self.sampler {
            *residency.entry(occupant.stretch.step(occupant.timed - 1).pc).or_default() += spent;
        }
        if occupant.is_counted {
            self.event_counts.add(row, Quantity::WaveQuads, spent / ISSUE);
        }
    }
}
